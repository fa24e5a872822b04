"""From each gene's variances and covariances to what is reported for a pair of tissues.

One gene's own correlation is a ratio of three noisy numbers, and mostly noise. Their sums over many genes
are precise, so rg = Σ cov_ab / √(Σ var_a · Σ var_b), which weights genes by their heritability.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from itertools import combinations

import numpy as np

from hdherit.analyses.compare.ancestry import LARGEST_FST
from hdherit.analyses.compare.gene_table import GeneTable
from hdherit.arrays import Floats, Integers
from hdherit.results.jackknife import Estimate, WindowPlaces, block_sums, jackknife, jackknife_difference
from hdherit.results.mean import MeanR2, average, mean_r2, means_of
from hdherit.results.rows import benjamini_hochberg
from hdherit.results.summary import level_of

FEWEST_GENES = 20
# A ratio whose denominator could be 0 has no standard error, so both means must be above 0 at this p.
HERITABLE_P = 0.01
# The share of a mean by which the LD of causal SNPs moves the method of moments, in all tissues alike.
# It is for tables of format 2, which have no better estimate.
_LD_ERROR = 0.05
Row = dict[str, object]


class PairStatus(StrEnum):
    OK = "ok"
    TOO_FEW_GENES = "too_few_genes"
    TOO_LITTLE_HERITABILITY = "too_little_heritability"
    ANCESTRY_TOO_DISTANT = "ancestry_too_distant"


@dataclass(frozen=True)
class Means:
    """Over the genes that both tissues have."""

    a: float = np.nan
    b: float = np.nan
    difference: Estimate = field(default_factory=Estimate)  # a minus b, paired by gene


@dataclass(frozen=True)
class Pooled:
    n_genes: int
    status: PairStatus
    rg: Estimate = field(default_factory=Estimate)
    r2: Means = field(default_factory=Means)
    of_total: Means = field(default_factory=Means)
    heritable: tuple[bool, bool] = (True, True)  # false for a tissue that has too little for an rg


@dataclass(frozen=True)
class SetPooled:
    inside: Pooled
    rg_others: Estimate
    rg_difference: Estimate  # the set's rg minus that of the other genes


@dataclass(frozen=True)
class Pair:
    a: int
    b: int
    pooled: Pooled
    sets: Mapping[str, SetPooled]


@dataclass(frozen=True)
class Comparison:
    genes: GeneTable
    means: list[MeanR2]  # of each tissue, over its own genes
    pairs: list[Pair]
    level: float

    def reason(self, pair: Pair, pooled: Pooled) -> str | None:
        """Why there is no rg."""
        names = [self.genes.names[tissue] for tissue in (pair.a, pair.b)]
        match pooled.status:
            case PairStatus.TOO_FEW_GENES:
                if pooled.n_genes >= FEWEST_GENES:
                    return "The common genes lie in too few places of the genome"
                few = [
                    name
                    for name, tissue in zip(names, (pair.a, pair.b), strict=True)
                    if self.means[tissue].n_genes < FEWEST_GENES
                ]
                return f"Fewer than {FEWEST_GENES} genes in {' and in '.join(few) or 'common'}"
            case PairStatus.TOO_LITTLE_HERITABILITY:
                weak = [name for name, enough in zip(names, pooled.heritable, strict=True) if not enough]
                return f"Too little heritability in {' and in '.join(weak or names)}"
            case PairStatus.ANCESTRY_TOO_DISTANT:
                return f"The ancestries are too far apart (Fst {self.genes.fst(pair.a, pair.b):.2f})"
        return None

    def ranked_pairs(self) -> list[Pair]:
        """Those with an rg, from the lowest to the highest."""
        ok = (pair for pair in self.pairs if pair.pooled.status is PairStatus.OK)
        return sorted(ok, key=lambda pair: pair.pooled.rg.value)


def pool(genes: GeneTable, sets: Mapping[str, Integers]) -> Comparison:
    genome, level = WindowPlaces(genes.table), level_of(genes.provenance)
    tissues = range(len(genes.names))
    own = [np.array([genes.variance(t), genes.r2(t), genes.r2(t) * genes.variance_left(t)]) for t in tissues]
    if genes.has_r2_for_mean:
        means = [mean_r2(genes.as_from_run(tissue), level) for tissue in tissues]
    else:
        by_block = (block_sums(genome.blocks(~np.isnan(each[1])), list(each[1:])) for each in own)
        means = [means_of(sums, level, _LD_ERROR)[0] for sums in by_block]
    pairs = []
    for a, b in combinations(tissues, 2):
        by_tissue = np.stack([own[a], own[b]], axis=1).reshape(6, -1)
        covariance = np.where(np.isnan(by_tissue).any(axis=0), np.nan, genes.covariance(a, b))
        blocks, columns = genome.blocks(~np.isnan(covariance)), [covariance, *by_tissue]
        sums, distant = block_sums(blocks, columns), genes.fst(a, b) > LARGEST_FST
        by_set = (
            _against_others(block_sums(blocks, columns, list(sets.values())), sums, level, distant)
            if sets
            else ()
        )
        pairs.append(Pair(a, b, pooled(sums, level, distant)[0], dict(zip(sets, by_set, strict=True))))
    return Comparison(genes, means, pairs, level)


def pooled(sums: Floats, level: float, distant: bool = False) -> list[Pooled]:
    """For each set, from block sums of the genes and their covariances, and then for a and b in turn, of
    their variances, r² and shares of the total."""
    correlations = jackknife(_correlation, sums[:4], level)
    variances = zip(*(jackknife(average, sums[[0, row]], level) for row in (2, 3)), strict=True)
    r2, of_total = _means(sums[[0, 4, 5]], level), _means(sums[[0, 6, 7]], level)
    n_genes = sums[0].sum(axis=1).astype(int).tolist()
    return list(map(partial(_judged, distant), n_genes, correlations, variances, r2, of_total))


def _correlation(_: Floats, covariance: Floats, variance_a: Floats, variance_b: Floats) -> Floats:
    return np.asarray(covariance / (np.sqrt(variance_a) * np.sqrt(variance_b)))


def _means(sums: Floats, level: float) -> Iterator[Means]:
    counts, a, b = sums
    with np.errstate(invalid="ignore"):
        own = [average(counts.sum(axis=1), total.sum(axis=1)).tolist() for total in (a, b)]
    return map(Means, *own, jackknife(average, np.array([counts, a - b]), level))


def _judged(
    distant: bool, n_genes: int, rg: Estimate, variances: tuple[Estimate, ...], r2: Means, of_total: Means
) -> Pooled:
    a, b = variances
    if n_genes < FEWEST_GENES or np.isnan(a.se):
        return Pooled(n_genes, PairStatus.TOO_FEW_GENES)
    if distant:
        return Pooled(n_genes, PairStatus.ANCESTRY_TOO_DISTANT, r2=r2, of_total=of_total)
    heritable = _above_zero(a), _above_zero(b)
    if np.isnan(rg.se) or not all(heritable):
        return Pooled(n_genes, PairStatus.TOO_LITTLE_HERITABILITY, Estimate(), r2, of_total, heritable)
    return Pooled(n_genes, PairStatus.OK, rg, r2, of_total)


def _above_zero(mean: Estimate) -> bool:
    return mean.value > 0 and mean.p_value < HERITABLE_P


def _against_others(inside: Floats, everything: Floats, level: float, distant: bool) -> Iterator[SetPooled]:
    outside = everything - inside
    differences = jackknife_difference(_correlation, inside[:4], outside[:4], level)
    for own, others, difference in zip(
        pooled(inside, level, distant), pooled(outside, level, distant), differences, strict=True
    ):
        comparable = own.status is others.status is PairStatus.OK
        yield SetPooled(own, others.rg, difference if comparable else Estimate())


def pair_rows(comparison: Comparison) -> list[Row]:
    return [
        _row(comparison, pair, pair.pooled) | _remarks(comparison, pair, pair.pooled)
        for pair in comparison.pairs
    ]


def set_q_values(comparison: Comparison) -> list[tuple[str, Pair, float]]:
    """Each set with each pair, and the q-value of its difference from the other genes."""
    found = [(name, pair) for name in comparison.pairs[0].sets for pair in comparison.pairs]
    q_values = benjamini_hochberg(np.array([pair.sets[name].rg_difference.p_value for name, pair in found]))
    return [(*each, q_value) for each, q_value in zip(found, q_values.tolist(), strict=True)]


def set_rows(comparison: Comparison) -> list[Row]:
    """By set, then by pair."""
    return [
        {"set": name}
        | _row(comparison, pair, (own := pair.sets[name]).inside)
        | {"rg_others": own.rg_others.value, **_tested(own.rg_difference, "rg_difference")}
        | {"rg_difference_q": q_value}
        | _remarks(comparison, pair, own.inside)
        for name, pair, q_value in set_q_values(comparison)
    ]


def mean_rows(comparison: Comparison) -> Iterator[Row]:
    genes = comparison.genes
    for tissue, mean in enumerate(comparison.means):
        yield {
            "tissue": genes.names[tissue],
            "n_samples": genes.n_samples(tissue),
            "n_genes": mean.n_genes,
            **mean.r2.columns("r2_mean"),
            **(mean.of_total or Estimate()).columns("of_total"),
        }


def _row(comparison: Comparison, pair: Pair, pooled: Pooled) -> Row:
    genes = comparison.genes
    return {
        "tissue_a": genes.names[pair.a],
        "tissue_b": genes.names[pair.b],
        "n_genes": pooled.n_genes,
        "n_shared_samples": genes.shared_samples(pair.a, pair.b),
        **pooled.rg.columns("rg"),
        "status": pooled.status.value,
        **_mean_columns(pooled.r2, "r2"),
        **_mean_columns(pooled.of_total, "of_total"),
    }


def _remarks(comparison: Comparison, pair: Pair, pooled: Pooled) -> Row:
    return {"fst": comparison.genes.fst(pair.a, pair.b), "reason": comparison.reason(pair, pooled)}


def _mean_columns(means: Means, name: str) -> dict[str, float]:
    each = {f"{name}_a": means.a, f"{name}_b": means.b}
    return each | _tested(means.difference, f"{name}_difference")


def _tested(estimate: Estimate, name: str) -> dict[str, float]:
    return estimate.columns(name) | {f"{name}_p": estimate.p_value}
