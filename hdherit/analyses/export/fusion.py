"""FUSION's files: weights.pos, and an R file for each gene with every SNP of its window.

The R files are for `load`, in version 2 of R's serialization format.
The rdata library converts each string as an object of its own. That took 0.2 s for a window of 700 SNPs, and
made an export six times as slow as it is with this.
"""

import gzip
import logging
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.analyses.export.models import GeneModel, as_one_word
from hdherit.analyses.export.variants import NAMING
from hdherit.arrays import Floats
from hdherit.inputs.chromosomes import plain_chromosome
from hdherit.results.text import tsv_lines

log = logging.getLogger(__name__)

_SYMBOL, _PAIRS, _CHARACTERS, _INTEGERS, _REALS, _STRINGS, _LIST, _END = 1, 2, 9, 13, 14, 16, 19, 254
_HAS_CLASS, _HAS_ATTRIBUTES, _HAS_NAME, _UTF_8, _ASCII = 1 << 8, 1 << 9, 1 << 10, 1 << 15, 1 << 18
_NA = 0x7FF00000000007A2  # the one NaN that R takes for a missing value
_VERSIONS = 2, 0x030500, 0x020300  # of the format, of the R that wrote it, and of the oldest that can read it
# FUSION reads chromosomes as whole numbers.
_NUMBERS = {"X": "23", "Y": "24", "XY": "25", "MT": "26"}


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


def write_fusion(
    models: Sequence[GeneModel], folder: Path, window_of: Callable[[GeneModel], pa.Table], for_coloc: bool
) -> list[str]:
    """Returns each model's file. Unless `for_coloc`, FUSION gets nothing from which it could colocalize."""
    files = {model.name: f"{number:06}.wgt.RDat" for number, model in enumerate(models, 1)}
    sizes = {model.name: model.gene["n_samples"] if for_coloc else None for model in models}
    rows = [
        [
            files[each.name],
            each.name,
            _number(each),
            each.gene["gene_start"],
            each.gene["gene_end"],
            sizes[each.name],
        ]
        for each in models
    ]
    (folder / "weights.pos").write_text(tsv_lines([["WGT", "ID", "CHR", "P0", "P1", "N"], *rows]), "utf-8")
    for model in sorted(models, key=lambda each: (each.chrom, each.gene["window_start"])):
        save(_objects(model, window_of(model), sizes[model.name]), folder / files[model.name])
    if any(plain_chromosome(model.chrom) == "X" for model in models):
        log.info("FUSION needs X as 23: in --chr, and in its reference's file name and .bim")
    return list(files.values())


def _number(model: GeneModel) -> str:
    plain = plain_chromosome(model.chrom)
    return _NUMBERS.get(plain, as_one_word(plain))


def _objects(model: GeneModel, window: pa.Table, n_samples: int | None) -> dict[str, Vector]:
    gene, count, chrom = model.gene, len(window), _number(model)
    ids, positions, effect, other = (window[name].to_pylist() for name in NAMING)
    weights, place = np.zeros(count), {name: row for row, name in enumerate(ids)}
    for snp in model.snps:
        weights[place[snp.snp]] = snp.twas_weight * snp.sd  # FUSION standardizes genotypes
    # FUSION takes each SNP's z from top1, and cannot read a matrix of one column. It tests the model with
    # the smallest p-value and warns of a missing one, so that of the second is infinite.
    second, z = ("top1", window["z"].to_numpy()) if n_samples else ("none", np.zeros(count))
    columns = ["hdherit", second]
    bim = [np.full(count, int(chrom)) if chrom.isdecimal() else [chrom] * count, ids, np.zeros(count)]
    bim += [np.array(positions), effect, other]
    accuracy = [_numbers(model.r2, None), [model.p_value, np.inf]]
    # Summary statistics with a reference's LD give no REML estimate.
    hsq = (gene["r2_realized"], None) if gene["r2_mle"] is None else (gene["r2_mle"], gene["se_re"])
    return {
        "wgt.matrix": matrix(np.column_stack([weights, z]), ids, columns),
        "snps": data_frame({f"V{number}": values for number, values in enumerate(bim, 1)}),
        "cv.performance": matrix(accuracy, ["rsq", "pval"], columns),
        "hsq": Vector(_numbers(*hsq)),
        "hsq.pv": Vector(_numbers(gene["p_value"])),
        "N.tot": Vector(_numbers(n_samples)),
    }


def _numbers(*values: float | None) -> Floats:
    return np.array(values, dtype=np.float64)
