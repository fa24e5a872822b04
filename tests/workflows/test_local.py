"""The workflow, run by Snakemake on this machine."""

import os
import re

from tests.support import SAMPLE_FILES, as_arguments
from tests.workflows.support import assert_equals_single_run, snakemake, succeed, write_config, write_study


def planned_jobs(folder, *arguments):
    text = succeed(snakemake(folder, "--dry-run", *arguments))
    return {rule: int(count) for rule, count in re.findall(r"^(scan|merge|report) +(\d+)$", text, re.M)}


def test_lint_passes(tmp_path):
    succeed(snakemake(tmp_path, "--lint"))


def test_sample_runs_without_edits(tmp_path):
    assert "the sample is analysed" in succeed(snakemake(tmp_path, "--cores", 1))
    results = tmp_path / "results"
    assert_equals_single_run(results / "LCL.h2.tsv", as_arguments(SAMPLE_FILES), tmp_path)
    assert (results / "LCL_unadjusted.h2.tsv").read_text() != (results / "LCL.h2.tsv").read_text()
    assert "LCL_unadjusted.h2.tsv" in (results / "LCL_unadjusted.h2.html").read_text()
    assert "Chunk 2 of 2" in (results / "logs/LCL/scan_2-of-2.log").read_text()


def test_awkward_names_stay_text_and_changes_rerun(tmp_path):
    study = write_study(tmp_path)
    config = write_config(tmp_path, study, out="my results", format="parquet")
    merged = "my results/Brain_s_touch_expanded.h2.parquet"
    succeed(snakemake(tmp_path, merged, "--cores", 1, *config))
    assert_equals_single_run(tmp_path / merged, as_arguments(study), tmp_path)
    assert not list(tmp_path.rglob("expanded"))

    assert planned_jobs(tmp_path, *config, "--config", "threads=3") == {"report": 1}
    os.utime(study["covariates"], (0, 0))
    assert planned_jobs(tmp_path, *config) == {"scan": 2, "merge": 1, "report": 1}
