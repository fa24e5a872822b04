"""Seeded simulations. Limits allow three Monte Carlo standard errors."""

import numpy as np
import pytest
from scipy import stats

from hdherit.estimators.fitting import fit_gene
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.registry import DEFAULT
from hdherit.model.adjustment import adjust_for
from hdherit.model.trait import prepare_trait
from hdherit.windows.window import window_of_predictors
from tests.core.cohorts import read_bed


def fitted(estimator, window, values, normalize):
    trait = prepare_trait(values, window.adjustment, normalize)
    return fit_gene(window, trait, [DEFAULT[estimator]], GeneContext()).row


def margin(rate, draws):
    return 3 * np.sqrt(rate * (1 - rate) / draws)


def test_theorem_2_holds_for_independent_snps_and_fixed_sparse_effects():
    n, p, r2, draws = 300, 100, 0.5, 1500
    rng = np.random.default_rng(0)
    effects = np.where(np.arange(p) < 3, np.sqrt(r2 / (1 - r2) / 3), 0)
    adjustment = adjust_for(np.empty((n, 0)))
    fits = []
    for _ in range(draws):
        snps = (rng.binomial(2, 0.4, (p, n)) - 0.8) / np.sqrt(0.48)
        values = effects @ snps + rng.normal(size=n)
        fits.append(fitted("reml", window_of_predictors(snps, adjustment), values, "none"))
    coverage = np.mean([fit["ci_fe_low"] <= r2 <= fit["ci_fe_high"] for fit in fits])
    se_fe, se_re = np.mean([(fit["se_fe"], fit["se_re"]) for fit in fits], axis=0)
    print(f"Coverage {coverage:.3f}; mean standard errors {se_fe:.4f} (fixed) and {se_re:.4f} (random)")
    assert coverage == pytest.approx(0.95, abs=margin(0.95, draws))
    assert np.std([fit["r2_mle"] for fit in fits]) == pytest.approx(se_fe, rel=3 / np.sqrt(2 * draws))
    assert se_fe < 0.9 * se_re


@pytest.mark.parametrize("n_snps", [60, 3000])
def test_null_p_values_are_uniform_on_real_ld(n_snps):
    rng, draws = np.random.default_rng(n_snps), 4000
    adjustment = adjust_for(rng.normal(size=(358, 10)))
    window = window_of_predictors(read_bed()[0][:, 2000 : 2000 + n_snps].T.copy(), adjustment)
    fits = [fitted("test", window, rng.exponential(size=358), "rank") for _ in range(draws)]
    p_values = np.array([fit["p_polygenic"] for fit in fits])
    assert stats.kstest(p_values, "uniform").pvalue > 0.001
    for level in (0.05, 0.01):
        assert np.mean(p_values <= level) == pytest.approx(level, abs=margin(level, draws))
