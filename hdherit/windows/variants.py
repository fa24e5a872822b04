"""What is kept of each variant that passes the filters, and of each group in perfect LD."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers


@dataclass(frozen=True)
class _ByIndex:
    """Parallel arrays, in the order of the variants on their chromosome."""

    indices: Integers  # among the chromosome's variants; `Genotypes.table` gives their IDs and alleles

    def __len__(self) -> int:
        return len(self.indices)

    def places(self, first: int, stop: int) -> slice:
        """Where the variants first to stop − 1 are."""
        begin, end = self.indices.searchsorted((first, stop)).tolist()
        return slice(begin, max(begin, end))

    def __getitem__(self, places: slice | Integers | Booleans) -> Self:
        return type(self)(*(array[places] for array in vars(self).values()))

    def renumbered(self, indices: Integers) -> Self:
        """From places among these indices to the indices themselves."""
        return replace(self, indices=indices[self.indices])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Variants(_ByIndex):
    positions: Integers
    mean: Floats  # copies of the counted allele
    sd: Floats
    divisors: Floats  # what standardizes each: its SD, unless --scale says otherwise
    group: Integers  # the index of the first variant of its LD group
    sign: Floats  # −1 if its counted allele goes with the other allele of that variant

    def renumbered(self, indices: Integers) -> Self:
        return replace(self, indices=indices[self.indices], group=indices[self.group])


@dataclass(frozen=True)
class LdGroups(_ByIndex):
    """Variants in perfect LD, merged for speed; each group has the index of its first.

    Which copies are merged depends on the other genes' windows, so no result may depend on it.
    """

    copies: Floats
    squared_norms: Floats
    skewness: Floats  # of the genotypes
    kurtosis: Floats  # in excess of 3
