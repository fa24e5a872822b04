"""Sources from loosely typed arguments, and every file that they name."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from hdherit.errors import InputError
from hdherit.inputs.chromosomes import chromosome_paths
from hdherit.inputs.genotypes.plink import BFILE, PFILE, fileset_prefix
from hdherit.inputs.kinship import kinship_files
from hdherit.inputs.study import Counts, Sources
from hdherit.inputs.sumstats.options import take_descriptions
from hdherit.inputs.tables.text import quoted

_COUNTS: dict[str, Counts] = {"auto": "auto", "yes": "yes", "true": "yes", "no": "no", "false": "no"}


def gather_sources(
    genotypes: Any = None,
    covariates: Any = None,
    genes: Any = None,
    chromosomes: Any = None,
    counts: Any = None,
    expression_pcs: Any = None,
    overall_level: Any = None,
    mismatched: Any = None,
    sample_weights: Any = None,
    phenotype_groups: Any = "none",
    preset: Any = None,
    categorical: Any = None,
    numeric: Any = None,
    missing: Any = None,
    sumstats_columns: Any = None,
    **paths: Any,
) -> Sources:
    """`covariates` is one path or several. Lists of names are one or several, which commas may join."""
    descriptions = take_descriptions(paths)  # of summary statistics
    files: dict[str, Any] = {name: path_of(name, path) for name, path in paths.items() if path is not None}
    as_given = preset == "paper"  # it corrects for nothing that it is not told of
    return Sources(
        genotypes=genotypes,
        covariates=tuple(path_of("covariates", path) for path in _several(covariates)),
        genes=_genes(genes),
        chromosomes=tuple(each for name in _names("chr", chromosomes) for each in _in_range(name)),
        counts=_auto_yes_no("counts", counts),
        overall_level=_auto_yes_no(
            "overall-level", "no" if overall_level is None and as_given else overall_level
        ),
        mismatched=_mismatched(("keep" if as_given else "drop") if mismatched is None else mismatched),
        phenotype_groups=_word_or_file("phenotype_groups", phenotype_groups or "auto"),
        sample_weights=_word_or_file(
            "sample_weights", ("none" if as_given else "auto") if sample_weights is None else sample_weights
        ),
        expression_pcs=_expression_pcs(expression_pcs),
        categorical=_names("categorical", categorical),
        numeric=_names("numeric", numeric),
        missing=_names("missing", missing),
        sumstats_columns=_names("sumstats_columns", sumstats_columns),
        **descriptions,
        **files,
    )


def path_of(argument: str, given: Any) -> Path:
    if not isinstance(given, str | PathLike):
        raise InputError(f"{argument} takes a path, not a value of type {type(given).__name__}.")
    return Path(given)


def _genes(given: Any) -> Path | tuple[str, ...] | None:
    if given is None or isinstance(given, str | PathLike):
        return None if given is None else Path(given)
    if not (names := _names("genes", given)):
        raise InputError("genes is empty. Give some IDs or names, or None for all genes.")
    return names


def _auto_yes_no(option: str, given: Any) -> Counts:
    word = "auto" if given is None else str(given).lower()
    if word not in _COUNTS:
        raise InputError(f"--{option} is auto, yes or no, not {quoted(str(given))}.")
    return _COUNTS[word]


def _mismatched(given: Any) -> Literal["drop", "keep"]:
    if (word := str(given).lower()) not in ("drop", "keep"):
        raise InputError(f"--mismatched is drop or keep, not {quoted(str(given))}.")
    return "drop" if word == "drop" else "keep"


def _word_or_file(argument: str, given: Any) -> Literal["auto", "none"] | Path:
    if isinstance(given, str) and (word := given.strip().lower()) in ("auto", "none"):
        return "auto" if word == "auto" else "none"
    return path_of(argument, given)


def _expression_pcs(given: Any) -> int | Literal["auto"]:
    word = "0" if given is None else str(given).strip().lower()
    if word == "auto":
        return "auto"
    if not re.fullmatch(r"[0-9]{1,9}", word):
        raise InputError(f"--expression-pcs is auto or a whole number from 0, not {quoted(str(given))}.")
    return int(word)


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
    if given is None:
        return []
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
