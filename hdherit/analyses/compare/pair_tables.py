"""The pooled results as rows."""

from collections.abc import Iterator

import numpy as np

from hdherit.analyses.compare.pooling import Comparison, Means, Pair, Pooled
from hdherit.results.fdr import benjamini_hochberg
from hdherit.results.jackknife import Estimate

Row = dict[str, object]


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
        **_means(pooled.r2, "r2"),
        **_means(pooled.of_total, "of_total"),
    }


def _remarks(comparison: Comparison, pair: Pair, pooled: Pooled) -> Row:
    return {"fst": comparison.genes.fst(pair.a, pair.b), "reason": comparison.reason(pair, pooled)}


def _means(means: Means, name: str) -> dict[str, float]:
    each = {f"{name}_a": means.a, f"{name}_b": means.b}
    return each | _tested(means.difference, f"{name}_difference")


def _tested(estimate: Estimate, name: str) -> dict[str, float]:
    return estimate.columns(name) | {f"{name}_p": estimate.p_value}
