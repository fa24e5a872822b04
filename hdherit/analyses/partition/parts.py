"""The table of parts, with a row for each gene that has one, and the file in which a chunk keeps it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hdherit.arrays import Integers
from hdherit.errors import InputError
from hdherit.inputs.snp_sets import SnpSets
from hdherit.pipeline.chunks import Chunk
from hdherit.results.atomic import require_finished
from hdherit.results.files import Results
from hdherit.results.merge import join_chunks
from hdherit.results.privacy import without_names

_PROVENANCE, _SETS = b"hdherit", b"hdherit sets"
_GENES_AT_A_TIME = 256


@dataclass(frozen=True)
class Parts:
    table: pa.Table
    sets: SnpSets
    provenance: dict[str, Any]


def list_columns(parts: Sequence[Mapping[str, Any]]) -> dict[str, pa.Array]:
    """Each gene's arrays, as a list in each column."""
    return {
        name: pa.LargeListArray.from_arrays(
            np.cumsum([0, *(len(part[name]) for part in parts)], dtype=np.int64),
            np.concatenate([part[name] for part in parts]),
        )
        for name in (parts[0] if parts else ())
    }


def in_order(table: pa.Table, order: Integers) -> pa.Table:
    """`table.take(order)`, which at once would make an index of every value in every list."""
    whole = table.combine_chunks()
    starts = range(0, len(order), _GENES_AT_A_TIME)
    return pa.concat_tables(whole.take(order[at : at + _GENES_AT_A_TIME]) for at in starts)


def part_name(chunk: Chunk) -> str:
    return f"part-{chunk.number}-of-{chunk.of}.parquet"


def write_parts(parts: Parts, path: Path) -> None:
    """The first chunk alone keeps the sets, which may be larger than its genes."""
    sets = parts.sets.record() if parts.provenance["chunk"]["number"] == 1 else []
    metadata = {_PROVENANCE: json.dumps(parts.provenance), _SETS: json.dumps(sets, separators=(",", ":"))}
    table = parts.table.replace_schema_metadata(metadata)
    pq.write_table(table, path, compression="zstd", use_dictionary=False, write_page_checksum=True)


def part_files(given: Sequence[Path]) -> list[Path]:
    """A folder stands for the parts in it."""
    files = []
    for path in given:
        found = sorted(path.glob("part-*-of-*.parquet")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no part. `hdherit partition --chunk` writes part-J-of-K.parquet.")
        files += found
    return files


def read_parts(paths: Sequence[Path]) -> Parts:
    """What one run would have had, if these are exactly its chunks."""
    chunks = [_read(path) for path in paths]
    whole = join_chunks(paths, [Results(each.table, each.provenance) for each in chunks])
    first = min(chunks, key=lambda each: each.provenance["chunk"]["number"])
    return Parts(whole.table, first.sets, {**whole.provenance, "pooled_from": list(map(str, paths))})


def _read(path: Path) -> Parts:
    require_finished(path)
    try:
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            # Decoding all the lists at once would take five times their size.
            batches = parquet.iter_batches(_GENES_AT_A_TIME, use_threads=False)
            table = pa.Table.from_batches(batches, parquet.schema_arrow)
        provenance, sets = (json.loads(table.schema.metadata[key]) for key in (_PROVENANCE, _SETS))
    except (OSError, KeyError, TypeError, ValueError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is cut off, damaged or another kind of file"
        raise InputError(
            f"Cannot read {path} as a part from `hdherit partition --chunk`: {cause}."
        ) from error
    return Parts(table.replace_schema_metadata(), SnpSets.of_record(sets), without_names(provenance))
