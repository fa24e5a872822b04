"""A table of values that is kept in a temporary file gives the results of one in memory."""

import errno
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hdherit
from hdherit.inputs.tables import on_disk
from hdherit.results.files import provenance_of
from tests.core.cohorts import assert_same_tables, random_cohort

COHORT = random_cohort(3, n=60, n_genes=120, missing_values=0.05)
CODED = replace(COHORT, expression=np.nan_to_num(COHORT.expression, nan=-999))
COUNTS = replace(
    COHORT, expression=np.random.default_rng(0).poisson(50 * np.exp(np.nan_to_num(COHORT.expression) / 4))
)


@pytest.mark.parametrize(
    ("cohort", "as_parquet", "options"),
    [
        (COHORT, False, {"threads": 2}),
        (COHORT, True, {"genes": ["gene90", "gene7"]}),
        (CODED, False, {"missing": ["-999"]}),
        (COUNTS, True, {"counts": "yes"}),
    ],
)
def test_results_are_the_same(cohort, as_parquet, options, tmp_path, monkeypatch):
    given = cohort.write(tmp_path) | {"window": 300, "threads": 1} | options
    if as_parquet:
        pd.read_csv(given["expression"], sep="\t").to_parquet(tmp_path / "values.parquet")
        given["expression"] = tmp_path / "values.parquet"
    expected, sizes, reserve = hdherit.scan(**given), [], os.posix_fallocate
    monkeypatch.setattr(on_disk, "LARGEST_HELD", 0)
    monkeypatch.setattr(on_disk, "_BLOCK_VALUES", 420)
    monkeypatch.setattr(os, "posix_fallocate", lambda *each: (sizes.append(each[-1]), reserve(*each)))
    found = hdherit.scan(**given)
    assert cohort.expression.nbytes in sizes
    assert_same_tables(found, expected)
    assert "ok" in found["status"].to_pylist()
    assert provenance_of(found)["digests"] == provenance_of(expected)["digests"]


def mapped_megabytes():
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return sum(int(status[name].split()[0]) for name in ("RssFile", "RssShmem")) / 1000


def test_a_pass_leaves_none_of_it_in_memory_and_no_file_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(on_disk, "LARGEST_HELD", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before, values = mapped_megabytes(), on_disk.empty_table(10_000, 1000)
    values[:] = np.arange(10_000)[:, None]
    assert mapped_megabytes() > before + 60
    assert on_disk.by_row(np.max, values).tolist() == list(range(10_000))
    assert mapped_megabytes() < before + 20
    assert not list(tmp_path.iterdir())


def test_with_a_full_disk_it_stays_in_memory(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(on_disk, "LARGEST_HELD", 0)
    assert on_disk.is_on_disk(on_disk.empty_table(3, 4)[1:])
    monkeypatch.setattr(os, "posix_fallocate", full)
    assert not on_disk.is_on_disk(on_disk.empty_table(3, 4))
