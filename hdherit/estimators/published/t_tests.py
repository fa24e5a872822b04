"""A window's statistics as the t tests of a linear regression, each with its own degrees of freedom."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import exp, isnan, log, sqrt

import numpy as np
from scipy.special import expit, logit

from hdherit.arrays import Booleans, Floats
from hdherit.estimators.published import binary
from hdherit.estimators.published.liability import Frequencies, Liability
from hdherit.estimators.published.standard_errors import ImpliedVariances
from hdherit.inputs.sumstats.rounding import Roundings
from hdherit.inputs.sumstats.statistics import STRONG, SURE
from hdherit.inputs.sumstats.store import Records
from hdherit.model.marginal import Marginal, Statistic

# A SNP's variance is 2f(1 − f) to within about this share, in a large study.
_HARDY_WEINBERG = 0.012
_COMMON = 0.1
# A standard error may have been worked out as the effect over z, which for a smaller z is nearly 0 over 0.
_SMALLEST_Z = 0.05
# A standard error shows a SNP's variance among cases and controls to within about this share.
_OF_A_BINARY_TEST = 0.05
# Frequencies that are typically further than this from the panel's are something else, such as a placeholder.
_FURTHEST = 0.1
# By how many of its errors the two tests must differ at a SNP, for its standard error to tell them apart.
_TELLING, _ODDS_OF_THE_FORMAT = 3, 50
# A score test of log odds shows less than this share of that difference. A corrected p-value's shows more.
_OF_A_WALD_TEST = 0.35
# A mixed model may take this much more of one SNP's information than of another's, as a logarithm. The rest
# is poor imputation, which need not lower a tag's z.
_MOST_IN_ONE_COHORT = 0.2
# A window that shows under the first share of the people lacks the rest. Above the second, frequencies err.
_LACKS_COHORTS = 0.8, 0.9
_VAST = 1.5  # log odds
# A standard error tells no frequency if so small a change in what it implies moves that by this factor.
_VARIANCES_OFF, _FREQUENCIES_APART = (0.9, 1.1), 2


@dataclass(frozen=True)
class Meaning:
    """What a file's numbers are."""

    statistic: Statistic = Statistic.WALD
    is_certain: bool = True  # or else a strong SNP's standard error decides between Wald and score
    covariates: int = 0
    own_sizes: bool = False  # whether standard errors may show that a SNP has fewer people than stated
    one_cohort: bool = False  # if so, the file's frequencies are exact, and its standard errors tell all
    trait_variance: float | None = None  # in the unit of beta; with it, they give the effective n
    variance_in_everyone: float | None = None  # or else what the best SNPs of a file of one trait imply
    is_logistic: bool = False
    case_share: float | None = None
    liability: Liability | None = None
    roundings: Roundings = field(default_factory=Roundings)


@dataclass(frozen=True)
class Genotyped:
    """What the genotypes say of the window's SNPs."""

    frequencies: Floats  # of the allele that z is for
    variances: Floats
    n_people: int | None  # None if they are the study's own, and the variances are what its covariates leave


@dataclass(frozen=True)
class TTests:
    t: Floats  # infinite if no trait could give the statistic
    se: Floats
    dimensions: Floats
    relative_errors: Floats  # variances, from not knowing a SNP's sample size
    frequencies: Floats
    frequency_errors: Floats  # the SDs of their logits

    def __getitem__(self, rows: object) -> "TTests":
        return TTests(*(each[rows] for each in vars(self).values()))


