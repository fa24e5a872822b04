"""Confidence sets of small linear models when p > n (Cox and Battey 2017).

Many small regressions along the lines of a random cube cut the variables down to ten or fewer, and those
most correlated with y bring the candidates up to 20. The set is every subset of up to five candidates
that an F test does not reject against all the candidates together.

The F test is exact only on data that had no part in choosing the candidates. So the residual space is
split at random into two orthogonal parts, one for each stage; for Gaussian errors they are independent.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import fdtrc, stdtr

from hdherit.analyses.effects.battey_reid import unexplained
from hdherit.analyses.effects.window import NamedLocus, first_equal
from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.estimators.gene import Gene
from hdherit.model.adjustment import covariate_basis
from hdherit.seeding import labelled_rng
from hdherit.windows.locus import Locus

MOST_CANDIDATES = 20
LARGEST_MODEL = 5
SIGNIFICANCE = 0.01
FEWEST_DIMENSIONS = 60
_LONGEST_SIDE = 15
_FROM_THE_CUBE = 10
_CHOOSING_SHARE = 0.6
_COLLINEAR = 1e-9


@dataclass(frozen=True)
class ModelSet:
    candidates: Integers  # increasing column numbers
    models: list[tuple[int, ...]]  # those not rejected: smallest first, then best fitting
    p_values: Floats  # of each model's F test
    tested: int

    def shares(self) -> Floats:
        """The share of the models that holds each candidate; NaN if there is no model."""
        counts = np.array([sum(column in model for model in self.models) for column in self.candidates])
        return np.asarray(counts / (len(self.models) or np.nan))


def confidence_set(X: Floats, y: Floats, basis: Floats, rng: np.random.Generator) -> ModelSet:
    """X (n × p) and y are residuals on the orthonormal columns of `basis`. Give equal columns only once."""
    n, p = X.shape
    dimensions = n - basis.shape[1]
    if p <= MOST_CANDIDATES:
        return _test_subsets(X, y, np.arange(p), dimensions)
    # Drawn in the samples' space, so that the split does not depend on how the covariates are coded.
    directions = rng.standard_normal((n, round(_CHOOSING_SHARE * dimensions)))
    part = np.linalg.qr(directions - basis @ (basis.T @ directions))[0]
    choosing_X, choosing_y = part.T @ X, y @ part
    candidates = _choose_candidates(choosing_X, choosing_y, rng)
    testing_X = X[:, candidates] - part @ choosing_X[:, candidates]
    return _test_subsets(testing_X, y - part @ choosing_y, candidates, dimensions - part.shape[1])


def _choose_candidates(X: Floats, y: Floats, rng: np.random.Generator) -> Integers:
    unit = (X / np.linalg.norm(X, axis=0)).T
    y = y / np.linalg.norm(y)
    kept = np.arange(len(unit))
    axes = 2
    while _LONGEST_SIDE**axes < len(kept):
        axes += 1
    first = True
    while len(kept) > _FROM_THE_CUBE:
        marks, strength = _mark(unit[kept], y, axes, first, rng)
        survivors = 2 * marks >= axes
        # A round that marks everything would be repeated for ever.
        kept = kept[_strongest_first(strength)[:_FROM_THE_CUBE] if survivors.all() else survivors]
        first, axes = False, max(2, axes - 1)
    # Two SNPs in tight LD hide each other on a line they share, so the cube often loses a causal one.
    strongest = _strongest_first(np.abs(unit @ y))
    return np.sort(np.concatenate([kept, strongest[~np.isin(strongest, kept)]])[:MOST_CANDIDATES])


def _strongest_first(values: Floats) -> Integers:
    """Values that differ only by rounding error keep their order."""
    return np.argsort(-values.round(9), kind="stable")


def _mark(
    unit: Floats, y: Floats, axes: int, first: bool, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Put the variables (rows of unit length) at random in a cube and regress y on each line of it.

    Gives the number of lines that mark each variable, and the sum of its |t| statistics.
    """
    count, n = unit.shape
    side = 2
    while side**axes < count:
        side += 1
    # Empty cells all point to one row of zeros.
    cube = np.minimum(rng.permutation(side**axes), count).reshape((side,) * axes)
    padded = np.vstack([unit, np.zeros(n)])
    marks, strength = np.zeros(count + 1, dtype=np.int64), np.zeros(count + 1)
    for axis in range(axes):
        lines = np.moveaxis(cube, axis, -1).reshape(-1, side)
        members = padded[lines]
        inverse = np.linalg.inv(members @ members.transpose(0, 2, 1) + _COLLINEAR * np.eye(side))
        scores = members @ y
        slopes = np.einsum("lij,lj->li", inverse, scores)
        freedom = n - (lines < count).sum(axis=1, keepdims=True)
        variance = np.maximum(1 - (slopes * scores).sum(axis=1, keepdims=True), _COLLINEAR) / freedom
        t = np.abs(slopes) / np.sqrt(variance * inverse.diagonal(axis1=1, axis2=2))
        if first:
            marks[lines] += t >= np.sort(t, axis=1)[:, [-2]]
        else:
            marks[lines] += 2 * stdtr(freedom, -t) < SIGNIFICANCE
        strength[lines] += t
    return marks[:count], strength[:count]


