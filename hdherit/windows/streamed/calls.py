"""A window's genotypes in one or two bytes each, and their products with vectors. Each is decoded once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdherit.arrays import Floats, Integers
from hdherit.inputs.genotypes.interface import GenotypeReader
from hdherit.model.filters import outcomes_of
from hdherit.windows.plan import WindowOptions

# As in a .pgen file.
DOSAGE_STEP = 2.0**-14
# Values that are turned into numbers at a time, so that they stay in the cache.
_AT_A_TIME = 2**16

Codes = NDArray[Any]
# Blocks start at multiples of this, so that no rounding depends on which genes a worker has.
BLOCK_VARIANTS = 128
_VARIANTS_A_READ = 8


@dataclass(frozen=True)
class Block:
    """Neighbouring variants in all the study's samples. A missing call is filled with the variant's mean."""

    indices: Integers  # among the chromosome's variants
    codes: Codes  # variants × samples: uint8 for hard calls, or else uint16 in steps of DOSAGE_STEP
    gaps: NDArray[np.uint8] | None  # packed bits, where any call is missing

    @property
    def step(self) -> float:
        return 1.0 if self.codes.dtype == np.uint8 else DOSAGE_STEP

    def gaps_of(self, row: int) -> Integers:
        """The samples that lack this variant's call."""
        if self.gaps is None:
            return np.empty(0, dtype=np.int64)
        return np.flatnonzero(np.unpackbits(self.gaps[row]).view(bool))

    def pieces(self) -> Iterator[tuple[slice, Floats]]:
        """The codes as numbers, for some samples at a time."""
        width = max(_AT_A_TIME // max(len(self.codes), 1), 1)
        for start in range(0, self.codes.shape[1], width):
            samples = slice(start, start + width)
            yield samples, self.codes[:, samples].astype(np.float64)


def as_dosage_codes(values: Floats) -> Codes:
    """Overwrites the values."""
    values *= 1 / DOSAGE_STEP
    return np.clip(np.rint(values, out=values), 0, 2 / DOSAGE_STEP, out=values).astype(np.uint16)


@dataclass(frozen=True)
class Calls:
    """Some of the variants of neighbouring blocks. Samples are numbered as in the study."""

    blocks: Sequence[Block]
    indices: Integers  # increasing

    def __len__(self) -> int:
        return len(self.indices)

    def only(self, places: Integers | slice) -> "Calls":
        return Calls(self.blocks, self.indices[places])

    @cached_property
    def parts(self) -> list[tuple[Block, Integers, slice]]:
        """Each block that is used, with the variants' rows in it and their places here."""
        parts = []
        for block in (block for block in self.blocks if len(block.indices)):
            first, stop = self.indices.searchsorted([block.indices[0], block.indices[-1] + 1]).tolist()
            if stop > first:
                parts.append(
                    (block, block.indices.searchsorted(self.indices[first:stop]), slice(first, stop))
                )
        return parts

    @property
    def are_whole(self) -> bool:
        return all(block.step == 1 for block, _, _ in self.parts)

    def gather(self, samples: Integers, dtype: type) -> Codes:
        """Variants × these samples, in copies of the counted allele."""
        values: Codes = np.empty((len(self), len(samples)), dtype)
        for block, rows, places in self.parts:
            values[places] = block.codes.take(samples, axis=1)[rows]
            if block.step != 1:
                values[places] *= block.step
        return values

    def times(self, vectors: Floats) -> Floats:
        """Variants × k: the products with the columns of a samples × k matrix."""
        products, used = np.zeros((len(self), vectors.shape[1])), np.flatnonzero(vectors.any(axis=1))
        if 3 * len(used) < len(vectors):
            for samples in np.array_split(used, 1 + len(used) // 512):
                products += self.gather(samples, np.float64) @ vectors[samples]
            return products
        for block, rows, places in self.parts:
            whole = sum(values @ vectors[samples] for samples, values in block.pieces())
            products[places] = np.asarray(whole)[rows] * block.step
        return products

    def combine(self, weights: Floats, n_samples: int) -> Floats:
        """k × samples: the weighted sum of the variants, for each row of a k × variants matrix."""
        sums = np.zeros((len(weights), n_samples))
        for block, rows, places in self.parts:
            if (used := weights[:, places].any(axis=0)).any():
                own = weights[:, places][:, used] * block.step
                for samples, values in Block(rows[used], block.codes[rows[used]], None).pieces():
                    sums[:, samples] += own @ values
        return sums

    def power_sums(self, weights: Floats) -> Floats:
        """4 × variants: the sums of the first four powers, with a weight for each sample."""
        sums = np.zeros((4, len(self)))
        for block, rows, places in self.parts:
            own = np.zeros((4, len(block.codes)))
            for samples, values in block.pieces():
                squares = values * values
                own[:2] += values @ weights[samples], squares @ weights[samples]
                if block.step != 1:
                    values *= squares
                    squares *= squares
                    own[2:] += values @ weights[samples], squares @ weights[samples]
            if block.step == 1:  # for 0, 1 and 2, the higher powers follow from the first two
                own[2:] = 3 * own[1] - 2 * own[0], 7 * own[1] - 6 * own[0]
            sums[:, places] = own[:, rows] * block.step ** np.arange(1, 5)[:, None]
        return sums

    def gaps(self) -> Iterator[tuple[int, Integers, float]]:
        """For each variant with missing calls: its place, the samples that lack it, and their value."""
        for block, rows, places in self.parts:
            for place, row in enumerate(rows.tolist() if block.gaps is not None else (), places.start):
                if len(samples := block.gaps_of(row)):
                    yield place, samples, float(block.codes[row, samples[0]]) * block.step


class CallStore:
    """A variant is not kept if it is too rare to pass the filters in any `fewest_samples` of the samples."""

    def __init__(
        self,
        reader: GenotypeReader,
        positions: Mapping[str, Integers],
        options: WindowOptions,
        fewest_samples: int,
    ) -> None:
        self._reader, self._positions, self._options = reader, positions, options
        self._fewest_copies = 2 * options.maf * fewest_samples * (1 - options.geno) * (1 - 1e-9)
        self._held: dict[tuple[str, int], tuple[Block, Integers]] = {}

    def read(self, chrom: str, first: int, stop: int) -> tuple[Calls, Integers]:
        """The variants first to stop − 1 that are kept, and what the filters make of each in all samples."""
        starts = range(first - first % BLOCK_VARIANTS, stop, BLOCK_VARIANTS) if stop > first else range(0)
        self._held = {key: held for key, held in self._held.items() if key[0] == chrom and key[1] in starts}
        for start in starts:
            if (chrom, start) not in self._held:
                self._held[chrom, start] = self._decode(chrom, start)
        blocks = [self._held[chrom, start][0] for start in starts]
        nothing = np.empty(0, dtype=np.int64)
        indices = np.concatenate([nothing, *(block.indices for block in blocks)])
        outcomes = np.concatenate([nothing, *(self._held[chrom, start][1] for start in starts)])
        calls = Calls(blocks, indices[(first <= indices) & (indices < stop)])
        return calls, outcomes[first % BLOCK_VARIANTS :][: stop - first]

    def _decode(self, chrom: str, first: int) -> tuple[Block, Integers]:
        stop = min(first + BLOCK_VARIANTS, len(self._positions[chrom]))
        pieces = [
            self._encode(self._reader.read(chrom, start, min(start + _VARIANTS_A_READ, stop)), start)
            for start in range(first, stop, _VARIANTS_A_READ)
        ]
        return _joined([block for block, _ in pieces]), np.concatenate([outcomes for _, outcomes in pieces])

    def _encode(self, values: Floats, first: int) -> tuple[Block, Integers]:
        n_samples, gaps = values.shape[1], None
        totals, called = values @ np.ones(n_samples), np.full(len(values), n_samples)
        if np.isnan(totals).any():
            gaps = np.isnan(values)
            np.copyto(values, 0.0, where=gaps)
            totals, called = values @ np.ones(n_samples), called - np.count_nonzero(gaps, axis=1)
        mean = totals / np.maximum(called, 1)
        squares = np.array([row @ row for row in values]) - totals * mean
        sd = np.sqrt(np.where(squares > 1e-12 * totals, squares, 0) / max(n_samples - 1, 1))
        limits = self._options.maf, self._options.geno, self._options.least_carriers
        outcomes = outcomes_of(mean, sd, called, n_samples, *limits)

        kept = np.flatnonzero((np.minimum(totals, 2 * called - totals) >= self._fewest_copies) & (sd > 0))
        if len(kept) < len(values):
            values, gaps = values[kept], None if gaps is None else gaps[kept]
        if gaps is not None and gaps.any():
            np.copyto(values, mean[kept, None], where=gaps)
            return Block(first + kept, as_dosage_codes(values), np.packbits(gaps, axis=1)), outcomes
        codes = values.astype(np.uint8)
        return Block(
            first + kept, codes if (codes == values).all() else as_dosage_codes(values), None
        ), outcomes


def _joined(blocks: list[Block]) -> Block:
    codes, gaps = [block.codes for block in blocks], None
    if any(block.step != 1 for block in blocks):
        codes = [block.codes * np.uint16(block.step / DOSAGE_STEP) for block in blocks]
    if any(block.gaps is not None for block in blocks):
        none = np.zeros((_VARIANTS_A_READ, -(-codes[0].shape[1] // 8)), np.uint8)
        gaps = np.concatenate(
            [none[: len(each.codes)] if each.gaps is None else each.gaps for each in blocks]
        )
    return Block(np.concatenate([block.indices for block in blocks]), np.concatenate(codes), gaps)
