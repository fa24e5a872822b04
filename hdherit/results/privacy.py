"""What is kept out of results that are shared: the people's names, and whatever gives back their values."""

from pathlib import Path
from typing import Any

PRIVATE_ENDING = ".private"
# The tests of all the SNPs of a window are X'y, which can be solved for y.
WHY_PRIVATE = "with the genotypes, the statistics of every SNP give back each person's values"

_LISTS_OF_SAMPLES = ("hardly_any_reads", "mismatched")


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
