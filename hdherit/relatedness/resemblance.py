"""What the traits show of relatives and ancestry that a part of the genome cannot correct for.

In a short file, relatives look like strangers who share a haplotype. But strangers are only as alike in a
trait as the file's SNPs make them, while relatives share the rest of the genome and their home too.

In a colony or a cross, relatives and strangers alike share a few haplotypes, so the closest pairs tell
little. But a background shows in the SNPs beyond a gene's window as it does in those within.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import pinvh
from scipy.special import chdtri, ndtri

from hdherit.arrays import Floats, Integers
from hdherit.inputs.genotypes.interface import Genotypes, Markers
from hdherit.inputs.preparation.scores import evenly, informative, normal_scores, some_samples, unit_residuals
from hdherit.inputs.study import Genes
from hdherit.model.adjustment import covariate_basis
from hdherit.model.filters import filter_variants
from hdherit.relatedness.families import adjusted_section
from hdherit.relatedness.genome import KINSHIP_MARKERS, MarkerGenome
from hdherit.relatedness.kernels import BY_CHANCE, USUAL_FLANK, HalvesBySnp, Sharing

_TRAITS, _PEOPLE = 200, 1000
_MAF, _MISSING = 0.01, 0.1
# Thinned SNPs show only a part of what all the file's variants explain.
_UNTAGGED = 1.5
_TAGS = 4  # neighbours, of which any may tag a variant
_QTL, _MOST_QTLS = 25, 2  # χ², and how many are removed from a trait
_COLLINEAR = 1e-4


def some_traits(values: Floats, covariates: Floats) -> tuple[Integers, Floats]:
    """Their rows, and their normal scores after the covariates, with a length of 1."""
    rows = evenly(len(values), _TRAITS)
    rows = rows[informative(values[rows])]
    return rows, unit_residuals(normal_scores(values[rows]), covariate_basis(covariates))


def independent_traits(traits: Floats) -> float:
    """How many these amount to. Chance adds 1/n to each squared correlation."""
    count, n = traits.shape
    return float(count / max(np.sum((traits @ traits.T) ** 2) / max(count, 1) - (count - 1) / n, 1))


@dataclass(frozen=True)
class Resemblance:
    traits: Floats  # from `some_traits`
    covariates: Floats
    kernel: HalvesBySnp
    genotypes: Genotypes

    @cached_property
    def without_qtls(self) -> "Resemblance":
        """One strong SNP may make people more alike than the file's SNPs do on average, or less.

        This takes a pass over the genotypes.
        """
        markers = self.genotypes.markers(KINSHIP_MARKERS)
        traits, basis = self.traits, covariate_basis(self.covariates)
        for _ in range(_MOST_QTLS):
            snps = _best_snps(traits, markers, basis)
            # A nonlinear scale, or dominance, is as alike in those who share the SNP.
            additive, squares = unit_residuals(snps, basis), unit_residuals(snps**2, basis)
            traits = _without(_without(traits, additive), _without(squares, additive))
        return replace(self, traits=traits)

    @cached_property
    def tagging(self) -> float:
        """The mean r² of a SNP with its best partner."""
        some = some_samples(len(self.covariates))
        snps = unit_residuals(self.kernel.snps[:, some], covariate_basis(self.covariates[some]))
        return float(np.mean(np.max(np.square(snps @ snps.T) * (1 - np.eye(len(snps))), axis=1)))

    @property
    def untyped_r2(self) -> float:
        """What variants that are not in the file may explain, if it tags them as well as it does its own.

        In a short file, the closest strangers share whole haplotypes, and so those variants too.
        """
        of_qtls = 1 - float(np.mean(np.sum(self.traits * self.without_qtls.traits, axis=1) ** 2))
        return (of_qtls + self.without_qtls._r2(self.covariates)) * (1 - self.tagging) ** _TAGS

    def of_closest_pairs(self, untyped_r2: float = 0.0) -> Sharing:
        """What the traits share between a person and the one most like them, beyond the file's SNPs.

        Its variance is that of a kinship which would move a window's estimate as far as these pairs do.
        """
        basis = covariate_basis(self.covariates)
        people, m = evenly(len(basis), _PEOPLE), len(basis) - basis.shape[1]
        closest, kinships = self.kernel.closest(self.covariates, people)
        (one, other), firsts, times = np.unique(
            np.sort([people, closest], axis=0), axis=1, return_index=True, return_counts=True
        )
        # Removing the covariates makes even strangers correlate.
        of_strangers = -np.einsum("ij,ij->i", basis[one], basis[other])
        alike = kinships[firsts] - of_strangers
        products = m * np.mean(self.traits[:, one] * self.traits[:, other], axis=0) - of_strangers
        allowed = _UNTAGGED * self._r2(self.covariates) + untyped_r2
        terms = times * alike * (products - allowed * alike) / len(people)
        error = float(np.linalg.norm(terms - times * terms.sum() / len(people)))
        return Sharing(float(terms.sum()), (0, 0), m, error)

    def follows(self, component: Floats, differentiation: float, level: float = BY_CHANCE) -> bool:
        """Whether the traits vary more along this unit vector than the file's SNPs make them.

        The causal SNPs may follow it `differentiation` times as closely as the others.
        """
        covariates = np.column_stack([self.covariates, component])
        rest = unit_residuals(self.traits, basis := covariate_basis(covariates))
        m, (eigenvalue,) = len(basis) - basis.shape[1], self.kernel.along(self.covariates, component[None])[0]
        noise = m * np.mean(rest**2, axis=0) @ component**2  # which may differ with ancestry
        expected = max(noise, 1) + _UNTAGGED * differentiation * self._r2(covariates) * eigenvalue
        count = independent_traits(rest)
        return bool(count * m * np.mean((self.traits @ component) ** 2) / expected > chdtri(count, level))

    def _r2(self, covariates: Floats) -> float:
        """The traits' mean r² from all the file's SNPs, by Haseman–Elston regression."""
        along, spread = self.kernel.along(
            covariates, unit_residuals(self.traits, covariate_basis(covariates))
        )
        return float(np.clip((along.mean() - 1) / max(spread, 1e-9), 0, 1))


def _best_snps(traits: Floats, markers: Markers, basis: Floats) -> Floats:
    """The centred calls of each trait's best SNP, or 0 if that may be chance."""
    found, highest = np.zeros_like(traits), np.full(len(traits), _QTL / len(basis))
    for block in markers.blocks():
        if len(snps := filter_variants(block, _MAF, _MISSING).centred):
            r2 = (traits @ unit_residuals(snps, basis).T) ** 2
            better = r2.max(axis=1) > highest
            found[better], highest[better] = snps[r2[better].argmax(axis=1)], r2[better].max(axis=1)
    return found


