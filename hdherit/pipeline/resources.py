"""The CPUs and memory that this job may use, which on a cluster are not the node's."""

import logging
import math
import os
import re
import resource
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from hdherit.errors import HdheritError, InputError
from hdherit.sizes import MEBIBYTE

logger = logging.getLogger(__name__)

# Each ulimit, the line of /proc/self/status that counts against it, and the MB that the libraries need.
_ULIMITS = {"-v": (resource.RLIMIT_AS, "VmSize:", 800), "-d": (resource.RLIMIT_DATA, "VmData:", 400)}


def allowed_cpus(root: Path = Path("/"), environment: Mapping[str, str] = os.environ) -> int:
    """The least of the CPU affinity, the Slurm allocation and any cgroup quota."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += _slurm_number(environment, "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")
    for folder in _cgroup_folders(root, "cpu"):
        quota = _words(folder / "cpu.max") or _words(folder / "cpu.cfs_quota_us") + _words(
            folder / "cpu.cfs_period_us"
        )
        if len(quota) == 2 and quota[0].isdigit():
            limits.append(math.ceil(int(quota[0]) / int(quota[1])))
    return max(min(limits), 1)


def allowed_memory(root: Path = Path("/"), environment: Mapping[str, str] = os.environ) -> int:
    """Bytes: the least of the machine's memory, the Slurm allocation, any cgroup limit and any ulimit."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_slurm_memory(environment)]
    for folder in _cgroup_folders(root, "memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += [int(word) for word in _words(folder / name) if word.isdigit()]
    kibibytes = dict(pairwise(_words(root / "proc/self/status")))
    for flag, limit in _ulimits().items():
        # A ulimit also counts what the libraries have mapped and do not use.
        unused = 1024 * max(int(kibibytes.get(_ULIMITS[flag][1], 0)) - int(kibibytes.get("VmRSS:", 0)), 0)
        if limit - unused < min(limits):
            logger.info(
                f"`ulimit {flag}` allows {limit // MEBIBYTE} MB, of which the libraries' reserves take "
                f"{unused // MEBIBYTE} MB"
            )
            limits.append(limit - unused)
    return min(limits)


def prepare_for_ulimits() -> None:
    """Call before numpy is imported. OpenBLAS retries a failed allocation for ever, deaf to signals."""
    limits = _ulimits()
    for flag, limit in limits.items():
        if limit < (least := _ULIMITS[flag][2]) * MEBIBYTE:
            raise HdheritError(
                f"`ulimit {flag}` allows {limit // MEBIBYTE} MB of memory, and hdherit needs {least} MB to "
                "load its libraries. Raise that limit, or ask the scheduler for more virtual memory."
            )
    if limits:
        os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # Arrow's own reserves a gigabyte
        import numba  # noqa: F401  so that its reserves are counted
        import numpy as np
        from scipy.linalg.blas import dgemm

        # Both copies of OpenBLAS take their buffers now, so a later shortage is a MemoryError.
        square = np.ones((256, 256))
        dgemm(1, square @ square, square)


def _ulimits() -> dict[str, int]:
    limits = {flag: resource.getrlimit(which)[0] for flag, (which, _, _) in _ULIMITS.items()}
    return {flag: limit for flag, limit in limits.items() if limit != resource.RLIM_INFINITY}


def _slurm_memory(environment: Mapping[str, str]) -> list[int]:
    # A job submitted from within another inherits its SLURM_MEM_PER_CPU.
    if environment.get("SLURM_MEM_PER_NODE", "").isdigit():
        return [size * MEBIBYTE for size in _slurm_number(environment, "SLURM_MEM_PER_NODE")]
    cpus = max(_slurm_number(environment, "SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK"), default=1)
    return [size * MEBIBYTE * cpus for size in _slurm_number(environment, "SLURM_MEM_PER_CPU")]


def parse_memory(text: str) -> int:
    """Bytes, from 4G, 4GB or 500M. Units are powers of 1024, as in Slurm."""
    match = re.fullmatch(r"(\d*\.?\d+) *([mgt])i?b?", text.strip().lower())
    if not match:
        raise InputError(f"--memory is a size with a unit, such as 500M or 4G, not '{text}'.")
    return int(float(match[1]) * MEBIBYTE * 1024 ** "mgt".index(match[2]))


def _slurm_number(environment: Mapping[str, str], *names: str) -> list[int]:
    """The first of these variables that is set; 0 is Slurm's word for no limit."""
    numbers = [int(value) for name in names if (value := environment.get(name, "")).isdigit()]
    return [number for number in numbers if number][:1]


def _cgroup_folders(root: Path, controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, in version 2 or version 1."""
    top = root / "sys/fs/cgroup"
    # Version 1 may call a mount cpu,cpuacct and its controllers cpuacct,cpu or cpu.
    mounts = [mount for mount in top.glob(f"*{controller}*") if controller in mount.name.split(",")]
    for entry in _words(root / "proc/self/cgroup"):
        if match := re.fullmatch(r"\d+:([^:]*):/(.*)", entry):
            controllers, group = match[1], Path(match[2])
            if not controllers or controller in controllers.split(","):
                for mount in mounts if controllers else (top, top / "unified"):
                    yield from (mount / above for above in (group, *group.parents))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
