"""Prediction and credible sets on GEUVADIS."""

import subprocess
import sys

import numpy as np

import hdherit
from hdherit.windows.imputation import from_proxies
from tests.core.cohorts import read_bed
from tests.support import ROOT, as_arguments


def test_the_weights_predict_better_than_susie_and_the_sparse_model_keeps_that(test_data):
    data, expected = test_data / "data" / "geuvadis_chr22", test_data / "expected"
    files = {
        "bfile": data / "genotypes",
        "expression": data / "expression.bed.gz",
        "covariates": data / "covariates.txt.gz",
        "others": expected / "geuvadis_prediction.tsv",
        "folds": expected / "geuvadis_folds.tsv",
    }
    command = [sys.executable, ROOT / "benchmarks" / "finemap_prediction.py", *as_arguments(files)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count(": met")) == (0, 2), done.stdout + done.stderr


def test_sets_hold_a_causal_snp_and_null_traits_have_none():
    dosages, positions = read_bed()
    rng, held, on_null = np.random.default_rng(0), [], []
    for n_causal in [0, 1, 2, 5] * 60:
        inside = slice(first := rng.integers(len(positions) - 300), first + 300)
        X, causal = dosages[:, inside], rng.choice(300, n_causal, replace=False)
        y = X[:, causal] / X[:, causal].std(axis=0) @ rng.normal(0, 0.4, n_causal) + rng.normal(size=len(X))
        sets = hdherit.finemap(X, y, positions=positions[inside], folds=False).credible_sets
        held += [np.isin(causal, members).any() for members in sets]
        on_null += [bool(sets)] * (n_causal == 0)
    assert len(held) > 180
    assert np.mean(held) >= 0.93
    assert np.mean(on_null) <= 0.03


def test_sets_hold_the_causal_snp_when_calls_are_missing():
    """Filled with the mean, about a third would not."""
    dosages, positions = read_bed()
    rng, held = np.random.default_rng(1), []
    for _ in range(80):
        inside = slice(first := rng.integers(len(positions) - 200), first + 200)
        X, causal = dosages[:, inside].astype(float), rng.integers(200)
        y = 0.7 * X[:, causal] / X[:, causal].std() + rng.normal(size=len(X))
        X[rng.random(X.shape) < 0.05] = np.nan
        held += [causal in members for members in hdherit.finemap(X, y, folds=False).credible_sets]
    assert len(held) >= 78
    assert np.mean(held) >= 0.93


def test_gaps_are_filled_from_copies_and_proxies():
    rng = np.random.default_rng(2)
    snp, alone = rng.binomial(2, 0.4, (2, 400)).astype(float)
    values = np.array([snp, alone, 2 - snp, np.where(rng.random(400) < 0.2, alone, snp)])
    gaps = np.zeros(values.shape, bool)
    gaps[0, :20], gaps[2, 10:30] = True, True
    means = np.ma.masked_array(values, gaps).mean(axis=1).data[:, None]
    filled = from_proxies((values - means) * ~gaps, gaps) + means
    by_proxy = np.polyval(np.polyfit(values[3, 20:], snp[20:], 1), values[3, 10:20])
    np.testing.assert_allclose(filled[0], [*snp[:10], *by_proxy, *snp[20:]], atol=1e-9)
    np.testing.assert_allclose(filled[2, 20:], values[2, 20:], atol=1e-9)
