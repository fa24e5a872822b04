"""Read a study's files and align them. Cheap checks come before the long passes."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from hdherit.errors import InputError
from hdherit.inputs.annotation import Annotation
from hdherit.inputs.catalogue import Catalogue
from hdherit.inputs.chromosomes import ChromosomeNames, plain_chromosome, possible_names
from hdherit.inputs.cohort import assemble_cohort
from hdherit.inputs.expression import Expression
from hdherit.inputs.filesets import genotype_files, sample_places
from hdherit.inputs.genes import listed_genes
from hdherit.inputs.genotypes import FileGenotypes
from hdherit.inputs.lists import read_id_map
from hdherit.inputs.samples import Roster
from hdherit.inputs.sites import GenotypeFile
from hdherit.inputs.spans import Span
from hdherit.inputs.study import Genes, Sources, Study
from hdherit.inputs.text import counted, examples

logger = logging.getLogger(__name__)

_NOWHERE = Span("", 0, 0, 0)


def load_study(sources: Sources) -> Study:
    counts: dict[str, int] = {}
    files = genotype_files(sources)
    reference = next(iter(files.values()))
    roster = Roster(reference.samples, reference.name)
    roster.restrict(sources.keep, sources.remove)
    id_map = read_id_map(sources.id_map) if sources.id_map else {}
    expression = None
    if sources.expression:
        expression = Expression(sources.expression, roster, id_map, with_positions=not sources.annotation)
    ids, spans = _phenotypes(sources, expression)
    chosen = listed_genes(ids, sources.genes) if sources.genes else list(range(len(ids)))
    samples, design = assemble_cohort(sources.covariates, roster, expression, id_map, counts)
    genotypes, keys = _genotypes(sources, files, samples, {span.chrom for span in spans if span}, counts)
    if sources.chromosomes:
        chosen = [gene for gene in chosen if (span := spans[gene]) and span.chrom in keys]
    placed = [spans[gene] or _NOWHERE for gene in chosen]
    start, end, strand = np.array([span[1:] for span in placed], dtype=np.int64).reshape(-1, 3).T.copy()
    genes = Genes(
        ids=[ids[gene] for gene in chosen],
        chrom=[span.chrom or None for span in placed],
        genotyped_chrom=[keys.get(span.chrom) for span in placed],
        start=start,
        end=end,
        strand=strand,
        values=expression.values(chosen, samples)
        if expression
        else np.broadcast_to(np.nan, (len(chosen), len(samples))),
    )
    _count_genes(genes, len(ids), expression is not None, counts)
    return Study([roster.names[sample] for sample in samples], genotypes, genes, design, counts)


def _phenotypes(sources: Sources, expression: Expression | None) -> tuple[list[str], list[Span | None]]:
    if not sources.annotation:
        if expression is None:
            raise InputError("Give the genes with --expression or --annotation.")
        return expression.ids, expression.spans
    annotation = Annotation(sources.annotation)
    if expression is None:
        return annotation.ids, annotation.own_spans()
    return expression.ids, annotation.locate(expression.ids, expression.groups, expression.path)


def _genotypes(
    sources: Sources,
    files: Mapping[str, GenotypeFile],
    samples: Sequence[int],
    gene_chromosomes: set[str],
    counts: dict[str, int],
) -> tuple[FileGenotypes, dict[str, str | None]]:
    """The genotypes, and their name for each gene chromosome that --chr allows."""
    reference = next(iter(files.values()))
    possible = {other for name in sources.chromosomes for other in possible_names(name)}
    needed = [file for label, file in files.items() if plain_chromosome(label) in possible]
    needed = needed or list(files.values())
    places = [sample_places(reference, file, samples) for file in needed]
    catalogue = Catalogue(needed, sources.extract, sources.exclude)
    names = ChromosomeNames(gene_chromosomes, [*catalogue.chromosomes, *filter(None, files)])
    allowed = {names.requested(name) for name in sources.chromosomes}
    if None in allowed:
        unknown = [name for name in sources.chromosomes if names.requested(name) is None]
        logger.warning("--chr: no gene or variant is on %s.", examples(unknown))
    groups: dict[str, list[str]] = defaultdict(list)
    for name in catalogue.chromosomes:
        if not allowed or names.key(name) in allowed:
            groups[names.key(name)].append(name)
    positions, records = catalogue.arrange(list(groups.values()))
    counts.update(catalogue.counts, variants_usable=sum(map(len, positions.values())))
    logger.info(
        "Variants: %s on %s, of %s read.%s",
        f"{counts['variants_usable']:,}",
        counted(len(positions), "chromosome"),
        f"{counts['variants_read']:,}",
        _remarks(
            counts,
            variants_excluded="left out by --extract or --exclude",
            variants_without_position="without a position",
        ),
    )
    genotyped = {names.key(name): name for name in positions}
    keys = {
        name: genotyped.get(names.key(name))
        for name in gene_chromosomes
        if not allowed or names.key(name) in allowed
    }
    paths = [path for file in needed for path in file.paths]
    return FileGenotypes(positions, paths, records, catalogue.chain, places), keys


def _count_genes(genes: Genes, n_read: int, has_values: bool, counts: dict[str, int]) -> None:
    counts.update(genes_read=n_read, genes_selected=len(genes.ids))
    counts["genes_without_position"] = genes.chrom.count(None)
    counts["genes_not_genotyped"] = genes.genotyped_chrom.count(None) - genes.chrom.count(None)
    counts["genes_with_missing_values"] = int(np.isnan(genes.values.min(axis=1)).sum()) if has_values else 0
    remarks = _remarks(
        counts,
        genes_without_position="without a position",
        genes_not_genotyped="on chromosomes without genotypes",
        genes_with_missing_values="with missing values",
    )
    logger.info("Genes: %s selected, of %s read.%s", f"{len(genes.ids):,}", f"{n_read:,}", remarks)


def _remarks(counts: Mapping[str, int], **meanings: str) -> str:
    remarks = [f"{counts[key]:,} {meaning}" for key, meaning in meanings.items() if counts.get(key)]
    return f" {', '.join(remarks)}." if remarks else ""
