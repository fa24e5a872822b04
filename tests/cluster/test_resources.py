import os
import re
import resource
import subprocess
import sys

import pytest

from hdherit.pipeline.resources import allowed_cpus, allowed_memory, parse_memory
from tests.support import COMMAND, SAMPLE_FILES, as_arguments, hdherit, refusal, succeed

RUN = ["run", *as_arguments(SAMPLE_FILES)]
MB = 2**20
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's affinity and memory figures")


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Writes files under the root of a made-up node with 64 CPUs."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content + "\n")
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "16"}, 4),
        ({"SLURM_CPUS_ON_NODE": "16"}, 16),
        ({"SLURM_CPUS_PER_TASK": "128"}, 64),
        ({"SLURM_CPUS_PER_TASK": ""}, 64),
    ],
)
def test_slurm_cpus(node, environment, expected):
    assert allowed_cpus(node({}), environment) == expected


def test_slurm_memory(node):
    assert allowed_memory(node({}), {"SLURM_MEM_PER_NODE": "700"}) == 700 * MB
    assert allowed_memory(node({}), {"SLURM_MEM_PER_CPU": "200", "SLURM_CPUS_ON_NODE": "3"}) == 600 * MB
    assert allowed_memory(node({}), {"SLURM_MEM_PER_NODE": "0"}) == allowed_memory(node({}), {})


def test_memory_per_cpu_inherited_from_another_job_does_not_count(node):
    inherited = {"SLURM_MEM_PER_CPU": "100", "SLURM_CPUS_ON_NODE": "1"}
    assert allowed_memory(node({}), inherited | {"SLURM_MEM_PER_NODE": "700"}) == 700 * MB
    assert allowed_memory(node({}), inherited | {"SLURM_MEM_PER_NODE": "0"}) == allowed_memory(node({}), {})


def test_the_limit_at_which_a_cgroup_is_throttled_counts(node):
    files = {"sys/fs/cgroup/job/memory.max": "max", "sys/fs/cgroup/job/memory.high": str(400 * MB)}
    assert allowed_memory(node(files | {"proc/self/cgroup": "0::/job"}), {}) == 400 * MB


def test_a_limit_on_a_parent_cgroup_counts(node):
    root = node(
        {
            "proc/self/cgroup": "0::/job/step",
            "sys/fs/cgroup/job/cpu.max": "250000 100000",
            "sys/fs/cgroup/job/memory.max": str(300 * MB),
            "sys/fs/cgroup/job/step/cpu.max": "max 100000",
            "sys/fs/cgroup/job/step/memory.max": "max",
        }
    )
    assert (allowed_cpus(root, {}), allowed_memory(root, {})) == (3, 300 * MB)


@pytest.mark.parametrize("controllers", ["cpu,cpuacct", "cpuacct,cpu", "cpu"])
def test_cgroups_of_version_1(node, controllers):
    root = node(
        {
            "proc/self/cgroup": f"4:memory:/job\n3:{controllers}:/job",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "-1",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
            "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us": "200000",
            "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us": "100000",
            "sys/fs/cgroup/memory/job/memory.limit_in_bytes": str(500 * MB),
        }
    )
    assert (allowed_cpus(root, {}), allowed_memory(root, {})) == (2, 500 * MB)


@linux_only
def test_threads_follow_the_affinity():
    one_cpu = {min(os.sched_getaffinity(0))}
    assert (
        "--threads 1"
        in hdherit(*RUN, "--dry-run", preexec_fn=lambda: os.sched_setaffinity(0, one_cpu)).stderr
    )


@linux_only
@pytest.mark.parametrize(
    ("limit", "megabytes", "options", "words"),
    [
        (resource.RLIMIT_AS, 150, [], "`ulimit -v` allows 150 MB"),
        (resource.RLIMIT_AS, 450, [], "`ulimit -v` allows 450 MB"),
        (resource.RLIMIT_DATA, 150, [], "`ulimit -d` allows 150 MB"),
        (resource.RLIMIT_AS, 810, ["--window", "5Mb", "--prune", "0.9"], "This run needs about"),
        (resource.RLIMIT_AS, 950, ["--window", "20kb"], "Wrote"),
        # Just enough for the gigabyte that Arrow's allocator would reserve.
        (resource.RLIMIT_AS, 1750, ["--window", "20kb"], "Wrote"),
    ],
)
def test_under_a_ulimit_a_run_ends_or_says_why_not(tmp_path, limit, megabytes, options, words):
    def restrict():
        resource.setrlimit(limit, (megabytes * MB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    done = hdherit(*RUN, *options, "--threads", 1, "--out", tmp_path / "h2.parquet", preexec_fn=restrict)
    assert (done.returncode, words in done.stderr) == (words != "Wrote", True), done.stderr
    assert "Traceback" not in done.stderr


def needed(*arguments):
    return int(re.search(r"about (\d+) MB", succeed(*RUN, "--dry-run", *arguments).stderr)[1])


def test_fewer_workers_are_used_if_that_fits_and_otherwise_the_run_is_refused(tmp_path, monkeypatch):
    one, two = needed("--threads", 1), needed("--threads", 2)
    assert "Using 2 of 8 threads" in succeed(*RUN, "--dry-run", "--threads", 8, "--memory", f"{two}M").stderr
    monkeypatch.setenv("SLURM_MEM_PER_NODE", str(one - 1))
    assert f"It would fit in {one} MB" in refusal(*RUN, "--out", tmp_path / "h2.tsv")
    assert not list(tmp_path.iterdir())


@linux_only
@pytest.mark.parametrize("options", [[], ["--prune", "0.9", "--window", "400kb"]])
def test_the_estimate_covers_what_a_run_uses(tmp_path, options):
    # A child's ru_maxrss starts at its parent's size, so a small process stands between.
    script = (
        "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    )
    arguments = [*COMMAND, *RUN, *options, "--threads", "1", "--out", str(tmp_path / "h2.parquet")]
    used = int(subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True).stdout) / 1024
    assert (tmp_path / "h2.parquet").exists()
    assert used < needed(*options, "--threads", 1) < 3 * used


@pytest.mark.parametrize(("text", "size"), [("500M", 500 * MB), ("1.5 GB", 1536 * MB), ("4gib", 4096 * MB)])
def test_sizes(text, size):
    assert parse_memory(text) == size
