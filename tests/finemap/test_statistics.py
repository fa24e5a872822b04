"""The posterior, the sets and the cross-validation, on arrays."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import null_space

from hdherit import InputError, finemap
from hdherit.estimators.finemap.cross_validation import Folds, assign_folds, cv_p_value, relatives_apart
from hdherit.estimators.finemap.posterior import credible_sets, fit_posterior
from hdherit.estimators.finemap.regression import HeldOut, Regression
from hdherit.model.adjustment import adjust_for
from hdherit.model.design import Design
from tests.core.cohorts import linked_dosages
from tests.finemap.families import sibships
from tests.finemap.plain import plain_cv_r2, plain_posterior


def small_study(seed, n=70, p=120, effects=(1.0, -0.8), polygenic=0.05):
    rng = np.random.default_rng(seed)
    X = linked_dosages(rng, n, p).astype(float)
    X = X[:, X.std(axis=0) > 0]
    standardized = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    beta = rng.normal(0, polygenic, X.shape[1])
    beta[rng.choice(len(beta), len(effects), replace=False)] += effects
    covariates = rng.normal(size=(n, 4))
    return X, standardized, standardized @ beta + covariates.sum(axis=1) + rng.normal(size=n), covariates


def without_fold(snps, prior, y, directions):
    design = Design.of(snps, np.ones(len(snps)))
    span, fold = design.span(), HeldOut(directions)
    *inside, outside = span.coordinates(snps @ y, y @ y, y)
    regression = Regression(span.snps, prior, np.array(inside), len(y), outside**2)
    return regression.without(fold.within(span), fold.along(y)) if fold.count else regression.rotated()


@pytest.mark.parametrize("p", [25, 120], ids=["fewer SNPs than samples", "more"])
@pytest.mark.parametrize("effects", [(), (1.0,), (1.0, -0.8, 0.7)])
@pytest.mark.parametrize("n_held_out", [0, 15])
def test_the_posterior_is_that_of_dense_matrices_over_the_training_samples(p, effects, n_held_out):
    _, X, y, covariates = small_study(len(effects), p=p, effects=effects)
    prior = np.random.default_rng(0).dirichlet(np.full(X.shape[1], 2))
    left = null_space(np.column_stack([np.ones(len(y)), covariates]).T)
    held_out = np.linalg.qr(left[:n_held_out].T)[0]
    found = fit_posterior(without_fold(X.T @ left, prior, y @ left, held_out))
    pip, weights = plain_posterior(X[n_held_out:], y[n_held_out:], covariates[n_held_out:], prior)
    assert found.pip == pytest.approx(pip, abs=1e-3)
    assert found.weights == pytest.approx(weights, abs=1e-3 * np.abs(weights).max())


def test_cv_r2_is_that_of_refitting_without_each_fold():
    X, _, y, covariates = small_study(1, n=150, p=40)
    folds = np.arange(len(y)) % 5
    found = finemap(X, y, covariates, folds=folds)
    for name, reported in (("weight", found.cv_r2), ("twas_weight", found.twas_cv_r2)):

        def fit(training, name=name):
            return getattr(finemap(X[training], y[training], covariates[training], folds=False), name)

        # A refit also standardizes the genotypes anew.
        assert reported == pytest.approx(plain_cv_r2(X, y, covariates, folds, fit), abs=0.005)


def test_nothing_of_a_held_out_sample_reaches_its_folds_weights():
    _, X, y, covariates = small_study(2)
    left = null_space(np.column_stack([np.ones(len(y)), covariates]).T)
    prior, held_out = np.full(X.shape[1], 1 / X.shape[1]), np.linalg.qr(left[:14].T)[0]

    def weights(values):
        return fit_posterior(without_fold(X.T @ left, prior, values @ left, held_out)).weights

    changed = y + 5 * X[:, 0] * (np.arange(len(y)) < 14)
    assert weights(changed) == pytest.approx(weights(y), abs=1e-5)


def test_cv_p_value_holds_its_size_with_53_covariates_and_no_ld():
    rng = np.random.default_rng(0)
    X, covariates = rng.binomial(2, 0.3, (120, 60)), rng.normal(size=(120, 53))
    traits = rng.normal(size=(300, 120)) + covariates.sum(axis=1)
    p_values = np.array([finemap(X, y, covariates).cv_p_value for y in traits])
    assert np.mean(p_values < 0.05) <= 0.06
    assert np.mean(p_values < 0.25) >= 0.1


def test_cv_p_value_holds_its_size_for_a_linear_predictor_where_the_usual_test_does_not():
    """With many unlinked SNPs, the factor of √2 has least to spare."""
    rng = np.random.default_rng(0)
    adjustment = adjust_for(rng.normal(size=(358, 53)))
    folds = Folds(np.arange(358) % 5).held_out(adjustment)
    snps = adjustment.apply(rng.normal(size=(1000, 358)))
    predictors = np.array([snps.T @ snps @ rest @ rest.T for rest, _ in (fold.rest for fold in folds)])
    p_values = np.array([cv_p_value(y, predictors @ y, folds) for y in rng.normal(size=(2000, 304))])
    assert 0.02 <= np.mean(p_values < 0.05) <= 0.06


def test_relatives_make_neither_sets_nor_accuracy_out_of_a_background():
    rng = np.random.default_rng(0)
    X, kinship, background = sibships(rng, 200)
    found = [finemap(X, y, kinship=kinship) for y in background]
    ignoring = [finemap(X, y) for y in background[:20]]
    assert np.mean([each.cv_p_value < 0.05 for each in ignoring]) > 0.5
    assert np.mean([each.cv_p_value < 0.05 for each in found]) <= 0.06
    assert np.mean([bool(each.credible_sets) for each in found]) <= 0.03


def test_with_a_background_cv_r2_is_a_share_of_all_the_variance():
    rng = np.random.default_rng(1)
    X, kinship, background = sibships(rng, 12)
    genetic = X[:, 7] / X[:, 7].std()
    found = [finemap(X, genetic + y / y.std(), kinship=kinship) for y in background]
    assert np.mean([each.cv_r2 for each in found]) == pytest.approx(0.5, abs=0.05)
    assert np.mean([each.weight[7] for each in found]) == pytest.approx(1 / X[:, 7].std(), rel=0.1)


def test_snps_in_perfect_ld_share_probability_weight_and_set():
    X, _, _, covariates = small_study(3, n=200)
    rng = np.random.default_rng(0)
    causal = rng.binomial(2, 0.4, 200)
    X, y = np.column_stack([causal, X, 2 - causal, causal]), 3 * causal + rng.normal(size=200)
    trio, positions = [0, X.shape[1] - 2, X.shape[1] - 1], 5000 * np.arange(X.shape[1])
    safe = np.arange(X.shape[1]) > 0
    found = finemap(X, y, covariates, positions=positions, gene_span=(0, 10), strand_safe=safe)
    assert found.pip[trio] == pytest.approx(1 / 3, abs=1e-3)
    assert found.weight[trio] == pytest.approx(found.weight[0] * np.array([1, -1, 1]))
    assert 3 * found.weight[0] == pytest.approx(3, rel=0.1)
    assert found.twas_weight[trio] == pytest.approx([0, -1.5, 1.5], rel=0.15)
    assert found.credible_sets[0].tolist() == trio


def test_of_two_snps_that_fit_alike_the_nearer_is_likelier_by_the_prior():
    rng = np.random.default_rng(0)
    first = rng.binomial(2, 0.4, 100).astype(float)
    y = first + rng.normal(size=100)
    # Two samples with one value of the trait exchange genotypes.
    pair = [first.argmin(), first.argmax()]
    y[pair], second = y.mean(), first.copy()
    second[pair] = first[pair[::-1]]
    found = finemap(np.column_stack([first, second]), y, positions=[500, 181_000], gene_span=(0, 1000))
    near = 0.25 / 2 + 0.75 * (1 / 20) / (1 / 20 + 1 / 200)
    prior = np.array([near, 1 - near])
    # One effect is certain, and a second has some chance; both are placed by the prior alone.
    chances = (1 - (1 - found.pip) / (1 - prior)) / prior
    assert chances[0] == pytest.approx(chances[1], abs=0.05)
    assert 0 < chances[0] < 0.3
    assert [each.tolist() for each in found.credible_sets] == [[0, 1]]


def test_units_constant_columns_and_missing_samples_change_nothing_else():
    X, _, y, covariates = small_study(4)
    folds = np.arange(len(y)) % 5
    expected = finemap(X[1:], y[1:], covariates[1:], folds=folds[1:])
    y[0] = np.nan
    found = finemap(np.column_stack([np.ones(len(y)), X / 7]), 1e30 * y, covariates, folds=folds)
    assert found.pip == pytest.approx([0, *expected.pip], abs=1e-4)
    assert found.weight / 7e30 == pytest.approx([0, *expected.weight], abs=1e-4)
    assert [(each - 1).tolist() for each in found.credible_sets] == [
        e.tolist() for e in expected.credible_sets
    ]
    assert (found.cv_r2, found.twas_cv_r2) == pytest.approx((expected.cv_r2, expected.twas_cv_r2), abs=1e-4)


def test_a_trait_without_noise_a_batch_within_a_fold_and_a_snp_among_the_covariates():
    X = np.random.default_rng(0).binomial(2, 0.3, (80, 100))
    folds = np.arange(80) % 5
    covariates = np.column_stack([X[:, 9], np.isin(np.arange(80), [0, 5]), np.arange(80) == 1])
    found = finemap(X, 2.0 * X[:, 3] + X[:, 9], covariates, folds=folds)
    assert [each.tolist() for each in found.credible_sets] == [[3]]
    assert found.weight == pytest.approx(2.0 * (np.arange(100) == 3), abs=1e-3)
    assert found.cv_r2 == pytest.approx(1, abs=1e-4)


def test_a_set_passes_over_unlinked_snps_and_needs_95_percent():
    snps = np.array([[1, 0, 0], [1, 0.2, 0], [0, 0, 1], [-1, 0.3, 0], [0, 1, 0]])
    data = Regression(snps, np.full(5, 0.2), np.ones(3)).rotated()

    def sets(*places, polygenic=0):
        return [each.tolist() for each in credible_sets(np.array(places), data, polygenic)]

    assert sets([0.6, 0.33, 0.04, 0.03, 0]) == [[0, 1, 3]]
    assert sets([0.6, 0.36, 0.01, 0.03, 0]) == [[0, 1]]
    assert sets([0.6, 0.36, 0.01, 0.03, 0], polygenic=1) == [[0, 1, 3]]
    assert sets([0.6, 0.33, 0.06, 0.01, 0]) == []
    assert sets([0.6, 0.4, 0, 0, 0], [0.5, 0.5, 0, 0, 0], [0, 0, 0, 0.03, 0.97]) == [[4], [0, 1]]


def test_families_stay_in_one_fold_unless_larger_than_a_fold():
    families = np.random.default_rng(0).permutation(np.repeat(np.arange(40), np.arange(40) % 4 + 1))
    kinship = 3 * (0.25 * (families[:, None] == families) + 0.75 * np.eye(100))
    folds = assign_folds(100, kinship, 0)
    assert all(len(set(folds[families == family])) == 1 for family in range(40))
    assert np.bincount(folds).tolist() == [20] * 5
    assert relatives_apart(folds, kinship) == 0 < relatives_apart(assign_folds(100, None, 0), kinship)
    assert (folds != assign_folds(100, kinship, 1)).any()

    twins = np.arange(100) // 2
    everyone = 0.3 + 0.7 * (twins[:, None] == twins)
    folds = assign_folds(100, everyone, 0)
    assert (folds[::2] == folds[1::2]).all()
    assert np.bincount(folds).tolist() == [20] * 5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"positions": [1, 2]}, "one for each column"),
        ({"kinship": np.eye(3)}, "30 × 30"),
        ({"strand_safe": ["a", "b", "c"]}, "True or False for each"),
        ({"folds": 5}, "one label for each sample"),
        ({"folds": ["a"] * 30}, "two different labels"),
        ({"y": np.ones(30)}, "constant_expression"),
        ({"y": np.arange(30) < 3}, "mostly_tied"),
        ({"X": np.ones((30, 3))}, "no_variants"),
    ],
)
def test_bad_arguments_are_refused(changes, message):
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match=message):
        finemap(**{"X": rng.normal(size=(30, 3)), "y": rng.normal(size=30)} | changes)


def test_too_few_samples_for_folds_still_give_weights():
    rng = np.random.default_rng(0)
    found = finemap(rng.normal(size=(12, 30)), rng.normal(size=12))
    assert np.isnan(found.cv_r2)
    assert found.weight.any()


@pytest.mark.parametrize("limit", [300, 2000, 2000 * 20_000 ** (1 / 29), 6000])
def test_no_posterior_jumps_with_the_number_of_samples(limit):
    rng = np.random.default_rng(0)
    snps = rng.normal(size=(40, round(limit)))
    y = 4 * snps[3] / limit**0.5 + rng.normal(size=round(limit))
    span = np.linalg.qr(np.vstack([snps, y]).T)[0]
    data = Regression(snps @ span, np.full(40, 1 / 40), y @ span).rotated()
    fewer, more = (fit_posterior(replace(data, dimensions=m)) for m in (limit - 0.01, limit + 0.01))
    assert fewer.polygenic_chance == pytest.approx(more.polygenic_chance, abs=0.001)
    assert fewer.pip == pytest.approx(more.pip, abs=0.001)
