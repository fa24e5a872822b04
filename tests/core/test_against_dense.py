"""The tuned scan against the plain formulas, on random studies."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import hdherit
from hdherit.model.covariance import Covariance
from hdherit.model.status import Status
from hdherit.pipeline import fitting
from tests.core import dense
from tests.core.cohorts import Cohort, assert_same_tables, linked_dosages, random_cohort

seeds = st.integers(0, 2**32)
# Among so few SNPs, one that is a covariate passes for an ancestry.
PLAIN = {"normalize": "rank", "equalize_ancestries": False}


def assert_matches(row, expected):
    expected = dict(expected)
    if "r2_for_mean_with_lead" in expected:  # the package leaves out the least likely models
        assert row["r2_for_mean"] == pytest.approx(expected.pop("r2_for_mean_with_lead"), abs=1e-5)
    found = {name: np.nan if row[name] is None else row[name] for name in expected}
    # Next to r² = 1, these magnify the rounding of eigenvalues near 0.
    fragile = {"eta2", "sigma2", "lrt"} if expected.get("r2_mle", 0) > 0.999 else set()
    assert row["status"] == expected["status"]
    for name in expected.keys() - {"status"}:
        tolerance = 1e-3 if name in fragile else 1e-7
        assert found[name] == pytest.approx(expected[name], rel=tolerance, abs=1e-7, nan_ok=True), name


def scan_and_compare(cohort, folder, window, anchor="gene", **options):
    numeric = [f"c{column}" for column in range(cohort.covariates.shape[1])]
    given = cohort.write(folder) | PLAIN | options
    table = hdherit.scan(**given, window=window, anchor=anchor, threads=1, chr="1,2", numeric=numeric)
    rows = table.to_pylist()
    assert [row["gene_id"] for row in rows] == [gene[0] for gene in cohort.genes]
    for row, gene, values in zip(rows, cohort.genes, cohort.expression, strict=True):
        start, end, dosages = cohort.window(gene, window, anchor)
        expected = dense.gene(dosages, values, cohort.covariates, **options)
        assert_matches(row, expected | {"window_start": start, "window_end": end})
    tested = [row for row in rows if row["status"] == "ok"]
    adjusted = stats.false_discovery_control([row["p_value"] for row in tested]) if tested else []
    assert [row["q_value"] for row in tested] == pytest.approx(list(adjusted))
    return rows


@settings(max_examples=40)
@given(
    seed=seeds,
    n=st.sampled_from([15, 30, 61]),
    window=st.sampled_from([0, 20, 140, 300, 5000]),
    anchor=st.sampled_from(["gene", "tss", "midpoint"]),
    n_covariates=st.integers(0, 3),
    missing_calls=st.sampled_from([0, 0.06]),
    missing_values=st.sampled_from([0, 0.15]),
    scale=st.sampled_from(["sample", "hwe"]),
    normalize=st.sampled_from(["rank", "none"]),
    maf=st.sampled_from([None, 0, 0.01, 0.1]),
    level=st.sampled_from([0.8, 0.95]),
)
def test_sliding_windows(
    tmp_path_factory,
    seed,
    n,
    window,
    anchor,
    n_covariates,
    missing_calls,
    missing_values,
    scale,
    normalize,
    maf,
    level,
):
    cohort = random_cohort(seed, n, 200, 10, n_covariates, missing_calls, missing_values)
    folder = tmp_path_factory.mktemp("study")
    scan_and_compare(cohort, folder, window, anchor, scale=scale, normalize=normalize, maf=maf, level=level)


def test_a_long_walk_through_many_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("hdherit.windows.stretch._BLOCK_VALUES", 1)
    cohort = random_cohort(1, n=30, p=1200, n_genes=120, missing_calls=0.04, missing_values=0.1)
    sizes = [row["n_snps"] for row in scan_and_compare(cohort, tmp_path, 100)]
    assert min(sizes) < 27 < max(sizes)


def test_small_windows_are_fitted_in_batches_of_a_bounded_size(tmp_path, monkeypatch):
    batches, fit_genes = [], fitting.fit_genes

    def recorded(given, estimators):
        batches.append([len(each.window.variants) for each in given])
        return fit_genes(given, estimators)

    monkeypatch.setattr(fitting, "fit_genes", recorded)
    monkeypatch.setattr("hdherit.windows.sliding._IN_A_BATCH", 30 * 60)
    scan_and_compare(random_cohort(2, n=30, p=400, n_genes=100, missing_values=0.1), tmp_path, 50)
    shared = [sizes for sizes in batches if len(sizes) > 1]
    assert 40 < max(map(sum, shared)) <= 60
    assert max(map(max, shared)) < 27 < max(map(max, batches))


@pytest.mark.parametrize("p", [1, 2, 10, 27, 28, 29, 30, 31, 200])
@pytest.mark.parametrize("signal", [0, 0.4, 5])
def test_every_shape(p, signal):
    rng = np.random.default_rng([p, int(10 * signal)])
    X = rng.binomial(2, 0.4, (30, p)).astype(float)
    covariates = rng.normal(size=(30, 1))
    y = signal * X @ rng.normal(size=p) / np.sqrt(p) + rng.normal(size=30)
    assert_matches(
        hdherit.fit(X, y, covariates).columns(), dense.gene(X, y, covariates, maf=0, normalize="none")
    )


@pytest.mark.parametrize("p", [5, 100])
def test_both_boundaries(p):
    rng = np.random.default_rng(p)
    X = linked_dosages(rng, 40, p)
    directions = np.linalg.svd(dense.standardize(X)[0])[0]
    for y, r2 in ((directions[:, 0], 1 - 1e-9), (directions[:, 30] + 0.01 * directions[:, 0], 0.0)):
        fit = hdherit.fit(X, y)
        assert fit.r2_mle == r2
        assert_matches(fit.columns(), dense.gene(X, y, np.empty((40, 0)), maf=0, normalize="none"))
        assert 0 <= fit.ci_realized_low <= fit.r2_realized <= fit.ci_realized_high <= 1


@settings(max_examples=8)
@given(seed=seeds, window=st.sampled_from([30, 400]))
def test_a_snp_among_the_covariates(tmp_path_factory, seed, window):
    cohort = random_cohort(seed, p=60)
    cohort = replace(cohort, covariates=np.column_stack([cohort.covariates, cohort.dosages[:, [5, 20, 40]]]))
    scan_and_compare(cohort, tmp_path_factory.mktemp("study"), window)


def test_every_status(tmp_path):
    rng = np.random.default_rng(0)
    dosages = rng.binomial(2, 0.4, (40, 21)).astype(float)
    variants = [("1", 10 * (i + 1)) for i in range(20)] + [("1", 5000)]
    own, noise = rng.exponential(size=40), rng.normal(size=40)
    cases = [
        ("ok", "1", 100, noise),
        ("mostly_tied", "1", 100, np.where(np.arange(40) < 33, 0, noise)),
        ("ok", "1", 100, np.where(np.arange(40) < 32, 0, noise)),
        ("no_variants", "1", 3000, noise),
        ("no_position", None, 0, noise),
        ("chromosome_not_genotyped", "7", 100, noise),
        ("constant_expression", "1", 100, np.full(40, 0.1)),
        ("constant_expression", "1", 100, 3 * own + 1),
        ("too_few_samples", "1", 100, np.where(np.arange(40) < 12, noise, np.nan)),
        ("ok", "1", 100, np.where(np.arange(40) < 13, noise, np.nan)),
        ("too_few_samples", "1", 100, np.full(40, np.nan)),
        ("not_identifiable", "1", 5000, noise),
    ]
    genes = [(f"g{i}", chrom, at, at, "+") for i, (_, chrom, at, _) in enumerate(cases)]
    covariates = np.column_stack([own, dosages[:, 20]])
    cohort = Cohort(
        dosages, variants, genes, np.array([c[3] for c in cases]), covariates, [f"s{i}" for i in range(40)]
    )
    rows = hdherit.scan(**cohort.write(tmp_path), **PLAIN, window=200, numeric="c1", threads=1).to_pylist()

    assert [row["status"] for row in rows] == [case[0] for case in cases]
    assert {row["status"] for row in rows} == set(Status) - {Status.LD_MISMATCH, Status.IMPOSSIBLE_STATISTIC}
    for row, gene, values in zip(rows, genes, cohort.expression, strict=True):
        assert (row["r2_realized"] is not None) == (row["status"] in ("ok", "mostly_tied"))
        assert (row["q_value"] is not None) == (row["status"] == "ok")
        if gene[1] == "1":
            assert_matches(row, dense.gene(cohort.window(gene, 200)[2], values, covariates))


def test_a_kernel_that_is_the_identity_is_not_identifiable():
    y = np.random.default_rng(0).normal(size=30)
    assert hdherit.fit(np.eye(30), y).status == "not_identifiable"


@settings(max_examples=6)
@given(seed=seeds, window=st.sampled_from([50, 400]))
def test_results_ignore_threads_sample_order_and_the_counted_allele(tmp_path_factory, seed, window):
    cohort = random_cohort(seed, n=60, n_genes=20, missing_calls=0.03, missing_values=0.1)
    rng = np.random.default_rng(seed)
    flipped = replace(cohort, dosages=np.where(rng.random(200) < 0.5, 2 - cohort.dosages, cohort.dosages))

    def scan(study, threads=1):
        files = study.write(tmp_path_factory.mktemp("study"))
        return hdherit.scan(**files, window=window, maf=0.05, threads=threads, also="rstar,unconstrained")

    expected = scan(cohort)
    assert any(expected["lead_snps"].to_pylist())
    for found in (scan(cohort, threads=3), scan(cohort.reordered(rng.permutation(60))), scan(flipped)):
        assert_same_tables(found, expected)


def test_phenotypes_with_one_window_share_one_decomposition(tmp_path, monkeypatch):
    cohort = random_cohort(3)
    cohort = replace(cohort, genes=[(f"isoform{i}", "1", 500, 600, "+") for i in range(12)])
    calls, decompose = [], Covariance.of
    monkeypatch.setattr(Covariance, "of", lambda *arguments: calls.append(1) or decompose(*arguments))
    scan_and_compare(cohort, tmp_path, 300)
    assert len(calls) == 1


@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_the_units_of_the_trait_do_not_matter(factor):
    cohort = random_cohort(5)
    plain, scaled = (hdherit.fit(cohort.dosages, cohort.expression[1] * f).columns() for f in (1, factor))
    assert scaled.pop("sigma2") / factor / factor == pytest.approx(plain.pop("sigma2"))
    assert scaled.pop("lead_snps") == plain.pop("lead_snps")
    assert scaled == pytest.approx(plain, nan_ok=True)


def test_without_an_intercept_the_fit_maximizes_the_normal_density():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 60))
    y = X @ rng.normal(size=60) / 4 + rng.normal(size=40)
    fit = hdherit.fit(X, y, intercept=False, scale="none")
    kernel = X @ X.T / np.mean(X**2) / 60

    def density(sigma2, eta2):
        return stats.multivariate_normal(cov=sigma2 * (np.eye(40) + eta2 * kernel)).logpdf(y)

    assert 0 < fit.r2_mle < 0.999
    best = density(fit.sigma2, fit.eta2)
    assert fit.lrt == pytest.approx(2 * (best - density(np.mean(y**2), 0)))
    for a, b in [(1.001, 1), (0.999, 1), (1, 1.001), (1, 0.999)]:
        assert density(a * fit.sigma2, b * fit.eta2) < best


def test_the_global_minimum_is_found_next_to_1():
    """With p near m, eigenvalues near 0 give the deviance several minima there."""
    rng, found = np.random.default_rng(0), []
    basis = dense.residual_basis(14, np.empty((14, 0)))
    for _ in range(300):
        X = rng.normal(size=(14, 13))
        y = X @ rng.normal(size=13) + rng.normal(size=14) * 10 ** rng.uniform(-4, 0)
        snps = basis.T @ stats.zscore(X)
        eigenvalues, vectors = np.linalg.eigh(snps @ snps.T / np.mean(snps**2) / 13)
        z, h = vectors.T @ basis.T @ y, hdherit.fit(X, y).r2_mle
        best = dense.deviance(1 - np.logspace(0, -9, 3000), eigenvalues, z).min()
        assert dense.deviance(h, eigenvalues, z) <= best + 0.01
        found.append(h)
    assert sum(0.99 < h < 1 - 2e-9 for h in found) > 30


def test_further_estimators_ignore_the_units_of_the_trait():
    cohort, also = random_cohort(5, p=20), "eigenprism,ols,rstar,unconstrained"
    plain, tiny = (
        hdherit.fit(cohort.dosages, cohort.expression[1] * f, also=also).extra for f in (1, 1e-170)
    )
    shares = [name for name in plain if not name.startswith("sigma2")]
    assert [tiny[name] for name in shares] == pytest.approx([plain[name] for name in shares])
