"""Each command that writes a folder: killed at every step, on a full disk, and started twice."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import anndata
import numpy as np
import pytest

from hdherit.errors import InputError
from hdherit.results.files import read_table
from hdherit.results.folder import output_folder
from tests.compare.studies import three_tissues
from tests.finemap.test_export import matching, strong_cohort
from tests.support import ROOT, SAMPLE_FILES, as_arguments, hdherit, refusal, succeed

COMMANDS = (
    "finemap",
    "merge",
    "export",
    "calibrate",
    "compare",
    "reproduce",
    "example",
    "partition",
    "pseudobulk",
)
MINE = {"notes.txt": b"mine", ".partial/draft": b"also mine"}


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    """By name: the job, and two ways to run it that give other results. The folder is the last word."""
    folder = tmp_path_factory.mktemp("inputs")
    files = strong_cohort(["first", "second"]).write(folder)
    study = [*as_arguments(files), "--threads", 1]
    for window in (100, 200):
        for part in (1, 2):
            chunk = ["--chunk", f"{part}/2", "--out", folder / f"{window}.{part}"]
            succeed("finemap", *study, "--window", window, *chunk)
    succeed("finemap", *study, "--window", 200, "--out", folder / "fit")
    tissues = [*three_tissues(n_genes=30).write(folder / "tissues"), "--threads", 1]
    simulated = ["--r2", 0.2, "--causal", 1, "--draws", 2, "--windows", 1, "--also", "rstar"]
    windows = [["--window", 100], ["--window", 200]]
    clients = [["--format", "fusion", *matching(files["bfile"], files["bfile"])], ["--format", "susie"]]
    cells = {"donor": [f"d{number % 20}" for number in range(600)], "kind": ["B"] * 200 + ["T"] * 400}
    counts = np.random.default_rng(0).poisson(2, (600, 40)).astype(np.float32)
    genes = {"var_names": [f"gene{number}" for number in range(40)]}
    anndata.AnnData(counts, obs=cells, var=genes).write_h5ad(folder / "cells.h5ad")
    found = {
        "partition": (
            "partition",
            ["partition", *as_arguments(SAMPLE_FILES), "--threads", 1],
            [["--window", "10kb"], ["--window", "20kb"]],
        ),
        "pseudobulk": (
            "pseudobulk",
            ["pseudobulk", folder / "cells.h5ad", "--donor", "donor"],
            [[], ["--cell-type", "kind"]],
        ),
        "finemap": ("finemap", ["finemap", *study], windows),
        "merge": ("finemap", ["merge"], [[folder / f"{w}.1", folder / f"{w}.2"] for w in (100, 200)]),
        "export": ("export", ["export", folder / "fit"], clients),
        "calibrate": ("calibrate", ["calibrate", *study, *simulated], windows),
        "compare": ("compare", ["compare", *tissues], [["--maf", 0.05], ["--maf", 0.1]]),
        "reproduce": (
            "battey-reid",
            ["reproduce", "battey-reid", "--replicates", 2, "--threads", 1],
            [["--seed", 1], ["--seed", 2]],
        ),
    }
    return {
        name: SimpleNamespace(job=job, runs=[[*start, *way, "--out"] for way in ways])
        for name, (job, start, ways) in found.items()
    } | {"example": SimpleNamespace(job="example", runs=[["example"], ["example"]])}


def results_in(folder):
    return {
        path.name: path.read_bytes()
        for path in folder.iterdir()
        if not path.name.startswith(".")
        and path.name not in MINE
        and path.suffix not in (".checkpoint", ".UNFINISHED")
    }


def assert_mine_are_safe(folder):
    assert {name: (folder / name).read_bytes() for name in MINE} == MINE


@pytest.fixture(scope="module", params=COMMANDS)
def earlier(request, commands, tmp_path_factory):
    """A command, and a folder with its first results among the user's files."""
    command, out = commands[request.param], tmp_path_factory.mktemp("earlier")
    for name, content in MINE.items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(content)
    succeed(*command.runs[0], out)
    return command, out


