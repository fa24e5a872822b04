"""The realized r²: pinned on the sample, against two plain versions of its model, and its lead SNPs."""

import csv
from pathlib import Path

import numpy as np
import pytest

import hdherit
from hdherit.analyses.calibration.traits import Scenario, TraitSimulator
from hdherit.estimators.fit import fit_trait
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.model.adjustment import adjust_for
from hdherit.model.trait import prepare_trait
from hdherit.windows.window import window_of_predictors
from tests.core import dense, plain_realized
from tests.core.cohorts import linked_dosages, read_bed
from tests.support import SAMPLE_FILES

COLUMNS = ("ci_realized_low", "r2_realized", "ci_realized_high")


def test_the_sample_gives_the_pinned_table():
    """A change to this table changes numbers in users' papers, and belongs in the changelog."""
    with Path(__file__).with_name("sample_realized.tsv").open() as file:
        pinned = list(csv.DictReader(file, delimiter="\t"))
    rows = hdherit.scan(**SAMPLE_FILES, normalize="rank", threads=1).to_pylist()
    for found, expected in zip(rows, pinned, strict=True):
        assert (found["gene_id"], found["lead_snps"] or "NA") == (expected["gene_id"], expected["lead_snps"])
        assert [found[name] for name in COLUMNS] == pytest.approx(
            [float(expected[name]) for name in COLUMNS], abs=1e-7
        )


def simulated(n, p, effects, seed, noise="normal"):
    """Dosages and a trait, and both after standardizing and taking out the mean."""
    rng = np.random.default_rng([n, p, seed])
    dosages = linked_dosages(rng, n, p)
    X, kept = dense.standardize(dosages)
    y = X[:, rng.choice(len(kept), len(effects), replace=False)] @ np.array(effects) + getattr(rng, noise)(
        size=n
    )
    basis = dense.residual_basis(n, np.empty((n, 0)))
    return dosages[:, kept], y, basis.T @ X, basis.T @ y


@pytest.mark.parametrize("p", [30, 150])
def test_leads_are_those_of_forward_regression(p):
    dosages, values, X, y = simulated(60, p, [2.0, -1.2, 0.9], 0)
    window = window_of_predictors(dosages.T.copy(), adjust_for(np.empty((60, 0))))
    gene = model_gene(window, prepare_trait(values, window.adjustment, "none"), GeneContext())
    leads = window.groups.indices[list(gene.leads.snps)]
    assert len(leads) >= 3
    for step, chosen in enumerate(leads):
        designs = (X[:, [*leads[:step], snp]] for snp in range(X.shape[1]))
        residuals = np.array([np.sum((y - d @ np.linalg.lstsq(d, y, rcond=1e-8)[0]) ** 2) for d in designs])
        assert chosen == np.flatnonzero(residuals <= residuals.min() + 1e-8)[0]


@pytest.mark.parametrize("p", [30, 150])
@pytest.mark.parametrize("effects", [[], [0.5], [2.0, -1.2, 0.9], [0.3] * 20])
@pytest.mark.parametrize("noise", ["normal", "exponential"])
def test_the_fast_algebra_is_the_closed_form(p, effects, noise):
    dosages, values, X, y = simulated(60, p, effects, 0, noise)
    fit = hdherit.fit(dosages, values).columns()
    expected = plain_realized.closed_form(X, y, dense.residual_basis(60, np.empty((60, 0))))
    assert [fit[name] for name in COLUMNS] == pytest.approx(expected, abs=1e-6)


def test_the_closed_form_is_near_the_sampled_posterior():
    differences = []
    for seed, effects in enumerate([[], [0.2], [0.4], [1.0], [0.5, -0.4], [0.2] * 8] * 2):
        _, _, X, y = simulated(150, 10, effects, seed)
        exact = plain_realized.sampled(X, y, np.random.default_rng(seed))
        differences.append(plain_realized.closed_form(X, y) - exact)
    print(f"Largest difference {np.abs(differences).max():.3f}, mean {np.abs(differences).mean():.3f}")
    # The intervals are about 0.2 long.
    assert np.abs(differences).max() < 0.03
    assert np.abs(differences).mean() < 0.01


def test_a_causal_snp_is_named_and_the_first_of_a_tie_wins():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (300, 500)).astype(float)
    X[:, 40], X[:, 400] = 2 - X[:, 77], X[:, 77]
    X[:, 0] = 1  # dropped, and so must not shift the indices
    fit = hdherit.fit(X, 1.5 * X[:, 77] + X[:, 200] + rng.normal(size=300))
    assert fit.lead_snps == (40, 200)


def test_null_genes_reach_zero_and_seldom_have_a_lead():
    X, rng = read_bed()[0][:120, 2000:2400], np.random.default_rng(0)
    fits = [hdherit.fit(X, rng.normal(size=120)) for _ in range(200)]
    assert np.mean([fit.ci_realized_low == 0 for fit in fits]) >= 0.95
    assert np.mean([bool(fit.lead_snps) for fit in fits]) <= 0.03


def test_expression_equal_to_a_genotype():
    X = read_bed()[0][:, :50]
    fit = hdherit.fit(X, X[:, 7])
    assert 0.999 < fit.ci_realized_low <= fit.r2_realized <= fit.ci_realized_high <= 1
    assert abs(np.corrcoef(X[:, 7], X[:, fit.lead_snps[0]])[0, 1]) == pytest.approx(1)


def test_a_lower_level_gives_a_nested_interval():
    X, rng = read_bed()[0][:, :300], np.random.default_rng(0)
    y = X[:, 100] + rng.normal(size=358)
    wide, narrow = hdherit.fit(X, y), hdherit.fit(X, y, level=0.5)
    assert wide.ci_realized_low < narrow.ci_realized_low < wide.r2_realized < narrow.ci_realized_high
    assert narrow.ci_realized_high < wide.ci_realized_high
    assert narrow.r2_realized == pytest.approx(wide.r2_realized)


@pytest.mark.parametrize(("n", "p", "r2"), [(5000, 12, 0.002), (358, 3000, 0.98)])
def test_coverage_of_a_weak_signal_in_a_large_study_and_of_a_very_strong_one(n, p, r2):
    rng, draws = np.random.default_rng(0), 400
    dosages = read_bed()[0][:, :p] if n == 358 else linked_dosages(rng, n, p)
    window = window_of_predictors(dosages.T.copy(), adjust_for(np.empty((n, 0))))
    simulator = TraitSimulator(window, "gaussian")
    traits = (simulator.draw(Scenario(r2, "all"), rng).values for _ in range(draws))
    fits = [
        fit_trait(window, prepare_trait(values, window.adjustment, "none"), GeneContext())
        for values in traits
    ]
    assert np.mean([fit.ci_realized_low <= r2 <= fit.ci_realized_high for fit in fits]) >= 0.92 - np.sqrt(
        0.92 * 0.08 / draws
    )
