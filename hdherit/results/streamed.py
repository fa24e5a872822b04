"""Tables with a row for each gene and each SNP of its window, which are never held whole.

Genes come in genome order, and none is split between two row groups of the Parquet file. The provenance of
the table of genes names each such file and its checksum, under `streamed`.
"""

import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.errors import InputError
from hdherit.estimators.associations import ASSOCIATIONS
from hdherit.results.atomic import (
    as_published,
    explaining_write_errors,
    file_checksum,
    replacing,
    require_finished,
)
from hdherit.results.folder import OutputFolder
from hdherit.results.protection import check_writable, require_ending
from hdherit.results.provenance import STREAMED, WHY_PRIVATE, private_folder

log = logging.getLogger(__name__)

_METADATA_KEY = b"hdherit"
_GROUP_ROWS = 2**17


class GeneWriter:
    def __init__(self, path: Path, writer: Any) -> None:
        self._path, self._writer = path, writer
        self._waiting: list[pa.Table] = []

    def add(self, rows: pa.Table) -> None:
        """The rows of one or more whole genes."""
        self._waiting.append(rows)
        if sum(map(len, self._waiting)) >= _GROUP_ROWS:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            group, self._waiting = pa.concat_tables(self._waiting), []
            with explaining_write_errors(self._path):
                self._writer.write_table(group, row_group_size=max(len(group), 1))


@contextmanager
def writing_genes(
    path: Path, name: str, schema: pa.Schema, provenance: Mapping[str, Any]
) -> Iterator[GeneWriter]:
    import pyarrow.parquet as pq

    record = {key: value for key, value in provenance.items() if key != STREAMED} | {"table": name}
    numbers = [field.name for field in schema if pa.types.is_floating(field.type)]
    with (
        replacing(path) as temporary,
        temporary.open("wb") as file,
        pq.ParquetWriter(
            file,
            schema.with_metadata({_METADATA_KEY: json.dumps(record)}),
            compression="zstd",
            # Neighbouring genes repeat the same variants, which zstd finds faster than a dictionary would.
            use_dictionary=False,
            use_byte_stream_split=numbers,
            write_statistics=[schema.names[0], "chrom", "position"],
        ) as writer,
    ):
        yield (genes := GeneWriter(path, writer))
        genes.flush()
    log.info(f"Wrote {as_published(path)}. Keep it private: {WHY_PRIVATE}.")


def streamed_path(name: str, associations: Path | None, results: Path, folder: OutputFolder | None) -> Path:
    """Where to write a table: to the file of --associations, or else to the private folder."""
    if associations and name == ASSOCIATIONS.name:
        holder = folder.holding(associations) if folder else None
        return holder.new / associations.name if holder else associations
    return (folder.private().new if folder else results.parent) / f"{name}.parquet"


def entry_for(file: Path, results: Path) -> dict[str, str]:
    """What the provenance of `results`, a file, says of a streamed table."""
    place = os.path.relpath(as_published(file).resolve(), as_published(results).parent.resolve())
    return {"file": place, "sha256": file_checksum(file)}


def streamed_candidates(name: str, provenance: Mapping[str, Any], results: Path) -> list[Path]:
    """Files where that table was written, or would be if folders were renamed or their files collected."""
    written = results.parent / provenance[STREAMED][name]["file"]
    places = [written, private_folder(results.parent) / written.name, results.with_name(written.name)]
    return [path for path in dict.fromkeys(places) if path.is_file()]


def streamed_file(name: str, provenance: Mapping[str, Any], results: Path) -> Path:
    """The file that was written together with `results`; an error if it is gone or is another."""
    entry = provenance[STREAMED][name]
    require_finished(results)
    if not (found := streamed_candidates(name, provenance, results)):
        missing = os.path.normpath(results.parent / entry["file"])
        raise InputError(f"{missing} is missing. It was written with {results}; put it back, or run again.")
    for path in found:
        if file_checksum(path) == entry["sha256"]:
            return path
    raise InputError(
        f"{found[0]} and {results} are from different runs, or the first was changed. Run the command that "
        "wrote them again."
    )


def join_files(parts: Sequence[Path], out: Path, name: str, provenance: Mapping[str, Any]) -> None:
    """Chunks are runs of genes in genome order, so theirs go end to end."""
    import pyarrow.parquet as pq

    with writing_genes(out, name, pq.read_schema(parts[0]), provenance) as writer:
        for part in parts:
            with pq.ParquetFile(part) as file:
                for group in range(file.num_row_groups):
                    writer.add(file.read_row_group(group, use_threads=False))


def associations_file(
    given: Path | None,
    inputs: Sequence[Path],
    outputs: Sequence[Path] = (),
    chunk: object = None,
    folder: OutputFolder | None = None,
) -> Path | None:
    """Where --associations goes, once it is checked. Each chunk has a file of its own."""
    if given is None:
        return None
    require_ending("--associations", given, (".parquet",))
    path = given.with_name(f"{given.stem}.{chunk}{given.suffix}") if chunk else given
    if path.resolve() in [each.resolve() for each in (folder.reserved if folder else outputs)]:
        raise InputError(f"--associations needs a file of its own, and {path} is for other results.")
    holder = folder.holding(path) if folder else None
    check_writable(path, inputs, holder.job if holder else None)
    if os.path.lexists(path) and not _holds_associations(path):
        raise InputError(
            f"{path} exists, and is not a file from --associations. It is left as it is: move it, or choose "
            "another name."
        )
    return path


def _holds_associations(path: Path) -> bool:
    import pyarrow.parquet as pq

    with suppress(OSError, ValueError, KeyError, TypeError, pa.ArrowException):
        return bool(json.loads(pq.read_schema(path).metadata[_METADATA_KEY])["table"] == ASSOCIATIONS.name)
    return False


class RowsByGene:
    """Reads any one gene of a streamed table; quickest in the file's order."""

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        self._file = pq.ParquetFile(path)
        self._latest: tuple[int, pa.Table] | None = None
        self._places: dict[str, tuple[int, int, int]] = {}  # row group, first row and number of rows
        for group in range(self._file.num_row_groups):
            genes = self._file.read_row_group(group, ["gene_id"], use_threads=False)["gene_id"]
            found = genes.value_counts()  # in order of appearance
            counts = found.field("counts").to_numpy()
            for gene, first, count in zip(
                found.field("values").to_pylist(), np.cumsum(counts) - counts, counts, strict=True
            ):
                self._places[gene] = group, int(first), int(count)

    def genes(self) -> list[str]:
        return list(self._places)

    def __getitem__(self, gene: str) -> pa.Table:
        group, first, count = self._places[gene]
        if self._latest is None or self._latest[0] != group:
            self._latest = group, self._file.read_row_group(group, use_threads=False).combine_chunks()
        return self._latest[1].slice(first, count)
