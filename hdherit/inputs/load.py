"""Read a study's files and align them. Cheap checks come before the long passes."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from hdherit.errors import InputError
from hdherit.inputs.annotation import Annotation
from hdherit.inputs.catalogue import Catalogue
from hdherit.inputs.chromosomes import ChromosomeNames, plain_chromosome, possible_names
from hdherit.inputs.covariates import Covariate, code_covariates, read_covariates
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
    samples, covariates = _shared_samples(sources, roster, expression, id_map, counts)
    design, counts["covariates_redundant"] = code_covariates(covariates, samples)
    counts.update(covariates_read=len(covariates), covariate_columns=design.shape[1])
    if covariates:
        logger.info(
            "Covariates: %s read, %s fitted.", f"{len(covariates):,}", counted(design.shape[1], "column")
        )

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


def _shared_samples(
    sources: Sources,
    roster: Roster,
    expression: Expression | None,
    id_map: Mapping[str, str],
    counts: dict[str, int],
) -> tuple[list[int], list[Covariate]]:
    """The samples that every file has, sorted by ID, and the covariates."""
    shared = set(roster.allowed)
    counts["samples_genotyped"] = len(roster.ids)
    dropped: list[str] = []

    def narrow(to: set[int], count: str, reason: str) -> None:
        lost = [roster.names[sample] for sample in sorted(shared - to)]
        counts[count] = counts.get(count, 0) + len(lost)
        shared.intersection_update(to)
        if not shared:
            raise InputError(
                f"No sample is left: the last {len(lost):,} ({examples(lost)}) are {reason}. "
                "Check that the files, and any --keep, --remove or --id-map, are about the same people."
            )
        if lost:
            dropped.append(f"{len(lost):,} {reason} ({examples(lost[:2])}{', ...' * (len(lost) > 2)})")

    counts["samples_excluded"] = len(roster.ids) - len(shared)
    if counts["samples_excluded"]:
        dropped.append(f"{counts['samples_excluded']:,} by --keep or --remove")
    if expression:
        counts["samples_in_expression"] = expression.n_samples
        narrow(set(expression.places), "samples_without_expression", f"not in {expression.path}")
    covariates: list[Covariate] = []
    for path in sources.covariates:
        present, columns = read_covariates(path, roster, id_map)
        narrow(present, "samples_without_covariates", f"not in {path}")
        covariates += columns
    if covariates:
        gappy = [covariate.name for covariate in covariates if not shared <= covariate.values.keys()]
        complete = shared.intersection(*(covariate.values for covariate in covariates))
        narrow(complete, "samples_with_missing_covariates", f"missing a value of {examples(gappy)}")
    counts["samples_analysed"] = len(shared)
    logger.info(
        "Samples: %s analysed, of %s genotyped%s.%s",
        f"{len(shared):,}",
        f"{len(roster.ids):,}",
        f" and {expression.n_samples:,} with expression" if expression else "",
        f" Dropped {'; '.join(dropped)}." if dropped else "",
    )
    return sorted(shared, key=roster.names.__getitem__), covariates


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
    paths = [path for file in files.values() for path in file.paths]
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
