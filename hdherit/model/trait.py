"""From expression values to the response that the model sees."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import hypot, nan, sqrt
from typing import Literal, get_args

import numpy as np
from scipy.special import chdtri

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.model.adjustment import Adjustment
from hdherit.model.covariance import variance
from hdherit.model.nuisances import NoiseGroups, Nuisances
from hdherit.model.ranks import RankModel, Ranks, on_the_log_scale, rank_normalize, with_gaps_as_measured
from hdherit.model.status import Status

Normalization = Literal["fitted", "rank", "none"]
NORMALIZATIONS: tuple[str, ...] = get_args(Normalization)

MIN_DIMENSIONS = 10
_MOST_TIED = 0.8
_CONSTANT = 1e-8
# No second fit is needed if the leads move under this share of the response, and their r² by half of it.
_UNMOVED = 0.003
# Nor is one tried for leads that are not clear and explain less than this.
_TOO_WEAK = 0.05
_BY_CHANCE, _CLEAR_CHI_SQUARED = 0.01, 10  # for one test
_HAS_AN_EFFECT = 2  # χ² from which a term is worth its noise, as in Akaike's criterion
# Of what measured gaps add to the signal, this share is its error below. They tend to fall short, so above
# it is twice that.
_GAP_ERROR = 0.25
_REACHED_AT = 1.5  # standard errors
_STANDS_OUT = 25  # χ² of the best SNP of a window
# Of the variance that a measured level leaves, at most this share is taken to be the level still.
_MOST_LEVEL_LEFT = 0.6


@dataclass(frozen=True)
class Trait:
    """The arrays are empty if the status allows no estimate."""

    status: Status
    n_samples: int
    response: Floats = field(default_factory=lambda: np.empty(0))  # Q'y
    residuals: Floats = field(default_factory=lambda: np.empty(0))  # the same by sample, on a unit scale
    variance_left: float = nan  # share of the analysed values' variance, after covariates
    # The response's variance over the one that r² is a share of. Evening out noise takes some away, and a
    # level that is measured with error leaves some in.
    r2_factor: float = 1.0
    # Standard errors that the response does not show, since its scale and its noise were fitted.
    noise_error: float = 0.0  # relative, of the noise's SD
    signal_errors: tuple[float, float] = (0.0, 0.0)  # of the leads' SD over the noise's: below, and above
    preparation: "Preparation | None" = None  # if lead SNPs could still change the response


def require_dimensions(adjustment: Adjustment) -> None:
    """A study in which no gene could have an estimate is a mistake, not a result."""
    if adjustment.dimensions < MIN_DIMENSIONS:
        raise InputError(
            f"Only {adjustment.dimensions} dimensions are left of {adjustment.n_samples:,} samples after "
            f"the mean and covariates, and an estimate needs {MIN_DIMENSIONS}. "
            "Use more samples or fewer covariates."
        )


def prepare_trait(
    values: Floats, adjustment: Adjustment, normalize: Normalization, nuisances: Nuisances | None = None
) -> Trait:
    """No genotype has a part in it, so that tests keep their size. `with_leads` goes on from there."""
    n_samples, nuisances = len(values), nuisances or Nuisances()
    if adjustment.dimensions < MIN_DIMENSIONS:
        return Trait(Status.TOO_FEW_SAMPLES, n_samples)
    # The raw values are checked too: a gene that is its own covariate leaves the span once ranked.
    versions = np.array([values] if normalize == "none" else [values, rank_normalize(values)])
    own = _orthonormal(adjustment, nuisances.columns)
    left = adjustment.left_by_covariates(versions)
    left -= (left @ own.T) @ own
    explained = np.abs(left).max(axis=1) <= _CONSTANT * np.abs(versions).max(axis=1)
    # A value that most samples share is the median.
    commonest = np.count_nonzero(values == np.partition(values, n_samples // 2)[n_samples // 2])
    if explained.any() or commonest == n_samples:
        return Trait(Status.CONSTANT_EXPRESSION, n_samples)

    status = Status.MOSTLY_TIED if commonest > _MOST_TIED * n_samples else Status.OK
    fits_ranks = normalize == "fitted" and status is Status.OK
    ranks = Ranks(versions[-1]) if fits_ranks else None
    preparation = Preparation(adjustment, nuisances, own, versions[-1], ranks, values)
    if adjustment.dimensions - len(own) < n_samples - 1:
        preparation = preparation.ranked_again()
    could_change = fits_ranks or nuisances.columns or nuisances.shared_snp
    tested = preparation.allowing_for_doubt().trait(status)
    return replace(tested, preparation=preparation if could_change else None)


def without_leads(trait: Trait) -> Trait:
    """For estimates that look for no lead SNP. Only tests may have a shared SNP's effect shrunk."""
    if (preparation := trait.preparation) is None or preparation.nuisances.shared_snp is None:
        return trait
    return preparation.with_whole_snp().trait(trait.status)


