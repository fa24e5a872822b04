"""Numbers that are not quantities: batches, and codes for a missing value."""

import numpy as np
import pytest

from hdherit.inputs.tables.covariates import are_codes
from tests.inputs import test_covariates
from tests.inputs.layouts import LAYOUTS
from tests.inputs.tiny import N_SAMPLES, assert_differ, assert_same
from tests.support import SAMPLE_FILES, as_arguments, refusal, succeed


def as_words(codes):
    return np.array([f"code{code}" for code in codes])


@pytest.mark.parametrize("layout", ["GTEx", "FID IID", "eigenvec"])
@pytest.mark.parametrize("codes", [range(1, 21), [101, 102, 205, 310]], ids=["batches", "populations"])
def test_codes_written_as_numbers_are_categories(tiny, layout, codes):
    column = np.random.default_rng(1).choice(list(codes), N_SAMPLES)
    tiny.covariates["x"] = column
    found = tiny.scan(covariates=test_covariates.LAYOUTS[layout](tiny))
    assert tiny.load().preparation["categorical"] == ["x"]
    assert_differ(found, tiny.scan(numeric="x"))
    tiny.covariates["x"] = as_words(column)
    assert_same(found, tiny.scan())


@pytest.mark.parametrize(
    ("name", "levels", "n_samples", "expected"),
    [
        ("SeqBatch", range(301, 330), 75, True),
        ("plate_no", [7, 19, 450], 20, True),
        ("column 3", range(4), 20, True),
        ("AGE", range(20, 71), 800, False),
        ("age_at_death", [20, 30, 40], 800, False),
        ("extraction_day", range(1, 21), 358, True),
        ("days_in_culture", range(1, 21), 358, False),
        ("cells", range(1, 101), 358, False),
        ("ncells", range(10, 90), 900, False),
        ("cells_per_pool", range(200, 500), 358, False),
        ("run_order", range(1, 359), 358, False),
        ("column 3", range(20, 71), 358, False),
        ("column 3", range(101, 126), 200, True),
        ("column 3", range(20190301, 20190326), 200, True),
        ("FC", range(4711, 4736), 200, True),
        ("FC", [117, 342, 905, 230, 518, 777], 24, True),
        ("FC", [n * n for n in range(40, 65)], 200, True),
        ("column 3", range(50, 180, 5), 200, False),
        ("year_of_birth", range(1940, 1990), 358, False),
        ("RNA_prep", range(1, 50, 2), 200, True),
        ("batch", [1, 2.5, 3], 358, False),
    ],
)
def test_what_looks_like_codes(name, levels, n_samples, expected):
    assert are_codes(name, np.resize(np.array(levels, float), n_samples).tolist()) is expected


def test_codes_are_judged_in_the_analysed_samples(tiny):
    """One file of covariates often serves many tissues, each with few of its donors."""
    tiny.covariates["x"] = 30 + np.arange(N_SAMPLES) % 7
    assert tiny.load().preparation["categorical"] == ["x"]
    few = [row[:24] for row in tiny.bed_rows()]
    assert tiny.load(expression=few).covariates.shape == (20, 4)


def test_the_user_overrides_the_reading(tiny):
    rng = np.random.default_rng(2)
    dose, batch = rng.choice(["0.5", "1.1", "1.10"], N_SAMPLES), rng.integers(1, 6, N_SAMPLES)
    tiny.covariates |= {"dose": dose, "batch": batch}
    found = tiny.scan(categorical="DOSE", numeric=("batch", "pc1"))
    tiny.covariates |= {"dose": as_words(dose), "level": tiny.covariates.pop("batch") + 0.5}
    assert_same(found, tiny.scan())
    tiny.covariates["batch"] = tiny.covariates.pop("level")
    tiny.refuses("'batch'", "have decimals", "--categorical")
    tiny.refuses("--categorical", "'dos'", "'dose'", categorical="batch,dos")
    tiny.refuses("both", "'batch'", categorical="batch", numeric="batch")
    tiny.refuses("'dose'", "not a finite number", numeric="dose")
    tiny.covariates["batch"] = np.arange(N_SAMPLES)
    tiny.refuses("'batch'", "too many for categories", "--numeric")


