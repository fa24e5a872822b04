"""The realized r² from a reference panel: lead SNPs, and a polygenic rest.

Along the panel's leading eigenvectors, y = U'z/√d has the noise variance c, and a polygenic term with the
share h adds m·h·d/p. The posterior averages over h and the number of leads, with the priors that samples
get. The leads' own share comes from their z-scores alone, which the panel's error hardly touches.
"""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np

from hdherit.arrays import Floats
from hdherit.estimators.intervals import Interval
from hdherit.estimators.realized.averaging import model_prior
from hdherit.estimators.realized.mixture import mixture_quantiles
from hdherit.estimators.reference.gene import ReferenceGene
from hdherit.estimators.reference.leads import ReferenceLeads, lead_log_bayes_factor
from hdherit.model.priors import PRIORS

# Each model takes its lead SNPs as known, and the panel's eigenvectors as exact. Set by simulation.
_VARIANCE_INFLATION = 1.15
# A few SNPs' errors do not average out as a polygenic term's do, least of all along their own eigenvectors.
_LEADS_ERROR, _ERROR_OF_D = 1.35, 6
# The relative error of what is inferred beyond the eigenvectors, where rare SNPs have most of their variance.
_EXTRAPOLATION_ERROR = 0.3
_SETTLED = 0.03
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Realized:
    """Arrays run over h, and then over the number of leads from 0."""

    h: Floats
    weights: Floats
    of_leads: Floats  # their share of the variance
    rest: Floats
    variances: Floats  # of the sum

    def mean(self, values: Floats) -> float:
        return float((self.weights * values).sum())

    def estimate(self, level: float) -> tuple[float, Interval]:
        tail = (1 - level) / 2
        means = np.maximum(self.of_leads + self.rest, _NEGLIGIBLE)
        means[0, 0] = 0
        found = mixture_quantiles(self.weights, means, self.variances, [tail, 0.5, 1 - tail])
        low, median, high = (min(each, 1.0) for each in found)
        return median, Interval(low, high)

    @property
    def lead_shares(self) -> Floats:
        """Each lead's posterior mean share of the variance."""
        chances = self.weights[:, ::-1].cumsum(axis=1)[:, -2::-1]
        return np.asarray((chances * np.diff(self.of_leads)).sum(axis=0))

    def least_polygenic(self, chance: float) -> float:
        """The value that h exceeds with this chance, if there is a lead.

        One peak in a large block of LD fits a polygenic term alone nearly as well, and would then get no set.
        """
        below = self.weights[:, 1:].sum(axis=1).cumsum()
        return float(self.h[below.searchsorted((1 - chance) * below[-1])])


def fit_realized(
    gene: ReferenceGene, leads: ReferenceLeads, mismatch: float = 1.0, widened: float = 1.0
) -> Realized:
    """`mismatch` multiplies the panel's error, and `widened` all the noise. c and r² are fitted in turn."""
    strong = leads.effects[leads.log_supports > 0]
    shares = min(float(strong @ strong) / gene.dimensions, 1.0), 0.0
    for _ in range(3):
        fit = _fit(gene, leads, shares, mismatch, widened)
        before, shares = shares, (min(fit.mean(fit.of_leads), 1.0), min(fit.mean(fit.rest), 1.0))
        if np.abs(np.subtract(shares, before)).sum() < _SETTLED * (
            gene.panel.size / gene.dimensions + sum(shares)
        ):
            break
    return fit


