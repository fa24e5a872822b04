"""One gene's statistics beside a reference panel.

With m the study's degrees of freedom and r each SNP's correlation with the trait, z = √m·r is
N(√m·Σβ, Σ). Putting a panel of N people in the place of Σ adds noise of the same shape, which makes its
covariance c·Σ with c = 1 + m·r²/N. So a study of any size knows no more of joint effects than the panel does.
"""

from dataclasses import dataclass, field
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np

from hdherit.arrays import Floats
from hdherit.estimators.prior import SnpWeights
from hdherit.estimators.published.binary import root_of_likelihood_ratio, skews
from hdherit.estimators.reference.absent import Absent
from hdherit.estimators.reference.agreement import Reconciled, reconcile
from hdherit.estimators.reference.cohorts import Spread, spreads, unlike_cohorts
from hdherit.estimators.reference.leads import ReferenceLeads, select_leads
from hdherit.estimators.reference.panel import Expected, Panel
from hdherit.model.marginal import Statistic

_USUAL_SIZE = 0.9  # the quantile of the SNPs' sample sizes that counts as the study's
FEWEST_PEOPLE = 0.2  # a SNP with less than this share of that is left out
# The mismatch is measured in what a regression with this ridge leaves of z.
_RIDGE = 0.1
# Rounding and imputation give each z about this much variance of its own.
_USUAL_NOISE = 0.005
# Added to what is expected, so that a window of a few SNPs is not judged by chance.
_STEADYING = 1.0
_LEAST_SPREAD = 0.15
# Even the study's own people give other LD than the study had, since it also fitted covariates.
_KNOWN_FROM_OVERLAP = 0.8


def usual_size(sizes: Floats) -> float:
    return float(np.quantile(sizes, _USUAL_SIZE, method="higher"))


@dataclass(frozen=True)
class Leftover:
    """What the panel cannot explain of z, and what it should fail to explain."""

    seen: float
    by_chance: Expected
    otherwise: float  # from effects, and at least from unequal n
    tolerated: float  # on top of that
    spread: float  # the relative standard deviation of what is seen
    most_overlap: float  # a study cannot have more people in the panel than the panel has
    if_independent: float = 0.0  # what unequal n adds to `otherwise`, if each SNP lacks other people
    # `by_chance` is generous for a small panel, so that it is not blamed. Strangers leave this share of it.
    of_strangers: float = 1.0

    def expected(self, overlap: float, independence: float) -> float:
        return self.by_chance.at(overlap) + self.otherwise + independence * self.if_independent

    def ratio(self, overlap: float, independence: float) -> float:
        return self.seen / (self.expected(overlap, independence) + self.tolerated)


