"""What a run does about relatives, repeats, ancestry and sex, by default."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

import hdherit
from hdherit.relatedness.ancestry import outstanding_components
from hdherit.relatedness.kernels import HalvesBySample
from hdherit.results.files import read_results
from tests.core.cohorts import assert_same_tables
from tests.related import genomes
from tests.related.genomes import UNCORRECTED, assert_corrected, column, decision, first_chromosome, scan
from tests.support import SAMPLE_FILES, as_arguments, program, refusal, succeed


@pytest.fixture(scope="module")
def sibs(tmp_path_factory):
    rng = np.random.default_rng(0)
    dosages = genomes.sibships(rng)
    expression = (
        genomes.background_traits(rng, dosages, 12) + dosages[:, [30]].T * (np.arange(12) % 8 == 0)[:, None]
    )
    expression[1, ::9] = np.nan
    cohort = genomes.study(dosages, expression, covariates=rng.normal(size=(120, 2)))
    files = cohort.write(tmp_path_factory.mktemp("sibs"))
    return cohort, files, scan(files)


def test_a_scan_of_sibs_is_the_fit_with_their_kinship(sibs):
    cohort, _, table = sibs
    assert decision(table)["background"]
    assert decision(table)["genotype_pcs"] == 0
    # Three sibs, each sharing half, give the eigenvalues a variance of 0.75.
    assert decision(table)["shift"] == pytest.approx(0.75 * np.sqrt(117 / 2 / (0.75 + 1.17)), rel=0.15)
    kinship = genomes.kinship(cohort.dosages)
    for row, gene, values in zip(table.to_pylist(), cohort.genes, cohort.expression, strict=True):
        fit = hdherit.fit(
            cohort.window(gene, 10**6)[2], values, cohort.covariates, normalize="fitted", kinship=kinship
        )
        for name in (
            "r2_realized",
            "ci_realized_high",
            "r2_mle",
            "se_re",
            "r2_background",
            "r2_mm",
            "p_polygenic",
        ):
            assert row[name] == pytest.approx(getattr(fit, name), abs=1e-7), name


def test_nothing_depends_on_how_the_work_is_split(sibs, tmp_path):
    _, files, table = sibs
    rows = {row["gene_id"]: row for row in table.drop_columns("q_value").to_pylist()}
    for options in ({"threads": 2}, {"chr": 1}, {"genes": ["gene3", "gene8"]}):
        for row in scan(files, **options).drop_columns("q_value").to_pylist():
            assert row == pytest.approx(rows[row["gene_id"]], abs=1e-9)
    parts = [tmp_path / f"{number}.parquet" for number in (1, 2, 3)]
    for number, part in enumerate(parts, 1):
        succeed("run", *as_arguments(files), "--threads", 1, "--chunk", f"{number}/3", "--out", part)
    succeed("merge", *parts, "--out", tmp_path / "all.parquet")
    assert_same_tables(read_results(tmp_path / "all.parquet").table, table)


def test_one_chromosome_stops_until_it_is_given_the_kinship(sibs, tmp_path):
    cohort, files, table = sibs
    alone = first_chromosome(cohort).write(tmp_path)
    assert "--kinship FILE" in refusal("run", *as_arguments(alone), "--dry-run")
    assert "too little of the genome" in refusal(
        "kinship", "--bfile", alone["bfile"], "--out", tmp_path / "k"
    )
    succeed("kinship", "--bfile", alone["bfile"], "--if-possible", "--out", tmp_path / "k")
    assert (tmp_path / "k").read_bytes() == b""

    succeed("kinship", "--bfile", files["bfile"], "--out", tmp_path / "k")
    found = scan(alone, kinship=tmp_path / "k", chr=1)
    assert_same_tables(found, scan(files, chr=1))
    assert decision(found) == decision(table) | {"source": "file"}


def test_plinks_matrix_gives_nearly_the_same(sibs, tmp_path):
    _, files, table = sibs
    command = [program("plink2"), "--bfile", files["bfile"], "--make-rel", "square", "--out", tmp_path / "k"]
    subprocess.run(command, check=True, capture_output=True)
    found = scan(files, kinship=tmp_path / "k.rel")
    assert column(found, "r2_background") == pytest.approx(column(table, "r2_background"), abs=0.02)


def test_parts_with_different_kinships_do_not_merge(sibs, tmp_path):
    cohort, files, _ = sibs
    for number in (1, 2):
        matrix = genomes.kinship(cohort.dosages[:, number::2])
        rows = [
            ["id", *cohort.samples],
            *([name, *row] for name, row in zip(cohort.samples, matrix.tolist(), strict=True)),
        ]
        (tmp_path / "k.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        options = files | {"kinship": tmp_path / "k.tsv", "chunk": f"{number}/2"}
        succeed("run", *as_arguments(options), "--threads", 1, "--out", tmp_path / f"{number}.tsv")
    assert "differ in: kinship" in refusal(
        "merge", tmp_path / "1.tsv", tmp_path / "2.tsv", "--out", tmp_path / "h2.tsv"
    )
    assert "one of the input files" in refusal("run", *as_arguments(options), "--out", tmp_path / "k.tsv")


def test_the_paper_preset_corrects_nothing(sibs):
    table = scan(sibs[1], preset="paper")
    assert table["r2_background"].null_count == len(table)
    assert not decision(table)["checked"]


def test_unrelated_samples_keep_their_numbers(tmp_path):
    rng = np.random.default_rng(0)
    files = genomes.study(genomes.unrelated(rng), rng.normal(size=(8, 120))).write(tmp_path)
    assert "Kinship: no background is needed" in succeed("run", *as_arguments(files), "--dry-run").stderr
    assert_same_tables(scan(files), scan(files, **UNCORRECTED), tolerance=0)


def test_the_log_says_when_there_is_too_little_to_check():
    assert (
        "too little of the genome to check" in succeed("run", *as_arguments(SAMPLE_FILES), "--dry-run").stderr
    )
    assert "--genotype-pcs 3 needs" in refusal(
        "run", *as_arguments(SAMPLE_FILES), "--genotype-pcs", 3, "--dry-run"
    )


def test_null_genes_in_sibs(tmp_path):
    rng = np.random.default_rng(1)
    dosages = genomes.sibships(rng)
    assert_corrected(genomes.study(dosages, genomes.background_traits(rng, dosages, 400)), tmp_path)


@pytest.mark.parametrize("by_snp", [False, True])
def test_identical_genotypes_are_fitted_or_named(tmp_path, monkeypatch, by_snp):
    rng = np.random.default_rng(1)
    if by_snp:
        monkeypatch.setattr("hdherit.model.families.LARGEST_DENSE", 100)
    dosages = genomes.unrelated(rng)
    dosages[119] = np.where(rng.random(dosages.shape[1]) < 0.05, np.nan, dosages[7])
    cohort = genomes.study(dosages, rng.normal(size=(4, 120)))
    found = decision(scan(cohort.write(tmp_path)))
    assert (found["background"], found["identical_pairs"], found["genotype_pcs"]) == (True, 1, 0)
    alone = "run", *as_arguments(first_chromosome(cohort).write(tmp_path)), "--dry-run"
    assert "'s007' and 's119'" in (succeed(*alone).stderr if by_snp else refusal(*alone))


def test_a_sample_entered_twice_is_named(tmp_path):
    rng, donors = np.random.default_rng(1), [*range(119), 7]
    cohort = genomes.study(genomes.unrelated(rng)[donors], rng.normal(size=(8, 120))[:, donors])
    message = refusal("run", *as_arguments(cohort.write(tmp_path)), "--dry-run")
    assert "'s007' and 's119'" in message
    assert "entered twice" in message


def test_null_genes_in_donors_sampled_twice(tmp_path):
    rng, donors = np.random.default_rng(1), np.arange(120) // 2
    expression = rng.normal(size=(400, 60))[:, donors] + rng.normal(size=(400, 120))
    assert (
        assert_corrected(genomes.study(genomes.unrelated(rng, 60)[donors], expression), tmp_path)[
            "identical_pairs"
        ]
        == 60
    )


def test_null_genes_in_two_populations(tmp_path):
    rng, population = np.random.default_rng(1), np.arange(120) // 60
    cohort = genomes.study(genomes.two_populations(rng), population + rng.normal(size=(400, 120)))
    found = assert_corrected(cohort, tmp_path)
    assert (found["genotype_pcs"], found["background"]) == (1, False)
    files = replace(cohort, covariates=population[:, None] + 0.5).write(tmp_path)
    assert decision(scan(files, genes=["gene0"]))["genotype_pcs"] == 0


def test_given_pcs_are_those_of_the_genotypes_on_either_side(tmp_path, monkeypatch):
    rng = np.random.default_rng(1)
    cohort = genomes.study(genomes.two_populations(rng), rng.normal(size=(4, 120)))
    components = np.linalg.eigh(genomes.kinship(cohort.dosages))[1][:, -3:]
    expected = scan(replace(cohort, covariates=components).write(tmp_path / "given"), **UNCORRECTED)
    files = cohort.write(tmp_path)
    assert_same_tables(scan(files, genotype_pcs=3, kinship="none", equalize_ancestries=False), expected, 1e-7)
    monkeypatch.setattr("hdherit.model.families.LARGEST_DENSE", 100)
    monkeypatch.setattr("hdherit.relatedness.evidence.SNPS_FOR_A_LARGE_COHORT", 3000)
    assert_same_tables(scan(files, genotype_pcs=3, kinship="none", equalize_ancestries=False), expected, 1e-7)


def test_a_few_large_families_are_left_to_the_background(tmp_path):
    rng = np.random.default_rng(1)
    found = decision(
        scan(genomes.study(genomes.sibships(rng, 8, 15), rng.normal(size=(1, 120))).write(tmp_path))
    )
    assert (found["genotype_pcs"], found["background"]) == (0, True)


@pytest.mark.parametrize("n_families", [12, 20, 24, 30, 40])
def test_a_pedigree_with_equal_eigenvalues_has_no_components(n_families):
    pedigree = np.kron(np.eye(n_families), np.full((120 // n_families,) * 2, 0.5)) + np.eye(120) / 2
    assert not outstanding_components(HalvesBySample((pedigree, pedigree), (1, 1)), np.empty((120, 0))).size


def test_a_tie_between_two_repeats_is_no_evidence_of_a_background():
    rng, donors = np.random.default_rng(1), [*range(119), 7]
    dosages = genomes.unrelated(rng)[donors]
    kinship, traits = genomes.kinship(dosages), rng.normal(size=(30, 120))[:, donors]
    assert np.mean([hdherit.fit(dosages[:, :30], y, kinship=kinship).r2_background for y in traits]) < 0.5


def test_a_gene_on_x_that_is_off_in_males_is_fitted_in_females(tmp_path):
    rng, males = np.random.default_rng(1), np.arange(120) % 2 == 0
    strands = genomes.haplotypes(rng, 120)[:, :, : genomes.PER_CHROMOSOME]
    dosages = np.where(males[:, None], 2 * strands[:, 0], strands.sum(axis=1))
    values = np.where(males, 0, 5 + dosages[:, 30] + rng.normal(size=120))
    cohort = genomes.study(
        dosages, np.array([values, rng.normal(size=120)]), covariates=rng.normal(size=(120, 3)), names="X"
    )
    table = scan(cohort.write(tmp_path))
    fit = hdherit.fit(
        cohort.window(cohort.genes[0], 10**6)[2][~males],
        values[~males],
        cohort.covariates[~males],
        normalize="fitted",
    )
    assert table["n_samples"].to_pylist() == [60, 120]
    assert table["r2_mle"][0].as_py() == pytest.approx(fit.r2_mle)


def test_an_inversion_is_not_ancestry(tmp_path):
    rng = np.random.default_rng(1)
    dosages = genomes.unrelated(rng)
    dosages[:, 100:200] = dosages[:, [100]]
    found = decision(scan(genomes.study(dosages, rng.normal(size=(1, 120))).write(tmp_path)))
    assert (found["genotype_pcs"], found["background"]) == (0, False)


def test_null_genes_on_x_that_vary_more_in_males(tmp_path):
    rng, males = np.random.default_rng(1), np.arange(120) % 2 == 0
    strands = genomes.haplotypes(rng, 120)[:, :, : genomes.PER_CHROMOSOME]
    dosages = np.where(males[:, None], 2 * strands[:, 0], strands.sum(axis=1))
    cohort = genomes.study(
        dosages, (1 + 2 * males) * rng.normal(size=(400, 120)), covariates=males[:, None], names="X"
    )
    assert assert_corrected(cohort, tmp_path)["sexes_equalized"]


def test_calibrate_simulates_a_background(sibs, tmp_path):
    def realized(*options):
        scenario = ["--r2", "0.2", "--causal", "5", "--background", "0.6", "--draws", 150, "--also="]
        succeed("calibrate", *as_arguments(sibs[1]), *scenario, "--threads", 1, *options, "--out", tmp_path)
        header, *rows = (line.split("\t") for line in (tmp_path / "calibration.tsv").read_text().splitlines())
        row = dict(zip(header, next(row for row in rows if row[2] == "realized"), strict=True))
        return float(row["bias"]), float(row["coverage"])

    bias, coverage = realized()
    assert abs(bias) < 0.025
    assert coverage > 0.9
    assert realized("--kinship", "none")[0] > 0.05


def test_hidden_factors_are_not_the_families(tmp_path):
    rng = np.random.default_rng(0)
    dosages, factors = genomes.sibships(rng), rng.normal(size=(2, 120))
    expression = genomes.background_traits(rng, dosages, 1500) + rng.normal(0, 0.5, (1500, 2)) @ factors
    files = as_arguments(genomes.study(dosages, expression).write(tmp_path))
    (tmp_path / "two.txt").write_text("gene0\ngene1\n")
    arguments = ["run", *files, "--genes", tmp_path / "two.txt", "--expression-pcs", "auto", "--threads", 1]
    assert "Hidden factors: 2 " not in succeed(*arguments, "--kinship", "none", "--dry-run").stderr
    succeed(*arguments, "--chunk", "1/1", "--out", tmp_path / "part.tsv")
    succeed("merge", tmp_path / "part.tsv", "--out", tmp_path / "h2.tsv")
    found = np.loadtxt(tmp_path / "h2.tsv.factors.tsv", dtype=str, skiprows=1)[:, 1:].astype(float)
    assert found.shape == (120, 2)
    unexplained = np.linalg.lstsq(np.column_stack([np.ones(120), found]), factors.T, rcond=None)[1]
    assert (unexplained < 0.02 * 120).all()
