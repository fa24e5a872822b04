"""Single formulas against closed forms and libraries."""

import numpy as np
import pytest
from scipy import linalg, optimize, stats

import hdherit
from hdherit.estimators.realized.mixture import mixture_quantiles
from hdherit.estimators.roots import find_root
from hdherit.estimators.rstar import LikelihoodRoot
from hdherit.estimators.tests.polygenic import probability_positive
from hdherit.model.adjustment import adjust_for
from hdherit.model.eigenvalues import tridiagonal_eigenvalues
from hdherit.model.ranks import rank_normalize
from hdherit.model.tridiagonal import Tridiagonal
from hdherit.relatedness.kernels import _leading
from hdherit.results.rows import benjamini_hochberg
from hdherit.windows.prepare import prune
from tests.core import dense
from tests.core.cohorts import linked_dosages

TWO_LEVELS = np.repeat([0.0, 4.0], [15, 5]), np.repeat([1.0, 9.0], [15, 5])


@pytest.mark.parametrize(("top", "bottom"), [(1, 9), (1, 300), (1, 20000), (5, 15), (150, 150), (300, 1)])
@pytest.mark.parametrize("tail", [0.999, 0.6, 0.3, 1e-3, 1e-12, 1e-60])
def test_tail_probabilities_match_the_f_distribution(top, bottom, tail):
    ratio = np.exp(optimize.brentq(lambda x: stats.f.sf(np.exp(x), top, bottom) - tail, -30, 400))
    found = probability_positive(np.array([1 / top, -ratio / bottom]), np.array([top, bottom], dtype=float))
    if ratio * top / bottom < 1e13:
        assert found == pytest.approx(tail, rel=1e-6, abs=0)
    else:  # the positive weight is below the rounding error of the negative one
        assert found <= tail * 1.001


def test_a_far_tail_with_every_weight_listed():
    weights = np.append(1.0, np.full(300, -0.5))
    assert probability_positive(weights, np.ones(301)) == pytest.approx(3.0553e-28, rel=1e-4, abs=0)


def test_with_one_snp_the_p_value_is_that_of_regression():
    rng = np.random.default_rng(0)
    x = rng.binomial(2, 0.3, 200)
    for effect in (0, 0.3, 4):
        y = effect * x + rng.normal(size=200)
        assert hdherit.fit(x, y).p_polygenic == pytest.approx(stats.linregress(x, y).pvalue, rel=1e-6, abs=0)


def test_rstar_matches_the_exact_f_case():
    root = LikelihoodRoot.of(*TWO_LEVELS)
    h = np.array([0.2, 0.9])
    assert root.best == pytest.approx(2 / 3)
    assert root.plain(h) == pytest.approx([2.24762, -1.69530], abs=1e-5)
    assert root.modified(h) == pytest.approx([2.30483, -1.52864], abs=1e-5)

    # 9 (1 − h) / (1 + 3h) has the F distribution on 5 and 15 degrees of freedom.
    everywhere = np.concatenate([np.linspace(0, 0.95, 20), 2 / 3 + np.array([-1e-3, -1e-9, 0, 1e-6])])
    exact = stats.norm.isf(stats.f.sf(9 * (1 - everywhere) / (1 + 3 * everywhere), 5, 15))
    assert root.modified(everywhere) == pytest.approx(exact, abs=0.01)
    ratios = 9 / stats.f.ppf([0.975, 0.025], 5, 15)
    interval = root.interval(0.95)
    assert [interval.low, interval.high] == pytest.approx((ratios - 1) / (ratios + 3), abs=0.002)


