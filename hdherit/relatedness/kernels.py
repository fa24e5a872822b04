"""The kinship kernels of the genome's two halves, held on whichever side is smaller: samples or SNPs."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import hypot, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, eigh
from scipy.special import ndtri

from hdherit.arrays import Floats, Integers
from hdherit.model.adjustment import adjust_for, covariate_basis
from hdherit.model.families import pairs_of
from hdherit.relatedness.genome import MarkerGenome
from hdherit.relatedness.pairs import IDENTICAL, identical_pairs

# More genotypes than this, and a kernel of a higher order, are in single precision, which halves their time.
_MOST_IN_DOUBLE, _LARGEST_IN_DOUBLE = 2**24, 1000
_PAIRS_AT_ONCE = 2**22
# In a larger kernel, iteration finds a few eigenvectors in a fraction of the time of a decomposition.
_BY_LANCZOS_ABOVE = 1000
# The background is fitted above this shift, in null standard errors.
LARGEST_IDLE_SHIFT = 0.2
# The level of the tests of whether two halves share something.
BY_CHANCE = 1e-4
# A human window with 1 Mb flanks holds about this many independent SNPs.
_INDEPENDENT_SNPS, USUAL_FLANK = 100, 1_000_000


@dataclass(frozen=True)
class Components:
    """The leading eigenvectors of an adjusted kernel."""

    eigenvalues: Floats  # decreasing, on the scale where all m have a mean of 1
    by_half: Floats  # 2 × components: the variance of each half's kernel along each, on the same scale
    by_sample: Floats  # components × samples, of length 1
    dimensions: int  # m


@dataclass(frozen=True)
class Sharing:
    """How alike the adjusted halves A and B are, each with a mean eigenvalue of 1."""

    variance: float  # tr(AB)/m − 1: that of the true kinship's eigenvalues
    spreads: tuple[float, float]  # the variance of each half's own eigenvalues
    dimensions: int  # m
    further_error: float = 0.0  # the standard error of what was taken off `variance`

    @classmethod
    def of(cls, products: Floats, traces: Floats, m: int) -> "Sharing":
        """From tr(AA), tr(AB) and tr(BB), and from tr(A) and tr(B), on any scale."""
        first, shared, second = (m * products / np.outer(traces, traces).ravel()[[0, 1, 3]] - 1).tolist()
        return cls(shared, (max(first, 0.0), max(second, 0.0)), m)

    @property
    def standard_error(self) -> float:
        """Of `variance`, among unrelated samples."""
        return hypot(sqrt(2 * self.spreads[0] * self.spreads[1]) / self.dimensions, self.further_error)


@dataclass(frozen=True)
class HalvesBySample:
    """Each half as Z'Z, samples × samples, for its standardized SNPs Z."""

    sums: tuple[Floats, Floats]
    counts: tuple[int, int]
    between: Floats | float = 0.0  # the same for the SNPs in neither half

    @classmethod
    def of(cls, genome: MarkerGenome, n_samples: int) -> "HalvesBySample":
        (first, n_first), (second, n_second) = (_summed(genome, half, n_samples) for half in (0, 1))
        between = _summed(genome, 2, n_samples)[0] if len(genome.sections[2]) else 0.0
        return cls((first, second), (n_first, n_second), between)

    def kinship(self) -> Floats:
        return (self.sums[0] + self.sums[1]) / sum(self.counts)

    def sharing(self, covariates: Floats) -> Sharing:
        first, second = map(adjust_for(covariates).apply_to_kernel, self.sums)
        products = np.array([np.vdot(first, first), np.vdot(first, second), np.vdot(second, second)])
        return Sharing.of(products, np.array([first.trace(), second.trace()]), len(first))

    def components(self, covariates: Floats, count: int, half: int | None = None) -> Components:
        """Of one half, or of all the SNPs."""
        adjustment, basis = adjust_for(covariates), covariate_basis(covariates)
        chosen = self.sums[0] + self.sums[1] + self.between if half is None else self.sums[half]
        kernel = adjustment.apply_to_kernel(chosen)
        m, total = len(kernel), kernel.trace()
        eigenvalues, vectors = _leading(
            kernel.astype(np.float32) if m > _LARGEST_IN_DOUBLE else kernel, count
        )
        by_sample = adjustment.residuals(vectors)
        along = np.array([((by_sample @ each) * by_sample).sum(axis=1) for each in self.sums])
        traces = np.array([each.trace() - np.vdot(each @ basis, basis) for each in self.sums])
        return Components(eigenvalues * m / total, along * m / traces[:, None], by_sample, m)

    def seen_by(self, half: int, vectors: Floats) -> Floats:
        """The half's kernel times samples × vectors."""
        return self.sums[half] @ vectors

    def identical_pairs(self) -> Integers:
        return pairs_of(self.sums[0] + self.sums[1] + self.between, IDENTICAL)[0]


