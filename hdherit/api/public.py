"""What the functions for whole studies share: keywords, their documentation, and tables in memory."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator, Set
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_args

from hdherit.api.keywords import MEANINGS
from hdherit.api.tables import as_files, holds_tables
from hdherit.arguments import path_of
from hdherit.inputs.in_memory import folder_for_tables

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_SHARED = "The other keywords are the command's options, and None means the default:\n"


def public(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """The function sees a path in the place of each table. `**keywords: Unpack[…]` names its shared ones."""
    own = inspect.signature(function)
    parameters = [each for each in own.parameters.values() if each.kind is not each.VAR_KEYWORD]
    if "keywords" in own.parameters:
        (keywords,) = get_args(own.parameters["keywords"].annotation)
        shared = [name for name in MEANINGS if name in keywords.__optional_keys__]
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in shared
        ]
        text, example, rest = inspect.cleandoc(function.__doc__ or "").partition("Example:")
        function.__doc__ = f"{text}{_SHARED}{''.join(map(_described, shared))}\n{example}{rest}"
    signature = own.replace(parameters=parameters)

    @wraps(function)
    def with_tables(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        given = signature.bind(*arguments, **keywords).arguments
        given |= {name: list(each) for name, each in given.items() if isinstance(each, Iterator | Set)}
        call: Callable[..., Returned] = function
        if not (tables := [name for name, value in given.items() if holds_tables(name, value)]):
            return call(**given)
        with folder_for_tables() as folder:
            return call(**given | {name: as_files(name, given[name], folder) for name in tables})

    with_tables.__signature__ = signature  # type: ignore[attr-defined]
    return with_tables


def _described(keyword: str) -> str:
    meaning = re.sub(r"--([a-z-]+)", lambda flag: f"`{flag[1].replace('-', '_')}`", MEANINGS[keyword])
    meaning = meaning.replace("may be repeated", "several go in a list")
    return (
        textwrap.fill(f"{keyword}: {meaning}", 106, initial_indent="    ", subsequent_indent=" " * 8) + "\n"
    )


def paths_of(name: str, given: Any) -> list[Path]:
    """None, one or several."""
    return [path_of(name, each) for each in (given if isinstance(given, list | tuple) else [given]) if each]
