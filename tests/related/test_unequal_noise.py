"""A minority ancestry whose expression is noisier."""

import numpy as np
import pytest

from tests.related import genomes
from tests.related.genomes import assert_size, column, decision, scan

MINORITY = np.arange(300) >= 240
NO_BACKGROUND = {"kinship": "none"}  # which would take up some of the unequal noise


@pytest.fixture(scope="module")
def dosages():
    """Half of the SNPs are rare in the majority, as after a bottleneck."""
    rng, p = np.random.default_rng(0), genomes.CHROMOSOMES * genomes.PER_CHROMOSOME
    common = rng.uniform(0.2, 0.5, p)
    frequencies = np.where(MINORITY[:, None] | (np.arange(p) % 2 == 0), common, 0.005)
    return rng.binomial(2, frequencies) * 1.0


def noise(count, seed):
    return np.random.default_rng(seed).normal(size=(count, 300)) * np.where(MINORITY, 2, 1)


def test_its_noise_is_not_taken_for_the_effect_of_its_snps(dosages, tmp_path):
    files = genomes.study(dosages, noise(150, 1)).write(tmp_path) | NO_BACKGROUND
    table, unequal = scan(files), scan(files, equalize_ancestries=False)
    assert decision(table)["ancestries_equalized"] == 1
    assert_size(column(table, "p_value"))
    assert_size(column(table, "p_polygenic"))
    assert np.mean(column(unequal, "p_polygenic") <= 0.05) > 0.2
    assert column(unequal, "r2_for_mean").mean() > 0.04


def test_null_genes_have_a_mean_of_0_and_intervals_that_reach_it(dosages, tmp_path):
    table = scan(genomes.study(dosages, noise(150, 1)).write(tmp_path) | NO_BACKGROUND)
    assert np.mean(column(table, "ci_realized_low") > 0) < 0.08
    assert column(table, "r2_for_mean").mean() == pytest.approx(0, abs=0.01)


@pytest.fixture(scope="module")
def with_a_qtl(dosages, tmp_path_factory):
    """The results, and the QTL's share of the whole variance."""
    snp = dosages[:, 30] - dosages[:, 30].mean()
    errors = np.random.default_rng(2).normal(size=(200, 300)) * np.where(MINORITY, 2.5, 1)
    files = genomes.study(dosages, snp / snp.std() + errors, n_windows=1).write(
        tmp_path_factory.mktemp("qtl")
    )
    return scan(files | NO_BACKGROUND), 1 / (1 + errors.var())


@pytest.mark.parametrize("name", ["r2_realized", "r2_for_mean"])
def test_a_qtl_keeps_its_share_of_the_whole_variance(with_a_qtl, name):
    """Evening out takes some of the noise away, and r² must not gain from that."""
    table, truth = with_a_qtl
    assert column(table, name).mean() == pytest.approx(truth, abs=0.02)


def test_the_interval_covers_that_share(with_a_qtl):
    table, truth = with_a_qtl
    low, high = (column(table, f"ci_realized_{end}") for end in ("low", "high"))
    assert np.mean((low < truth) & (truth < high)) > 0.88


def test_one_population_is_left_as_it_is(tmp_path):
    rng = np.random.default_rng(3)
    covariates = np.column_stack([MINORITY, rng.normal(size=(300, 10))])
    files = genomes.study(genomes.unrelated(rng, 300), noise(4, 4), covariates=covariates).write(tmp_path)
    table = scan(files)
    assert decision(table)["ancestries_equalized"] == 0
    assert table.to_pylist() == scan(files, equalize_ancestries=False).to_pylist()
