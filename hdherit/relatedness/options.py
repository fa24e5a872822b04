"""The options that decide what is corrected for."""

import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from hdherit.errors import InputError


@dataclass(frozen=True)
class CorrectionOptions:
    kinship: Literal["auto", "none"] | Path = "auto"
    genotype_pcs: Literal["auto"] | int = "auto"
    equalize_sexes: bool = True
    equalize_ancestries: bool = True

    @property
    def files(self) -> list[Path]:
        return [self.kinship] if isinstance(self.kinship, Path) else []


def parse_kinship(given: object) -> str | Path:
    if isinstance(given, str) and given.strip().lower() in ("auto", "none"):
        return given.strip().lower()
    if not isinstance(given, str | PathLike):
        raise InputError(f"--kinship is auto, none or the path of a file, not a {type(given).__name__}.")
    return Path(given)


def parse_genotype_pcs(given: object) -> str | int:
    word = str(given).strip().lower()
    if not re.fullmatch(r"auto|[0-9]{1,9}", word):
        raise InputError(f"--genotype-pcs is auto or a whole number from 0, not '{given}'.")
    return word if word == "auto" else int(word)


def parse_yes_or_no(option: str, given: object) -> bool:
    word = str(given).strip().lower()
    if word not in ("yes", "no", "true", "false"):
        raise InputError(f"--{option} is yes or no, not '{given}'.")
    return word in ("yes", "true")
