"""The combined test, and the negative control."""

import numpy as np
import pytest
from scipy import stats

import hdherit
from hdherit.estimators.fitting import fit_gene
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.registry import DEFAULT
from hdherit.estimators.tests.combined import cauchy_p_value, single_snp_p_values
from hdherit.model.adjustment import adjust_for
from hdherit.model.trait import prepare_trait
from hdherit.results.files import read_results
from hdherit.windows.window import window_of_predictors
from tests.core import dense
from tests.core.cohorts import linked_dosages, read_bed
from tests.related import genomes
from tests.support import SAMPLE_FILES, as_arguments, refusal, succeed


def p_values(window, traits, span=None):
    prepared = (prepare_trait(values, window.adjustment, "rank") for values in traits)
    rows = [fit_gene(window, trait, [DEFAULT["test"]], GeneContext(span=span)).row for trait in prepared]
    return np.array([(row["p_value"], row["p_polygenic"]) for row in rows]).T


def test_the_cauchy_rule_against_regressions():
    rng = np.random.default_rng(0)
    X = linked_dosages(rng, 60, 80)
    X = X[:, dense.standardize(X)[1]]
    positions, covariates = 5000 * np.arange(X.shape[1]), rng.normal(size=(60, 3))
    y = X[:, 30] + rng.exponential(size=60)
    window = window_of_predictors(X.T.copy(), adjust_for(covariates), positions=positions)
    gene = model_gene(
        window, prepare_trait(y, window.adjustment, "none"), GeneContext(span=(100_000, 120_000))
    )

    basis = dense.residual_basis(60, covariates)
    correlations = np.array(
        [x @ basis @ basis.T @ y / np.linalg.norm(x @ basis) for x in X.T]
    ) / np.linalg.norm(y @ basis)
    z = np.sign(correlations) * stats.norm.isf(stats.t.sf(np.sqrt(55 / (correlations**-2 - 1)), 55))
    residuals = basis @ basis.T @ y
    skewness, kurtosis = (
        stats.skew(X) * stats.skew(residuals) / 60**0.5,
        stats.kurtosis(X) * stats.kurtosis(residuals) / 60,
    )
    single = 2 * stats.norm.sf(
        np.abs(z) / np.sqrt(np.maximum(1 + skewness * z / 3 + kurtosis * (z**2 - 3) / 12, 0.8))
    )
    weights = 1 / (np.maximum(np.maximum(100_000 - positions, positions - 120_000), 0) + 20_000)
    statistic = 0.75 * np.average(
        stats.cauchy.isf(single.clip(0, 0.999)), weights=weights
    ) + 0.25 * stats.cauchy.isf(0.2)
    assert len(window.groups) < len(window.variants)
    assert cauchy_p_value(gene, 0.2) == pytest.approx(stats.cauchy.sf(statistic), rel=0.01)


def test_a_rare_variant_and_many_zeros_do_not_give_small_p_values():
    rng = np.random.default_rng(0)
    X = (rng.random((3000, 90)).argsort(axis=1) < 2).astype(float)
    window = window_of_predictors(X, adjust_for(np.empty((90, 0))))
    ours, plain = [], []
    for _ in range(20):
        values = np.where(rng.permutation(90) < 68, 0, rng.random(90))
        gene = model_gene(window, prepare_trait(values, window.adjustment, "rank"), GeneContext())
        ours.append(single_snp_p_values(gene)[0])
        explained = gene.products**2 / gene.design.squared_norms / gene.total
        plain.append(stats.beta.sf(explained, 0.5, 44))
    assert np.mean(np.array(ours) <= 0.001) <= 0.0015 < 0.003 < np.mean(np.array(plain) <= 0.001)


def test_null_p_values_are_uniform_and_one_snp_is_found_more_often():
    rng, (dosages, positions) = np.random.default_rng(0), read_bed()
    snps = slice(1000, 5000)
    window = window_of_predictors(
        dosages[:200, snps].T.copy(), adjust_for(np.empty((200, 0))), positions=positions[snps]
    )
    span = (int(positions[3000]),) * 2
    null, _ = p_values(window, rng.normal(size=(5000, 200)), span)
    assert stats.kstest(null, "uniform").statistic < 0.04
    assert np.mean(null <= 0.05) == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 / 5000))
    causal = rng.choice(len(window.variants), 300)
    traits = 0.35 * window.centred[causal] / window.variants.sd[causal, None] + rng.normal(size=(300, 200))
    combined, polygenic = np.mean(p_values(window, traits, span) <= 0.01, axis=1)
    assert combined > polygenic + 0.1


def test_fit_weights_snps_by_position_only_when_it_has_them():
    rng = np.random.default_rng(0)
    X, positions = rng.binomial(2, 0.3, (200, 101)), 20_000 * np.arange(101)
    y = 0.6 * X[:, 50] + rng.normal(size=200)
    near, far = (hdherit.fit(X, y, positions=positions, gene_span=span).p_value for span in (None, 0))
    assert near < hdherit.fit(X, y).p_value / 5 < far / 10
    with pytest.raises(hdherit.InputError, match="101 numbers"):
        hdherit.fit(X, y, positions=positions[1:])


@pytest.mark.parametrize(("relatives", "verdict"), [(False, "are uniform"), (True, "NOT uniform: too many")])
def test_a_negative_control_loses_the_cis_signal_and_keeps_the_confounding(tmp_path, relatives, verdict):
    rng = np.random.default_rng(0)
    dosages = genomes.sibships(rng) if relatives else genomes.unrelated(rng)
    cohort = genomes.study(dosages, genomes.background_traits(rng, dosages, 160))
    for values, gene in zip(cohort.expression, cohort.genes, strict=True):
        values += cohort.window(gene, 0)[2][:, 0]
    options = [
        *as_arguments(cohort.write(tmp_path)),
        "--kinship",
        "none",
        "--threads",
        1,
        "--negative-control",
    ]
    assert verdict in succeed("run", *options, "--out", tmp_path / "h2.tsv").stderr.splitlines()[-1]
    for row, gene in zip(read_results(tmp_path / "h2.tsv").table.to_pylist(), cohort.genes, strict=True):
        assert (row["chrom"], row["gene_start"]) == gene[1:3]
        assert row["control_chrom"] not in (None, gene[1])
    (tmp_path / "h2.tsv.json").unlink()
    assert "negative control" in succeed("summary", tmp_path / "h2.tsv").stdout.lower()


def test_a_negative_control_does_not_depend_on_chr_and_avoids_y(tmp_path):
    rng = np.random.default_rng(0)
    files = genomes.study(genomes.unrelated(rng), rng.normal(size=(8, 120)), names="123Y").write(tmp_path)
    whole, narrowed = (
        hdherit.scan(**files, chr=only, negative_control=True, threads=1) for only in (None, 3)
    )
    assert whole["control_chrom"].to_pylist() == list("22331111")
    assert narrowed["p_value"].to_pylist() == pytest.approx(whole["p_value"].to_pylist()[4:6])


def test_a_negative_control_on_one_chromosome_keeps_its_distance_or_stops(tmp_path):
    assert "far enough" in refusal("run", *as_arguments(SAMPLE_FILES), "--negative-control", "--dry-run")
    rng = np.random.default_rng(0)
    cohort = genomes.study(genomes.unrelated(rng)[:, : genomes.PER_CHROMOSOME], rng.normal(size=(8, 120)))
    for row in hdherit.scan(**cohort.write(tmp_path), negative_control=True, threads=1).to_pylist():
        assert row["n_snps"] >= 20
        assert abs(row["window_end"] - 10**6 - row["gene_start"]) > 17e6
