"""Simulates studies side by side, and keeps each one's cells so that a stopped table goes on."""

import fcntl
import logging
import pickle
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np

import hdherit
from verification import cohorts
from verification.commands import COMMANDS, Trial
from verification.measures import Cell
from verification.studies import Study, Summarized
from verification.summarized import OF_STATISTICS

_RERUN = 4  # times the traits


@dataclass(frozen=True)
class Outcome:
    study: Study
    cells: list[Cell]
    seconds: float

    def misses(self, cell: Cell) -> list[str]:
        if cell.stop is None:
            return cell.missed
        return [] if self.study.allows(cell.stop) else ["stops"]


@dataclass(frozen=True)
class Runner:
    folder: Path
    seed: int
    reruns: bool = True

    def outcomes(self, studies: Sequence[Study], jobs: int) -> Iterator[Outcome]:
        """As they finish."""
        self.folder.mkdir(parents=True, exist_ok=True)
        pool = ProcessPoolExecutor(jobs)
        try:
            yield from (each.result() for each in as_completed([pool.submit(self._kept, s) for s in studies]))
        finally:
            pool.shutdown(cancel_futures=True)

    def _kept(self, study: Study) -> Outcome:
        """What was kept counts only for the same study, seed and code."""
        code = _source(Path(hdherit.__file__).parent) + _source(Path(__file__).parent)
        path = self.folder / f"{_digest(study, self.seed, self.reruns, code)}.cells"
        if not path.exists():
            (draft := path.with_suffix(".draft")).write_bytes(pickle.dumps(self._outcome(study)))
            draft.replace(path)
        outcome: Outcome = pickle.loads(path.read_bytes())
        return outcome

    def _outcome(self, study: Study) -> Outcome:
        """A cell that misses is replaced by a new and larger one."""
        started, counts = time.monotonic(), dict.fromkeys(study.effects, study.traits)
        cells = self._cells(study, counts)
        first = Outcome(study, cells, 0.0)
        if (missed := tuple(cell.effect for cell in cells if first.misses(cell))) and self.reruns:
            own = study.command == "run" and set(missed) <= set(counts)
            counts = {
                kind: count * (_RERUN if kind in missed or not own else 1) for kind, count in counts.items()
            }
            again = {cell.effect: cell for cell in self._cells(study, counts, missed if own else None)}
            stopped = any(cell.stop for cell in (*cells, *again.values()))
            kept = [again.get(cell.effect, cell) if cell.missed else cell for cell in cells]
            cells = list(again.values()) if stopped else kept
        return Outcome(study, cells, time.monotonic() - started)

    def _cells(
        self, study: Study, counts: dict[str, int], scored: tuple[str, ...] | None = None
    ) -> list[Cell]:
        logging.getLogger("hdherit").setLevel(logging.ERROR)
        cohort, genotypes = self._cohort(study.cohort)
        rng = self._rng(replace(study, may_stop=None), counts)
        with tempfile.TemporaryDirectory() as folder:
            try:
                return (OF_STATISTICS if isinstance(study, Summarized) else COMMANDS)[study.command](
                    Trial(study, cohort, genotypes, Path(folder), rng, counts, scored)
                )
            except hdherit.InputError as error:
                return [Cell("all", 0, stop=str(error))]

    def _cohort(self, name: str) -> tuple[cohorts.Cohort, Path]:
        """Made once, by whichever worker asks first."""
        prefix = self.folder / _digest(
            name, self.seed, Path(cohorts.__file__).read_bytes(), cohorts.real_files()
        )
        with prefix.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (kept := prefix.with_suffix(".cohort")).exists():
                (cohort := cohorts.COHORTS[name](self._rng(name))).write(prefix)
                (draft := prefix.with_suffix(".draft")).write_bytes(pickle.dumps(cohort))
                draft.replace(kept)
        return pickle.loads(kept.read_bytes()), prefix

    def _rng(self, *labels: object) -> np.random.Generator:
        return np.random.default_rng(int(_digest(self.seed, *labels), 16))


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:20]


@cache
def _source(package: Path) -> str:
    return _digest(cohorts.real_files(), *(path.read_bytes() for path in sorted(package.rglob("*.py"))))
