"""Which files a job wrote, in a folder without its record: one from hdherit 0.2, or a copy by `cp DIR/*`.

A table is known by the checksum in its provenance. A figure or page has none, and is known by the table
that was always written with it.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hdherit.errors import InputError
from hdherit.results.atomic import file_checksum
from hdherit.results.files import read_table, sidecar
from hdherit.results.privacy import PRIVATE_ENDING
from hdherit.results.provenance import STREAMED

# For each job, its tables and the files that come with them.
_TABLES: dict[str, dict[str, tuple[str, ...]]] = {
    "finemap": {"genes.tsv": (), "snps.parquet": ()},
    "compare": {
        "genes.parquet": (),
        "pairs.tsv": ("means.tsv", "compare.html", "compare.pdf", "compare.png"),
    },
    "calibrate": {"calibration.tsv": ("calibration.png",)},
    "table-s1": {"table_s1.tsv": ("figure_1.png", "figure_1.pdf"), "table_s1_estimates.tsv": ()},
    "figure-2": {"figure_2.tsv": ("figure_2.png", "figure_2.pdf"), "figure_2_simulated.tsv": ()},
    "battey-reid": {"battey_reid.tsv": ()},
}
RECOGNISED_JOBS = (*_TABLES, "export", f"finemap{PRIVATE_ENDING}")
_FACTORS_HEADER = b"IID\texpression_PC"
_SET_PAIRS_HEADER = b"set\t"


def files_written_by(job: str, folder: Path) -> set[str]:
    if job.endswith(PRIVATE_ENDING):
        shared = folder.parent / folder.name.removesuffix(PRIVATE_ENDING)
        names = list(_with_tables(job.removesuffix(PRIVATE_ENDING), shared, folder))
    else:
        names = _exported(folder) if job == "export" else list(_with_tables(job, folder, folder))
    return {name for name in names if name == Path(name).name and _is_plain_file(folder / name)}


def _with_tables(job: str, of_tables: Path, folder: Path) -> Iterator[str]:
    """The files in `folder`, which is `of_tables` or its private folder."""
    command, _, chunk = job.partition("-") if job.startswith("compare-") else (job, "", "")
    for table, companions in ({f"{chunk}.parquet": ()} if chunk else _TABLES.get(job, {})).items():
        provenance = _provenance(of_tables / table)
        if not provenance or provenance.get("command", command) != command:
            continue
        if folder == of_tables:
            yield from (table, *companions, *[sidecar(Path(table)).name] * table.endswith(".tsv"))
        for entry in provenance.get(STREAMED, {}).values():
            path = folder / Path(entry["file"]).name
            if _is_plain_file(path) and file_checksum(path) == entry["sha256"]:
                yield path.name
        if table == "pairs.tsv" and _starts_with(folder / "set_pairs.tsv", _SET_PAIRS_HEADER):
            yield "set_pairs.tsv"
        if not chunk or chunk.startswith("1-of-"):
            factors = [f"{label}.factors.tsv" for label in provenance.get("tissues", ())]
            factors += ["factors.tsv"] if provenance.get("preparation", {}).get("expression_pcs") else []
            yield from (name for name in factors if _starts_with(folder / name, _FACTORS_HEADER))


def _exported(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / "export.json").read_bytes())
        if {"version", "format", "finemap"} <= set(record):
            return ["export.json", *map(str, record["files"])]
    return []


def _provenance(path: Path) -> Mapping[str, Any]:
    with suppress(InputError):
        if _is_plain_file(path) and (found := read_table(path)).intact:
            return found.provenance
    return {}


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _starts_with(path: Path, start: bytes) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(start)) == start
    return False
