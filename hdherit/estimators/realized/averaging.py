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
from functools import cache, lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.estimators.realized.lead_snps import Leads, log_bayes_factor
from hdherit.model.covariance import REFINEMENT, Covariance
from hdherit.model.priors import PRIORS
from hdherit.model.tridiagonal import Grid, arcsine_values

# A trait can be a sum of genotypes; what the leads leave of it is kept above this share.
_LEAST_RESIDUAL = 1e-12
# With more of the posterior than this on two values of h, the grid is refined.
_TOO_NARROW = 0.85
_NEGLIGIBLE = 1e-8


@dataclass(frozen=True)
class SignalMoments:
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
    orthogonalize: Floats  # its rows combine the leads into the v
    effects: Floats  # v'Wy
    information: Floats  # on each lead's effect, given the leads before it
    y_p_y: Floats
    log_evidence: Floats

    def signal_moments(self, rows: slice) -> SignalMoments:
        """The posterior mean and variance of ‖g‖²/σ² in each model, for these values of h.

        Given σ², they are y'H²y/σ² + tr H and 4y'H³y/σ² + 2 tr H². The uncertainty of σ² adds
        2(y'H²y/σ²)² / (m − leads) to the variance.
        """
        grid, n_leads = self.grid.part(rows), len(self.leads.snps)
        included, y_p_y = _included(n_leads), self.y_p_y[rows]
        v, r = slice(0, n_leads), slice(n_leads, None)
        under_w2, own_under_w3 = self._products(grid, rows)
        own_under_w2, squared_with_v = under_w2.diagonal(axis1=1, axis2=2), under_w2[:, :, v] ** 2

        y_p2_y = own_under_w2[:, r]
        y_p3_y = own_under_w3[:, r] - (squared_with_v[:, r] * included).sum(axis=2)
        y_h2_y = self.total - 2 * y_p_y + y_p2_y
        y_h3_y = self.total - 3 * (y_p_y - y_p2_y) - y_p3_y
        shrinkage = 1 - (1 - grid.h[:, None]) / grid.variances  # the eigenvalues of I − W
        trace_h = shrinkage.sum(axis=1)[:, None] + own_under_w2[:, v] @ included.T
        trace_h2 = (
            (shrinkage * shrinkage).sum(axis=1)[:, None]
            + 2 * (own_under_w2 - own_under_w3)[:, v] @ included.T
            + ((included @ squared_with_v[:, v]) * included).sum(axis=2)
        )

        freedom = self.dimensions - np.arange(n_leads + 1.0)
        precision = freedom / y_p_y  # the posterior mean of 1/σ²
        signal = np.maximum(y_h2_y * precision - self._overfit(rows, precision) @ included.T, 0.0)
        mean = signal + trace_h
        variance = 2 * signal * signal / freedom + 4 * np.maximum(y_h3_y * precision, 0.0) + 2 * trace_h2
        if rows.start == 0:  # h = 0 and no lead: g is exactly 0
            mean[0, 0] = variance[0, 0] = 0
        return SignalMoments(mean, variance, trace_h, trace_h2)

    def mean_residual(self, rows: slice, weights: Floats) -> Floats:
        """The posterior mean of y − g, which is Py = Wr, over the models with these weights."""
        held = (weights @ _included(len(self.leads.snps))) * self.effects[rows]
        of_leads = -(held[:, None] @ self.orthogonalize[rows])[:, 0]
        combinations = np.column_stack([of_leads, weights.sum(axis=1)]) * (1 - self.grid.h[rows, None])
        return np.asarray(np.einsum("hv,vhk->k", combinations, self.solved[:, rows]))

    def _products(self, grid: Grid, rows: slice) -> tuple[Floats, Floats]:
        """Among the v and then the r: every a'W²b, and each a'W³a."""
        n_leads, orthogonalize = len(self.leads.snps), self.orthogonalize[rows]
        # Each of them as a combination of the leads and y.
        vectors = np.zeros((len(grid.h), 2 * n_leads + 1, n_leads + 1))
        vectors[:, :n_leads, :-1] = orthogonalize
        vectors[:, n_leads:, :-1] = -(_included(n_leads) * self.effects[rows, None]) @ orthogonalize
        vectors[:, n_leads:, -1] = 1

        noise, solved = 1 - grid.h[:, None], self.solved[:, rows]
        once, twice = solved.transpose(1, 0, 2), grid.solve(solved).transpose(1, 2, 0)
        under_w2 = noise[:, None] ** 2 * (once @ once.transpose(0, 2, 1))
        own_under_w3 = noise**3 * ((vectors @ (once @ twice)) * vectors).sum(axis=2)
        return vectors @ under_w2 @ vectors.transpose(0, 2, 1), own_under_w3

    def _overfit(self, rows: slice, precision: Floats) -> Floats:
        """What a flat prior on the best of many SNPs adds to each lead's χ².

        That is the Cauchy prior's shrinkage, to first order, and the winner's curse.
        """
        chi_squares = self.effects[rows] ** 2 * precision[:, 1:]
        shrinkage = 4 * chi_squares / (1 + PRIORS.lead_scale**2 * self.information[rows] + chi_squares)
        return np.asarray(np.minimum(shrinkage + self.leads.winners_curse, chi_squares))


