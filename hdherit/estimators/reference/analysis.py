"""A gene's columns from a reference panel, once it is known how well the panel fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import hypot, log, sqrt
from typing import Any

import numpy as np

from hdherit.columns import Column
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.finemap.beyond_window import Flanks
from hdherit.estimators.fitting import GeneFit, run_estimators
from hdherit.estimators.gene import GeneData
from hdherit.estimators.intervals import Interval
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.published.binary import minor_frequencies, root_of_likelihood_ratio, skews
from hdherit.estimators.published.liability import Converted, Lead, Liability
from hdherit.estimators.realized.posterior import named_leads
from hdherit.estimators.reference.absent import FEWEST
from hdherit.estimators.reference.gene import Leftover, ReferenceGene
from hdherit.estimators.reference.leads import ReferenceLeads
from hdherit.estimators.reference.moments import Form, by_moments, form_for_mean, p_values, responses
from hdherit.estimators.reference.realized import Realized, fit_realized
from hdherit.inputs.sumstats.statistics import STRONG, SURE
from hdherit.model.marginal import Marginal
from hdherit.model.status import Status
from hdherit.windows.variants import Variants

# Of the mismatch: above the first the model allows for it, and above the second it gives no numbers.
NOTABLE_MISMATCH, LARGEST_MISMATCH = 1.2, 3.0
_BEYOND_MOMENTS = 0.15
# Where the panel sees less of the window than this, weak signals look just like its error.
_WIDE = 0.5
_OVERLAP_FROM = 2.5  # standard errors
# The prior SD of the SNPs' independence, and the relative error of what all genes leave unexplained.
_EITHER_WAY, _SHARED_BY_ALL = 0.5, 0.05
_SHARED_AT_A_LOCUS = 0.25  # of the variance of what a gene leaves unexplained
# Of the signal at a variant that the panel lacks, the share that the other variants may well miss.
_UNTAGGED = 0.3
_AS_RARE, _ABSENT_FREQUENCY_ERROR = 0.5, 0.15  # the second is the SD of its logit
_NOISE_OFF = 0.5  # standard deviations
_WITH_FEWER_PEOPLE = 0.6  # set by simulation
# The estimate is at least this share of what both the moments and the leads with such a Bayes factor show.
_OF_THE_EVIDENT, _EVIDENT = 0.9, log(100)
_RUN_AWAY = 2  # times the larger of those two
SUMMARY_COLUMNS = (
    Column("ld_mismatch", "How badly the LD fits the statistics; about 1 or less if it fits, and at most 3"),
    Column("n_snps_mended", "Variants whose z contradicted their neighbours' and was corrected", "integer"),
)


class ReferenceAnalysis:
    def __init__(
        self, gene: ReferenceGene, usual_mismatch: float = 1.0, liability: Liability | None = None
    ) -> None:
        """`usual_mismatch` is that of the study's other genes, which this one cannot beat but by chance."""
        self.gene, self._usual_mismatch, self._liability = gene, usual_mismatch, liability
        self._scales: dict[float, Converted] = {}

    @cached_property
    def form(self) -> Form:
        return form_for_mean(self.gene)

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The estimate, and its standard error if r² is 0."""
        return by_moments(self.gene, self.form)

    @cached_property
    def for_mean(self) -> float:
        """The moments, and what they miss of the SNPs that stand out."""
        missed = self.realized.lead_shares @ (1 - responses(self.gene, self.form, self.leads.snps))
        found = self.moments[0] + float(missed)
        if (absent := self._strongest_absent) is None:
            return found
        # Its tags together may hold all of it. Any more shows other effects, which may hide a gap.
        own = float(self.gene.absent.z[absent] ** 2) / self.gene.dimensions
        return found + min(self._beyond_the_panel, abs(own - found))

    @cached_property
    def _strongest_absent(self) -> int | None:
        """A SNP that the panel lacks, if its r² exceeds that of all the panel's own.

        One that is rarer than all those is not among the SNPs whose r² is sought.
        """
        gene, absent, f = self.gene, self.gene.absent, self.gene.frequencies
        rarest = np.min(2 * f * (1 - f)) if len(f) else 0.0
        counts = ~np.less(absent.variances, _AS_RARE * rarest) & (absent.shares > FEWEST)
        squares = np.where(counts, absent.z**2, 0)
        return int(squares.argmax()) if squares.max(initial=0) > np.max(gene.z**2) else None

    @property
    def _beyond_the_panel(self) -> float:
        """That excess."""
        gene, absent = self.gene, self._strongest_absent
        return (
            0.0 if absent is None else float(gene.absent.z[absent] ** 2 - np.max(gene.z**2)) / gene.dimensions
        )

    @cached_property
    def _absent_lead(self) -> Lead | None:
        """That SNP, if it is to be converted to a liability in place of its tags."""
        absent, at, m = self.gene.absent, self._strongest_absent, self.gene.dimensions
        if at is None or not self._liability:
            return None
        z, frequency = absent.z[at], minor_frequencies(np.broadcast_to(absent.variances, absent.z.shape))[at]
        if not frequency > 0:
            return None
        # A protective allele's score understates its evidence.
        root = root_of_likelihood_ratio(
            z, skews(frequency, self._liability.case_share, m * absent.shares[at])
        )
        lead = Lead(z / sqrt(m), 1 / (m * absent.shares[at]), 0.0, frequency, _ABSENT_FREQUENCY_ERROR)
        return lead if max(abs(z), abs(root)) > SURE else None

    @cached_property
    def _first_fit(self) -> tuple[float, ReferenceLeads, Realized]:
        """With a generous allowance. Trusting a wrong panel finds false leads, which then excuse it."""
        gene = self.gene
        leads = gene.leads(1.0)
        surely = max(float(leads.effects[0]) ** 2 / gene.dimensions, self.moments[0])
        leftover = gene.leftover(leads, min(surely, 1.0), 0.0)
        allowance = self._allowance(leftover.ratio(gene.overlap, gene.independence))
        leads = leads if allowance == 1 else gene.leads(allowance)
        return allowance, leads, fit_realized(gene, leads, allowance)

    @cached_property
    def leftover(self) -> Leftover:
        _, leads, fit = self._first_fit
        return self.gene.leftover(leads, fit.mean(fit.of_leads), fit.mean(fit.rest))

    @cached_property
    def mismatch(self) -> float:
        """What the panel fails to explain of z, over what a panel of the study's population would."""
        return self.leftover.ratio(self.gene.overlap, self.gene.independence)

    def _allowance(self, mismatch: float) -> float:
        """Squared, since a weak gene shows only the genotypes' error, and their LD is further off."""
        mismatch = max(mismatch, self._usual_mismatch)
        return min(mismatch, LARGEST_MISMATCH) ** 2 if mismatch > NOTABLE_MISMATCH else 1.0

    @property
    def allowance(self) -> float:
        """The factor on the panel's error."""
        return self._allowance(self.mismatch)

    @property
    def status(self) -> Status:
        return (
            Status.LD_MISMATCH if max(self.mismatch, self._usual_mismatch) > LARGEST_MISMATCH else Status.OK
        )

    @cached_property
    def _fit(self) -> tuple[ReferenceLeads, Realized]:
        allowance, leads, fit = self._first_fit
        leads = leads if allowance == self.allowance else self.gene.leads(self.allowance)
        if self.allowance > 1 or allowance > 1:
            # A misfit raises the noise even of a weak gene. A polygenic term would otherwise stand in for it.
            fit = fit_realized(self.gene, leads, self.allowance, widened=self.allowance**0.5)
        return leads, fit

    @property
    def leads(self) -> ReferenceLeads:
        return self._fit[0]

    @property
    def realized(self) -> Realized:
        return self._fit[1]

    def row(self, level: float) -> dict[str, Any]:
        """`lead_snps` are places among the panel's SNPs."""
        gene, mended = self.gene, self.gene.reconciled
        row = {
            "status": self.status,
            "ld_mismatch": self.mismatch,
            "n_snps_mended": int(np.count_nonzero(mended.flipped | mended.replaced)),
        }
        if self.status is not Status.OK:
            return row
        median, interval = (scale := self.scale(level)).estimate(*self._realized_r2(level))
        p_value, p_polygenic = p_values(gene, self.allowance**0.5)
        return row | {
            "r2_realized": median,
            **interval.columns("realized"),
            "lead_snps": tuple(self.leads.snps[: self._n_named].tolist()),
            "p_value": p_value,
            "p_polygenic": p_polygenic,
            "r2_for_mean": scale.mean(self.for_mean, self.realized.mean(self.realized.rest)),
        }

    @cached_property
    def _n_named(self) -> int:
        return named_leads(self.leads.log_supports, self.realized.weights.sum(axis=0).tolist())

    def scale(self, level: float) -> Converted:
        """That of the results: any liability's."""
        if level not in self._scales:
            self._scales[level] = self._converted(level)
        return self._scales[level]

    def _converted(self, level: float) -> Converted:
        if self._liability is None:
            return Converted()
        gene, leads, m = self.gene, self.leads, self.gene.dimensions
        frequencies, errors = gene.frequencies, gene.frequency_errors
        further = np.maximum(leads.variances - 1, 0) + gene.noise[leads.snps]
        found = [
            Lead(leads.effects[at] / sqrt(m), 1 / m, further[at] / m, frequencies[snp], errors[snp], share)
            for at, (snp, share) in enumerate(zip(leads.snps, self.realized.lead_shares, strict=True))
        ]
        # An effect too weak to be named is still most likely at the first candidate.
        likely = max(self._n_named, int(np.count_nonzero(leads.log_supports > 0)), 1)
        evidence = np.abs(gene.normalized(gene.z)) / np.sqrt(1 + gene.noise)
        best = int(evidence.argmax())
        surest = Lead(gene.z[best] / sqrt(m), 1 / m, gene.noise[best] / m, frequencies[best], errors[best])
        is_sure = evidence[best] > SURE and not (self._n_named and best == leads.snps[0])
        return self._liability.converted(
            found[:likely], self._n_named, found[-1], level, surest if is_sure else None, self._absent_lead
        )

    def _realized_r2(self, level: float) -> tuple[float, Interval, float]:
        """With what may have been missed, by which the interval is yet to be raised."""
        gene = self.gene
        median, interval = self.realized.estimate(level)
        low, high = interval.low, interval.high
        if self.allowance > 1:
            # The mismatch may spare the leading eigenvectors, or raise all their noise, so span them all.
            for mismatch, widened in (1.0, 1.0), (self.allowance, 1.0), (1.0, self.allowance**0.5):
                other = fit_realized(gene, self.leads, mismatch, widened).estimate(level)[1]
                low, high = min(low, other.low), max(high, other.high)
        if (self.mismatch > 1 or gene.share_seen < _WIDE) and self.moments[0] > high:
            # Signs of more signal than the leads hold, which the fit has put down to the panel's error.
            high = self.moments[0] * (1 + _BEYOND_MOMENTS)
        median, low, high = self._within_what_is_evident(median, low, high)
        # A stronger SNP that the panel lacks shows signal that the others miss. Weaker ones may hold some.
        strong = len(gene.absent.z) + int(np.count_nonzero(np.abs(gene.z) > STRONG))
        missed = 0.0 if self._absent_lead else self._beyond_the_panel
        missed += _UNTAGGED * median * len(gene.absent.z) / max(strong, 1)
        # A SNP with a larger z, but fewer people, may be the causal one that the first lead only tags.
        discounted = np.abs(gene.z) - _NOISE_OFF * np.sqrt(gene.noise)
        largest = np.max(discounted, initial=0, where=gene.noise > 0)
        missed += max(float(largest**2 - self.leads.effects[0] ** 2), 0.0) / gene.dimensions
        # Likewise for weaker effects, which are more often left to their tags.
        further = float(self.realized.lead_shares[1:].sum()) + self.realized.mean(self.realized.rest)
        missed += _WITH_FEWER_PEOPLE * (1 - float(gene.shares.mean())) * further
        # The panel's error on a strong lead hides weaker effects, of about the size of the next candidates.
        leads = self.leads
        unclaimed = np.maximum(leads.effects**2 / gene.dimensions - self.realized.lead_shares, 0)
        hidden = float(unclaimed @ np.maximum(1 - 1 / leads.variances, 0))
        missed += max(hidden - self.realized.mean(self.realized.rest), 0.0)
        return median, Interval(low, high), missed

    def _within_what_is_evident(self, median: float, low: float, high: float) -> tuple[float, float, float]:
        """The fit's noise grows with its r², so errors in z can make it lose the leads, or run away."""
        leads, (moments, null_se) = self.leads, self.moments
        of_leads = float(np.sum(leads.effects[leads.log_supports > _EVIDENT] ** 2)) / self.gene.dimensions
        less, more = sorted((of_leads, moments))
        if (floor := _OF_THE_EVIDENT * min(less, 1.0)) > median:
            return floor, low, max(high, moments * (1 + _BEYOND_MOMENTS))
        if median > _RUN_AWAY * (more + 2 * null_se):
            return more, min(low, more / _RUN_AWAY), high
        return median, low, high


