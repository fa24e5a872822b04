"""The suite is the judge of the statistics, so it must know the truth and be able to fail."""

import ast
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import hdherit
from tests.support import ROOT

pytest.importorskip("msprime")

from verification import cohorts, measures, nuisances, table, traits
from verification.runner import Outcome, Runner
from verification.studies import FULL, QUICK, Study


def test_it_uses_only_what_the_package_exports():
    nodes = [
        n for path in (ROOT / "verification").glob("*.py") for n in ast.walk(ast.parse(path.read_text()))
    ]
    modules = [n.module for n in nodes if isinstance(n, ast.ImportFrom)]
    modules += [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    assert {module for module in modules if module.startswith("hdherit")} == {"hdherit"}
    used = {n.attr for n in nodes if isinstance(n, ast.Attribute) and getattr(n.value, "id", "") == "hdherit"}
    assert "scan" in used
    assert used <= {*hdherit.__all__, "__file__"}


@pytest.mark.parametrize("studies", [FULL, QUICK])
def test_a_name_chooses_one_study(studies):
    assert len({study.name for study in studies}) == len(studies)


@pytest.mark.parametrize(("covered", "misses"), [(362, False), (361, True)])
def test_a_share_is_allowed_two_errors(covered, misses):
    # .93 - 2 √(.93 × .07 / 400) is 361.8 of 400.
    assert measures.share(np.arange(400) < covered, at_least=0.93).misses is misses


def test_a_missing_figure_and_an_unexplained_stop_are_misses():
    assert measures.Measure(np.nan, 0.01, highest=0.06).misses
    stopped = measures.Cell("all", 0, stop="These phenotypes lie at one locus.")
    assert Outcome(Study(), [stopped], 0).misses(stopped)
    assert not Outcome(Study(may_stop="one locus"), [stopped], 0).misses(stopped)


@pytest.mark.parametrize("nuisance", ["none", "unequal noise", "second condition"])
def test_the_truth_is_what_a_regression_on_the_genetic_value_explains(nuisance):
    rng = np.random.default_rng(0)
    cohort = cohorts.real_ld(rng)
    drawn = traits.draw_traits(rng, cohort, ["strong SNP"] * 300, traits.draw_sites(rng, cohort, 300))
    nuisances.NUISANCES[nuisance](rng, drawn)
    known, explained = np.column_stack([np.ones(cohort.n_samples), drawn.covariates]), []
    for values, genetic in zip(drawn.latent, drawn.genetic, strict=True):
        left = [
            np.linalg.lstsq(x, values, rcond=None)[1][0] for x in (known, np.column_stack([known, genetic]))
        ]
        explained.append(1 - left[1] / left[0])
    assert np.mean(explained) == pytest.approx(drawn.true_r2().mean(), abs=0.008)


def test_plain_ranks_miss_on_a_strong_qtl_even_when_rerun_and_the_default_does_not(tmp_path, monkeypatch):
    study = Study(effects=("very strong SNP",), traits=40)
    (right,) = Runner(tmp_path, 0)._outcome(study).cells
    assert (right.traits, right.missed) == (40, [])
    monkeypatch.setattr(hdherit, "scan", partial(hdherit.scan, normalize="rank"))
    wrong = Runner(tmp_path, 0)._outcome(study)
    assert wrong.cells[0].traits == 160
    assert "MISSES coverage, bias" in list(table.lines_of([wrong], only_misses=True))[-1]


def test_the_command_goes_on_where_it_stopped(tmp_path):
    def kept_after(*options):
        command = [sys.executable, "-m", "verification", "--quick", "finemap", "--out", tmp_path, *options]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
        return done.stdout, {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.cells")}

    (cells, first), (digest, second) = kept_after(), kept_after("--digest")
    assert len(first) == 1
    assert first == second
    assert "right sets" in cells
    assert "| several SNPs |" in digest