@dataclass(frozen=True)
class ReferenceGene:
    panel: Panel
    given: Floats  # z, for each SNP of the panel
    dimensions: float  # m, of the SNPs that have nearly all the people
    shares: Floats  # each SNP's own m over that
    weights: SnpWeights
    overlap: float = 0.0  # the share of the study's people who are in the panel
    absent: Absent = field(default_factory=Absent)
    relative_errors: Floats | float = 0.0  # the variance of each z over z², where its n is uncertain
    frequencies: Floats = field(default_factory=lambda: np.empty(0))  # if they are known
    frequency_errors: Floats = field(default_factory=lambda: np.empty(0))  # the SDs of their logits
    case_share: float | None = None
    independence: float = 0.5  # of the people whom the SNPs lack: 0 if they are nested

    @classmethod
    def of(
        cls,
        panel: Panel,
        t: Floats,
        dimensions: Floats,
        weights: SnpWeights,
        overlap: float = 0.0,
        absent: Absent | None = None,
        **more: Any,
    ) -> "ReferenceGene":
        """From each SNP's t statistic and its own m."""
        m = usual_size(dimensions)
        z, shares = np.sqrt(m) * Statistic.WALD.correlations(t, dimensions), np.minimum(dimensions / m, 1)
        return cls(panel, z, m, shares, weights, overlap, absent or Absent(), **more)

    @property
    def prior(self) -> Floats:
        return self.weights.fine_mapping

    @property
    def sameness(self) -> float:
        """1 if the study and the panel are the same people. The noise in z is then only 1 − r²."""
        return self.overlap**2 * min(self.dimensions / self.panel.size, 1.0)

    @property
    def strangers(self) -> float:
        """The share of the panel's error that is left when it holds some of the study's own people."""
        return 1 - _KNOWN_FROM_OVERLAP * self.overlap

    def panel_error(self, mismatch: float) -> float:
        """What the panel adds to the variance of a z, for each unit of the effects' χ²."""
        return mismatch * self.strangers / self.panel.size

    @cached_property
    def reconciled(self) -> Reconciled:
        return reconcile(self.panel, self.given, self._own_noise)

    @cached_property
    def _tau(self) -> float:
        return unlike_cohorts(self.panel, self.given, self.shares)

    @cached_property
    def _own_noise(self) -> Floats:
        squares = self.given**2
        of_cohorts = self._tau * np.maximum(squares - 1 / self.shares, 0)
        return np.asarray((1 / self.shares - 1) * (1 + of_cohorts) + self.relative_errors * squares)

    @property
    def z(self) -> Floats:
        return self.reconciled.z

    @cached_property
    def noise(self) -> Floats:
        """The variance of each z about what all the people would have given."""
        return np.asarray(self._own_noise + self.reconciled.replaced)

    @cached_property
    def _spreads(self) -> list[Spread]:
        even = float(np.mean(self._own_noise + 1 - 1 / self.shares))  # what grows with z
        outside = even * (self.panel.n_snps - len(self.panel.eigenvalues))
        both = spreads(self.panel, self.shares)
        return [Spread(each.relative, each.added + even, each.outside + outside) for each in both]

    @cached_property
    def noise_spread(self) -> Spread:
        """Of the noise from unequal n."""
        return self._spreads[0].towards(self._spreads[1], self.independence)

    @cached_property
    def variances(self) -> Floats:
        return self.panel.variances(self.overlap)

    @property
    def share_seen(self) -> float:
        """Of the SNPs' variance, along the panel's leading eigenvectors."""
        return min(float(self.variances.sum()) / self.panel.n_snps, 1.0)

    @cached_property
    def scores(self) -> Floats:
        return self.panel.scores(self.z)

    def normalized(self, z: Floats) -> Floats:
        """Nearly normal without an effect. With few cases, a rare SNP's score has a long tail."""
        if not self.case_share:
            return z
        own = np.sqrt(self.shares)
        skew = skews(self.frequencies, self.case_share, self.dimensions * self.shares)
        return np.asarray(root_of_likelihood_ratio(z * own, skew) / own)

    def scores_around(self, leads: ReferenceLeads) -> Floats:
        """Without the noise that gathers at the leads' tags, which would pass for a polygenic term."""
        if not (lacking := 1 / self.shares - 1).any():
            return self.scores
        at_tags = lacking * self._tau * (self.z - leads.residual) ** 2
        return self.panel.scores(self.z - leads.residual * at_tags / (1 + lacking + at_tags))

    def leads(self, mismatch: float) -> ReferenceLeads:
        return select_leads(
            self.panel, self.z, self.noise, self.prior, self.dimensions, mismatch * self.strangers
        )

    def leftover(self, leads: ReferenceLeads, leads_r2: float, rest: float) -> Leftover:
        """Given the shares of variance in the lead SNPs and in a polygenic term."""
        panel, m, residual = self.panel, self.dimensions, leads.residual
        left = (_RIDGE / (panel.eigenvalues + _RIDGE)) ** 2
        seen = float(residual @ residual - panel.scores(residual) ** 2 @ (1 - left))
        inflation = 1 + (of_panel := m * (leads_r2 + rest) / panel.size)
        trace = panel.n_snps - float((1 - left).sum())
        effects = m * rest / panel.n_snps * float(panel.eigenvalues**2 @ left)
        held_out, inside = panel.squared_ridge_mean(_RIDGE)
        nested, independent = (each.mean(panel, left, held_out, outside=1) for each in self._spreads)
        return Leftover(
            seen,
            Expected(inflation * held_out, inflation * inside),
            effects + nested,
            inflation * (_USUAL_NOISE * trace + _STEADYING),
            max(_LEAST_SPREAD, sqrt(8 / panel.n_leading)),
            min((panel.size + 1) / m, 1.0),
            independent - nested,
            (1 - panel.own_part_in_novelty(_RIDGE)) * (1 + self.share_seen * of_panel) / inflation,
        )
