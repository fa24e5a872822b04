"""Read counts: told from normalized values, and corrected for depth as edgeR does."""

import subprocess

import numpy as np
import pyarrow.csv
import pytest
from scipy.stats import binomtest, kstest

import hdherit
from hdherit.inputs.preparation.counts import are_counts, library_sizes, look_like_counts, tmm_factors
from hdherit.inputs.preparation.unmeasured import refuse_empty_samples, refuse_zero_as_code
from tests.inputs.layouts import LAYOUTS
from tests.inputs.tiny import N_SAMPLES, assert_differ, assert_same, write
from tests.support import as_arguments, program, succeed

N_OTHERS = 700


@pytest.fixture
def reads(tiny):
    """The clean genes, and others on chromosome 1, as reads before depth; and the samples' depths."""
    rng = np.random.default_rng(8)
    own = tiny.values - tiny.values.min(axis=1, keepdims=True)
    own = 5000 * (0.3 + own / own.mean(axis=1, keepdims=True))
    others = rng.lognormal(5, 1.5, (N_OTHERS, 1)) * rng.lognormal(0, 0.3, (N_OTHERS, N_SAMPLES))
    tiny.genes += [["1", i, i + 1, f"other{i}", "+"] for i in range(N_OTHERS)]
    return np.vstack([own, others]), rng.lognormal(0, 0.6, N_SAMPLES), rng


@pytest.fixture
def counted(tiny, reads):
    level, depth, rng = reads
    tiny.values = rng.poisson(level * depth).astype(float)
    return tiny


def edger(tmp_path, counts):
    np.savetxt(tmp_path / "counts.txt", counts, fmt="%.12g")
    script = "cat(sprintf('%.15g', edgeR::calcNormFactors(read.table('counts.txt'))))"
    done = subprocess.run([program("Rscript"), "-e", script], cwd=tmp_path, capture_output=True, text=True)
    if "there is no package" in done.stderr:
        pytest.skip("edgeR is not installed")
    return np.array(done.stdout.split(), dtype=float)


@pytest.fixture(scope="module")
def onek1k(test_data):
    folder = test_data / "data" / "onek1k_chr22"
    names = {"bfile": "genotypes", "expression": "monocyte_counts.bed.gz", "covariates": "covariates.tsv"}
    files = {option: folder / name for option, name in names.items()}
    return files, pyarrow.csv.read_csv(
        files["expression"], parse_options=pyarrow.csv.ParseOptions(delimiter="\t")
    )


def test_tmm_is_edgers_on_real_counts(onek1k, tmp_path):
    counts = np.column_stack(onek1k[1].columns[4:]).astype(float)
    assert tmm_factors(counts, library_sizes(counts)) == pytest.approx(edger(tmp_path, counts), rel=1e-9)


def test_tmm_is_edgers_where_most_upper_quartiles_are_zero(tmp_path):
    rng = np.random.default_rng(1)
    counts = rng.gamma(2, 3, (900, 30)).round(1) * (rng.random((900, 30)) < 0.15)
    assert tmm_factors(counts, library_sizes(counts)) == pytest.approx(edger(tmp_path, counts), rel=1e-9)


def test_the_values_analysed_are_edgers_counts_per_million(counted, tmp_path):
    counted.values[-1, ::3] *= 3000  # one gene takes most of some samples' reads
    expected = 1e6 * counted.values / counted.values.sum(axis=0) / edger(tmp_path, counted.values)
    study = counted.load()
    np.testing.assert_allclose(study.genes.values, expected, rtol=1e-6)
    assert study.preparation["depth"]["method"] == "TMM"


@pytest.mark.parametrize("transform", [np.positive, np.log1p])
def test_sparse_counts_per_million_are_left_alone(onek1k, transform):
    values = transform(per_million(np.column_stack(onek1k[1].columns[4:])))
    assert not (look_like_counts(values[::20]) and are_counts(values))
    refuse_zero_as_code(values[::20], onek1k[0]["expression"])
    refuse_empty_samples(values[::20], onek1k[1].column_names[4:], onek1k[0]["expression"])


