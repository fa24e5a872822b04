"""Missing calls filled in from SNPs in LD, as in `windows/imputation.py`, with LD from the Gram matrix."""

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.windows.streamed.calls import Block, Calls, as_dosage_codes
from hdherit.windows.window import Window

_PROXIES = 6


def with_proxies(window: Window, calls: Calls) -> Calls:
    filler = _Filler(window, calls)
    return Calls([filler.filled(*part) for part in calls.parts], calls.indices)


class _Filler:
    def __init__(self, window: Window, calls: Calls) -> None:
        self._window = window
        self._homes = [(block, row) for block, rows, _ in calls.parts for row in rows.tolist()]
        self._called = np.ones(len(calls))
        for place, gaps, _ in calls.gaps():
            self._called[place] -= len(gaps) / self._homes[place][0].codes.shape[1]
        self._lengths = np.sqrt(np.maximum(window.design.squared_norms, np.finfo(float).tiny))

    def filled(self, block: Block, rows: Integers, places: slice) -> Block:
        codes = block.codes[rows]
        for own, row, place in zip(codes, rows.tolist(), range(places.start, places.stop), strict=True):
            if len(gaps := block.gaps_of(row)):
                own[gaps] = as_dosage_codes(self._predicted(place, gaps))
        return Block(block.indices[rows], codes, None)

    def _predicted(self, place: int, gaps: Integers) -> Floats:
        """Each gap's regression on the best proxy that is called in that sample."""
        variants, correlations = self._window.variants, self._correlations(place)
        values, left = np.full(len(gaps), variants.mean[place]), np.arange(len(gaps))
        # Gaps lower a correlation by the root of the share that is called.
        closeness = np.abs(correlations) / np.sqrt(self._called)
        closeness[place] = 0
        nearest = np.argpartition(-closeness, min(_PROXIES, len(closeness) - 1))[:_PROXIES]
        for proxy in nearest[np.argsort(-closeness[nearest])].tolist():
            block, row = self._homes[proxy]
            lacking = np.zeros(len(left), dtype=bool)
            if block.gaps is not None:
                lacking = (block.gaps[row, gaps[left] // 8] >> 7 - gaps[left] % 8 & 1) > 0
            slope = correlations[proxy] * variants.sd[place] / variants.sd[proxy] / self._called[place]
            known = left[~lacking]
            values[known] += slope * (block.codes[row, gaps[known]] * block.step - variants.mean[proxy])
            if not len(left := left[lacking]):
                break
        return values

    def _correlations(self, place: int) -> Floats:
        window, row = self._window, self._window.rows[place]
        products = np.concatenate([window.design.gram[row, :row], window.design.gram[row:, row]])
        by_row = np.clip(products / (self._lengths * self._lengths[row]), -1, 1)
        return np.asarray(by_row[window.rows] * window.variants.sign * window.variants.sign[place])
