"""What the intervals of the mean r² and the mean background allow for."""

import numpy as np
import pytest

import hdherit
from hdherit.results.mean import RARE_COLUMNS, mean_background, mean_r2
from tests.report.tables import saved, table_of
from tests.summary.test_mean import along_a_chromosome, printed
from tests.support import succeed


@pytest.mark.parametrize(("causal", "seems"), [(slice(0, 60), "rarer"), (slice(60, None), "commoner")])
def test_the_interval_holds_the_truth_whatever_the_frequency_of_causal_snps(causal, seems, tmp_path):
    """Rare SNPs stand alone here, and common ones come in blocks of six."""
    rng, rows = np.random.default_rng(0), along_a_chromosome(np.zeros(300))
    for row in rows:
        snps = np.hstack(
            [rng.binomial(2, 0.03, (80, 60)), np.repeat(rng.binomial(2, 0.4, (80, 10)), 6, axis=1)]
        )
        genetic = snps[:, causal] / np.maximum(snps[:, causal].std(axis=0), 0.1) @ rng.normal(size=60)
        fit = hdherit.fit(snps, np.sqrt(0.3) * genetic / genetic.std() + np.sqrt(0.7) * rng.normal(size=80))
        row |= {name: getattr(fit, name) for name in ("r2_for_mean", *RARE_COLUMNS)}
    found, plain = (mean_r2(each) for each in (table_of(rows), table_of(rows).drop_columns(RARE_COLUMNS)))
    assert not plain.r2.low < 0.3 < plain.r2.high
    assert found.r2.low < 0.3 < found.r2.high
    assert found.r2.value == pytest.approx(plain.r2.value + found.frequency_shift)
    assert abs(found.r2.value - 0.3) < 0.05 < abs(plain.r2.value - 0.3)
    assert seems in succeed("summary", saved(rows, tmp_path / "h2.tsv")).stdout


@pytest.mark.parametrize("truth", [0.05, 0.5])
def test_the_mean_background_allows_for_estimates_stopped_at_0(truth, tmp_path):
    shares, rows = (
        np.maximum(np.random.default_rng(1).normal(truth, 0.15, 2000), 0),
        along_a_chromosome([0] * 2000),
    )
    assert mean_background(table_of(rows), 0.95) is None
    rows = [row | {"r2_background": share} for row, share in zip(rows, shares, strict=True)]
    found = mean_background(table_of(rows), 0.95)
    assert found.value == pytest.approx(shares.mean())
    assert truth - 0.03 < found.low < truth < found.high < truth + 0.06
    path = saved(rows, tmp_path / "h2.tsv")
    assert str(found) in succeed("summary", path).stdout
    assert printed(path)[-2]["method"] == "background"


def test_a_very_strong_snp_keeps_its_mean_in_a_small_study():
    rng, found = np.random.default_rng(4), []
    for _ in range(300):
        snps = rng.binomial(2, 0.3, (30, 10)) * 1.0
        snp = (snps[:, 0] - snps[:, 0].mean()) / snps[:, 0].std(ddof=1)
        found.append(hdherit.fit(snps, np.sqrt(0.8) * snp + np.sqrt(0.2) * rng.normal(size=30)).r2_for_mean)
    assert np.mean(found) == pytest.approx(0.8, abs=0.015)
