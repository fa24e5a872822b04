"""A study from summary statistics: its genes, and the genotypes that give their LD."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from hdherit.errors import InputError
from hdherit.inputs.annotation.gene_ids import listed_genes
from hdherit.inputs.annotation.positions import Annotation
from hdherit.inputs.annotation.spans import Phenotypes
from hdherit.inputs.cohort import assemble_cohort
from hdherit.inputs.genotypes.aligned import load_genotypes
from hdherit.inputs.genotypes.genome import GenotypeFiles
from hdherit.inputs.genotypes.markers import called_samples
from hdherit.inputs.phenotype_groups import phenotype_groups
from hdherit.inputs.regions import in_regions, read_regions
from hdherit.inputs.samples import GenotypedSamples
from hdherit.inputs.study import Genes, Sources, Study, TraitKind
from hdherit.inputs.study_tables import count_genes, genes_at
from hdherit.inputs.sumstats.rows import SumstatsFiles
from hdherit.inputs.sumstats.statistics import Statistics, Traits, no_sample_size, read_statistics
from hdherit.inputs.tables.covariates import check_names
from hdherit.inputs.tables.id_map import read_id_map
from hdherit.inputs.tables.text import counted, quoted

_READING_BYTES, _BYTES_PER_VARIANT = 200_000_000, 120
# A gene lies in the middle of its rows. These say when enough genes lie far enough from there.
_GENES_TO_TELL, _OFF_CENTRE, _LONGEST_CIS_WINDOW = 5, 0.05, 20_000_000


@dataclass(frozen=True)
class SummaryStudy:
    study: Study  # its genes have no values
    statistics: Statistics
    traits: list[int]  # by gene: its number in the statistics
    in_sample: bool
    files: SumstatsFiles
    trait: TraitKind | None  # if the options or the headings tell
    # Those from which a few are looked at first, and their traits. They do not depend on --genes.
    pilot_genes: Genes
    pilot_traits: list[int]


@dataclass
class _Labels:
    path: Path
    ids: list[str]
    own_groups: list[str]


def load_summary_study(sources: Sources, require_room: Callable[[Study], None]) -> SummaryStudy:
    """`require_room` sees the windows before the statistics are read, unless those name the genes."""
    assert sources.sumstats is not None
    files = SumstatsFiles(sources.sumstats, sources.sumstats_columns, sources.n)
    in_sample, trait = sources.ld == "in-sample", _stated_trait(sources, files)
    if not (sources.n or in_sample or files.layout.has_sizes):
        raise no_sample_size(files)
    if not (sources.annotation or sources.regions):
        raise InputError(
            "--sumstats needs to know where to look. Give the genes' positions with --annotation, or "
            "stretches of the genome with --regions."
        )
    annotation = Annotation(sources.annotation) if sources.annotation else None
    spans = annotation.own_genes().spans if annotation else read_regions(sources.regions or Path()).values()

    genome, counts = GenotypeFiles(sources), dict[str, int]()
    genotyped = GenotypedSamples(genome.reference.samples, genome.reference.name)
    genotyped.restrict(sources.keep, sources.remove)
    id_map = read_id_map(sources.id_map, genotyped) if sources.id_map else {}
    cohort = assemble_cohort(sources, genotyped, None, id_map, partial(called_samples, genome), counts)
    check_names(cohort.covariate_names, sources)
    genotypes, keys = load_genotypes(sources, genome, cohort.samples, {s.chrom for s in spans if s}, counts)

    reading = _READING_BYTES + _BYTES_PER_VARIANT * sum(map(len, genotypes.positions.values()))
    unnamed = genes_at(Phenotypes([""], [None], [None]), [0], keys, np.empty((1, 0)))
    study = Study(cohort.names, genotypes, unnamed, cohort.covariates, counts, {}, loading_bytes=reading)
    if sources.regions:
        require_room(in_regions(study, sources, is_logged=False))
    around_every_gene = annotation if "gene" not in files.layout.columns else None
    if known := around_every_gene and _chosen_genes(around_every_gene.own_genes(), sources, keys):
        require_room(replace(study, genes=known[0]))

    n = sources.n or (len(cohort.samples) if in_sample else None)
    statistics = read_statistics(files, genotypes, sources, n)
    phenotypes, traits = _phenotypes(statistics.traits, annotation, files)
    if annotation and "gene" in files.layout.columns:
        labels = _Labels(files.path, phenotypes.ids, statistics.traits.groups)
        phenotypes = phenotypes._replace(groups=phenotype_groups(sources.phenotype_groups, labels))
    every = sorted(range(len(traits)), key=phenotypes.ids.__getitem__)
    genes, chosen = known or _chosen_genes(phenotypes, sources, keys)
    counts |= {f"rows_{name}": count for name, count in statistics.counts.items()}
    counts["covariate_columns"] = cohort.covariates.shape[1]
    count_genes(genes, len(traits), counts, in_regions=not annotation)
    account = {
        "format": files.layout.format.name,
        "covariates": statistics.covariates and statistics.covariates.count,
    }
    preparation = {"sumstats": account, "categorical": cohort.categorical}
    study = in_regions(replace(study, genes=genes, counts=counts, preparation=preparation), sources)
    by_gene = np.repeat([traits[gene] for gene in chosen], study.counts.get("regions", 1)).tolist()
    if annotation:
        pilot = genes_at(phenotypes, every, keys, np.empty((len(every), 0)))
    else:
        pilot, every = _regions_for_pilot(study, every)
    return SummaryStudy(
        study, statistics, by_gene, in_sample, files, trait, pilot, [traits[at] for at in every]
    )


def _chosen_genes(
    phenotypes: Phenotypes, sources: Sources, keys: dict[str, str | None]
) -> tuple[Genes, Sequence[int]]:
    chosen = listed_genes([phenotypes], sources.genes)[0] if sources.genes else range(len(phenotypes.ids))
    if sources.chromosomes and sources.annotation:
        chosen = [gene for gene in chosen if (span := phenotypes.spans[gene]) and span.chrom in keys]
    return genes_at(phenotypes, chosen, keys, np.empty((len(chosen), 0))), chosen


def _regions_for_pilot(study: Study, traits: list[int]) -> tuple[Genes, list[int]]:
    """Every region with one of the traits, and as often as it takes to have each of those."""
    genes, n_regions = study.genes, study.counts["regions"]
    rows = np.arange(count := max(n_regions, len(traits))) * n_regions // count
    chroms = [genes.genotyped_chrom[row] for row in rows.tolist()]
    places = genes.start[rows], genes.end[rows], genes.strand[rows], genes.values[rows]
    return Genes([""] * count, [None] * count, chroms, chroms, *places), np.resize(traits, count).tolist()


def _stated_trait(sources: Sources, files: SumstatsFiles) -> TraitKind | None:
    of_cases = [
        flag for flag, given in (("--cases", sources.cases), ("--prevalence", sources.prevalence)) if given
    ]
    if sources.trait == "quantitative" and of_cases:
        raise InputError(f"{of_cases[0]} is for a binary trait. Leave it out, or give --trait binary.")
    if sources.trait == "quantitative" and files.sign_of_binary:
        raise InputError(
            f"{files.path} has the column {quoted(files.sign_of_binary)}, so its trait is binary. Leave out "
            "--trait quantitative."
        )
    trait = (
        "binary"
        if of_cases
        else sources.trait or files.trait or ("quantitative" if sources.trait_sd else None)
    )
    if sources.ld == "in-sample":
        if trait == "binary":
            raise InputError(
                "--ld in-sample needs a linear regression of a quantitative trait. Leave it out; the study's "
                "own genotypes may serve as the reference."
            )
        return "quantitative"  # no other statistics pass the check of the LD
    if trait is None and "se" not in files.layout.columns:
        raise unknown_trait(files, is_mixed=False)
    return trait


def unknown_trait(files: SumstatsFiles, is_mixed: bool) -> InputError:
    return InputError(
        f"{files.path} does not show whether its trait is a measurement or a disease. Give --trait "
        f"quantitative{' with --trait-sd' * is_mixed}, or --trait binary. For the r² of a disease's "
        "liability, give --cases and --prevalence too."
    )


def _phenotypes(
    traits: Traits, annotation: Annotation | None, files: SumstatsFiles
) -> tuple[Phenotypes, list[int]]:
    """And the trait of each. A file of one unnamed trait is fitted around every gene of the annotation."""
    ids = list(traits.numbers)
    if "" in ids:
        raise InputError(f"{files.path} has rows that name no gene. Correct or delete them.")
    phenotypes = Phenotypes(ids, [None] * len(ids), [None] * len(ids))
    if annotation and "gene" not in files.layout.columns:
        own = annotation.own_genes()
        return own, [0] * len(own.ids)
    if annotation:
        phenotypes = annotation.locate(phenotypes, traits.groups, files.path)
        _require_same_build(phenotypes, traits, annotation.path, files.path)
    return phenotypes, list(range(len(ids)))


def _require_same_build(phenotypes: Phenotypes, traits: Traits, annotation: Path, path: Path) -> None:
    """Only genes with a whole window count: one at the end of a chromosome is off centre anyway."""
    placed = [gene for gene, span in enumerate(phenotypes.spans) if span]
    spans = [span for span in phenotypes.spans if span]
    firsts, lasts = traits.extents[:2, placed]
    starts, ends = np.array([(span.start, span.end) for span in spans]).T
    widths, middles = lasts - firsts, (firsts + lasts) / 2
    chroms = np.unique([span.chrom for span in spans], return_inverse=True)[1]
    lowest, highest = np.full(len(spans), np.inf), np.zeros(len(spans))
    np.minimum.at(lowest, chroms, firsts)
    np.maximum.at(highest, chroms, lasts)
    margins = _OFF_CENTRE * widths
    whole = (firsts - margins > lowest[chroms]) & (lasts + margins < highest[chroms])
    whole &= (widths < _LONGEST_CIS_WINDOW) & (widths >= np.median(widths) * (1 - _OFF_CENTRE))
    distances = np.maximum(starts - middles, middles - ends)[whole]
    if len(distances) >= _GENES_TO_TELL and (distances > margins[whole]).mean() > 0.5:
        raise InputError(
            f"{annotation} and {path} seem to be on different genome builds. A gene should lie in the middle "
            f"of its rows, but {counted(len(distances), 'gene')} with whole windows lie a median of "
            f"{np.median(distances):,.0f} bp from there. Give the annotation that the study used."
        )