def with_leads(trait: Trait, leads: Floats, n_clear: int = 1) -> Trait:
    """For estimates: ranked and evened out around the effects of these leads × samples.

    The first `n_clear` are beyond doubt. The trait is the same object if the leads make no difference.
    """
    if (before := trait.preparation) is None:
        return trait
    after, old = replace(before.beside(leads), n_clear=n_clear), _unit(trait.residuals)
    directions = after.leads
    assert directions is not None
    must_refit = n_clear or before.nuisances.columns or before.nuisances.shared_snp
    if not must_refit and np.sum((directions @ old) ** 2) < _TOO_WEAK:
        return trait
    after = after.with_unequal_noise_if_needed()
    if after.ranks is not None and len(directions) and len(further := after.departures(directions[0])):
        after = replace(after, leads=np.concatenate([directions, further])).ranked_again()
    widened = after.with_gaps_as_measured()
    resized = widened.on_the_log_scale()
    found = resized.with_whole_snp().trait(trait.status)
    new = _unit(found.residuals)
    gained = found.r2_factor * np.sum((directions @ new) ** 2) - trait.r2_factor * np.sum(
        (directions @ old) ** 2
    )
    if 1 - (old @ new) ** 2 < _UNMOVED and abs(gained) < _UNMOVED / 2:
        return trait
    if after.ranks is None or not len(directions):
        return found
    of_ranks = after.rank_model.added_errors(after.values, directions)
    of_gaps = 0.0 if widened is after else _GAP_ERROR * (widened.signal_over_noise - after.signal_over_noise)
    below, above = map(hypot, found.signal_errors, of_ranks, (of_gaps, 2 * of_gaps), resized.errors_of_logs())
    return replace(found, signal_errors=(below, above))


