"""Variants spread evenly over the autosomes, for what is measured on the whole genome.

They also show the samples with nearly no calls, which would add noise and lower every r².
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.genotypes.catalogue import Chromosome
from hdherit.inputs.genotypes.genome import GenotypeFiles
from hdherit.inputs.genotypes.records import records_at
from hdherit.inputs.preparation.scores import evenly

_CALLS_IN_A_BLOCK = 2**22
_MARKERS = 100


@dataclass(frozen=True)
class FileMarkers:
    chromosomes: Sequence[str]
    chrom_codes: Integers
    positions: Integers
    records: Integers
    genome: GenotypeFiles
    samples: Sequence[int]

    def __len__(self) -> int:
        return len(self.positions)

    def blocks(self, size: int | None = None) -> Iterator[Floats]:
        size = size or max(_CALLS_IN_A_BLOCK // len(self.samples), 1)
        with closing(self.genome.open(self.samples)) as reader:
            for start in range(0, len(self), size):
                yield reader.read(self.records[start : start + size])

    def subset(self, indices: Integers) -> "FileMarkers":
        return replace(
            self,
            chrom_codes=self.chrom_codes[indices],
            positions=self.positions[indices],
            records=self.records[indices],
        )


def thinned(
    genome: GenotypeFiles, chromosomes: Sequence[Chromosome], samples: Sequence[int], count: int
) -> FileMarkers:
    """The middle variant of each of `count` equal runs, with the chromosomes end to end."""
    starts = np.cumsum([0, *(len(chrom.positions) for chrom in chromosomes)])
    chosen = evenly(int(starts[-1]), count)
    cuts = np.searchsorted(chosen, starts)
    names: list[str] = []
    codes, positions, records = np.empty((3, len(chosen)), dtype=np.int64)
    for index in np.flatnonzero(np.diff(cuts)).tolist():
        chrom, part = chromosomes[index], slice(cuts[index], cuts[index + 1])
        own = chosen[part] - starts[index]
        codes[part], positions[part] = len(names), chrom.positions[own]
        records[part] = records_at(chrom.records, own)
        names.append(chrom.name)
    return FileMarkers(names, codes, positions, records, genome, samples)


def called_samples(genome: GenotypeFiles, samples: Iterable[int]) -> set[int]:
    """Those that, on some autosome, have at least half as many calls as the median sample.

    One autosome nearly always settles it for all, and the answer does not depend on which comes first,
    and so not on --chr.
    """
    ordered = sorted(samples)
    called = np.zeros(len(ordered), dtype=bool)
    for markers in _by_autosome(genome, ordered):
        called |= _enough_calls(markers)
        if called.all():
            break
    return {sample for sample, kept in zip(ordered, called, strict=True) if kept}


def _by_autosome(genome: GenotypeFiles, samples: Sequence[int]) -> Iterator[FileMarkers]:
    genome.read_requested()
    seen = set()
    for autosomes in (genome.listed_autosomes, genome.autosomes):
        for chrom in autosomes():
            if len(chrom.positions) >= _MARKERS and chrom.name not in seen:
                seen.add(chrom.name)
                yield thinned(genome, [chrom], samples, _MARKERS)
    if not seen:  # short scaffolds count as one
        yield thinned(genome, genome.autosomes(), samples, _MARKERS)


def _enough_calls(markers: FileMarkers) -> Booleans:
    calls = np.zeros(len(markers.samples))
    everyone = np.ones(len(calls), dtype=bool)
    if len(markers) < _MARKERS:  # too few to judge by
        return everyone
    for block in markers.blocks(_MARKERS // 10):
        calls += (~np.isnan(block)).sum(axis=0)
        if 2 * calls.min() >= _MARKERS:
            return everyone
    enough: Booleans = 2 * calls >= np.median(calls)
    return enough
