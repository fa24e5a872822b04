"""The functions on arrays match pandas objects by their labels."""

import numpy as np
import pandas as pd
import pytest

import hdherit
from tests.sumstats.studies import genotypes, t_statistics

RNG = np.random.default_rng(0)
PEOPLE, SNPS = [f"p{at}" for at in range(200)], [f"rs{at}" for at in range(60)]
X = pd.DataFrame(genotypes(RNG, 200, 60), PEOPLE, SNPS)
COVARIATES = pd.DataFrame(RNG.normal(size=(200, 2)), PEOPLE)
Y = X["rs7"] + COVARIATES[0] + RNG.normal(size=200)
KINSHIP = pd.DataFrame(np.kron(np.eye(50), np.full((4, 4), 0.5)) + np.eye(200) / 2, PEOPLE, PEOPLE)
POSITIONS = pd.Series(np.arange(60) * 5000, SNPS)


def shuffled(table, seed, both=False):
    table = table.sample(frac=1, random_state=seed)
    return table.sample(frac=1, random_state=seed + 1, axis=1) if both else table


def plain(**given):
    return {name: each.to_numpy() for name, each in given.items()}


def test_fit_and_finemap_match_every_argument():
    given = {"y": Y, "covariates": COVARIATES, "kinship": KINSHIP, "positions": POSITIONS}
    mapping = {"folds": pd.Series(np.arange(200) // 40, PEOPLE), "strand_safe": POSITIONS % 15000 > 0}
    moved = {name: shuffled(each, len(name), name == "kinship") for name, each in (given | mapping).items()}
    expected = hdherit.fit(X.to_numpy(), **plain(**given), gene_span=1000)
    assert expected.p_value < 1e-6
    assert hdherit.fit(X, **{name: moved[name] for name in given}, gene_span=1000) == expected
    found, expected = hdherit.finemap(X, **moved), hdherit.finemap(X.to_numpy(), **plain(**given, **mapping))
    assert found.cv_r2 == expected.cv_r2
    assert np.array_equal(found.twas_weight, expected.twas_weight)


def test_only_the_samples_that_all_have_are_used_and_ids_may_be_numbers_or_text():
    numbered = X.set_axis(np.arange(1000, 1200))
    y = shuffled(Y.set_axis(numbered.index.astype(str))[20:], 1).astype("Float64")
    found, expected = (
        hdherit.effect_intervals(numbered, y),
        hdherit.effect_intervals(**plain(X=X[20:], y=Y[20:])),
    )
    assert np.array_equal(found.estimate, expected.estimate)


def test_fit_summary_matches_snps_and_the_panel_may_have_more():
    z = pd.Series(t_statistics(X.to_numpy(), Y.to_numpy()), SNPS)[:50]
    expected = hdherit.fit_summary(z.to_numpy(), 200, X.to_numpy()[:, :50], ld="in-sample")
    for ld in {"X": shuffled(X, 0, True)}, {"R": shuffled(X.corr(), 0, True)}:
        found = hdherit.fit_summary(z, 200, **ld, ld="in-sample")
        assert (found.r2_realized, found.lead_snps) == (
            pytest.approx(expected.r2_realized),
            expected.lead_snps,
        )


def test_row_numbers_beside_ids_are_matched_by_position():
    assert hdherit.fit(X.reset_index(drop=True), Y) == hdherit.fit(**plain(X=X, y=Y))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"y": Y.rename({"p1": "p0"})}, "y has the sample 'p0' more than once"),
        (
            {"y": Y.add_prefix("x")},
            "X and y have no sample in common: one has 'p0', 'p1', and the other 'xp0'",
        ),
        ({"y": shuffled(Y, 0), "covariates": COVARIATES.to_numpy()}, "covariates has no IDs to tell"),
        ({"X": X.reset_index(drop=True), "y": shuffled(Y.reset_index(drop=True), 0)}, "X is numbered from 0"),
        ({"positions": POSITIONS[1:]}, "positions lacks the SNP 'rs0' of X"),
    ],
)
def test_what_cannot_be_matched_is_refused(given, cause):
    with pytest.raises(hdherit.InputError, match=cause):
        hdherit.fit(**{"X": X, "y": Y} | given)


def test_a_numbered_category_is_fitted_as_one():
    batch = pd.Series(np.arange(200) % 5, PEOPLE)
    y, with_a_gap = Y + 3 * (batch == 2), batch.where(batch.index != "p3").astype("category")
    indicators = np.column_stack([COVARIATES, pd.get_dummies(batch).to_numpy()[:, 1:]])
    expected = hdherit.fit(X.to_numpy(), y.where(y.index != "p3").to_numpy(), indicators)
    assert hdherit.fit(X, y, COVARIATES.assign(batch=with_a_gap)).r2_realized == pytest.approx(
        expected.r2_realized
    )
