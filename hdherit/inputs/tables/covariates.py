"""Covariate files to one numeric matrix of full rank."""

import logging
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.samples import GenotypedSamples, SampleId
from hdherit.inputs.study import Sources
from hdherit.inputs.tables import cells
from hdherit.inputs.tables.cells import refuse_thousands_points
from hdherit.inputs.tables.delimited import Row, TextTable
from hdherit.inputs.tables.missing_codes import COVARIATE_CODES, MissingCodes
from hdherit.inputs.tables.orientation import SampleColumns, locate_samples
from hdherit.inputs.tables.text import counted, examples, quoted

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CODE_WORDS = re.compile(
    r"\w*(batch|plate|flowcell)\w*|lane|run|pool|chip|slide|site|cent(er|re)|lab|cohort|study|group|cluster"
    r"|(super)?pop(ulation)?|race|ethnicity|ancestry|family|date|prep|kit|\w*btch"
)
# "Days" are a length of time, but the "day" or "year" of an extraction may be a batch.
_QUANTITY_WORDS = re.compile(
    r"age|bmi|rin|pmi|height|weight|dos(ag)?e|time|years|months|weeks|days|hours?|minutes|percent|pct"
    r"|n|n?(counts?|reads|cells|nuclei|genes|umis?)|depth|size|order|birth|yob"
)
logger = logging.getLogger(__name__)

# The share of a column's spread that other columns must leave unexplained, as in R's lm.
_COLLINEAR = 1e-7
_CONSTANT = 1e-14
MOST_COVARIATES = 5000
_PLINK_CODES = ("-9", "NONE")


def are_words(values: Sequence[str]) -> bool:
    """Mostly words. A few whole numbers may be among them, as in batches 7, 7b and 8a."""
    numbers = [cell for cell in values if cells.is_number(cell) or cells.is_formatted_number(cell)]
    return 2 * len(numbers) < len(values) and all(cell.isalnum() for cell in numbers)


def are_codes(name: str, values: Sequence[float]) -> bool:
    """Whether numbers stand for batches or the like.

    Categories contain the straight line, so a wrong yes costs only dimensions, and a wrong no leaves
    a confounder in. Two values are the same either way.
    """
    levels = set(values)
    if len(levels) <= 2 or not all(level.is_integer() for level in levels):
        return False
    says_code, says_quantity = _what_it_says(name)
    if says_code != says_quantity:
        return says_code
    return len(values) >= (10 if _fill_a_scale(values) else 3) * len(levels)


def _fill_a_scale(values: Sequence[float]) -> bool:
    """Whether whole numbers repeat as ages do, only because there are few to choose from.

    Codes start from 0, 1 or 101, or have four digits or more, as dates do, or leave gaps between them.
    """
    counts = Counter(map(int, values))
    lowest, highest = min(counts), max(counts)
    if lowest >= 1000 or (lowest % 100 in (0, 1) and highest - lowest < 1.5 * len(counts)):
        return False
    step = math.gcd(*(level - lowest for level in counts))
    with_neighbour = sum(n for level, n in counts.items() if level - step in counts or level + step in counts)
    return 2 * with_neighbour > len(values)


def _what_it_says(name: str) -> tuple[bool, bool]:
    words = [word.lower() for word in _WORD.findall(name)]
    return any(map(_CODE_WORDS.fullmatch, words)), any(map(_QUANTITY_WORDS.fullmatch, words))


def refuse_decimal_codes(name: str, path: Path, values: Sequence[float]) -> None:
    """Lanes 1.1 to 5.5 may be codes. They are not simply taken so, since as numbers 1.1 is also 1.10."""
    levels = set(values)
    few = 2 < len(levels) <= len(values) / 3
    if few and _what_it_says(name) == (True, False) and not all(level.is_integer() for level in levels):
        raise InputError(
            f"{path}: covariate {quoted(name)} is named like a batch, but its {len(levels)} values have "
            "decimals. Name it in --categorical if they are codes, or else in --numeric."
        )


