"""One chromosome under its several names."""

import re
from collections.abc import Iterable

_PREFIX = re.compile(r"^CHR(OM(OSOME)?)?_?(?=.)")
_HUMAN_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
# PLINK files the pseudo-autosomal regions apart, but their positions are those of X.
_PARTS_OF_X = ("XY", "PAR1", "PAR2")


def plain_chromosome(name: str) -> str:
    """`chr1`, `Chr01` and `1` are one name, and so are `chrM` and `MT`."""
    name = _PREFIX.sub("", name.upper())
    if re.fullmatch(r"[0-9]+(\.0)?", name):
        return name.removesuffix(".0").lstrip("0") or "0"
    return "MT" if name == "M" else name


class ChromosomeNames:
    """23 to 26 mean X, Y, XY and MT only where one side has just the numbers and the other the letters."""

    def __init__(self, of_genes: Iterable[str], of_variants: Iterable[str]) -> None:
        sides = [{plain_chromosome(name) for name in side} for side in (of_genes, of_variants)]
        letters = set(_HUMAN_CODES.values())
        self._human = not any(name.isdecimal() and int(name) > 26 for side in sides for name in side) and any(
            lettered & letters and not lettered & set(_HUMAN_CODES) and not numbered & {"X", "Y"}
            for lettered, numbered in (sides, sides[::-1])
        )
        self._known = {self.key(name) for side in sides for name in side}

    def key(self, name: str) -> str:
        name = plain_chromosome(name)
        if self._human:
            name = _HUMAN_CODES.get(name, name)
        return "X" if name in _PARTS_OF_X else name

    def requested(self, name: str) -> str | None:
        """The key for a name in --chr, or None if no file has it."""
        return next((key for key in map(self.key, possible_names(name)) if key in self._known), None)


def possible_names(name: str) -> list[str]:
    """The plain name, then those that might turn out to mean the same chromosome."""
    name = plain_chromosome(name)
    groups = (["X", "23", "25", *_PARTS_OF_X], ["Y", "24"], ["MT", "26"])
    return [name, *(other for group in groups if name in group for other in group)]
