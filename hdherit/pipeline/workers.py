"""Worker processes that stream their results, stop with their parent, and never hang it."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from traceback import format_exc
from typing import Any, TypeVar, cast

from threadpoolctl import threadpool_limits

from hdherit.compiled import load_compiled
from hdherit.errors import HdheritError

Task = TypeVar("Task")
Result = TypeVar("Result")

# Forked workers share the expression table with the parent, and start at once. Spawned ones get their
# work by pickle, so it may hold no lambda or nested function.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


@dataclass(frozen=True)
class _Finished:
    error: Exception | None = None


def stream_results(
    work: Callable[[Iterable[Task]], Iterable[Result]], tasks: Sequence[Task], workers: int
) -> Generator[Result, None, None]:
    """Yield results as they come, in no fixed order, using one BLAS thread a worker.

    Each worker calls `work` once, on the tasks that fall to it. Those keep their relative order, so
    `work` can hold an open file or a sliding window from one task to the next.
    """
    workers = min(max(workers, 1), len(tasks))
    with threadpool_limits(1):
        if workers == 1:
            yield from work(tasks)
        elif workers:
            yield from _from_processes(work, tasks, workers)


def _from_processes(
    work: Callable[[Iterable[Task]], Iterable[Result]], tasks: Sequence[Task], workers: int
) -> Generator[Result, None, None]:
    context: Any = multiprocessing.get_context(START_METHOD)
    processes: dict[Connection, BaseProcess] = {}
    waiting = iter(range(len(tasks)))
    load_compiled()
    try:
        for _ in range(workers):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(work, tasks, theirs), daemon=True)
            process.start()
            theirs.close()
            processes[ours] = process
        busy = set(processes)
        while busy:
            for connection in cast(list[Connection], wait(busy)):
                try:
                    message = connection.recv()
                    if message is None:
                        connection.send(next(waiting, None))
                        continue
                except (EOFError, ConnectionError):
                    raise _death_of(processes[connection]) from None
                if not isinstance(message, _Finished):
                    yield message[0]
                elif message.error:
                    raise message.error
                else:
                    busy.remove(connection)
    finally:
        for connection, process in processes.items():
            process.kill()
            process.join()
            connection.close()


def _death_of(process: BaseProcess) -> HdheritError:
    process.join()
    code = process.exitcode or 0
    how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"ended with exit code {code}"
    return HdheritError(
        f"A worker process {how}. The usual cause is the job's memory limit: "
        "ask for more memory or use fewer --threads, and run the command again."
    )


def _serve(
    work: Callable[[Iterable[Task]], Iterable[Result]], tasks: Sequence[Task], connection: Connection
) -> None:
    # Ctrl-C reaches the whole process group; the parent alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    def assigned() -> Iterable[Task]:
        while True:
            connection.send(None)
            if (index := connection.recv()) is None:
                return
            yield tasks[index]

    end = _Finished()
    try:
        with threadpool_limits(1):
            for result in work(assigned()):
                connection.send((result,))
    except Exception as error:
        error.add_note(f"In a worker process:\n{format_exc()}")
        end = _Finished(error)
    with suppress(ConnectionError):
        connection.send(end)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
