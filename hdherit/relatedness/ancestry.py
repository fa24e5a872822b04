"""Genotype principal components that are better fitted as covariates than left to the background.

A trait that differs between populations lies along one or two eigenvectors of the kinship, far beyond
what a background allows. In a pedigree the eigenvalues fall smoothly, and components would only take
cis signal away.

A population's members have both copies of every chromosome from it, so they are less often heterozygous, by
just the variance that its component takes from each SNP (Wahlund's effect). The local ancestry of admixed
people, and the haplotypes of a cross, are drawn anew for each copy, and leave heterozygosity as it is.
Such a component holds a window's own genotypes, and would take their effects with it.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc

from hdherit.arrays import Booleans, Floats
from hdherit.errors import InputError
from hdherit.inputs.genotypes.interface import Genotypes, Markers
from hdherit.inputs.preparation.scores import evenly, residuals
from hdherit.inputs.study import Study
from hdherit.model import families
from hdherit.model.adjustment import adjust_for, covariate_basis
from hdherit.model.filters import filter_variants
from hdherit.relatedness.genome import KINSHIP_MARKERS, SNPS_FOR_A_LARGE_COHORT, thin_genome
from hdherit.relatedness.kernels import BY_CHANCE, Components, Halves
from hdherit.seeding import labelled_rng

_MOST = 10
# Of the SNPs' variance. Continents take a fifth; more is families, or the haplotypes of a cross.
_MOST_TAKEN = 1 / 3
# Components stand out if the gap below them is this many times the range of the next eigenvalues.
_GAP, _NEXT = 2.0, 10
# A pedigree's matrix has equal eigenvalues, between which only rounding error would decide.
_LEAST_RELATIVE_GAP = 0.03
# This many groups or more, within which the kinship is about that of half sibs or above, are families.
_FEWEST_FAMILIES, _CLOSE_KIN = 4, 0.2
# Each half of the genome must show this share of the other's excess; an inversion or the MHC shows in one.
_IN_BOTH_HALVES = 1 / 3
# A component of a few samples, with no larger an eigenvalue than a repeated sample gives, is kinship.
_FEW_SAMPLES, _REPEATED_SAMPLE = 20, 2.25
_MARKERS, _FEWEST_MARKERS, _MAF, _MISSING = 1000, 100, 0.01, 0.1
# Of the SNPs' variance, beyond chance. Europe's populations have a third of this, and differ too little
# for unequal noise to pass for an effect.
_LEAST_SHARE = 0.005
_PANEL_MARKERS, _PEOPLE = 2000, 600
_SHORTEST = 10_000_000  # base pairs; within less, LD alone links the two halves
# The leading component holds 0.3% of the variance among Europeans, and over 5% across continents.
_MOST_STRUCTURE = 0.02
_COMMON, _MOST_MISSING = 0.05, 0.1
_SNPS, _MOST_CALLS = 20_000, 2**24
_STANDARD_ERRORS = 2.5
# Even a population's component has the noise of the SNPs that it is made from, which is local.
_NOISE = 0.25
# Of the SNPs' variance. Those that differ most between ancestries lose over ten times as much.
_HARMLESS = 0.003
# With less of the heterozygosity that their variance implies, the samples are inbred, and nothing tells.
_INBRED = 0.5
# With this much more, a SNP is miscalled, as in a duplicated sequence.
_MISCALLED = 1.5
_CLUSTERS = 0.5


def leading_components(halves: Halves, covariates: Floats, count: int) -> Floats:
    """Samples × components."""
    return halves.components(covariates, count).by_sample.T


def outstanding_components(halves: Halves, covariates: Floats) -> Floats:
    """Samples × the components of a whole genome that stand out after the covariates; often none."""
    leading, stand_out = leading_and_outstanding(halves, covariates)
    return leading[:, stand_out]


def leading_and_outstanding(halves: Halves, covariates: Floats) -> tuple[Floats, Booleans]:
    """Samples × the first 20 components, and which of them stand out."""
    found = halves.components(covariates, _MOST + _NEXT + 1)
    return found.by_sample[:-1].T, (_could_be_ancestry(found) & _stand_out(found))[:-1]


def sharpened(components: Floats, covariates: Floats, genotypes: Genotypes) -> Floats:
    """A large cohort's components, after one step of the power method on more SNPs.

    That step reads as many calls as the largest small cohort does, so the two kinds meet at their limit.
    """
    n_samples, count = components.shape
    n_snps = KINSHIP_MARKERS * families.LARGEST_DENSE // n_samples
    if not (
        count
        and SNPS_FOR_A_LARGE_COHORT < n_snps < KINSHIP_MARKERS
        and (genome := thin_genome(genotypes, n_snps))
    ):
        return components
    found = np.zeros_like(components)
    for snps in (block for section in range(3) for block in genome.standardized(section)):
        found += snps.T @ (snps @ components)
    return np.asarray(np.linalg.qr(residuals(found.T, covariate_basis(covariates)).T)[0])


def replicated_components(
    halves: Halves, covariates: Floats, leave_ld: Callable[[Floats], bool]
) -> tuple[Floats, Floats]:
    """The same for a part of the genome, whose LD gives large eigenvalues of its own.

    A component that one half finds is tested in the other. If that half knows nothing of it, its variance
    along the component is a mean of squares over as many independent SNPs as it has.
    `leave_ld` tells whether LD still links the halves once some components are taken out.
    Returns those that may be ancestry, and the others that both halves show.
    """
    sharing, count = halves.sharing(covariates), _MOST
    for half in (0, 1):
        if count:
            independent = sharing.dimensions / max(sharing.spreads[1 - half], np.finfo(float).eps)
            along = halves.components(covariates, _MOST, half).by_half[1 - half]
            count = min(count, int(np.sum(chdtrc(independent, independent * along) < BY_CHANCE)))
    if not count:
        return covariates[:, :0], covariates[:, :0]
    found = halves.components(covariates, _MOST + _NEXT + 1)
    chosen = in_both = np.flatnonzero(_could_be_ancestry(found)[:_MOST])[:count]
    if len(chosen) and leave_ld(found.by_sample[chosen].T):
        # Then its components replicate too, and ancestry must stand above them.
        chosen = chosen[_stand_out(found)[chosen]]
    if (found.eigenvalues[chosen] - 1).sum() > _MOST_TAKEN * found.dimensions:
        chosen = chosen[:0]
    return found.by_sample[chosen].T, found.by_sample[np.setdiff1d(in_both, chosen)].T


def hold_ancestry(covariates: Floats, halves: Halves) -> bool:
    """Whether they explain more of the genotypes' first component than chance would."""
    basis = covariate_basis(covariates)[:, 1:]
    explained = np.sum((basis.T @ leading_components(halves, covariates[:, :0], 1)) ** 2)
    return bool(basis.size and chdtrc(basis.shape[1], len(basis) * explained) < BY_CHANCE)


