import csv
import json

import numpy as np
import pytest

from hdherit.analyses.calibration.traits import Scenario, TraitSimulator
from hdherit.model.adjustment import adjust_for
from hdherit.model.ranks import rank_normalize
from hdherit.windows.window import window_of_predictors
from tests.core import dense
from tests.core.cohorts import read_bed
from tests.support import SAMPLE, SAMPLE_FILES, as_arguments, hdherit

FILES = as_arguments({name: SAMPLE_FILES[name] for name in ("bfile", "expression")})


def calibrate(folder, *arguments, files=FILES):
    done = hdherit("calibrate", *files, "--out", folder, *arguments)
    assert done.returncode == 0, done.stderr
    with (folder / "calibration.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def column(rows, method, name, positive=False):
    chosen = [row for row in rows if row["method"] == method and (float(row["r2"]) > 0 or not positive)]
    return np.array([float(row[name]) for row in chosen])


def test_the_realized_interval_covers_under_real_ld_and_is_shorter(tmp_path):
    """The limit for one cell allows for its fewer draws."""
    draws = 200
    (tmp_path / "80.keep").write_text("".join((SAMPLE / "genotypes.fam").read_text().splitlines(True)[:80]))
    (tmp_path / "fourth.txt").write_text(
        "\n".join(line.split()[1] for line in (SAMPLE / "genotypes.bim").read_text().splitlines()[::4])
    )
    settings = [
        ["--window", "1Mb"],
        ["--window", "100kb"],
        ["--window", "50kb", "--keep", tmp_path / "80.keep", "--extract", tmp_path / "fourth.txt"],
    ]
    common = ["--normalize", "none", "--also", "", "--draws", draws, "--threads", 1]
    rows = [row for setting in settings for row in calibrate(tmp_path / "out", *setting, *common)]

    coverage = column(rows, "realized", "coverage")
    assert len(coverage) == 30
    assert coverage.min() >= 0.92 - 2 * np.sqrt(0.92 * 0.08 / draws)
    assert coverage.mean() >= 0.94
    lengths = [column(rows, method, "length", positive=True).mean() for method in ("realized", "mle-re")]
    assert lengths[0] <= 0.75 * lengths[1]
    assert column(rows, "mle-fe", "coverage").min() < 0.85


def test_rstar_covers_the_random_effects_r2(tmp_path):
    options = [
        "--r2",
        "0,0.2",
        "--causal",
        "random",
        "--window",
        "100kb",
        "--normalize",
        "none",
        "--also",
        "rstar",
    ]
    rows = calibrate(tmp_path, *options, "--draws", 1200, "--threads", 1)
    at_zero, inside = column(rows, "rstar", "coverage")
    assert at_zero == pytest.approx(0.975, abs=3 * np.sqrt(0.975 * 0.025 / 1200))
    assert 0.93 <= inside <= 0.97


def test_output_is_complete_and_independent_of_threads(tmp_path):
    (tmp_path / "genes.tsv").write_text(
        "gene_id chrom start end\na 22 41000000 41005000\nb 22 42000000 42000900\n"
    )
    files = as_arguments({"bfile": SAMPLE_FILES["bfile"], "annotation": tmp_path / "genes.tsv"})
    options = ["--window", "20kb", "--draws", 7, "--r2", "0,.3", "--causal", "2,all", "--noise", "heavy"]
    one, two = (calibrate(tmp_path / str(n), *options, "--threads", n, files=files) for n in (1, 2))
    assert one == two
    assert [(row["r2"], row["causal"]) for row in one[::10]] == [("0", "none"), ("0.3", "2"), ("0.3", "all")]
    methods = ["realized", "mle-fe", "mle-re", "mm", "eigenprism", "rstar", "for-mean", "unconstrained"]
    assert [row["method"] for row in one[:10]] == [*methods, "exact-test", "combined-test"]
    assert {row["draws"] for row in one} == {"7"}
    assert (tmp_path / "1" / "calibration.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(
        json.loads((tmp_path / "1" / "calibration.tsv.json").read_text())["simulation"]["windows"]
    ) == ["a", "b"]


@pytest.mark.parametrize(
    ("option", "value"), [("--r2", "1"), ("--r2", "20%"), ("--causal", "0"), ("--causal", "some")]
)
def test_bad_scenarios_are_named(tmp_path, option, value):
    done = hdherit("calibrate", *FILES, option, value, "--out", tmp_path / "out")
    assert done.returncode == 1
    assert option in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("noise", ["gaussian", "heavy"])
def test_the_truth_is_what_the_traits_have(noise):
    rng = np.random.default_rng(0)
    snps = np.ascontiguousarray(dense.standardize(read_bed()[0][:, :100])[0].T)
    covariates = rng.normal(size=(358, 5)) + snps[:5].T
    adjustment, basis = adjust_for(covariates), dense.residual_basis(358, covariates)
    simulator = TraitSimulator(window_of_predictors(snps, adjustment), noise)
    trait = simulator.draw(Scenario(0.5, 1), rng)
    genetic = basis.T @ trait.genetic
    assert genetic @ genetic == pytest.approx(352)

    errors = (
        rng.normal(size=(2000, 358)) if noise == "gaussian" else rng.standard_t(3, (2000, 358)) / np.sqrt(3)
    )
    ranked = np.array([rank_normalize(trait.genetic + e) for e in errors]) @ basis
    expected = np.mean(ranked @ genetic) ** 2 / (genetic @ genetic) / np.mean(np.sum(ranked**2, axis=1))
    assert simulator.r2_after_ranking(trait, rng) == pytest.approx(expected, abs=0.015)
