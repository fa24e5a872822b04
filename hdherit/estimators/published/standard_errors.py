"""What standard errors say of the trait's variance, and of each SNP's own sample size.

Since r = β·sd(x)/sd(y), each SNP implies the variance var(x)·se²·z²/r² for the trait. That is the same for
all SNPs, if all have the people that they are said to have. One that has half of them implies twice as much.
"""

from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Floats
from hdherit.inputs.preparation.scores import evenly

_SNPS_FOR_THE_LEVEL = 400
_LEVELS = np.linspace(0.02, 0.7, 18)  # quantiles
# The frequencies may be further from the study's than chance allows, as if from so few people.
_DRIFTS = 1 / np.array([np.inf, 8000, 2000, 500, 125, 30, np.inf])
# In place of any drift, all the SNPs' variances may scatter this much about 2f(1 − f), as under structure.
_SCATTERS = np.array([0, 0, 0, 0, 0, 0, 0.05])
# While the level is sought: the share of the SNPs that have all the people, and the scale and shape of the
# others' shortfalls, which are gamma variables. With too few kinds, these pass for errors of the frequencies.
_KINDS_OF_STUDY = np.array([(0.7, 1.0, 1), (0.3, 0.4, 1), (0.1, 0.7, 1), (0.05, 0.2, 2)])
_MORE = 0.001  # the chance of more people than were stated
# Other sample sizes, as logarithms of the stated one over them; and their chance if no SNP clearly has one.
_STEP, _UNEXPECTED = 0.1, 0.002
_OTHERS = np.arange(-7, 60) * _STEP + _STEP / 2
# The SNPs that show a larger sample: a number, and a share. The smaller share will do if most SNPs differ in
# their sizes anyway, or if these have half as many people again, as those of a custom chip do.
_FEWEST_BETTER, _MANY, _FEW, _FAR = 8, 0.08, 0.015, 0.4
_ROUNDS_OF_EM = 10
_WELL_MEASURED, _CLEAR, _NEGLIGIBLE = 0.06, 3.5, 0.02


