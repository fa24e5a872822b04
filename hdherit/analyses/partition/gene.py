"""One gene's part: all that pooling needs of it, in a few kilobytes.

Pooling tries many weights exp(θ′a) for the SNPs. So a part holds three samples of them: of the window
itself, of the SNPs where each clear effect may be, and of probes, whose responses say what an effect there
would do to the gene's scores. `own_ld.py` and `reference_ld.py` supply the scores and the effects.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdherit.analyses.partition.shares import place_rows
from hdherit.arrays import Floats, Integers, Singles
from hdherit.estimators.learned.features import Annotated, Annotator, GeneSite, place_features
from hdherit.estimators.prior import GeneContext
from hdherit.windows.variants import Variants

Part = dict[str, Any]  # an array for each column of the table of parts

_WINDOW_SAMPLE, _EFFECT_SAMPLE, _PROBES = 192, 48, 96
# The first guess at where effects lie. It decides only how noisy the results are.
_EVEN_SHARE, _HALVING_DISTANCE = 0.25, 10_000
# A feature with less of that guess than this is sampled less than the others.
_SMALL_FEATURE = 0.01


# Small weighted samples of a window's SNPs, whose sums are unbiased for the sums over all of them.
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


@dataclass(frozen=True)
class Sampler:
    cells: Cells
    guess: Floats  # by variant
    features: Singles  # by cell, after a first one that is 1 for all
    importance: Floats  # by cell: what each of its SNPs has in the samples
    counts: Floats  # of SNPs, in each row of the table of shares

    @classmethod
    def of(cls, variants: Variants, context: GeneContext, annotator: Annotator) -> "Sampler":
        cells = Cells.of(annotator.annotate(context.label, context.chrom, variants))
        guess = _first_guess(annotator.genes[context.label], variants.positions)
        members, sizes = annotator.sets.members[cells.patterns], cells.total()
        features = np.hstack(
            [np.ones((len(sizes), 1)), place_features()[cells.places], members], dtype=np.float32
        )
        # Half follows the guess, and half is shared among the features, so that small sets are sampled too.
        by_cell = cells.total(guess)
        for_features = by_cell * (features @ (1 / (by_cell @ features + _SMALL_FEATURE)))
        importance = (by_cell + for_features / for_features.sum()) / sizes
        return cls(
            cells, guess, features, importance, sizes @ np.hstack([place_rows()[cells.places], members])
        )

    def weighted_features(self, weights: Floats) -> Singles:
        """Variants × features, times each variant's weight."""
        return self.features[self.cells.of_variant] * weights[:, None].astype(np.float32)

    def probes(self, rng: np.random.Generator) -> tuple[Integers, Part]:
        """The probes' places among the variants, with their sample and that of the window."""
        order, sizes = np.argsort(self.cells.of_variant, kind="stable"), self.cells.total()
        drawn, weights = draw(self.importance[self.cells.of_variant[order]], _PROBES, rng)
        cells, cell_weights = draw(self.importance * sizes, _WINDOW_SAMPLE, rng)
        return order[drawn], {
            "counts": np.rint(self.counts).astype(np.int32),
            **self.cells.sample("window", cells, cell_weights * sizes[cells]),
            **self.cells.sample("probe", self.cells.of_variant[order[drawn]], weights),
        }

    def effects(self, log_bayes_factors: Iterable[Floats], rng: np.random.Generator) -> Part:
        """From each effect's log Bayes factor at every variant: the largest, and a sample over that."""
        largest, cells, weights = [], [], []
        for logs in log_bayes_factors:
            largest.append(logs.max())
            totals = self.cells.total(np.exp(np.maximum(logs - largest[-1], -60)))
            drawn, inverse_chances = draw(totals * self.importance, _EFFECT_SAMPLE, rng)
            cells.append(drawn)
            weights.append(inverse_chances * totals[drawn])
        return {
            "effect_logs": np.array(largest, np.float32),
            "effect_sizes": np.array(list(map(len, cells)), np.int32),
            **self.cells.sample("effect", np.concatenate(cells), np.concatenate(weights)),
        }


def contrasts(scores: Floats, responses: Floats) -> Part:
    """For each probe and feature. Under the true weights they have a mean of 0, whatever the gene's r² is."""
    values = np.outer(responses[:, 0], scores[1:]) - scores[0] * responses[:, 1:]
    scale = float(np.abs(values).max()) or 1.0
    return {
        "contrast_scale": np.array([scale], np.float32),
        "contrasts": (values / scale).astype(np.float16).ravel().view(np.uint16),
    }


def for_the_mean(explained: Floats, seen: Floats) -> Part:
    """For an effect of one size at each probe: its r², and what it adds to the gene's `r2_for_mean`."""
    return {"probe_explained": explained.astype(np.float32), "probe_seen": seen.astype(np.float32)}


def _first_guess(site: GeneSite, positions: Integers) -> Floats:
    from_span, from_start = site.distances(positions)
    near = 1 / (from_span + _HALVING_DISTANCE) + 1 / (from_start + _HALVING_DISTANCE)
    return np.asarray(_EVEN_SHARE / len(positions) + (1 - _EVEN_SHARE) * near / near.sum())
