"""Keeps a covariate that was found in the expression from taking a window's own signal with it.

A SNP that moves many genes (a trans hotspot) makes a factor of its own. Adjusting for that factor would
remove the SNP from its window. So the factors are scanned against the genome, and a SNP's effect is taken
out of the factor that it has. If what is left is the expression of a gene beside the SNP, the factor goes.
A small study cannot always tell. So the nearest misses are kept as suspects, for the genes beside them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtri

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.chromosomes import plain_chromosome
from hdherit.inputs.gene_map import GeneMap, Scanner, centre, chi_squared
from hdherit.inputs.genotypes.catalogue import Chromosome
from hdherit.inputs.preparation.scores import evenly, informative, normal_scores, residuals, unit_residuals
from hdherit.inputs.study import HOTSPOT_REACH, Suspect
from hdherit.model.adjustment import covariate_basis
from hdherit.model.nuisances import SharedSnp

_VARIANTS_SCANNED, _VARIANTS_NEARBY = 400_000, 5000
# A false hotspot would leave a part of a real factor in every gene, as an effect of that SNP.
_FALSE_ALARMS = 1e-3
# A false candidate does no harm, since nothing is taken from the level but what the genes' slopes show.
_FALSE_CANDIDATES = 20
# Shares of the threshold: for a closer look, since a scanned SNP may only tag another, and for a suspect.
_WORTH_A_LOOK, _SUSPICIOUS = 2 / 3, 1 / 2
# A suspect's variance, over what is left of it. Beyond the second, too little is left to measure a slope.
_NOTICEABLE, _HOPELESS = 1.1, 10
# As in a window by default. Fewer copies could not reach the threshold by their ranks.
_RAREST, _FEWEST_COPIES = 0.01, 5
_MOST_REGIONS, _MOST_SNPS_IN_ONE = 20, 3
_BEYOND_CHANCE = 3  # z of a factor that has a part in a hotspot
_OF_THE_NEXT = 0.75  # what a factor leaves of the gene that it is, over what it leaves of any other
_MEDIAN_CHI_SQUARED = 0.455
_OF_ANCESTRY = 3  # times that median

_Scanned = tuple[Chromosome, Booleans]  # with the samples that have one copy of it


@dataclass(frozen=True)
class Hotspot:
    chrom: str
    position: int
    factor_dropped: bool


@dataclass(frozen=True)
class Guard:
    gene_map: GeneMap
    samples: Sequence[int]
    panel: Integers  # genes that stand for the table
    read: Callable[[Integers], Floats]  # the values of any genes
    _near_misses: list[tuple[Chromosome, int, float]] = field(default_factory=list)  # each with its doubt

    def protect(self, factors: Floats, covariates: Floats) -> tuple[Floats, list[Hotspot]]:
        """Samples × factors without the SNPs' effects, and where those SNPs are."""
        basis, scanner = covariate_basis(covariates), self._scanner()
        found: list[Hotspot] = []
        rows = unit_residuals(factors.T, basis)
        for (chrom, males), peak, test in _regions(self._chromosomes(), scanner, rows, basis, _FALSE_ALARMS):
            if test is None:
                self._near_misses.append((chrom, peak, 0))
                continue
            variants = _around(chrom, peak)
            for _ in range(_MOST_SNPS_IN_ONE):
                if not len(rows):
                    break
                scanned, z = _scan(scanner, _ranked(scanner, rows, basis, males), chrom, variants)
                best = scanned[(strengths := test.strengths(z)).argmax()]
                if strengths.max() < 1:
                    self._near_misses.append((chrom, int(best), 0))
                    break
                before, rows = len(rows), self._without(chrom, best, rows, _with_sex(basis, males))
                found.append(Hotspot(chrom.name, int(chrom.positions[best]), len(rows) < before))
        return rows.T if found else factors, found

    def candidates(self, factors: Floats, covariates: Floats) -> tuple[Floats, list[Hotspot]]:
        """SNPs × samples: the calls of those that may move any of the factors, and where they are."""
        basis, scanner = covariate_basis(covariates), self._scanner()
        rows, snps = np.linalg.qr(residuals(factors.T, basis).T)[0].T, np.empty((0, len(basis)))
        found: list[Hotspot] = []
        regions = _regions(self._chromosomes(), scanner, rows, basis, _FALSE_CANDIDATES)
        for (chrom, males), peak, test in regions:
            if test is None:
                continue
            for _ in range(_MOST_SNPS_IN_ONE):
                scanned, z = _scan(scanner, _ranked(scanner, rows, basis, males), chrom, _around(chrom, peak))
                if (strengths := test.strengths(z)).max() < 1:
                    break
                best = scanned[strengths.argmax()]
                found.append(Hotspot(chrom.name, int(chrom.positions[best]), factor_dropped=False))
                centre(calls := self.gene_map.calls(chrom, np.array([best]), self.samples))
                snps = np.concatenate([snps, unit_residuals(calls, _with_sex(basis, males))])
                rows = unit_residuals(rows, covariate_basis(snps.T))
        return snps, found

    def following_ancestry(self, factors: Floats) -> Floats:
        """Samples × the combinations of these orthonormal factors that correlate with SNPs everywhere."""
        scanner, autosomes = self._scanner(), self.gene_map.genome.autosomes()
        rows, total = scanner.unit_rows(factors.T), sum(len(chrom.positions) for chrom in autosomes)
        z = np.empty((0, len(rows)))
        for chrom in autosomes:
            variants = evenly(len(chrom.positions), len(chrom.positions) * _VARIANTS_NEARBY // total)
            z = np.concatenate([z, _scan(scanner, rows, chrom, variants)[1]])
        if not len(z):
            return factors[:, :0]
        axes = np.linalg.eigh(z.T @ z)[1]
        return np.asarray(factors @ axes[:, _inflations(z @ axes) > _OF_ANCESTRY])

    def find(self, place: Hotspot) -> tuple[Chromosome, int]:
        chrom = self.gene_map.genome.catalogue.chromosomes[plain_chromosome(place.chrom)]
        return chrom, int(chrom.positions.searchsorted(place.position))

    def note_doubt(self, place: Hotspot, doubt: float) -> None:
        """Makes a suspect of a SNP whose targets cannot be told for sure."""
        self._near_misses.insert(0, (*self.find(place), doubt))

    def suspects(self, given: Floats, covariates: Floats, keep_all: bool) -> list[Suspect]:
        """The near misses so far, or those of which `covariates` take more than the `given` among them."""
        found, bases = [], [covariate_basis(each) for each in (given, covariates)]
        for chrom, variant, doubt in self._near_misses:
            centre(calls := self.gene_map.calls(chrom, np.array([variant]), self.samples))
            before, after = (np.sum(residuals(calls, b) ** 2) / (len(b) - b.shape[1]) for b in bases)
            if (is_taken := _NOTICEABLE * after < before < _HOPELESS * after) or keep_all or doubt:
                snp = SharedSnp(calls[0], float(before / after - 1) if is_taken else 0.0, doubt)
                found.append(Suspect(plain_chromosome(chrom.name), int(chrom.positions[variant]), snp))
        return found

    def _scanner(self) -> Scanner:
        return Scanner(
            self.gene_map.genome, self.samples, max(_RAREST, _FEWEST_COPIES / 2 / len(self.samples))
        )

    def _chromosomes(self) -> list[_Scanned]:
        genome, nobody = self.gene_map.genome, np.zeros(len(self.samples), dtype=bool)
        found = [(chrom, nobody) for chrom in genome.autosomes()]
        return found + [(x, self.gene_map.males(x, self.samples)) for x in genome.x_chromosomes()]

    def _without(self, chrom: Chromosome, variant: int, rows: Floats, basis: Floats) -> Floats:
        """Turns the factors so that one has all of the SNP's effect, and takes that out of it."""
        centre(calls := self.gene_map.calls(chrom, np.array([variant]), self.samples))
        snp = unit_residuals(calls, basis)[0]
        loadings = rows @ snp
        main = int(np.abs(loadings).argmax())
        standard_error = np.sqrt(max(1 - loadings @ loadings, 0) / len(snp))
        least = min(_BEYOND_CHANCE * standard_error, abs(loadings[main]))
        factor = np.where(np.abs(loadings) >= least, loadings, 0) @ rows
        factor /= np.linalg.norm(factor)
        others = unit_residuals(np.delete(rows, main, axis=0), factor[:, None])
        rest = covariate_basis(np.column_stack([basis[:, 1:], others.T, snp]))
        if self._is_a_neighbour(unit_residuals(factor[None], rest)[0], chrom, variant, rest):
            return others
        return np.insert(others, main, unit_residuals(factor[None], snp[:, None]), axis=0)

    def _is_a_neighbour(self, factor: Floats, chrom: Chromosome, variant: int, basis: Floats) -> bool:
        """Whether the factor is clearly most like a gene beside the SNP, which would lose its noise to it."""
        near = self.gene_map.near(chrom, int(chrom.positions[variant]), HOTSPOT_REACH)
        likeness = []
        for genes in (near[evenly(len(near), len(self.panel))], np.setdiff1d(self.panel, near)):
            values = self.read(genes)
            scores = unit_residuals(normal_scores(values[informative(values)]), basis)
            likeness.append(np.abs(scores @ factor).max(initial=0))
        return bool(1 - likeness[0] ** 2 < _OF_THE_NEXT * (1 - likeness[1] ** 2))


@dataclass(frozen=True)
class _Test:
    """Of a SNP against all the factors together, and against each alone."""

    level: float  # for one SNP
    inflation: float = 1.0

    def strengths(self, z: Floats, joint: Floats | None = None) -> Floats:
        """For SNPs × factors: 1 or more where significant."""
        k, level = z.shape[1], self.level
        together = np.sum((z if joint is None else joint) ** 2, axis=1) / chdtri(k, level)
        return np.asarray(np.maximum(together, (z**2).max(axis=1) / chdtri(1, level / k)) / self.inflation)


def _regions(
    chromosomes: Sequence[_Scanned], scanner: Scanner, rows: Floats, basis: Floats, false_alarms: float
) -> Iterator[tuple[_Scanned, int, _Test | None]]:
    """The peaks of a thinned scan, the strongest first. Those near to significance come with a test."""
    total, found = sum(len(chrom.positions) for chrom, _ in chromosomes), []
    together = _ranked(scanner, rows, basis, np.zeros(len(basis), dtype=bool))
    for chrom, males in chromosomes:
        scores = _ranked(scanner, rows, basis, males) if males.any() else together
        count = len(chrom.positions) * scanner.budget(_VARIANTS_SCANNED) // total
        found.append(_scan(scanner, scores, chrom, evenly(len(chrom.positions), count)))
    if not sum(len(variants) for variants, _ in found):
        return
    codes = np.repeat(np.arange(len(found)), [len(variants) for variants, _ in found])
    positions = np.concatenate(
        [chrom.positions[at] for (chrom, _), (at, _) in zip(chromosomes, found, strict=True)]
    )
    variants, z = (np.concatenate(each) for each in zip(*found, strict=True))
    # A factor that follows ancestry or families correlates with SNPs everywhere (genomic control).
    axes = np.linalg.eigh(z.T @ z)[1]
    test = _Test(false_alarms / max(total, _VARIANTS_NEARBY))
    raw, strengths = test.strengths(z), test.strengths(_deflated(z), _deflated(z @ axes))
    for _ in range(_MOST_REGIONS):
        best = int(strengths.argmax())
        if strengths[best] < _SUSPICIOUS:
            return
        inflation = max(float(raw[best] / strengths[best]), 1)
        closer = _Test(test.level, inflation) if strengths[best] >= _WORTH_A_LOOK else None
        yield chromosomes[codes[best]], int(variants[best]), closer
        strengths[(codes == codes[best]) & (np.abs(positions - positions[best]) <= HOTSPOT_REACH)] = 0


def _around(chrom: Chromosome, peak: int) -> Integers:
    position = chrom.positions[peak]
    first, stop = chrom.positions.searchsorted([position - HOTSPOT_REACH, position + HOTSPOT_REACH])
    nearest = np.argsort(np.abs(chrom.positions[first:stop] - position), kind="stable")
    return np.asarray(first + np.sort(nearest[:_VARIANTS_NEARBY]))


def _deflated(z: Floats) -> Floats:
    return np.asarray(z / np.sqrt(np.maximum(_inflations(z), 1)))


def _inflations(z: Floats) -> Floats:
    return np.asarray(np.median(z[evenly(len(z), 20_000)] ** 2, axis=0) / _MEDIAN_CHI_SQUARED)


def _ranked(scanner: Scanner, rows: Floats, basis: Floats, males: Booleans) -> Floats:
    """By rank, since a factor that is one outlying sample would fit whichever SNP singles it out.

    On X each sex is ranked on its own, since the calls differ by sex in variance, and in some files in mean.
    """
    scores, basis = np.empty_like(rows), _with_sex(basis, males)
    rows = unit_residuals(rows, basis) if males.any() else rows
    for sex in (males, ~males):
        if sex.any():
            scores[:, sex] = normal_scores(rows[:, sex])
    return scanner.unit_rows(unit_residuals(scores, basis))


def _with_sex(basis: Floats, males: Booleans) -> Floats:
    return covariate_basis(np.column_stack([basis[:, 1:], males])) if males.any() else basis


def _scan(scanner: Scanner, scores: Floats, chrom: Chromosome, variants: Integers) -> tuple[Integers, Floats]:
    """The common ones among the variants, and their z against each factor."""
    blocks = [(block, snps @ scores.T) for block, snps in scanner.snps(chrom, variants)]
    scanned = np.concatenate([variants[:0], *(block for block, _ in blocks)])
    r = np.concatenate([np.empty((0, len(scores))), *(own for _, own in blocks)])
    return scanned, np.sign(r) * np.sqrt(chi_squared(r**2, scores.shape[1] - 2))
