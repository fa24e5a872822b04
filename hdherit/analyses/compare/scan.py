"""From the tissues' files to the job of a comparison."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from hdherit.analyses.compare.ancestry import COMMON, Populations, differ_in_ancestry
from hdherit.analyses.compare.fitting import ComparisonWork, TissueValues, TissueWork
from hdherit.analyses.compare.genes import ABSENT, MatchedGenes, match_genes
from hdherit.analyses.compare.kernels import TissueSamples
from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.estimators import for_mean, rare_snps
from hdherit.inputs.in_memory import as_given
from hdherit.inputs.load import Tissues, load_tissues, naming_tissue
from hdherit.inputs.study import Sources, Study
from hdherit.inputs.tables.text import examples, quoted
from hdherit.inputs.tissue_sheet import Tissue
from hdherit.pipeline.chunks import Chunk
from hdherit.pipeline.job import Job
from hdherit.pipeline.options import ScanOptions
from hdherit.pipeline.provenance import describe_run, table_digests
from hdherit.relatedness.cohort import Cohort, cohort_of, kinship_finder
from hdherit.results.provenance import without_names
from hdherit.windows.plan import WindowOptions, plan_windows, require_some_variants

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ComparisonScan:
    """Everything is read and checked; nothing is fitted yet."""

    work: ComparisonWork
    job: Job  # of that work, and then of each tissue's own
    provenance: Mapping[str, Any]
    studies: Mapping[str, Study]  # by the tissues' labels

    def ids_and_names(self) -> tuple[list[str], list[str | None]]:
        """In the order of the results."""
        genes, rows = self.work.matched.genes, [each.gene for each in self.work.ranges]
        return [genes.ids[row] for row in rows], [genes.names[row] for row in rows]


def prepare_scan(
    sheet: Sequence[Tissue],
    shared: Sources,
    options: ScanOptions,
    chunk: Chunk | None,
    threads: int | None,
    memory: int,
) -> ComparisonScan:
    sources = {tissue.name: tissue.sources(shared) for tissue in sheet}
    loaded = load_tissues(sources, kinship_finder(options, memory, options.window))
    matched = match_genes([study.genes for study in loaded.studies.values()], options)
    _require_common_genes(
        loaded, matched, selected=any(own.genes or own.chromosomes for own in sources.values())
    )
    cohorts = [
        _own_cohort(name, sources[name], study, options, memory) for name, study in loaded.studies.items()
    ]
    has = matched.rows != ABSENT
    log.info(
        f"Tissues: {len(loaded.studies)}, of {len(loaded.samples):,} donors. Genes: {len(has):,}, of which "
        f"{has.all(axis=1).sum():,} are in every tissue."
    )
    everyone = Study(loaded.samples, loaded.genotypes, matched.genes, np.empty((len(loaded.samples), 0)), {})
    # Decided over all the donors too, since two relatives may be in different tissues.
    cohort = cohort_of(everyone, options, memory, options.window)
    tissues = [_expression(own, cohort) for own in cohorts]
    populations = Populations(len(loaded.samples), [own.samples.donors for own in tissues])
    fst = populations.fst(loaded.genotypes)
    _log_ancestry(fst)

    # The genes' spans are their anchors already.
    plan = plan_windows(everyone, WindowOptions(window=options.window))
    differing = populations if differ_in_ancestry(fst) else None
    work = ComparisonWork(cohort, options, (), plan, tissues=tissues, matched=matched, populations=differing)
    work = work.of_chunk(chunk)
    rows = matched.rows[[each.gene for each in work.ranges]]
    runs = [_tissue_work(own, options, set(rows[:, t].tolist())) for t, own in enumerate(cohorts)]
    job = Job.of([work, *runs], threads, memory, chunk)

    provenance = describe_run("compare", shared, cohort, options)
    provenance |= _describe_tissues(sheet, cohorts, tissues, provenance["digests"])
    provenance |= {
        "n_donors": len(loaded.samples),
        "fst": None if np.isnan(fst).any() else fst.round(6).tolist(),
    }
    provenance["common_snps"] = COMMON if work.populations else None
    if chunk:
        provenance["chunk"] = vars(chunk)
    studies = {own.label: loaded.studies[own.name] for own in sheet}
    return ComparisonScan(work, job, provenance, studies)


def _own_cohort(name: str, sources: Sources, study: Study, options: ScanOptions, memory: int) -> Cohort:
    log.info(f"Tissue {quoted(name)} on its own")
    with naming_tissue(name):
        if not (sources.genes or sources.chromosomes):
            require_some_variants(study, plan_windows(study, options))
        return cohort_of(study, options, memory, options.window)


def _expression(own: Cohort, everyone: Cohort) -> TissueValues:
    study = own.as_read
    place = {name: index for index, name in enumerate(everyone.as_read.genotypes.sample_ids)}
    places = np.array([place[sample] for sample in study.genotypes.sample_ids])
    covariates = np.column_stack([study.covariates, everyone.components[places]])
    return TissueValues(TissueSamples(places, covariates), own)


def _tissue_work(cohort: Cohort, options: ScanOptions, genes: set[int]) -> TissueWork:
    work = TissueWork(
        cohort, options, [for_mean.ESTIMATOR, rare_snps.ESTIMATOR], plan_windows(cohort.study, options)
    )
    return work.of_genes(each for each in work.ranges if each.gene in genes)


def _require_common_genes(loaded: Tissues, matched: MatchedGenes, selected: bool) -> None:
    """A selection of genes may well leave some pairs without any, but not all of them."""
    has = (matched.rows != ABSENT).astype(np.float64)
    common, tissues = has.T @ has, list(loaded.studies.items())
    pairs = [(a, b) for a, b in combinations(range(len(tissues)), 2) if common[a, a] and common[b, b]]
    apart = [pair for pair in pairs if not common[pair]]
    if apart and (not selected or apart == pairs):
        one, other = (
            f"{quoted(name)} (with IDs such as {examples(study.genes.ids[:2])})"
            for name, study in (tissues[each] for each in apart[0])
        )
        raise InputError(
            f"The tissues {one} and {other} have no gene ID in common, so they cannot be compared. Give the "
            "genes the same kind of ID in every expression file."
        )


def _log_ancestry(fst: Floats) -> None:
    if differ_in_ancestry(fst):
        finding = "may differ in it" if np.isnan(fst).any() else f"differ in it (Fst up to {fst.max():.3f})"
        log.info(
            f"Ancestry: the tissues' donors {finding}, so rg is that of the variants with a minor allele "
            f"frequency of at least {COMMON:.0%} in every tissue."
        )


def _describe_tissues(
    sheet: Sequence[Tissue],
    cohorts: Sequence[Cohort],
    tissues: Sequence[TissueValues],
    digests: Mapping[str, str],
) -> dict[str, Any]:
    donors = [set(tissue.samples.places.tolist()) for tissue in tissues]
    return {
        "tissues": {
            tissue.label: {
                "name": tissue.name,
                "inputs": {option: as_given(path) for option, path in tissue.files.items()},
                "counts": dict(cohort.as_read.counts),
                "cohort": dict(cohort.record),
                "preparation": without_names(dict(cohort.as_read.preparation)),
            }
            for tissue, cohort in zip(sheet, cohorts, strict=True)
        },
        "shared_samples": [[len(a & b) for b in donors] for a in donors],
        "digests": {
            **digests,
            "list of tissues": "\n".join(tissue.name for tissue in sheet),
            **{
                f"{part} of {quoted(tissue.name)}": digest
                for tissue, cohort in zip(sheet, cohorts, strict=True)
                for part, digest in table_digests(cohort.as_read).items()
            },
        },
    }
