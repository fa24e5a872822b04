import csv
import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

import hdherit
from tests import support
from tests.effects.cohort import CAUSAL, MIRROR, TWIN, N, P, invoke, numbers, read_columns, write_table


def test_the_estimate_is_per_copy_of_the_named_allele(effects, cohort):
    columns = effects("linear", "--normalize", "none").columns
    assert (set(columns["effect_allele"]), set(columns["other_allele"])) == ({"T"}, {"C"})
    assert numbers(columns["effect_allele_frequency"]) == pytest.approx(cohort.copies.mean(axis=1) / 2)
    trio = [CAUSAL, TWIN, MIRROR]
    assert numbers(columns["estimate"])[trio] == pytest.approx([1, 1, -1], abs=0.2)
    assert numbers(columns["max_abs_theta"])[trio] == pytest.approx(1)
    assert [columns["max_theta_snp"][row] for row in trio] == ["rs12", "rs10", "rs10"]


@pytest.mark.parametrize("export", [None, "vcf", "pgen"])
def test_one_snp_gives_plink2s_linear_regression_in_every_format(effects, cohort, tmp_path, export):
    (tmp_path / "one.txt").write_text("rs10\n")
    write_table(tmp_path / "y.tsv", ["IID", "y"], zip(cohort.samples, cohort.genes["linear"], strict=True))
    fam = tmp_path / "no_families.fam"
    fam.write_text("".join(f"0 {name} 0 0 0 -9\n" for name in cohort.samples))
    plink = [support.program("plink2"), "--bfile", cohort.files["bfile"], "--fam", fam, "--out", "p"]
    plink += ["--extract", "one.txt", "--pheno", "y.tsv", "--covar", cohort.files["covariates"]]
    plink += ["--glm", "hide-covar", "--export", "vcf", "--make-pgen", "--threads", "1", "--memory", "640"]
    subprocess.run(plink, cwd=tmp_path, check=True, capture_output=True)
    theirs = read_columns(tmp_path / "p.y.glm.linear")
    source = {None: {}, "vcf": {"vcf": tmp_path / "p.vcf"}, "pgen": {"pfile": tmp_path / "p"}}[export]
    files = {name: path for name, path in cohort.files.items() if name != "bfile" or not source} | source
    arguments = ["--gene", "linear", "--normalize", "none", "--extract", tmp_path / "one.txt"]
    assert invoke("effects", files, *arguments, "--out", tmp_path / "ours.tsv").exit_code == 0
    ours = read_columns(tmp_path / "ours.tsv")
    assert ours["effect_allele"] == theirs["A1"]
    assert numbers(ours["estimate"]) == pytest.approx(numbers(theirs["BETA"]), rel=1e-4)
    assert numbers(ours["se"]) == pytest.approx(numbers(theirs["SE"]), rel=1e-4)
    assert ours["max_abs_theta"] == ours["max_theta_snp"] == ["NA"]


def test_the_residual_variance_is_that_of_run_unless_given(effects, cohort, tmp_path):
    (tmp_path / "genes.txt").write_text("gaps\n")
    invoke("run", cohort.files, "--genes", tmp_path / "genes.txt", "--out", tmp_path / "h2.tsv")
    sigma2 = float(read_columns(tmp_path / "h2.tsv")["sigma2"][0])
    fitted, given = effects("gaps"), effects("gaps", "--sigma2", 4 * sigma2)
    assert fitted.provenance["gene"]["sigma2"] == pytest.approx(sigma2)
    assert [run.provenance["gene"]["sigma2_source"] for run in (fitted, given)] == ["fit", "given"]
    assert numbers(given.columns["se"]) == pytest.approx(
        2 * numbers(fitted.columns["se"]), rel=1e-5, nan_ok=True
    )
    assert set(fitted.columns["n_samples"]) == {"180"}


def test_the_command_and_the_function_agree(effects, cohort):
    columns = effects("gaps", "--normalize", "none", "--delta", 30, "--level", 0.8).columns
    covariates = np.loadtxt(cohort.files["covariates"], skiprows=1, usecols=(1, 2, 3, 4))
    found = hdherit.effect_intervals(
        cohort.copies.T, cohort.genes["gaps"], 30, covariates=covariates, level=0.8
    )
    given = np.array(columns["status"]) == "ok"
    assert numbers(columns["estimate"]) == pytest.approx(found.estimate)
    assert numbers(columns["ci_low"])[given] == pytest.approx(found.low[given])
    assert numbers(columns["ci_high"])[given] == pytest.approx(found.high[given])
    assert given.sum() > 20
    assert not np.isnan(found.low).any()


