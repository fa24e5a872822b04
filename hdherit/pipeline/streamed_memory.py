"""The most memory that a worker's streamed windows can take."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from hdherit.estimators.finemap.folds import N_FOLDS
from hdherit.estimators.realized.lead_snps import MOST_LEADS
from hdherit.model.grid import arcsine_values
from hdherit.model.span import SINGLE_PRECISION_ABOVE
from hdherit.pipeline.fitting import Work
from hdherit.windows.plan import GeneRange
from hdherit.windows.streamed.products import SAMPLES_AT_A_TIME
from hdherit.windows.streamed.store import BLOCK_VARIANTS, CallStore, fewest_samples
from hdherit.windows.streamed.window import MOST_SNPS_A_SAMPLE

# In doubles for each pair of SNPs: a gene's Gram matrix and its factor, and the one that genes share.
_HELD, _SHARED = 2, 0.5
# V⁻¹ of each lead on the grid, that again for the likely values, and the grids' own factors.
_GRID_VECTORS = 1.5 * (MOST_LEADS + 1) + 8
_VECTORS_A_COVARIATE = 12
_DENSE_COPIES = 6
_FOLDS = N_FOLDS / 2  # their Gram matrices, in single precision


@dataclass(frozen=True)
class _Size:
    n_variants: int  # that may pass the filters
    stored_bytes: int
    has_gaps: bool


def streamed_bytes(work: Work, measure: bool = False) -> int:
    """Unless the genotypes are read to `measure` them, all are taken to be common dosages with gaps."""
    ranges = [each for each in work.ranges if each.n_variants]
    sizes = _measured(work, ranges) if measure else (_at_most(work, each) for each in ranges)
    return max((_bytes(work, each, size) for each, size in zip(ranges, sizes, strict=True)), default=0)


def _at_most(work: Work, gene: GeneRange) -> _Size:
    genotypes = (gene.n_variants + 2 * BLOCK_VARIANTS) * len(work.study.samples)
    return _Size(gene.n_variants, genotypes * 17 // 8, has_gaps=True)


def _measured(work: Work, ranges: list[GeneRange]) -> Iterator[_Size]:
    with closing(work.study.genotypes.open()) as reader:
        store = CallStore(reader, work.study.genotypes.positions, work.options, fewest_samples(work.study))
        for each in ranges:
            calls = store.read(each.chrom or "", each.first, each.stop)[0]
            gaps = sum(block.gaps.nbytes for block in calls.blocks if block.gaps is not None)
            yield _Size(len(calls), gaps + sum(block.codes.nbytes for block in calls.blocks), gaps > 0)


def _bytes(work: Work, gene: GeneRange, size: _Size) -> int:
    study, estimators, p = work.study, work.estimators, size.n_variants
    own = work.n_samples(gene.gene)
    n_present = len(study.samples) if own is None else own
    streamed = min(p, int(MOST_SNPS_A_SAMPLE * n_present))
    # A kernel of fewer dimensions than its bound may be in double precision.
    decomposed = max(0.5 * streamed**2, min(streamed, SINGLE_PRECISION_ABOVE) ** 2)
    one_more_window = _HELD * streamed**2 + decomposed
    held = one_more_window * (1 + (work.cohort.kinship is not None)) + _SHARED * streamed**2
    grid = len(arcsine_values(n_present)) * streamed
    # What is held for a while: the factor before it is reordered, the grid, or an estimator's own.
    passing = max(
        0.5 * streamed**2, _GRID_VECTORS * grid + one_more_window * (work.options.prior is not None)
    )
    if matrices := max(each.snp_matrices for each in estimators):
        filled = size.has_gaps * (_HELD * streamed**2 + size.stored_bytes / 8)
        passing = max(passing + _FOLDS * streamed**2, matrices * streamed**2 + 8 * grid + filled)
    doubles = held + passing + SAMPLES_AT_A_TIME * streamed // 2
    if p > streamed:
        copies = _DENSE_COPIES + max(each.window_copies for each in estimators)
        squares = _DENSE_COPIES + max(each.sample_matrices for each in estimators)
        doubles = max(doubles, copies * p * n_present + squares * n_present**2)
    doubles += (_VECTORS_A_COVARIATE * (study.covariates.shape[1] + 4) + BLOCK_VARIANTS // 2) * len(
        study.samples
    )
    return size.stored_bytes + int(8 * doubles)
