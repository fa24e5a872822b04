"""The kinship to decide from: measured on the genotypes, or read from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hdherit.arrays import Floats
from hdherit.errors import HdheritError, InputError
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.kinship import Extra, read_kinship, write_kinship
from hdherit.model import families
from hdherit.model.families import Kinship, are_small, scaled, sparse_matrix
from hdherit.relatedness import ancestry
from hdherit.relatedness.families import find_families
from hdherit.relatedness.genome import (
    FEWEST_CHROMOSOMES,
    FEWEST_TO_CHECK,
    FEWEST_TO_CORRECT,
    KINSHIP_MARKERS,
    SNPS_FOR_A_LARGE_COHORT,
    Extent,
    MarkerGenome,
    thin_genome,
)
from hdherit.relatedness.kernels import USUAL_FLANK, Halves, HalvesBySample, HalvesBySnp
from hdherit.sizes import MEBIBYTE, size_text

# Both halves, their sum, its adjusted copy, and that copy's eigenvectors with their workspace.
_MATRICES = 7
_BLOCKS = 150 * MEBIBYTE  # of genotypes, while they are read and compared
ENOUGH_GENOME = f"at least {FEWEST_TO_CORRECT:,} common SNPs on {FEWEST_CHROMOSOMES} or more autosomes"


class TooLargeError(HdheritError):
    """The kinship would not fit in the memory."""


@dataclass(frozen=True)
class Evidence:
    halves: Halves
    extent: Extent
    is_given: bool = False  # another program's matrix, which has no halves and is always fitted
    files: Sequence[Path] = ()
    ld_between_halves: float = 0.0

    @property
    def is_whole(self) -> bool:
        return self.extent is Extent.WHOLE

    @property
    def peak_bytes(self) -> int:
        if isinstance(self.halves, HalvesBySnp):
            return bytes_needed(*self.halves.snps.shape[::-1])
        return bytes_needed(len(self.halves.sums[0]))


@dataclass(frozen=True)
class SavedAncestry:
    """The components of a large cohort, which `hdherit kinship` found without covariates."""

    outstanding: Floats
    leading: Floats
    markers: int

    def components(self, wanted: int | str, path: Path) -> Floats:
        if isinstance(wanted, str):
            return self.outstanding
        if wanted > self.leading.shape[1]:
            raise InputError(
                f"--genotype-pcs can be at most {self.leading.shape[1]} with {path}, not {wanted}."
            )
        return self.leading[:, :wanted]


@dataclass(frozen=True)
class Listed:
    """Relatives from a file, in which everyone else has a kinship of 0."""

    kinship: families.Kinship
    files: Sequence[Path]
    ancestry: SavedAncestry | None = None


def measure(genotypes: Genotypes, allowed: int | None = None, by_sample: bool = False) -> Evidence | None:
    """None if the genotypes are too short to have two halves."""
    n_samples = len(genotypes.sample_ids)
    by_sample = by_sample or n_samples <= families.LARGEST_DENSE
    genome = thin_genome(genotypes, KINSHIP_MARKERS) if by_sample else fewer_snps(genotypes)
    if genome is None:
        return None
    by_sample = by_sample and (genome.extent is Extent.WHOLE or n_samples <= len(genome))
    if allowed is not None:
        remedy = "give --kinship none --genotype-pcs 0 if the samples are unrelated"
        require_memory(n_samples, allowed, remedy, None if by_sample else len(genome))
    halves = HalvesBySample.of(genome, n_samples) if by_sample else HalvesBySnp.of(genome, n_samples)
    if not min(halves.counts):
        return None
    if min(halves.counts) < FEWEST_TO_CHECK / 4 or sum(halves.counts) < FEWEST_TO_CHECK:
        return Evidence(halves, Extent.REGION, ld_between_halves=genome.ld_between_halves)
    too_few = genome.extent is Extent.WHOLE and sum(halves.counts) < FEWEST_TO_CORRECT
    return Evidence(
        halves, Extent.PART if too_few else genome.extent, ld_between_halves=genome.ld_between_halves
    )


def fewer_snps(genotypes: Genotypes) -> MarkerGenome | None:
    """Few enough for a matrix of the SNPs."""
    return thin_genome(genotypes, SNPS_FOR_A_LARGE_COHORT, thinning=2)


def bytes_needed(n_samples: int, n_snps: int | None = None) -> int:
    """For a matrix of the samples, or for a check on this many SNPs without one."""
    if n_snps is None:
        return 8 * _MATRICES * n_samples**2
    # The SNPs in single precision, those of the relatives again, and some matrices of the SNPs.
    return 4 * n_snps * (2 * n_samples + 10 * n_snps) + _BLOCKS


def require_memory(n_samples: int, allowed: int, remedy: str, n_snps: int | None = None) -> None:
    needed = bytes_needed(n_samples, n_snps)
    if needed > allowed:
        raise TooLargeError(
            f"The kinship of {n_samples:,} samples needs about {size_text(needed)} of memory, and this run "
            f"may use {size_text(allowed)}. Ask for more, or {remedy}."
        )


def measure_whole(genotypes: Genotypes) -> HalvesBySample | None:
    """None if the genotypes cover too little of the genome for a kinship."""
    evidence = measure(genotypes, by_sample=True)
    return (
        evidence.halves
        if evidence and evidence.is_whole and isinstance(evidence.halves, HalvesBySample)
        else None
    )


def save_kinship(genotypes: Genotypes, path: Path, memory: int) -> int | None:
    """The number of SNPs used; None, with nothing written, if they cover too little of the genome."""
    evidence, no_covariates = measure(genotypes, memory), np.empty((len(genotypes.sample_ids), 0))
    if evidence is None or not evidence.is_whole:
        return None
    halves = evidence.halves
    if isinstance(halves, HalvesBySnp):
        leading, stand_out = ancestry.leading_and_outstanding(halves, no_covariates)
        sharing = halves.sharing_between_samples(outstanding := leading[:, stand_out])
        found = find_families(
            halves, outstanding, sharing, halves.identical_pairs(), USUAL_FLANK, always_search=True
        )
        if found is not None:
            leading = ancestry.sharpened(leading, no_covariates, genotypes)
            saved = {"outstanding": leading[:, stand_out], "leading": leading}
            write_kinship(path, genotypes, found, Extra({"snps": halves.counts}, saved))
            return sum(halves.counts)
        require_memory(len(no_covariates), memory, "leave out relatives: they form no small families")
    if (dense := halves if isinstance(halves, HalvesBySample) else measure_whole(genotypes)) is None:
        return None
    # With its first half, so that a run can decide as it would from the genotypes.
    write_kinship(path, genotypes, dense.kinship(), Extra({"snps": dense.counts}, {"half": dense.sums[0]}))
    return sum(dense.counts)


def load_kinship(path: Path, genotypes: Genotypes, memory: int) -> Evidence | Listed:
    def require_dense() -> None:
        remedy = "give a file of pairs, such as `hdherit kinship` writes for a large cohort"
        require_memory(len(genotypes.sample_ids), memory, remedy)

    read = read_kinship(path, genotypes, require_dense)
    matrix, extra = read.matrix, read.extra or Extra()
    if "leading" in extra.arrays:
        outstanding, leading = (extra.arrays[name][read.rows] for name in ("outstanding", "leading"))
        return Listed(matrix, read.files, SavedAncestry(outstanding, leading, sum(extra.record["snps"])))
    if "half" in extra.arrays:
        first, second = extra.record["snps"]
        half = extra.arrays["half"][np.ix_(read.rows, read.rows)]
        halves = HalvesBySample((half, matrix * (first + second) - half), (first, second))
        return Evidence(halves, Extent.WHOLE, files=read.files)
    is_sparse = _mostly_zero(matrix)
    if is_sparse and are_small(listed := _as_sparse(matrix)):
        # In a large cohort, only the relatives may differ from everyone else.
        is_large = listed.shape[0] > families.LARGEST_DENSE
        return Listed(scaled(listed, listed.diagonal() ** -0.5) if is_large else listed, read.files)
    require_dense()
    matrix = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    if is_sparse:
        return Listed(matrix, read.files)
    # Centred, since in a matrix of shared alleles everybody is much alike.
    means = matrix.mean(axis=0)
    centred = matrix - means - means[:, None] + means.mean()
    return Evidence(HalvesBySample((centred, centred), (1, 1)), Extent.WHOLE, is_given=True, files=read.files)


def _mostly_zero(matrix: Kinship) -> bool:
    filled = np.count_nonzero(matrix) if isinstance(matrix, np.ndarray) else matrix.nnz
    return bool(2 * filled < matrix.shape[0] ** 2)


def _as_sparse(matrix: Kinship) -> families.Sparse:
    if not isinstance(matrix, np.ndarray):
        return matrix
    rows, columns = np.nonzero(matrix)
    return sparse_matrix(rows, columns, matrix[rows, columns], (len(matrix), len(matrix)))
