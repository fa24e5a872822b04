"""Hidden factors: principal components of the expression that the known covariates leave.

Where LD is long, as in a cross, the genes of a whole chromosome arm follow one haplotype. That makes a
principal component too, but no hidden factor: adjusting for it would erase those genes' own signals.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.checks.leads import best_snps
from hdherit.inputs.gene_map import centre
from hdherit.inputs.preparation.hotspots import Guard
from hdherit.inputs.preparation.scores import informative, normal_scores, unit_residuals
from hdherit.inputs.tables.text import counted
from hdherit.model.adjustment import Adjustment, adjust_for, covariate_basis
from hdherit.model.trait import MIN_DIMENSIONS

# A factor is a weighted sum of the genes, so it takes some of each gene's own cis signal with it.
# At these limits that is about 4% of r².
LEAST_GENES = 1000
GENES_PER_FACTOR = 50
RULE = "deterministic parallel analysis"
_GENES_AT_ONCE = 512
_LEAST_LEFT = 0.8  # of a factor, without the lead SNPs. A real one keeps it all
_HERITABILITIES = np.arange(100) / 100


def hidden_factors(
    table: Floats,
    covariates: Floats,
    wanted: int | Literal["auto"],
    path: Path,
    kinship: Floats | None,
    left_without_leads: Callable[[Floats], Floats],
) -> tuple[Floats, dict[str, Any]]:
    """Samples × factors of genes × samples, and an account of them for the provenance."""
    genes = np.flatnonzero(informative(table)).tolist()
    dimensions = table.shape[1] - 1 - covariates.shape[1]
    _require_room(wanted, len(genes), dimensions, path)
    most = min(len(genes) // GENES_PER_FACTOR, dimensions - MIN_DIMENSIONS) if wanted == "auto" else wanted
    with threadpool_limits(1):
        variances, components = (
            principal_components(table, genes, covariates, most)
            if kinship is None
            else _beyond_kinship(
                _by_sample(table, genes, covariates), adjust_for(covariates, kinship=kinship), most
            )
        )
    number = count_factors(variances, len(genes), dimensions) if wanted == "auto" else wanted
    factors, shares = components[:, :number], variances[:number]
    left = left_without_leads(factors) if number else np.ones(number)
    are_cis = (left < _LEAST_LEFT) & (left * shares < by_chance(len(genes), dimensions))
    account = {
        "rule": RULE if wanted == "auto" else "given",
        "genes": len(genes),
        "share": round(float(shares[~are_cis].sum()), 3),
        "of_cis_effects": int(are_cis.sum()),
        "at_limit": wanted == "auto" and number >= most,
    }
    return factors[:, ~are_cis], account


def count_factors(shares: Floats, n_genes: int, dimensions: int) -> int:
    """How many components have a larger share of the variance than any would among independent genes."""
    return int(np.count_nonzero(shares > by_chance(n_genes, dimensions)))


def by_chance(n_genes: int, dimensions: int) -> float:
    """The upper edge of the Marchenko–Pastur law (Dobriban and Owen 2019)."""
    return float((dimensions**-0.5 + n_genes**-0.5) ** 2)


def principal_components(
    table: Floats, genes: list[int], covariates: Floats, count: int
) -> tuple[Floats, Floats]:
    """The first components' shares of the variance, and their values as samples × components."""
    n_samples = table.shape[1]
    if n_samples <= len(genes):
        return leading(_by_sample(table, genes, covariates), count)
    blocks = _standardized(table, genes, covariates)
    residuals = np.empty((len(genes), n_samples))
    for first, block in zip(range(0, len(genes), _GENES_AT_ONCE), blocks, strict=True):
        residuals[first : first + _GENES_AT_ONCE] = block
    shares, loadings = leading(residuals @ residuals.T, count)
    return shares, residuals.T @ loadings


def _by_sample(table: Floats, genes: list[int], covariates: Floats) -> Floats:
    gram = np.zeros((table.shape[1],) * 2)
    for block in _standardized(table, genes, covariates):
        gram += block.T @ block
    return gram


