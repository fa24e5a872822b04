"""Failures that reach the user as one message, without a traceback."""

from importlib.util import find_spec


class HdheritError(Exception):
    """The work cannot go on. The message gives the cause and the remedy."""


class InputError(HdheritError, ValueError):
    """A file, array or option is wrong. The message names it, and the line or ID."""


class UsageError(InputError):
    """Options that do not go together, or one that is missing."""


def require_extra(module: str, extra: str, needed_for: str) -> None:
    """Stop with the install command if an optional dependency is absent."""
    if find_spec(module) is None:
        raise HdheritError(
            f"{needed_for} needs the '{extra}' extra. In the hdherit checkout, run: pip install '.[{extra}]'"
        )
