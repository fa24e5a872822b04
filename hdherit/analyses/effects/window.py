"""One gene's SNPs, named, and what every analysis of them has in common."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.errors import InputError
from hdherit.estimators.learned.prior import prior_of_genes
from hdherit.estimators.prior import SnpPrior
from hdherit.inputs.annotation.gene_ids import find_gene
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.model.status import Status
from hdherit.pipeline.options import ScanOptions
from hdherit.relatedness.cohort import Cohort
from hdherit.windows.locus import Locus, read_locus

EXPLAINED_BY_COVARIATES = "explained_by_covariates"

_CAUSES = {
    Status.NO_VARIANTS: "No variant in its window passes the filters; check --window, --maf and --geno.",
    Status.TOO_FEW_SAMPLES: "It needs at least 11 more samples with a value than there are covariates.",
    Status.CONSTANT_EXPRESSION: "It does not vary, or the covariates explain all of it.",
    Status.NOT_IDENTIFIABLE: "Its SNPs cannot be told from noise, or the covariates explain all of them.",
}


@dataclass(frozen=True)
class NamedLocus:
    locus: Locus
    ids: list[str]
    effect_alleles: list[str]
    other_alleles: list[str]
    genotypes: Genotypes
    samples: Booleans  # which of the study's have a value
    prior: SnpPrior

    def columns(self) -> dict[str, Any]:
        """The columns that say what each row is about."""
        locus, count = self.locus, len(self.ids)
        return {
            "gene_id": [locus.gene_id] * count,
            "snp": self.ids,
            "chrom": [locus.chrom] * count,
            "position": locus.window.variants.positions.tolist(),
            "effect_allele": self.effect_alleles,
            "other_allele": self.other_alleles,
            "effect_allele_frequency": locus.window.variants.mean / 2,
            "n_samples": [len(locus.values)] * count,
        }


def read_window(cohort: Cohort, gene_id: str, options: ScanOptions) -> NamedLocus:
    study = cohort.study
    gene = find_gene(study.genes.ids, gene_id.strip(), study.genes.names)
    locus = read_locus(cohort, gene, options)
    variants = study.genotypes.table({locus.chrom: locus.window.variants.indices}, few=True)[locus.chrom]
    prior = prior_of_genes(options.prior, study)(locus.gene_id)
    ids, effect, other = variants.to_pydict().values()
    return NamedLocus(locus, ids, effect, other, study.genotypes, ~np.isnan(study.genes.values[gene]), prior)


def require_estimate(locus: Locus, status: Status) -> None:
    if not status.has_estimate:
        raise InputError(f"Gene {locus.gene_id} has no estimate: its status is {status}. {_CAUSES[status]}")


def first_equal(rows: Floats) -> Integers:
    """For each row, the first that equals it up to rounding error."""
    seen: dict[bytes, int] = {}
    rounded = rows.round(9) + 0.0  # adding 0 turns −0 into 0
    return np.array([seen.setdefault(row.tobytes(), i) for i, row in enumerate(rounded)], dtype=np.int64)
