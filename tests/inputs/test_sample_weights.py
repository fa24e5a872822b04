"""--sample-weights"""

import numpy as np
import pyarrow.parquet as pq
import pytest

from hdherit.model.nuisances import Weighting
from tests.inputs.planted import N_SNPS, planted, scan, standardized
from tests.support import as_arguments, refusal, succeed

PLAIN = ["--window", 1000, "--kinship", "none", "--genotype-pcs", 0, "--threads", 1]
SOME = [f"g{gene}" for gene in range(0, 200, 4)]
CELLS = np.random.default_rng(0).permutation(np.geomspace(5, 300, 160).round())


def rows(study, weights):
    return [["IID", "weight"], *map(list, zip(study.samples, weights, strict=True))]


@pytest.fixture
def noisy(tmp_path):
    """With the variance 1 + 40 / cells, of which .3 is genetic."""
    study = planted(tmp_path)
    study.values += np.random.default_rng(1).normal(0, np.sqrt(40 / CELLS), study.values.shape).round(4)
    return study


def test_the_weighted_trait_gives_the_score_of_weighted_least_squares():
    rng = np.random.default_rng(0)
    cells, covariates, snp = (
        rng.integers(5, 300, 20_000),
        rng.normal(size=(20_000, 2)),
        rng.normal(size=20_000),
    )
    values = rng.normal(0, np.sqrt(1 + 150 / cells)) + covariates @ [3, 1] + 7
    weighting = Weighting(1.0 * cells, covariates)
    weights, true = weighting.weights_for(values), 1 / (1 + 150 / cells)
    assert weights == pytest.approx(true / true.mean(), rel=0.1)
    design = np.column_stack([np.ones(20_000), covariates, snp])
    information = design.T @ (design * weights[:, None])
    slope = np.linalg.solve(information, design.T @ (weights * values))[-1]
    assert snp @ weighting.weighted(values) == pytest.approx(slope / np.linalg.inv(information)[-1, -1])


def test_r2_is_the_mean_of_the_samples_own(noisy):
    options = {"normalize": "none", "sample_weights": rows(noisy, CELLS)}
    weighted = scan(noisy, "r2_mm", **options).mean()
    assert weighted == pytest.approx(np.mean(0.3 / (1 + 40 / CELLS)), abs=0.012)
    assert scan(noisy, "r2_mm", normalize="none", genes=SOME).mean() < 0.8 * weighted


def test_weights_that_are_wrong_do_not_make_genes_heritable(tmp_path):
    study = planted(tmp_path, r2=0)
    p = scan(study, "p_polygenic", window="10Mb", sample_weights=rows(study, CELLS))
    assert np.mean(p < 0.05) < 0.1
    assert p.mean() == pytest.approx(0.5, abs=0.06)


def test_variances_in_place_of_weights_are_noticed(noisy, log):
    noisy.load(sample_weights=rows(noisy, CELLS))
    assert "give 1 / variance" not in log.text
    noisy.load(sample_weights=rows(noisy, 1 / CELLS))
    assert "give 1 / variance" in log.text


def counts_of(study, cells):
    return np.random.default_rng(2).poisson(0.4 * cells * np.exp(0.3 * study.values)) * 1.0


def test_counts_are_weighted_where_their_depth_calls_for_it(tmp_path):
    study = planted(tmp_path)
    traits, study.values = study.values, counts_of(study, CELLS)
    loaded = study.load()
    assert np.corrcoef(loaded.weights, CELLS)[0, 1] > 0.99
    np.testing.assert_array_equal(study.load(genes=["g1"]).weights, loaded.weights)
    found, without = (
        -np.log(scan(study, "p_value", genes=SOME, sample_weights=each)) for each in ("auto", "none")
    )
    assert found.mean() > 1.2 * without.mean()
    assert study.load(preset="paper").weights is None
    study.values = study.values / CELLS + 0.001
    assert study.load().weights is None
    study.values = traits
    study.values = counts_of(study, 1000 * CELLS)
    assert study.load().weights is None


def test_donors_with_hardly_any_reads_are_left_out(tmp_path, log):
    study = planted(tmp_path)
    study.values = counts_of(study, np.where(np.arange(160) < 25, 1, 500))
    found = scan(study, "r2_mle", genes=SOME[:5])
    assert "Left out 25 samples with under 1% of the median" in log.text
    assert found == pytest.approx(scan(study, "r2_mle", genes=SOME[:5], remove=study.samples[:25]))
    assert len(study.load(sample_weights="none").samples) == 160


