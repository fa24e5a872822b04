"""A kinship that is made once for many jobs, or comes from another program."""

from pathlib import Path

import numpy as np

from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.kinship import Extra, read_kinship, write_kinship
from hdherit.model import families
from hdherit.model.families import Kinship, are_small, scaled, sparse_matrix
from hdherit.relatedness import ancestry
from hdherit.relatedness.evidence import (
    Evidence,
    Listed,
    SavedAncestry,
    measure,
    measure_whole,
    require_memory,
)
from hdherit.relatedness.families import find_families
from hdherit.relatedness.genome import Extent
from hdherit.relatedness.kernels import HalvesBySample, HalvesBySnp
from hdherit.relatedness.shift import USUAL_FLANK

_COMPONENTS_SAVED = 20


def save(genotypes: Genotypes, path: Path, memory: int) -> int | None:
    """The number of SNPs used; None, with nothing written, if they cover too little of the genome."""
    evidence, no_covariates = measure(genotypes, memory), np.empty((len(genotypes.sample_ids), 0))
    if evidence is None or not evidence.is_whole:
        return None
    halves = evidence.halves
    if isinstance(halves, HalvesBySnp):
        outstanding, n_snps = ancestry.outstanding_components(halves, no_covariates), sum(halves.counts)
        sharing = halves.sharing_between_samples(outstanding)
        found = find_families(
            halves, outstanding, sharing, halves.identical_pairs(), USUAL_FLANK, always_search=True
        )
        if found is not None:
            leading = ancestry.leading_components(halves, no_covariates, _COMPONENTS_SAVED)
            extra = Extra({"snps": halves.counts}, {"outstanding": outstanding, "leading": leading})
            write_kinship(path, genotypes, found, extra)
            return n_snps
        require_memory(len(no_covariates), memory, "leave out relatives: they form no small families")
    if (dense := halves if isinstance(halves, HalvesBySample) else measure_whole(genotypes)) is None:
        return None
    # With its first half, so that a run can decide as it would from the genotypes.
    write_kinship(path, genotypes, dense.kinship(), Extra({"snps": dense.counts}, {"half": dense.sums[0]}))
    return sum(dense.counts)


def load(path: Path, genotypes: Genotypes, memory: int) -> Evidence | Listed:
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
