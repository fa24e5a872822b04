"""The one check of a path that is to be written: against the inputs, and against finished folders.

A folder may lack the record of what its job wrote, if it is from hdherit 0.2 or a copy by `cp DIR/*`.
A table is then known by the checksum in its provenance. A figure or page has none, and is known by the table
that was always written with it.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from hdherit.errors import InputError
from hdherit.results.atomic import STDOUT, file_checksum
from hdherit.results.provenance import PRIVATE_ENDING, STREAMED, sidecar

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
_ENDINGS = (".tsv", ".tsv.gz", ".parquet")
_LONGEST_NAME = 230  # file systems take 255 bytes, and the names of sidecars and checkpoints are longer
_RECORD_START, _RECORD_END = ".hdherit-", ".json"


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
    from hdherit.results.files import read_table  # which loads every estimator, for its columns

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


def check_writable(path: Path, inputs: Iterable[Path] = (), job: str | None = None) -> None:
    """Refuse now, before the long work, a path that could not be written or whose file must stay.

    `job` is given if the path is in that job's output folder, where it may replace its own files.
    """
    if len(os.fsencode(path.name)) > _LONGEST_NAME:
        raise InputError(f"Cannot write {path}: the name is too long for a file. Choose a shorter one.")
    if path.exists():
        if not path.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file. Give the name of a file.")
        if is_among(path, inputs):
            raise InputError(f"Cannot write {path}: it is one of the input files. Choose another name.")
        if (owners := _jobs_that_wrote(path.resolve())) and job not in owners:
            raise InputError(
                f"Cannot write {path}: it belongs to the finished results in {path.resolve().parent}. "
                "Choose another name."
            )
        if not os.access(path, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only. Choose another name.")
    try:
        with TemporaryFile(dir=path.resolve().parent):
            pass
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that exists and that you may write to."
        ) from error


def check_output(out: Path, inputs: Sequence[Path] = (), option: str = "--out") -> None:
    if out == STDOUT:
        return
    if not out.name.lower().endswith(_ENDINGS):
        raise InputError(
            f"{option} must end in .tsv, .tsv.gz or .parquet, or be - for standard output, not '{out}'."
        )
    check_writable(out, inputs)
    if out.suffix.lower() != ".parquet":
        check_writable(sidecar(out), inputs)


def check_writable_as(option: str, path: Path, endings: tuple[str, ...], inputs: Iterable[Path]) -> None:
    """The same, for a file whose ending chooses its format."""
    require_ending(option, path, endings)
    check_writable(path, inputs)


def require_ending(option: str, path: Path, endings: tuple[str, ...]) -> None:
    if path.suffix.lower() not in endings:
        raise InputError(f"{option} must end in {' or '.join(endings)}, not '{path}'.")


def is_among(file: Path, others: Iterable[Path]) -> bool:
    """Under any name, through links too."""
    return file.exists() and any(other.exists() and file.samefile(other) for other in others)


def record_file(folder: Path, job: str) -> Path:
    return folder / f"{_RECORD_START}{job}{_RECORD_END}"


def written_by(job: str, folder: Path) -> dict[str, list[str]]:
    """The names of a job's files in an output folder, and the checksums that each may have."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        files = json.loads(record_file(folder, job).read_bytes())["files"]
        return {name: list(sums) for name, sums in files.items() if name == Path(name).name}
    return {name: [file_checksum(folder / name)] for name in files_written_by(job, folder)}


def _jobs_that_wrote(file: Path) -> list[str]:
    records = file.parent.glob(f"{_RECORD_START}*{_RECORD_END}")
    jobs = {each.name.removeprefix(_RECORD_START).removesuffix(_RECORD_END) for each in records}
    return [job for job in jobs.union(RECOGNISED_JOBS) if file.name in written_by(job, file.parent)]