def check_categories(name: str, path: Path, values: Sequence[str]) -> None:
    levels = sorted(set(values))
    if len(levels) > max(2, 0.5 * len(values)):
        raise InputError(
            f"{path}: covariate {quoted(name)} has {len(levels):,} different values among "
            f"{len(values):,} samples ({examples(levels)}), too many for categories. Delete it if it is a "
            "label; if it is a quantity, write plain numbers and name it in --numeric."
        )
    spellings: dict[str, str] = {}
    for level in levels:
        if (other := spellings.setdefault(cells.plain_word(level), level)) != level:
            raise InputError(
                f"{path}: covariate {quoted(name)} has both {quoted(other)} and {quoted(level)}. "
                "Spell one category one way, with the same characters, or give two more distinct names."
            )


@dataclass(frozen=True)
class Covariate:
    name: str
    path: Path
    values: Mapping[int, float] | Mapping[int, str]  # by sample; those without a value are absent
    is_categorical: bool = False


def read_covariates(
    path: Path, genotyped: GenotypedSamples, id_map: Mapping[str, str], sources: Sources
) -> tuple[set[int], list[Covariate]]:
    """The samples that the file has, and its covariates."""
    table = TextTable(path)
    layout = locate_samples(table, genotyped, id_map)
    covariates = table.labels(1) if isinstance(layout, SampleColumns) else layout.value_columns
    if list(islice(covariates, MOST_COVARIATES, MOST_COVARIATES + 1)):
        raise InputError(
            f"{path} has more than the limit of {MOST_COVARIATES:,} covariates. "
            "Check that it is not the expression table."
        )
    rows = list(table.rows())
    if isinstance(layout, SampleColumns):
        places = _match(layout.ids, path, genotyped, id_map)
        return set(places), [
            _covariate(
                row[layout.label] if layout.first else f"line {line}",
                path,
                {sample: row[layout.first + i] for sample, i in places.items()},
                dict.fromkeys(places, line),
                sources,
            )
            for line, row in rows
        ]
    ids, names = layout.ids, table.header
    if layout.first_row:
        ids, rows = [layout.first_row, *ids], [Row(table.header_line, names), *rows]
        names = [f"column {i + 1}" for i in range(len(names))]
    places = _match(ids, path, genotyped, id_map)
    lines = {sample: rows[i].number for sample, i in places.items()}
    return set(places), [
        _covariate(
            names[column],
            path,
            {sample: rows[i].cells[column] for sample, i in places.items()},
            lines,
            sources,
            layout.plink_style,
        )
        for column in layout.value_columns
    ]


def _match(
    ids: Sequence[SampleId], path: Path, genotyped: GenotypedSamples, id_map: Mapping[str, str]
) -> dict[int, int]:
    """Covariates may carry the IDs of the genotypes or those of the expression."""
    mapped = [(fid, id_map.get(iid, iid)) for fid, iid in ids]
    use_map = mapped != ids and genotyped.hits(mapped, {}) > genotyped.hits(ids, {})
    if mapped != ids:
        logger.info("%s: took its IDs as those of the %s.", path, "expression" if use_map else "genotypes")
    return genotyped.match(ids, path, id_map if use_map else {})


def _covariate(
    name: str,
    path: Path,
    column: Mapping[int, str],
    lines: Mapping[int, int],
    sources: Sources,
    plink_style: bool = False,
) -> Covariate:
    """With each sample's cell, and the number of its line."""
    codes = MissingCodes(sources.missing + (_PLINK_CODES if plink_style else ()))
    words, numbers = set(codes.words), codes.numbers
    present = {
        sample: cell
        for sample, cell in column.items()
        if cell not in words and not (numbers and cells.is_number(cell) and float(cell) in numbers)
    }
    if column and not present:
        raise InputError(f"{path}: covariate {quoted(name)} is missing for every sample. Delete it.")
    if _is_named(name, sources.categorical):
        return Covariate(name, path, present, is_categorical=True)
    is_numeric, texts = _is_named(name, sources.numeric), list(present.values())
    if (values := cells.plain_numbers(texts)) is None:
        if not is_numeric and are_words(texts):
            check_categories(name, path, texts)
            return Covariate(name, path, present, is_categorical=True)
        before, after = f"{path}, line", f"covariate {quoted(name)}"
        values = [cells.number(cell, f"{before} {lines[s]}, {after}") for s, cell in present.items()]
    codes.require_named(np.array([values]), f"{path}: covariate", [name], COVARIATE_CODES)
    refuse_thousands_points(np.array([values]), f"{path}: covariate", [name])
    return Covariate(name, path, dict(zip(present, values, strict=True)))


