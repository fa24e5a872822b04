"""Files for R's `load`, in version 2 of its serialization format.

The rdata library converts each string as an object of its own. That took 0.2 s for a window of 700 SNPs, and
made an export six times as slow as it is with this.
"""

import gzip
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

_SYMBOL, _PAIRS, _CHARACTERS, _INTEGERS, _REALS, _STRINGS, _LIST, _END = 1, 2, 9, 13, 14, 16, 19, 254
_HAS_CLASS, _HAS_ATTRIBUTES, _HAS_NAME, _UTF_8, _ASCII = 1 << 8, 1 << 9, 1 << 10, 1 << 15, 1 << 18
_NA = 0x7FF00000000007A2  # the one NaN that R takes for a missing value
_VERSIONS = 2, 0x030500, 0x020300  # of the format, of the R that wrote it, and of the oldest that can read it


@dataclass(frozen=True)
class Vector:
    """`values` is a NumPy array of numbers, with NaN for NA; a list of strings; or a list of vectors."""

    values: Any
    attributes: Mapping[str, "Vector"] = field(default_factory=dict)


def matrix(values: Any, rows: Sequence[str], columns: Sequence[str]) -> Vector:
    names = Vector([Vector(rows), Vector(columns)])
    return Vector(np.ravel(values, order="F"), {"dim": Vector(np.array(np.shape(values))), "dimnames": names})


def data_frame(columns: Mapping[str, Any]) -> Vector:
    numbers = np.arange(len(next(iter(columns.values())))) + 1
    attributes = {
        "names": Vector(list(columns)),
        "class": Vector(["data.frame"]),
        "row.names": Vector(numbers),
    }
    return Vector([Vector(values) for values in columns.values()], attributes)


def save(objects: Mapping[str, Vector], path: Path) -> None:
    path.write_bytes(gzip.compress(b"RDX2\nX\n" + _whole(*_VERSIONS) + _pairs(objects), 3, mtime=0))


def _pairs(named: Mapping[str, Vector]) -> bytes:
    pairs = (
        _whole(_PAIRS | _HAS_NAME, _SYMBOL) + _text(name) + _vector(each) for name, each in named.items()
    )
    return b"".join(pairs) + _whole(_END)


def _vector(vector: Vector) -> bytes:
    values, attributes = vector.values, vector.attributes
    if not isinstance(values, np.ndarray):
        is_text = isinstance(values[0], str)
        kind, content = _STRINGS if is_text else _LIST, b"".join(map(_text if is_text else _vector, values))
    elif values.dtype.kind == "f":
        bits = np.where(np.isnan(values), _NA, values.astype(np.float64).view(np.int64))
        kind, content = _REALS, bits.astype(">i8").tobytes()
    else:
        kind, content = _INTEGERS, values.astype(">i4").tobytes()
    flags = kind | _HAS_ATTRIBUTES * bool(attributes) | _HAS_CLASS * ("class" in attributes)
    return _whole(flags, len(values)) + content + (_pairs(attributes) if attributes else b"")


@lru_cache(maxsize=2**15)  # neighbouring genes share most of their SNPs
def _text(text: str) -> bytes:
    encoded = text.encode()
    return _whole(_CHARACTERS | (_ASCII if text.isascii() else _UTF_8), len(encoded)) + encoded


def _whole(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}i", *numbers)
