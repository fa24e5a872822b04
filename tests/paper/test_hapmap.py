import csv
import os
import subprocess
import sys

import numpy as np
import pytest

import hdherit
from hdherit.results.files import read_results
from tests.support import ROOT

# Lowest and highest mean over five pruning seeds, from an independent dense implementation.
EXPECTED = {
    "ci_fe_length": (0.435, 0.449),
    "ci_re_length": (0.441, 0.456),
    "ci_mm_length": (0.461, 0.482),
    "r2_mle": (0.179, 0.193),
    "r2_mm": (0.157, 0.177),
}


@pytest.fixture(scope="module")
def hapmap(test_data):
    return test_data / "data" / "hapmap3_chr1"


@pytest.fixture(scope="module")
def by_seed(hapmap):
    files = {
        "bfile": hapmap / "genotypes",
        "expression": hapmap / "expression.tsv.gz",
        "annotation": hapmap / "genes.tsv",
        "keep": hapmap / "CHB.keep",
        "genes": hapmap / "top100_jpt.txt",
    }
    return [hdherit.scan(**files, preset="paper", seed=seed, threads=1) for seed in range(5)]


def snakemake(folder, *arguments):
    pytest.importorskip("snakemake", reason="the workflow extra is not installed")
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "workflows/hapmap/Snakefile", "--cores", "2"]
    # Snakemake's Slurm plugin calls scontrol when it is loaded, which would otherwise search DNS.
    environment = {"SLURM_CONF": os.devnull} | dict(os.environ)
    return subprocess.run(
        [*command, *arguments], cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )


def test_the_paper_preset_gives_the_expected_means(by_seed):
    for table in by_seed:
        assert table["status"].to_pylist() == ["ok"] * 100
        for column, (low, high) in EXPECTED.items():
            assert low - 0.02 <= np.mean(table[column].to_pylist()) <= high + 0.02, column


def test_one_command_selects_the_genes_and_makes_table_1(hapmap, by_seed, tmp_path):
    done = snakemake(tmp_path, "--config", f"data={hapmap}", "out=my results")
    assert done.returncode == 0, done.stderr
    out = tmp_path / "my results"
    assert (out / "selected_probes.txt").read_text().split() == (
        hapmap / "top100_jpt.txt"
    ).read_text().split()
    assert "<title>Cis-heritability: seed_0.tsv" in (out / "seed_0.html").read_text(encoding="utf-8")
    with (out / "table_1.tsv").open() as file:
        lines = {line.pop("quantity"): line for line in csv.DictReader(file, delimiter="\t")}
    assert [lines[column]["published_mean"] for column in EXPECTED] == [
        "0.43",
        "0.47",
        "0.45",
        "0.21",
        "0.22",
    ]
    for column, line in lines.items():
        values = np.array([table[column].to_pylist() for table in by_seed])
        means = values.mean(axis=1)
        expected = [means.mean(), values.std(axis=1, ddof=1).mean(), means.min(), means.max(), 100]
        found = [float(line[key]) for key in ("mean", "sd", "lowest_mean", "highest_mean", "n_genes")]
        assert found == pytest.approx(expected, abs=6e-5), column


def test_a_list_of_genes_replaces_the_selection(hapmap, tmp_path):
    probes = (hapmap / "top100_jpt.txt").read_text().split()[-3:]
    (tmp_path / "three.txt").write_text("\n".join(probes))
    settings = [f"data={hapmap}", f"genes={tmp_path / 'three.txt'}", "seeds=[7]", "selection_samples=absent"]
    done = snakemake(tmp_path, "hapmap_results/table_1.tsv", "--config", *settings)
    assert done.returncode == 0, done.stderr
    results = read_results(tmp_path / "hapmap_results" / "seed_7.tsv")
    assert set(results.table["gene_id"].to_pylist()) == set(probes)
    assert results.provenance["options"]["seed"] == 7


def test_a_misspelt_setting_is_refused(tmp_path):
    done = snakemake(tmp_path, "--config", "seed=3")
    assert done.returncode != 0
    assert "'seed' was unexpected" in done.stdout + done.stderr


def test_the_linter_asks_only_for_conda_environments(tmp_path):
    """The rules run the hdherit that is installed beside Snakemake, so they name no environment."""
    remarks = {line.strip() for line in snakemake(tmp_path, "--lint").stderr.splitlines() if "* " in line}
    assert remarks == {"* Specify a conda environment or container for each rule.:"}
