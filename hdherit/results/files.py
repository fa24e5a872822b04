"""Result tables on disk: TSV with a JSON file beside it, or Parquet with the same JSON inside."""

import csv
import gzip
import io
import json
import logging
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import pyarrow as pa

from hdherit.errors import InputError
from hdherit.results.atomic import check_writable, replacing
from hdherit.results.provenance import FORMAT_VERSION
from hdherit.results.schema import COLUMNS, arrow_schema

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
        sys.stdout.buffer.write(_as_tsv(table))
        sys.stdout.buffer.flush()
    elif _is_parquet(out):
        import pyarrow.parquet as pq

        with replacing(out) as temporary, temporary.open("wb") as file:
            pq.write_table(with_provenance(table, provenance), file)
    else:
        text = _as_tsv(table)
        record = {**provenance, "table_sha256": sha256(text).hexdigest()}
        # The table is renamed last, so that its arrival means that both files are there.
        with replacing(out) as temporary, replacing(sidecar(out)) as temporary_sidecar:
            temporary.write_bytes(gzip.compress(text, 6, mtime=0) if _is_gzip(out) else text)
            temporary_sidecar.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def read_results(path: Path) -> Results:
    """Open a table that `run` or `merge` wrote."""
    try:
        results = _read_parquet(path) if _is_parquet(path) else _read_tsv(path)
    except (OSError, EOFError, ValueError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path} as hdherit results: {cause}") from error
    if results.provenance.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later hdherit. Upgrade hdherit to read it.")
    if missing := [name for name in arrow_schema().names if name not in results.table.column_names]:
        raise InputError(
            f"{path} is not a table from `hdherit run` or `hdherit merge`: it has no column {missing[0]}. "
            "Give the tab-separated or Parquet file as it was written."
        )
    return results


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _as_tsv(table: pa.Table) -> bytes:
    def cell(value: object) -> object:
        if value is None or value != value:
            return "NA"
        return f"{value:.7g}" if isinstance(value, float) else value

    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(table.column_names)
    writer.writerows(zip(*(map(cell, column.to_pylist()) for column in table.columns), strict=True))
    return text.getvalue().encode()


def _read_parquet(path: Path) -> Results:
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        table = pq.ParquetFile(file).read(use_threads=False)
    provenance = json.loads((table.schema.metadata or {}).get(_METADATA_KEY, "{}"))
    return Results(table.replace_schema_metadata(), provenance)


def _read_tsv(path: Path) -> Results:
    import pyarrow.csv

    text = gzip.decompress(path.read_bytes()) if _is_gzip(path) else path.read_bytes()
    types = arrow_schema([column.also for column in COLUMNS if column.also])
    table = pyarrow.csv.read_csv(
        io.BytesIO(text),
        read_options=pyarrow.csv.ReadOptions(use_threads=False),
        parse_options=pyarrow.csv.ParseOptions(delimiter="\t", newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(column_types=types, null_values=["NA", ""]),
    )
    # NA is a missing value in these, but a name in gene_id.
    for name in {"chrom", "lead_snps"} & set(table.column_names):
        values = [None if value in ("NA", "") else value for value in table[name].to_pylist()]
        table = table.set_column(table.column_names.index(name), name, pa.array(values, pa.string()))
    if not sidecar(path).exists():
        return Results(table, {})
    provenance = json.loads(sidecar(path).read_bytes())
    return Results(table, provenance, provenance.pop("table_sha256", None) == sha256(text).hexdigest())
