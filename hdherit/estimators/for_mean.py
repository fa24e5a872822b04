"""An estimate of r² whose errors cancel over genes, and depend little on the LD of their causal SNPs.

Like the method of moments it equates a quadratic form with its expectation, so it is not cut at 0. But
y'Ky counts a SNP's effect once for every SNP in LD with it. The form here is what a ridge regression leaves,
y'Wy with W = (I + K/aμ)⁻¹ and μ the mean eigenvalue, and a block of LD is then explained about once. With w
the mean eigenvalue of W, noise leaves the share w, and an average SNP's effect a(1 − w).

A rare SNP's effect still counts for less than that, and a common one's for more. Where a SNP stands out, the
posterior tells by how much, and the difference is made up.
"""

from math import nan
from typing import NamedTuple

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.columns import Column
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.gene import Gene
from hdherit.estimators.roots import find_root
from hdherit.model.covariance import Covariance

# A window that is nearly the background itself would give a value wild enough to move a mean.
_LEAST_UNSHARED = 0.05
# With fewer dimensions the blocks of LD blur, and a falls from 1. That adds noise, which a mean can afford.
_ENOUGH_DIMENSIONS = 200


class _Ridge(NamedTuple):
    penalty: float  # aμ
    w: float
    per_unit_r2: float  # what noise leaves, less what an average SNP's effect does

    @classmethod
    def of(cls, covariance: Covariance) -> "_Ridge":
        a = min(covariance.dimensions / _ENOUGH_DIMENSIONS, 1.0)
        penalty = a * covariance.mean_eigenvalue
        left = float((penalty / (penalty + covariance.spanned_eigenvalues)).sum()) + covariance.n_zeros
        w = left / covariance.dimensions
        return cls(penalty, w, w - a * (1 - w))

    def times(self, covariance: Covariance, vectors: Floats) -> Floats:
        h = 1 / (1 + self.penalty)  # W = (1 − h)V(h)⁻¹
        return (1 - h) * covariance.solve(h, vectors)


def _fit(gene: Gene) -> Estimates:
    r2 = by_moments(gene)
    if gene.leads.n_clear:
        r2 += _missed(gene)
        # The factor (m + 2) / m is for a small r². In general it is 1 + 2(1 − r²)² / m.
        cut = min(max(r2 / gene.share_factor, 0.0), 1.0)
        r2 -= gene.share_factor * 2 * cut**2 * (2 - cut) / (gene.covariance.dimensions + 2)
    return {"r2_for_mean": r2}


def _missed(gene: Gene) -> float:
    """The posterior mean of r², less that of what the genetic value adds to `by_moments`."""
    covariance, (models, rows, weights, _) = gene.covariance, gene.likely
    mean = gene.y - models.mean_residual(rows, weights)
    penalty, w, per_unit_r2 = _Ridge.of(covariance)
    left = penalty / (penalty + covariance.spanned_eigenvalues)
    # Around its mean, the polygenic term has these variances along the kernel's eigenvectors.
    shares = 1 - (1 - models.grid.h[rows, None]) / models.grid.variances[rows]
    variances = (weights * models.y_p_y[rows]).sum(axis=1) @ shares / covariance.dimensions
    missed = mean @ mean - _seen(gene, mean[None])[0] + variances @ (1 - (w - left) / per_unit_r2)
    return float(missed) * gene.share_factor / gene.total


def without_clear_effects(gene: Gene) -> float:
    """`by_moments`, less what the clear lead SNPs add to it."""
    if not gene.leads.n_clear:
        return by_moments(gene)
    seen = float(_seen(gene, gene.covariance.form.rotate(gene.leads.clear_signal[None]))[0])
    return by_moments(gene) - seen * gene.share_factor / gene.total


def by_moments(gene: Gene) -> float:
    covariance, m = gene.covariance, gene.covariance.dimensions
    penalty, w, per_unit_r2 = ridge = _Ridge.of(covariance)
    explained = w - float(gene.y @ ridge.times(covariance, gene.y)) / gene.total
    if gene.background is not None and gene.background.share_factor is None:
        # Less W's regression on the background, so that an error in its share has no effect.
        fitted = gene.background.part_of(_diagonal_of_w(gene.kernel_diagonal / penalty, w))
        explained += float(fitted @ gene.response**2) / gene.total
        per_unit_r2 += float(fitted @ gene.kernel_diagonal) / (m * covariance.mean_eigenvalue)
    # Dividing by the trait's own variance takes m / (m + 2) of a small r².
    r2 = (m + 2) / m * explained / per_unit_r2 if per_unit_r2 > _LEAST_UNSHARED * ridge.per_unit_r2 else nan
    return r2 * gene.share_factor


def responses(gene: Gene, rows: Integers) -> Floats:
    """What an effect at each of these rows of the design adds to `by_moments`; the average SNP adds 1."""
    design = gene.design
    snps = np.zeros((len(rows), len(gene.y)))  # nothing of a SNP lies outside the span
    snps[:, :-1] = gene.covariance.span.snps[rows]
    return _seen(gene, gene.covariance.form.rotate(snps)) / (
        design.copies[rows] * design.mean_square * design.dimensions
    )


def _seen(gene: Gene, vectors: Floats) -> Floats:
    """How much of each one's sum of squares the form counts. They are in the covariance's basis."""
    ridge = _Ridge.of(gene.covariance)
    left = np.einsum("ij,ji->i", vectors, ridge.times(gene.covariance, vectors.T))
    return np.asarray((ridge.w * np.einsum("ij,ij->i", vectors, vectors) - left) / ridge.per_unit_r2)


def _diagonal_of_w(kernel_diagonal: Floats, w: float) -> Floats:
    """Without an inverse: it is close to 1 / (1 + c·Kᵢᵢ/aμ), and its mean gives c, which is at most 1."""

    def excess(c: float) -> float:
        return float((1 / (1 + c * kernel_diagonal)).mean()) - w

    return 1 / (1 + find_root(excess, 0.0, 1.0, 1 - w, min(excess(1.0), 0.0)) * kernel_diagonal)


ESTIMATOR = Estimator(
    "for-mean",
    (Column("r2_for_mean", "Estimate to average over genes: nearly unbiased, and so at times negative"),),
    _fit,
)
