"""Whether two listings of a variant agree, whatever their order of alleles or their strand."""

import zlib
from collections.abc import Mapping
from enum import IntEnum

import numpy as np
import pyarrow as pa

from hdherit.arrays import Booleans, Integers

# A base's code and that of its partner on the other strand add up to 3. No longer allele's is below 4.
_BASES = {"A": 0, "C": 1, "G": 2, "T": 3}


class Match(IntEnum):
    """Of several variants at one position, a row takes the one with the lowest of these."""

    SAME = 0
    SWAPPED = 1
    OTHER_STRAND = 2
    OTHER_STRAND_SWAPPED = 3
    OTHER_ALLELES = 4
    NO_VARIANT = 5
    OUTSIDE = 6  # before the genotypes' first variant on the chromosome, or after their last
    NO_CHROMOSOME = 7


def allele_code(allele: str) -> int:
    return _BASES.get(allele := allele.upper(), 4 + zlib.crc32(allele.encode()))


def allele_codes(column: pa.ChunkedArray, renamed: Mapping[str, str] | None = None) -> Integers:
    encoded = column.combine_chunks().dictionary_encode()
    codes = [allele_code((renamed or {}).get(each, each)) for each in encoded.dictionary.to_pylist()]
    return np.asarray(np.take(codes, encoded.indices.to_numpy()), dtype=np.int64)


def match_alleles(
    effect: Integers, other: Integers, their_effect: Integers, their_other: Integers
) -> Integers:
    pairs = (effect, other), (other, effect), (3 - effect, 3 - other), (3 - other, 3 - effect)
    fits = [(first == their_effect) & (second == their_other) for first, second in pairs]
    return np.asarray(np.select(fits, list(map(int, Match))[:4], int(Match.OTHER_ALLELES)))


def pair_codes(effect: Integers, other: Integers) -> Integers:
    """32 bits that are the same for all the listings that match."""
    low, high = np.minimum(effect, other), np.maximum(effect, other)
    of_bases = np.minimum(4 * low + high, 4 * (3 - high) + 3 - low)
    return np.asarray(np.where(high >= 4, 16 + (1_000_003 * low + high) % (2**32 - 16), of_bases))


def is_indel(effect: Integers, other: Integers) -> Booleans:
    return np.asarray(np.maximum(effect, other) >= 4)


def is_ambiguous(effect: Integers, other: Integers) -> Booleans:
    """A/T and C/G SNPs look the same on both strands."""
    return np.asarray(effect + other == 3)


def shows_strand(effect: Integers, other: Integers) -> Booleans:
    return ~(is_indel(effect, other) | is_ambiguous(effect, other))
