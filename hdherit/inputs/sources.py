"""Sources from loosely typed arguments, and every file that they name."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from math import inf
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from hdherit.arguments import count_or_auto, flag, one_of, path_of, word_or_path
from hdherit.errors import InputError
from hdherit.inputs.chromosomes import chromosome_paths
from hdherit.inputs.genotypes.plink import BFILE, PFILE, fileset_prefix
from hdherit.inputs.kinship import kinship_files
from hdherit.inputs.study import Counts, Ld, Sources, TraitKind
from hdherit.inputs.tables.cells import is_number
from hdherit.inputs.tables.text import quoted
from hdherit.model.marginal import Statistic

Parser = Callable[[str, Any], object]  # of an option's keyword and value
# The one preset, the paper's, corrects for nothing that it is not told of.
_AS_GIVEN = {"overall_level": "no", "mismatched": "keep", "sample_weights": "none"}
OF_SUMSTATS = ("sumstats_columns", "ld", "n", "trait", "statistic", "trait_sd", "cases", "prevalence")


def gather_sources(preset: str | None = None, **given: Any) -> Sources:
    """Lists of paths or names are one or several, and commas may join names. The other options are paths."""
    defaults = {"phenotype_groups": "auto"} if "phenotype_groups" in given else {}
    defaults |= _AS_GIVEN if preset is not None else {}
    chosen = defaults | {name: value for name, value in given.items() if value is not None}
    parsers: dict[str, Parser] = {
        "genotypes": lambda _, array: array,
        "covariates": lambda name, paths: tuple(path_of(name, each) for each in _several(paths)),
        "genes": _genes,
        "chromosomes": lambda _, names: tuple(
            each for name in _names("chr", names) for each in _in_range(name)
        ),
        "expression_pcs": count_or_auto,
        "mismatched": partial(one_of, ("drop", "keep")),
        **dict.fromkeys(("counts", "overall_level"), partial(one_of, get_args(Counts))),
        **dict.fromkeys(("phenotype_groups", "sample_weights"), word_or_path),
        **dict.fromkeys(("categorical", "numeric", "missing", "sumstats_columns"), _names),
        "ld": partial(one_of, get_args(Ld)),
        "trait": partial(one_of, get_args(TraitKind)),
        "statistic": partial(one_of, Statistic),
        "n": partial(_count, "the number of people in the study, such as 838"),
        "cases": partial(_count, "the number of cases in the study, such as 5000"),
        "trait_sd": partial(_positive, inf, "a positive number, such as 1"),
        "prevalence": partial(_positive, 1, "the share of the population who are cases, such as 0.01"),
    }
    parsed: dict[str, Any] = {name: parsers.get(name, path_of)(name, value) for name, value in chosen.items()}
    return Sources(**parsed)


def _count(meaning: str, keyword: str, given: object) -> int:
    if not re.fullmatch(r"[1-9]\d{0,8}(\.0)?|[1-9]\d{0,2}(,\d{3}){1,2}", word := str(given).strip()):
        raise InputError(f"{flag(keyword)} is {meaning}, not {quoted(word)}.")
    return int(float(word.replace(",", "")))


def _positive(below: float, meaning: str, keyword: str, given: object) -> float:
    if not (is_number(word := str(given).strip()) and 0 < float(word) < below):
        raise InputError(f"{flag(keyword)} is {meaning}, not {quoted(word)}.")
    return float(word)


def _genes(keyword: str, given: Any) -> Path | tuple[str, ...]:
    if isinstance(given, str | PathLike):
        return Path(given)
    if not (names := _names(keyword, given)):
        raise InputError("genes is empty. Give some IDs or names, or None for all genes.")
    return names


def _names(option: str, given: Any) -> tuple[str, ...]:
    items = _several(given)
    if wrong := [item for item in items if not isinstance(item, str | Real)]:
        raise InputError(f"{option} takes text or numbers, not a value of type {type(wrong[0]).__name__}.")
    return tuple(filter(None, (name.strip() for item in items for name in str(item).split(","))))


def _in_range(name: str) -> list[str]:
    """1-22, as PLINK takes it."""
    ends = re.fullmatch(r"(?:chr)?(\d{1,3})-(?:chr)?(\d{1,3})", name.lower())
    numbers = range(int(ends[1]), int(ends[2]) + 1) if ends else ()
    return list(map(str, numbers)) or [name]


def _several(given: Any) -> list[Any]:
    # A DataFrame or a dictionary would pass for the list of its column names.
    is_one = isinstance(given, str | bytes | Mapping) or getattr(given, "ndim", 1) != 1
    return list(given) if isinstance(given, Iterable) and not is_one else [given]


def input_files(sources: Sources, options: object = None) -> list[Path]:
    """Of any option that holds a path. Some of the files may not exist."""
    given = vars(sources) | (vars(options) if options else {})
    paths = {option: value for option, value in given.items() if isinstance(value, Path)}
    return [*sources.covariates, *(file for each in paths.items() for file in _files(*each))]


def _files(option: str, path: Path) -> Iterator[Path]:
    yield path
    endings: tuple[str, ...] = {"bfile": BFILE, "pfile": PFILE}.get(option, ("",))
    pattern = fileset_prefix(path, endings) if any(endings) else str(path)
    for name in chromosome_paths(pattern, endings[0], quiet=True).values():
        yield from (Path(name + ending) for ending in endings)
        if any(endings):
            yield Path(f"{name}{endings[1]}.zst")
        if option == "bgen":
            yield Path(name.removesuffix(".bgen") + ".sample")
    if option == "kinship":
        with suppress(InputError):  # which its reader will explain
            yield from kinship_files(path)