def test_real_counts_go_to_a_report(onek1k, tmp_path):
    out = tmp_path / "h2.tsv"
    options = ["--chr", 22, "--window", "50kb", "--expression-pcs", "auto", "--threads", 1, "--out", out]
    assert "TMM" in succeed("run", *as_arguments(onek1k[0]), *options).stderr
    assert "TMM" in (tmp_path / "h2.tsv.json").read_text()
    succeed("report", out, "--out", tmp_path / "h2.html")
    assert "TMM" in (tmp_path / "h2.html").read_text()


def test_shuffled_real_counts_give_uniform_p_values(onek1k, tmp_path):
    files, table = onek1k
    donors = table.column_names[4:]
    shuffled = write(tmp_path / "map", zip(donors, np.random.default_rng(0).permutation(donors), strict=True))
    found = hdherit.scan(**files | {"covariates": None}, id_map=shuffled, chr=22, window="50kb", threads=1)
    exact, combined = (found[name].drop_null().to_numpy() for name in ("p_polygenic", "p_value"))
    assert len(exact) == len(combined) > 200
    assert kstest(exact, "uniform").pvalue > 0.01
    assert kstest(combined, "uniform").pvalue > 0.01
    assert binomtest(int((combined < 0.05).sum()), len(combined), 0.05).pvalue > 0.01


@pytest.mark.parametrize("kind", ["whole", "salmon"])
def test_counts_give_the_r2_of_counts_divided_by_their_true_depth(tiny, reads, log, kind):
    level, depth, rng = reads
    counts = rng.poisson(level * depth).astype(float)
    shared = rng.random((len(counts), 1)) < {"whole": 0, "salmon": 0.5}[kind]
    counts = (counts * np.where(shared, rng.uniform(0.98, 1, counts.shape), 1)).round(3)

    def r2(values, **options):
        tiny.values = values
        return np.array([row["r2_mle"] for row in tiny.scan(chr=22, **options)])

    truth = r2(counts / depth)
    assert "TMM" not in log.text
    assert r2(counts) == pytest.approx(truth, abs=0.04)
    assert "TMM" in log.text
    assert r2(counts, counts="no", overall_level="no").mean() < 0.7 * truth.mean()


def per_million(values):
    return 1e6 * values / values.sum(axis=0)


NORMALIZED = {
    "TPM": lambda counts, length: per_million(counts / length).round(2),
    "whole TPM": lambda counts, length: per_million(counts / length).round(),
    "RPKM": lambda counts, length: (per_million(counts) / length).round(3),
    "log CPM": lambda counts, _: np.log2(per_million(counts) + 1),
    "z-scores": lambda counts, _: (counts - counts.mean(axis=1, keepdims=True)) / counts.std(),
    "whole percentages": lambda counts, _: np.minimum(per_million(counts) / 10, 100).round(),
    "binary": lambda counts, _: 1.0 + (counts > 100),
}


@pytest.mark.parametrize("kind", NORMALIZED)
def test_normalized_values_are_left_alone(counted, kind):
    rng = np.random.default_rng(2)
    length = rng.lognormal(1, 0.5, (len(counted.values), 1))
    # As globin does in blood, one short gene moves the share of all the others.
    counted.values[-1], length[-1] = counted.values.sum(axis=0) * rng.lognormal(-1, 1, N_SAMPLES), 0.6
    counted.values = NORMALIZED[kind](counted.values, length)
    study = counted.load()
    np.testing.assert_array_equal(study.genes.values, counted.values)
    assert (study.preparation["counts"], study.preparation["depth"]) == (False, None)


@pytest.mark.parametrize("layout", ["BED", "samples as rows", "Parquet BED"])
def test_depth_does_not_depend_on_the_genes_chosen(counted, layout):
    whole = counted.load().genes.values
    files = LAYOUTS[layout](counted)
    one = counted.load(**files, genes=[counted.gene_ids[3]]).genes.values
    np.testing.assert_array_equal(one, whole[3:4])
    np.testing.assert_array_equal(counted.load(**files, chromosomes="1").genes.values, whole[-N_OTHERS:])


