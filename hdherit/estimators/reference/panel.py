"""What a reference of N people says about the LD of people who are not in it.

Without any effect, a study's z-scores vary as the genotypes of one more person do: z ~ N(0, Σ). The
panel's correlations R overstate Σ along their own leading eigenvectors, and miss it altogether outside
their span. So every variance here is that of a person held out, which has a closed form.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, eigh

from hdherit.arrays import Floats, Integers, Singles

SMALLEST_PANEL = 50
# An eigenvalue of R below this is no larger than the errors that real statistics have.
_SMALLEST_KEPT = 0.05
_ROUNDING = 1e-6
# Corrections for the panel's own scaling come from a few SNPs. They shrink as it grows, and then take fewer.
_FEW_SNPS, _FEW_GENOTYPES = (32, 128), 128_000
_LEAST_ERROR = 0.25  # over N, since its estimate is a difference
_LEAST_BLOCK = 400


class Expected(NamedTuple):
    """The mean of a quadratic form of z without any effect."""

    held_out: float
    inside: float  # if the study's people are all in the panel

    def at(self, overlap: float) -> float:
        return (1 - overlap) * self.held_out + overlap * self.inside


def unit_rows(adjusted: Floats, rows: Integers, signs: Floats) -> Singles:
    """These rows of adjusted genotypes, none of them constant, with these signs and a length of 1."""
    lengths = np.sqrt(np.einsum("ij,ij->i", adjusted, adjusted))
    snps = adjusted.astype(np.float32)[rows]
    snps *= (signs / lengths[rows]).astype(np.float32)[:, None]
    return snps


@dataclass(frozen=True)
class Panel:
    snps: Singles  # p × N with rows of length 1, so that R = snps·snps'
    eigenvalues: Floats  # of R, decreasing, as far as they are above 0
    people: Singles  # N × rank: the eigenvectors of snps'·snps

    @classmethod
    def of(cls, snps: Singles, products: Callable[[Singles], Singles] | None = None) -> "Panel":
        """From `unit_rows`. `products` may give the lower triangle of snps'·snps more quickly."""
        by_snp = len(snps) < snps.shape[1]
        gram = (
            products(snps) if products and not by_snp else blas.ssyrk(1.0, snps.T, trans=by_snp, lower=True)
        )
        eigenvalues, vectors = eigh(gram, driver="evd", overwrite_a=True, check_finite=False)
        kept = np.flatnonzero(eigenvalues > _ROUNDING * eigenvalues[-1])[::-1]
        eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
        people = snps.T @ (vectors / np.sqrt(eigenvalues)) if by_snp else vectors
        return cls(snps, eigenvalues.astype(np.float64), people)

    @property
    def n_snps(self) -> int:
        return len(self.snps)

    @property
    def size(self) -> int:
        return int(self.snps.shape[1])

    @cached_property
    def n_leading(self) -> int:
        """How many eigenvectors the panel measures well enough to use one by one."""
        return max(min(self.size // 2, int(np.count_nonzero(self.eigenvalues > _SMALLEST_KEPT))), 1)

    @cached_property
    def _to_leading(self) -> Singles:
        k = self.n_leading
        return (self.people[:, :k] / np.sqrt(self.eigenvalues[:k])).astype(np.float32)

    def leading(self, snps: Integers | slice) -> Floats:
        """These SNPs × k: their entries in those eigenvectors of R."""
        return (self.snps[snps] @ self._to_leading).astype(np.float64)

    @cached_property
    def ld_scores(self) -> Floats:
        """Each SNP's sum of squared correlations, along those eigenvectors."""
        parts = self.snps @ (self._to_leading * self.eigenvalues[: self.n_leading].astype(np.float32))
        return np.asarray(np.einsum("ij,ij->i", parts, parts), dtype=np.float64)

    def along_leading(self, coordinates: Floats) -> Floats:
        """That combination of them: a value for each SNP."""
        return (self.snps @ (self._to_leading @ coordinates.astype(np.float32))).astype(np.float64)

    @cached_property
    def _leverage_at_eigenvalues(self) -> NDArray[np.complex128]:
        """A person's mean leverage in a ridge regression, with −λ in the place of the ridge.

        It is taken a little off the real axis at two distances, and extrapolated back.
        """
        eigenvalues = self.eigenvalues.astype(np.float32)
        ratios, width = eigenvalues[:, None] / eigenvalues, np.float32(self.size**-0.35)
        real, imaginary = 1 - ratios, width * ratios

        def leverage(imaginary: Singles) -> NDArray[np.complex128]:
            weights = np.float32(1 / self.size) / (real * real + imaginary * imaginary)
            return np.asarray(
                np.einsum("kl,kl->k", weights, real) + 1j * np.einsum("kl,kl->k", weights, imaginary)
            )

        return 2 * leverage(imaginary) - leverage(2 * imaginary)

    @cached_property
    def held_out_variances(self) -> Floats:
        """u'Σu for each leading eigenvector, which is λ / |1 − leverage|² (Ledoit and Péché 2011).

        That overstates the later ones a little, so they are tilted to fit what `ridge_mean` knows exactly.
        """
        eigenvalues, k = self.eigenvalues, self.n_leading
        variances = eigenvalues / np.abs(1 - self._leverage_at_eigenvalues) ** 2
        low, high = eigenvalues[k - 1], eigenvalues[k // 3] + eigenvalues[k - 1]
        parts = variances * (high / (eigenvalues + high) - low / (eigenvalues + low))
        excess = parts.sum() - (self.ridge_mean(high).held_out - self.ridge_mean(low).held_out)
        ranks = np.minimum(np.arange(1, len(parts) + 1) / k, 1)
        return np.asarray((variances * (1 - ranks * np.clip(excess / (parts @ ranks), -0.2, 0.2)))[:k])

    @cached_property
    def errors(self) -> Floats:
        """Along each leading eigenvector, the variance of (Σ − R)β over that of z and β'Σβ.

        It is nearly 1/N, and less where the window has more blocks of LD than the panel has people.
        """
        seen = self.held_out_variances * np.abs(self._leverage_at_eigenvalues[: self.n_leading]) ** 2
        return np.asarray(np.maximum(1 / self.size - seen / self.n_snps, _LEAST_ERROR / self.size))

    def variances(self, overlap: float) -> Floats:
        """Of z along the leading eigenvectors, if this share of the study's people are in the panel."""
        return (1 - overlap) * self.held_out_variances + overlap * self.eigenvalues[: self.n_leading]

    def scores(self, z: Floats) -> Floats:
        """U'z, along every eigenvector."""
        return np.asarray((z.astype(np.float32) @ self.snps) @ self.people / np.sqrt(self.eigenvalues))

    def correlations(self, snp: int) -> Floats:
        return np.asarray(self.snps @ self.snps[snp], dtype=np.float64)

    def times(self, weights: Floats) -> Floats:
        """Rb."""
        return (self.snps @ (weights.astype(np.float32) @ self.snps)).astype(np.float64)

    def ridge_mean(self, ridge: float, exact: bool = True) -> Expected:
        """Of z'μ(R + μ)⁻¹z, which is what a ridge regression on the people leaves of z.

        It is quicker, and about 2% too large, if not `exact`.
        """
        explained = self.eigenvalues / (self.eigenvalues + ridge)
        leverages = self._leverages(explained)
        held_out = ridge * float(np.sum(leverages / (1 - leverages)))
        held_out -= self._own_part_in_scaling(ridge) if exact else 0.0
        return Expected(held_out, ridge * float(explained.sum()))

    def _own_part_in_scaling(self, ridge: float) -> float:
        """A carrier who is held out has still raised the variant's SD, and so looks about 2% more novel.

        This is that excess to first order, from evenly spaced SNPs.
        """
        snps, left = self._held_out_genotypes(ridge)
        return float(np.vdot(snps * snps, left * (snps - left))) * self.n_snps / len(snps)

    def own_part_in_novelty(self, ridge: float) -> float:
        """The share of `squared_ridge_mean` that no stranger has.

        Holding out the only carrier of an allele leaves a panel that knows nothing of it.
        """
        snps, left = map(np.square, self._held_out_genotypes(ridge))
        return float(np.vdot(snps, left) / left.sum())

    def _held_out_genotypes(self, ridge: float) -> tuple[Singles, Singles]:
        """At evenly spaced SNPs, and what a ridge regression on the other people leaves of them."""
        (snps, scores), explained = self._few_snps, self.eigenvalues / (self.eigenvalues + ridge)
        left = snps - (scores * explained.astype(np.float32)) @ self.people.T
        left /= (1 - self._leverages(explained)).astype(np.float32)
        return snps, left

    @cached_property
    def scale_error(self) -> float:
        """The mean relative variance of the SNPs' variances: about 1 over their numbers of copies."""
        return float(np.square(np.square(self._few_snps[0])).sum(axis=1).mean()) - 1 / self.size

    @cached_property
    def _few_snps(self) -> tuple[Singles, Singles]:
        count = int(np.clip(_FEW_GENOTYPES // self.size, *_FEW_SNPS))
        snps = self.snps[:: -(-self.n_snps // count)]
        return snps, snps @ self.people

    def squared_ridge_mean(self, ridge: float) -> Expected:
        """Of z'μ²(R + μ)⁻²z."""
        explained = self.eigenvalues / (self.eigenvalues + ridge)
        left = ridge * explained * (1 - explained)
        held_out = self._leverages(left) / (1 - self._leverages(explained)) ** 2
        return Expected(float(held_out.sum()), float(left.sum()))

    def _leverages(self, by_eigenvector: Floats) -> Floats:
        return np.asarray(self._squared_people @ by_eigenvector)

    @cached_property
    def _squared_people(self) -> Floats:
        return np.square(self.people, dtype=np.float64)

    def correlation_errors(self, weights: Floats) -> tuple[Floats, Floats]:
        """For each SNP, N times the variance of its covariance with the genetic value Xb.

        For Gaussian genotypes the first part is b'Rb times what Xb leaves of the SNP. It is measured from
        fourth moments, since a rare variant's is far larger. The second is for the recombinants that the
        panel lacks by chance, of which it shows no trace.
        """
        used = np.flatnonzero(weights)
        genetic = weights[used].astype(np.float32) @ self.snps[used]
        if not (squared_length := float(genetic @ genetic)):
            return np.zeros(self.n_snps), np.zeros(self.n_snps)
        genetic /= np.float32(squared_length**0.5)
        squares = genetic * genetic
        slopes, cubes = (self.snps @ genetic), (self.snps @ (squares * genetic))
        fourth = float(squares @ squares)
        seen = self.size * (self._squared_snps @ squares - 2 * slopes * cubes + slopes**2 * fourth)
        unseen = self.size * (2 * fourth * slopes) ** 2
        return squared_length * np.maximum(seen, 1 - slopes**2, dtype=np.float64), squared_length * unseen

    @cached_property
    def _squared_snps(self) -> Singles:
        return np.square(self.snps)


class SharedProducts:
    """Sums over blocks of SNPs. Those are fixed on the chromosome, so none depends on the earlier genes."""

    def __init__(self) -> None:
        self._held: dict[tuple[str | None, bytes], Singles] = {}

    def of(self, snps: Singles, chrom: str | None, indices: Integers) -> Singles:
        """The lower triangle of snps'·snps, for the variants at these increasing indices."""
        size = snps.shape[1]
        edges = np.flatnonzero(np.diff(indices // max(size, _LEAST_BLOCK))) + 1
        held, self._held = self._held, {}
        total = np.zeros((size, size), dtype=np.float32, order="F")
        for rows, own in zip(np.split(snps, edges), np.split(indices, edges), strict=True):
            key = chrom, own.tobytes()
            self._held[key] = held[key] if key in held else blas.ssyrk(1.0, rows.T, lower=True)
            total += self._held[key]
        return total
