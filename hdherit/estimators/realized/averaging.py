"""The posterior over the number of lead SNPs and the polygenic share h, and its prior."""

from functools import lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.estimators.realized.lead_models import LeadModels, fit_models
from hdherit.estimators.realized.lead_snps import Leads
from hdherit.model.covariance import REFINEMENT, Covariance
from hdherit.model.grid import arcsine_values
from hdherit.model.priors import PRIORS

# With more of the posterior than this on two values of h, the grid is refined.
_TOO_NARROW = 0.85
_NEGLIGIBLE = 1e-8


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
