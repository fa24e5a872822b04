"""A gene made from X'X, X'y, y'y and m alone, and the prior over SNPs."""

from dataclasses import replace

import numpy as np
import pytest

from hdherit.columns import Column
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.finemap.gene import FineMapper
from hdherit.estimators.fitting import run_estimators
from hdherit.estimators.modelling import gene_of_products, model_gene
from hdherit.estimators.prior import GeneContext, SnpWeights, by_distance
from hdherit.estimators.registry import chosen_estimators
from hdherit.model.adjustment import adjust_for
from hdherit.model.priors import Priors
from hdherit.model.trait import prepare_trait
from hdherit.windows.window import window_of_gram, window_of_predictors
from tests.core.cohorts import linked_dosages

CONTEXT = GeneContext(span=(30_000, 40_000))


def study(n, p):
    rng = np.random.default_rng(n)
    X = linked_dosages(rng, n, p).astype(float)
    X = X[:, X.std(axis=0) > 0]
    X[:, -1] = 2 - X[:, 3]
    y = X[:, 3] / X[:, 3].std() - 0.7 * X[:, 20] / X[:, 20].std() + rng.normal(size=n)
    return X, y, adjust_for(rng.normal(size=(n, 3)))


def gene_of(X, y, adjustment, context=CONTEXT, scale="sample"):
    window = window_of_predictors(X.T.copy(), adjustment, scale, 2000 * np.arange(X.shape[1]))
    return model_gene(window, prepare_trait(y, adjustment, "none"), context)


@pytest.mark.parametrize(("n", "p"), [(80, 300), (400, 60)])
@pytest.mark.parametrize("source", ["LD", "genotypes"])
def test_products_give_what_samples_do(n, p, source):
    X, y, adjustment = study(n, p)
    dense = gene_of(X, y, adjustment)
    dense.window.groups.skewness[:] = dense.window.groups.kurtosis[:] = 0
    snps, response = adjustment.apply((X / X.std(axis=0, ddof=1)).T), adjustment.apply(y)
    window = dense.window
    if source == "LD":
        window = window_of_gram(np.tril(snps @ snps.T), n - 4, positions=window.variants.positions)
    gene = gene_of_products(window, snps @ response, response @ response, CONTEXT)

    estimators = chosen_estimators(["rstar", "ols", "eigenprism", "unconstrained"])
    found, expected = (run_estimators(each, estimators).row for each in (gene, dense))
    assert found.pop("lead_snps") == expected.pop("lead_snps") != ()
    assert found.pop("status") == expected.pop("status")
    for name, value in expected.items():
        if source == "LD" and name.startswith("rare_"):  # LD alone has no frequencies
            continue
        # Only samples show how far the noise is from Gaussian.
        slack = 0.03 if name.startswith("ci_realized") else 0 if name.startswith("p_") else 1e-7
        assert found[name] == pytest.approx(value, rel=1e-6, abs=slack, nan_ok=True), name
    mapped, by_samples = FineMapper(gene), FineMapper(dense)
    assert mapped.pip == pytest.approx(by_samples.pip, abs=2e-3)
    assert mapped.z == pytest.approx(by_samples.z)


def test_log_bayes_factors_and_the_prior_give_back_each_signals_probabilities():
    gene = gene_of(*study(400, 60))
    mapper = FineMapper(gene)
    assert mapper.log_bayes_factors.shape == (2, len(gene.window.variants))
    for number, logs in enumerate(mapper.log_bayes_factors, 1):
        chances, members = gene.prior.fine_mapping * np.exp(logs - logs.max()), mapper.credible_set == number
        assert chances[members].sum() / chances.sum() == pytest.approx(mapper.pip[members].sum(), abs=0.02)


@pytest.mark.parametrize(("n", "p"), [(80, 300), (400, 60)])
def test_kernel_weights_are_a_scaling_of_the_snps(n, p, monkeypatch):
    monkeypatch.setattr("hdherit.estimators.realized.posterior.PRIORS", Priors(even_kernel=1e-30))
    X, y, adjustment = study(n, p)
    weights = np.random.default_rng(0).dirichlet(np.ones(X.shape[1]))
    weights[-1] = weights[3]
    context = replace(CONTEXT, prior=lambda *given: replace(by_distance(*given), kernel=weights))
    found, even = (
        run_estimators(gene_of(X, y, adjustment, each), chosen_estimators()).row
        for each in (context, CONTEXT)
    )
    scaled = gene_of(X / X.std(axis=0) * np.sqrt(weights), y, adjustment, scale="none")
    expected = run_estimators(scaled, chosen_estimators()).row
    assert found["ci_realized_high"] == pytest.approx(expected["ci_realized_high"], abs=1e-7)
    assert found["ci_realized_high"] != pytest.approx(even["ci_realized_high"], abs=1e-5)
    assert found["r2_mle"] == even["r2_mle"]


def test_the_prior_on_leads_moves_nothing_if_even_and_else_breaks_ties():
    X, y, adjustment = study(400, 60)

    def row(weights):
        flat = np.full(X.shape[1], 1 / X.shape[1])
        context = replace(
            CONTEXT, prior=lambda *_: SnpWeights(flat, flat if weights is None else weights, weights)
        )
        return run_estimators(gene_of(X, y, adjustment, context), chosen_estimators()).row

    even, last = np.ones(X.shape[1]), X.shape[1] - 1
    assert row(even / even.sum())["r2_realized"] == pytest.approx(row(None)["r2_realized"])
    even[last] = 2
    assert row(None)["lead_snps"][0] <= 3
    assert row(even / even.sum())["lead_snps"][0] == last


def test_an_estimator_runs_after_those_that_it_needs():
    twice = Estimator("x", (Column("twice", ""),), lambda _, r2_mle: {"twice": 2 * r2_mle}, needs=("r2_mle",))
    row = run_estimators(gene_of(*study(400, 60)), [twice, *chosen_estimators()]).row
    assert row["twice"] == 2 * row["r2_mle"] > 0
