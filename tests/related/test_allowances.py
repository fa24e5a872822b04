"""What a fitted background changes in the interval, the cross-validation and the decision to fit one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import minimize_scalar

import hdherit
from hdherit.estimators.fitting import run_estimators
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.registry import DEFAULT
from hdherit.model.adjustment import adjust_for
from hdherit.model.trait import prepare_trait
from hdherit.windows.window import window_of_predictors
from tests.finemap.families import sibships
from tests.related import genomes

X, KINSHIP, BACKGROUND = sibships(np.random.default_rng(0), 1, n_families=10, size=12, n_snps=20)
TRAIT = BACKGROUND[0] + 2 * X[:, 7]
LEFT = null_space(np.ones((1, len(X))))


def with_mean_of_1(kernel):
    adjusted = LEFT.T @ kernel @ LEFT
    return adjusted * len(adjusted) / np.trace(adjusted)


def dense_noise_level_variance(fit):
    """The relative variance of background plus noise, beyond what it would be with their ratio known."""
    standardized = (X - X.mean(axis=0)) / X.std(axis=0)
    kernels = [with_mean_of_1(each) for each in (standardized @ standardized.T, KINSHIP, np.eye(len(X)))]
    shares = np.array([fit.r2_mle, fit.r2_background, 1 - fit.r2_mle - fit.r2_background])
    solved = np.linalg.solve(np.tensordot(shares, kernels, 1), np.array(kernels))
    information = np.einsum("aij,bji->ab", solved, solved) / 2
    total = shares[1:].sum()
    with_ratio = np.array([[1, 0, 0], [0, *shares[1:] / total]])
    known = np.linalg.inv(with_ratio @ information @ with_ratio.T)[1, 1]
    return (np.linalg.inv(information)[1:, 1:].sum() - known) / total**2


def test_the_realized_interval_gains_the_uncertainty_of_the_background():
    adjustment = adjust_for(np.empty((len(X), 0)), kinship=KINSHIP)
    window = window_of_predictors(X.T.astype(float), adjustment)
    gene = model_gene(window, prepare_trait(TRAIT, adjustment, "none"), GeneContext())
    as_if_known = replace(gene, background=replace(gene.background, noise_level_se=0.0))
    squared_margins = []
    for each in (gene, as_if_known):
        row = run_estimators(each, [DEFAULT["realized"]]).row
        median, high = (np.sqrt(r2 / (1 - r2)) for r2 in (row["r2_realized"], row["ci_realized_high"]))
        squared_margins.append((high / median - 1) ** 2)
    expected = 1.96**2 * dense_noise_level_variance(hdherit.fit(X, TRAIT, kinship=KINSHIP)) / 4
    assert expected > 0.1 * squared_margins[1]
    assert squared_margins[0] - squared_margins[1] == pytest.approx(expected, rel=0.02)


def test_the_cross_validation_test_divides_out_the_background_as_fitted_without_a_cis_term(monkeypatch):
    eigenvalues, vectors = np.linalg.eigh(with_mean_of_1(KINSHIP))
    trait = TRAIT + np.random.default_rng(1).normal(size=len(X))
    rotated = trait @ LEFT @ vectors

    def squares(share):
        return rotated**2 / (1 - share + share * eigenvalues)

    def deviance(share):
        return len(rotated) * np.log(squares(share).sum()) + np.log(1 - share + share * eigenvalues).sum()

    def between_families(values):
        return values[-9:].sum() / values.sum()

    tested = []
    monkeypatch.setattr(
        "hdherit.estimators.finemap.data.cv_p_value", lambda response, *_: tested.append(response) or 1.0
    )
    hdherit.finemap(X, trait, kinship=KINSHIP)
    without_cis = minimize_scalar(deviance, bounds=(0, 1), method="bounded").x
    assert between_families(tested[0] ** 2) == pytest.approx(between_families(squares(without_cis)), rel=1e-3)


def test_30_pairs_of_sibs_among_240_samples_are_enough_for_a_background(tmp_path):
    rng = np.random.default_rng(0)
    dosages = genomes.sibships(rng, 210, sibs=2)[np.r_[0:60, 60:420:2]]
    cohort = genomes.study(dosages, genomes.background_traits(rng, dosages, 2))
    decision = genomes.decision(genomes.scan(cohort.write(tmp_path)))
    assert 0.25 < decision["shift"] < 0.7
    assert decision["background"]
