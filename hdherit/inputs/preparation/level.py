"""The level that all of a sample's values share.

Depth, globin and loading multiply every value of a sample, whatever the unit. The mean of the genes'
normal scores measures that. In a large table it is one covariate. In a small one it would hold much of each
gene's own signal, so each gene gets the level of the other loci.
"""

from copy import copy
from math import sqrt

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.inputs.preparation.majority import Bystanders, clear_factors, share_alike, typical
from hdherit.inputs.preparation.scores import distinct, normal_scores, residuals, some_samples, unit_residuals
from hdherit.inputs.study import OtherLoci
from hdherit.model.adjustment import covariate_basis

ENOUGH_PLACES = 20
_PLACE = 20_000
# Phenotypes this near may share their causal SNPs and their noise, as the CpGs or peaks of a locus do.
_LOCUS = 500_000
# One level for all genes takes 1/P of the r² of each of P places. It is used if that is at most this.
_NEGLIGIBLE_LOSS = 0.005
_NEGLIGIBLE_SHARE = 0.02
# One pass falls short, since the other genes follow the level less than a hotspot's targets do.
_PASSES = 3
_OF_A_HOTSPOT = 25  # χ²
_MAJORITY = 0.35  # noise alone keeps an eighth of the unmoved genes from being alike


class Level:
    """Of genes × samples. Each place of the genome counts once, and so does each set of copies."""

    def __init__(self, genes: Floats, locations: Integers) -> None:
        rows = distinct(scores := normal_scores(genes))
        self._scores, self._known = scores[rows], ~np.isnan(genes)[rows]
        # Genes that were given one slope would seem to share more, so variances come from these.
        self._as_measured = self._scores
        self._samples = some_samples(genes.shape[1])
        self._all_places, self._places, sizes = np.unique(
            locations[rows] // _PLACE, return_inverse=True, return_counts=True
        )
        self.n_places = len(self._all_places)
        self._first_near, self._stop_near = self._near(self._all_places)
        self._weights = _weights(self._stop_near - self._first_near)
        self._parts = (self._weights / sizes)[self._places]
        self._own_share = float(self._weights @ self._weights)
        self._distant_pairs = self._between(self._weights[:, None], distant=True)
        # What the phenotypes of one locus share may be the very thing that its SNPs act on.
        self.is_of_one_locus = self._distant_pairs < (1 - self._own_share) / 2

    @property
    def suits_every_gene(self) -> bool:
        return self._own_share <= _NEGLIGIBLE_LOSS

    def least_clear_share(self, dimensions: int) -> float:
        """A smaller one hardly lowers r², or is within two standard errors of none."""
        pairs = (1 - self._own_share) / self._own_share**2 / 2
        return max(_NEGLIGIBLE_SHARE, 2 / sqrt(pairs * max(min(dimensions, len(self._samples)), 1)))

    def share(self, covariates: Floats) -> float:
        """Of the variance that the covariates leave: the mean correlation between places of different loci.

        In a table of one locus, it is that between any two places.
        """
        basis = covariate_basis(covariates[self._samples])
        return self._mean_product(unit_residuals(self._as_measured[:, self._samples], basis))

    def by_sample(self) -> Floats:
        known = self._parts @ self._known
        return np.asarray(self._parts @ self._scores / np.where(known > 0, known, 1))

    def other_factors(self, covariates: Floats) -> Floats:
        """Samples × what else the genes clearly share."""
        basis = covariate_basis(np.column_stack([covariates, self.by_sample()]))
        return clear_factors(unit_residuals(self._scores, basis), self._parts, len(basis) - basis.shape[1])

    def of_the_majority(self, snps: Floats, factors: Floats, covariates: Floats) -> tuple["Level", Floats]:
        """Without these SNPs' effects on their targets: given the level, each gene gets the others' slope.

        A SNP's targets are told by the factors that it moves, which show them more clearly than its calls.
        Returns the mean square of each slope's error too, over the variance of one gene's.
        """
        level, doubts = copy(self), np.zeros(len(snps))
        spread = residuals(self.by_sample()[None], covariate_basis(covariates)).std()
        basis = covariate_basis(np.column_stack([covariates, factors, self.by_sample()])[self._samples])
        noise = np.median(residuals(self._scores[:, self._samples], basis).std(axis=1))
        # In a small table, one gene with its own SNP makes a factor.
        is_large = self.n_places >= ENOUGH_PLACES
        settled = covariates  # and the hotspots so far, which no later SNP may put back
        for number, snp in enumerate(snps):
            scores = level._scores
            for _ in range(_PASSES):
                basis = covariate_basis(np.column_stack([settled, so_far := level.by_sample()]))
                calls, moved = unit_residuals(np.array([snp, factors @ (snp @ factors)]), basis)
                slopes, loadings = scores @ calls, scores @ moved / noise
                is_real = is_large and len(snp) * (calls @ moved) ** 2 > _OF_A_HOTSPOT
                if not is_real and share_alike(loadings, self._parts) < _MAJORITY:
                    break
                others = Bystanders(loadings, self._parts, (so_far @ snp + slopes * (snp @ calls)) / spread)
                doubts[number] = is_large * others.doubt(slopes / noise)
                # The factor may be the expression of a gene beside the SNP, which would lose its noise to it.
                rows = np.array([calls, *unit_residuals(moved[None], calls[:, None])])[: 1 + is_large]
                usual = [typical(scores @ row, others.weights) for row in rows]
                level._scores = level._scores - (level._scores @ rows.T - usual) @ rows * self._known
            settled = np.column_stack([settled, snp]) if is_real else settled
        return level, doubts

    def from_other_loci(self, locations: Integers, covariates: Floats) -> OtherLoci:
        """For genes at these locations."""
        scores, known, basis = self._scores, self._known * 1.0, covariate_basis(covariates)
        # A missing value has a score of 0, so only pairs of known values count.
        pairs = self._mean_product(known) * (1 - basis.shape[1] / len(basis))
        variance = self._mean_product(residuals(self._as_measured, basis)) / max(pairs, 1)
        # Whatever a hotspot changed, the level is as reliable as it was.
        mended, measured = residuals(np.array([self._parts @ scores, self._parts @ self._as_measured]), basis)
        variance *= float(mended @ mended / (measured @ measured))
        sums, weights = (
            np.cumsum(np.insert(self._by_place(rows), 0, 0, axis=0), axis=0) for rows in (scores, known)
        )
        return OtherLoci(sums, weights, np.column_stack(self._near(locations // _PLACE)), variance)

    def _near(self, places: Integers) -> tuple[Integers, Integers]:
        every, reach = self._all_places, _LOCUS // _PLACE
        return every.searchsorted(places - reach), every.searchsorted(places + reach, side="right")

    def _by_place(self, rows: Floats) -> Floats:
        by_place = np.zeros((self.n_places, rows.shape[1]))
        for place, part, gene in zip(self._places, self._parts, rows, strict=True):
            by_place[place] += part * gene
        return by_place

    def _mean_product(self, rows: Floats) -> float:
        pairs = 1 - self._own_share if self.is_of_one_locus else self._distant_pairs
        return self._between(self._by_place(rows), distant=not self.is_of_one_locus) / pairs

    def _between(self, by_place: Floats, distant: bool) -> float:
        """The sum of the rows' products over all pairs of places, or over those of different loci."""
        total = by_place.sum(axis=0)
        if not distant:
            return float(total @ total - np.vdot(by_place, by_place))
        loci = zip(by_place, self._first_near, self._stop_near, strict=True)
        return float(total @ total - sum(row @ by_place[first:stop].sum(axis=0) for row, first, stop in loci))


def _weights(n_near: Integers) -> Floats:
    """Equal, but less in a crowded locus: none has more of the level than one of ENOUGH_PLACES would.

    Where there are too few loci for that, they count equally.
    """
    weights = np.ones(len(n_near))
    for most in range(int(n_near.max(initial=0)), 0, -1):
        weights = np.minimum(most / n_near, 1)
        if weights.sum() >= ENOUGH_PLACES * most:
            break
    return weights / max(weights.sum(), 1)
