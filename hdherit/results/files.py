"""Result tables on disk: TSV with a JSON file beside it, or Parquet with the same JSON inside."""

import csv
import gzip
import json
import logging
import sys
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import pyarrow as pa

from hdherit.errors import InputError
from hdherit.results.atomic import check_writable, replacing
from hdherit.results.provenance import FORMAT_VERSION
from hdherit.results.schema import arrow_schema
from hdherit.results.text import as_tsv, parse_text

log = logging.getLogger(__name__)

STDOUT = Path("-")
_ENDINGS = (".tsv", ".tsv.gz", ".parquet")
_METADATA_KEY = b"hdherit"


@dataclass(frozen=True)
class Results:
    table: pa.Table
    provenance: Mapping[str, Any]  # empty if a text table has no JSON file beside it
    intact: bool = True  # False if a text table is not the one that its JSON file was written with


def sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def check_output(out: Path, inputs: Iterable[Path] = (), option: str = "--out") -> None:
    if out == STDOUT:
        return
    if not out.name.lower().endswith(_ENDINGS):
        raise InputError(
            f"{option} must end in .tsv, .tsv.gz or .parquet, or be - for standard output, not '{out}'."
        )
    check_writable(out, inputs)
    if not _is_parquet(out):
        check_writable(sidecar(out))


def with_provenance(table: pa.Table, provenance: Mapping[str, Any]) -> pa.Table:
    return table.replace_schema_metadata({_METADATA_KEY: json.dumps(provenance)})


def write_table(table: pa.Table, provenance: Mapping[str, Any], out: Path) -> None:
    if out == STDOUT:
        log.info(f"Provenance: {json.dumps(provenance)}")
        sys.stdout.buffer.write(as_tsv(table))
        sys.stdout.buffer.flush()
    elif _is_parquet(out):
        import pyarrow.parquet as pq

        with replacing(out) as temporary, temporary.open("wb") as file:
            pq.write_table(with_provenance(table, provenance), file)
    else:
        text = as_tsv(table)
        record = {**provenance, "table_sha256": sha256(text).hexdigest()}
        # The table is renamed last, so that its arrival means that both files are there.
        with replacing(out) as temporary, replacing(sidecar(out)) as temporary_sidecar:
            temporary.write_bytes(gzip.compress(text, 6, mtime=0) if _is_gzip(out) else text)
            temporary_sidecar.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def read_results(path: Path) -> Results:
    """Open a table that `run` or `merge` wrote."""
    try:
        results = _read_parquet(path) if _is_parquet(path) else _read_tsv(path)
    except (OSError, EOFError, ValueError, OverflowError, csv.Error, zlib.error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path} as hdherit results: {cause}") from error
    if results.provenance.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later hdherit. Upgrade hdherit to read it.")
    if missing := [name for name in arrow_schema().names if name not in results.table.column_names]:
        raise InputError(
            f"{path} is not a table from `hdherit run` or `hdherit merge`: it has no column {missing[0]}. "
            "Keep every column, separated by tabs or commas."
        )
    return results


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _read_parquet(path: Path) -> Results:
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        table = pq.ParquetFile(file).read(use_threads=False)
    provenance = json.loads((table.schema.metadata or {}).get(_METADATA_KEY, "{}"))
    return Results(table.replace_schema_metadata(), provenance)


def _read_tsv(path: Path) -> Results:
    text = gzip.decompress(path.read_bytes()) if _is_gzip(path) else path.read_bytes()
    table = parse_text(text.decode("utf-8-sig"))
    if not sidecar(path).exists():
        return Results(table, {})
    provenance = json.loads(sidecar(path).read_bytes())
    return Results(table, provenance, provenance.pop("table_sha256", None) == sha256(text).hexdigest())
