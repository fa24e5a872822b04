"""What is taken out of both the trait and the SNPs: the intercept, the covariates and any background.

Each adjustment is Q', for a basis Q of the m dimensions that the intercept and covariates leave. Working
in m dimensions, not n, is what makes the likelihood REML and keeps it bounded when p ≥ n − 1.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, eigh, lapack, qr

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.model.families import Families, Kinship, Sparse

_COLLINEAR = 1e-7
# Of the mean eigenvalue. Missing calls and rounding give a sound kinship smaller negative ones.
_CLEARLY_NEGATIVE = -0.1
# A repeated sample has an eigenvalue of 0. This keeps every variance above 0 when there is no noise.
_LEAST_EIGENVALUE = 1e-6
_LIKE_NOISE = 1e-8
# The eigenvalues of families are pooled as finely as leaves a core of this size, or of this many pools.
_LARGEST_CORE, _FEWEST_POOLS = 600, 16


class Adjustment(ABC):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """n and m."""

    @abstractmethod
    def apply(self, rows: Floats) -> Floats:
        """Map a vector, or each row of a matrix, from n samples to m dimensions."""

    @abstractmethod
    def residuals(self, adjusted: Floats) -> Floats:
        """The way back: for each adjusted vector, what the covariates leave of each sample's value."""

    @property
    def background(self) -> Floats | None:
        """The variance of a genome-wide background in each of the m dimensions, with a mean of 1."""
        return None

    @property
    def repeats(self) -> Floats | None:
        """The same for what a donor's samples share, where there are relatives as well."""
        return None

    @property
    def families(self) -> Families | None:
        """Those of a sparse kinship."""
        return None

    @property
    def n_samples(self) -> int:
        return self.shape[0]

    @property
    def dimensions(self) -> int:
        return self.shape[1]

    def left_by_covariates(self, rows: Floats) -> Floats:
        """By sample."""
        return self.residuals(self.apply(rows))

    def apply_to_kernel(self, kernel: Floats) -> Floats:
        return self.apply(self.apply(kernel).T)


@dataclass(frozen=True)
class _Covariates(Adjustment):
    """Q is held as Householder reflectors, so it costs n × covariates and never n × n."""

    reflectors: Floats  # n × rank
    correction: Floats  # rank × m
    basis: Floats  # n × rank, orthonormal: what is taken out

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.reflectors), self.correction.shape[1]

    def apply(self, rows: Floats) -> Floats:
        rank = len(self.correction)
        adjusted = np.array(rows[..., rank:], order="C")
        if rank and adjusted.size:
            loadings = np.atleast_2d(rows) @ self.reflectors
            target = np.atleast_2d(adjusted).T
            blas.dgemm(-1.0, self.correction.T, loadings.T, 1.0, target, overwrite_c=True)
        return adjusted

    def residuals(self, adjusted: Floats) -> Floats:
        by_sample = -(adjusted @ self.correction.T) @ self.reflectors.T
        by_sample[..., len(self.correction) :] += adjusted
        return np.asarray(by_sample)

    def left_by_covariates(self, rows: Floats) -> Floats:
        return np.asarray(rows - (rows @ self.basis) @ self.basis.T)

    def apply_to_kernel(self, kernel: Floats) -> Floats:
        """Without a transposed copy, which takes longer than the products."""
        half = self.apply(kernel)
        if not (rank := len(self.correction)) or not half.size:
            return half[rank:]
        return np.asarray(blas.dgemm(-1.0, half.T @ self.reflectors, self.correction, 1.0, half[rank:].T).T)


@dataclass(frozen=True)
class _Rotated(Adjustment):
    basis: Floats  # m × n

    @property
    def shape(self) -> tuple[int, int]:
        return self.basis.shape[1], len(self.basis)

    def apply(self, rows: Floats) -> Floats:
        return rows @ self.basis.T

    def residuals(self, adjusted: Floats) -> Floats:
        return adjusted @ self.basis