def _summed(genome: MarkerGenome, section: int, n_samples: int) -> tuple[Floats, int]:
    precision = _precision_for(genome, n_samples)
    lower, count = np.zeros((n_samples, n_samples), precision, order="F"), 0
    add_products = blas.get_blas_funcs("syrk", (lower,))
    for snps in genome.standardized(section):
        count += len(snps)
        if len(snps):
            add_products(1.0, snps.T, 1.0, lower, lower=True, overwrite_c=True)
    whole = np.add(lower, lower.T, dtype=np.float64, order="C")
    np.fill_diagonal(whole, lower.diagonal())
    return whole, count


def _precision_for(genome: MarkerGenome, n_samples: int) -> type[np.floating[Any]]:
    return np.float32 if len(genome) * n_samples > _MOST_IN_DOUBLE else np.float64


@dataclass(frozen=True)
class HalvesBySnp:
    """The standardized SNPs themselves, for a cohort with more samples than SNPs."""

    snps: NDArray[Any]  # the first half, the second, and then those between them
    counts: tuple[int, int]

    @classmethod
    def of(cls, genome: MarkerGenome, n_samples: int) -> "HalvesBySnp":
        snps, counts = np.empty((len(genome), n_samples), _precision_for(genome, n_samples)), [0, 0, 0]
        for section in range(3):
            for block in genome.standardized(section):
                snps[sum(counts) : sum(counts) + len(block)] = block
                counts[section] += len(block)
        return cls(snps[: sum(counts)], (counts[0], counts[1]))

    def sharing(self, covariates: Floats) -> Sharing:
        basis, (first, second) = covariate_basis(covariates), self._halves
        gram = self._adjusted_gram(basis)
        blocks = gram[first, first], gram[first, second], gram[second, second]
        products = np.array([np.einsum("ij,ij->", block, block) for block in blocks])
        return Sharing.of(products, self._traces(gram), len(basis) - basis.shape[1])

    def sharing_between_samples(self, covariates: Floats) -> Sharing:
        """Without the diagonals, on which the halves also agree where populations differ in diversity."""
        basis, sharing, diagonals = covariate_basis(covariates), self.sharing(covariates), []
        for half in self._halves:
            snps = self.snps[half]
            explained = self._times(basis.T, snps.T)
            lost = 2 * self._times(explained, snps) - explained @ explained.T @ basis.T
            diagonals.append(np.einsum("ij,ij->j", snps, snps) - np.einsum("ij,ji->j", lost, basis))
        first, second = (each / each.mean() for each in diagonals)
        return replace(sharing, variance=sharing.variance - (float(first @ second) / len(first) - 1))

    def components(self, covariates: Floats, count: int, half: int | None = None) -> Components:
        basis = covariate_basis(covariates)
        gram, m = self._adjusted_gram(basis), len(basis) - basis.shape[1]
        chosen = slice(None) if half is None else self._halves[half]
        eigenvalues, loadings = _leading(gram[chosen, chosen].astype(self.snps.dtype), min(count, m))
        loadings /= np.sqrt(np.maximum(eigenvalues, np.finfo(float).eps))[:, None]
        by_sample = self._times(loadings, self.snps[chosen])
        by_sample -= (by_sample @ basis) @ basis.T
        along = np.array([np.square(loadings @ gram[chosen, each]).sum(axis=1) for each in self._halves])
        total = gram[chosen, chosen].trace()
        traces = np.maximum(self._traces(gram), np.finfo(float).eps)  # a short file has no second half
        return Components(eigenvalues * m / total, along * m / traces[:, None], by_sample, m)

    def seen_by(self, half: int, vectors: Floats) -> Floats:
        snps = self.snps[self._halves[half]]
        return self._times(self._times(vectors.T, snps.T), snps).T

    def identical_pairs(self) -> Integers:
        return identical_pairs(self.snps)

    def along(self, covariates: Floats, vectors: Floats) -> tuple[Floats, float]:
        """The variance of all the SNPs along adjusted unit rows, and that of their eigenvalues, of mean 1."""
        basis = covariate_basis(covariates)
        if len(self.snps) > len(basis):  # the samples' kernel has the same eigenvalues, and is smaller
            gram = adjust_for(covariates).apply_to_kernel(self._times(self.snps.T, self.snps))
        else:
            gram = self._adjusted_gram(basis)
        m = len(basis) - basis.shape[1]
        variances = np.square(self._times(vectors, self.snps.T)).sum(axis=1) * m / gram.trace()
        return variances, float(m * np.vdot(gram, gram) / gram.trace() ** 2 - 1)

    def closest(self, covariates: Floats, samples: Integers) -> tuple[Integers, Floats]:
        """The other sample that is most like each of these in all the SNPs, and their kinship."""
        basis, others, kinships = covariate_basis(covariates), [], []
        explained = self._times(basis.T, self.snps.T)
        total = np.einsum("ij,ij->", self.snps, self.snps, dtype=np.float64)
        scale = (len(basis) - basis.shape[1]) / (total - np.vdot(explained, explained))
        for some in np.array_split(
            samples, min(len(samples) * len(basis) // _PAIRS_AT_ONCE + 1, len(samples))
        ):
            rows = self._times(self.snps[:, some].T - basis[some] @ explained, self.snps)
            rows -= (rows @ basis) @ basis.T
            rows[np.arange(len(some)), some] = -np.inf
            others.append(rows.argmax(axis=1))
            kinships.append(scale * rows.max(axis=1))
        return np.concatenate(others), np.concatenate(kinships)

    @property
    def _halves(self) -> tuple[slice, slice]:
        return slice(self.counts[0]), slice(self.counts[0], sum(self.counts))

    @cached_property
    def _gram(self) -> Floats:
        return self._times(self.snps, self.snps.T)

    def _adjusted_gram(self, basis: Floats) -> Floats:
        explained = self._times(basis.T, self.snps.T)
        return self._gram - explained.T @ explained

    def _traces(self, gram: Floats) -> Floats:
        return np.array([gram.diagonal()[each].sum() for each in self._halves])

    @staticmethod
    def _times(left: NDArray[Any], snps: NDArray[Any]) -> Floats:
        """In the SNPs' own precision, so that they are not copied."""
        return np.asarray(left.astype(snps.dtype, copy=False) @ snps, dtype=np.float64)


# Every method first takes the intercept and the samples × covariates out of the SNPs.
Halves = HalvesBySample | HalvesBySnp


def _leading(matrix: NDArray[Any], count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues, decreasing, and their vectors as rows. Overwrites the matrix."""
    order = len(matrix)
    if order > max(_BY_LANCZOS_ABOVE, 10 * count) and matrix.trace() > 0:
        from scipy.sparse.linalg import eigsh

        start = np.random.default_rng(0).normal(size=order).astype(matrix.dtype)
        values, vectors = eigsh(matrix, count, which="LA", v0=start)
    else:
        wanted = max(order - count, 0), order - 1
        values, vectors = eigh(matrix.T, subset_by_index=wanted, overwrite_a=True)
    return values[::-1].astype(np.float64), vectors.T[::-1].astype(np.float64)


def shift(sharing: Sharing, flank: int) -> float:
    """How far a trait that is all background would move a window's estimate, in null standard errors.

    The estimate moves by v / var λ, for the variance v of the true kinship's eigenvalues, and its
    standard error is √(2 / (m var λ)). A window of M independent SNPs has var λ = v + m/M.
    """
    m, shared = sharing.dimensions, max(sharing.variance, 0.0)
    independent_snps = _INDEPENDENT_SNPS * max(flank / USUAL_FLANK, 1)
    return shared * sqrt(m / (2 * (shared + m / independent_snps)))


def matters(sharing: Sharing, flank: int, limit: float = LARGEST_IDLE_SHIFT) -> bool:
    """In a few regions, chance alone can give a large shift."""
    beyond_chance = sharing.variance > -ndtri(BY_CHANCE) * sharing.standard_error
    return bool(beyond_chance and shift(sharing, flank) > limit)