def _beyond_kinship(gram: Floats, adjustment: Adjustment, count: int) -> tuple[Floats, Floats]:
    """The components once the genes' common heritability is divided out.

    Relatives are alike in every heritable gene. The plain components would be the families, and would take
    cis signal with them.
    """
    adjusted, sds = adjustment.apply_to_kernel(gram), np.ones(adjustment.dimensions)
    if adjustment.background is not None:
        candidates = 1 + np.outer(_HERITABILITIES, adjustment.background - 1)
        deviances = np.log((adjusted.diagonal() / candidates).sum(axis=1)) + np.log(candidates).mean(axis=1)
        sds = np.sqrt(candidates[deviances.argmin()])
    shares, vectors = leading(adjusted / np.outer(sds, sds), count)
    return shares, adjustment.residuals(vectors.T * sds).T


def factor_bytes(n_genes: int, n_samples: int) -> int:
    """The most memory that finding factors takes beside the table, of whose genes any number may be used."""
    side = min(n_genes, n_samples)
    return 8 * (3 * side**2 + (side + 3 * _GENES_AT_ONCE) * n_samples)


def _standardized(table: Floats, genes: list[int], covariates: Floats) -> Iterator[Floats]:
    """Blocks of genes: rank-normalized, with gaps at the mean, freed of the covariates, and of length 1."""
    basis = covariate_basis(covariates)
    for first in range(0, len(genes), _GENES_AT_ONCE):
        yield unit_residuals(normal_scores(table[genes[first : first + _GENES_AT_ONCE]]), basis)


def leading(gram: Floats, count: int) -> tuple[Floats, Floats]:
    variances, vectors = eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1), check_finite=False)
    return variances[::-1] / np.trace(gram), vectors[:, ::-1]


def _require_room(wanted: int | Literal["auto"], n_genes: int, dimensions: int, path: Path) -> None:
    number = 1 if wanted == "auto" else wanted
    if n_genes < (needed := max(LEAST_GENES, GENES_PER_FACTOR * number)):
        fewer = f"; or ask for at most {n_genes // GENES_PER_FACTOR}" if n_genes >= LEAST_GENES else ""
        raise InputError(
            f"--expression-pcs {wanted} needs {needed:,} genes that vary, and {path} has {n_genes:,}. "
            "From too few genes, factors absorb each gene's own cis signal. Give the whole table, and choose "
            f"genes with --genes or --chr{fewer}."
        )
    if number > dimensions - MIN_DIMENSIONS:
        raise InputError(
            f"--expression-pcs {wanted} leaves too few samples: after the covariates, there is room for "
            f"{counted(max(dimensions - MIN_DIMENSIONS, 0), 'factor')}. Ask for fewer, or drop covariates."
        )


def left_without_leads(factors: Floats, covariates: Floats, guard: Guard) -> Floats:
    """Each factor's share of the variance once every gene's lead SNP is taken out, over its share before."""
    gene_map, basis = guard.gene_map, covariate_basis(covariates)
    on_each = ((c, np.intersect1d(gene_map.genes_on(c), guard.panel)) for c in gene_map.genome.autosomes())
    if not (probed := [(chrom, genes) for chrom, genes in on_each if len(genes)]):
        return np.ones(factors.shape[1])
    traits = unit_residuals(normal_scores(guard.read(np.concatenate([own for _, own in probed]))), basis)
    best = best_snps(gene_map, probed, traits, guard.samples)

    def shares() -> Floats:
        return np.asarray(np.sum((traits @ factors) ** 2, axis=0) / np.vdot(traits, traits))

    before = shares()
    for code in np.unique(best.codes[best.shows_signs]):
        genes = np.flatnonzero(best.shows_signs & (best.codes == code))
        variants, row = np.unique(best.variants[genes], return_inverse=True)
        centre(calls := gene_map.calls(best.chromosomes[code], variants, guard.samples))
        snps = unit_residuals(calls, basis)[row]
        traits[genes] -= np.sum(traits[genes] * snps, axis=1, keepdims=True) * snps
    return np.asarray(shares() / before)