def seen_by_each_half(halves: Halves, components: Floats) -> Floats:
    """Each half's own version of the components, to take out before the halves are compared.

    Taking out only their mean would leave its error in both halves, where it would look like kinship.
    """
    return np.column_stack([halves.seen_by(half, components) for half in (0, 1)])


def _could_be_ancestry(found: Components) -> Booleans:
    excess = found.by_half - 1
    genome_wide = excess.min(axis=0) > _IN_BOTH_HALVES * excess.max(axis=0)
    many_samples = _FEW_SAMPLES * (found.by_sample**4).sum(axis=1) <= 1
    return np.asarray(genome_wide & (many_samples | (found.eigenvalues > _REPEATED_SAMPLE)))


def _stand_out(found: Components) -> Booleans:
    values, m = found.eigenvalues, found.dimensions
    counts = (k for k in range(1, len(values) - _NEXT) if _above_a_gap(values, k))
    return np.arange(len(values)) < max((k for k in counts if not _are_families(values[:k], m)), default=0)


def _above_a_gap(values: Floats, count: int) -> bool:
    gap, below = values[count - 1] - values[count], values[count]
    return bool(gap > max(_GAP * (below - values[count + _NEXT]), _LEAST_RELATIVE_GAP * below))


def _are_families(values: Floats, dimensions: int) -> bool:
    """k + 1 groups, with kinship ρ within each, give k eigenvalues whose excess sums to ρ·m·k/(k + 1)."""
    groups = len(values) + 1
    within = (values - 1).sum() / dimensions * groups / len(values)
    return bool(groups >= _FEWEST_FAMILIES and within > _CLOSE_KIN)


