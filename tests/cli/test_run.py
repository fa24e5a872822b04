"""`hdherit run` and `example` as a user meets them."""

import json
import os
import pty
import resource
import shlex
import subprocess
import sys
import termios
from contextlib import suppress

import numpy as np
import pytest

import hdherit as package
from hdherit.pipeline.options import resolve_options
from hdherit.results.files import read_results
from hdherit.results.schema import split_ids
from tests.core.cohorts import assert_same_tables, random_cohort
from tests.support import COMMAND, SAMPLE, SAMPLE_FILES, as_arguments, hdherit, refusal, succeed


@pytest.fixture
def files(tmp_path):
    return random_cohort(0).write(tmp_path / "in")


@pytest.fixture
def run(files):
    return ["run", *as_arguments(files), "--window", "200", "--threads", "1"]


def test_the_example_prints_a_command_that_works(tmp_path):
    folder = tmp_path / "my data; $(x)"
    words = shlex.split(succeed("example", folder).stdout)
    assert words[0] == "hdherit"
    log = succeed(*words[1:]).stderr
    table = read_results(folder / "h2.tsv").table
    assert "65 ok" in log
    assert sum(r2 > 0.3 for r2 in table["r2_realized"].to_pylist()) >= 10
    assert sum(p > 0.2 for p in table["p_value"].to_pylist()) >= 10
    assert "GEUVADIS" in (folder / "SAMPLE.md").read_text()
    assert sum(path.stat().st_size for path in SAMPLE.iterdir()) <= 2e6


def test_the_example_never_replaces_a_users_file(tmp_path):
    (tmp_path / "covariates.tsv").write_text("mine")
    assert "covariates.tsv exists" in refusal("example", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("name", "tolerance"), [("h2.parquet", 1e-12), ("h2.tsv", 5e-7), ("H2.TSV.GZ", 5e-7)]
)
def test_every_format_holds_the_table_and_its_provenance(tmp_path, files, run, name, tolerance):
    succeed(
        *run,
        "--preset",
        "paper",
        "--maf",
        "0.1",
        "--also",
        "ols",
        "--also",
        "rstar",
        "--out",
        tmp_path / name,
    )
    found = read_results(tmp_path / name)
    expected = package.scan(**files, window=200, preset="paper", maf=0.1, also=["rstar", "ols"], threads=1)
    assert_same_tables(found.table, expected, tolerance)
    record = found.provenance
    assert (record["format_version"], record["version"]) == (4, package.__version__)
    assert record["options"] == json.loads(expected.schema.metadata[b"hdherit"])["options"]
    assert [record["options"][key] for key in ("window", "anchor", "maf", "prune")] == [
        200,
        "midpoint",
        0.1,
        "paper",
    ]
    assert record["inputs"]["expression"] == str(files["expression"])
    assert record["variants_in_windows"]["dropped_maf"] > 0


def test_dropped_variants_are_counted_once(tmp_path):
    cohort = random_cohort(0, p=100)
    cohort.dosages[:, :] = cohort.dosages[:, :1] * 0 + [[0], [1]] * 20
    cohort.dosages[:5, 3], cohort.dosages[:, 10:12], cohort.dosages[2:, 20:23] = float("nan"), 2, 0
    table = package.scan(**cohort.write(tmp_path), maf=0.05, threads=3)
    counts = json.loads(table.schema.metadata[b"hdherit"])["variants_in_windows"]
    assert counts == {"kept": 94, "dropped_missing": 1, "dropped_constant": 2, "dropped_maf": 3}


def test_standard_output_has_the_table_alone(tmp_path, run):
    succeed(*run, "--out", tmp_path / "h2.tsv")
    done = hdherit(*run, "--out", "-", cwd=tmp_path / "in")
    assert done.stdout == (tmp_path / "h2.tsv").read_text()
    assert '"format_version": 4' in done.stderr
    assert "\r" not in done.stderr
    assert not list((tmp_path / "in").glob("-*"))
    assert hdherit(*run, "--quiet", "--out", "-").stderr == ""


