"""A stretch of a chromosome held in memory, which moves on so that each variant is decoded once."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.genotypes.interface import GenotypeReader
from hdherit.model.adjustment import Adjustment
from hdherit.model.design import smaller_gram
from hdherit.windows.plan import GeneRange, WindowOptions
from hdherit.windows.prepare import Dosages, prepare_snps
from hdherit.windows.variants import LdGroups, Variants

# Rows read, and moved, at a time: few enough for the cache, enough for matrix products to be fast.
_BLOCK_VALUES = 2**17
_FEWEST_ROWS = 32
# Subtraction leaves rounding error behind, so start again after this many times the SNPs that remain.
_MOST_TURNOVER = 100


def block_rows(n_samples: int) -> int:
    return max(_BLOCK_VALUES // max(n_samples, 1), _FEWEST_ROWS)


def buffer_rows(window: int, n_samples: int) -> int:
    """Room for a window of this many variants to move on by half its length."""
    return window + window // 2 + block_rows(n_samples)


class RowBuffer:
    def __init__(self, capacity: int, width: int) -> None:
        self._rows = np.empty((capacity, width))
        self._start = self._end = 0

    @property
    def rows(self) -> Floats:
        return self._rows[self._start : self._end]

    def drop(self, count: int) -> None:
        self._start = min(self._start + count, self._end)

    def append(self, rows: Floats) -> None:
        # Moving early keeps the memory touched near the size of the current window, not the widest.
        if self._end + len(rows) > len(self._rows) or 2 * self._start > self._end - self._start:
            self._move_to_front()
        self._rows[self._end : self._end + len(rows)] = rows
        self._end += len(rows)

    def _move_to_front(self) -> None:
        count = self._end - self._start
        # In steps, because numpy would copy a whole overlapping range to a temporary array.
        step = block_rows(self._rows.shape[1])
        for done in range(0, count, step):
            upto = min(done + step, count)
            self._rows[done:upto] = self._rows[self._start + done : self._start + upto]
        self._start, self._end = 0, count


@dataclass(frozen=True)
class WindowEdges:
    name: str
    positions: Integers
    edges: Integers  # where any gene's range starts or stops, so that a window has all of an LD group or none


@dataclass(frozen=True)
class Stretch:
    """The variants first to stop − 1. The two matrices are views, which the next stretch overwrites."""

    chromosome: WindowEdges
    first: int
    stop: int
    outcomes: Integers  # of the filters on all the samples, for each variant
    has_gaps: Booleans  # for each variant, whether any call is missing
    variants: Variants
    groups: LdGroups
    snps: Floats  # a row for each group
    as_read: Floats | None  # a row for each variant, if the reader was asked to keep them

    def holds(self, chrom: str | None, first: int, stop: int) -> bool:
        return chrom == self.chromosome.name and self.first <= first and stop <= self.stop

    def snps_between(self, first: int, stop: int) -> Floats:
        return self.snps[self.groups.places(first, stop)]

    def dosages_between(self, first: int, stop: int) -> Floats:
        assert self.as_read is not None, "an estimator that reads genotypes by sample must declare it"
        return self.as_read[first - self.first : stop - self.first]


class StretchReader:
    def __init__(
        self,
        reader: GenotypeReader,
        adjustment: Adjustment,
        options: WindowOptions,
        capacity: int,
        keep_as_read: bool,
    ) -> None:
        self._reader, self._adjustment, self._options = reader, adjustment, options
        self._snps = RowBuffer(capacity, adjustment.dimensions)
        self._as_read = RowBuffer(capacity, adjustment.n_samples) if keep_as_read else None
        self._held: Stretch | None = None

    def read(self, chromosome: WindowEdges, first: int, stop: int) -> Stretch:
        """At least these variants, of which only those that the last stretch lacks are decoded."""
        held, self._held = self._held, None
        outcomes, has_gaps, variants, groups = [], [], [], []
        if held is not None and held.holds(chromosome.name, first, first):
            outcomes.append(held.outcomes[first - held.first :])
            has_gaps.append(held.has_gaps[first - held.first :])
            variants.append(held.variants[held.variants.places(first, held.stop)])
            groups.append(held.groups[held.groups.places(first, held.stop)])
        decoded = first + sum(map(len, outcomes))
        self._snps.drop(len(self._snps.rows) - sum(map(len, groups)))
        if self._as_read is not None:
            self._as_read.drop(len(self._as_read.rows) - (decoded - first))

        step = block_rows(self._adjustment.n_samples)
        # A stretch without variants is one empty block.
        for start in range(decoded, stop, step) if outcomes or stop > first else [first]:
            end = min(start + step, stop)
            values = self._reader.read(chromosome.name, start, end)
            has_gaps.append(np.isnan(values @ np.ones(values.shape[1])))
            if self._as_read is not None:
                self._as_read.append(values)
            dosages = Dosages(values, start, chromosome.positions[start:end])
            block = prepare_snps(dosages, self._adjustment, self._options, edges=chromosome.edges)
            self._snps.append(block.snps)
            outcomes.append(block.outcomes)
            variants.append(block.variants)
            groups.append(block.groups)
        self._held = Stretch(
            chromosome,
            first,
            max(stop, decoded),
            np.concatenate(outcomes),
            np.concatenate(has_gaps),
            Variants.joined(variants),
            LdGroups.joined(groups),
            self._snps.rows,
            None if self._as_read is None else self._as_read.rows,
        )
        return self._held


class SlidingGram:
    """Right for any order of calls: it updates the last window's matrix only where the stretch allows."""

    def __init__(self) -> None:
        self._matrix: Floats = np.empty((0, 0))
        self._last: GeneRange | None = None
        self._by_snp = True
        self._subtracted = 0

    def of(self, stretch: Stretch, wanted: GeneRange) -> Floats:
        """`smaller_gram` of the wanted SNPs, in an array that the next call may overwrite."""
        window = stretch.snps_between(wanted.first, wanted.stop)
        by_snp, last = len(window) < window.shape[1], self._last
        can_update = (
            last is not None
            and by_snp == self._by_snp
            and last.first <= wanted.first
            and stretch.holds(*last.variants)
        )
        if not (last and can_update and self._update(stretch, last, wanted)):
            self._matrix = np.empty((0, 0))  # freed before its successor is made
            self._matrix, self._subtracted = smaller_gram(window), 0
        self._last, self._by_snp = wanted, by_snp
        return self._matrix

    def _update(self, stretch: Stretch, last: GeneRange, wanted: GeneRange) -> bool:
        """False if starting again is cheaper or more accurate."""
        staying = stretch.snps_between(wanted.first, min(last.stop, wanted.stop))
        before = stretch.snps_between(last.first, wanted.first)
        after = stretch.snps_between(wanted.stop, last.stop)
        entering = stretch.snps_between(last.stop, wanted.stop)
        if not len(staying):
            return False
        if self._by_snp:
            old, size = len(staying), len(staying) + len(entering)
            kept = slice(len(before), len(before) + old)
            grown = np.zeros((size, size), order="F")
            grown[:old, :old] = self._matrix[kept, kept]
            grown[old:, :old] = entering @ staying.T
            grown[old:, old:] = entering @ entering.T
            self._matrix = grown
            return True
        self._subtracted += len(before) + len(after)
        if len(before) + len(after) >= len(staying) or self._subtracted >= _MOST_TURNOVER * len(staying):
            return False
        for sign, snps in ((-1.0, before), (-1.0, after), (1.0, entering)):
            if snps.size:
                blas.dsyrk(sign, snps.T, 1.0, self._matrix, lower=True, overwrite_c=True)
        return True