def fit_models(dimensions: int, grid: Grid, leads: Leads, vectors: Floats, solved: Floats) -> LeadModels:
    """`vectors` has the leads' directions and then y, and `solved` V⁻¹ of each on the grid."""
    m, n_leads = dimensions, len(leads.snps)
    included, noise = _included(n_leads), 1 - grid.h[:, None]
    under_w = noise[:, None] * (solved @ vectors.T).transpose(1, 0, 2)
    cholesky, orthogonalize = _cholesky_and_inverse(under_w[:, :-1, :-1])
    effects = (orthogonalize @ under_w[:, :-1, -1:])[:, :, 0]
    y_w_y = under_w[:, -1, -1:]
    y_p_y = np.maximum(y_w_y - effects**2 @ included.T, _LEAST_RESIDUAL * y_w_y)

    # The evidence is the restricted likelihood without leads, times a Bayes factor for each lead in turn.
    without_leads = -0.5 * (grid.logdets()[:, None] + m * np.log(y_w_y / noise))
    information = leads.lengths * cholesky.diagonal(axis1=1, axis2=2) ** 2 / noise
    explained = np.minimum(1 - y_p_y[:, 1:] / y_p_y[:, :-1], 1 - _LEAST_RESIDUAL)
    each_lead = log_bayes_factor(explained, information, np.arange(m, m - n_leads, -1.0)) + leads.log_shares
    log_evidence = without_leads + each_lead @ included.T
    total = float(vectors[-1] @ vectors[-1])
    return LeadModels(m, grid, leads, total, solved, orthogonalize, effects, information, y_p_y, log_evidence)


def _cholesky_and_inverse(matrices: Floats) -> tuple[Floats, Floats]:
    if matrices.shape[1] == 1:  # most genes have one candidate, and LAPACK would be called for each number
        return (roots := np.sqrt(matrices)), 1 / roots
    cholesky = np.asarray(np.linalg.cholesky(matrices), dtype=np.float64)
    return cholesky, np.asarray(np.linalg.inv(cholesky))


@cache
def _included(n_leads: int) -> Floats:
    """Models × leads: 1 where the model has the lead."""
    return np.tri(n_leads + 1, n_leads, -1)


class Likely(NamedTuple):
    models: LeadModels
    rows: slice  # the values of h that are not negligible
    weights: Floats  # the posterior over those
    log_evidence: float


def likely_models(covariance: Covariance, leads: Leads, y: Floats, solved_on_grid: Floats) -> Likely:
    """`y` is in the covariance's basis."""
    m = covariance.dimensions
    vectors = np.concatenate([covariance.form.rotate(leads.directions), y[None]])
    solved = np.concatenate([covariance.grid.solve(vectors[:-1, None]), solved_on_grid[None]])
    models = fit_models(m, covariance.grid, leads, vectors, solved)
    weights, log_evidence = _posterior(covariance, models)
    by_h = weights[2:].sum(axis=1)
    if (by_h[1:] + by_h[:-1]).max() > _TOO_NARROW:
        del models, solved
        fine, places = covariance.finer_grid(weights.max(axis=1))
        models = fit_models(m, fine, leads, vectors, fine.solve(vectors[:, None]))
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
