import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

from hdherit.analyses.effects.binary import likelihood_ratio_scale
from hdherit.analyses.effects.logistic_rstar import fit_logistic, fit_null, logistic_test


def run_test(covariates, x, on, level=0.95):
    return logistic_test(fit_null(np.linalg.qr(covariates)[0], on), x, level)


def plain_fit(design, on, offset=0.0):
    """Coefficients, log-likelihood and information from a general-purpose optimizer."""

    def information(b):
        chance = expit(design @ b + offset)
        return design.T @ (design * (chance * (1 - chance))[:, None])

    found = optimize.root(
        lambda b: design.T @ (expit(design @ b + offset) - on),
        np.zeros(design.shape[1]),
        jac=information,
        tol=1e-13,
    ).x
    return found, stats.bernoulli.logpmf(on, expit(design @ found + offset)).sum(), information(found)


def plain_parts(covariates, x, on, psi):
    full, top, information = plain_fit(np.column_stack([covariates, x]), on)
    _, at_psi, nuisance = plain_fit(covariates, on, psi * x)
    r = np.sign(full[-1] - psi) * np.sqrt(2 * (top - at_psi))
    t = (full[-1] - psi) / np.sqrt(np.linalg.inv(information)[-1, -1])
    ratio = np.linalg.det(information[:-1, :-1]) / np.linalg.det(nuisance)
    return r, np.log(np.sqrt(ratio)) / r, np.log(t / r) / r


def cohort(seed, effect, n=150, k=15):
    rng = np.random.default_rng(seed)
    covariates = np.column_stack([np.ones(n), rng.normal(size=(n, k))])
    x = rng.binomial(2, 0.3, n).astype(float)
    on = (rng.random(n) < expit(effect * x + 0.5 * covariates[:, 1] - 0.5)).astype(float)
    return covariates, x, on


@pytest.mark.parametrize(("kappa", "alpha"), [(0.1, 1.11307), (0.2, 1.26845), (0.3, 1.51548), (0.4, 2.04546)])
def test_likelihood_ratio_scale_has_its_known_values(kappa, alpha):
    assert likelihood_ratio_scale(kappa) == pytest.approx(alpha, abs=5e-6)


def test_likelihood_ratio_scale_rises_from_one_and_ends_at_a_half():
    scales = [likelihood_ratio_scale(kappa) for kappa in (1e-5, 0.45, 0.49, 0.4999)]
    assert scales[0] == pytest.approx(1, abs=1e-4)
    assert scales == sorted(scales)
    assert np.isnan([likelihood_ratio_scale(0.5), likelihood_ratio_scale(0.8)]).all()


def test_r_is_too_liberal_with_60_coefficients_and_r_star_is_not():
    rng = np.random.default_rng(0)
    tests = []
    for _ in range(1500):
        X = rng.normal(size=(200, 60))
        tests.append(run_test(X[:, 1:], X[:, 0], rng.integers(0, 2, 200).astype(float)))
    tests = [test for test in tests if test.status == "ok"]
    assert len(tests) > 1490
    r = np.array([test.r for test in tests])
    three_errors = 3 * np.sqrt(0.05 * 0.95 / len(tests))
    assert np.mean(np.abs(r) > 1.96) > 0.085
    assert np.mean([test.p_value < 0.05 for test in tests]) == pytest.approx(0.05, abs=three_errors)
    assert np.mean(r**2 / likelihood_ratio_scale(0.3) > 3.841) == pytest.approx(0.05, abs=three_errors)


@pytest.mark.parametrize(
    ("seed", "effect", "level"), [(0, 0, 0.95), (1, 1, 0.95), (2, -2, 0.8), (3, 3, 0.999)]
)
def test_statistics_and_interval_match_a_plain_version(seed, effect, level):
    data = cohort(seed, effect)
    test = run_test(*data, level)
    assert (test.r, test.r_np, test.r_inf) == pytest.approx(plain_parts(*data, 0), abs=1e-5)
    assert test.p_value == pytest.approx(2 * stats.norm.sf(abs(test.r + test.r_np + test.r_inf)))
    z = stats.norm.ppf((1 + level) / 2)
    reached = [sum(plain_parts(*data, psi)) for psi in (test.ci_low, test.estimate, test.ci_high)]
    assert reached == pytest.approx([z, 0, -z], abs=1e-4)


