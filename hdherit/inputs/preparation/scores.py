"""Genes on one scale, for what is measured across many of them."""

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.model.ranks import rank_normalize

_DECIMALS = 4
_ENOUGH_SAMPLES = 2000
_MOST_GENES, _FEWEST_GENES, _MOST_VALUES = 2000, 300, 2**22


def evenly(total: int, count: int) -> Integers:
    """The middles of `count` equal runs of indices, or all the indices if there are fewer."""
    count = min(count, total)
    return (2 * np.arange(count) + 1) * total // max(2 * count, 1)


def some_samples(n_samples: int) -> Integers:
    """Enough to measure what matters. An effect that they cannot show is too weak to."""
    return evenly(n_samples, _ENOUGH_SAMPLES)


def panel_size(n_samples: int) -> int:
    """How many genes stand for the table, so that the cost does not grow with it."""
    return min(max(_MOST_VALUES // n_samples, _FEWEST_GENES), _MOST_GENES)


def informative(table: Floats) -> Booleans:
    """The genes in which most samples are above the lowest value. Those that are mostly 0 are not."""
    return np.array([2 * np.count_nonzero(gene > np.fmin.reduce(gene)) > len(gene) for gene in table], bool)


def distinct(table: Floats) -> Integers:
    """The first of each set of equal rows. Copies would pass for genes that agree."""
    firsts: dict[bytes, int] = {}
    for row, gene in enumerate(table):
        firsts.setdefault(gene.tobytes(), row)
    return np.array(list(firsts.values()), dtype=np.int64)


def normal_scores(table: Floats) -> Floats:
    """Each row rank-normalized, with its gaps at the mean."""
    scores = np.zeros(table.shape)
    for score, gene, known in zip(scores, table, ~np.isnan(table), strict=True):
        if known.all():
            score[:] = rank_normalize(gene)
        elif known.any():
            score[known] = rank_normalize(gene[known])
    return scores


def residuals(rows: Floats, basis: Floats) -> Floats:
    """What the orthonormal columns of `basis` leave of each row."""
    return np.asarray(rows - (rows @ basis) @ basis.T)


def unit_residuals(rows: Floats, basis: Floats) -> Floats:
    """The same with a length of 1. A row that is itself a covariate stays near 0."""
    left = residuals(rows, basis)
    left /= np.maximum(np.sqrt(np.einsum("ij,ij->i", left, left)), 1e-4)[:, None]
    return left


def reproducible(columns: Floats) -> Floats:
    """With unit variance, a fixed sign and few decimals, so that chunks from different machines merge."""
    largest = columns[np.abs(columns).argmax(axis=0), np.arange(columns.shape[1])]
    scaled: Floats = columns * np.sign(largest) / columns.std(axis=0)
    return scaled.round(_DECIMALS) + 0.0
