"""What a command costs, and the floor that a scan is compared with."""

import compileall
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import blas, lapack
from threadpoolctl import threadpool_limits

import hdherit
from hdherit.model.householder import DSYTRD_BLOCK

# An installed package has its bytecode, and a checkout may not.
compileall.compile_dir(Path(hdherit.__file__).parent, quiet=2)

HDHERIT = [sys.executable, "-m", "hdherit"]
_VARIANTS_A_CALL = 2048


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, user and system, of the process and its workers
    elapsed: float
    megabytes: float  # peak of all the processes together


def measure(*command: object) -> Cost:
    """Run a command to its end. Linux only, as memory is read from /proc."""
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        ended, peaks = threading.Event(), [0]

        def watch() -> None:
            while not ended.wait(0.1):
                peaks.append(_kilobytes(process.pid))

        threading.Thread(target=watch, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        ended.set()
    if status:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, max(peaks) * 1024 / 1e6)


def _kilobytes(pid: int) -> int:
    """The peak so far of a lone process; with workers, their present sizes, counting shared pages once."""
    with suppress(OSError, StopIteration):
        workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        if workers:
            return sum(_field(f"/proc/{process}/smaps_rollup", "Pss:") for process in (pid, *workers))
        return _field(f"/proc/{pid}/status", "VmHWM:")
    return 0


def _field(path: str, name: str) -> int:
    return next(int(line.split()[1]) for line in Path(path).read_text().splitlines() if line.startswith(name))


def floor_seconds(
    dimensions: int, n_variants: int, n_genes: int, share: float = 1.0, tuned: bool = True
) -> float:
    """CPU time of one dsyrk over all variants and one dsytrd a gene, scaled up from `share` of the calls.

    dsytrd gets the block size that hdherit uses, or if not `tuned` the slower one that LAPACK asks for.
    """
    workspace = dimensions * DSYTRD_BLOCK if tuned else int(lapack.dsytrd_lwork(dimensions, lower=True)[0])
    snps = np.asfortranarray(np.random.default_rng(0).normal(size=(dimensions, _VARIANTS_A_CALL)))
    gram = np.zeros((dimensions, dimensions), order="F")

    def scaled(call, count: float) -> float:
        calls, started = max(round(count * share), 1), time.thread_time()
        for _ in range(calls):
            call()
        return (time.thread_time() - started) * count / calls

    with threadpool_limits(1):
        products = scaled(
            lambda: blas.dsyrk(1.0, snps, 1.0, gram, lower=True, overwrite_c=True),
            n_variants / _VARIANTS_A_CALL,
        )
        return products + scaled(lambda: lapack.dsytrd(gram, lower=True, lwork=workspace), n_genes)


def verdict(name: str, value: float, limit: float, at_least: bool = False) -> bool:
    """Print a figure beside its limit."""
    met = value >= limit if at_least else value <= limit
    print(
        f"{name}: {value:.2f} ({'at least' if at_least else 'at most'} {limit:g}: "
        f"{'met' if met else 'MISSED'})"
    )
    return met
