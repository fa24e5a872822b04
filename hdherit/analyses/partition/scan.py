"""The scan that makes each gene's part."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import sha256
from math import isnan
from pathlib import Path
from typing import Any

import pyarrow as pa

from hdherit.analyses.partition.own_ld import PartMaker
from hdherit.analyses.partition.parts import Parts, list_columns
from hdherit.analyses.partition.reference_ld import reference_part
from hdherit.columns import FurtherTable
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.for_mean import by_moments
from hdherit.estimators.gene import Gene
from hdherit.estimators.learned.features import Annotator
from hdherit.estimators.reference.estimates import PanelGene
from hdherit.inputs.in_memory import as_given
from hdherit.inputs.set_build import require_build_of_genes
from hdherit.inputs.snp_sets import SnpSet, SnpSets, require_shared_chromosomes
from hdherit.model.status import Status
from hdherit.pipeline.fitting import GeneResult
from hdherit.pipeline.scan import Scan
from hdherit.relatedness.cohort import Cohort

_PART = FurtherTable("part", ())
_OF_RUN = ("n_samples", "p_value", "r2_for_mean", "variance_left")
# In single precision: the SNPs, a weighted copy and their ridged form. The kernel is no larger.
_WINDOW_COPIES = 4
_BYTES, _BYTES_PER_SET = 60_000, 1000  # of a part, with the copies that pooling makes


def partition_estimator(cohort: Cohort, found: Sequence[tuple[Path, SnpSet]]) -> Estimator:
    for path in dict.fromkeys(path for path, _ in found):
        own = SnpSets(tuple(each for source, each in found if source == path))
        require_shared_chromosomes(path, own, cohort.study.genes)
        require_build_of_genes(path, own, cohort.study.genes)
    annotator = Annotator.of(SnpSets(tuple(each for _, each in found)), cohort.study)
    return Estimator(
        "partition",
        (),
        partial(_fit, annotator),
        (_PART,),
        needs=("r2_for_mean",),
        revises=("r2_for_mean",),
        takes_a_panel=True,
        window_copies=_WINDOW_COPIES,
        table_bytes=_BYTES + _BYTES_PER_SET * len(found),
    )


def _fit(annotator: Annotator, gene: Gene | PanelGene, r2_for_mean: float) -> Estimates:
    if isinstance(gene, PanelGene):
        return dict(zip((_PART.name, "r2_for_mean"), reference_part(gene, annotator), strict=True))
    if gene.status is not Status.OK or isnan(r2_for_mean):
        return {}
    maker, rng = PartMaker.of(gene, annotator), gene.rng()
    # Pooling corrects for the frequency of every effect, those of clear lead SNPs among them.
    return {_PART.name: maker.part(gene, maker.probes(gene, rng), rng), "r2_for_mean": by_moments(gene)}


def with_sets(provenance: dict[str, Any], scan: Scan, sets: SnpSets, paths: Sequence[Path]) -> dict[str, Any]:
    digest = sha256(json.dumps(sets.record()).encode()).hexdigest()[:32]
    provenance["digests"]["--snp-sets"], provenance["inputs"]["snp_sets"] = digest, list(map(as_given, paths))
    return provenance | ({"chunk": vars(scan.chunk)} if scan.chunk else {})


def collect(scan: Scan, fitted: Mapping[int, GeneResult], sets: SnpSets, provenance: dict[str, Any]) -> Parts:
    genes, plan, rows, parts, statuses = scan.study.genes, scan.work.plan, [], [], Counter[str]()
    for gene in sorted(fitted):
        fit = fitted[gene].fit
        statuses[str(fit.row["status"])] += 1
        if _PART.name in fit.tables:
            parts.append(fit.tables[_PART.name])
            rows.append(
                {
                    "gene_id": genes.ids[gene],
                    "chrom": genes.genotyped_chrom[gene],
                    "start": int(genes.start[gene]),
                    "end": int(genes.end[gene]),
                    "window_start": int(plan.starts[gene]),
                    "window_end": int(plan.ends[gene]),
                    **{name: float(fit.row.get(name, "nan")) for name in _OF_RUN},
                }
            )
    table = pa.table(
        {name: [row[name] for row in rows] for name in (rows[0] if rows else ())} | list_columns(parts)
    )
    return Parts(table, sets, provenance | {"statuses": dict(statuses.most_common())})
