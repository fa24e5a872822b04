"""The record of how a table was made, and what is kept out of it and of other results that are shared."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

FORMAT_VERSION = 4
STREAMED = "streamed"  # the key under which it names the tables that are never held whole
PRIVATE_ENDING = ".private"
# The tests of all the SNPs of a window are X'y, which can be solved for y.
WHY_PRIVATE = "with the genotypes, the statistics of every SNP give back each person's values"

_LISTS_OF_SAMPLES = ("hardly_any_reads", "mismatched")


def sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def identity(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """All that the numbers depend on, by a name for the user. Paths and threads are not part of it."""
    options = {f"--{name.replace('_', '-')}": value for name, value in provenance["options"].items()}
    return {"hdherit version": provenance["version"], **options, **provenance["digests"]}


def count_statuses(table: pa.Table) -> dict[str, int]:
    return dict(Counter(table["status"].to_pylist()).most_common())


def private_folder(folder: Path) -> Path:
    """Beside an output folder and not in it, so that a copy of that folder leaves it behind."""
    named = folder.resolve() if folder.name in ("", "..") else folder
    return named.parent / f"{named.name}{PRIVATE_ENDING}"


def without_names(record: Any) -> Any:
    """A provenance in which each list of samples is only its length. Up to format 3, files had the lists."""
    if not isinstance(record, dict):
        return record
    return {
        key: len(value) if key in _LISTS_OF_SAMPLES and isinstance(value, list) else without_names(value)
        for key, value in record.items()
    }
