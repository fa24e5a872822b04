"""The blocks of the current window. Each variant is decoded once, however many windows have it."""

from collections.abc import Mapping

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.inputs.genotypes.interface import GenotypeReader
from hdherit.model.filters import outcomes_of
from hdherit.windows.options import WindowOptions
from hdherit.windows.streamed.calls import DOSAGE_STEP, Block, Calls, as_dosage_codes

# Blocks start at multiples of this, so that no rounding depends on which genes a worker has.
BLOCK_VARIANTS = 128
_VARIANTS_A_READ = 8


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