def recognize_codes(covariate: Covariate, samples: Sequence[int], sources: Sources) -> Covariate:
    """As categories, if its numbers look like codes in the analysed samples: they bear the cost."""
    name, path = covariate.name, covariate.path
    if covariate.is_categorical or _is_named(name, sources.numeric):
        return covariate
    values = [float(covariate.values[sample]) for sample in samples]
    if not are_codes(name, values):
        refuse_decimal_codes(name, path, values)
        return covariate
    levels = [f"{value + 0:.0f}" for value in values]
    check_categories(name, path, levels)
    logger.info(
        "Covariate %s has whole numbers that look like codes. If it is a quantity, name it in --numeric.",
        quoted(name),
    )
    return Covariate(name, path, dict(zip(samples, levels, strict=True)), is_categorical=True)


def _is_named(name: str, names: Sequence[str]) -> bool:
    return name.casefold() in map(str.casefold, names)


def check_names(known: Sequence[str], sources: Sources) -> None:
    """Each name in --categorical and --numeric must be a covariate's, and in only one of them."""
    for option, names in (("--categorical", sources.categorical), ("--numeric", sources.numeric)):
        if unknown := [name for name in names if not _is_named(name, known)]:
            hint = f"The covariates are {examples(known, limit=20)}" if known else "Give --covariates"
            raise InputError(f"{option}: there is no covariate {examples(unknown)}. {hint}.")
    if both := [name for name in sources.numeric if _is_named(name, sources.categorical)]:
        raise InputError(f"--categorical and --numeric both name {examples(both)}. Choose one.")


def code_covariates(covariates: Sequence[Covariate], samples: Sequence[int]) -> tuple[Floats, int]:
    """Centred columns of unit variance, none of them redundant, and the number that were."""
    names: list[str] = []
    columns: list[Floats] = []
    for covariate in covariates:
        for name, column in _columns(covariate, samples):
            names.append(name)
            columns.append(column)
    kept: list[Floats] = []
    redundant = []
    basis = np.empty((min(len(columns), len(samples)), len(samples)))
    for name, column in zip(names, columns, strict=True):
        scaled = column / (np.abs(column).max() or 1.0)
        centred = scaled - scaled.mean()
        if centred.std() > _CONSTANT:
            centred -= centred.mean()
            residual, earlier = centred / np.linalg.norm(centred), basis[: len(kept)]
            for _ in range(2):  # once leaves rounding error along the earlier columns
                residual -= (earlier @ residual) @ earlier
            if (length := np.linalg.norm(residual)) > _COLLINEAR:
                basis[len(kept)] = residual / length
                kept.append(centred / centred.std())
                continue
        redundant.append(name)
    if redundant:
        logger.info(
            "Dropped %s (constant, or implied by earlier ones): %s.",
            counted(len(redundant), "redundant covariate"),
            examples(redundant, limit=20),
        )
    kept.sort(key=np.ndarray.tobytes)  # so that not even rounding depends on the order of the columns
    return np.column_stack(kept) if kept else np.empty((len(samples), 0)), len(redundant)


def _columns(covariate: Covariate, samples: Sequence[int]) -> list[tuple[str, Floats]]:
    name = covariate.name
    values = np.array([covariate.values[sample] for sample in samples])
    if not covariate.is_categorical:
        distinct = np.unique(values)
        if 2 < len(distinct) <= len(values) / 2 and (distinct == distinct.round()).all():
            logger.info(
                "Covariate %s is fitted as a number. If it holds codes, name it in --categorical.",
                quoted(name),
            )
        return [(name, values)]
    levels = sorted(set(values.tolist()))
    logger.info("Covariate %s is coded as categories: %s.", quoted(name), examples(levels, limit=5))
    if len(levels) == 1:
        return [(name, np.ones(len(samples)))]
    return [(f"{name}={level}", (values == level).astype(np.float64)) for level in levels[1:]]
