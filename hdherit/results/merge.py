"""Joins the parts that `--chunk` wrote."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hdherit.errors import InputError
from hdherit.results.files import Results, genes_file, read_results, read_table
from hdherit.results.provenance import FORMAT_VERSION, identity, sidecar
from hdherit.results.rows import with_q_values
from hdherit.results.streamed import streamed_file


def join_chunks(paths: Sequence[Path], parts: Sequence[Results]) -> Results:
    """Their tables in the order of the chunks, if these are exactly the parts of one run of any command."""
    _require_one_run(paths, parts)
    _require_each_once(paths, parts)
    parts = sorted(parts, key=chunk_number)
    provenance = {name: value for name, value in parts[0].provenance.items() if name != "chunk"}
    provenance["created"] = max(part.provenance["created"] for part in parts)
    for name in provenance.keys() & {"statuses", "variants_in_windows"}:
        counts = Counter[str]()
        for part in parts:
            counts.update(part.provenance[name])
        provenance[name] = dict(counts.most_common() if name == "statuses" else counts)
    # A chunk of `partition` without a gene has no columns either.
    table = pa.concat_tables([part.table for part in parts if len(part.table)] or [parts[0].table])
    further = {name: pa.concat_tables(part.tables[name] for part in parts) for name in parts[0].tables}
    return Results(table, provenance, tables=further)


def chunk_number(part: Results) -> int:
    return int(part.provenance["chunk"]["number"])


def merge_parts(paths: Sequence[Path]) -> Results:
    """The tables that one `run` or `finemap` would have given."""
    whole = join_chunks(paths, parts := [_read_part(path) for path in paths])
    rows = [row for part in sorted(parts, key=chunk_number) for row in part.provenance["chunk"]["rows"]]
    n_genes = parts[0].provenance["chunk"]["genes_in_all"]
    if len(whole.table) != len(rows) or sorted(rows) != list(range(n_genes)):
        raise InputError("The parts do not hold each gene exactly once. Run the chunks again.")
    table = with_q_values(whole.table.take(np.argsort(rows)))
    provenance = {**whole.provenance, "format_version": FORMAT_VERSION, "merged_from": list(map(str, paths))}
    return Results(
        table, provenance, tables={name: _in_order(each, table) for name, each in whole.tables.items()}
    )


def streamed_parts(paths: Sequence[Path], name: str) -> list[Path]:
    """The parts' files of a streamed table, in the order of the chunks."""
    files = {}
    for path in paths:
        genes = genes_file(path)
        provenance = read_table(genes).provenance
        files[provenance["chunk"]["number"]] = streamed_file(name, provenance, genes)
    return [files[number] for number in sorted(files)]


def _in_order(table: pa.Table, genes: pa.Table) -> pa.Table:
    """A further table, with its genes in their order in `genes` and each gene's rows as they were."""
    places = pc.index_in(table["gene_id"], genes["gene_id"].combine_chunks())
    return table.take(pc.sort_indices(places))


def _read_part(path: Path) -> Results:
    part = read_results(path, further_tables=True)
    if not part.provenance:
        raise InputError(
            f"{path} has no provenance. Give the parts as they were written; a text part needs "
            f"{sidecar(path).name} beside it."
        )
    if "chunk" not in part.provenance:
        raise InputError(f"{path} is a whole result, not a part from `hdherit run --chunk`. Leave it out.")
    if not part.intact:
        raise InputError(f"{path} was cut off or changed after it was written. Run that chunk again.")
    return part


def _require_one_run(paths: Sequence[Path], parts: Sequence[Results]) -> None:
    def traits(part: Results) -> dict[str, Any]:
        return identity(part.provenance) | {"number of chunks": part.provenance["chunk"]["of"]}

    expected = traits(parts[0])
    for path, part in zip(paths, parts, strict=True):
        found, digests = traits(part), {*part.provenance["digests"], *parts[0].provenance["digests"]}
        differences = [
            name if name in digests else f"{name} ({found.get(name)} against {expected.get(name)})"
            for name in expected | found
            if found.get(name) != expected.get(name)
        ]
        if differences:
            raise InputError(
                f"{path} and {paths[0]} are not parts of one run. They differ in: {', '.join(differences)}. "
                "Run every chunk with the same hdherit, input files and options."
            )


def _require_each_once(paths: Sequence[Path], parts: Sequence[Results]) -> None:
    total = parts[0].provenance["chunk"]["of"]
    seen: dict[int, Path] = {}
    for path, part in zip(paths, parts, strict=True):
        number = part.provenance["chunk"]["number"]
        if number in seen:
            raise InputError(f"Chunk {number}/{total} is repeated: {seen[number]} and {path}. Give it once.")
        seen[number] = path
    if len(seen) < total:
        shown = [f"{n}/{total}" for n in range(1, min(total, len(seen) + 10) + 1) if n not in seen][:10]
        more = ", ..." if total - len(seen) > len(shown) else ""
        raise InputError(
            f"Missing {total - len(seen)} of the {total} chunks: {', '.join(shown)}{more}. Run them, then "
            "merge again."
        )
