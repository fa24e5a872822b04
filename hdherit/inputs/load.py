"""Read the files of one study, or of several tissues with one set of genotypes, and align them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial

from hdherit.errors import InputError
from hdherit.inputs.annotation.gene_ids import listed_genes
from hdherit.inputs.annotation.positions import Annotation
from hdherit.inputs.genotypes.aligned import load_genotypes
from hdherit.inputs.genotypes.genome import GenotypeFiles
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.genotypes.markers import called_samples
from hdherit.inputs.samples import GenotypedSamples
from hdherit.inputs.study import KinshipFinder, Sources, Study
from hdherit.inputs.study_tables import StudyTables
from hdherit.inputs.tables.covariates import check_names
from hdherit.inputs.tables.text import quoted

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tissues:
    samples: Sequence[str]  # the donors of any tissue, sorted by ID
    genotypes: Genotypes  # of these samples
    studies: Mapping[str, Study]  # each as it would be loaded alone


def load_study(sources: Sources, find_kinship: KinshipFinder | None = None) -> Study:
    return load_tissues({"": sources}, find_kinship).studies[""]


def load_tissues(sources: Mapping[str, Sources], find_kinship: KinshipFinder | None = None) -> Tissues:
    """The genotypes and the choice of variants and chromosomes are those of the first tissue."""
    first, variant_counts = next(iter(sources.values())), dict[str, int]()
    genome = GenotypeFiles(first)
    tables = _open_tables(sources, genome)
    chosen = _chosen_genes(tables)
    cohorts = {}
    for name, own in tables.items():
        with _about(name):
            cohorts[name] = own.cohort(partial(called_samples, genome))
    # A covariate that an option names need only be in one of the tissues.
    check_names(list(dict.fromkeys(name for own in cohorts.values() for name in own.covariate_names)), first)
    analysed = {
        (tables[name].genotyped.names[donor], donor) for name in cohorts for donor in cohorts[name].samples
    }
    names, samples = map(list, zip(*sorted(analysed), strict=True))
    chromosomes = {span.chrom for own in tables.values() for span in own.phenotypes.spans if span}
    genotypes, keys = load_genotypes(first, genome, samples, chromosomes, variant_counts)
    studies = {}
    for name, cohort in cohorts.items():
        with _about(name):
            studies[name] = tables.pop(name).study(
                chosen[name], cohort, genotypes, keys, variant_counts, find_kinship
            )
    # A sample that contradicts its genotypes in one tissue may be right in another.
    kept = {each for study in studies.values() for each in study.genotypes.sample_ids}
    analysed = {pair for pair in analysed if genome.reference.samples[pair[1]] in kept}
    names, samples = map(list, zip(*sorted(analysed), strict=True))
    return Tissues(names, replace(genotypes, samples=samples), studies)


def _open_tables(sources: Mapping[str, Sources], genome: GenotypeFiles) -> dict[str, StudyTables]:
    read_annotation = cache(Annotation)
    tables = {}
    for name, own in sources.items():
        with naming_tissue(name):
            genotyped = GenotypedSamples(genome.reference.samples, genome.reference.name)
            genotyped.restrict(own.keep, own.remove)
            tables[name] = StudyTables(own, genotyped, read_annotation)
    return tables


def _chosen_genes(tables: Mapping[str, StudyTables]) -> dict[str, Sequence[int]]:
    """A listed gene need only be in one of the tissues that share the list."""
    chosen: dict[str, Sequence[int]] = {name: range(len(own.phenotypes.ids)) for name, own in tables.items()}
    for listed in dict.fromkeys(own.sources.genes for own in tables.values() if own.sources.genes):
        sharing = {name: own.phenotypes for name, own in tables.items() if own.sources.genes == listed}
        chosen.update(zip(sharing, listed_genes(list(sharing.values()), listed), strict=True))
    return chosen


@contextmanager
def naming_tissue(tissue: str) -> Iterator[None]:
    """In any message."""
    try:
        yield
    except InputError as error:
        if tissue:
            raise InputError(f"Tissue {quoted(tissue)}: {error}") from None
        raise


def _about(tissue: str) -> AbstractContextManager[None]:
    """Names the tissue in the log too."""
    if tissue:
        logger.info("Tissue %s", quoted(tissue))
    return naming_tissue(tissue)
