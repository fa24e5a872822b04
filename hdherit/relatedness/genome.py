"""SNPs spread over the genotypes, in two halves that share little or no LD.

Whatever the halves agree on is kinship or ancestry. What one alone shows is local LD, or chance.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.inputs.genotypes.interface import Genotypes, Markers
from hdherit.model.filters import filter_variants

KINSHIP_MARKERS = 30_000
# A larger cohort is checked on fewer SNPs, with no matrix of its samples.
SNPS_FOR_A_LARGE_COHORT = 2_400
# A kinship from less would be largely local LD, and take cis signal with it.
FEWEST_TO_CORRECT, FEWEST_CHROMOSOMES = 2_000, 4
# With fewer, two strangers can have the same genotypes.
FEWEST_TO_CHECK = 500
_MAF, _MISSING = 0.01, 0.1
# Between the halves of one chromosome: the reach of the longest LD in people, and that of a cis effect.
_GAP, _LEAST_GAP = 4_000_000, 1_000_000
# In a part of the genome, more SNPs than this only repeat each other.
_MOST_IN_A_PART, _CLOSEST = 10_000, 5_000
# In less than this, haplotypes from distant ancestors can span both halves. Their mean r² is then about
# 1/(4Nc), here for N = 10,000 people and 1 cM a Mb, at a distance of half the length.
_LONGEST_HAPLOTYPE, _R2_TIMES_LENGTH = 20_000_000, 5_000
_IN_A_SHORT_FILE = 600
_NEIGHBOURS, _SAMPLES_FOR_LD = 100, 2_000
_PILOT = 200
_MOST_SKIPPED = 20


class Extent(Enum):
    WHOLE = auto()  # enough for a kinship
    PART = auto()  # enough to correct for ancestry, and to notice relatives
    REGION = auto()  # enough for ancestry alone: whatever else its halves share may be LD


@dataclass(frozen=True)
class MarkerGenome:
    sections: tuple[Markers, Markers, Markers]  # the two halves, and the gap between them
    extent: Extent
    ld_between_halves: float = 0.0  # the mean r² that unrelated people may have

    def __len__(self) -> int:
        return sum(map(len, self.sections))

    def standardized(self, section: int) -> Iterator[Floats]:
        """Blocks of common, well-called SNPs × samples."""
        return (snps for snps, _ in self.standardized_with_places(section))

    def standardized_with_places(self, section: int) -> Iterator[tuple[Floats, Booleans]]:
        """With each block, which of the markers read for it were kept."""
        for block in self.sections[section].blocks():
            filtered = filter_variants(block, _MAF, _MISSING)
            snps = np.divide(filtered.centred, filtered.sd[:, None], out=filtered.centred)
            if self.extent is not Extent.WHOLE:
                snps /= np.sqrt(_ld_scores(snps))[:, None]  # so that no block of LD leads
            yield snps, filtered.kept


def thin_genome(genotypes: Genotypes, count: int, thinning: int = 1) -> MarkerGenome | None:
    """At most about `count` usable SNPs; None if the genotypes are too short to have two halves.

    In a part of the genome, they are `thinning` times as far apart as they need be.
    """
    markers = genotypes.markers(KINSHIP_MARKERS)
    if not len(markers):
        return None
    by_chromosome, length = np.bincount(markers.chrom_codes), _length(markers)
    is_spread = len(by_chromosome) >= FEWEST_CHROMOSOMES and 2 * by_chromosome.max() <= len(markers)
    gap = min(_GAP, length // 3)
    if not is_spread and gap < _LEAST_GAP:
        return None
    extent = Extent.PART if is_spread or gap == _GAP else Extent.REGION
    if is_spread and len(markers) >= FEWEST_TO_CORRECT:
        extent = Extent.WHOLE
    elif not is_spread:
        count = min(count, _MOST_IN_A_PART, length // (thinning * _CLOSEST))
    markers = genotypes.markers(count * _markers_per_usable_one(genotypes))
    ld = 0.0 if is_spread or length >= _LONGEST_HAPLOTYPE else _R2_TIMES_LENGTH / length
    return MarkerGenome(_sections(markers, 0 if is_spread else gap), extent, ld)


def short_genome(genotypes: Genotypes) -> MarkerGenome:
    """For genotypes that are too short to have two halves: all the SNPs are in the first."""
    markers = genotypes.markers(_IN_A_SHORT_FILE * _markers_per_usable_one(genotypes))
    none = markers.subset(np.arange(0))
    return MarkerGenome((markers, none, none), Extent.REGION)


def _length(markers: Markers) -> int:
    on_each = np.split(markers.positions, np.flatnonzero(np.diff(markers.chrom_codes)) + 1)
    return sum(int(np.ptp(positions)) for positions in on_each)


def _markers_per_usable_one(genotypes: Genotypes) -> int:
    """Most variants in unfiltered sequence data are rare."""
    pilot = genotypes.markers(_PILOT)
    usable = sum(len(filter_variants(block, _MAF, _MISSING).sd) for block in pilot.blocks())
    return min(round(len(pilot) / max(usable, 1)), _MOST_SKIPPED)


def _sections(markers: Markers, gap: int) -> tuple[Markers, Markers, Markers]:
    """Without a gap, the cut is between two chromosomes."""
    codes, cut, every = markers.chrom_codes, len(markers) // 2, np.arange(len(markers))
    between = (codes == codes[cut]) & (np.abs(markers.positions - markers.positions[cut]) < gap / 2)
    if not gap:
        starts = np.flatnonzero(np.diff(codes)) + 1
        cut = int(starts[np.abs(starts - cut).argmin()])
    first, second = ~between & (every < cut), ~between & (every >= cut)
    return markers.subset(every[first]), markers.subset(every[second]), markers.subset(every[between])


def _ld_scores(snps: Floats) -> Floats:
    """For each standardized SNP, the sum of its r² with itself and its neighbours, less what chance gives."""
    snps = np.ascontiguousarray(snps[:, :: -(-snps.shape[1] // _SAMPLES_FOR_LD)])
    scores, freedom = np.zeros(len(snps)), max(snps.shape[1] - 1, 1)
    for start in range(0, len(snps), _NEIGHBOURS):
        middle, stop = start + _NEIGHBOURS, start + 2 * _NEIGHBOURS
        squares = np.square(snps[start:middle] @ snps[start:stop].T / freedom) - 1 / freedom
        scores[start:middle] += squares.sum(axis=1)
        scores[middle:stop] += squares[:, _NEIGHBOURS:].sum(axis=0)
    return np.maximum(scores, 1.0)