@pytest.mark.parametrize("layout", ["BED", "FID IID", "Parquet BED"])
@pytest.mark.parametrize(("code", "standardize"), [(-9, True), (-9, False), (-999, True)])
def test_a_code_for_missing_expression_is_a_message_until_it_is_named(tiny, layout, code, standardize):
    if standardize:
        tiny.values = (tiny.values - tiny.values.mean(1, keepdims=True)) / tiny.values.std(1, keepdims=True)
    gaps = np.random.default_rng(3).random(tiny.values.shape) < 0.1
    tiny.values[gaps] = np.nan
    expected = tiny.scan()
    tiny.values[gaps] = code
    files = LAYOUTS[layout](tiny)
    tiny.refuses("expression.", f"--missing {code}", **files)
    assert_same(tiny.scan(**files, missing=code), expected)
    assert {row["n_samples"] for row in tiny.scan(**files, missing="none")} == {N_SAMPLES}


def test_a_code_once_in_each_of_several_genes(tiny):
    tiny.values[[0, 2], [5, 9]] = -9
    tiny.refuses("--missing -9")


def test_minus_nine_among_its_like_is_a_value(tiny):
    tiny.genes = [[*tiny.genes[0][:3], f"gene{i}", "+"] for i in range(2000)]
    tiny.values = (3 * np.random.default_rng(4).standard_t(4, (2000, N_SAMPLES))).round(1)
    assert (tiny.values == -9).sum() > 100
    np.testing.assert_array_equal(tiny.load().genes.values, tiny.values)


@pytest.mark.parametrize(
    ("layout", "code", "scale", "count"),
    [("GTEx", -9, 1, 2), ("samples as rows", -9, 40, 6), ("FID IID", -99, 1, 1), ("GTEx", 999, 10, 3)],
)
def test_a_code_for_a_missing_covariate(tiny, layout, code, scale, count):
    tiny.covariates["pc2"] *= scale
    tiny.covariates["pc2"][:count] = code
    rows = test_covariates.LAYOUTS[layout](tiny)
    tiny.refuses("covariates.txt", "'pc2'", f"--missing {code}", covariates=rows)
    found = tiny.scan(covariates=rows, missing=str(code))
    tiny.keep_samples(range(count, N_SAMPLES))
    assert_same(found, tiny.scan())


def test_a_word_for_missing(tiny):
    expression, covariates = tiny.bed_rows(), tiny.covariate_rows()
    expression[1][4], covariates[1][2] = "n.d.", "?"
    tiny.refuses("'?'", "--missing", expression=expression, covariates=covariates)
    found = tiny.scan(expression=expression, covariates=covariates, missing="n.d.,?")
    assert [row["n_samples"] for row in found[:2]] == [N_SAMPLES - 2, N_SAMPLES - 1]


def test_the_options_on_the_command_line():
    run = ["run", *as_arguments(SAMPLE_FILES), "--dry-run"]
    assert "358 analysed" in succeed(*run, "--missing", "-9", "--missing", "-99", "--counts", "no").stderr
    assert "'batch'" in refusal(*run, "--categorical", "batch")
    assert "cis signal" in refusal(*run, "--expression-pcs", "auto")


@pytest.mark.parametrize(("sd", "decimals"), [(0.1, 1), (2, 1), (2, 5)])
def test_a_lone_minus_nine_is_a_message_unless_rounding_could_give_it(tiny, sd, decimals):
    others = np.random.default_rng(0).normal(0, sd, N_SAMPLES - 1)
    tiny.covariates["peer"] = np.append(-9, others.round(decimals))
    if sd < 1 or decimals > 1:
        tiny.refuses("'peer'", "--missing -9")
    else:
        assert len(tiny.load().samples) == N_SAMPLES


@pytest.mark.parametrize(("step", "n_codes"), [(1, 400), (0.5, 200), (0.1, 60), (0.0001, 3)])
def test_minus_nine_among_other_values_is_a_code_if_it_is_too_common(tiny, step, n_codes):
    rng = np.random.default_rng(5)
    tiny.genes = [[*tiny.genes[0][:3], f"gene{i}", "+"] for i in range(50)]
    tiny.values = (np.rint(rng.normal(0, 10, (50, N_SAMPLES)) / step) * step).round(4)
    np.testing.assert_array_equal(tiny.load().genes.values, tiny.values)
    tiny.values.flat[rng.choice(tiny.values.size, n_codes, replace=False)] = -9
    tiny.refuses("--missing -9")
