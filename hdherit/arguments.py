"""The names of options, and checks on the numbers that they are given."""

from numbers import Integral, Real

from hdherit.errors import InputError


def check_number(name: str, value: object) -> None:
    if not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not a {type(value).__name__}.")


def check_whole_number(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"--{name} is a whole number from {least}, not {value!r}.")


def flag(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"
