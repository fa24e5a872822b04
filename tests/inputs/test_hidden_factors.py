"""--expression-pcs"""

import numpy as np
import pytest
from scipy.stats import norm, rankdata

from hdherit.inputs.preparation.hidden_factors import principal_components
from tests.inputs.planted import N_SNPS, planted, scan
from tests.inputs.tiny import N_SAMPLES, assert_same
from tests.support import as_arguments, succeed

N_OTHERS, N_FACTORS = 1100, 4


@pytest.fixture
def confounded(tiny):
    """The clean genes and many more, all moved by the same few factors; and those factors."""
    rng = np.random.default_rng(9)
    factors = rng.normal(size=(N_FACTORS, N_SAMPLES))
    own = (tiny.values - tiny.values.mean(axis=1, keepdims=True)) / tiny.values.std(axis=1, keepdims=True)
    values = np.vstack([own, rng.normal(size=(N_OTHERS, N_SAMPLES))])
    tiny.values = (values + rng.normal(0, 0.7, (len(values), N_FACTORS)) @ factors).round(4)
    tiny.genes += [["1", i, i + 1, f"other{i}", "+"] for i in range(N_OTHERS)]
    return tiny, factors


@pytest.mark.parametrize("shape", [(600, 40), (30, 90)])
def test_components_are_those_of_a_plain_svd(shape):
    rng = np.random.default_rng(0)
    table, covariates = rng.poisson(20, shape).astype(float), rng.normal(size=(shape[1], 2))
    table[3, :5] = np.nan
    ranks = rankdata(table, axis=1, nan_policy="omit")
    scores = np.nan_to_num(norm.ppf((ranks - 0.5) / np.isfinite(table).sum(axis=1, keepdims=True))).T
    design = np.column_stack([np.ones(shape[1]), covariates])
    residuals = scores - design @ np.linalg.lstsq(design, scores, rcond=None)[0]
    vectors, singular, _ = np.linalg.svd(residuals / residuals.std(axis=0), full_matrices=False)
    shares, found = principal_components(table, list(range(shape[0])), covariates, 5)
    assert shares == pytest.approx(singular[:5] ** 2 / np.sum(singular**2))
    assert np.abs(vectors[:, :5].T @ (found / np.linalg.norm(found, axis=0))) == pytest.approx(
        np.eye(5), abs=1e-8
    )


def test_auto_finds_the_factors_and_their_r2(confounded, log):
    tiny, factors = confounded
    study = tiny.load(expression_pcs="auto")
    assert [study.preparation["expression_pcs"][key] for key in ("number", "rule", "genes", "hotspots")] == [
        N_FACTORS,
        "deterministic parallel analysis",
        len(tiny.genes),
        [],
    ]
    assert "4 principal components" in log.text

    def r2(**options):
        return np.array([row["r2_mle"] for row in tiny.scan(chr=22, **options)])

    found, without = r2(expression_pcs="auto"), r2()
    tiny.covariates |= {f"true{i}": factor for i, factor in enumerate(factors)}
    assert found == pytest.approx(r2(), abs=0.05)
    assert without.mean() < 0.7 * found.mean()


def test_auto_finds_nothing_beyond_the_known_covariates(confounded):
    tiny, factors = confounded
    tiny.covariates |= {f"true{i}": factor for i, factor in enumerate(factors[1:])}
    assert tiny.load(expression_pcs="auto").factors.names == ["expression_PC1"]
    tiny.values = np.random.default_rng(1).permuted(tiny.values, axis=1)
    study = tiny.load(expression_pcs="auto")
    assert (study.factors.names, study.covariates.shape[1]) == ([], len(tiny.covariates))


def test_factors_do_not_depend_on_the_genes_chosen_and_serve_as_covariates(confounded):
    tiny, _ = confounded
    factors = tiny.load(expression_pcs=6).factors
    np.testing.assert_array_equal(
        tiny.load(expression_pcs=6, genes=["other5"]).factors.values, factors.values
    )
    found = tiny.scan(expression_pcs=6, chr=22)
    tiny.covariates |= dict(zip(factors.names, factors.values.T, strict=True))
    assert_same(tiny.scan(chr=22), found)


def test_chunks_of_counts_merge_to_the_single_runs_table(confounded):
    tiny, _ = confounded
    rng = np.random.default_rng(2)
    tiny.values = rng.poisson(np.exp(5 + tiny.values / 3 + rng.normal(0, 0.5, N_SAMPLES)))
    run = ["run", *as_arguments(tiny.files()), "--expression-pcs", "auto", "--chr", 22, "--threads", 1]
    parts = [tiny.folder / f"{part}.parquet" for part in (1, 2)]
    for part in parts:
        succeed(*run, "--chunk", f"{part.stem}/2", "--out", part)
    succeed("merge", *parts, "--out", tiny.folder / "merged.tsv")
    succeed(*run, "--out", tiny.folder / "whole.tsv")
    assert (tiny.folder / "merged.tsv").read_text() == (tiny.folder / "whole.tsv").read_text()


def test_refusals(confounded):
    tiny, _ = confounded
    tiny.refuses("cis signal", "at most 22", expression_pcs=23)
    tiny.refuses("--expression-pcs", "'-1'", expression_pcs=-1)
    tiny.refuses("room for 11 factors", expression_pcs=12, keep=tiny.samples[:25])
    tiny.values[200:, :50] = tiny.values[200:].min()  # mostly at the floor
    tiny.refuses("expression.txt has 200", "cis signal", expression_pcs="auto")


def test_without_covariates_the_log_points_to_the_option(tiny, log):
    tiny.load()
    assert "--expression-pcs" not in log.text
    tiny.load(covariates=None)
    assert "--expression-pcs auto" in log.text


@pytest.mark.parametrize("wanted", ["auto", 12])
def test_the_cis_effects_of_linked_genes_are_no_factor(tmp_path, wanted):
    """Forty blocks of 25 genes share a haplotype each, as in a cross. Two batches are real."""
    rng = np.random.default_rng(0)
    calls = 2.0 * rng.integers(2, size=(40, 160)).repeat(25 * N_SNPS, axis=0)
    study = planted(tmp_path, n_genes=1000, r2=0.5, calls=calls)
    batches = rng.normal(size=(2, 160))
    study.values += rng.normal(0, 0.4, (1000, 2)) @ batches
    account = study.load(expression_pcs=wanted).preparation["expression_pcs"]
    assert account["number"] == 2
    assert account["of_cis_effects"] >= 10
    genes = [gene[3] for gene in study.genes[::10]]
    assert scan(study, "r2_realized", expression_pcs=wanted, genes=genes).mean() == pytest.approx(
        0.5, abs=0.03
    )
