"""A stretch of a chromosome held in memory, which moves on so that each variant is decoded once."""

from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.inputs.genotypes.interface import GenotypeReader
from hdherit.model.adjustment import Adjustment
from hdherit.windows.buffer import RowBuffer, block_rows
from hdherit.windows.options import WindowOptions
from hdherit.windows.prepare import Dosages, prepare_snps
from hdherit.windows.variants import LdGroups, Variants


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
        outcomes, variants, groups = [], [], []
        if held is not None and held.holds(chromosome.name, first, first):
            outcomes.append(held.outcomes[first - held.first :])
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
            Variants.joined(variants),
            LdGroups.joined(groups),
            self._snps.rows,
            None if self._as_read is None else self._as_read.rows,
        )
        return self._held