def test_the_unconstrained_estimate_leaves_the_unit_interval_only_when_the_mle_is_at_an_end():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (40, 400)).astype(float)
    basis, snps = dense.residual_basis(40, np.empty((40, 0))), dense.standardize(X)[0]
    eigenvalues, vectors = np.linalg.eigh(basis.T @ snps @ snps.T @ basis)
    eigenvalues /= eigenvalues.mean()
    grid = np.linspace(-1 / (eigenvalues[-1] - 1), 1 / (1 - eigenvalues[0]), 20001)[1:-1]
    found = []
    for _ in range(30):
        y = snps @ rng.normal(size=400) / 20 + rng.normal(size=40)
        fit, z = hdherit.fit(X, y, also="unconstrained"), vectors.T @ basis.T @ y
        h = fit.extra["r2_unconstrained"]
        assert dense.deviance(h, eigenvalues, z) <= dense.deviance(grid, eigenvalues, z).min() + 1e-9
        if 0 < h < 1:
            assert h == pytest.approx(fit.r2_mle, abs=1e-9)
        found.append(h)
    assert min(found) < 0 < 1 < max(found)


def test_mixture_quantiles_against_noncentral_chi_squares():
    weights, shifts = np.array([0.1, 0.3, 0.6]), np.array([4.0, 90.0])
    found = mixture_quantiles(
        weights, np.append(0, 1 + shifts), np.append(0, 2 + 4 * shifts), [0.05, 0.2, 0.39, 0.9]
    )
    assert found[0] == 0
    assert 0.1 + stats.ncx2.cdf(np.array(found)[1:, None], 1, shifts) @ weights[1:] == pytest.approx(
        [0.2, 0.39, 0.9]
    )


@pytest.mark.parametrize(
    ("weights", "scales", "shifts", "probability"),
    [
        ([0.37, 0.28, 0.35], [16.46, 0.1, 47.31], [0.9, 25.9, 1.7], 0.35),
        ([0.21, 0.28, 0.51], [113.41, 0.06, 2.72], [0.6, 11.9, 0.9], 0.34),
        ([0.22, 0.25, 0.53], [136.08, 0.04, 38.66], [1.7, 19.8, 0.2], 0.29),
    ],
)
def test_mixture_quantiles_where_newtons_steps_can_go_to_and_fro(weights, scales, shifts, probability):
    weights, scales, shifts = map(np.array, (weights, scales, shifts))
    (found,) = mixture_quantiles(weights, scales * (1 + shifts), scales**2 * (2 + 4 * shifts), [probability])
    assert stats.ncx2.cdf(found / scales, 1, shifts) @ weights == pytest.approx(probability, rel=1e-5)


def _tridiagonal_matrices():
    rng = np.random.default_rng(0)
    for order in (1, 2, 3, 9, 40, 300):
        yield rng.normal(size=order), rng.normal(size=order - 1)
        yield np.ones(order), np.zeros(order - 1)
        yield np.zeros(order), np.zeros(order - 1)
        yield np.zeros(order), np.ones(order - 1)
        yield np.abs(np.arange(order) - order // 2) * 1e30, np.full(order - 1, 1e30)  # pairs that nearly tie
        yield np.logspace(0, -16, order), np.logspace(0, -16, order)[1:] * rng.integers(2, size=order - 1)
        snps = linked_dosages(rng, order + 1, max(order // 2, 1))
        form = linalg.hessenberg(snps.T @ snps if snps.shape[1] > len(snps) else snps @ snps.T)
        yield form.diagonal(), form.diagonal(-1)


def test_eigenvalues_against_lapack():
    for diagonal, beside in _tridiagonal_matrices():
        expected = np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside, -1))
        error = 1e-13 * np.abs(expected).max() + 1e-90
        assert tridiagonal_eigenvalues(diagonal, beside) == pytest.approx(expected, rel=0, abs=error)
    assert np.isnan(tridiagonal_eigenvalues(np.array([1, np.nan]), np.ones(1))).all()


def _symmetric_matrices():
    rng = np.random.default_rng(1)
    for order in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 64, 131):
        snps = linked_dosages(rng, order + 1, order + 3)[:order]
        yield snps @ snps.T
        yield np.outer(snps[:, 0], snps[:, 0])
        yield np.ones((order, order))
        yield np.zeros((order, order))
        yield np.diag(np.arange(order) * 1.0)
        yield np.kron(np.eye(2), snps @ snps.T)
        yield snps @ snps.T * np.outer(*[np.logspace(0, -150, order)] * 2)