def test_the_causal_snp_and_its_copies_are_a_credible_set_without_intervals(effects):
    done, trio = effects("linear", "--normalize", "none"), [CAUSAL, TWIN, MIRROR]
    columns = done.columns
    assert [row for row in range(P) if columns["credible_set"][row] == "1"] == trio
    assert numbers(columns["pip"])[trio] == pytest.approx(1 / 3, abs=0.01)
    assert numbers(columns["posterior_mean"])[trio] == pytest.approx([1 / 3, 1 / 3, -1 / 3], rel=0.15)
    assert [row for row in range(P) if columns["status"][row] == "biased_by_ld"] == trio
    assert {columns[name][row] for name in ("se", "ci_low", "ci_high") for row in trio} == {"NA"}
    assert "Credible set 1: 3 SNPs" in done.log


def test_a_causal_snp_that_no_other_can_stand_in_for_keeps_its_interval(effects, tmp_path):
    (tmp_path / "copies.txt").write_text("rs12\nrs14\n")
    columns = effects("linear", "--normalize", "none", "--exclude", tmp_path / "copies.txt").columns
    assert (columns["status"][CAUSAL], numbers(columns["pip"])[CAUSAL]) == ("ok", pytest.approx(1))
    assert numbers(columns["ci_low"])[CAUSAL] < 1 < numbers(columns["ci_high"])[CAUSAL]


@pytest.mark.parametrize(("gene", "flags"), [("linear", ()), ("on01", ("--binary",))])
def test_a_snp_among_the_covariates_gets_a_status(effects, cohort, tmp_path, gene, flags):
    rounded = [f"{copies / 3:.6f}" for copies in cohort.copies[CAUSAL]]
    lead = write_table(tmp_path / "lead.tsv", ["IID", "lead"], zip(cohort.samples, rounded, strict=True))
    columns = effects(gene, "--covariates", lead, *flags).columns
    explained = [row for row in range(P) if columns["status"][row] == "explained_by_covariates"]
    assert explained == [CAUSAL, TWIN, MIRROR]
    assert {columns["estimate"][row] for row in explained} == {"NA"}


def test_the_model_set_holds_the_true_model_and_identical_snps_share_its_share(effects, tmp_path):
    columns = effects("linear", "--normalize", "none", "--model-set", tmp_path / "models.tsv").columns
    models = [snps.split(",") for snps in read_columns(tmp_path / "models.tsv")["snps"]]
    assert models[0] == ["rs10"]
    assert [columns["model_snp"][row] for row in (CAUSAL, TWIN, MIRROR)] == ["rs10"] * 3
    expected = [np.mean([snp in model for model in models]) for snp in columns["model_snp"]]
    assert numbers(columns["model_share"]) == pytest.approx(expected)
    assert expected[CAUSAL] == 1
    assert len(set(columns["model_snp"]) - {"NA"}) == 20


def test_an_id_with_a_comma_stays_one_snp_of_a_model(effects, cohort, tmp_path):
    for ending in (".bed", ".bim", ".fam"):
        shutil.copy(cohort.files["bfile"].with_suffix(ending), tmp_path)
    bim = tmp_path / "g.bim"
    bim.write_text(bim.read_text().replace("rs10\t", "1:1100:T,C\t"))
    effects("linear", "--model-set", tmp_path / "models.tsv", bfile=tmp_path / "g")
    columns = read_columns(tmp_path / "models.tsv")
    models = list(csv.reader(columns["snps"]))
    assert models[0] == ["1:1100:T,C"]
    assert [str(len(model)) for model in models] == columns["n_snps"]


def test_the_model_set_depends_on_the_seed_and_not_on_the_order_of_covariates(effects, cohort, tmp_path):
    header, *rows = (line.split() for line in cohort.files["covariates"].read_text().splitlines())
    turned = write_table(tmp_path / "c.tsv", header, ([row[0], *row[:0:-1]] for row in reversed(rows)))

    def models(*arguments, **files):
        effects("linear", "--model-set", tmp_path / "models.tsv", *arguments, **files)
        return read_columns(tmp_path / "models.tsv")["snps"]

    assert models() == models(covariates=turned) != models("--seed", 1)


def test_a_mostly_tied_gene_says_that_its_intervals_do_not_hold(effects):
    done = effects("tied")
    assert set(done.columns["status"]) == {"mostly_tied"}
    assert set(done.columns["pip"]) == {"NA"}
    assert "Consider --binary" in done.log


