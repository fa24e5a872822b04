"""Zeros that stand for genes which a pool of samples lacks, and zeros that are real."""

import numpy as np
import pytest

from hdherit.inputs.annotation.spans import Span
from hdherit.inputs.preparation.unmeasured import blank_absent_genes
from tests.inputs.tiny import N_SAMPLES

N_GENES, POOL, ABSENT = 300, np.arange(0, N_SAMPLES, 3), np.arange(0, 60, 5)


@pytest.fixture
def counted(tiny):
    rng = np.random.default_rng(0)
    tiny.genes = [["22", 10**5 * i, 10**5 * i + 1, f"gene{i}", "+"] for i in range(N_GENES)]
    means = np.r_[np.full(200, 60), np.full(100, 0.05)][:, None] * rng.lognormal(0, 0.4, N_SAMPLES)
    tiny.values = rng.poisson(means * rng.lognormal(0, 0.3, means.shape)).astype(float)
    return tiny


def test_they_are_as_if_written_as_missing_whichever_genes_are_chosen(counted, log):
    counted.values[np.ix_(ABSENT, POOL)] = np.nan
    expected = counted.load().genes.values
    counted.values[np.ix_(ABSENT, POOL)] = 0
    study = counted.load()
    np.testing.assert_array_equal(study.genes.values, expected)
    assert study.preparation["absent_from_a_pool"] == [f"gene{i}" for i in ABSENT]
    assert "12 genes" in log.text
    np.testing.assert_array_equal(counted.load(genes=("gene5",)).genes.values[0], expected[5])
    assert not np.isnan(counted.load(missing="none").genes.values).any()


@pytest.mark.parametrize("kind", ["Y and XIST", "a long deletion", "each gene in other samples"])
def test_real_zeros_stay(counted, kind):
    if kind == "Y and XIST":
        for gene in range(60):  # some of which take stray reads in both sexes
            counted.genes[gene][0] = "chrY"
        counted.values[np.ix_(ABSENT, POOL)] = 0
        counted.genes[1][0], counted.values[1, np.delete(np.arange(N_SAMPLES), POOL)] = "chrX", 0
    elif kind == "a long deletion":
        counted.values[:30, POOL] = 0
    else:
        counted.values[:60][np.random.default_rng(1).random((60, N_SAMPLES)) < 0.3] = 0
    assert not np.isnan(counted.load().genes.values).any()


def test_zeros_at_the_low_end_of_a_strong_factor_stay():
    rng = np.random.default_rng(0)
    loadings = 2.5 * rng.normal(size=(5000, 1)) * (rng.random((5000, 1)) < 0.2)
    means = np.exp(rng.normal(1, 2.5, (5000, 1)) + np.clip(loadings * rng.normal(size=300), -20, 20))
    counts = rng.poisson(means * rng.exponential(size=means.shape)).astype(float)
    assert not blank_absent_genes(counts, [Span("1", 10**5 * i, 10**5 * i, 0) for i in range(5000)])


def test_real_single_cells_lose_no_zero_until_a_pool_lacks_genes(test_data):
    path = test_data / "data" / "onek1k_chr22" / "monocyte_counts.bed.gz"
    table = np.loadtxt(path, skiprows=1, usecols=[0, 2, *range(4, 98)])
    counts, spans = table[:, 2:], [Span(f"{c:.0f}", int(at), int(at), 0) for c, at in table[:, :2]]
    assert not blank_absent_genes(counts, spans)
    expressed = {gene for gene in range(0, len(counts), 20) if np.median(counts[gene]) > 2}
    counts[::20, ::3] = 0
    assert expressed <= set(blank_absent_genes(counts, spans)) <= set(range(0, len(counts), 20))
