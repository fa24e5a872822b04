"""The names of options, and the kinds of value that they take."""

import re
from collections.abc import Iterable
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from hdherit.errors import InputError

_SYNONYMS = {"true": "yes", "false": "no"}


def check_number(name: str, value: object) -> None:
    if not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not a {type(value).__name__}.")


def check_whole_number(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"--{name} is a whole number from {least}, not {value!r}.")


def check_flag(name: str, value: object) -> bool:
    """The word "no" would count as true."""
    if value not in (True, False, None):
        raise InputError(f"{name} is True or False, not {value!r}.")
    return bool(value)


def one_of(words: Iterable[str], keyword: str, given: object) -> Any:
    """In any letter case. True and False stand for yes and no."""
    word = str(given).strip().lower().replace("_", "-")
    if found := [each for each in words if each == _SYNONYMS.get(word, word)]:
        return found[0]
    raise InputError(
        f"{flag(keyword)} is {' or '.join(', '.join(words).rsplit(', ', 1))}, not {str(given)!r}."
    )


def count_or_auto(keyword: str, given: object) -> str | int:
    if not re.fullmatch(r"auto|[0-9]{1,9}", word := str(given).strip().lower()):
        raise InputError(f"{flag(keyword)} is auto or a whole number from 0, not {str(given)!r}.")
    return word if word == "auto" else int(word)


def path_of(keyword: str, given: object) -> Path:
    if not isinstance(given, str | PathLike):
        raise InputError(f"{keyword} takes a path, not a value of type {type(given).__name__}.")
    return Path(given)


def word_or_path(keyword: str, given: object) -> str | Path:
    if not isinstance(given, str | PathLike):
        raise InputError(f"{flag(keyword)} is auto, none or a file, not a {type(given).__name__}.")
    return (
        word
        if isinstance(given, str) and (word := given.strip().lower()) in ("auto", "none")
        else Path(given)
    )


def flag(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"
