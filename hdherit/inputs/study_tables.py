"""The table side of a study, in steps, so that cheap checks come before the long passes."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.annotation.positions import Annotation
from hdherit.inputs.annotation.spans import Phenotypes, Span
from hdherit.inputs.cohort import MatchedSamples, assemble_cohort
from hdherit.inputs.gene_map import GeneMap
from hdherit.inputs.genotypes.aligned import FileGenotypes
from hdherit.inputs.phenotype_groups import phenotype_groups
from hdherit.inputs.preparation.corrections import Corrections, PreparedValues, prepare_values
from hdherit.inputs.samples import GenotypedSamples
from hdherit.inputs.study import Factors, Genes, KinshipFinder, Sources, Study
from hdherit.inputs.tables.expression import Expression
from hdherit.inputs.tables.id_map import read_id_map
from hdherit.inputs.tables.missing_codes import MissingCodes
from hdherit.inputs.tables.text import remarks_on

logger = logging.getLogger(__name__)

_NOWHERE = Span("", 0, 0, 0)


class StudyTables:
    """Opening reads the labels of the genes. `cohort` reads the covariates, and `study` the expression."""

    def __init__(
        self, sources: Sources, genotyped: GenotypedSamples, read_annotation: Callable[[Path], Annotation]
    ) -> None:
        self.sources = sources
        self.genotyped = genotyped
        self._counts: dict[str, int] = {}
        self._id_map = read_id_map(sources.id_map, genotyped) if sources.id_map else {}
        self._expression = None
        if sources.expression:
            self._expression = Expression(
                sources.expression,
                genotyped,
                self._id_map,
                MissingCodes(sources.missing),
                not (sources.annotation or sources.regions),
            )
        elif sources.expression_pcs:
            raise InputError("--expression-pcs needs the table to find them in. Give --expression.")
        elif sources.overall_level == "yes" or isinstance(sources.sample_weights, Path):
            raise InputError("--overall-level and --sample-weights act on the expression. Give --expression.")
        placed = self._place(read_annotation(sources.annotation) if sources.annotation else None)
        self.phenotypes = placed._replace(groups=phenotype_groups(sources.phenotype_groups, self._expression))

    def _place(self, annotation: Annotation | None) -> Phenotypes:
        if (expression := self._expression) is None:
            if annotation is None:
                raise InputError("Give the genes with --expression or --annotation.")
            return annotation.own_genes()
        phenotypes = Phenotypes(
            expression.ids, expression.names, expression.spans or [None] * len(expression.ids)
        )
        return annotation.locate(phenotypes, expression.groups, expression.path) if annotation else phenotypes

    def cohort(self, with_calls: Callable[[set[int]], set[int]]) -> MatchedSamples:
        return assemble_cohort(
            self.sources, self.genotyped, self._expression, self._id_map, with_calls, self._counts
        )

    def study(
        self,
        chosen: Sequence[int],
        cohort: MatchedSamples,
        genotypes: FileGenotypes,
        keys: Mapping[str, str | None],
        variant_counts: Mapping[str, int],
        find_kinship: KinshipFinder | None,
    ) -> Study:
        """`keys` has the genotypes' name for each chromosome of the genes that --chr allows."""
        if self.sources.chromosomes and not self.sources.regions:
            chosen = [gene for gene in chosen if (span := self.phenotypes.spans[gene]) and span.chrom in keys]

        def kinship_of(cohort: MatchedSamples) -> Any:
            no_genes = genes_at(self.phenotypes, [], keys, np.empty((0, len(cohort.samples))))
            own = replace(genotypes, samples=cohort.samples)
            return find_kinship and find_kinship(Study(cohort.names, own, no_genes, cohort.covariates, {}))

        if self._expression:
            gene_map = GeneMap(genotypes.genome, self.phenotypes.spans)
            prepared = prepare_values(
                self._expression, chosen, cohort, self.sources, gene_map, self.genotyped.names, kinship_of
            )
        else:
            unknown = np.broadcast_to(np.nan, (len(chosen), len(cohort.samples)))
            prepared = PreparedValues(
                cohort, chosen, unknown, Corrections(cohort.covariates, Factors(), None, {}, 0)
            )
        genes = genes_at(self.phenotypes, prepared.genes, keys, prepared.values)
        corrections = prepared.corrections
        counts = {**self._counts, **variant_counts, "covariate_columns": corrections.covariates.shape[1]}
        counts["samples_analysed"] = len(prepared.cohort.samples)
        self._count_genes(genes, counts)
        account = {
            **corrections.account,
            "intron_shares": bool(self._expression and self._expression.has_intron_reads),
            "categorical": cohort.categorical,
            "missing_codes": list(self.sources.missing),
        }
        return Study(
            prepared.cohort.names,
            replace(genotypes, samples=prepared.cohort.samples),
            genes,
            corrections.covariates,
            counts,
            account,
            corrections.factors,
            corrections.peak_bytes,
            weights=corrections.weights,
            level=corrections.level and corrections.level.of_genes(np.array(prepared.genes, dtype=np.int64)),
            suspects=corrections.suspects,
            reads_per_unit=corrections.reads_per_unit,
        )

    def _count_genes(self, genes: Genes, counts: dict[str, int]) -> None:
        counts["genes_with_missing_values"] = int(genes.are_incomplete.sum()) if self._expression else 0
        count_genes(genes, len(self.phenotypes.ids), counts, in_regions=bool(self.sources.regions))


def count_genes(genes: Genes, n_read: int, counts: dict[str, int], in_regions: bool) -> None:
    counts.update(genes_read=n_read, genes_selected=len(genes.ids))
    counts["genes_without_position"] = 0 if in_regions else genes.chrom.count(None)
    counts["genes_not_genotyped"] = genes.genotyped_chrom.count(None) - genes.chrom.count(None)
    remarks = remarks_on(
        {"genes_with_missing_values": 0} | counts,
        genes_without_position="without a position",
        genes_not_genotyped="on chromosomes without genotypes",
        genes_with_missing_values="with missing values",
    )
    logger.info("Genes: %s selected, of %s read.%s", f"{len(genes.ids):,}", f"{n_read:,}", remarks)


def genes_at(
    phenotypes: Phenotypes, chosen: Sequence[int], keys: Mapping[str, str | None], values: Floats
) -> Genes:
    ids, names, spans, groups = phenotypes
    placed = [spans[gene] or _NOWHERE for gene in chosen]
    start, end, strand = np.array([span[1:] for span in placed], dtype=np.int64).reshape(-1, 3).T.copy()
    return Genes(
        ids=[ids[gene] for gene in chosen],
        names=[names[gene] for gene in chosen],
        chrom=[span.chrom or None for span in placed],
        genotyped_chrom=[keys.get(span.chrom) for span in placed],
        start=start,
        end=end,
        strand=strand,
        values=values,
        groups=groups and [groups[gene] for gene in chosen],
    )