class Published:
    def __init__(self, records: Records, meaning: Meaning, genotyped: Genotyped) -> None:
        self._records, self._meaning, self._genotyped = records, meaning, genotyped
        self._z, self._se = records["z"], records["se"].astype(np.float64)
        self._stated = self._dimensions(records)

    def _dimensions(self, records: Records) -> Floats:
        return np.asarray(np.maximum(records["n"].astype(np.float64) - 1 - self._meaning.covariates, 2))

    @property
    def implied_variance(self) -> float:
        """Of the trait, for the stated people and no mixed model. NaN without standard errors."""
        return exp(self._implied.level)

    @cached_property
    def effective_share(self) -> float:
        """The effective sample size over the stated one."""
        variance, in_everyone = self._meaning.trait_variance, self._meaning.variance_in_everyone
        if in_everyone and (share := in_everyone * self._homozygosity() / self.implied_variance) < 1:
            return float(np.interp(share, [0, *_LACKS_COHORTS], [0, _LACKS_COHORTS[0], 1]))
        return 1.0 if variance is None or isnan(self.implied_variance) else variance / self.implied_variance

    def t_tests(self) -> TTests:
        meaning, z, zeros = self._meaning, self._z, np.zeros(len(self._z))
        shortfalls, doubts = self._implied.shortfalls() if meaning.own_sizes else (zeros, zeros)
        with np.errstate(divide="ignore"):
            frequencies = Frequencies.among(self._genotyped.n_people or np.inf, self._genotyped.frequencies)
        if meaning.one_cohort:
            shortfalls = np.minimum(shortfalls, _MOST_IN_ONE_COHORT)
        if (
            self.statistic is Statistic.WALD
            and not (meaning.is_logistic or meaning.liability or shortfalls.any())
            and self.effective_share == 1
        ):
            return TTests(z, self._se, self._stated, zeros, *frequencies)
        shares = self.effective_share * np.exp(-shortfalls)
        dimensions = np.maximum(self._stated * shares, 2)
        with np.errstate(invalid="ignore", divide="ignore"):
            linear, errors = z, doubts / 4
            if meaning.is_logistic:
                linear = self._score(dimensions)
                errors = errors + self._errors_of_cohorts(frequencies.errors) ** 2
            r = self._linear_test.correlations(linear, self._stated) / np.sqrt(shares)
            if meaning.liability:
                frequencies = meaning.liability.frequencies(frequencies, r, *self._variances(shortfalls))
                r = meaning.liability.in_population(r, frequencies.values)
            t = np.where(np.abs(r) < 1, Marginal(r, dimensions).t, np.inf)
            se = np.where(z == 0, self._se, self._se * z / t)
            return TTests(t, se, dimensions, errors, *frequencies)

    def _variances(self, shortfalls: Floats) -> tuple[Floats, Floats]:
        """Of the SNPs among the cases and controls, with their relative errors. NaN if nothing tells."""
        variances = self._of_snps[1]
        errors = np.full(len(variances), _OF_A_BINARY_TEST)
        if self.statistic is Statistic.FROM_P:  # whose standard errors follow from the p-values
            return np.where(self._is_stated & self._meaning.one_cohort, variances, np.nan), errors
        logs = self._implied.level + shortfalls - self._implied.logs
        if self._meaning.is_logistic and self.statistic is Statistic.WALD:
            beta = self._z * self._se
            logs += np.log(self._wald.variances(beta, self._in_study))
            logs[binary.is_separated(beta)] = np.nan
        return variances * np.exp(logs), np.hypot(errors, self._rounding_errors)

    def unmatched(self, records: Records) -> tuple[Floats, Floats]:
        """For other SNPs of the window, which cannot be used: √m·r, and the variances of their calls."""
        m, of_trait = self._dimensions(records), self._genotyped.variances * self._se**2 * self._stated
        usual = np.median(of_trait[of_trait > 0]) if len(records) and (of_trait > 0).any() else np.nan
        with np.errstate(invalid="ignore", divide="ignore"):
            r = self._linear_test.correlations(records["z"], m)
            variances = usual / (m * records["se"].astype(np.float64) ** 2)
            # The score of a rare risk allele would be far larger, also by chance.
            sure = (np.abs(records["z"]) > SURE) | records["minor_protects"]
            if self._meaning.case_share and len(self._z) and sure.any():
                r[sure], variances[sure] = self._of_minor_alleles(records[sure])
        return np.asarray(np.sqrt(m) * r), np.asarray(variances)

    def _of_minor_alleles(self, records: Records) -> tuple[Floats, Floats]:
        """The r and the variances of unmatched SNPs, on the scale that `t_tests` gives the others.

        A close tag tells whether the minor allele protects, or else the file may.
        """
        best = np.nan_to_num(np.abs(self._z)).argmax()
        tag, of_tag = self._z[best], self._genotyped.frequencies[best]
        z, m, share = np.abs(records["z"]), self._dimensions(records), self._case_share
        variances = self.implied_variance / (m * records["se"].astype(np.float64) ** 2)
        variances = np.where(variances > 0, variances, 2 * of_tag * (1 - of_tag))
        f = self._minor_frequencies(z, records, variances)
        # A SNP whose major allele goes with the minor one cannot be a better tag than this.
        is_tagged = tag**2 > np.maximum(
            z**2 * f / (1 - f), np.where(records["minor_protects"], SURE, STRONG) ** 2
        )
        protects = np.where(is_tagged, tag * (0.5 - of_tag) < 0, records["minor_protects"])
        f = self._minor_frequencies(z := np.where(protects, -z, z), records, variances)
        is_open, beats_the_tag = self._lack_a_frequency(z, records, variances), z > abs(tag)
        if self._meaning.is_logistic and self.statistic is Statistic.FROM_P:
            z = binary.score_of_likelihood_ratio(z, f, share, m * self.effective_share)
        elif self._meaning.is_logistic and self.statistic is Statistic.WALD:
            z = self._wald.scores(z, records["se"], f, 0 * m)
        r = self._linear_test.correlations(z, m)
        if liability := self._meaning.liability:
            effective = r / sqrt(self.effective_share)
            f = np.maximum(
                f - liability.raised_by_cases(effective, 2 * f * (1 - f)), f * liability.prevalence
            )
            r = liability.in_population(effective, f) * sqrt(self.effective_share)
        if is_open.any():  # then nothing tells its r², which matters if it may be the largest
            tests = self.t_tests()
            is_open &= beats_the_tag | (r**2 > np.max(1 / (1 + tests.dimensions / tests.t**2)))
        is_unknown = is_open | np.isinf(records["z"])
        return np.where(is_unknown, np.inf, r * np.where(f > 0.5, -1, 1)), 2 * f * (1 - f)

    def _minor_frequencies(self, z: Floats, records: Records, variances: Floats) -> Floats:
        """In the study, where the minor alleles have these z."""
        if not self._meaning.is_logistic or self.statistic is Statistic.SCORE:
            return binary.minor_frequencies(variances)
        implied = self._wald.frequencies(np.nan_to_num(z * records["se"]), variances)
        stated = np.minimum(records["frequency"], 1 - records["frequency"])
        return np.where((stated > 0) & self._is_stated.any(), stated, implied)

    def _lack_a_frequency(self, z: Floats, records: Records, variances: Floats) -> Booleans:
        """With a vast odds ratio, the standard error can be the same for a rare allele and a common one."""
        less, more = (self._minor_frequencies(z, records, variances * each) for each in _VARIANCES_OFF)
        is_open = (more > _FREQUENCIES_APART * less) | (more == 0.5)
        return np.asarray(is_open & (z * records["se"] > _VAST))

    @cached_property
    def statistic(self) -> Statistic:
        stated = self._meaning.statistic
        if self._meaning.is_certain or stated is Statistic.FROM_P:
            return stated
        if self._meaning.is_logistic:
            return Statistic.SCORE if self._errors_ignore_effects else stated
        own, other = self._implied_by(stated), Statistic.SCORE if stated is Statistic.WALD else Statistic.WALD
        if not (telling := np.log1p(self._z**2 / self._stated) > _TELLING * own.errors).any():
            return stated
        rival = self._implied_by(other)
        # A small panel's frequencies err, and a file is seldom other than its format says.
        with np.errstate(invalid="ignore"):
            gain = (own.logs - own.level) ** 2 - (rival.logs - rival.level) ** 2
        closer = gain > 2 * log(_ODDS_OF_THE_FORMAT) * own.errors**2
        return other if closer[telling].mean() > 0.5 and rival.fit > own.fit else stated

    @property
    def _errors_ignore_effects(self) -> bool:
        """Whether those of log odds ratios are a score test's, where a Wald test's would differ."""
        implied, beta = self._implied, self._z * self._se
        with np.errstate(invalid="ignore"):
            shifts = np.log(self._wald.variances(beta, self._in_study))
            # The study's cases may have moved a frequency from the panel's.
            of_cases = ~self._is_stated * self._case_share
            of_effects = _errors_of_effects(beta, self._of_snps[0]) ** 2 * (1 - of_cases**2)
            telling = shifts**2 > _TELLING**2 * (implied.errors**2 - of_effects)
        seen = (implied.logs - implied.level)[telling] / shifts[telling]
        return bool(len(seen) and np.median(seen) < _OF_A_WALD_TEST)

    @property
    def _linear_test(self) -> Statistic:
        return Statistic.SCORE if self._meaning.is_logistic else self.statistic

    @property
    def _case_share(self) -> float:
        return self._meaning.case_share or 0.5

    @property
    def _wald(self) -> binary.WaldTests:
        share, liability = self._case_share, self._meaning.liability
        # The fewer its cases, the more likely is a study to be a cohort.
        return binary.WaldTests(
            share, liability.prevalence if liability else share * max(1 - 2 * share, 0) ** 2
        )

    def _errors_of_cohorts(self, frequency_errors: Floats) -> Floats:
        """Relative, of the scores. In a cohort, a vast odds ratio means more for a commoner allele."""
        errors = np.zeros(len(self._z))
        vast = (np.abs(beta := self._z * self._se) > _VAST) & ~binary.is_separated(beta)
        if (
            self.statistic is Statistic.WALD
            and (vast := vast & ~(self._is_stated & self._meaning.one_cohort)).any()
        ):
            given, other = (
                self._wald.scores(self._z[vast], self._se[vast], f, errors[vast])
                for f in expit(logit(self._in_study[vast]) + np.outer([-0.5, 0.5], frequency_errors[vast]))
            )
            errors[vast] = other / given - 1
        return errors

    def _score(self, dimensions: Floats) -> Floats:
        share, frequencies = self._case_share, self._in_study
        if self.statistic is Statistic.FROM_P:
            return binary.score_of_likelihood_ratio(self._z, frequencies, share, dimensions)
        if self.statistic is Statistic.WALD:
            weights = dimensions / self.effective_share / self.implied_variance
            # The score of an empty cell depends much on the share of cases, which standard errors also show.
            implied = self._meaning.case_share or 0.5 - sqrt(max(0.25 - 1 / self.implied_variance, 0))
            shares = np.where(binary.is_separated(self._z * self._se), implied, share)
            return replace(self._wald, case_share=shares).scores(self._z, self._se, frequencies, weights)
        return np.asarray(self._z)

    @property
    def _implied(self) -> ImpliedVariances:
        return self._implied_by(self._linear_test)

    def _implied_by(self, statistic: Statistic) -> ImpliedVariances:
        if statistic not in self._implied_by_test:
            frequencies, variances, errors, drifts = self._of_snps
            with np.errstate(invalid="ignore", divide="ignore"):
                logs = np.log(variances * self._se**2 * statistic.per_unit_r2(self._z, self._stated))
            logs[np.abs(self._z) < _SMALLEST_Z] = np.nan
            self._implied_by_test[statistic] = ImpliedVariances.of(logs, errors, frequencies, drifts)
        return self._implied_by_test[statistic]

    @cached_property
    def _implied_by_test(self) -> dict[Statistic, ImpliedVariances]:
        return {}

    @cached_property
    def _of_snps(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The study's frequencies and variances, the errors of their logarithms, and the least drift."""
        genotyped, roundings, se, m = self._genotyped, self._meaning.roundings, self._se, self._stated
        squares = self._rounding_errors**2
        if genotyped.n_people is None:
            return np.full(len(se), 0.5), genotyped.variances, np.sqrt(squares + 1e-8), 0 * m
        is_stated = self._is_stated
        f = np.where(is_stated, self._records["frequency"].astype(np.float64), genotyped.frequencies)
        squares += _HARDY_WEINBERG**2 + 1 / m + 2 * self._meaning.covariates / m**2
        squares += is_stated * (roundings.frequency.errors(f) * (1 - 2 * f) / (f * (1 - f))) ** 2 / 3
        if self._meaning.is_logistic:
            squares += _errors_of_effects(self._z * se, f) ** 2
        drifts = np.where(
            is_stated, np.nan if self._meaning.one_cohort else 0, 1 / genotyped.n_people + 1 / m
        )
        return f, 2 * f * (1 - f) * self._homozygosity(), np.sqrt(squares), drifts

    @cached_property
    def _is_stated(self) -> Booleans:
        """Whether the file gives the SNP's frequency."""
        stated, of_panel = self._records["frequency"], self._genotyped.frequencies
        is_stated = (stated > 0) & (stated < 1)
        apart = np.abs(np.minimum(stated, 1 - stated) - np.minimum(of_panel, 1 - of_panel))[is_stated]
        return np.asarray(is_stated & (not (len(apart) and np.median(apart) > _FURTHEST)))

    @property
    def _in_study(self) -> Floats:
        """The frequency of the allele that z is for. A file may state that of either allele."""
        stated, of_panel = self._of_snps[0], self._genotyped.frequencies
        oriented = np.where((stated < 0.5) == (of_panel < 0.5), stated, 1 - stated)
        return np.where(self._is_stated & self._meaning.one_cohort, oriented, of_panel)

    @property
    def _rounding_errors(self) -> Floats:
        """The relative SD of a squared standard error."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(2 * self._meaning.roundings.se.errors(self._se) / self._se / sqrt(3))

    def _homozygosity(self) -> float:
        """The panel's variances over 2f(1 − f), which is 2 in inbred lines. Within chance of 1, it is 1."""
        f, n_people = self._genotyped.frequencies, self._genotyped.n_people or 1
        ratios = (self._genotyped.variances / (2 * f * (1 - f)))[np.minimum(f, 1 - f) > _COMMON]
        ratio = float(np.median(ratios)) if len(ratios) else 1.0
        return ratio if ratio > 1 + 3 / sqrt(n_people) else 1.0


def _errors_of_effects(log_odds: Floats, frequencies: Floats) -> Floats:
    """An effect changes the allele's frequency in the cases, and so the logarithm of its squared error."""
    return np.asarray(log_odds * (np.abs(1 - 2 * frequencies) + np.abs(log_odds) / 4))