def test_r_star_is_close_to_the_exact_conditional_test_of_a_two_by_two_table():
    x = np.repeat([1.0, 1, 0, 0], [22, 8, 25, 35])
    on = np.repeat([1.0, 0, 1, 0], [22, 8, 25, 35])
    test = run_test(np.ones((90, 1)), x, on)
    # Counts are discrete: compare midway between the tails with and without the observed table, where
    # the saddle-point formula for a lattice has 2 sinh(ψ̂/2) in place of ψ̂.
    exact = stats.norm.isf(stats.hypergeom(90, 47, 30).sf([21, 22])).mean()
    lattice = np.log(2 * np.sinh(test.estimate_mle / 2) / test.estimate_mle) / test.r
    assert test.r_star + lattice == pytest.approx(exact, abs=0.003)
    assert test.estimate_mle == pytest.approx(np.log(22 * 35 / (8 * 25)))
    assert test.se_mle == pytest.approx(np.sqrt(1 / 22 + 1 / 8 + 1 / 25 + 1 / 35))


def test_r_star_passes_smoothly_through_r_equal_to_zero():
    covariates, x, on = cohort(4, 0)
    miss = on - expit(covariates @ plain_fit(covariates, on)[0])
    # With a score of 0 the estimate is exactly 0; adding some of `miss` moves it.
    level = x - miss * (x @ miss) / (miss @ miss)
    shifts = np.array([-4e-3, -2e-3, -1e-3, -1e-5, -1e-9, 0, 1e-12, 1e-7, 1e-4, 2e-3, 3e-3, 4e-3])
    tests = [run_test(covariates, level + shift * miss, on) for shift in shifts]
    r, r_star = np.array([(test.r, test.r_star) for test in tests]).T
    assert r[0] < -0.025 < 0.025 < r[-1]
    assert r_star == pytest.approx(np.polyval(np.polyfit(shifts, r_star, 2), shifts), abs=1e-5)


def is_separated(design, on):
    """By linear programming: is there a direction that fits some samples better and none worse?"""
    signed = design * (2 * on - 1)[:, None]
    best = optimize.linprog(-signed.sum(axis=0), A_ub=-signed, b_ub=np.zeros(len(on)), bounds=(-1, 1))
    return -best.fun > 1e-7


def test_separation_agrees_with_linear_programming():
    rng = np.random.default_rng(0)
    separated = 0
    for _ in range(300):
        n = rng.integers(20, 60)
        rare = np.arange(n) < rng.integers(1, 8)
        design = np.column_stack([np.ones(n), rng.normal(size=(n, rng.integers(0, n // 2))), rare])
        on = (rng.random(n) < expit(design[:, 1])).astype(float)
        expected = is_separated(design, on)
        assert (fit_logistic(design, on, np.zeros(design.shape[1])) is None) == expected
        separated += expected
    assert 60 < separated < 240


def test_an_outlying_covariate_is_not_taken_for_separation():
    covariates, x, on = cohort(5, 1)
    covariates[on.argmax(), 1] = 1e4
    assert run_test(covariates, x, on).status == "ok"


def test_a_snp_whose_carriers_are_all_on_gives_a_status_and_no_number():
    covariates, x, on = cohort(6, 0)
    test = run_test(covariates, on * (x == 2), on)
    assert test.status == "separated_by_snp"
    assert np.isnan([test.estimate, test.ci_low, test.p_value, test.r, test.estimate_mle]).all()


def test_the_interval_leaves_out_zero_exactly_when_the_test_rejects_even_near_separation():
    checked = 0
    for seed in range(150):
        covariates, x, on = cohort(seed, 2, n=50, k=12)
        null = fit_null(np.linalg.qr(covariates)[0], on)
        if null and (test := logistic_test(null, x)).status == "ok":
            assert (test.p_value < 0.05) == (test.ci_low > 0 or test.ci_high < 0)
            assert test.p_value > 0.05 or np.sign(test.estimate) == np.sign(test.estimate_mle)
            checked += 1
    assert checked > 50