@pytest.mark.parametrize("by_lapack_above", [0, 1000])
def test_the_tridiagonal_form_gives_its_matrix_back(monkeypatch, by_lapack_above):
    monkeypatch.setattr("hdherit.model.householder.BY_LAPACK_ABOVE", by_lapack_above)
    for matrix in _symmetric_matrices():
        lower = np.asfortranarray(np.where(np.tri(len(matrix)), matrix, np.nan))
        form, identity = Tridiagonal.of(lower, 2.0), np.eye(len(matrix) + 1)
        rotated = form.rotate(identity)
        assert rotated @ rotated.T == pytest.approx(identity, abs=1e-13)
        found, expected = form.rotate_back(form.times(rotated)), np.pad(matrix, (0, 1)) / 2
        assert np.abs(found - expected).max() <= 1e-13 * np.abs(matrix).max()


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize(("n_snps", "n_blocks"), [(2000, 1), (8, 1), (0, 1), (300, 3)])
def test_the_leading_components_of_a_large_kernel(n_snps, n_blocks, precision):
    """Unrelated samples, whose eigenvalues are close, a kernel of low rank, and repeated eigenvalues."""
    snps = np.random.default_rng(0).normal(size=(1050 // n_blocks, n_snps))
    kernel = np.kron(np.eye(n_blocks), snps @ snps.T)
    values, vectors = _leading(kernel.astype(precision), 21)
    expected = np.linalg.eigvalsh(kernel)[::-1][:21]
    assert values == pytest.approx(expected, abs=1e-5 * expected[0])
    assert vectors @ vectors.T == pytest.approx(np.eye(21), abs=1e-4)
    assert np.abs(vectors @ kernel - values[:, None] * vectors).max() <= 1e-5 * expected[0]


def test_rank_normalization_averages_ties():
    values = np.random.default_rng(0).integers(0, 9, 50).astype(float)
    assert rank_normalize(values) == pytest.approx(stats.norm.ppf((stats.rankdata(values) - 0.5) / 50))


def test_q_values_skip_missing_p_values():
    p = np.array([0.01, np.nan, 0.04, 0.04, 0.9, 1e-300])
    q = benjamini_hochberg(p)
    assert np.isnan(q[1])
    assert np.delete(q, 1) == pytest.approx(stats.false_discovery_control(np.delete(p, 1)), abs=0)


def test_the_adjustment_ignores_redundant_and_badly_scaled_covariates():
    clean = np.random.default_rng(0).normal(size=(30, 3))
    messy = np.column_stack(
        [clean * [1e-6, 1, 1e9] + [0, 1e6, 0], np.full(30, 0.1), clean.sum(axis=1), np.zeros(30)]
    )
    basis, expected = adjust_for(messy).apply(np.eye(30)), dense.residual_basis(30, clean)
    assert basis.shape == (30, 26)
    assert basis @ basis.T == pytest.approx(expected @ expected.T, abs=1e-8)
    assert adjust_for(messy).residuals(basis) == pytest.approx(expected @ expected.T, abs=1e-8)


@pytest.mark.parametrize("threshold", [0.3, 0.9])
def test_pruning_is_the_greedy_rule(threshold):
    snps = dense.standardize(linked_dosages(np.random.default_rng(0), 80, 700))[0].T
    correlations, expected = np.abs(np.corrcoef(snps)), []
    for snp in np.random.default_rng(1).permutation(len(snps)):
        if all(correlations[snp, expected] <= threshold + 1e-12):
            expected.append(snp)
    assert prune(snps, threshold, np.random.default_rng(1)).tolist() == sorted(expected)


@pytest.mark.parametrize("function", [np.cos, lambda x: (x - 1.1) ** 9, lambda x: np.tanh(1e6 * (x - 0.3))])
def test_root_finder(function):
    expected = optimize.bisect(function, 0, 2, xtol=1e-15)
    assert find_root(function, 0.0, 2.0, function(0.0), function(2.0)) == pytest.approx(expected, abs=1e-12)
