import csv
import tracemalloc

import numpy as np
import pytest

import hdherit
from hdherit.analyses.effects import battey_reid
from hdherit.analyses.effects.battey_reid import orthogonalize
from tests import support

# Variable (from 1) and estimate, on the riboflavin slide of Reid's 2021 talk.
SLIDE = {
    1516: 0.343, 2564: -1.481, 1503: -0.325, 2138: -0.062, 4008: -0.366, 4002: -0.505, 1639: -0.406,
    1603: -1.048, 403: 0.902, 3291: -0.640, 978: -0.259, 3808: 0.677, 1069: -0.398, 3514: 1.373,
    1436: -0.463, 1278: 0.147,
}  # fmt: skip


def one_solve_a_column(X, delta):
    """The definition: each column's q as a row, scaled so that q'x_j = 1."""
    rows = []
    for j, x in enumerate(X.T):
        others = np.delete(X, j, axis=1)
        q = np.linalg.solve(delta * np.eye(len(X)) + others @ others.T, x)
        rows.append(q / (q @ x))
    return np.array(rows)


def test_riboflavin_estimates_match_the_slide(test_data):
    data = np.loadtxt(test_data / "data" / "riboflavin" / "riboflavin.tsv.gz", skiprows=1)
    found = hdherit.effect_intervals(data[:, 1:], data[:, 0])
    assert found.estimate[np.array(list(SLIDE)) - 1] == pytest.approx(list(SLIDE.values()), abs=0.002)


@pytest.mark.parametrize(("p", "delta"), [(1, 1), (12, 1), (39, 0.1), (90, 1), (90, 50)])
def test_intervals_match_the_definition_with_covariates(p, delta):
    rng = np.random.default_rng(p)
    X, y, covariates = rng.normal(3, 2, (40, p)), rng.normal(5, 1, 40), rng.normal(size=(40, 3))
    design = np.column_stack([np.ones(40), covariates])
    residual = np.eye(40) - design @ np.linalg.pinv(design)
    q = one_solve_a_column(residual @ X, delta)
    found = hdherit.effect_intervals(X, y, delta, covariates=covariates, sigma2=4, level=0.9)
    se = 2 * np.linalg.norm(q, axis=1)
    assert found.estimate == pytest.approx(q @ y)
    assert found.se == pytest.approx(se)
    assert np.array([found.low, found.high]) == pytest.approx(
        q @ y + np.outer([-1.6448536, 1.6448536], se), abs=1e-6
    )


def test_a_tiny_delta_gives_least_squares_when_there_are_few_columns():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 6)), rng.normal(size=50)
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(50)]), y, rcond=None)[0][:6]
    assert hdherit.effect_intervals(X, y, delta=1e-9).estimate == pytest.approx(expected)


def test_the_residual_variance_is_that_of_fit():
    rng = np.random.default_rng(1)
    X = rng.binomial(2, rng.uniform(0.1, 0.5, 150), (200, 150))
    y = X[:, 3] + rng.normal(size=200)
    assert hdherit.effect_intervals(X, y).sigma2 == pytest.approx(hdherit.fit(X, y).sigma2)


def test_a_residual_variance_fitted_as_zero_does_not_give_intervals_of_no_length():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(40, 400))
    traits = X[:, :1].T + rng.normal(size=(30, 40))
    at_zero = [y for y in traits if hdherit.fit(X, y).sigma2 < 1e-6]
    assert at_zero
    assert min(hdherit.effect_intervals(X, y).sigma2 for y in at_zero) > 0.5