# The directions among a study's covariates in which its genotypes differ: its ancestries.
def ancestry_axes(genotypes: Genotypes, covariates: Floats) -> Floats:
    """Samples × combinations of the covariates. Shuffling the samples shows how much chance would explain."""
    basis = covariate_basis(covariates)[:, 1:]
    if not basis.shape[1]:
        return basis
    both = np.column_stack([basis, labelled_rng(0, "ancestry axes").permutation(basis)])
    loadings = [np.empty((0, both.shape[1]))]
    for block in genotypes.markers(_MARKERS).blocks():
        snps = filter_variants(block, _MAF, _MISSING)
        loadings.append(snps.centred @ both / snps.sd[:, None])
    real, shuffled = np.hsplit(np.concatenate(loadings), 2)
    if len(real) < _FEWEST_MARKERS:
        return basis[:, :0]
    by_chance = np.linalg.eigvalsh(shuffled.T @ shuffled)[-1] / (len(real) * len(basis))
    axes = np.linalg.eigh(real.T @ real)[1]
    # A SNP among the covariates explains much of one half of a short file, and little of the other.
    by_half = [np.mean((half @ axes) ** 2, axis=0) for half in np.array_split(real, 2)]
    shares = np.min(by_half, axis=0) / len(basis)
    return np.asarray(basis @ axes[:, shares > by_chance + max(by_chance, _LEAST_SHARE)])


# Whether a reference panel mixes ancestries, which gives it LD that no study of one of them has.
def require_one_ancestry(study: Study) -> None:
    if (share := structure(study)) > _MOST_STRUCTURE:
        raise InputError(
            f"The reference seems to mix ancestries: one component holds {share:.0%} of its genotypes' "
            "variance. Choose the people of the study's ancestry with --keep. If the study has the same "
            "mixture, give the number of components that it fitted with --genotype-pcs, which may be 0."
        )


def structure(study: Study) -> float:
    """The share of the variance in the genome's second half along the first half's leading component."""
    markers = study.genotypes.markers(_PANEL_MARKERS)
    if len(markers) < _FEWEST_MARKERS or (
        len(markers.chromosomes) == 1 and np.ptp(markers.positions) < _SHORTEST
    ):
        return 0.0
    people = evenly(len(study.samples), _PEOPLE)
    adjustment = adjust_for(study.covariates[people])
    filtered = filter_variants(np.vstack([block[:, people] for block in markers.blocks()]), 0.05, 0.1)
    first, second = np.array_split(adjustment.apply(filtered.centred / filtered.sd[:, None]), 2)
    if 2 * len(second) < _FEWEST_MARKERS:
        return 0.0
    component = np.linalg.eigh(first.T @ first)[1][:, -1]
    return float(np.sum((second @ component) ** 2) / np.sum(second**2)) - 1 / adjustment.dimensions