@dataclass(frozen=True)
class _InFamilies(Adjustment):
    """Eigenvectors of the adjusted kinship, without a matrix of the samples.

    The families' own eigenvectors are pooled by eigenvalue. Within a pool, whatever is orthogonal to the
    covariates is still an eigenvector. The few directions that are left in each pool form a dense core.
    """

    rotation: Sparse  # pool after pool
    spans: list[Floats]  # for each pool, its members × the directions of the covariates in it
    rests: list[Adjustment]  # for each pool, all other directions
    core: Adjustment

    @property
    def shape(self) -> tuple[int, int]:
        return self.rotation.shape[1], self.core.dimensions + sum(rest.dimensions for rest in self.rests)

    def apply(self, rows: Floats) -> Floats:
        pools = _split((self.rotation @ rows.T).T, [len(span) for span in self.spans])
        spanned = np.concatenate([pool @ span for pool, span in zip(pools, self.spans, strict=True)], axis=-1)
        rests = [rest.apply(pool) for pool, rest in zip(pools, self.rests, strict=True)]
        return np.concatenate([*rests, self.core.apply(spanned)], axis=-1)

    def residuals(self, adjusted: Floats) -> Floats:
        *rests, core = _split(adjusted, [each.dimensions for each in (*self.rests, self.core)])
        spanned = _split(self.core.residuals(core), [span.shape[1] for span in self.spans])
        parts = zip(self.rests, rests, spanned, self.spans, strict=True)
        pools = [rest.residuals(outside) + inside @ span.T for rest, outside, inside, span in parts]
        return np.asarray(np.concatenate(pools, axis=-1) @ self.rotation)


def _split(rows: Floats, widths: list[int]) -> list[Floats]:
    return np.split(rows, np.cumsum(widths)[:-1], axis=-1)


@dataclass(frozen=True)
class _AlongKinship(Adjustment):
    """Q holds the eigenvectors of the adjusted kinship, so that a background's covariance is diagonal."""

    eigenvectors: Adjustment
    eigenvalues: Floats
    repeat_variances: Floats | None
    sparse: Families | None
    plain: Adjustment  # for the covariates alone, which is quicker

    @property
    def shape(self) -> tuple[int, int]:
        return self.eigenvectors.shape

    @property
    def background(self) -> Floats:
        return self.eigenvalues

    @property
    def repeats(self) -> Floats | None:
        return self.repeat_variances

    @property
    def families(self) -> Families | None:
        return self.sparse

    def apply(self, rows: Floats) -> Floats:
        return self.eigenvectors.apply(rows)

    def residuals(self, adjusted: Floats) -> Floats:
        return self.eigenvectors.residuals(adjusted)

    def left_by_covariates(self, rows: Floats) -> Floats:
        return self.plain.left_by_covariates(rows)


@dataclass(frozen=True)
class Whitened(Adjustment):
    """Divides each dimension by the SD that one gene's background and noise have in it."""

    inner: Adjustment
    sds: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.inner.shape

    def apply(self, rows: Floats) -> Floats:
        return self.inner.apply(rows) / self.sds

    def residuals(self, adjusted: Floats) -> Floats:
        return self.inner.residuals(adjusted * self.sds)


def adjust_for(
    covariates: Floats,
    intercept: bool = True,
    kinship: "Kinship | None" = None,
    repeats: "Sparse | None" = None,
) -> Adjustment:
    """For samples × covariates, which may be redundant or on any scale.

    `kinship` is samples × samples, and so is `repeats`, which marks the samples of one donor.
    """
    basis = covariate_basis(covariates, intercept)
    adjustment = _orthogonal_to(basis)
    if kinship is None or not adjustment.dimensions:
        return adjustment
    families = None if isinstance(kinship, np.ndarray) else Families.of(kinship, repeats)
    if families is None:
        eigenvectors, variances = _decompose(kinship, repeats, adjustment)
    else:
        eigenvectors, variances = _decompose_families(families, basis)
    size = float(np.abs(variances[0]).mean())
    if size <= _LIKE_NOISE * np.abs(kinship.diagonal()).mean():  # the covariates explain it all
        return adjustment
    if (least := variances[0].min()) < _CLEARLY_NEGATIVE * size:
        raise InputError(
            f"The kinship matrix has a clearly negative eigenvalue ({least / size:.2g} times their "
            "mean size), so it is no covariance. Distances, KING's coefficients and matrices with small "
            "values set to 0 are like that. Make it with `hdherit kinship`, GCTA or plink2 --make-rel."
        )
    variances = np.maximum(variances, _LEAST_EIGENVALUE * size)
    variances /= variances.mean(axis=1, keepdims=True)
    if variances[0].var() < _LIKE_NOISE:
        return adjustment
    of_repeats = None if repeats is None else variances[1]
    return _AlongKinship(eigenvectors, variances[0], of_repeats, families, adjustment)