@dataclass(frozen=True)
class ImpliedVariances:
    """Logarithms, for each SNP; NaN where it has no standard error."""

    logs: Floats
    errors: Floats
    level: float  # of the SNPs that have all the people
    fit: float  # a log likelihood

    @classmethod
    def of(cls, logs: Floats, errors: Floats, frequencies: Floats, least_drift: Floats) -> "ImpliedVariances":
        """Beside these errors, each frequency has that of a sample of at most 1 / `least_drift` people.

        That is NaN for a frequency which is the very sample's.
        """
        sensitivities = (1 - 2 * frequencies) ** 2 / (2 * frequencies * (1 - frequencies))
        drifts = np.nan_to_num(least_drift + _DRIFTS[:, None])
        may_be_several = np.isfinite(least_drift)  # cohorts
        sds = np.sqrt(
            errors**2 + drifts * (sensitivities + 2 * drifts) + may_be_several * _SCATTERS[:, None] ** 2
        )
        if not len(known := np.flatnonzero(np.isfinite(logs + sds[0]))):
            return cls(logs, errors, np.nan, 0.0)
        chosen = known[evenly(len(known), _SNPS_FOR_THE_LEVEL)]
        own, own_sds = logs[chosen], sds[:, chosen]
        levels = np.quantile(own[own_sds[1] <= np.median(own_sds[1])], _LEVELS)
        excess = own - levels[:, None, None]
        kinds = _KINDS_OF_STUDY if may_be_several.all() else _KINDS_OF_STUDY[:1]
        complete, scale, shape = kinds.T[:, :, None, None, None]
        alike, scaled = complete * _normal(excess, own_sds), np.abs(excess) / scale
        fewer = scaled ** (shape - 1) * np.exp(-scaled) / scale
        densities = alike + np.where(excess > 0, 1 - complete, _MORE) * fewer + 1e-300
        fits = np.log(densities).sum(axis=3)
        fits[1:, :, _SCATTERS > 0] = -np.inf  # that scatter is a rival of these kinds
        at = np.unravel_index(fits.argmax(), fits.shape)
        weights = alike[at] / densities[at] / own_sds[at[-1]] ** 2 + 1e-300
        level, errors = float(np.average(own, weights=weights)), sds[at[-1]]
        telling = (errors < _WELL_MEASURED) & np.isfinite(logs)
        return cls(logs, errors, _of_the_most_people(logs[telling], errors[telling], level), float(fits[at]))

    def shortfalls(self) -> tuple[Floats, Floats]:
        """The logarithm of each SNP's stated sample size over its own, and the variance of that.

        These are posterior moments. The SNPs that are measured well give the prior for the others.
        """
        known = np.isfinite(self.logs + self.errors)
        excess, sds = np.where(known, self.logs - self.level, 0), np.where(known, self.errors, 1e3)
        telling = sds < _WELL_MEASURED
        clear = excess[telling & (np.abs(excess) > _CLEAR * sds)]
        steps = np.clip((clear - _OTHERS[0]) / _STEP, 0, len(_OTHERS) - 1).round().astype(np.int64)
        prior = np.bincount(steps, minlength=len(_OTHERS)) / (np.count_nonzero(telling) + 1)
        prior += _UNEXPECTED * _STEP * np.exp(-np.abs(_OTHERS)) * np.where(_OTHERS > 0, 1, 0.1)

        means, variances = np.zeros(len(excess)), np.zeros(len(excess))
        rows = np.flatnonzero((np.abs(excess) > 2 * sds) | bool(len(clear)))
        own, squares, width = excess[rows, None], sds[rows, None] ** 2, (_STEP / 2) ** 2
        likelihoods = _normal(own.clip(_OTHERS[0], _OTHERS[-1]) - _OTHERS, np.sqrt(squares + width))
        likelihoods = np.hstack([likelihoods, _normal(own, np.sqrt(squares))])
        prior = np.append(prior, 1 - prior.sum())
        chances = _posterior(prior, likelihoods)
        # Rare SNPs are measured worst, and also lack more cohorts. So they get a prior of their own.
        if len(clear) >= _FEWEST_BETTER and (rough := known[rows] & ~telling[rows]).any():
            for _ in range(_ROUNDS_OF_EM):
                counts = chances[rough].sum(axis=0) + _FEWEST_BETTER * prior
                chances[rough] = _posterior(counts, likelihoods[rough])
        chances = chances[:, :-1]
        within = _OTHERS + (own - _OTHERS) * width / (width + squares)
        chances *= chances.sum(axis=1, keepdims=True) > _NEGLIGIBLE
        means[rows] = (chances * within).sum(axis=1)
        variances[rows] = (chances * (within**2 + width * squares / (width + squares))).sum(axis=1)
        return means, np.maximum(variances - means**2, 0)


def _of_the_most_people(logs: Floats, errors: Floats, level: float) -> float:
    """Most SNPs may lack a cohort. The stated people are then those of the few that are measured best."""
    margins = np.maximum(_CLEAR * errors, _STEP)
    is_patchy = 2 * np.count_nonzero(np.abs(logs - level) < margins) < len(logs)
    for gaps, share in (margins, _FEW if is_patchy else _MANY), (_FAR, _FEW):
        if len(better := logs[logs < level - gaps]) >= max(_FEWEST_BETTER, share * len(logs)):
            return _of_the_most_people(logs, errors, float(np.median(better)))
    return level


def _posterior(prior: Floats, likelihoods: Floats) -> Floats:
    return np.asarray(prior * likelihoods / (likelihoods @ prior)[:, None])


def _normal(values: Floats, sds: Floats) -> Floats:
    return np.asarray(np.exp(-np.minimum((values / sds) ** 2, 1000) / 2) / (sds * np.sqrt(2 * np.pi)))