@pytest.mark.parametrize(
    ("gene", "arguments", "message"),
    [
        ("liner", (), "The nearest IDs are 'linear'"),
        ("far", (), "its status is no_variants"),
        ("far", ("--binary",), "its status is no_variants"),
        ("elsewhere", (), "its status is chromosome_not_genotyped"),
        ("flat", (), "its status is constant_expression"),
        ("flat", ("--binary",), "its status is constant_expression"),
        ("tiny", (), "its status is too_few_samples"),
        ("tiny", ("--binary",), "its status is too_few_samples"),
        ("few", ("--model-set", "m.tsv", "--plot", "p.png"), "needs 60 samples"),
        ("tied", ("--model-set", "m.tsv"), "mostly_tied"),
        ("signed", ("--binary",), "Give the threshold with --on-above"),
        ("on012", ("--binary",), "Give the threshold with --on-above"),
        ("counts", ("--binary", "--on-above", "500"), "off in every sample"),
    ],
)
def test_a_gene_without_an_answer_gets_a_message(refusal, gene, arguments, message):
    assert message in refusal(gene, *arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--plot", "p.jpg"), "--plot must end in"),
        (("--plot", "absent/p.png"), "Cannot write absent/p.png"),
        (("--model-set", "m.txt"), "--model-set must end in"),
        (("--model-set", "absent/m.tsv"), "Cannot write absent/m.tsv"),
        (("--model-set", "./snps.tsv"), "a file of its own"),
        (("--out", "absent/snps.tsv"), "Cannot write absent/snps.tsv"),
        (("--sigma2", "0"), "--sigma2 is a number above 0"),
        (("--delta", "nan"), "--delta is a number above 0"),
        (("--on-above", "0"), "--on-above needs --binary"),
        (("--binary", "--on-above", "nan"), "finite"),
        (("--binary", "--model-set", "m.tsv"), "cannot be used with --model-set"),
        (("--binary", "--normalize", "rank"), "cannot be used with --normalize rank"),
    ],
)
def test_a_bad_option_is_refused_before_any_file_is_read(refusal, arguments, message):
    log = refusal("linear", *arguments)
    assert message in log
    assert "Samples:" not in log


def test_an_input_is_never_overwritten(refusal, cohort):
    assert "one of the input files" in refusal("linear", "--model-set", cohort.files["covariates"])


def test_parquet_and_standard_output(cohort, tmp_path):
    arguments = ["--gene", "linear", "--quiet", "--out", "-", "--model-set", tmp_path / "models.parquet"]
    done = invoke("effects", cohort.files, *arguments)
    assert (len(done.stdout.splitlines()), done.stderr) == (P + 1, "")
    assert f"\t{N}\tok\t" in done.stdout
    assert b'"command": "effects"' in pq.read_schema(tmp_path / "models.parquet").metadata[b"hdherit"]


@pytest.mark.parametrize(
    ("gene", "arguments", "name", "start"),
    [
        ("$\\frac{x$", ("--model-set", "-"), "p.PNG", b"\x89PNG"),
        ("linear", ("--anchor", "midpoint", "--window", 55), "p.svg", b"<?xml"),
        ("on01", ("--binary",), "p.pdf", b"%PDF"),
        ("predictable", ("--binary",), "p.png", b"\x89PNG"),
    ],
)
def test_the_plot_is_drawn_in_the_format_named(effects, tmp_path, gene, arguments, name, start):
    effects(gene, *arguments, "--plot", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def imported_by(cohort, *arguments):
    command = [sys.executable, "-c", "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"]
    command[-1] += "from hdherit.cli import main; main()"
    command += [*map(str, arguments), *support.as_arguments(cohort.files), "--threads", "1"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_run_imports_none_of_this_and_effects_nothing_heavy(cohort, tmp_path):
    names = ("battey_reid", "model_sets", "logistic_rstar", "binary")
    ours = {"hdherit.analyses.effects", *(f"hdherit.analyses.effects.{name}" for name in names)}
    assert not ours & imported_by(cohort, "run", "--out", tmp_path / "h2.tsv")
    by_effects = imported_by(cohort, "effects", "--gene", "linear", "--out", tmp_path / "snps.tsv")
    assert ours <= by_effects
    assert not by_effects & {"matplotlib", "pandas", "scipy.optimize", "scipy.stats"}
