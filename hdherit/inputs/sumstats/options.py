"""The values of the options that describe summary statistics."""

import re
from collections.abc import Callable
from math import inf
from typing import Any, Literal, TypeVar, get_args

from hdherit.errors import InputError
from hdherit.inputs.tables.cells import is_number
from hdherit.inputs.tables.text import quoted
from hdherit.model.marginal import Statistic

Ld = Literal["reference", "in-sample"]
TraitKind = Literal["quantitative", "binary"]
Word = TypeVar("Word", bound=str)


def parse_ld(given: object) -> Ld | None:
    return _word("ld", given, get_args(Ld))


def _word(option: str, given: object, words: tuple[Word, ...]) -> Word | None:
    word = str(given).strip().lower().replace("_", "-")
    if given is not None and word not in words:
        raise InputError(f"--{option} is {' or '.join(words)}, not {quoted(str(given))}.")
    return None if given is None else next(each for each in words if each == word)


def _count(given: object, meaning: str) -> int | None:
    word = str(given).strip()
    if given is not None and not re.fullmatch(r"[1-9]\d{0,8}(\.0)?|[1-9]\d{0,2}(,\d{3}){1,2}", word):
        raise InputError(f"{meaning}, not {quoted(word)}.")
    return None if given is None else int(float(word.replace(",", "")))


def _positive(given: object, below: float, meaning: str) -> float | None:
    word = str(given).strip()
    if given is not None and not (is_number(word) and 0 < float(word) < below):
        raise InputError(f"{meaning}, not {quoted(word)}.")
    return None if given is None else float(word)


_PARSERS: dict[str, Callable[[object], object]] = {
    "ld": parse_ld,
    "n": lambda given: _count(given, "--n is the number of people in the study, such as 838"),
    "trait": lambda given: _word("trait", given, get_args(TraitKind)),
    "statistic": lambda given: _word("statistic", given, tuple(Statistic)),
    "trait_sd": lambda given: _positive(given, inf, "--trait-sd is a positive number, such as 1"),
    "cases": lambda given: _count(given, "--cases is the number of cases in the study, such as 5000"),
    "prevalence": lambda given: _positive(
        given, 1, "--prevalence is the share of the population who are cases, such as 0.01"
    ),
}
OF_SUMSTATS = ("sumstats_columns", *_PARSERS)


def take_descriptions(arguments: dict[str, Any]) -> dict[str, Any]:
    """Removes their values from the arguments, and parses them."""
    return {name: parse(arguments.pop(name, None)) for name, parse in _PARSERS.items()}