def _fit(
    gene: ReferenceGene, leads: ReferenceLeads, shares: tuple[float, float], mismatch: float, widened: float
) -> Realized:
    panel, m, d, n_leads = gene.panel, gene.dimensions, gene.variances, len(leads.snps)
    panel_error = gene.panel_error(mismatch)
    alike, apart = gene.noise_spread.relative[: len(d)], gene.noise_spread.added[: len(d)]
    # The leads as orthonormal vectors, of which `inside` is the part along the eigenvectors.
    inside = np.linalg.solve(leads.factor, panel.leading(leads.snps) * np.sqrt(d))
    inside /= max(float(np.linalg.norm(inside, 2)), 1.0)
    along = (leads.effects @ inside) ** 2 / max(float(leads.effects @ leads.effects), _NEGLIGIBLE)
    errors = (shares[0] * _LEADS_ERROR * (1 + _ERROR_OF_D * along) + shares[1]) * panel.size * panel.errors
    noise = widened * (1 - gene.sameness * min(sum(shares), 0.9) + alike + m * panel_error * errors)
    c = float(noise.mean())
    noise += apart / d
    y = gene.scores_around(leads)[: len(d)] / np.sqrt(d)
    h = _grid(m / c)
    signal = np.outer(h, m * d / panel.n_snps)
    g = signal / (signal + noise)  # the share of each y that is taken as polygenic
    included = np.tri(n_leads + 1, n_leads, -1)

    weighted = inside * g[:, None]
    shared = weighted @ inside.T
    cholesky = np.linalg.cholesky(np.eye(n_leads) - shared)
    orthogonalize = np.linalg.inv(cholesky)
    beyond = (orthogonalize @ (leads.effects - weighted @ y)[:, :, None])[:, :, 0]

    # A lead's z has little of the panel's error, unless a polygenic term has to be taken out of it.
    taken = np.minimum(2 * shared.diagonal(axis1=1, axis2=2), 1.0)
    lead_noise = leads.variances + taken * np.maximum(c - leads.variances, 0)
    information = m * (leads.factor.diagonal() * cholesky.diagonal(axis1=1, axis2=2)) ** 2 / lead_noise
    own_noise = gene.noise[leads.snps] / leads.factor.diagonal() ** 2
    chi_squares = beyond**2 / np.clip(leads.variances, c, c + own_noise)
    each_lead = lead_log_bayes_factor(chi_squares, information) + leads.log_shares
    without_leads = 0.5 * (np.log1p(-g) + g * y * y / noise).sum(axis=1)
    evidence = without_leads[:, None] + each_lead @ included.T
    null_se = sqrt(2 / float(np.sum((m * d / panel.n_snps / noise) ** 2)))
    weights = model_prior(h, n_leads, null_se) * np.exp(evidence - evidence.max())

    # The polygenic term's posterior in each model, less its part along that model's leads.
    sizes = (included * beyond[:, None]) @ orthogonalize
    polygenic = g[:, None] * (y - sizes @ inside)
    along_leads = (included * leads.effects - sizes) ** 2
    uncertain = orthogonalize @ ((weighted * g[:, None]) @ inside.T - shared) @ orthogonalize.swapaxes(1, 2)
    trace = (g @ noise)[:, None] + c * uncertain.diagonal(axis1=1, axis2=2) @ included.T
    rest = np.maximum((polygenic**2).sum(axis=2) - along_leads.sum(axis=2) + trace, 0) / m
    rest_variance = (
        4 * (polygenic**2 @ (g * noise)[:, :, None])[:, :, 0] + 2 * ((g * noise) ** 2).sum(1)[:, None]
    )
    rest += (extrapolated := h[:, None] * (1 - gene.share_seen))

    own = leads.effects**2 / leads.variances
    shrinkage = 4 * own / (1 + PRIORS.lead_scale**2 * information + own)
    overfit = np.minimum(shrinkage + leads.winners_curse, own)
    each = (own - overfit + 1) * leads.variances / m
    of_leads = each @ included.T
    variances = (
        rest_variance / m**2
        + (_EXTRAPOLATION_ERROR * extrapolated) ** 2
        + 4 * of_leads * np.maximum(1 - of_leads, 0.1) ** 2 / m
        + 4 * (each * own_noise) @ included.T / m
        + 2 * panel_error * (of_leads**2 - each**2 @ included.T + 2 * of_leads * rest)
    )
    return Realized(h, weights / weights.sum(), of_leads, rest, _VARIANCE_INFLATION * variances)


def _grid(information: float) -> Floats:
    """0, then values evenly spaced in arcsin √h; more of them where there is more information."""
    steps = min(max(24, ceil(1.4 * sqrt(information))), 400)
    return np.append(0.0, np.sin((np.arange(steps) + 0.5) * (np.pi / 2 / steps)) ** 2)