def estimate_overlap(leftovers: Sequence[Leftover], loci: float = 1.0) -> float:
    """The share of the study's people who are in the panel, from genes that were analysed as if it were 0.

    The panel explains its own people far better than strangers. A share within chance of 0 counts as 0.
    Genes at one locus share a part of their error, which shrinks only with the number of `loci`.
    """
    if not leftovers:
        return 0.0
    seen, otherwise, spreads, most = np.array(
        [(e.seen, e.otherwise, e.spread, e.most_overlap) for e in leftovers]
    ).T
    held_out, inside = np.array([np.multiply(each.by_chance, each.of_strangers) for each in leftovers]).T
    variance = _SHARED_AT_A_LOCUS / loci + (1 - _SHARED_AT_A_LOCUS) / len(leftovers)
    by_chance = np.exp(-_OVERLAP_FROM * np.median(spreads) * sqrt(variance))
    if np.median(seen / (held_out + otherwise)) > by_chance:
        return 0.0
    shares = (held_out + otherwise - seen) / np.maximum(held_out - inside, 1e-9)
    return float(np.median(np.minimum(shares, most)))


def estimate_independence(leftovers: Sequence[Leftover], overlap: float) -> float:
    """Of the people whom the SNPs lack. Noise that follows the LD leaves less unexplained."""
    if not (telling := [each for each in leftovers if each.if_independent > 0]):
        return 0.5
    found = np.median([(each.seen - each.expected(overlap, 0)) / each.if_independent for each in telling])
    chance = np.median([each.spread for each in telling]) / sqrt(len(telling))
    error = hypot(chance, _SHARED_BY_ALL) * np.median([each.seen / each.if_independent for each in telling])
    return float(np.clip(0.5 + (found - 0.5) / (1 + (error / _EITHER_WAY) ** 2), 0, 1))


@dataclass(frozen=True)
class PanelGene(GeneData):
    analysis: ReferenceAnalysis
    snps: Variants  # the panel's, with its frequencies
    tests: Marginal  # as they were published
    context: GeneContext
    unit: float = 1.0  # the trait's SD
    flanks: Flanks | None = None

    @property
    def variants(self) -> Variants:
        return self.snps

    @property
    def marginal(self) -> Marginal:
        """With any wrong sign mended."""
        r = self.tests.correlations
        return Marginal(np.where(self.analysis.gene.reconciled.flipped, -r, r), self.tests.dimensions)

    def fit(self, estimators: Sequence[Estimator] = ()) -> GeneFit:
        """The columns of `run`, and those of the further estimators that take a panel."""
        row = self.analysis.row(self.context.level)
        if row["status"] is not Status.OK:
            return GeneFit(row)
        row["lead_snps"] = tuple(self.variants.indices[list(row["lead_snps"])].tolist())
        return run_estimators(self, [each for each in estimators if each.takes_a_panel], row)