def test_a_terminal_gets_a_progress_bar(tmp_path, run):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    subprocess.run([*COMMAND, *run, "--out", tmp_path / "h2.tsv"], stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while block := os.read(ours, 4096):
            shown += block
    os.close(ours)
    assert b"0/12 [" in shown


def test_a_dry_run_reports_and_fits_nothing(tmp_path, monkeypatch):
    monkeypatch.delattr("hdherit.pipeline.fitting.fit_genes")
    log = succeed("run", *as_arguments(SAMPLE_FILES), "--dry-run", "--out", tmp_path / "h2.tsv").stderr
    for fact in ("358 analysed", "7,381", "variants before filters", "Memory", "65 genes would be fitted"):
        assert fact in log
    assert not list(tmp_path.iterdir())


def test_a_default_run_imports_nothing_heavy(tmp_path, run):
    script = "import sys; from hdherit.cli import main; main(standalone_mode=False); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *run, "--out", tmp_path / "h2.tsv"], capture_output=True
    )
    loaded = set(done.stdout.decode().split())
    assert "hdherit.estimators.realized.posterior" in loaded
    assert not loaded & {"scipy.stats", "scipy.optimize", "matplotlib", "sklearn", "pandas", "cyvcf2", "h5py"}
    assert "pyarrow.compute" not in loaded
    summary = subprocess.check_output(
        [sys.executable, "-c", script, "summary", tmp_path / "h2.tsv"], text=True
    )
    assert "pyarrow" in summary.split()
    assert "pandas" not in summary.split()


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("--window", text) for text in ("-5", "1.5", "1,5Mb", "1 mile", "1e99", "")),
        *(("--maf", text) for text in ("5", "-0.1", "nan")),
        *(("--chunk", text) for text in ("0/3", "4/3", "3")),
        ("--geno", "10"),
        ("--level", "95"),
        ("--prune", "0"),
        ("--seed", "-1"),
        ("--also", "ridge"),
        ("--threads", "0"),
        ("--memory", "4000"),
        ("--anchor", "start"),
    ],
)
def test_a_bad_option_is_named(tmp_path, run, option, value):
    assert option in refusal(*run, option, value, "--out", tmp_path / "h2.tsv")


@pytest.mark.parametrize("text", ["500000", "500kb", "500 KB", "0.5Mb", "5e5", "500,000", 500000, 5e5])
def test_ways_to_write_a_window(text):
    assert resolve_options(window=text).window == 500_000


def test_an_option_given_at_its_default_still_overrides_the_preset():
    options = resolve_options("paper", maf=0.01, normalize="rank", prune="off")
    assert (options.maf, options.normalize, options.prune, options.anchor) == (0.01, "rank", None, "midpoint")


def test_pruning_depends_on_the_seed_and_the_gene_alone(tmp_path, files):
    def estimates(**options):
        rows = package.scan(**files, prune=0.3, threads=1, **options).to_pylist()
        return {row["gene_id"]: row["r2_mm"] for row in rows}

    (tmp_path / "two.txt").write_text("gene7\ngene2\n")
    everything, two = estimates(seed=1), estimates(seed=1, genes=tmp_path / "two.txt")
    assert two == {gene: everything[gene] for gene in ("gene2", "gene7")}
    assert estimates(seed=2) != everything


