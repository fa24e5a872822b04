"""Result tables on disk: TSV with a JSON file beside it, or Parquet with the same JSON inside.

A result with further tables is a folder: `genes.tsv`, and a Parquet file for each of the others.
"""

import csv
import gzip
import json
import logging
import sys
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.columns import as_array
from hdherit.errors import InputError
from hdherit.results.atomic import STDOUT, replacing, require_finished
from hdherit.results.provenance import FORMAT_VERSION, sidecar, without_names
from hdherit.results.rows import numbers
from hdherit.results.schema import COLUMNS, arrow_schema
from hdherit.results.text import as_tsv, parse_text

log = logging.getLogger(__name__)

# Format 1 has none of these. Its p_value is the polygenic test, which a missing p_polygenic shows.
SINCE_FORMAT_2 = (
    "gene_name",
    "gene_start",
    "gene_end",
    "p_polygenic",
    "r2_background",
    "variance_left",
    "r2_for_mean",
)
SINCE_FORMAT_3 = ("rare_excess", "rare_rate", "rare_missed")
GENES_FILE = "genes.tsv"
_METADATA_KEY = b"hdherit"
_CHECKSUM = "table_sha256"


def migrated(table: pa.Table) -> pa.Table:
    """The format is told from the columns, since a text table may have lost its provenance."""
    if set(SINCE_FORMAT_3) <= set(table.column_names):
        return table
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns = dict.fromkeys(SINCE_FORMAT_3, pa.nulls(len(table), pa.float64())) | columns
    if set(SINCE_FORMAT_2).isdisjoint(columns):
        _add_format_2(table, columns)
    return pa.table(
        {column.name: columns.pop(column.name) for column in COLUMNS if column.name in columns} | columns
    )


def _add_format_2(table: pa.Table, columns: dict[str, pa.Array]) -> None:
    # A percent sign in an ID was written as it is.
    leads = [cell and cell.replace("%", "%25") for cell in table["lead_snps"].to_pylist()]
    columns["lead_snps"] = as_array(leads, pa.string())
    for column in COLUMNS:
        if column.name in SINCE_FORMAT_2:
            columns[column.name] = pa.nulls(len(table), column.arrow_type)
    # The nearest that it has is r2_mm, which small samples lower by m / (m + 1) and by m / (m + 2).
    for_mean = numbers(table, "r2_mm") * (1 + 3 / np.maximum(numbers(table, "n_samples"), 1))
    columns["r2_for_mean"] = as_array(for_mean, pa.float64())


@dataclass(frozen=True)
class Results:
    table: pa.Table  # one row a gene
    provenance: Mapping[str, Any]  # empty if a text table has no JSON file beside it
    intact: bool = True  # False if a table is not the one that its provenance was written with
    tables: Mapping[str, pa.Table] = field(default_factory=dict)  # the further ones, by name
    checksum: str | None = None  # of a table as it was read


def genes_file(results: Path) -> Path:
    return results / GENES_FILE if results.is_dir() else results


def folder_files(tables: Iterable[str]) -> list[str]:
    """The files of a result with these further tables."""
    return [GENES_FILE, f"{GENES_FILE}.json", *(f"{table}.parquet" for table in tables)]


def with_provenance(table: pa.Table, provenance: Mapping[str, Any]) -> pa.Table:
    return table.replace_schema_metadata({_METADATA_KEY: json.dumps(provenance)})


def provenance_of(table: pa.Table) -> dict[str, Any]:
    return dict(json.loads((table.schema.metadata or {}).get(_METADATA_KEY, "{}")))


def write_results(results: Results, out: Path) -> None:
    """To a file, or if there are further tables to an output folder's `new`."""
    if not results.tables:
        write_table(results.table, results.provenance, out)
        return
    # The genes come last, and name the checksums of the others, so that no two runs' files can mix.
    checksums = {
        name: _write_parquet(table, results.provenance, out / f"{name}.parquet")
        for name, table in results.tables.items()
    }
    write_table(results.table, {**results.provenance, "tables": checksums}, out / GENES_FILE)


