"""The window of a gene that lacks a few values, from the rows that were prepared for all the samples.

To leave a sample out is to give it a covariate of its own. So the rows only lose a few directions, and are
scaled anew. That is exact unless a variant has missing calls or the filters decide otherwise for it, and
those few are prepared again.
"""

from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.model.adjustment import Adjustment, adjust_for
from hdherit.model.design import Design, squared_norms
from hdherit.model.filters import outcomes_of
from hdherit.windows.plan import WindowOptions
from hdherit.windows.prepare import Dosages, divisors_of, prepare_snps, shapes_from_moments
from hdherit.windows.stretch import Stretch
from hdherit.windows.variants import LdGroups, Variants

# With more samples absent than this share of the dimensions, adjusting again is the cheaper way.
MOST_ABSENT = 0.25
# Less than this share of a sum of squares is rounding error, or has lost too many digits to it.
_NOTHING_LEFT = 1e-10
_TOO_LITTLE_LEFT = 0.01


@dataclass(frozen=True)
class AmongSamples(Adjustment):
    """The adjustment of all the samples, followed by one for the directions of those that are absent."""

    whole: Adjustment
    absent: Adjustment
    present: Booleans

    @classmethod
    def of(cls, whole: Adjustment, present: Booleans) -> "AmongSamples":
        directions = whole.apply((np.flatnonzero(~present)[:, None] == np.arange(len(present))) * 1.0)
        directions = directions[squared_norms(directions) > _NOTHING_LEFT]
        return cls(whole, adjust_for(directions.T, intercept=False), present)

    @property
    def shape(self) -> tuple[int, int]:
        return int(np.count_nonzero(self.present)), self.absent.dimensions

    def apply(self, rows: Floats) -> Floats:
        padded = np.zeros((*rows.shape[:-1], len(self.present)))
        padded[..., self.present] = rows
        return self.absent.apply(self.whole.apply(padded))

    def residuals(self, adjusted: Floats) -> Floats:
        return self.whole.residuals(self.absent.residuals(adjusted))[..., self.present]


def downdated(
    stretch: Stretch, first: int, stop: int, adjustment: AmongSamples, options: WindowOptions
) -> tuple[Variants, LdGroups, Design]:
    """For the variants first to stop − 1."""
    as_read, present = stretch.dosages_between(first, stop), adjustment.present
    variants = stretch.variants[stretch.variants.places(first, stop)]
    rows = stretch.groups.places(first, stop)
    groups, n_all, n = stretch.groups[rows], len(present), adjustment.n_samples
    row_of = groups.indices.searchsorted(variants.group)
    leader_of = variants.indices.searchsorted(groups.indices)

    # Moments of each group's first variant, in units that gave it a variance of 1 over all the samples.
    units = variants.sd * np.sqrt((n_all - 1) / n_all)
    gone = as_read[:, ~present][groups.indices - first] - variants.mean[leader_of, None]
    gone /= units[leader_of, None]
    squares, ones = gone * gone, np.ones(n_all - n)
    lost = np.array([gone @ ones, squares @ ones, (squares * gone) @ ones, squared_norms(squares)])
    moments = (n_all * np.array(np.broadcast_arrays(0, 1, groups.skewness, groups.kurtosis + 3)) - lost) / n
    variance = moments[1] - moments[0] ** 2
    mean = variants.mean + variants.sign * units * moments[0, row_of]
    sd = units * np.sqrt(np.maximum(variance, 0) * n / (n - 1))[row_of]

    has_gaps = stretch.has_gaps[variants.indices - stretch.first]
    fails = (
        outcomes_of(mean, sd, np.full(len(sd), n), n, options.maf, options.geno, options.least_carriers) > 0
    )
    stays = (np.bincount(row_of, has_gaps | fails, len(groups)) == 0) & (variance > _TOO_LITTLE_LEFT)
    own = stays[row_of]
    divisors = np.ones(len(sd))
    divisors[own] = divisors_of(mean[own], sd[own], options.scale)
    snps = adjustment.absent.apply(stretch.snps[rows] if stays.all() else stretch.snps[rows][stays])
    snps *= (variants.divisors / divisors)[leader_of[stays], None]
    variants = Variants(
        variants.indices, variants.positions, mean, sd, divisors, variants.group, variants.sign
    )[own]
    groups = LdGroups(
        groups.indices[stays],
        groups.copies[stays],
        squared_norms(snps),
        *shapes_from_moments(moments[:, stays]),
    )

    others = np.delete(np.arange(first, stop), variants.indices - first)
    if len(others):
        dosages = Dosages(
            np.compress(present, as_read[others - first], axis=1), 0, stretch.chromosome.positions[others]
        )
        again = prepare_snps(dosages, adjustment, options)
        if len(again.variants):
            variants = Variants.joined([variants, again.variants.renumbered(others)])
            groups = LdGroups.joined([groups, again.groups.renumbered(others)])
            order = groups.indices.argsort()
            variants, groups = variants[variants.indices.argsort()], groups[order]
            snps = np.concatenate([snps, again.snps])[order]
    return variants, groups, Design.of(snps, groups.copies, groups.squared_norms)
