"""How much memory a scan will need, and how many workers fit."""

import logging
from dataclasses import dataclass

from hdherit.errors import HdheritError
from hdherit.model.families import nbytes
from hdherit.pipeline.fitting import STREAMED_ABOVE, Work
from hdherit.pipeline.streamed_memory import streamed_bytes
from hdherit.sizes import MEBIBYTE, size_text
from hdherit.windows.buffer import block_rows, buffer_rows
from hdherit.windows.plan import widest_window

log = logging.getLogger(__name__)

_LIBRARIES = 190 * MEBIBYTE
_WORKER_OVERHEAD = 30 * MEBIBYTE
_BYTES_PER_NAME = 100
_BYTES_PER_RESULT = 5000
_BYTES_PER_COVARIATE_CELL = 200
# The Gram matrix, its factor, and the copies that the decomposition makes.
_SQUARE_MATRICES = 6
_BLOCK_COPIES = 6
# A gene's own window as read, filtered, merged and adjusted, and its squares.
_OWN_WINDOW_COPIES = 5
# A background needs the window whitened twice and inverted, and a gene with missing values its own kinship.
_BACKGROUND_COPIES, _BACKGROUND_SQUARES, _OWN_KINSHIP_SQUARES = 5, 5, 6

_NARROWER = "make the widest window smaller with --window or --extract"


@dataclass(frozen=True)
class MemoryNeed:
    shared: int
    per_worker: int
    remedy: str = _NARROWER  # what would shrink the larger part of it

    def total(self, workers: int) -> int:
        return self.shared + workers * self.per_worker


def estimate_memory(work: Work, allowed: int | None = None) -> MemoryNeed:
    """An upper estimate, in bytes: it takes every variant of the widest window to pass the filters.

    If that is more than is `allowed` for streamed windows, their genotypes are read to see how many do.
    """
    need = _need(work, measure=False)
    if work.is_streamed and allowed is not None and need.shared < allowed < need.total(1):
        log.info("Memory may be short, so the genotypes are read once to count the variants that pass --maf")
        need = _need(work, measure=True)
    return need


def _need(work: Work, measure: bool) -> MemoryNeed:
    study, widest = work.study, widest_window(work.ranges)
    n_samples = len(study.samples)
    positions = sum(positions.nbytes for positions in study.genotypes.positions.values())
    # Reading and sorting need some room beyond what they keep.
    tables = max(5 * study.genes.values.nbytes // 4, study.loading_bytes) + 3 * positions
    tables += _BYTES_PER_COVARIATE_CELL * study.covariates.size
    shared = _LIBRARIES + tables + _BYTES_PER_RESULT * len(study.genes.ids)
    shared += len(work.ranges) * sum(estimator.table_bytes for estimator in work.estimators)

    buffers = 1 + work.keeps_genotypes
    window_copies = _OWN_WINDOW_COPIES * any(work.own_window) + max(
        estimator.window_copies for estimator in work.estimators
    )
    rows = buffers * buffer_rows(widest, n_samples) + window_copies * widest
    rows += _BLOCK_COPIES * (block_rows(n_samples) + study.covariates.shape[1])
    values = rows * n_samples + _SQUARE_MATRICES * min(widest, n_samples) ** 2
    values += max(estimator.sample_matrices for estimator in work.estimators) * n_samples**2
    if work.cohort.kinship is not None:
        values += _BACKGROUND_COPIES * widest * n_samples + _BACKGROUND_SQUARES * min(widest, n_samples) ** 2
        values += _OWN_KINSHIP_SQUARES * nbytes(work.cohort.kinship) // 8 * any(work.own_window)
        shared += 3 * nbytes(work.cohort.kinship)
    per_worker = streamed_bytes(work, measure) if work.is_streamed else 8 * values
    # The check of the kinship was over before any worker starts.
    checks = max(work.cohort.peak_bytes - per_worker, 0)
    if any(table.streamed for estimator in work.estimators for table in estimator.tables):
        # The variants' names are read once the workers have ended.
        names = _BYTES_PER_NAME * (widest + sum(each.stop - each.unseen for each in work.ranges))
        checks = max(checks, names - per_worker)
    return MemoryNeed(shared + checks, _WORKER_OVERHEAD + per_worker, _remedy(work, tables, per_worker))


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
