"""The compiled loops, where jobs start together or have nowhere to write."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

# The quickest loop to compile: the saddle point of one weight of 1 with this power is 1 / (1 + power).
SCRIPT = """
from hdherit.estimators.tests.polygenic import _saddle_point
print(_saddle_point([1.0], [3.0]), sum(_saddle_point.load().stats.cache_hits.values()))
"""


def start(home, folder=ROOT):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment["XDG_CACHE_HOME"] = str(home)
    return subprocess.Popen(
        [sys.executable, "-c", SCRIPT], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    )


def was_cached(process, expected=0.25):
    point, hits = process.communicate()[0].split()
    assert float(point) == pytest.approx(expected, rel=0.02)
    return hits == "1"


def test_jobs_that_start_together_leave_one_cache_and_an_upgrade_does_not_use_it(tmp_path):
    home, install = tmp_path / "home", tmp_path / "install"
    shutil.copytree(ROOT / "hdherit", install / "hdherit", ignore=shutil.ignore_patterns("*.nb?"))
    jobs = [start(home, install) for _ in range(3)]
    assert sum(map(was_cached, jobs)) < 3
    assert was_cached(start(home, install))
    assert len(list(home.rglob("*.nbc"))) == 1
    assert not list(install.rglob("*.nb?"))

    # With the size and the time of the file kept, an older numba would see no change.
    source = install / "hdherit/estimators/tests/polygenic.py"
    before = source.stat()
    source.write_text(source.read_text().replace("1e-4 * curv", "1e+9 * curv"))  # stops at its start
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    shutil.rmtree(source.parent / "__pycache__", ignore_errors=True)
    assert not was_cached(start(home, install), expected=0.5)


@pytest.mark.parametrize(("file", "length"), [("*.nbi", 0), ("*.nbc", 100)])
def test_a_cache_that_a_crash_cut_short_is_made_again(tmp_path, file, length):
    assert not was_cached(start(tmp_path))
    os.truncate(next(tmp_path.rglob(file)), length)
    assert not was_cached(start(tmp_path))
    assert was_cached(start(tmp_path))


def test_with_nowhere_to_write_a_run_compiles_for_itself(tmp_path):
    (tmp_path / "home").touch()
    assert not was_cached(start(tmp_path / "home"))
    assert not list((ROOT / "hdherit").rglob("*.nb?"))


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["run", "--help"]])
def test_help_does_not_load_the_compiler(arguments):
    script = "import sys; from hdherit.cli import main; main(standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()
    assert "hdherit.cli" in loaded
    assert "numba" not in loaded
