"""Telling one variant from another across files, whatever its ID, its order of alleles or its strand.

A table of variants has the columns `snp`, `position`, `effect_allele` and `other_allele`, and one chromosome.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from hdherit.arrays import Booleans, Integers
from hdherit.inputs.allele_pairs import Match, allele_code, allele_codes, match_alleles, pair_codes
from hdherit.inputs.chromosomes import ChromosomeNames

NAMING = ["snp", "position", "effect_allele", "other_allele"]
_ALLELE_BITS = 32


def keys_of(variants: pa.Table) -> Integers:
    """A number for each variant, from its position and its pair of alleles."""
    return np.asarray(variants["position"].to_numpy() << _ALLELE_BITS | pair_codes(*_alleles(variants)))


def _alleles(variants: pa.Table) -> tuple[Integers, Integers]:
    return allele_codes(variants["effect_allele"]), allele_codes(variants["other_allele"])


def shows_its_strand(keys: Integers) -> Booleans:
    """False for indels and for A/T and C/G SNPs, which clients drop or may turn round."""
    a, c, g = (np.array([allele_code(base)]) for base in "ACG")
    return np.isin(keys % 2**_ALLELE_BITS, [pair_codes(a, c), pair_codes(a, g)])


def signs(variants: pa.Table, same: pa.Table) -> Integers:
    """Row by row, 1 if two listings of a variant have one effect allele, and −1 if not."""
    matches = match_alleles(*_alleles(variants), *_alleles(same))
    return np.where(np.isin(matches, [Match.SAME, Match.OTHER_STRAND]), 1, -1)


class KeyIndex:
    def __init__(self, keys: Integers) -> None:
        self._keys, self._rows, counts = np.unique(keys, return_index=True, return_counts=True)
        self._all, self._shared = keys, self._keys[counts > 1]

    def find(self, variants: pa.Table, listed: pa.Table) -> Integers:
        """As `rows`, in the table of the keys. An insertion and its deletion differ only in their order."""
        rows = self.rows(keys := keys_of(variants))
        for at in np.flatnonzero(np.isin(keys, self._shared)).tolist():
            twins = np.flatnonzero(self._all == keys[at])
            rows[at] = twins[signs(variants.take([at] * len(twins)), listed.take(twins)).argmax()]
        return rows

    def rows(self, keys: Integers) -> Integers:
        """The first row with each key, or −1."""
        if not len(self._keys):
            return np.full(len(keys), -1)
        places = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self._rows[places], -1)


def their_chromosomes(ours: Iterable[str], theirs: Iterable[str]) -> dict[str, list[str]]:
    """For each of our chromosomes, the names that it has among theirs."""
    ours, theirs = list(ours), list(theirs)
    names = ChromosomeNames(ours, theirs)
    return {chrom: [name for name in theirs if names.key(name) == names.key(chrom)] for chrom in ours}


def full_name(chrom: str, position: int, effect_allele: str, other_allele: str) -> str:
    """For a variant whose ID would not tell it from another."""
    return f"{chrom}:{position}:{other_allele}:{effect_allele}"