def test_a_kill_at_any_step_leaves_one_set_and_a_second_job_is_refused(earlier, tmp_path, monkeypatch):
    """A copy of the folder before each rename and each deletion is what SIGKILL would leave then."""
    command, out = earlier[0], shutil.copytree(earlier[1], tmp_path / "out")
    old, copies, second = results_in(out), [], []

    def copying(step):
        def copy_first(path, *others, **options):
            if str(path).startswith(str(out)):
                copies.append(shutil.copytree(out, tmp_path / str(len(copies)), ignore=lambda *_: locks))
                if not second:
                    second.append(hdherit(*command.runs[0], out))
            return step(path, *others, **options)

        return copy_first

    # Closing any file that a process has locked would release the lock.
    locks = [f".hdherit-{command.job}.lock"]
    with monkeypatch.context() as patch:
        for step in ("replace", "rename", "unlink"):
            patch.setattr(os, step, copying(getattr(os, step)))
        succeed(*command.runs[1], out)
    assert (second[0].returncode, "Another hdherit is writing" in second[0].stderr) == (1, True)

    new, unfinished = results_in(out), []
    assert new != old or command.job == "example"
    for copy in copies:
        assert_mine_are_safe(copy)
        found = results_in(copy)
        assert found.items() <= old.items() or found.items() <= new.items()
        if found not in (old, new):
            unfinished.append(copy)
            assert (copy / f"hdherit-{command.job}.UNFINISHED").exists()
            for name in found:
                with pytest.raises(InputError, match="is unfinished"):
                    read_table(copy / name)
    assert len(unfinished) >= len(new)

    succeed(*command.runs[0], again := unfinished[-1])
    assert results_in(again).keys() == old.keys()
    for copy in copies:  # whatever was left, the next job knows it for its own
        with output_folder(copy, command.job) as folder:
            folder.publish()
        assert results_in(copy) == {}
        assert not [*copy.glob("*.UNFINISHED"), *copy.glob(".hdherit-new.*")]
        assert_mine_are_safe(copy)


def test_a_full_disk_leaves_the_earlier_set(earlier, tmp_path):
    command, out = earlier
    if (
        os.geteuid()
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path]).returncode
    ):
        pytest.skip("mounting a small disk needs root")
    try:
        out = shutil.copytree(out, tmp_path / "out")
        old = results_in(out)
        with suppress(OSError), (tmp_path / "filler").open("wb", buffering=0) as filler:
            while filler.write(bytes(2**16)):
                pass
        os.truncate(tmp_path / "filler", (tmp_path / "filler").stat().st_size - 8192)
        assert "No space left on device" in refusal(*command.runs[1], out)
        assert results_in(out) == old
        assert_mine_are_safe(out)
        assert not [*out.glob("*.UNFINISHED"), *out.glob(".hdherit-new.*")]
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def test_a_users_file_of_the_same_name_is_never_replaced(earlier, tmp_path):
    command, out = earlier
    name = "models.tsv" if command.job == "export" else max(results_in(out))
    (tmp_path / name).write_text("mine")
    assert "did not write it" in refusal(*command.runs[0], tmp_path)
    assert results_in(tmp_path) == {name: b"mine"}


def test_a_copy_without_hidden_files_is_recognised(earlier, tmp_path):
    """As a folder from hdherit 0.2 is."""
    command, out = earlier
    shutil.copytree(out, tmp_path / "out", ignore=shutil.ignore_patterns(".hdherit*"))
    with output_folder(tmp_path / "out", command.job) as folder:
        folder.publish()
    # hdherit 0.2 had no such folders, and files that are not known are kept.
    unknown = command.job in ("example", "partition", "pseudobulk")
    assert results_in(tmp_path / "out") == (results_in(out) if unknown else {})


def test_a_real_kill_releases_the_lock_and_export_refuses_what_is_left(commands, tmp_path):
    fit = shutil.copytree(ROOT / "tests" / "cli" / "format_2" / "finemap", tmp_path / "fit")
    script = (
        "import os; from hdherit.cli import main; move = os.replace; "
        f"last = {str(fit / 'genes.tsv')!r}; "
        "os.replace = lambda a, b: os.kill(os.getpid(), 9) if str(b) == last else move(a, b); "
        "main()"
    )
    arguments = [*map(str, commands["finemap"].runs[1]), fit]
    assert subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True).returncode == -9
    export = ["export", fit, "--format", "plink", "--out", tmp_path / "scores"]
    assert "is unfinished" in refusal(*export)
    assert "Resuming: 2 of 2" in succeed(*arguments).stderr
    succeed(*export)
