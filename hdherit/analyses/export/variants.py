"""Telling one variant from another across files, whatever its ID, its order of alleles or its strand.

A table of variants has the columns `snp`, `position`, `effect_allele` and `other_allele`, and one chromosome.
"""

import zlib
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hdherit.arrays import Booleans, Integers
from hdherit.inputs.chromosomes import ChromosomeNames

NAMING = ["snp", "position", "effect_allele", "other_allele"]
_OTHER_STRAND = {"A": "T", "C": "G", "G": "C", "T": "A"}
_ALLELE_BITS = 32


def keys_of(variants: pa.Table) -> Integers:
    """A number for each variant, from its position and its pair of alleles."""
    pairs = pc.binary_join_element_wise(variants["effect_allele"], variants["other_allele"], "\t")
    distinct = pairs.unique()
    codes = np.array([_pair_code(pair) for pair in distinct.to_pylist()], dtype=np.int64)
    places = pc.index_in(pairs, distinct).to_numpy()
    return np.asarray(variants["position"].to_numpy() << _ALLELE_BITS | codes[places])


@lru_cache(maxsize=4096)
def _pair_code(pair: str) -> int:
    alleles = sorted(pair.upper().split("\t"))
    if all(allele in _OTHER_STRAND for allele in alleles):
        alleles = min(alleles, sorted(_OTHER_STRAND[allele] for allele in alleles))
    return zlib.crc32("\t".join(alleles).encode())


def shows_its_strand(keys: Integers) -> Booleans:
    """False for indels and for A/T and C/G SNPs, which clients drop or may turn round."""
    return np.isin(keys % 2**_ALLELE_BITS, [_pair_code("A\tC"), _pair_code("A\tG")])


def signs(variants: pa.Table, same: pa.Table) -> Integers:
    """Row by row, 1 if two listings of a variant have one effect allele, and −1 if not."""
    effect, their_effect, their_other = (
        pc.utf8_upper(alleles)
        for alleles in (variants["effect_allele"], same["effect_allele"], same["other_allele"])
    )
    bases = pa.array(_OTHER_STRAND)
    turned = pa.array(_OTHER_STRAND.values()).take(pc.index_in(effect, bases))
    on_their_strand = pc.if_else(
        pc.or_(pc.equal(effect, their_effect), pc.equal(effect, their_other)), effect, turned
    )
    return np.where(pc.equal(on_their_strand, their_effect).to_numpy(), 1, -1)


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
