from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from hdherit.analyses.effects.model_sets import confidence_set


def centred_set(X, y, seed=0):
    basis = np.full((len(y), 1), len(y) ** -0.5)
    return confidence_set(X - X.mean(axis=0), y - y.mean(), basis, np.random.default_rng(seed))


def test_few_variables_give_the_set_of_plain_f_tests_even_if_they_are_dependent():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 7))
    X[:, 6] = X[:, 0] + X[:, 1]
    y = X[:, 0] - 0.6 * X[:, 2] + rng.normal(size=80)

    def fit(columns):
        design = np.column_stack([np.ones(80), X[:, list(columns)]])
        coefficients, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-10)
        return np.sum((y - design @ coefficients) ** 2), 80 - rank

    full, full_df = fit(range(7))
    expected = {}
    for model in (model for size in range(6) for model in combinations(range(7), size)):
        residual, df = fit(model)
        p = stats.f.sf((residual - full) / (df - full_df) / (full / full_df), df - full_df, full_df)
        if p >= 0.01:
            expected[model] = p
    found = centred_set(X, y)
    assert dict(zip(found.models, found.p_values, strict=True)) == pytest.approx(expected)
    assert found.tested == 120 > len(expected) > 5
    assert found.shares() == pytest.approx([np.mean([j in model for model in expected]) for j in range(7)])


def test_the_true_model_has_a_uniform_p_value_after_selection():
    # Choosing and testing on the same data would reject the empty model nearly every time.
    rng = np.random.default_rng(1)
    X = rng.normal(size=(100, 300))
    sets = [centred_set(X, rng.normal(size=100), seed) for seed in range(60)]
    p_values = [found.p_values[0] if found.models[:1] == [()] else 0 for found in sets]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_strong_signals_among_thousands_are_in_every_model():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(250, 4000))
    true = (17, 1900, 3999)
    found = centred_set(X, X[:, true].sum(axis=1) + rng.normal(size=250))
    assert len(found.candidates) == 20
    assert found.models[0] == true
    assert tuple(found.candidates[found.shares() == 1]) == true


def test_the_cube_finds_a_variable_that_has_no_marginal_correlation():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(400, 200))
    X[:, 1:60] = X[:, :1] + 0.3 * X[:, 1:60]
    X[:, 100] += X[:, 0]
    y = 2 * X[:, 0] - X[:, 100] + 0.3 * rng.normal(size=400)
    assert abs(np.corrcoef(X[:, 100], y)[0, 1]) < 0.15
    assert 100 in centred_set(X, y).candidates


def test_more_signals_than_a_model_may_hold_give_an_empty_set():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(200, 8))
    found = centred_set(X, X.sum(axis=1) + rng.normal(size=200))
    assert found.models == []
    assert np.isnan(found.shares()).all()


def test_a_response_without_noise_keeps_its_own_model():
    X = np.random.default_rng(5).normal(size=(100, 50))
    found = centred_set(X, X[:, 7])
    assert found.models[0] == (7,)
    assert all(7 in model for model in found.models)
