"""The products of genotypes with each other, summed over samples: most of a biobank's arithmetic.

Genotypes are counted from a whole number, their `centre`. Hard calls then have whole products, which are
exact. Dosages are multiplied in single precision, which leaves errors of about SINGLE_ROUNDING.

Neighbouring genes share one Gram matrix over all the study's samples.
A gene's own is that matrix less the products of the samples that lack its value.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from hdherit.arrays import Booleans, Floats, Integers, Singles
from hdherit.compiled import aligned_rows, compiled
from hdherit.windows.streamed.calls import Calls

SINGLE_ROUNDING = 1e-6
SAMPLES_AT_A_TIME = 2048

# Of hard calls: the samples whose bits are held at a time, and the variants whose bits stay in the cache.
_BITS_AT_A_TIME, _TILE = 16 * SAMPLES_AT_A_TIME, 32


def centres_of(calls: Calls, mean: Floats) -> Floats:
    return np.ones(len(calls)) if calls.are_whole else np.rint(mean)


def gram(calls: Calls, centres: Floats, samples: Integers) -> Singles:
    """Variants × variants. Only the lower triangle is right."""
    return last_rows(calls, centres, samples, np.arange(len(calls)), len(calls))


def last_rows(calls: Calls, centres: Floats, samples: Integers, order: Integers, count: int) -> Singles:
    """The last `count` rows of the Gram matrix of the variants in this order, up to its diagonal."""
    first = len(calls) - count
    if calls.are_whole and (centres == 1).all():
        rows = np.zeros((count, len(calls)), np.float32)
        for start in range(0, len(samples) if count else 0, _BITS_AT_A_TIME):
            _add_whole_products(*_bits(calls, samples[start : start + _BITS_AT_A_TIME]), order, rows)
        return rows
    among, across = np.zeros((count, count), np.float32), np.zeros((count, first), np.float32)
    for start in range(0, len(samples) if count else 0, SAMPLES_AT_A_TIME):
        values = calls.gather(samples[start : start + SAMPLES_AT_A_TIME], np.float32)
        values -= centres[:, None].astype(np.float32)
        if first:
            values = values[order]
            blas.sgemm(1.0, values[:first].T, values[first:].T, 1.0, across.T, trans_a=True, overwrite_c=True)
        blas.ssyrk(1.0, values[first:].T, 1.0, among.T, trans=True, overwrite_c=True)
    return np.hstack([across, among]) if first else among


def _bits(calls: Calls, samples: Integers) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """Variants × words of 64 samples: who is homozygous, and who is so for the counted allele."""
    bits = [aligned_rows(len(calls), -(-len(samples) // 8), np.uint8) for _ in range(2)]
    for block, rows, places in calls.parts:
        counts = block.codes.take(samples, axis=1)[rows]
        for own, flags in zip(bits, (counts != 1, counts == 2), strict=True):
            own[places, : -(-len(samples) // 8)] = np.packbits(flags, axis=1)
    return bits[0].view(np.uint64), bits[1].view(np.uint64)


@compiled("u8:: u8:: i8:", writes="f4::")
def _add_whole_products(
    homozygous: NDArray[np.uint64], counted: NDArray[np.uint64], order: Integers, rows: Singles
) -> None:
    """Counted from 1, two calls have the product 1 if they are the same homozygote, and −1 if opposite."""

    def ones(word: np.uint64) -> np.uint64:  # the compiler knows this as one instruction
        word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
        word = (word & np.uint64(0x3333333333333333)) + (
            (word >> np.uint64(2)) & np.uint64(0x3333333333333333)
        )
        word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
        return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)

    first = len(order) - len(rows)
    for start in range(first, len(order), _TILE):
        stop = min(start + _TILE, len(order))
        for column in range(stop):
            is_either, is_counted = homozygous[order[column]], counted[order[column]]
            for row in range(max(start, column), stop):
                own_either, own_counted = homozygous[order[row]], counted[order[row]]
                n_both = n_opposite = np.uint64(0)
                for word in range(len(is_either)):
                    both = is_either[word] & own_either[word]
                    n_both += ones(both)
                    n_opposite += ones(both & (is_counted[word] ^ own_counted[word]))
                rows[row - first, column] += np.int64(n_both) - 2 * np.int64(n_opposite)


def mirror(lower: Singles) -> Singles:
    """Copies the lower triangle to the upper, in place."""
    for start in range(0, len(lower), 256):
        band = slice(start, start + 256)
        lower[band, band] = np.tril(lower[band, band]) + np.tril(lower[band, band], -1).T
        lower[:start, band] = lower[band, :start].T
    return lower


class SharedGram:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._indices, self._centres = np.empty(0, dtype=np.int64), np.empty(0)
        self._matrix: Singles = np.empty((0, 0), np.float32)
        self._is_exact = True

    def of(self, calls: Calls, centres: Floats, present: Booleans, next_share: float) -> Singles | None:
        """A new lower triangle for these samples; None if it is cheaper to make that on its own.

        The next gene has `next_share` of these variants.
        """
        known = np.isin(calls.indices, self._indices) & (self._is_exact or not calls.are_whole)
        known[known] = self._centres[self._indices.searchsorted(calls.indices[known])] == centres[known]
        # Costs are in Gram matrices of all the samples.
        alone = float(present.mean())
        shared = 1 - float(known.mean()) ** 2 + (1 - alone)
        saved_next = max(next_share**2 - 2 * (1 - alone), 0)
        if alone <= shared - saved_next:
            self.clear()
            return None
        self._move_to(calls, centres, known, len(present))
        own = gram(calls, centres, np.flatnonzero(~present))
        return np.subtract(self._matrix, own, out=own)

    def _move_to(self, calls: Calls, centres: Floats, known: Booleans, n_samples: int) -> None:
        old, new = np.flatnonzero(known), np.flatnonzero(~known)
        places = self._indices.searchsorted(calls.indices[old])
        matrix = np.empty((len(calls), len(calls)), np.float32)
        for row, place in zip(old, places, strict=True):
            matrix[row, old] = self._matrix[place, places]
        self.clear()
        order = np.concatenate([old, new])
        rows = last_rows(calls, centres, np.arange(n_samples), order, len(new))
        mirror(rows[:, len(old) :])
        matrix[new] = rows[:, np.argsort(order)]
        matrix[np.ix_(old, new)] = rows[:, : len(old)].T
        self._indices, self._centres, self._matrix = calls.indices, centres, matrix
        self._is_exact = calls.are_whole
