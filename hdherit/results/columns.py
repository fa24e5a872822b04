"""Arrow columns from lists, without `pyarrow.array`, which imports pandas wherever that is installed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa


def as_column(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Text, 64-bit integers or doubles; None and NaN become null."""
    valid = [value is not None and value == value for value in values]
    if kind == pa.string():
        texts = [(value or "").encode() for value in values]
        data = [np.cumsum([0, *map(len, texts)], dtype=np.int32), b"".join(texts)]
    else:
        data = [np.array([value or 0 for value in values], np.int64 if kind == pa.int64() else np.float64)]
    buffers = [np.packbits(np.array(valid, dtype=bool), bitorder="little"), *data]
    return pa.Array.from_buffers(kind, len(values), [pa.py_buffer(buffer) for buffer in buffers])