def test_missing_values_and_columns_without_information():
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(60, 30)), rng.normal(size=60)
    X[:, 4], X[7, 9], y[0] = 2, np.nan, np.nan
    given = X.copy()
    found = hdherit.effect_intervals(X, y, covariates=X[:, 5])
    np.testing.assert_array_equal(X, given)
    X[7, 9] = np.nanmean(X[1:, 9])
    rest = np.delete(X[1:], [4, 5], axis=1)
    expected = hdherit.effect_intervals(rest, y[1:], covariates=X[1:, 5])
    assert np.flatnonzero(np.isnan(found.estimate)).tolist() == [4, 5]
    assert np.delete(found.low, [4, 5]) == pytest.approx(expected.low)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"delta": 0}, "delta is a number above 0"),
        ({"sigma2": np.nan}, "sigma2 is a number above 0"),
        ({"level": 95}, "level lies between"),
        ({"X": np.ones((5, 20))}, "X has 5 rows and y has 20"),
        ({"X": np.ones((20, 5))}, "No column of X varies"),
        ({"X": np.full((20, 5), np.inf)}, "finite"),
        ({"X": [["A"]] * 20}, "numbers only"),
        ({"y": np.ones((20, 2))}, "one value for each sample"),
        ({"y": np.ones(20)}, "constant_expression"),
        ({"y": np.full(20, np.nan)}, "No column of X varies"),
    ],
)
def test_bad_arguments_get_a_message(change, message):
    rng = np.random.default_rng(4)
    with pytest.raises(hdherit.InputError, match=message):
        hdherit.effect_intervals(**{"X": rng.normal(size=(20, 5)), "y": rng.normal(size=20)} | change)


@pytest.mark.parametrize(("rows", "columns"), [(256, 2048), (7, 16), (8, 8), (1, 1)])
def test_largest_theta_takes_the_first_of_ties_whatever_the_blocks(monkeypatch, rows, columns):
    monkeypatch.setattr(battey_reid, "_BLOCK_ROWS", rows)
    monkeypatch.setattr(battey_reid, "_BLOCK_COLUMNS", columns)
    rng = np.random.default_rng(5)
    X = rng.normal(size=(20, 35))[:, rng.integers(0, 35, 75)] * rng.choice([-1, 1], 75)
    theta = np.abs(one_solve_a_column(X, 1) @ X)
    np.fill_diagonal(theta, 0)
    fitted = orthogonalize(X, 1)
    closest = fitted.closest_columns
    assert closest.tolist() == (theta > theta.max(axis=1, keepdims=True) - 1e-8).argmax(axis=1).tolist()
    assert np.abs(fitted.theta(np.arange(75), closest)) == pytest.approx(theta.max(axis=1))


def test_largest_theta_never_holds_the_whole_product():
    fitted = orthogonalize(np.random.default_rng(6).normal(size=(20, 8000)), 1)
    tracemalloc.start()
    try:
        _ = fitted.closest_columns
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 8000**2 / 20


def test_reproduce_matches_the_slides_table(tmp_path):
    done = support.hdherit("reproduce", "battey-reid", "--threads", 1, "--out", tmp_path / "new")
    assert done.returncode == 0, done.stderr
    assert "(1.509)" in done.stdout
    with (tmp_path / "new" / "battey_reid.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) == 8 * 5
    for row in rows:
        slides, ours, low, high = (float(row[name]) for name in ("slides", "ours", "ours_min", "ours_max"))
        if row["statistic"] == "median_length":
            assert ours == pytest.approx(slides, rel=0.03)
        else:
            assert low <= slides <= high, row


@pytest.mark.parametrize("scale", [1, 1e-8])
def test_fewer_columns_than_samples_on_any_scales_and_with_a_copy_match_the_definition(scale):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 6)) * [1, 1, 1, 1, 1, scale], rng.normal(size=40)
    X[:, 1] = X[:, 0]
    q = np.linalg.solve(np.eye(40) + X @ X.T, X)
    fitted, along = orthogonalize(X, 1.0), (q * X).sum(axis=0)
    assert fitted.estimates(y) == pytest.approx(y @ q / along, rel=1e-6)
    assert fitted.variance_factors == pytest.approx((q * q).sum(axis=0) / along**2, rel=1e-6)
