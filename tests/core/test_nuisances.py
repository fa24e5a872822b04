"""What a gene's own corrections do to its estimates."""

from dataclasses import replace

import numpy as np
import pytest

from hdherit.estimators.fit import fit_trait
from hdherit.estimators.prior import GeneContext
from hdherit.model.adjustment import adjust_for
from hdherit.model.nuisances import LevelElsewhere, Nuisances
from hdherit.model.trait import prepare_trait
from hdherit.windows.window import window_of_predictors
from tests.core.cohorts import linked_dosages


def window_of(dosages):
    return window_of_predictors(dosages.T.copy(), adjust_for(np.empty((len(dosages), 0))))


def test_every_part_of_r2_for_mean_is_converted_to_the_whole_variance():
    rng = np.random.default_rng(0)
    dosages = linked_dosages(rng, 100, 300)
    window, y = window_of(dosages), dosages[:, 9] / dosages[:, 9].std() + rng.normal(size=100)
    trait = prepare_trait(y, window.adjustment, "none")
    whole, part = (fit_trait(window, replace(trait, r2_factor=each), GeneContext()) for each in (1, 0.8))
    assert whole.lead_snps
    assert part.r2_for_mean == pytest.approx(0.8 * whole.r2_for_mean)


def test_the_interval_allows_for_a_level_that_one_other_protein_measures():
    rng, n, covered = np.random.default_rng(1), 400, []
    dosages = rng.binomial(2, 0.3, (n, 4)) * 1.0
    window, snp = window_of(dosages), dosages[:, 0] / dosages[:, 0].std(ddof=1)
    for _ in range(200):
        loading, noise, other = rng.normal(size=(3, n))
        y, level = np.sqrt(0.5) * (snp + noise) + loading, loading + other
        nuisances = Nuisances(level=LevelElsewhere(level, np.cov(y, level)[0, 1]))
        trait = prepare_trait(y, window.adjustment, "none", nuisances)
        fit = fit_trait(window, trait, GeneContext())
        covered.append(fit.ci_realized_low < 0.5 < fit.ci_realized_high)
    assert np.mean(covered) >= 0.9
