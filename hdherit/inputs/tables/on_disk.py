"""A table of values that is too large to hold, such as that of a methylation array.

It is an ordinary array, mapped from a temporary file without a name. Any code can use it, but what it
touches stays in memory until it is released. So a pass over the whole table goes through `in_blocks`.
"""

import mmap
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from hdherit.arrays import Floats
from hdherit.sizes import MEBIBYTE

LARGEST_HELD = 256 * MEBIBYTE
_BLOCK_VALUES = MEBIBYTE


def empty_table(n_rows: int, n_columns: int) -> Floats:
    """In memory if it is small, or if the temporary folder has no room."""
    if (size := 8 * n_rows * n_columns) > LARGEST_HELD and hasattr(os, "posix_fallocate"):
        with suppress(OSError), tempfile.TemporaryFile() as file:
            os.posix_fallocate(file.fileno(), 0, size)  # or a full disk would kill the run at a later write
            return np.ndarray((n_rows, n_columns), np.float64, mmap.mmap(file.fileno(), size))
    return np.empty((n_rows, n_columns))


def _mapping(values: object) -> mmap.mmap | None:
    while isinstance(values, np.ndarray):
        values = values.base
    return values if isinstance(values, mmap.mmap) else None


def is_on_disk(values: Floats) -> bool:
    return _mapping(values) is not None


def release(values: Floats) -> None:
    if (mapping := _mapping(values)) is not None:
        mapping.madvise(mmap.MADV_DONTNEED)


def in_blocks(values: Floats) -> Iterator[slice]:
    """The rows, a few at a time. There is at least one block."""
    step = max(_BLOCK_VALUES // max(values.shape[1], 1), 1)
    for start in range(0, max(len(values), 1), step):
        yield slice(start, start + step)
        release(values)


def by_row(reduce: Callable[..., Floats], values: Floats) -> Floats:
    """As `reduce(values, axis=1)`."""
    return np.concatenate([reduce(values[rows], axis=1) for rows in in_blocks(values)])


def row_of(values: Floats, row: int) -> Floats:
    own: Floats = values[row].copy()
    release(values)
    return own
