"""An .h5ad file of single cells: their labels, their genes, and their raw counts in blocks."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from anndata.io import read_elem, sparse_dataset
from scipy import sparse

from hdherit.arrays import Booleans, Integers
from hdherit.errors import InputError
from hdherit.inputs.tables.cells import MISSING, find_heading, plain_name
from hdherit.inputs.tables.text import damaged, examples, quoted, require_file

VALUES_IN_A_BLOCK = 2**23
_VALUES_INSPECTED = 2**18
# Other layers, such as spliced and unspliced, may be whole numbers too.
_COUNTS_LAYER = re.compile(r"layers/((raw|umi)[_. ]?)?(counts?|umis?|raw)", re.IGNORECASE)
_ID_HEADINGS = (r"geneids?|ensembl(gene)?ids?|featureid",)
_SYMBOL_HEADINGS = (r"(gene)?symbols?|(gene|feature)names?",)
# Where converters from Seurat put the names, when they number the rows.
_NAME_HEADINGS = (*_SYMBOL_HEADINGS, r"features?|genes?|names?|index", *_ID_HEADINGS)
_MOST_GENES = 100_000  # Entrez IDs are numbers too, but run far higher
# Cell Ranger lists antibodies, guides and peaks beside the genes.
_KIND_HEADINGS, _GENE_KINDS = (r"featuretypes?",), {"geneexpression", "gex"}


class Labels(NamedTuple):
    names: list[str]  # sorted
    codes: Integers  # each cell's place among them, or −1 if it has none


class CellGenes(NamedTuple):
    columns: dict[str, list[str]]  # `gene_id`, and `gene_symbol` where the file has both
    used: Booleans  # which columns of the matrix they are
    other_kinds: list[str]  # of the other columns


class CellBlock(NamedTuple):
    cells: slice
    genes: slice
    counts: sparse.csr_matrix


@dataclass(frozen=True)
class CellCounts:
    """One matrix of the file, cells × genes."""

    path: Path
    name: str  # as --layer takes it
    stored: Any
    features: Any  # the group that describes its columns

    @property
    def shape(self) -> tuple[int, int]:
        is_dense = isinstance(self.stored, h5py.Dataset)
        n_cells, n_genes = self.stored.shape if is_dense else self.stored.attrs["shape"]
        return int(n_cells), int(n_genes)

    def blocks(self, size: int | None = None) -> Iterator[CellBlock]:
        """Runs of cells, or of genes if the file is stored by gene, with about `size` values each."""
        size, (n_cells, n_genes) = size or VALUES_IN_A_BLOCK, self.shape
        if isinstance(self.stored, h5py.Dataset):
            matrix, by_gene, starts = self.stored, False, n_genes * np.arange(n_cells)
        else:
            matrix, starts = sparse_dataset(self.stored), self.stored["indptr"][:-1]
            by_gene = matrix.format == "csc"
        firsts = np.unique(starts // size, return_index=True)[1].tolist()
        for part in map(slice, firsts, [*firsts[1:], len(starts)]):
            cells, genes = (slice(0, n_cells), part) if by_gene else (part, slice(0, n_genes))
            with _as_error(self.path):
                values = matrix[:, part] if by_gene else matrix[part]
            # SciPy has no half precision.
            counts = sparse.csr_matrix(values.astype(np.float32) if values.dtype == np.float16 else values)
            yield CellBlock(cells, genes, counts)

    def starts_as_counts(self) -> bool:
        first = next((block for block in self.blocks(_VALUES_INSPECTED) if block.counts.nnz), None)
        return first is not None and are_counts(first.counts.data)

    def genes(self) -> CellGenes:
        features = _frame(self.features, self.path)
        kinds = _column(features, _KIND_HEADINGS, [""] * len(features))
        used = np.array([not kind or plain_name(kind) in _GENE_KINDS for kind in kinds])
        # Without genes, as in a file of peaks, or with biotypes under that heading, all are wanted.
        used |= _GENE_KINDS.isdisjoint(map(plain_name, set(kinds)))
        index = list(map(str, features.index[used]))
        if _are_row_numbers(index):
            if find_heading(list(features.columns), _NAME_HEADINGS) is None:
                raise InputError(
                    f"{self.path} numbers the genes of {quoted(self.name)} ({examples(index)}), and does not "
                    f"name them. The columns of its var are: {examples(features.columns, 20) or 'none'}. Put "
                    "the IDs or symbols in a column gene_ids, and save it again."
                )
            index = _column(features[used], _NAME_HEADINGS, index)
        ids, symbols = (_column(features[used], each, index) for each in (_ID_HEADINGS, _SYMBOL_HEADINGS))
        ids = ids if len(set(ids)) == len(ids) else index
        if repeated := [name for name, count in Counter(ids).items() if count > 1]:
            raise InputError(
                f"{self.path} has several genes named {examples(repeated)}. Add a column gene_ids to its "
                "var, or call var_names_make_unique(), and save it again."
            )
        columns = {"gene_id": ids} | ({} if symbols == ids else {"gene_symbol": symbols})
        return CellGenes(columns, used, sorted({kinds[place] for place in np.flatnonzero(~used)}))


def _are_row_numbers(index: list[str]) -> bool:
    """Some may be gone, if the genes were filtered."""
    numbers = [int(name) for name in index if name.isdecimal()]
    return len(numbers) == len(index) and numbers == sorted(numbers) and max(numbers, default=0) < _MOST_GENES


def _column(frame: Any, headings: tuple[str, ...], otherwise: list[str]) -> list[str]:
    """With `otherwise` for the cells that are empty, or for all if there is no such column."""
    if (found := find_heading(list(frame.columns), headings)) is None:
        return otherwise
    cells = map(str, frame.iloc[:, found])
    return [other if cell in MISSING else cell for cell, other in zip(cells, otherwise, strict=True)]


def are_counts(values: Any) -> bool:
    """NaN, which an outer join leaves for the genes that a pool lacks, says nothing against it."""
    return not ((values < 0).any() or (values.dtype.kind == "f" and (values > np.floor(values)).any()))


class CellFile:
    def __init__(self, path: Path, file: Any) -> None:
        self._path, self._file = path, file

    def labels(self, columns: dict[str, str]) -> list[Labels]:
        """For each option, those in the column that it names."""
        cells = _frame(self._file["obs"], self._path)
        for option, name in columns.items():
            if name not in cells.columns:
                raise InputError(
                    f"{option}: the cells of {self._path} have no column {quoted(name)}. They have "
                    f"{examples(cells.columns, limit=100) or 'no columns'}."
                )
        return [_labels(cells[name]) for name in columns.values()]

    def counts(self, layer: str | None) -> CellCounts:
        """The matrix named; by default the raw counts, with as many genes as can be had."""
        # Of equals the first is taken. X can be whole numbers and yet be corrected, or reduced to 0 and 1.
        keys = [*(f"layers/{name}" for name in self._file.get("layers", ())), "raw/X", "X"]
        found = {key: self._matrix(key) for key in keys if key in self._file}
        names = examples((each.name for each in found.values()), limit=100) or "no matrix"
        if layer is not None:
            if named := [each for each in found.values() if each.name == layer]:
                return named[0]
            raise InputError(f"--layer: {self._path} has no layer {quoted(layer)}. It has {names}.")
        likely = (
            each for key, each in found.items() if key in ("X", "raw/X") or _COUNTS_LAYER.fullmatch(key)
        )
        if raw := [each for each in likely if each.starts_as_counts()]:
            return max(raw, key=lambda each: each.shape[1])
        raise InputError(
            f"{self._path} has no raw counts in X, in raw or in a layer named counts: the values are "
            f"normalized, and their sums would be wrong. It has {names}. Name the counts with --layer, "
            "or save the file again with them."
        )

    def _matrix(self, key: str) -> CellCounts:
        name = "raw" if key == "raw/X" else key.removeprefix("layers/")
        return CellCounts(
            self._path, name, self._file[key], self._file["raw/var" if key == "raw/X" else "var"]
        )


@contextmanager
def open_cells(path: Path) -> Iterator[CellFile]:
    require_file(path)
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not an .h5ad file. Save the cells with anndata's write_h5ad.")
    with _as_error(path):
        file = h5py.File(path, "r")
    with file:
        if not all(isinstance(file.get(key), h5py.Group) for key in ("obs", "var")):
            raise InputError(
                f"{path} is an HDF5 file, but not an .h5ad of anndata 0.7 or later. Read it with scanpy or "
                "anndata, label the cells, and save it with write_h5ad."
            )
        yield CellFile(path, file)


@contextmanager
def _as_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # HDF5 tells of a writer by its lock or, in newer files, by a mark in the file.
        if isinstance(error, BlockingIOError) or "already open for write" in str(error):
            raise InputError(
                f"{path} is open for writing in another program, such as a notebook. Close it there, or "
                "wait until it is written."
            ) from None
        raise damaged(path, error) from None


def _frame(group: Any, path: Path) -> Any:
    with _as_error(path), warnings.catch_warnings(action="ignore"):  # of older formats
        return read_elem(group)


def _labels(column: Any) -> Labels:
    codes, values = column.factorize()
    # A column of whole numbers with a gap is stored as floats.
    texts = [
        f"{v:.0f}" if isinstance(v, float) and v.is_integer() else " ".join(str(v).split()) for v in values
    ]
    names = sorted(set(texts) - {"", "nan"})
    places = {name: place for place, name in enumerate(names)}
    return Labels(names, np.array([*(places.get(text, -1) for text in texts), -1])[codes])