def _orthogonal_to(basis: Floats) -> Adjustment:
    n_samples, rank = basis.shape
    if not rank:
        return _Covariates(basis, np.empty((0, n_samples)), basis)
    packed, triangle, _ = lapack.dgeqrt(rank, basis)
    reflectors = np.tril(packed, -1) + np.eye(n_samples, rank)
    return _Covariates(reflectors, np.triu(triangle) @ reflectors[rank:].T, basis)


def _decompose(
    kinship: Floats, repeats: "Kinship | None", adjustment: Adjustment
) -> tuple[Adjustment, Floats]:
    """The adjusted kinship's eigenvectors, and along them a row of its variances and one of the repeats'."""
    eigenvalues, vectors = eigh(adjustment.apply_to_kernel(kinship).T, driver="evd", overwrite_a=True)
    basis = adjustment.residuals(vectors.T)
    others = [] if repeats is None else [np.einsum("ij,ij->i", basis @ repeats, basis)]
    return _Rotated(basis), np.array([eigenvalues, *others])


def _decompose_families(families: Families, basis: Floats) -> tuple[Adjustment, Floats]:
    variances = np.array([each for each in (families.eigenvalues, families.repeats) if each is not None])
    pools = _pools(variances, basis.shape[1])
    rotation = families.rotation[np.concatenate(pools)]
    covariates = [each.T for each in _split((rotation @ basis).T, [len(pool) for pool in pools])]
    spans = [np.linalg.qr(each)[0] for each in covariates]
    rests = [_orthogonal_to(span) for span in spans]
    means = np.array([variances[:, pool].mean(axis=1) for pool in pools]).T
    in_core = np.repeat(means, [span.shape[1] for span in spans], axis=1)
    core = _orthogonal_to(
        np.concatenate([span.T @ each for span, each in zip(spans, covariates, strict=True)])
    )
    along_core = np.empty((len(variances), 0))
    if core.dimensions:
        core, along_core = _decompose(
            np.diag(in_core[0]), None if families.repeats is None else np.diag(in_core[1]), core
        )
    along_rests = np.repeat(means, [rest.dimensions for rest in rests], axis=1)
    return _InFamilies(rotation, spans, rests, core), np.concatenate([along_rests, along_core], axis=1)


def _pools(variances: Floats, rank: int) -> list[Integers]:
    """The columns that are nearly equal: in ratio, or in difference where noise is most of the variance."""
    logs = np.arcsinh(5 * variances / np.abs(variances).mean(axis=1, keepdims=True))
    resolution = 2.0**20
    while True:
        keys = np.rint(logs * resolution).astype(np.int64).T @ (1 << 31 * np.arange(len(logs)))
        sizes = np.unique(keys, return_counts=True)[1]
        if np.minimum(sizes, max(rank, 1)).sum() <= max(_LARGEST_CORE, _FEWEST_POOLS * rank):
            return np.split(np.argsort(keys, kind="stable"), np.cumsum(sizes)[:-1])
        resolution /= 1.5


def covariate_basis(covariates: Floats, intercept: bool = True) -> Floats:
    """Orthonormal columns that span the intercept, which comes first, and the covariates."""
    n_samples = len(covariates)
    if n_samples == 0:
        return np.empty((0, 0))
    columns = covariates - covariates.mean(axis=0) if intercept else covariates
    norms = np.linalg.norm(columns, axis=0)
    varies = norms > 1e-13 * np.linalg.norm(covariates, axis=0)
    basis = np.empty((n_samples, 0))
    if varies.any():
        basis, triangle, _ = qr(columns[:, varies] / norms[varies], mode="economic", pivoting=True)
        rank = np.count_nonzero(np.abs(np.diag(triangle)) > _COLLINEAR)
        basis = basis[:, : min(rank, n_samples - intercept)]
    return np.column_stack([np.full(n_samples, n_samples**-0.5), basis]) if intercept else basis
