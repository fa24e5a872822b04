"""The samples of SNPs of many genes, and their sums under any weights exp(θ′a)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from hdherit.arrays import Floats, Integers
from hdherit.estimators.learned.features import FREQUENCY, SETS, place_features

# Far beyond any real weight; it keeps a wild trial step finite.
_LARGEST_LOG = 60


def flat(parts: pa.Table, column: str) -> Any:
    """The lists of all genes, end to end."""
    return np.concatenate([chunk.flatten().to_numpy() for chunk in parts[column].chunks])


def lengths(parts: pa.Table, column: str) -> Integers:
    return np.concatenate([chunk.value_lengths().to_numpy() for chunk in parts[column].chunks]).astype(
        np.int64
    )


@dataclass(frozen=True)
class SampledSnps:
    """One sample after another, each with at least one row. A row stands for `weights` SNPs."""

    places: Integers
    patterns: Integers
    weights: Floats
    starts: Integers  # of each sample, and the end of the last
    members: csr_array  # patterns × sets

    @classmethod
    def of(
        cls, parts: pa.Table, name: str, members: csr_array, sizes: Integers | None = None
    ) -> "SampledSnps":
        places, patterns, weights = (
            flat(parts, f"{name}_{each}") for each in ("places", "patterns", "weights")
        )
        sizes = lengths(parts, f"{name}_places") if sizes is None else sizes
        # In 32 bits, which sparse matrices take without a copy.
        starts: Any = np.append(0, np.cumsum(sizes)).astype(np.int32)
        return cls(places.astype(np.int32), patterns, weights, starts, members)

    def part(self, first: int, stop: int) -> "SampledSnps":
        rows, starts = self.rows(first, stop), self.starts[first : stop + 1] - self.starts[first]
        return SampledSnps(self.places[rows], self.patterns[rows], self.weights[rows], starts, self.members)

    def rows(self, first: int, stop: int) -> slice:
        return slice(self.starts[first], self.starts[stop])

    def weighted(self, coefficients: Floats) -> Floats:
        """Each row's part in Σ exp(θ′a)."""
        logs = place_features() @ coefficients[: FREQUENCY.stop], self.members @ coefficients[SETS]
        by_place, by_pattern = (np.exp(np.clip(each, -_LARGEST_LOG, _LARGEST_LOG)) for each in logs)
        return np.asarray(by_place[self.places] * by_pattern[self.patterns] * self.weights)

    def totals(self, values: Floats) -> Floats:
        """For each sample, the sum over its rows."""
        return np.add.reduceat(values, self.starts[:-1], dtype=np.float64)

    def each(self, by_sample: Floats) -> Floats:
        """For each row, the value of its sample."""
        return np.repeat(by_sample, self._sizes, axis=0)

    def means(self, weights: Floats, of_places: Floats | None = None) -> Floats:
        """Samples × features: their means under these weights. `of_places` replaces `place_features`."""
        table, count = place_features() if of_places is None else of_places, len(self._sizes)
        places = csr_array((weights, self.places, self.starts), shape=(count, len(table)))
        patterns = csr_array((weights, self.patterns, self.starts), shape=(count, self.members.shape[0]))
        sums = np.hstack([places @ table, (patterns @ self.members).toarray()])
        return np.asarray(sums / self.totals(weights)[:, None])

    def features(self, of_places: Floats | None = None) -> Floats:
        """Rows × features. That is large, so take a `part` first."""
        table = place_features() if of_places is None else of_places
        return np.hstack([table[self.places], self.members[self.patterns].toarray()])

    @cached_property
    def _sizes(self) -> Integers:
        return np.diff(self.starts)