def _test_subsets(X: Floats, y: Floats, candidates: Integers, dimensions: int) -> ModelSet:
    columns = np.column_stack([X, y])
    columns = columns / np.linalg.norm(columns, axis=0)
    gram = columns.T @ columns
    count = len(candidates)
    (full_residual,), (full_rank,) = _residuals(gram, np.arange(count)[None])
    variance = max(full_residual, _COLLINEAR) / (dimensions - full_rank)
    models: list[tuple[int, ...]] = []
    p_values, tested = [], 0
    for size in range(min(count, LARGEST_MODEL) + 1):
        subsets = np.array(list(combinations(range(count), size)), dtype=np.int64)
        residual, rank = _residuals(gram, subsets)
        omitted = np.maximum(full_rank - rank, 1)
        f = np.maximum(residual - full_residual, 0) / omitted / variance
        p = np.where(rank < full_rank, fdtrc(omitted, dimensions - full_rank, f), 1.0)
        order = _strongest_first(p)
        order = order[p[order] >= SIGNIFICANCE]
        models += map(tuple, candidates[subsets[order]].tolist())
        p_values.append(p[order])
        tested += len(subsets)
    return ModelSet(candidates, models, np.concatenate(p_values), tested)


def _residuals(gram: Floats, subsets: Integers) -> tuple[Floats, Integers]:
    """Residual sum of squares of the last column on each subset of the others, and the subset's rank."""
    chosen = np.column_stack([subsets, np.full(len(subsets), len(gram) - 1)])
    left = gram[chosen[:, :, None], chosen[:, None, :]]
    rank = np.zeros(len(subsets), dtype=np.int64)
    for _ in range(subsets.shape[1]):
        independent = left[:, 0, 0] > _COLLINEAR
        pivot = np.where(independent, left[:, 0, 0], np.inf)
        left = left[:, 1:, 1:] - left[:, 1:, :1] * left[:, :1, 1:] / pivot[:, None, None]
        rank += independent
    return left[:, 0, 0], rank


@dataclass(frozen=True)
class SnpModels:
    found: ModelSet
    rows: Integers  # the SNP behind each of the set's column numbers
    representatives: Integers  # for each SNP, the first that is identical to it

    def model_columns(self, window: NamedLocus) -> dict[str, Any]:
        candidates = self.found.candidates.tolist()
        ids = {column: _list_item(window.ids[self.rows[column]]) for column in candidates}
        models = self.found.models
        return {
            "gene_id": [window.locus.gene_id] * len(models),
            "n_snps": [len(model) for model in models],
            "snps": [",".join(ids[column] for column in model) or None for model in models],
            "p_value": self.found.p_values,
        }

    def snp_columns(self, window: NamedLocus) -> dict[str, Any]:
        shares = dict(zip(self.rows[self.found.candidates].tolist(), self.found.shares(), strict=True))
        firsts, absent = self.representatives.tolist(), 0.0 if self.found.models else np.nan
        return {
            "model_snp": [window.ids[first] if first in shares else None for first in firsts],
            "model_share": [shares.get(first, absent) for first in firsts],
        }


def snp_models(locus: Locus, gene: Gene, seed: int) -> SnpModels:
    if locus.adjustment.dimensions < FEWEST_DIMENSIONS:
        raise InputError(
            f"--model-set needs {FEWEST_DIMENSIONS} samples beyond the intercept and covariates, and gene "
            f"{locus.gene_id} has {locus.adjustment.dimensions}. Use fewer covariates, or leave it out."
        )
    basis = covariate_basis(locus.covariates)
    centred = locus.window.centred
    # Back among the samples, with any background still divided out, so that the noise is independent.
    residuals, response = map(locus.adjustment.residuals, (gene.adjustment.apply(centred), gene.response))
    representatives = first_equal(_same_sign(centred))
    rows = np.flatnonzero((representatives == np.arange(len(centred))) & unexplained(centred, residuals))
    rng = labelled_rng(seed, f"model set of {locus.gene_id}")
    return SnpModels(confidence_set(residuals[rows].T, response, basis, rng), rows, representatives)


def _list_item(snp: str) -> str:
    """As in a CSV file, since an ID such as 1:100:A,G would otherwise read as two SNPs."""
    return '"' + snp.replace('"', '""') + '"' if "," in snp else snp


def _same_sign(centred: Floats) -> Floats:
    """Two SNPs are identical whichever of their alleles is counted."""
    first_away_from_mean = (np.abs(centred) > 1e-6).argmax(axis=1)
    return np.asarray(centred * np.sign(centred[np.arange(len(centred)), first_away_from_mean])[:, None])
