"""The table of parts, with a row for each gene that has one: the scan that makes it, and a chunk's file."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hdherit.analyses.partition.own_ld import PartMaker
from hdherit.analyses.partition.reference_ld import reference_part
from hdherit.arrays import Integers
from hdherit.columns import FurtherTable
from hdherit.errors import InputError
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.for_mean import by_moments
from hdherit.estimators.gene import Gene
from hdherit.estimators.learned.features import Annotator
from hdherit.estimators.reference.analysis import PanelGene
from hdherit.inputs.in_memory import as_given
from hdherit.inputs.snp_sets import SnpSet, SnpSets, require_build_of_genes, require_shared_chromosomes
from hdherit.model.status import Status
from hdherit.pipeline.chunks import Chunk
from hdherit.pipeline.fitting import GeneResult
from hdherit.pipeline.scan import Scan
from hdherit.relatedness.cohort import Cohort
from hdherit.results.atomic import require_finished
from hdherit.results.files import Results
from hdherit.results.merge import join_chunks
from hdherit.results.provenance import without_names

_PROVENANCE, _SETS = b"hdherit", b"hdherit sets"
_GENES_AT_A_TIME = 256
_PART = FurtherTable("part", ())
_OF_RUN = ("n_samples", "p_value", "r2_for_mean", "variance_left")
# In single precision: the SNPs, a weighted copy and their ridged form. The kernel is no larger.
_WINDOW_COPIES = 4
_BYTES, _BYTES_PER_SET = 60_000, 1000  # of a part, with the copies that pooling makes


@dataclass(frozen=True)
class Parts:
    table: pa.Table
    sets: SnpSets
    provenance: dict[str, Any]


def list_columns(parts: Sequence[Mapping[str, Any]]) -> dict[str, pa.Array]:
    """Each gene's arrays, as a list in each column."""
    return {
        name: pa.LargeListArray.from_arrays(
            np.cumsum([0, *(len(part[name]) for part in parts)], dtype=np.int64),
            np.concatenate([part[name] for part in parts]),
        )
        for name in (parts[0] if parts else ())
    }


def in_order(table: pa.Table, order: Integers) -> pa.Table:
    """`table.take(order)`, which at once would make an index of every value in every list."""
    whole = table.combine_chunks()
    starts = range(0, len(order), _GENES_AT_A_TIME)
    return pa.concat_tables(whole.take(order[at : at + _GENES_AT_A_TIME]) for at in starts)


def part_name(chunk: Chunk) -> str:
    return f"part-{chunk}.parquet"


def write_parts(parts: Parts, path: Path) -> None:
    """The first chunk alone keeps the sets, which may be larger than its genes."""
    sets = parts.sets.record() if parts.provenance["chunk"]["number"] == 1 else []
    metadata = {_PROVENANCE: json.dumps(parts.provenance), _SETS: json.dumps(sets, separators=(",", ":"))}
    table = parts.table.replace_schema_metadata(metadata)
    pq.write_table(table, path, compression="zstd", use_dictionary=False, write_page_checksum=True)


def part_files(given: Sequence[Path]) -> list[Path]:
    """A folder stands for the parts in it."""
    files = []
    for path in given:
        found = sorted(path.glob("part-*-of-*.parquet")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no part. `hdherit partition --chunk` writes part-J-of-K.parquet.")
        files += found
    return files


def read_parts(paths: Sequence[Path]) -> Parts:
    """What one run would have had, if these are exactly its chunks."""
    chunks = [_read(path) for path in paths]
    whole = join_chunks(paths, [Results(each.table, each.provenance) for each in chunks])
    first = min(chunks, key=lambda each: each.provenance["chunk"]["number"])
    return Parts(whole.table, first.sets, {**whole.provenance, "pooled_from": list(map(str, paths))})


def _read(path: Path) -> Parts:
    require_finished(path)
    try:
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            # Decoding all the lists at once would take five times their size.
            batches = parquet.iter_batches(_GENES_AT_A_TIME, use_threads=False)
            table = pa.Table.from_batches(batches, parquet.schema_arrow)
        provenance, sets = (json.loads(table.schema.metadata[key]) for key in (_PROVENANCE, _SETS))
    except (OSError, KeyError, TypeError, ValueError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is cut off, damaged or another kind of file"
        raise InputError(
            f"Cannot read {path} as a part from `hdherit partition --chunk`: {cause}."
        ) from error
    return Parts(table.replace_schema_metadata(), SnpSets.of_record(sets), without_names(provenance))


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
