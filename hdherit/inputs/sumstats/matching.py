"""Finds the rows' variants among the genotypes, by position or ID, and by alleles."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pyarrow as pa

from hdherit.arrays import Booleans, Integers
from hdherit.inputs.chromosomes import plain_chromosome, possible_names
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.sumstats.rows import Rows, Words

# A base's code and that of its partner on the other strand add up to 3.
_BASES = {"A": 0, "C": 1, "G": 2, "T": 3, "1": 0, "2": 1, "3": 2, "4": 3}
_POSITION_BITS, _IDS_AT_A_TIME = 34, 100_000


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


@dataclass(frozen=True)
class Matches:
    kinds: Integers
    variants: Integers  # numbered through all the chromosomes; without a match, the nearest after the row
    shows_strand: Booleans  # one base for another, but not A/T or C/G
    is_indel: Booleans


class VariantIndex:
    def __init__(self, genotypes: Genotypes, with_ids: bool) -> None:
        positions = genotypes.positions
        self._numbers = {plain_chromosome(chrom): number for number, chrom in enumerate(positions)}
        self._starts = np.cumsum([0, *map(len, positions.values())])
        self.offsets = dict(zip(positions, self._starts.tolist(), strict=False))
        self._keys = np.concatenate(
            [(at << _POSITION_BITS) + each.astype(np.int64) for at, each in enumerate(positions.values())]
        )
        tables = genotypes.table({chrom: np.arange(len(each)) for chrom, each in positions.items()})
        self._effect, self._other = (
            np.concatenate([_codes_of(tables[chrom][name]) for chrom in positions])
            for name in ("effect_allele", "other_allele")
        )
        self.examples = next(iter(tables.values())).slice(0, 3).to_pylist()
        # A hash takes a fraction of the memory of an ID, and two of 64 bits hardly ever agree.
        batches = (
            batch for table in tables.values() for batch in table.to_batches(_IDS_AT_A_TIME) if with_ids
        )
        hashes = np.concatenate([_hashes([""]), *(_hashes(batch["snp"].to_pylist()) for batch in batches)])
        self._hashes, self._named = np.unique(hashes, return_index=True)

    def named(self, ids: Sequence[str]) -> Integers:
        """The first variant with each ID, or −1."""
        places = self._hashes.searchsorted(hashes := _hashes(ids)).clip(max=len(self._hashes) - 1)
        return np.where(self._hashes[places] == hashes, self._named[places] - 1, -1)

    def located(self, rows: Rows) -> Rows:
        """A row whose ID the genotypes have takes their position for it. Another keeps any in its ID."""
        if rows.ids is None:
            return rows
        variants = self.named(rows.ids.values)[rows.ids.places]
        chroms, positions = np.divmod(self._keys[variants], 1 << _POSITION_BITS)
        chrom = rows.chrom.unless(variants >= 0, Words(list(self.offsets), chroms))
        return replace(rows, chrom=chrom, position=np.where(variants >= 0, positions, rows.position))

    @property
    def ambiguous(self) -> Booleans:
        """The A/T and C/G SNPs, which look the same on both strands."""
        return np.asarray(self._effect + self._other == 3)

    def chromosome(self, name: str) -> int:
        return next((self._numbers[each] for each in possible_names(name) if each in self._numbers), -1)

    def find(self, rows: Rows, usable: Booleans) -> Matches:
        chroms = rows.chrom.mapped(list(map(self.chromosome, rows.chrom.values)))[usable]
        keys = (chroms << _POSITION_BITS) + rows.position[usable].astype(np.int64)
        effect, other = (_codes(each)[usable] for each in (rows.effect_allele, rows.other_allele))
        firsts, lasts = self._starts[np.maximum(chroms, 0)], self._starts[np.maximum(chroms, 0) + 1] - 1
        variants = np.minimum(self._keys.searchsorted(keys), lasts)
        inside = (self._keys[firsts] <= keys) & (keys <= self._keys[lasts])
        kinds = np.where(chroms < 0, Match.NO_CHROMOSOME, np.where(inside, Match.NO_VARIANT, Match.OUTSIDE))
        left = np.flatnonzero(self._keys[variants] == keys)
        candidates = variants[left]
        while len(left):
            found = _compare(effect[left], other[left], self._effect[candidates], self._other[candidates])
            better = found < kinds[left]
            kinds[left[better]], variants[left[better]] = found[better], candidates[better]
            more = (candidates < lasts[left]) & (
                self._keys[np.minimum(candidates + 1, lasts[left])] == keys[left]
            )
            left, candidates = left[more], candidates[more] + 1
        is_indel = np.maximum(effect, other) >= 4
        return Matches(kinds, variants, ~is_indel & (effect + other != 3), is_indel)


def _hashes(ids: Sequence[str]) -> Integers:
    return np.fromiter(map(hash, ids), np.int64, len(ids))


def _compare(effect: Integers, other: Integers, their_effect: Integers, their_other: Integers) -> Integers:
    """Only single bases are turned to the other strand, since no longer allele's code is below 4."""
    pairs = (effect, other), (other, effect), (3 - effect, 3 - other), (3 - other, 3 - effect)
    fits = [(first == their_effect) & (second == their_other) for first, second in pairs]
    return np.select(fits, list(map(int, Match))[:4], int(Match.OTHER_ALLELES))


def _codes(alleles: Words) -> Integers:
    upper = (allele.upper() for allele in alleles.values)
    return alleles.mapped([_BASES.get(allele, 4 + zlib.crc32(allele.encode())) for allele in upper])


def _codes_of(column: pa.ChunkedArray) -> Integers:
    encoded = column.combine_chunks().dictionary_encode()
    return _codes(Words(encoded.dictionary.to_pylist(), encoded.indices.to_numpy()))