def count_genome_wide(components: Floats, covariates: Floats, genotypes: Genotypes, halves: Halves) -> int:
    """How many of the first components can be fitted without harm to the windows."""
    markers = genotypes.markers(min(_SNPS, max(_MOST_CALLS // len(covariates), _SNPS // 10)))
    shares, local, errors = _taken_by(components, covariates, markers)
    harmful = (local > np.maximum(_STANDARD_ERRORS * errors, _NOISE)) & (local * shares > _HARMLESS)
    basis = covariate_basis(covariates)
    by_half = (residuals(halves.seen_by(half, components).T, basis) for half in (0, 1))
    return int(np.r_[harmful & ~_are_clusters(*by_half), True].argmax())


def z_of_populations(component: Floats, covariates: Floats, genotypes: Genotypes) -> float:
    """Against samples × one component being local alone. That needs no second half of a file."""
    _, local, error = _taken_by(component, covariates, genotypes.markers(_SNPS // 10))[:, 0]
    return float((1 - local) / error) if error else 0.0


def _are_clusters(first: Floats, second: Floats) -> Booleans:
    """Whether components × samples, as each half sees them, lack the people with one copy of each kind.

    That tells populations even where the calls do not follow Hardy and Weinberg. Kurtosis − skewness² − 1 is
    0 for two clusters, and at least 1 for a sum of two independent copies. The halves' noise cancels in it.
    """
    shared, bends = np.mean(first * second, axis=1, keepdims=True), []
    for own, other in ((first, second), (second, first)):
        squares = own**2 - np.mean(own**2, axis=1, keepdims=True)
        bends.append(squares - own * np.mean(squares * other, axis=1, keepdims=True) / shared)
    terms = bends[0] * bends[1] / shared**2
    return np.asarray(
        terms.mean(axis=1) + _STANDARD_ERRORS * terms.std(axis=1) / np.sqrt(terms.shape[1]) < _CLUSTERS
    )


def _taken_by(components: Floats, covariates: Floats, markers: Markers) -> Floats:
    """For the first component, the first two, and so on: the share of the SNPs' variance that they take
    beyond chance, the part of that which is local, and its standard error.

    A SNP's heterozygosity is c·(1 − t + local·t), where the components take the share t of its variance.
    The constant c allows for inbreeding and for errors in the calls.
    """
    basis, count = covariate_basis(covariates), components.shape[1]
    m, shares = len(basis) - basis.shape[1], [np.empty((0, count))]
    # Sums over the SNPs, plain and weighted by t, for each number of components and each sample.
    heterozygous, left = np.zeros((2, count, 2, len(basis)))
    for block in markers.blocks():
        are_ones = np.abs(block - 1) < 0.5
        snps = filter_variants(block, _COMMON, _MOST_MISSING)
        ones = are_ones[snps.kept].astype(float)
        plausible = ones.mean(axis=1) < _MISCALLED * snps.sd**2
        adjusted, ones = residuals(snps.centred[plausible], basis), ones[plausible]
        scales, loadings = m / np.maximum(np.sum(adjusted**2, axis=1), 1e-9), adjusted @ components
        shares.append(np.cumsum(loadings**2, axis=1) * scales[:, None] / m)
        for k in range(count):
            adjusted -= np.outer(loadings[:, k], components[:, k])
            weights = np.array([scales, scales * shares[-1][:, k]])
            heterozygous[k] += weights @ ones
            left[k] += weights @ adjusted**2
    found = np.zeros((3, count))
    for k, t in enumerate(np.concatenate(shares).T):
        if heterozygous[k, 0].sum() > _INBRED * left[k, 0].sum():
            excess = heterozygous[k] * left[k, 0].sum() / heterozygous[k, 0].sum() - left[k]
            slopes = (excess[1] - t.mean() * excess[0]) / max(len(t) * t.var(), 1e-12) * len(basis) / m
            local = slopes.mean() * (1 - t.mean()) / max(1 - slopes.mean() * t.mean(), 1 - t.mean())
            # Chance gives each t a part that no heterozygosity follows, and that would pass for local.
            chance = (k + 1) / m
            real = max(1 - chance / t.mean(), 0.1) ** 2
            error = slopes.std() / np.sqrt(len(slopes))
            found[:, k] = t.mean() - 2 * chance, 1 - (1 - local) / real, error / real
    return found
