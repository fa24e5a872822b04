"""Which intervals `effects` withholds."""

from itertools import product

import numpy as np
import pytest

from hdherit.analyses.effects.battey_reid import UNFOUND_CHANCE, expected_bias, orthogonalize, unfound_bias
from hdherit.analyses.effects.linear import snp_columns
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.model.adjustment import adjust_for
from hdherit.model.trait import prepare_trait
from hdherit.windows.window import window_of_predictors
from tests.core.cohorts import read_bed


def test_the_expected_bias_is_that_of_every_placing_of_the_effects():
    rng = np.random.default_rng(0)
    X, sizes = rng.normal(size=(5, 8)), rng.normal(size=(2, 8))
    places, polygenic = rng.dirichlet(np.ones(8), size=2) * [[1], [0.6]], rng.normal(0, 0.1, 8)
    q = np.linalg.solve(np.eye(5) + X @ X.T, X)
    theta = q.T @ X / np.diag(q.T @ X)[:, None] - np.eye(8)
    # The second effect may be absent.
    options = [list(zip(places[effect], np.diag(sizes[effect]), strict=True)) for effect in (0, 1)]
    options[1].append((0.4, np.zeros(8)))
    expected = sum(p * r * (theta @ (a + b + polygenic)) ** 2 for (p, a), (r, b) in product(*options))
    means = places * sizes
    found = expected_bias(orthogonalize(X, 1), places, means, means.sum(axis=0) + polygenic)
    assert found == pytest.approx(np.sqrt(expected))


def test_the_bias_from_an_unfound_effect_is_that_of_least_squares_on_the_closest_column():
    rng = np.random.default_rng(0)
    X, y, found = rng.normal(size=(5, 8)), rng.normal(size=5), rng.normal(size=8)
    q = np.linalg.solve(np.eye(5) + X @ X.T, X)
    theta = np.abs(q.T @ X / np.diag(q.T @ X)[:, None] - np.eye(8))
    expected = []
    for row in theta:
        closest = X[:, [row.argmax()]]
        size, variance = np.linalg.lstsq(closest, y - X @ found, rcond=None)[0].item(), 2 / np.sum(closest**2)
        expected.append(UNFOUND_CHANCE * row.max() ** 2 * (size**2 + variance))
    assert unfound_bias(orthogonalize(X, 1), y, found, 2) == pytest.approx(np.sqrt(expected))


def test_the_copy_of_a_snp_whose_effect_is_too_weak_to_be_found_has_no_interval():
    rng, adjustment = np.random.default_rng(0), adjust_for(np.empty((300, 0)))
    counts = rng.binomial(2, 0.3, (2000, 300)).astype(float)
    counts[1] = counts[0]
    window = window_of_predictors(counts, adjustment)
    causal, noise = window.centred[0] / np.linalg.norm(window.centred[0]), rng.normal(size=300)
    values = noise + (2.5 - noise @ causal) * causal  # a z of 2.5
    gene = model_gene(window, prepare_trait(values, adjustment, "none"), GeneContext())
    fitted = orthogonalize(adjustment.apply(window.centred).T, 1)
    columns = snp_columns(gene, fitted, np.ones(len(counts), dtype=bool), 1.0)
    assert columns["pip"][0] < 0.01
    assert columns["estimate"][1] > 1.96 * np.sqrt(fitted.variance_factors[1]), "its interval would miss 0"
    assert columns["status"][1] == "biased_by_ld"
    assert columns["status"].count("ok") > len(counts) / 2


def test_the_intervals_that_are_given_cover_in_tight_ld_with_a_causal_snp():
    rng = np.random.default_rng(0)
    adjustment = adjust_for(np.empty((358, 0)))
    window = window_of_predictors(np.ascontiguousarray(read_bed()[0][:, 3000:4500:2].T), adjustment)
    snps = adjustment.apply(window.centred)
    fitted, unit = orthogonalize(snps.T, 1), snps / np.linalg.norm(snps, axis=1, keepdims=True)
    held, given = [], []
    for causal in rng.choice(len(snps), 200):
        values = window.centred[causal] / window.variants.sd[causal] + rng.normal(size=358)
        gene = model_gene(window, prepare_trait(values, adjustment, "none"), GeneContext())
        columns = snp_columns(gene, fitted, np.ones(len(snps), dtype=bool), 1.0)
        tight = ((unit @ unit[causal]) ** 2 >= 0.8) & (np.arange(len(snps)) != causal)
        held.append((np.abs(columns["estimate"]) < 1.96 * np.sqrt(fitted.variance_factors))[tight])
        given.append(~np.isnan(columns["ci_low"][tight]))
    held, given = np.concatenate(held), np.concatenate(given)
    assert held.mean() < 0.9, "with every interval given, the limit below must fail"
    assert given.sum() > 300
    assert held[given].mean() >= 0.92
