"""What the text of one cell means: a number, a position, a strand or a column's name."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.tables.text import quoted

MISSING = ("", ".", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null")
LARGEST_POSITION = 10**15
RATIO = re.compile(r"(\d{1,15})/(\d{1,15})", re.ASCII)

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE | re.ASCII)
_NUMERIC_TEXT = re.compile(r"[-+.0-9eE]*")
_FORMATTED_NUMBER = re.compile(r"[-+−(]?[$€£]?\d[\d.,'’\s]*(e[-+]?\d+)?\s?[%)€]?", re.IGNORECASE)
# R writes 100000 as 1e+05, and pandas as 100000.0. A spreadsheet's 1.61E+07 has lost digits.
_WHOLE_NUMBER = re.compile(r"-?\d{1,15}(\.0)?|\d(\.\d+)?e\+\d\d", re.ASCII)
_MONTH = "(jan|feb|mar|mrz|apr|may|jun|jul|aug|sep|oct|okt|nov|dec|dez)"
_DATE = re.compile(
    rf"\d\d?(-|\. ?){_MONTH}(-\d+)?|{_MONTH}[- ]\d\d|(\d\d?[/.]){{2}}20\d\d|20\d\d-\d\d-\d\d( [0:]+)?",
    re.IGNORECASE,
)
_STRANDS = {"+": 1, "1": 1, "+1": 1, "1.0": 1, "-": -1, "-1": -1, "-1.0": -1, "?": 0, "*": 0, "0": 0}
_STRANDS |= {"F": 1, "R": -1}  # in Illumina's manifests


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_formatted_number(cell: str) -> bool:
    """As in 1,5 or 12%: meant as a number, but its value would be a guess."""
    return not is_number(cell) and _FORMATTED_NUMBER.fullmatch(cell) is not None


def is_fraction(cell: str) -> bool:
    return is_number(cell) and not float(cell).is_integer()


def number(cell: str, place: str, missing: Collection[str] = MISSING) -> float:
    """A finite number, or NaN for a missing one."""
    if cell in missing:
        return math.nan
    if is_number(cell) and math.isfinite(value := float(cell)):
        return value
    if is_formatted_number(cell):
        raise InputError(
            f"{place}: {quoted(cell)} is not a plain number. Write numbers with a decimal point, "
            "not a decimal comma, and without thousands separators or units."
        )
    raise InputError(
        f"{place}: {quoted(cell)} is not a finite number. Correct it; if it marks a missing value, "
        "write NA or name it with --missing."
    )


def ratio(cell: str, place: str) -> tuple[float, float]:
    """LeafCutter's 3/10: an intron's reads, and its cluster's."""
    if match := RATIO.fullmatch(cell):
        return float(match[1]), float(match[2])
    raise InputError(
        f"{place}: {quoted(cell)} is not two counts such as 3/10, as other cells are. A spreadsheet turns "
        "those into dates; give the file as LeafCutter wrote it."
    )


def plain_numbers(column: Collection[str]) -> list[float] | None:
    """The values if every cell is a finite number, at a fraction of the cost of asking cell by cell."""
    try:
        # Among these characters, float takes just what `is_number` does.
        values = list(map(float, column)) if _NUMERIC_TEXT.fullmatch("".join(column)) else None
    except ValueError:
        return None
    return values if values and all(map(math.isfinite, values)) else None


def is_position(cell: str) -> bool:
    return _WHOLE_NUMBER.fullmatch(cell) is not None and float(cell) < LARGEST_POSITION


def position(cell: str, place: str) -> int:
    if not is_position(cell) or not float(cell).is_integer():
        raise InputError(
            f"{place}: {quoted(cell)} is not a position. Write it in full, as a whole number of bases "
            "without separators."
        )
    return int(float(cell))


def is_strand(cell: str) -> bool:
    return cell in _STRANDS or cell in MISSING


def strand(cell: str, place: str) -> int:
    if not is_strand(cell):
        raise InputError(f"{place}: {quoted(cell)} is not a strand. Write +, - or a full stop if unknown.")
    return _STRANDS.get(cell, 0)


def is_date(cell: str) -> bool:
    """As a spreadsheet rewrites SEPT3 or MARCH1."""
    return _DATE.fullmatch(cell) is not None


def plain_word(cell: str) -> str:
    """Without what typing varies: letter case, the forms of a letter, blanks and a closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".")


def plain_name(heading: str) -> str:
    """`#Gene ID`, `gene_id` and `GeneID` name the same column."""
    return (heading if heading.isalnum() else re.sub(r"[\W_]", "", heading)).lower()


def find_heading(header: Sequence[str], patterns: Sequence[str], besides: int | None = None) -> int | None:
    """The first column whose plain name fits the first pattern that any fits."""
    names = [plain_name(cell) for cell in header]
    for pattern in patterns:
        for index, name in enumerate(names):
            if index != besides and re.fullmatch(pattern, name):
                return index
    return None


def refuse_thousands_points(rows: Floats, place: str, names: Sequence[str]) -> None:
    """Stop if all the rows could have a point between the thousands, and one passes from 999 to 1.000."""
    crossing = None
    for name, row in zip(names, rows, strict=True):
        row = row[~np.isnan(row) & (row != 0)]
        if ((row < 1) | (row >= 1000)).any() or (row != row.round(3)).any():
            return
        hundreds, thousands = row[row >= 100], row[(row < 10) & (row != row.round(2))]
        if not crossing and len(hundreds) and len(thousands) and (hundreds == hundreds.round()).all():
            crossing = name, hundreds.max(), thousands.min()
    if crossing:
        name, below, above = crossing
        raise InputError(
            f"{place} {quoted(name)} has whole numbers up to {below:.0f} and then {above:.3f}, which seems "
            f"to mean {1000 * above:.0f}. Export the table again without thousands separators."
        )