def test_the_file_is_read_as_covariates_are(noisy):
    def r2(**options):
        return scan(noisy, "r2_mle", genes=SOME[:3], **options)

    noisy.values[0, :9] = np.nan
    expected = r2(sample_weights=rows(noisy, CELLS))
    assert r2(sample_weights=[["id", *noisy.samples], ["w", *(CELLS / 7)]]) == pytest.approx(expected)
    assert r2(sample_weights=rows(noisy, CELLS)[:0:-1]) == pytest.approx(expected)
    assert r2(sample_weights=rows(noisy, [2] * 160)) == pytest.approx(r2())
    removed = r2(sample_weights=rows(noisy, CELLS), remove=["s0000"])
    assert r2(sample_weights=rows(noisy, [0, *CELLS[1:]])) == pytest.approx(removed)
    noisy.refuses("no weight", "'s0159'", sample_weights=rows(noisy, CELLS)[:-1])
    noisy.refuses("negative", "'s0000'", sample_weights=rows(noisy, [-1, *CELLS[1:]]))
    noisy.refuses("one column", sample_weights=[[*row, row[1]] for row in rows(noisy, CELLS)])


def test_every_command_uses_them_or_refuses(noisy, tmp_path):
    """With the same result as the weighted trait, given as it is."""
    weighting = Weighting(CELLS, noisy.covariates["age"][:, None])
    files = noisy.files(sample_weights=rows(noisy, CELLS), genes=SOME[:4])
    weights, genes, raw = (
        ["--sample-weights", files.pop("sample_weights")],
        files.pop("genes"),
        files.pop("expression"),
    )
    noisy.values = np.array([weighting.weighted(gene) for gene in noisy.values])
    ready = noisy.write("ready.bed", noisy.bed_rows())
    shared = [
        *as_arguments(files),
        *PLAIN,
        "--normalize",
        "none",
        "--mismatched",
        "keep",
        "--overall-level",
        "no",
    ]

    def numbers(expression, *options):
        out = tmp_path / expression.stem
        tissues = [["A", expression, options[1] if options else ""], ["B", ready, ""]]
        sheet = noisy.write("sheet.tsv", [["tissue", "expression", "sample_weights"], *tissues])
        own = [*shared, *options, "--expression", expression]
        succeed("finemap", *own, "--genes", genes, "--out", out)
        succeed("effects", *own, "--gene", "g0", "--out", out / "effects.parquet")
        succeed("compare", *shared, "--tissues", sheet, "--genes", genes, "--out", out / "compared")
        columns = {
            "snps.parquet": "pip",
            "effects.parquet": "estimate",
            "compared/genes.parquet": "covariance:A:B",
        }
        return np.concatenate([pq.read_table(out / name)[column] for name, column in columns.items()])

    assert numbers(raw, *weights) == pytest.approx(numbers(ready), rel=1e-5, abs=1e-8)
    own = [*shared, *weights, "--expression", raw]
    assert "--sample-weights" in refusal("calibrate", *own, "--out", tmp_path / "c")
    assert "--sample-weights" in refusal(
        "effects", *own, "--gene", "g0", "--binary", "--out", tmp_path / "b.tsv"
    )


def test_they_work_beside_a_kinship(tmp_path):
    rng = np.random.default_rng(3)
    study, family = planted(tmp_path, n_genes=100), np.arange(160) // 4
    genetic = standardized(study.calls[1::N_SNPS])
    study.values = 0.5**0.5 * genetic + 0.5 * rng.normal(size=(100, 40))[:, family]
    study.values += rng.normal(0, np.sqrt(0.25 + 40 / CELLS), study.values.shape)
    kinship = (family[:, None] == family) / 2 + np.eye(160) / 2
    file = study.write(
        "k.txt", [["id", *study.samples], *map(list, zip(study.samples, *kinship, strict=True))]
    )
    found = scan(study, "r2_realized", normalize="none", kinship=file, sample_weights=rows(study, CELLS))
    assert found.mean() == pytest.approx(np.mean(0.5 / (1 + 40 / CELLS)), abs=0.025)