@dataclass(frozen=True)
class Preparation:
    """Vectors are by sample. `own` and `leads` are orthonormal rows, which the covariates leave whole."""

    adjustment: Adjustment
    nuisances: Nuisances
    own: Floats  # the nuisances' columns, with any level last
    values: Floats  # on the analysed scale
    ranks: Ranks | None  # if that scale is fitted
    measured: Floats
    leads: Floats | None = None
    n_clear: int = 0
    restored: float = 0.0  # n times the variance that `with_whole_snp` adds to the signal

    def beside(self, leads: Floats) -> "Preparation":
        """A lead that moves the other loci too is kept out of their level, which would take its effect."""
        adjustment, level = self.adjustment, self.nuisances.level
        if level is not None and len(self.own):
            snp = self.nuisances.shared_snp
            suspects = [snp.calls] if snp and self._along(snp.calls)[1] > _HAS_AN_EFFECT else []
            directions = _orthonormal(adjustment, [*suspects, *leads], self.own[:-1])
            moved = adjustment.dimensions * (directions @ self.own[-1]) ** 2 > _CLEAR_CHI_SQUARED
            if moved.any():
                rest = _orthonormal(adjustment, [self.own[-1]], directions[moved])
                own = np.concatenate([self.own[:-1], rest])
                return replace(self, own=own, leads=_orthonormal(adjustment, list(leads), own))
        return replace(self, leads=_orthonormal(adjustment, list(leads), self.own))

    def with_unequal_noise_if_needed(self) -> "Preparation":
        """And ranked again. In a clearly heritable gene, other effects make some groups vary a little more.

        Evening that out would take a part of them, so there only a clear difference counts as noise.
        """
        if (groups := self.nuisances.groups) is None or self.leads is None or not len(self.leads):
            return self.ranked_again()
        even = replace(self, nuisances=replace(self.nuisances, groups=None)).ranked_again()
        noise, lead = even._noise(even.values / np.abs(even.values).max()), self.leads[0]
        # Evening can hide a SNP that only one group has.
        effect = (lead @ even.values / np.abs(even.values).max()) ** 2
        stands_out = effect > _STANDS_OUT * (noise @ noise) / len(noise) * (lead**2 @ groups.variances(noise))
        if not (n_clear := max(self.n_clear, int(stands_out))):
            return self.ranked_again()
        if not groups.clearly_differ(even._weighted(noise)):
            return even
        return replace(self, values=even.values, n_clear=n_clear).ranked_again()

    def ranked_again(self) -> "Preparation":
        return self if self.ranks is None else replace(self, values=self.rank_model.fitted_ranks(self.values))

    def with_gaps_as_measured(self) -> "Preparation":
        if self.ranks is None or not self.n_clear:
            return self
        widened = with_gaps_as_measured(self.values, self._noise(self.values), self.measured)
        return self if widened is self.values else replace(self, values=widened)

    @property
    def signal_over_noise(self) -> float:
        signal, noise = self._fitted[len(self.own) :] @ self.values, self._noise(self.values)
        return sqrt(signal @ signal / max(float(noise @ noise), _CONSTANT))

    def on_the_log_scale(self) -> "Preparation":
        """For read counts, whose effects add up on that scale, though their noise is not equal there."""
        if (logs := self._log_reads) is None:
            return self
        leads = self._clear_leads
        return self._stretched(leads, on_the_log_scale(logs, self._noise(logs), leads))

    def errors_of_logs(self) -> tuple[float, float]:
        """Below and above: enough for the interval to reach the signal of the logarithms themselves."""
        if (logs := self._log_reads) is None:
            return 0.0, 0.0
        error = (replace(self, values=logs).signal_over_noise - self.signal_over_noise) / _REACHED_AT
        return max(-error, 0), max(error, 0)

    @property
    def _log_reads(self) -> Floats | None:
        if self.ranks is None or self.nuisances.reads_per_unit is None or not len(self._clear_leads):
            return None
        return np.asarray(np.log1p(self.nuisances.reads_per_unit * self.measured))

    def with_whole_snp(self) -> "Preparation":
        """Gives the effect of a shared SNP, as far as it exceeds the noise, the variance that it had."""
        if (snp := self.nuisances.shared_snp) is None or not (snp.taken or snp.doubt):
            return self
        direction, chi_squared = self._along(snp.calls)
        added = snp.taken * (1 - 1 / max(chi_squared, 1))
        return replace(self._stretched(direction, sqrt(1 + added)), restored=added + snp.doubt)

    def allowing_for_doubt(self) -> "Preparation":
        """For tests: shrinks the effect of a shared SNP, until its error is that of the noise."""
        if (snp := self.nuisances.shared_snp) is None or not snp.doubt:
            return self
        return self._stretched(self._along(snp.calls)[0], 1 / sqrt(1 + snp.doubt))

    def _along(self, calls: Floats) -> tuple[Floats, float]:
        """A SNP's row beyond the covariates and the nuisances, and the χ² of its effect."""
        direction = _orthonormal(self.adjustment, [calls], self.own)
        left = self.adjustment.left_by_covariates(self.values / np.abs(self.values).max())
        effect, rest = (float(np.sum((rows @ left) ** 2)) for rows in (direction, self.own))
        noise = max(float(left @ left) - effect - rest, _CONSTANT)
        return direction, effect / noise * (self.adjustment.dimensions - len(self.own) - 1)

    def _stretched(self, directions: Floats, factor: float) -> "Preparation":
        return replace(self, values=self.values + (factor - 1) * (directions @ self.values) @ directions)

    @property
    def _clear_leads(self) -> Floats:
        return self._fitted[len(self.own) :][: self.n_clear]

    @property
    def rank_model(self) -> RankModel:
        assert self.ranks is not None
        return RankModel(self.ranks, self._noise, self.nuisances.relative_sds)

    def departures(self, lead: Floats) -> Floats:
        """Rows for any clear dominance of the lead, and for any clear interaction with the covariates.

        A recessive effect, or one that is off in a condition, would otherwise pass for a scale to be mended.
        """
        n, noise = len(lead), self._noise(self.values)
        products, freedom = lead * noise, n - self.adjustment.dimensions - 1
        pattern, dominance = products - self.adjustment.left_by_covariates(products), self._noise(lead * lead)
        varies = freedom > 0 and n * (pattern @ pattern) > chdtri(freedom, _BY_CHANCE) * (products @ products)
        bends = n * (dominance @ noise) ** 2 > _CLEAR_CHI_SQUARED * (dominance @ dominance) * (noise @ noise)
        clear = [vector for vector, is_clear in ((lead * pattern, varies), (lead * lead, bends)) if is_clear]
        return _orthonormal(self.adjustment, clear, self._fitted)

    def trait(self, status: Status) -> Trait:
        adjustment = self.adjustment
        size = float(np.abs(self.values).max())  # so that no square overflows or vanishes
        values = self.values / size
        left = self._weighted(values - (self.own @ values) @ self.own)
        response = adjustment.apply(left)
        total, level_left = self._variance_of_its_own(values, float(response @ response))
        of_signal = of_noise = 0.0
        if self.nuisances.groups is not None:
            evened, of_signal, of_noise = self._evened(left, self.nuisances.groups)
            response = adjustment.apply(evened)
        deviations = values - values.sum() / len(values)
        # Each variance is over its own degrees of freedom, so that idle covariates take nothing.
        variance_left = total / len(response) / float(deviations @ deviations) * (len(values) - 1)
        return Trait(
            status,
            len(values),
            size * response,
            adjustment.residuals(response / np.abs(response).max()),
            min(variance_left, 1.0),
            float(response @ response) / total,
            sqrt((1.5 * level_left + of_noise) / len(response)),
            (sqrt((of_signal + self.restored) / len(response)),) * 2,
        )

    def _evened(self, values: Floats, groups: NoiseGroups) -> tuple[Floats, float, float]:
        """With n times the variances that unequal noise adds to the clear leads' effects and to its own SD.

        Those effects stay as they are. The factors have a mean of 1, so that others keep their size too.
        """
        kept = self._fitted[: len(self.own) + self.n_clear]
        left = self.adjustment.left_by_covariates(values)
        noise, leads = left - (kept @ left) @ kept, kept[len(self.own) :]
        if np.abs(noise).max() <= _CONSTANT:
            return values, 0.0, 0.0
        variances, signal = groups.variances(noise), (leads @ left) @ leads
        sds = np.sqrt(variances)
        evened_sd = len(sds) / (1 / sds).sum()
        under_signal = signal**2 @ variances / max(float(signal @ signal), _CONSTANT) / evened_sd**2
        evened = values - noise + noise * evened_sd / sds
        return evened, max(float(under_signal) - 1, 0), variance(variances) / 2

    def _variance_of_its_own(self, values: Floats, total: float) -> tuple[float, float]:
        """The sum of squares without the level that is still in it; and that part, over the noise.

        Regression on a measured level with the reliability R removes only that share of the true one.
        """
        if (level := self.nuisances.level) is None or not len(self.own):
            return total, 0.0
        m, squares = self.adjustment.dimensions, float(self.own[-1] @ level.values) ** 2
        removed = max(float(self.own[-1] @ values) ** 2 - total / m, 0)
        noise = self._noise(values)
        noise_total = min(float(noise @ noise), total)
        still_in = removed * max(squares / (m * level.true_variance) - 1, 0)
        still_in = min(still_in, _MOST_LEVEL_LEFT * total, 0.95 * noise_total)
        return (total - still_in) * (m - 1) / m, still_in / max(noise_total - still_in, _CONSTANT)

    def _weighted(self, values: Floats) -> Floats:
        return values if self.nuisances.weighting is None else self.nuisances.weighting.weighted(values)

    def _noise(self, values: Floats) -> Floats:
        left = self.adjustment.left_by_covariates(values)
        return left - (self._fitted @ left) @ self._fitted if len(self._fitted) else left

    @cached_property
    def _fitted(self) -> Floats:
        return self.own if self.leads is None else np.concatenate([self.own, self.leads])


def _unit(vector: Floats) -> Floats:
    return vector / sqrt(vector @ vector)


def _orthonormal(adjustment: Adjustment, vectors: list[Floats], earlier: Floats | None = None) -> Floats:
    """Rows for what each adds to the covariates, to the earlier rows, and to those before it."""
    rows = np.empty((0, adjustment.n_samples)) if earlier is None else earlier
    n_earlier = len(rows)
    for vector in vectors:
        left = adjustment.left_by_covariates(vector)
        left = left - (rows @ left) @ rows
        if (squares := float(left @ left)) > _CONSTANT * float(vector @ vector):
            rows = np.concatenate([rows, left[None] / sqrt(squares)])
    return rows[n_earlier:]
