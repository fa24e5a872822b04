"""How much memory a comparison will need."""

from collections.abc import Sequence

import numpy as np

from hdherit.analyses.compare.ld import SNPS_AT_ONCE
from hdherit.analyses.compare.work import ComparisonWork
from hdherit.model.families import nbytes
from hdherit.relatedness.cohort import Cohort
from hdherit.sizes import MEBIBYTE
from hdherit.windows.buffer import block_rows, buffer_rows
from hdherit.windows.plan import widest_window
from hdherit.windows.streamed.products import SAMPLES_AT_A_TIME
from hdherit.windows.streamed.store import BLOCK_VARIANTS

_LIBRARIES = 330 * MEBIBYTE  # with matplotlib, and the figure
_WORKER_OVERHEAD = 30 * MEBIBYTE
_BYTES_PER_GENE_AND_TISSUE = 1200
_BYTES_PER_COVARIATE_CELL = 200
_RESULT_COPIES = 3


def shared_bytes(work: ComparisonWork, cohorts: Sequence[Cohort]) -> int:
    """What is held through all the jobs, with each tissue's own cohort."""
    shared = _LIBRARIES + max(own.as_read.loading_bytes for own in cohorts)
    shared += _BYTES_PER_GENE_AND_TISSUE * work.matched.rows.size
    for own in (work.cohort, *cohorts):
        copies = 1 + 2 * (own.males is not None)
        shared += copies * own.as_read.genes.values.nbytes
        shared += _BYTES_PER_COVARIATE_CELL * own.as_read.covariates.size
        shared += 0 if own.kinship is None else nbytes(own.kinship)
    shared += 3 * sum(positions.nbytes for positions in work.cohort.as_read.genotypes.positions.values())
    return shared + 8 * _RESULT_COPIES * len(work.ranges) * len(cohorts) * (len(cohorts) + 1) // 2


def worker_bytes(work: ComparisonWork) -> int:
    """An upper estimate for a worker that fits covariances."""
    n, widest = work.n_donors, widest_window(work.ranges)
    # A gene with missing values has a model of its own, beside the one for all the others.
    incomplete = any(np.isnan(own.values).any() for own in work.tissues)
    kernels = (1 + incomplete) * (1 + (work.cohort.kinship is not None)) + work.n_kernels
    covariates = sum(own.samples.covariates.shape[1] + 1 for own in work.tissues)
    values = covariates * (6 * n + 2 * widest) + kernels * covariates * (n + covariates * 3 // 4)
    if isinstance(work.cohort.kinship, np.ndarray):
        values += 2 * n**2
    values += _streamed_values(work) if work.is_streamed else _sliding_values(work, incomplete)
    return _WORKER_OVERHEAD + 8 * values


def _ld_values(work: ComparisonWork, n_snps: int, at_once: int) -> int:
    n_tissues = len(work.tissues)
    by_snp = 3 * n_tissues**2 * (3 + work.n_kernels) + 3 * n_tissues * SNPS_AT_ONCE
    return n_snps * by_snp + min(n_snps, at_once) * (work.n_samples + 5 * work.n_donors)


def _streamed_values(work: ComparisonWork) -> int:
    """Dosages with gaps take 17 bits. A Gram matrix is in single precision, and takes more as it is made."""
    n, widest = work.n_donors, widest_window(work.ranges)
    stored = (widest + 3 * BLOCK_VARIANTS) * n * 17 // 64
    grams = (len(work.tissues) + 1) * widest**2 // 2 + SAMPLES_AT_A_TIME * widest
    return stored + grams + _ld_values(work, widest, block_rows(n))


def _sliding_values(work: ComparisonWork, incomplete: bool) -> int:
    n, widest, pruned = work.n_donors, widest_window(work.ranges), work.options.prune is not None
    values = n * ((1 + pruned) * buffer_rows(widest, n) + 4 * pruned * widest + 5 * block_rows(n))
    values += _ld_values(
        work, max(work.most_by_sliding_ld, min(widest, n**2 // work.n_samples)), SNPS_AT_ONCE
    )
    if widest * work.n_samples > n**2 and (incomplete or widest > work.most_by_sliding_ld):
        values += (3 + work.n_kernels) * n**2 + 2 * widest * n
    return values
