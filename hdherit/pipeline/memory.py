"""How much memory a scan will need, and how many workers fit."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from hdherit.errors import HdheritError
from hdherit.inputs.tables.on_disk import is_on_disk
from hdherit.pipeline.fitting import STREAMED_ABOVE, Work
from hdherit.relatedness.cohort import Cohort
from hdherit.sizes import MEBIBYTE, size_text
from hdherit.windows.plan import widest_window

log = logging.getLogger(__name__)

_LIBRARIES = 330 * MEBIBYTE  # while they compile
_WORKER_OVERHEAD = 30 * MEBIBYTE
_BYTES_PER_NAME = 100
_BYTES_PER_COVARIATE_CELL = 200
_NARROWER = "make the widest window smaller with --window or --extract"


@dataclass(frozen=True)
class MemoryNeed:
    shared: int
    per_worker: int
    remedy: str = _NARROWER  # what would shrink the larger part of it

    def total(self, workers: int) -> int:
        return self.shared + workers * self.per_worker


def estimate_memory(works: Sequence[Work], allowed: int) -> MemoryNeed:
    """An upper estimate, for works that run in turn. It takes every variant to pass the filters.

    If that is more than is `allowed` for streamed windows, their genotypes are read to see how many do.
    """
    need = _need(works, measure=False)
    if any(work.is_streamed for work in works) and need.shared < allowed < need.total(1):
        log.info("Memory may be short, so the genotypes are read once to count the variants that pass --maf")
        need = _need(works, measure=True)
    return need


def _need(works: Sequence[Work], measure: bool) -> MemoryNeed:
    values = [_value_bytes(work.cohort) for work in works]
    # Reading and sorting need some room beyond what they keep.
    tables = sum(values) + max(
        max(own // 4, work.study.loading_bytes - own) for work, own in zip(works, values, strict=True)
    )
    tables += 3 * sum(positions.nbytes for positions in works[0].study.genotypes.positions.values())
    tables += _BYTES_PER_COVARIATE_CELL * sum(work.study.covariates.size for work in works)
    per_worker, largest = max(((work.worker_bytes(measure), work) for work in works), key=itemgetter(0))
    # Kinship is checked before any worker starts, and the variants' names are read once they have ended.
    passing = max(max(work.cohort.peak_bytes, _name_bytes(work)) for work in works)
    shared = _LIBRARIES + tables + sum(work.shared_bytes() for work in works) + max(passing - per_worker, 0)
    return MemoryNeed(shared, _WORKER_OVERHEAD + per_worker, _remedy(largest, tables, per_worker))


def _value_bytes(cohort: Cohort) -> int:
    """A gene on X that is off in one sex makes a copy of the table."""
    as_read = cohort.as_read.genes.values
    return as_read.nbytes * ((not is_on_disk(as_read)) + (cohort.study.genes.values is not as_read))


def _name_bytes(work: Work) -> int:
    if not any(table.streamed for estimator in work.estimators for table in estimator.tables):
        return 0
    return _BYTES_PER_NAME * (
        widest_window(work.ranges) + sum(each.stop - each.unseen for each in work.ranges)
    )


def _remedy(work: Work, tables: int, per_worker: int) -> str:
    if tables > max(per_worker, work.cohort.peak_bytes):
        if not work.study.genes.values.size:
            return "take one chromosome at a time with --chr, as the list of variants takes most of that"
        return "split the expression file by chromosome, as its table takes most of that"
    if work.cohort.peak_bytes > per_worker:
        return "give --kinship FILE or use fewer samples, as the check for relatives takes most of that"
    if len(work.study.samples) > STREAMED_ABOVE and work.needs_dense_windows:
        return f"do without {' and '.join(work.needs_dense_windows)}, for which whole windows are held"
    narrower = "split the longest region" if "regions" in work.study.counts else _NARROWER
    if len(work.study.samples) > widest_window(work.ranges) and not work.is_streamed:
        return f"use fewer samples with --keep, or {narrower}"
    return narrower


def require_room(work: Work, allowed: int) -> None:
    workers_that_fit(estimate_memory([work], allowed), 1, allowed)


def workers_that_fit(need: MemoryNeed, wanted: int, allowed: int) -> int:
    fitting = (allowed - need.shared) // need.per_worker
    if fitting < 1:
        raise HdheritError(
            f"This run needs about {size_text(need.total(1))} of memory with one thread, and may use "
            f"{size_text(allowed)}. It would fit in {size_text(need.total(1))}; or {need.remedy}."
        )
    if fitting < wanted:
        log.warning(
            f"Using {fitting} of {wanted} threads: all of them would need about "
            f"{size_text(need.total(wanted))} of memory, and this run may use {size_text(allowed)}"
        )
    return min(wanted, fitting)
