"""Finds the rows' variants among the genotypes, by position or ID, and by alleles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hdherit.arrays import Booleans, Integers
from hdherit.inputs.allele_pairs import (
    Match,
    allele_code,
    allele_codes,
    is_ambiguous,
    is_indel,
    match_alleles,
    shows_strand,
)
from hdherit.inputs.chromosomes import plain_chromosome, possible_names
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.sumstats.rows import Rows, Words

_NUMBERED = dict(zip("1234", "ACGT", strict=True))
_POSITION_BITS, _IDS_AT_A_TIME = 34, 100_000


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
            np.concatenate([allele_codes(tables[chrom][name], _NUMBERED) for chrom in positions])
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
        return is_ambiguous(self._effect, self._other)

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
            found = match_alleles(
                effect[left], other[left], self._effect[candidates], self._other[candidates]
            )
            better = found < kinds[left]
            kinds[left[better]], variants[left[better]] = found[better], candidates[better]
            more = (candidates < lasts[left]) & (
                self._keys[np.minimum(candidates + 1, lasts[left])] == keys[left]
            )
            left, candidates = left[more], candidates[more] + 1
        return Matches(kinds, variants, shows_strand(effect, other), is_indel(effect, other))


def _hashes(ids: Sequence[str]) -> Integers:
    return np.fromiter(map(hash, ids), np.int64, len(ids))


def _codes(alleles: Words) -> Integers:
    return alleles.mapped([allele_code(_NUMBERED.get(allele, allele)) for allele in alleles.values])