def test_gaps_stay_gaps_and_the_depth_is_found_as_well(counted, reads):
    def error(values):
        return np.nanstd(np.log(counted.values[0] / values[0] / reads[1]))

    without_gaps = error(counted.load().genes.values)
    gaps = np.random.default_rng(3).random(counted.values.shape) < 0.05
    gaps[:, 7] = True
    counted.values[gaps] = np.nan
    found = counted.load().genes.values
    assert (np.isnan(found) == gaps).all()
    assert error(found) < 1.25 * without_gaps < 0.04


def test_too_few_genes_for_tmm_are_left_to_the_level_and_too_few_for_that_stop(counted):
    counted.genes, counted.values = counted.genes[:60], counted.values[:60]
    prepared = counted.load().preparation
    assert (prepared["depth"], prepared["overall_level"]["adjusted"]) == (None, True)
    counted.refuses("too few genes", counts="yes")
    counted.genes, counted.values = counted.genes[:15], counted.values[:15]
    counted.refuses("expression.txt", "too few genes", "--counts no")
    assert counted.load(counts="no").genes.values.tolist() == counted.values.tolist()


def test_small_fractions_are_corrected_by_their_level_or_on_the_users_word(counted):
    expected = counted.scan(chr=22)
    counted.values /= 97
    assert counted.load().preparation["overall_level"]["adjusted"]
    assert_differ(counted.scan(chr=22, overall_level=False), expected)
    assert_same(counted.scan(chr=22, counts=True), expected, tolerance=0.02)


@pytest.mark.parametrize("name", ["Total", "grand total", "__no_feature", "N_unmapped", "everything"])
def test_a_row_of_sums_among_counts_is_no_gene(counted, log, name):
    expected = counted.load().genes
    counted.values = np.vstack([counted.values, counted.values.sum(axis=0) // (3 if "_" in name else 1)])
    counted.genes += [["22", 42_000_000, 42_000_001, name, "+"]]
    found = counted.load().genes
    assert (found.ids, found.values.tolist()) == (expected.ids, expected.values.tolist())
    assert f"1 row of sums or tallies ('{name}')" in log.text


def test_what_cannot_be_counts_is_named(counted):
    counted.values[:, 4] = 0
    counted.refuses("no reads", counted.samples[4], "--remove")
    counted.values[8, 2] = -1
    counted.refuses("--missing -1", "negative")
    counted.refuses("--counts", "'maybe'", counts="maybe")


@pytest.mark.parametrize("one_sided", [True, False])
def test_the_depth_follows_the_genes_that_stay_where_a_third_move(tiny, reads, one_sided):
    level, depth, rng = reads
    factor, movers = rng.normal(0, 0.5, N_SAMPLES), np.arange(len(level)) % 3 == 2
    signs = 1 if one_sided else np.resize([1, -1], len(level))
    tiny.values = rng.poisson(level * depth * np.exp(np.outer(movers * signs, factor))).astype(float)
    study = tiny.load()
    assert study.preparation["depth"].get("one_sided", False) == one_sided
    steady = [f"other{gene - len(level) + N_OTHERS}" for gene in np.flatnonzero(~movers)[50:]]
    order = [tiny.samples.index(name) for name in study.samples]
    logs = np.log(study.genes.values[np.isin(study.genes.ids, steady)] + 1).mean(axis=0)
    assert abs(np.polyfit(factor[order], logs, 1)[0]) < 0.05


def test_counts_tell_the_model_how_many_reads_their_values_stand_for(counted):
    study = counted.load()
    assert study.reads_per_unit * np.median(study.genes.values) == pytest.approx(
        np.median(counted.values), rel=0.3
    )
    plain, reads = counted.scan(chr=22), counted.values
    counted.values = reads + 0.5e-3
    assert counted.load(counts="yes").reads_per_unit is None
    assert_differ(counted.scan(chr=22, counts=True), plain)
