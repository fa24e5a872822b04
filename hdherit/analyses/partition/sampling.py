"""Small weighted samples of a window's SNPs, whose sums are unbiased for the sums over all of them."""

from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.estimators.learned.features import Annotated


def draw(importance: Floats, size: int, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """At most `size` items, by systematic sampling, and the inverse of each one's chance of being drawn."""
    chances = np.minimum(importance * (size / importance.sum()), 1)
    if (certain := chances == 1).any() and (rest := chances[~certain].sum()) > 1e-6:
        # What the certain ones cannot take goes to the others.
        chances = np.minimum(chances * ((size - certain.sum()) / rest), 1) * ~certain + certain
    passed = (np.cumsum(chances) + rng.random()).astype(np.int64)
    drawn = np.flatnonzero(passed > np.append(0, passed[:-1]))
    return drawn, 1 / chances[drawn]


@dataclass(frozen=True)
class Cells:
    """SNPs with the same features form a cell. Like cells are neighbours, which stratifies the samples."""

    places: Integers
    patterns: Integers
    of_variant: Integers

    @classmethod
    def of(cls, variants: Annotated) -> "Cells":
        keys, of_variant = np.unique(variants.patterns << 16 | variants.places, return_inverse=True)
        return cls(keys & 0xFFFF, keys >> 16, of_variant)

    def total(self, values: Floats | None = None) -> Floats:
        """For each cell, the sum over its variants, or their number."""
        return np.bincount(self.of_variant, values).astype(np.float64)

    def sample(self, name: str, cells: Integers, weights: Floats) -> dict[str, np.ndarray]:
        """The columns that a gene's part has for one sample."""
        return {
            f"{name}_places": self.places[cells].astype(np.int16),
            f"{name}_patterns": self.patterns[cells].astype(np.int32),
            f"{name}_weights": weights.astype(np.float32),
        }
