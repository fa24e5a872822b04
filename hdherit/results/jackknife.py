"""Standard errors for statistics that pool genes, from leaving out one block of the genome at a time.

Neighbouring genes share SNPs and noise, so SD / √genes is too small. Every statistic here is a function of
sums over genes, so the sums of each block are all that the jackknife needs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import hypot

import numpy as np
import pyarrow as pa
from scipy.special import stdtr, stdtrit

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.chromosomes import plain_chromosome
from hdherit.results.rows import numbers
from hdherit.results.schema import CONTROL_CHROM, GROUP_ID
from hdherit.results.text import ABSENT, decimal

_FEWEST_BLOCKS, _MOST_BLOCKS = 5, 200
# LD and co-expression reach this far however small the windows are.
_SHORTEST_BLOCK = 2_000_000
# With fewer, the spread between blocks says nothing.
_FEWEST_OCCUPIED = 3


@dataclass(frozen=True)
class Estimate:
    """NaN stands for what too few genes cannot give."""

    value: float = np.nan
    se: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan  # two-sided, against 0

    def __str__(self) -> str:
        return ABSENT if np.isnan(self.value) else f"{decimal(self.value)} (SE {decimal(self.se)})"

    @property
    def interval(self) -> str:
        return ABSENT if np.isnan(self.low) else f"{decimal(self.low)} to {decimal(self.high)}"

    def with_error(self, error: float) -> "Estimate":
        """With a further one, which the blocks cannot show."""
        if not (self.se > 0 and error):
            return self
        half = (self.high - self.value) * (se := hypot(self.se, error)) / self.se
        return replace(self, se=se, low=self.value - half, high=self.value + half)

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_se": self.se, f"{name}_low": self.low, f"{name}_high": self.high}


class WindowPlaces:
    """Where the windows of a table's rows lie."""

    def __init__(self, genes: pa.Table) -> None:
        chroms = genes[CONTROL_CHROM.name if CONTROL_CHROM.name in genes.column_names else "chrom"]
        names = [plain_chromosome(name or "").zfill(4) for name in chroms.to_pylist()]
        starts, ends = (np.nan_to_num(numbers(genes, f"window_{end}")) for end in ("start", "end"))
        self._chroms = np.unique(names, return_inverse=True)[1]
        self._middles, self._lengths = (starts + ends) / 2, ends - starts
        if GROUP_ID.name in genes.column_names:  # a group's phenotypes share their noise, and so one block
            groups = [name or "" for name in genes[GROUP_ID.name].to_pylist()]
            _, firsts, group = np.unique(groups, return_index=True, return_inverse=True)
            self._chroms, self._middles = self._chroms[firsts[group]], self._middles[firsts[group]]
        self._order = np.lexsort((self._middles, self._chroms))

    def blocks(self, chosen: Booleans) -> Integers:
        """Each chosen row's block: runs of about equally many genes, on average at least a window long."""
        blocks, rows = np.zeros(len(chosen), dtype=np.int64), self._order[chosen[self._order]]
        if len(rows):
            length = max(float(np.median(self._lengths[rows])), _SHORTEST_BLOCK)
            gaps = np.minimum(np.diff(self._middles[rows]) / length, 1)
            steps = np.append(1, np.where(np.diff(self._chroms[rows]), 1, gaps))
            count = np.clip(int(steps.sum()), _FEWEST_BLOCKS, _MOST_BLOCKS)
            # Phenotypes of one place, such as the exons of a gene, stay together.
            ranks = np.maximum.accumulate(np.arange(len(rows)) * (steps > 0))
            blocks[rows] = ranks * count // len(rows)
        return blocks


def genome_blocks(genes: pa.Table) -> Integers:
    return WindowPlaces(genes).blocks(np.ones(genes.num_rows, dtype=bool))


