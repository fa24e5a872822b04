"""The posterior over the number of lead SNPs and the polygenic share h, and its prior.

There is a model with the first 0, 1, 2, ... lead SNPs at each h of a grid. It is y = Zb + u + ε, with flat
priors on the effects b of its leads Z, a polygenic term u, and noise of variance σ². Let

    W = (1 − h)V⁻¹,    P = W − WZ(Z'WZ)⁻¹Z'W,    H = I − P.

Then the genetic value g = Zb + u has the posterior N(Hy, σ²H), and σ² is y'Py / χ²(m − leads).

Gram-Schmidt under W turns the leads into vectors v₁, v₂, ... with v'Wv = 1, so that the model with j
leads has P = W − Σᵢ≤ⱼ Wvᵢvᵢ'W and the residual rⱼ = y − Σᵢ≤ⱼ (vᵢ'Wy) vᵢ, with Py = Wrⱼ. All the nested models
then follow from the products of the v and the r under W, W² and W³.

Arrays run over h first, and then over the leads or the models.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.compiled import compiled
from hdherit.estimators.realized.lead_snps import Leads, log_bayes_factor
from hdherit.model.covariance import REFINEMENT, Covariance
from hdherit.model.priors import PRIORS
from hdherit.model.tridiagonal import Grid, arcsine_values

# A trait can be a sum of genotypes; what the leads leave of it is kept above this share.
_LEAST_RESIDUAL = 1e-12
# With more of the posterior than this on two values of h, the grid is refined.
_TOO_NARROW = 0.85
_NEGLIGIBLE = 1e-8


class SignalMoments(NamedTuple):
    mean: Floats
    variance: Floats
    trace_h: Floats
    trace_h2: Floats


@dataclass(frozen=True)
class LeadModels:
    dimensions: int
    grid: Grid
    leads: Leads
    total: float  # y'y
    solved: Floats  # V⁻¹ of each lead and then of y, for each h
    v: Floats  # each as a combination of the leads and y
    r: Floats  # likewise
    y_p_y: Floats
    overfit: Floats  # what a flat prior on the best of many SNPs adds to each lead's χ²
    log_evidence: Floats

    def signal_moments(self, rows: slice) -> SignalMoments:
        """The posterior mean and variance of ‖g‖²/σ² in each model, for these values of h."""
        grid, solved = self.grid.part(rows), self.solved[:, rows]
        noise = 1 - grid.h[:, None, None]
        once, twice = solved.transpose(1, 0, 2), grid.solve(solved).transpose(1, 2, 0)
        w2, w3 = noise**2 * (once @ once.transpose(0, 2, 1)), noise**3 * (once @ twice)
        fits = self.v[rows], self.r[rows], self.y_p_y[rows], self.overfit[rows]
        moments = SignalMoments(*_moments(grid.h, grid.variances, w2, w3, *fits, self.total, self.dimensions))
        if rows.start == 0:  # h = 0 and no lead: g is exactly 0
            moments.mean[0, 0] = moments.variance[0, 0] = 0
        return moments

    def mean_residual(self, rows: slice, weights: Floats) -> Floats:
        """The posterior mean of y − g, which is Py = Wr, over the models with these weights."""
        combinations = (weights[:, None] @ self.r[rows])[:, 0] * (1 - self.grid.h[rows, None])
        return np.asarray(np.einsum("hv,vhk->k", combinations, self.solved[:, rows]))


@compiled("f8: f8:: f8::: f8::: f8::: f8::: f8:: f8:: f8 f8")
def _moments(
    h: Floats,
    variances: Floats,
    w2: Floats,
    w3: Floats,
    v: Floats,
    r: Floats,
    y_p_y: Floats,
    overfit: Floats,
    total: float,
    dimensions: float,
) -> tuple[Floats, Floats, Floats, Floats]:
    """`w2` and `w3` have the products of the leads and y under W² and W³.

    Given σ², the mean is y'H²y/σ² + tr H and the variance 4y'H³y/σ² + 2 tr H². The uncertainty of σ² adds
    2(y'H²y/σ²)² / (m − leads) to the variance.
    """

    def product(left: Floats, under: Floats, right: Floats) -> float:
        found = 0.0
        for row in range(len(left)):
            for column in range(len(right)):
                found += left[row] * under[row, column] * right[column]
        return found

    mean, variance = np.empty(y_p_y.shape), np.empty(y_p_y.shape)
    traces_h, traces_h2 = np.empty(y_p_y.shape), np.empty(y_p_y.shape)
    for at in range(len(h)):
        trace_h = trace_h2 = all_overfit = 0.0
        for d in variances[at]:
            shrinkage = 1 - (1 - h[at]) / d  # an eigenvalue of I − W
            trace_h, trace_h2 = trace_h + shrinkage, trace_h2 + shrinkage * shrinkage
        for count in range(y_p_y.shape[1]):
            residual, y_p1_y = r[at, count], y_p_y[at, count]
            y_p2_y, y_p3_y = product(residual, w2[at], residual), product(residual, w3[at], residual)
            for lead in range(count):
                y_p3_y -= product(residual, w2[at], v[at, lead]) ** 2
                overlap = product(v[at, count - 1], w2[at], v[at, lead])
                trace_h2 += 2 * overlap**2
                if lead == count - 1:  # the one that this model adds
                    trace_h, all_overfit = trace_h + overlap, all_overfit + overfit[at, lead]
                    trace_h2 += 2 * (overlap - product(v[at, lead], w3[at], v[at, lead])) - overlap**2
            y_h2_y, y_h3_y = total - 2 * y_p1_y + y_p2_y, total - 3 * (y_p1_y - y_p2_y) - y_p3_y
            freedom = dimensions - count
            precision = freedom / y_p1_y  # the posterior mean of 1/σ²
            signal = max(y_h2_y * precision - all_overfit, 0.0)
            mean[at, count], traces_h[at, count], traces_h2[at, count] = signal + trace_h, trace_h, trace_h2
            variance[at, count] = 2 * signal**2 / freedom + 4 * max(y_h3_y * precision, 0.0) + 2 * trace_h2
    return mean, variance, traces_h, traces_h2


def fit_models(dimensions: int, grid: Grid, leads: Leads, vectors: Floats) -> LeadModels:
    """`vectors` has the leads' directions and then y."""
    m, noise, solved = dimensions, 1 - grid.h[:, None], grid.solve(vectors[:, None])
    v, r, lengths, y_p_y = _gram_schmidt(noise[:, None] * (solved @ vectors.T).transpose(1, 0, 2))
    freedom, odds = np.arange(m, m - len(leads.snps), -1.0), y_p_y[:, :-1] / y_p_y[:, 1:] - 1
    information = leads.lengths * lengths / noise  # on each lead's effect, given the leads before it

    # The evidence is the restricted likelihood without leads, times a Bayes factor for each lead in turn.
    without_leads = -0.5 * (grid.logdets()[:, None] + m * np.log(y_p_y[:, :1] / noise))
    each_lead = log_bayes_factor(odds / (1 + odds), information, freedom) + leads.log_shares
    log_evidence = np.concatenate([without_leads, each_lead], axis=1).cumsum(axis=1)

    # The Cauchy prior's shrinkage, to first order, and the winner's curse.
    chi_squares = (freedom - 1) * odds
    shrinkage = 4 * chi_squares / (1 + PRIORS.lead_scale**2 * information + chi_squares)
    overfit, total = (
        np.minimum(shrinkage + leads.winners_curse, chi_squares),
        float(vectors[-1] @ vectors[-1]),
    )
    return LeadModels(m, grid, leads, total, solved, v, r, y_p_y, overfit, log_evidence)


@compiled("f8:::")
def _gram_schmidt(under_w: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """From the products of the leads and y: the v, the r, the squared length each lead adds, and y'Py."""
    n_values, y = len(under_w), under_w.shape[1] - 1
    v, r = np.zeros((n_values, y, y + 1)), np.zeros((n_values, y + 1, y + 1))
    lengths, y_p_y = np.empty((n_values, y)), np.empty((n_values, y + 1))
    for at in range(n_values):
        left, along = under_w[at].copy(), np.eye(y + 1)  # of what the leads so far leave of each
        r[at, 0, y], y_p_y[at, 0] = 1, left[y, y]
        for lead in range(y):
            lengths[at, lead] = length = left[lead, lead]
            for later in range(lead + 1, y + 1):
                slope = left[lead, later] / length
                for each in range(y + 1):
                    along[later, each] -= slope * along[lead, each]
                    left[later, each] -= slope * left[lead, each]
            for each in range(y + 1):
                v[at, lead, each], r[at, lead + 1, each] = along[lead, each] / sqrt(length), along[y, each]
            y_p_y[at, lead + 1] = max(left[y, y], _LEAST_RESIDUAL * y_p_y[at, 0])
    return v, r, lengths, y_p_y


class Likely(NamedTuple):
    models: LeadModels
    rows: slice  # the values of h that are not negligible
    weights: Floats  # the posterior over those
    log_evidence: float


def likely_models(covariance: Covariance, leads: Leads, y: Floats) -> Likely:
    """`y` is in the covariance's basis."""
    m = covariance.dimensions
    vectors = np.concatenate([covariance.form.rotate(leads.directions), y[None]])
    models = fit_models(m, covariance.grid, leads, vectors)
    weights, log_evidence = _posterior(covariance, models)
    by_h = weights[2:].sum(axis=1)
    if (by_h[1:] + by_h[:-1]).max() > _TOO_NARROW:
        del models
        fine, places = covariance.finer_grid(weights.max(axis=1))
        models = fit_models(m, fine, leads, vectors)
        weights, log_evidence = _posterior(covariance, models, places)
    likely = (weights.max(axis=1) > _NEGLIGIBLE).nonzero()[0]
    rows = slice(likely[0], likely[-1] + 1)
    return Likely(models, rows, weights[rows] / weights[rows].sum(), log_evidence)


def _posterior(
    covariance: Covariance, models: LeadModels, finer_places: Integers | None = None
) -> tuple[Floats, float]:
    refinement = 1 if finer_places is None else REFINEMENT
    prior = _prior_on_grid(covariance.dimensions, refinement, len(models.leads.snps)).copy()
    prior[0, 0] *= _null_factor(covariance.null_se)
    prior = prior if finer_places is None else prior[finer_places]
    weights = prior * np.exp(models.log_evidence - models.log_evidence.max())
    return weights / weights.sum(), float(models.log_evidence.max() + log(weights.sum()))


@lru_cache(maxsize=64)
def _prior_on_grid(dimensions: int, refinement: int, n_leads: int) -> Floats:
    """Only the weight of r² = 0 differs between genes."""
    return model_prior(arcsine_values(dimensions, refinement), n_leads, null_se=1.0)


def _null_factor(null_se: float) -> float:
    """A fixed mass at 0 would hide ever more evidence as the sample grows."""
    return float(min(null_se, 1.0) ** (1 - PRIORS.polygenic_decay))


def model_prior(h: Floats, n_leads: int, null_se: float) -> Floats:
    """For each h, and each number of leads from 0."""
    # The grid is uniform in arcsin √h, so its spacing in h is √(h(1 − h)).
    polygenic = h[1:] ** -PRIORS.polygenic_decay * np.sqrt(h[1:] * (1 - h[1:]))
    polygenic /= polygenic.sum()
    counts = PRIORS.leads * (1 - PRIORS.one_more_lead) * PRIORS.one_more_lead ** np.arange(n_leads)
    prior = np.empty((len(h), n_leads + 1))
    prior[0] = (PRIORS.null_ratio * PRIORS.polygenic * _null_factor(null_se), *(PRIORS.only_leads * counts))
    prior[1:] = polygenic[:, None] * [PRIORS.polygenic, *((1 - PRIORS.only_leads) * counts)]
    return prior
