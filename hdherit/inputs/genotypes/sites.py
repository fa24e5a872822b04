"""What every genotype format provides. A record is a variant's number in its file, from 0.

A site with several alternative alleles is one variant for each, as after `bcftools norm -m-`.
Their effects may differ even in sign, so that their sum can explain nothing.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.inputs.samples import SampleId


class Site(NamedTuple):
    chrom: str
    position: int
    id: str
    counted_allele: str
    other_allele: str


@dataclass(frozen=True)
class Sites:
    """Consecutive records, by column. Text becomes Python strings only when it is asked for."""

    chrom_names: Sequence[str]
    chrom_codes: Integers
    positions: Integers
    ids: Sequence[str]
    counted_alleles: Sequence[str]
    other_alleles: Sequence[str]

    @classmethod
    def of(cls, sites: Sequence[Site]) -> "Sites":
        chroms, positions, ids, counted, other = zip(*sites, strict=True)
        codes = {name: code for code, name in enumerate(dict.fromkeys(chroms))}
        return cls(
            list(codes), np.array([codes[c] for c in chroms]), np.array(positions), ids, counted, other
        )

    def __len__(self) -> int:
        return len(self.positions)

    def site(self, i: int) -> Site:
        chrom = self.chrom_names[self.chrom_codes[i]]
        return Site(
            chrom, int(self.positions[i]), self.ids[i], self.counted_alleles[i], self.other_alleles[i]
        )


class RecordReader(Protocol):
    def read(self, records: Integers, may_be_haploid: bool = False) -> Floats:
        """A new records × samples array of allele counts, NaN where missing. `records` increase."""

    def close(self) -> None: ...


class GenotypeFile(Protocol):
    """Picklable, and holds no open file."""

    name: str  # for messages
    paths: Sequence[Path]
    samples: Sequence[SampleId]
    sexes: Sequence[str]  # as the file writes them; empty if it has none

    @property
    def call_fields(self) -> Collection[str]:
        """In a VCF whose sites have been listed, the fields that the calls come from."""

    def all_sites(self) -> Iterator[Sites]:
        """Every record. This pass checks the file, and comes before any other use."""

    def sites(self, records: Integers) -> list[Site]:
        """Those of increasing records."""

    def open(self, samples: Integers) -> RecordReader:
        """A reader of these increasing samples."""


def pick_sites(batches: Iterable[Sites], records: Integers) -> list[Site]:
    found: list[Site] = []
    first = 0
    for batch in batches:
        inside = records[len(found) : np.searchsorted(records, first + len(batch))]
        found.extend(map(batch.site, (inside - first).tolist()))
        first += len(batch)
        if len(found) == len(records):
            break
    return found


class SplitAlleles:
    """Turns a file's entries, which may each list several alleles, into records of one allele, and back."""

    def __init__(self) -> None:
        # Of each allele after a site's first alternative: its record, and its number at the site.
        self._further = self._numbers = np.empty(0, dtype=np.int64)

    def __bool__(self) -> bool:
        return bool(len(self._further))

    def split(self, entries: Iterable[Sites]) -> Iterator[Sites]:
        """The pass over the whole file, which comes before any other use."""
        further, numbers, first = [self._further[:0]], [self._numbers[:0]], 0
        for batch in entries:
            if "," in "".join(listed := list(batch.counted_alleles)):
                batch, number = _one_allele_each(batch, listed)
                further.append(first + np.flatnonzero(number > 1))
                numbers.append(number[number > 1])
            first += len(batch)
            yield batch
        self._further, self._numbers = np.concatenate(further), np.concatenate(numbers)

    def locate(self, records: Integers) -> tuple[Integers, Integers]:
        """Each record's entry in the file, and its allele's number there: 1 for the first alternative."""
        if not self:
            return records, np.ones_like(records)
        before = np.searchsorted(self._further, records, side="right")
        is_further = self._further[before - 1] == records
        return records - before, np.where(is_further, self._numbers[before - 1], 1)

    def sites(self, records: Integers, read_entries: Callable[[Integers], list[Site]]) -> list[Site]:
        entries, numbers = self.locate(records)
        distinct, places = np.unique(entries, return_inverse=True)
        found = read_entries(distinct)
        return [
            found[place]._replace(counted_allele=found[place].counted_allele.split(",")[number - 1])
            for place, number in zip(places.tolist(), numbers.tolist(), strict=True)
        ]

    def allele_offsets(self, n_entries: int) -> Integers:
        """The number of alleles, the reference included, before each entry and after the last."""
        extra = np.bincount(self.locate(self._further)[0], minlength=n_entries)
        return np.append(0, np.cumsum(2 + extra))


def _one_allele_each(batch: Sites, listed: list[str]) -> tuple[Sites, Integers]:
    counts = np.array([alleles.count(",") + 1 for alleles in listed])
    entries = np.repeat(np.arange(len(batch)), counts)
    ids, others = (
        np.array(list(column), dtype=object)[entries].tolist() for column in (batch.ids, batch.other_alleles)
    )
    alleles = ",".join(listed).split(",")
    split = Sites(
        batch.chrom_names, batch.chrom_codes[entries], batch.positions[entries], ids, alleles, others
    )
    return split, 1 + np.arange(len(entries)) - (np.cumsum(counts) - counts)[entries]
