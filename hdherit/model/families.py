"""A kinship as a dense matrix, or as a sparse one in which relatives form small families."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Sparse: TypeAlias = "csr_array"
Kinship: TypeAlias = "Floats | csr_array"  # samples × samples

# Up to this many samples, a matrix of them all costs little.
LARGEST_DENSE = 4_000
_MOST_ENTRIES = LARGEST_DENSE**2


def sparse_matrix(rows: Integers, columns: Integers, values: Any, shape: tuple[int, int]) -> Sparse:
    from scipy.sparse import csr_array

    return csr_array((np.broadcast_to(values, rows.shape), (rows, columns)), shape=shape, dtype=np.float64)


def from_pairs(pairs: Integers, values: Any, diagonal: Floats) -> Sparse:
    """From pairs × 2 places of two samples, each pair once."""
    n, every = len(diagonal), np.arange(len(diagonal))
    one, other = pairs.T
    both = np.tile(np.broadcast_to(values, len(pairs)), 2)
    return sparse_matrix(np.r_[one, other, every], np.r_[other, one, every], np.r_[both, diagonal], (n, n))


def among(kinship: Kinship, samples: Booleans | Integers) -> Kinship:
    """Places may repeat."""
    places = np.flatnonzero(samples) if samples.dtype == bool else samples
    return kinship[np.ix_(places, places)] if isinstance(kinship, np.ndarray) else kinship[places][:, places]


def scaled(kinship: Kinship, factors: Floats) -> Kinship:
    """With each sample's row and column multiplied by its factor."""
    product = kinship * factors[:, None] * factors
    return product if isinstance(product, np.ndarray) else product.tocsr()


def nbytes(kinship: "Kinship | None") -> int:
    if kinship is None:
        return 0
    return kinship.nbytes if isinstance(kinship, np.ndarray) else 16 * int(kinship.nnz)


def pairs_of(kinship: Kinship, above: float = 0.0) -> tuple[Integers, Floats]:
    """Pairs × 2 places, in order, whose correlation is above a limit, and those correlations."""
    sds = np.sqrt(np.maximum(kinship.diagonal(), np.finfo(float).tiny))
    if isinstance(kinship, np.ndarray):
        one, other = np.nonzero(np.triu(kinship > above * np.outer(sds, sds), 1))
        return np.column_stack([one, other]), kinship[one, other] / (sds[one] * sds[other])
    entries = kinship.sorted_indices().tocoo()
    values = entries.data / (sds[entries.row] * sds[entries.col])
    chosen = (entries.row < entries.col) & (values > above)
    return np.column_stack([entries.row, entries.col])[chosen].astype(np.int64), values[chosen]


def families_by_size(kinship: Sparse) -> Iterator[Integers]:
    """For each size, from 1: families × members. A family is all who are linked by any chain of pairs."""
    from scipy.sparse.csgraph import connected_components

    family = connected_components(kinship, directed=False)[1]
    order = np.argsort(family, kind="stable")
    sizes = np.bincount(family)[family[order]]
    for size in np.unique(sizes).tolist():
        yield order[sizes == size].reshape(-1, size)


def are_small(kinship: Sparse) -> bool:
    """Whether the families together are no more work than the largest dense matrix."""
    return sum(each.size * each.shape[1] for each in families_by_size(kinship)) <= _MOST_ENTRIES


@dataclass(frozen=True)
class Families:
    """The eigenvectors of a sparse kinship. Each lies within one family, in the place of one member."""

    rotation: Sparse  # eigenvectors × samples
    eigenvalues: Floats
    repeats: Floats | None  # the variance along each of what a donor's samples share
    related: Integers  # those of families with two or more members

    @classmethod
    def of(cls, kinship: Sparse, repeats: "Sparse | None" = None) -> "Families":
        eigenvalues, entries = np.empty(kinship.shape[0]), []
        for members in families_by_size(kinship):
            rows, columns = (
                each.ravel() for each in np.broadcast_arrays(members[..., None], members[:, None])
            )
            blocks = np.asarray(kinship[rows, columns]).reshape(*members.shape, -1)
            eigenvalues[members], vectors = np.linalg.eigh(blocks)
            entries.append((rows, columns, vectors.swapaxes(1, 2).ravel()))
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        rotation = sparse_matrix(rows, columns, values, kinship.shape)
        along = None if repeats is None else np.asarray(((rotation @ repeats) * rotation).sum(axis=1))
        return cls(rotation, eigenvalues, along, np.flatnonzero(np.bincount(rows) > 1))