def _without(rows: Floats, others: Floats) -> Floats:
    """What each unit row of `others` leaves of its own row, with a length of 1."""
    return unit_residuals(rows - np.sum(rows * others, axis=1, keepdims=True) * others, rows[:0].T)


def far_shift(genes: Genes, covariates: Floats, genome: MarkerGenome, flank: int) -> float:
    """The traits' mean score, in null standard errors, for the SNPs beyond their windows; 0 within chance."""
    basis, flank = covariate_basis(covariates), max(flank, USUAL_FLANK)
    sections = [adjusted_section(genome, each, basis) for each in range(3) if len(genome.sections[each])]
    snps, codes, positions = map(np.concatenate, zip(*sections, strict=True))
    chroms, gram = np.array(genome.sections[0].chromosomes)[codes], np.asarray(snps @ snps.T, dtype=float)
    chosen, traits = some_traits(genes.values, covariates)
    found = []
    for gene, scores in zip(chosen, traits.astype(snps.dtype) @ snps.T, strict=True):
        near = (genes.start[gene] - flank <= positions) & (positions <= genes.end[gene] + flank)
        near &= chroms == genes.genotyped_chrom[gene]
        if near.any() and not near.all():
            inverse, rank = pinvh(gram[np.ix_(near, near)], rtol=_COLLINEAR, return_rank=True)
            across = gram[np.ix_(~near, near)]
            far = gram[np.ix_(~near, ~near)] - (slopes := across @ inverse) @ across.T
            m = len(basis) - basis.shape[1] - rank
            noise = max(1 - scores[near] @ inverse @ scores[near], _COLLINEAR) / max(m, 1)
            squares = np.sum((scores[~near] - slopes @ scores[near]) ** 2) / noise
            found.append((squares - far.trace()) / max(np.sqrt(2) * np.linalg.norm(far), 1))
    mean, count = sum(found) / max(len(found), 1), min(independent_traits(traits), len(found))
    return float(mean) if mean * np.sqrt(count) > -ndtri(BY_CHANCE) else 0.0