@pytest.mark.parametrize(
    ("file", "damage", "named"),
    [
        ("g.fam", None, "g.fam"),
        ("g.bed", lambda content: content[:-5], "g.bed"),
        ("g.fam", lambda content: content.replace(b"s0", b"t0"), "--id-map"),
        ("expression.tsv", lambda content: content.rpartition(b"\t")[0] + b"\tfailed\n", "failed"),
        ("genes.tsv", lambda content: content.replace(b"strand", b"note"), "strand"),
    ],
)
def test_bad_input_stops_before_any_fit_and_keeps_an_earlier_result(
    tmp_path, run, monkeypatch, file, damage, named
):
    monkeypatch.delattr("hdherit.pipeline.fitting.fit_genes")
    path, out = tmp_path / "in" / file, tmp_path / "h2.tsv"
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    out.write_text("earlier")
    assert named in refusal(*run, "--anchor", "tss", "--out", out)
    assert out.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["h2.tsv", "in"]


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("absent/h2.tsv", "No such file or directory"),
        ("in/g.bed/h2.tsv", "Not a directory"),
        ("folder.tsv", "not a regular file"),
        ("h2.xlsx", "must end in"),
        ("in/covariates.tsv", "one of the input files"),
    ],
)
def test_an_unusable_output_is_refused_before_reading(tmp_path, run, out, cause):
    (tmp_path / "folder.tsv").mkdir()
    (tmp_path / "in" / "g.fam").unlink()
    assert cause in refusal(*run, "--out", tmp_path / out)


def test_an_output_that_is_a_link_stays_one(tmp_path, run):
    (tmp_path / "h2.tsv").symlink_to(tmp_path / "in" / "stored.tsv")
    succeed(*run, "--out", tmp_path / "h2.tsv")
    assert (tmp_path / "in" / "stored.tsv").read_text().startswith("gene_id")


def test_results_of_a_later_format_are_refused(tmp_path, run):
    succeed(*run, "--out", tmp_path / "h2.tsv")
    (tmp_path / "h2.tsv.json").write_text('{"format_version": 5}')
    assert "later hdherit" in refusal("summary", tmp_path / "h2.tsv")


def test_a_file_option_given_twice_is_refused(tmp_path, run):
    assert "--remove takes one file" in refusal(
        *run, "--remove", "a", "--remove", "b", "--out", tmp_path / "h2.tsv"
    )


def test_a_short_write_to_standard_output_is_an_error(tmp_path, run):
    with (tmp_path / "cut.tsv").open("w") as file:
        done = subprocess.run(
            [*COMMAND, *run, "--quiet", "--out", "-"],
            stdout=file,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        )
    assert done.returncode == 1
    assert b"Exception" not in done.stderr
    assert b"File too large" in done.stderr


def test_amp_is_refused_without_pruning(tmp_path, run):
    assert "--prune" in refusal(*run, "--also", "amp", "--out", tmp_path / "h2.tsv")


def test_a_gene_seen_in_one_sample_has_no_interval_and_makes_no_headline(tmp_path):
    cohort = random_cohort(0, n_covariates=0)
    cohort.expression[0] = cohort.dosages[:, 0] = np.arange(40) == 5
    cohort.genes[0] = ("once", "1", 10, 10, "+")
    log = succeed(
        "run", *as_arguments(cohort.write(tmp_path)), "--maf", 0, "--out", tmp_path / "h2.tsv"
    ).stderr
    once, *others = read_results(tmp_path / "h2.tsv").table.to_pylist()
    assert (once["status"], once["ci_realized_low"], once["ci_re_high"]) == ("mostly_tied", None, None)
    assert once["r2_realized"] > 0.99
    assert f"largest {max(row['r2_realized'] for row in others):.3f}" in log


def test_the_log_says_when_the_q_values_are_over_some_genes_alone(tmp_path, run):
    assert "q-values" not in succeed(*run, "--out", tmp_path / "h2.tsv").stderr
    assert "over the genes of --chr alone" in succeed(*run, "--chr", 1, "--out", tmp_path / "h2.tsv").stderr


def test_a_comma_in_a_snp_id_does_not_split_it(tmp_path, run):
    bim = tmp_path / "in" / "g.bim"
    bim.write_text(bim.read_text().replace("snp", "a,b%2C"))
    succeed(*run, "--out", tmp_path / "h2.tsv")
    cells = read_results(tmp_path / "h2.tsv").table["lead_snps"].to_pylist()
    assert {each.rstrip("0123456789") for cell in cells for each in split_ids(cell)} == {"a,b%2C"}