def write_table(table: pa.Table, provenance: Mapping[str, Any], out: Path) -> None:
    if out == STDOUT:
        log.info(f"Provenance: {json.dumps(provenance)}")
        sys.stdout.buffer.write(as_tsv(table))
        sys.stdout.buffer.flush()
    elif _is_parquet(out):
        _write_parquet(table, provenance, out)
    else:
        text = as_tsv(table)
        record = {**provenance, _CHECKSUM: sha256(text).hexdigest()}
        # The table is renamed last, so that its arrival means that both files are there.
        with replacing(out) as temporary, replacing(sidecar(out)) as temporary_sidecar:
            temporary.write_bytes(gzip.compress(text, 6, mtime=0) if _is_gzip(out) else text)
            temporary_sidecar.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def read_results(path: Path, further_tables: bool = False) -> Results:
    """Open the genes of a file or folder that hdherit wrote, and if asked a folder's further tables."""
    genes = genes_file(path)
    results = read_table(genes)
    table = results.table
    if set(arrow_schema().names) <= {*table.column_names, *SINCE_FORMAT_2, *SINCE_FORMAT_3}:
        table = migrated(table)
    if missing := [name for name in arrow_schema().names if name not in table.column_names]:
        raise InputError(
            f"{genes} is not a table from `hdherit run` or `hdherit merge`: it has no column {missing[0]}. "
            "Keep every column, separated by tabs, commas or semicolons."
        )
    provenance = dict(results.provenance)
    checksums = provenance.pop("tables", {})
    if not further_tables:
        return Results(table, provenance, results.intact)
    tables = {name: read_table(genes.with_name(f"{name}.parquet")) for name in checksums}
    unchanged = all(each.intact and each.checksum == checksums[name] for name, each in tables.items())
    return Results(
        table, provenance, results.intact and unchanged, {name: each.table for name, each in tables.items()}
    )


def read_table(path: Path) -> Results:
    """Any one table, whatever its columns."""
    require_finished(path)
    try:
        results = _read_parquet(path) if _is_parquet(path) else _read_tsv(path)
    except (OSError, EOFError, ValueError, OverflowError, csv.Error, zlib.error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path} as hdherit results: {cause}") from error
    if results.provenance.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later hdherit. Upgrade hdherit to read it.")
    return replace(results, provenance=without_names(results.provenance))


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _content_checksum(table: pa.Table) -> str:
    """Of the names and values alone, since the bytes of a Parquet file depend on what wrote it."""
    import pyarrow.csv

    digest = sha256(json.dumps(table.column_names).encode())
    for batch in table.to_batches(max_chunksize=2**16):
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
        digest.update(text.getvalue())
    return digest.hexdigest()


def _write_parquet(table: pa.Table, provenance: Mapping[str, Any], out: Path) -> str:
    """Returns the table's checksum."""
    import pyarrow.parquet as pq

    checksum = _content_checksum(table)
    with replacing(out) as temporary, temporary.open("wb") as file:
        pq.write_table(with_provenance(table, {**provenance, _CHECKSUM: checksum}), file)
    return checksum


def _read_parquet(path: Path) -> Results:
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        table = pq.ParquetFile(file).read(use_threads=False)
    provenance = provenance_of(table)
    # Format 1 has no checksum in a Parquet file.
    written = provenance.pop(_CHECKSUM, None)
    found = written and _content_checksum(table)
    return Results(table.replace_schema_metadata(), provenance, written == found, checksum=found)


def _read_tsv(path: Path) -> Results:
    text = gzip.decompress(path.read_bytes()) if _is_gzip(path) else path.read_bytes()
    table = parse_text(text)
    if not sidecar(path).exists():
        return Results(table, {})
    provenance = _read_sidecar(sidecar(path))
    return Results(table, provenance, provenance.pop(_CHECKSUM, None) == sha256(text).hexdigest())


def _read_sidecar(path: Path) -> dict[str, Any]:
    with suppress(ValueError):
        provenance = json.loads(path.read_bytes())
        if isinstance(provenance, dict) and isinstance(provenance.get("format_version", 0), int):
            return provenance
    raise ValueError(f"{path.name} beside it is not the JSON record that hdherit wrote.")
