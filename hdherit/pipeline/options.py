"""The options that decide a scan's numbers."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, get_args

from hdherit.arguments import (
    check_flag,
    check_number,
    check_whole_number,
    count_or_auto,
    one_of,
    word_or_path,
)
from hdherit.errors import InputError
from hdherit.estimators.intervals import check_level
from hdherit.estimators.registry import FURTHER, check_estimators
from hdherit.model.trait import NORMALIZATIONS, Normalization
from hdherit.relatedness.decision import CorrectionOptions
from hdherit.windows.plan import Anchor, WindowOptions

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "window": "1Mb",
        "anchor": "midpoint",
        "maf": 0.05,
        "geno": 0.1,
        "normalize": "none",
        "prune": "paper",
        "kinship": "none",
        "genotype_pcs": 0,
        "equalize_sexes": False,
        "equalize_ancestries": False,
    }
}
_UNITS = {"": 1, "b": 1, "bp": 1, "k": 1000, "kb": 1000, "m": 10**6, "mb": 10**6}
_LONGEST_FLANK = 10**10
# Unless a frequency is given. Ranks cannot tell the effect of fewer from as many outliers.
LEAST_CARRIERS = 4


@dataclass(frozen=True)
class ScanOptions(CorrectionOptions, WindowOptions):
    normalize: Normalization = "fitted"
    also: tuple[str, ...] = ()
    level: float = 0.95
    negative_control: bool = False
    prior: Path | None = None

    @property
    def files(self) -> list[Path]:
        return [*super().files, *filter(None, [self.prior])]

    def __post_init__(self) -> None:
        for name in ("maf", "geno"):
            check_number(name, getattr(self, name))
        check_level(self.level)
        if not 0 <= self.maf <= 0.5:
            raise InputError(f"--maf is a frequency from 0 to 0.5, such as 0.05, not {self.maf}.")
        if not 0 <= self.geno <= 1:
            raise InputError(f"--geno is a missing rate from 0 to 1, such as 0.1, not {self.geno}.")
        check_flag("negative_control", self.negative_control)
        check_whole_number("seed", self.seed, least=0)
        if self.prune is None and (names := [name for name in self.also if FURTHER[name].needs_pruning]):
            raise InputError(
                f"--also {names[0]} holds only for uncorrelated SNPs, and is far off under LD. "
                "Give --prune paper with it, or leave it out."
            )


def resolve_options(preset: str | None = None, **given: Any) -> ScanOptions:
    """Defaults, then the preset, then each option given; None counts as not given."""
    of_preset = {} if preset is None else PRESETS[one_of(PRESETS, "preset", preset)]
    chosen = of_preset | {name: value for name, value in given.items() if value is not None}
    parsers: dict[str, Callable[[Any], Any]] = {
        "window": parse_distance,
        "anchor": partial(one_of, get_args(Anchor), "anchor"),
        "scale": partial(one_of, ("sample", "hwe"), "scale"),
        "normalize": partial(one_of, NORMALIZATIONS, "normalize"),
        "prune": _parse_prune,
        "also": parse_also,
        "prior": Path,
        "kinship": partial(word_or_path, "kinship"),
        "genotype_pcs": partial(count_or_auto, "genotype_pcs"),
        "equalize_sexes": lambda given: one_of(("yes", "no"), "equalize_sexes", given) == "yes",
        "equalize_ancestries": lambda given: one_of(("yes", "no"), "equalize_ancestries", given) == "yes",
    }
    for name, parse in parsers.items():
        if name in chosen:
            chosen[name] = parse(chosen[name])
    return ScanOptions(**chosen, least_carriers=0 if "maf" in chosen else LEAST_CARRIERS)


def parse_distance(text: str | float) -> int:
    """Base pairs, from 500000, 500,000, 500kb, 0.5Mb or 5e5."""
    pattern = r"(\d{1,3}(?:,\d{3})+(?= *$)|\d*\.?\d+(?:e\+?\d{1,2})?) *([a-z]*)"
    match = re.fullmatch(pattern, str(text).strip().lower())
    if match and match[2] in _UNITS:
        distance = Decimal(match[1].replace(",", "")) * _UNITS[match[2]]
        if distance == int(distance) and distance <= _LONGEST_FLANK:
            return int(distance)
    raise InputError(
        "--window is a whole number of base pairs up to 1e10, such as 500000, 500kb, 1Mb or 1e6, not "
        f"'{text}'."
    )


def parse_also(names: object) -> tuple[str, ...]:
    several = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return check_estimators(",".join(map(str, several)).split(","))


def _parse_prune(value: str | float) -> float | str | None:
    word = str(value).strip().lower()
    if word in ("paper", "off"):
        return word if word == "paper" else None
    if re.fullmatch(r"\d*\.?\d+", word) and 0 < float(word) <= 1:
        return float(word)
    raise InputError(f"--prune is a correlation above 0 and up to 1, 'paper' or 'off', not '{value}'.")
