"""Each probed gene's best SNP, from a dense scan beside the gene and a thin one far around it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.gene_map import GeneMap, Scanner, chi_squared
from hdherit.inputs.genotypes.catalogue import Chromosome
from hdherit.inputs.preparation.scores import evenly

NEAR = 50_000  # most eQTLs are this near to their gene
FAR = 3_000_000  # as far as builds differ
_NEAR_VARIANTS, _NEAR_ONE_GENE = 150_000, 200
_FAR_VARIANTS, _FAR_SPACING = 40_000, 4000
# χ² of a lead, of one that is not near its gene, and of a sign that a gene is heritable at all.
_LEAD, _FAR_LEAD, _SIGN = 25, 30, 20
# A smaller shift leaves a gene's eQTLs well inside the usual window.
_SHIFTS = np.array([shift for shift in range(-FAR, FAR + 1, 10_000) if abs(shift) >= 4 * NEAR])
_TIMES_AS_MANY = 4  # as beside their genes
_LEAST_SHARE = 0.4  # of the leads; in real data with one build, about 80% are near their gene
_BY_CHANCE, _AS_LIKELY_IN_PLACE = 1e-3, 1e-2
# Causal SNPs that are merely anywhere within this distance must not pass for a shift.
_ANYWHERE = 1_000_000


@dataclass(frozen=True)
class BestSnps:
    """By gene."""

    chromosomes: Sequence[Chromosome]
    codes: Integers  # the place of the gene's chromosome among those
    variants: Integers
    chi2: Floats
    offsets: Integers  # 2 × genes: the SNP's position less the gene's end, and less its start

    @property
    def is_near(self) -> Booleans:
        return lies_at(self.offsets, 0)

    @property
    def is_lead(self) -> Booleans:
        return np.asarray(self.chi2 > np.where(self.is_near, _LEAD, _FAR_LEAD))

    @property
    def shows_signs(self) -> Booleans:
        return np.asarray(self.chi2 > np.where(self.is_near, _SIGN, _FAR_LEAD))


def lies_at(offsets: Integers, shift: int | Integers) -> Booleans:
    """Whether each SNP would be near its gene, if the gene were moved by `shift`."""
    return np.asarray((offsets[0] - NEAR <= shift) & (shift <= offsets[1] + NEAR))


def best_snps(
    gene_map: GeneMap,
    probed: Sequence[tuple[Chromosome, Integers]],
    residuals: Floats,
    samples: Sequence[int],
) -> BestSnps:
    """`residuals` has a row for each probed gene, in their order."""
    scanner = Scanner(gene_map.genome, samples)
    traits, n_genes = scanner.unit_rows(residuals), len(residuals)
    for_one = min(max(scanner.budget(_NEAR_VARIANTS) // n_genes, 1), _NEAR_ONE_GENE)
    codes = np.repeat(np.arange(len(probed)), [len(genes) for _, genes in probed])
    variants, chi2 = np.zeros(n_genes, dtype=np.int64), np.zeros(n_genes)
    offsets = np.zeros((2, n_genes), dtype=np.int64)
    for code, (chrom, genes) in enumerate(probed):
        own, ends = codes == code, gene_map.ends(genes)
        far = _thinned_around(chrom.positions, ends, scanner.budget(_FAR_VARIANTS) * len(genes) // n_genes)
        near_best, near_r2 = _best(
            scanner, chrom, _beside(chrom.positions, ends, for_one), ends, NEAR, traits[own]
        )
        far_best, far_r2 = _best(scanner, chrom, far, ends, FAR, traits[own])
        near_chi2, far_chi2 = chi_squared(np.array([near_r2, far_r2]), len(scanner.places) - 2)
        is_far = far_chi2 > np.maximum(near_chi2, _FAR_LEAD)
        variants[own] = np.where(is_far, far_best, near_best)
        chi2[own] = np.where(is_far, far_chi2, near_chi2)
        offsets[:, own] = chrom.positions[variants[own]] - ends[::-1]
    return BestSnps([chrom for chrom, _ in probed], codes, variants, chi2, offsets)


def _beside(positions: Integers, ends: Integers, count: int) -> Integers:
    """About `count` variants for each gene. Neighbours take the same ones where they can."""
    wanted = np.zeros(len(positions), dtype=bool)
    for first, stop in positions.searchsorted([ends[0] - NEAR, ends[1] + NEAR]).T.tolist():
        step = 1 << max((stop - first - 1) // count, 0).bit_length()
        wanted[-(-first // step) * step : stop : step] = True
    return np.flatnonzero(wanted)


def _thinned_around(positions: Integers, ends: Integers, count: int) -> Integers:
    spaced = np.flatnonzero(np.diff(positions // _FAR_SPACING, prepend=-1))
    opened = np.sort(ends[0] - FAR).searchsorted(positions[spaced])
    in_reach = spaced[opened > np.sort(ends[1] + FAR).searchsorted(positions[spaced])]
    return np.asarray(in_reach[evenly(len(in_reach), count)])


def _best(
    scanner: Scanner, chrom: Chromosome, variants: Integers, ends: Integers, reach: int, traits: Floats
) -> tuple[Integers, Floats]:
    """For each gene, the best of these variants within reach, and its r²."""
    best, highest = np.zeros(len(traits), dtype=np.int64), np.zeros(len(traits))
    lefts, rights = ends[0] - reach, ends[1] + reach
    for block, snps in scanner.snps(chrom, variants):
        positions = chrom.positions[block]
        genes = np.flatnonzero((lefts <= positions[-1]) & (positions[0] <= rights))
        # Rounded, so that the first of SNPs in perfect LD wins on any machine.
        r2 = np.round((traits[genes] @ snps.T) ** 2, 10)
        r2[(positions < lefts[genes, None]) | (positions > rights[genes, None])] = 0
        better = r2.max(axis=1) > highest[genes]
        best[genes[better]], highest[genes[better]] = block[r2[better].argmax(axis=1)], r2[better].max(axis=1)
    return best, highest


# Positions from another genome build: neighbouring genes have their best SNPs a like distance away.
@dataclass(frozen=True)
class Shift:
    distance: int  # from the genes to their SNPs
    n_shifted: int
    n_in_place: int
    n_leads: int


def find_shift(offsets: Integers) -> Shift | None:
    """From the offsets of independent leads."""
    counts = lies_at(offsets, _SHIFTS[:, None]).sum(axis=1)
    fitting = _SHIFTS[counts == counts.max()]
    distance = int(fitting[len(fitting) // 2])
    there, here = lies_at(offsets, distance), lies_at(offsets, 0)
    # A lead of a long gene may fit both.
    n_there, n_here = int(np.sum(there & ~here)), int(np.sum(here & ~there))
    if n_there < max(_LEAST_SHARE * len(there), _TIMES_AS_MANY * n_here, 1):
        return None
    chance = min(float(np.mean(offsets[1] - offsets[0] + 2 * NEAR)) / (2 * _ANYWHERE), 1)
    against_anywhere = bdtrc(n_there - 1, len(there), chance) * _ANYWHERE / NEAR
    against_in_place = bdtrc(n_there - 1, n_there + n_here, 0.5)
    if against_anywhere > _BY_CHANCE or against_in_place > _AS_LIKELY_IN_PLACE:
        return None
    return Shift(distance, int(there.sum()), int(here.sum()), len(there))
