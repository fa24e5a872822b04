"""Samples with nearly no calls. Filled in with means, they would add noise and lower every r²."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from hdherit.arrays import Booleans
from hdherit.inputs.genotypes.genome import GenotypeFiles
from hdherit.inputs.genotypes.markers import FileMarkers, thinned

_MARKERS = 100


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