def block_sums(blocks: Integers, columns: Sequence[Floats], sets: Sequence[Integers] | None = None) -> Floats:
    """(1 + columns) × sets × blocks: the number of genes, then the sum of each column.

    A gene counts only if it has a value in the first column. Without `sets`, all the genes are one set.
    """
    sets = [np.arange(len(blocks))] if sets is None else sets
    n_blocks = int(blocks.max(initial=0)) + 1
    genes = np.concatenate(sets)
    cells = n_blocks * np.repeat(np.arange(len(sets)), [len(members) for members in sets]) + blocks[genes]
    counted = ~np.isnan(columns[0][genes])
    weights = [None, *(column[genes[counted]] for column in columns)]
    sums = [np.bincount(cells[counted], weight, len(sets) * n_blocks) for weight in weights]
    return np.array(sums, dtype=np.float64).reshape(len(sums), len(sets), n_blocks)


def jackknife(
    statistic: Callable[..., Floats], sums: Floats, level: float, shared_error: float = 0.0
) -> list[Estimate]:
    """For each set. `statistic` takes the rows of `sums`, added over blocks, as its arguments.

    `shared_error` is a relative error that all the blocks may have in common, and that they cannot show.
    """
    return _estimates(*_leave_out(statistic, sums), sums[0] > 0, _freedom(sums[0]), level, shared_error)


def jackknife_difference(
    statistic: Callable[..., Floats], sums: Floats, others: Floats, level: float
) -> list[Estimate]:
    """The statistic of each set minus that of other genes. A block is left out of both at once."""
    (own, own_without), (other, other_without) = _leave_out(statistic, sums), _leave_out(statistic, others)
    freedom = np.minimum(_freedom(sums[0]), _freedom(others[0]))
    return _estimates(own - other, own_without - other_without, sums[0] + others[0] > 0, freedom, level)


def _leave_out(statistic: Callable[..., Floats], sums: Floats) -> tuple[Floats, Floats]:
    """The statistic of all blocks, and without each."""
    totals = sums.sum(axis=2, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        whole, without = statistic(*totals), statistic(*(totals - sums))
    return np.where(np.isinf(whole), np.nan, whole), np.where(np.isinf(without), np.nan, without)


def _freedom(counts: Floats) -> Floats:
    """Degrees of freedom. A set that lies mostly in a few blocks has fewer than it has blocks."""
    effective = counts.sum(axis=1) ** 2 / np.maximum((counts**2).sum(axis=1), 1)
    return np.where((counts > 0).sum(axis=1) >= _FEWEST_OCCUPIED, np.maximum(effective - 1, 1), np.nan)


def _estimates(
    whole: Floats,
    without: Floats,
    occupied: Booleans,
    freedom: Floats,
    level: float,
    shared_error: float = 0.0,
) -> list[Estimate]:
    se = np.sqrt(jackknife_variance((without - whole).T, np.maximum(occupied.sum(axis=1), 1)))
    se = np.where(np.isnan(freedom), np.nan, np.hypot(se, shared_error * whole[:, 0]))
    return t_estimates(whole[:, 0], se, freedom, level)


def jackknife_variance(shifts: Floats, n_blocks: Integers | None = None) -> Floats:
    """From blocks × statistics: what leaving out each block does. Give `n_blocks` if some are empty.

    Without it the shifts are taken about their mean, since those of one step of a fit need not cancel.
    """
    shifts, count = (shifts - shifts.mean(axis=0), len(shifts)) if n_blocks is None else (shifts, n_blocks)
    return np.asarray((count - 1) / count * (shifts**2).sum(axis=0))


def t_estimates(values: Floats, se: Floats, freedom: Floats | int, level: float) -> list[Estimate]:
    half = stdtrit(freedom, (1 + level) / 2) * se
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = 2 * stdtr(freedom, -np.abs(values / se))
    return [
        Estimate(*row) for row in np.array([values, se, values - half, values + half, p_values]).T.tolist()
    ]
