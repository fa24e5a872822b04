"""One chromosome under its several names, and which chromosomes are autosomes."""

import glob
import logging
import re
from collections.abc import Iterable, Mapping
from enum import Enum, auto

from hdherit.inputs.tables.text import examples

_PREFIX = re.compile(r"^CHR(OM(OSOME)?)?_?(?=.)")
_HUMAN_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
# PLINK files the pseudo-autosomal regions apart, but their positions are those of X.
_PARTS_OF_X = ("XY", "PAR1", "PAR2")
_FIRST_NUMBER_OF_X = 19  # in pigs
_LENGTH_OF_X = range(100_000_000, 200_000_000)
logger = logging.getLogger(__name__)

PLACEHOLDER = "{chrom}"
# A dot only as in NC_035161.2, so that chr{chrom} does not take in chr1.pruned.
_LABEL = r"[\w-]+(?:\.\d+)?"


class Kind(Enum):
    AUTOSOME = auto()
    X = auto()  # or Z
    HAPLOID = auto()  # Y, W and the organelles
    UNKNOWN = auto()


# With their scaffolds (X_random), and the RefSeq and GenBank accessions for people and mice.
_NAMES = {
    Kind.X: re.compile(r"(X|Z|XY|PAR[12]?)(_.*)?|(NC_000023|CM000685|NC_000086)(\.\d+)?"),
    Kind.HAPLOID: re.compile(
        r"(Y|W)(_.*)?|MT|MTDNA|MITO.*|PT|PLTD|(NC_000024|CM000686|NC_012920|J01415|NC_000087|NC_005089)(\.\d+)?"
    ),
}
# 7, 2L and 3A; yeast's IV; accessions; linkage groups, scaffolds and what is unplaced.
_OTHER_NAMES = re.compile(
    r"\d+[A-Z]?|[IVX]+|[A-Z]{1,6}_?\d{5,}(\.\d+)?|(LG|SCAF|CONTIG)\w*\d|U|UN(_.*)?|.*_(RANDOM|ALT)"
)


def plain_chromosome(name: str) -> str:
    """`chr1`, `Chr01` and `1` are one name, and so are `chrM` and `MT`."""
    name = _PREFIX.sub("", name.upper())
    if re.fullmatch(r"[0-9]+(\.0)?", name):
        return name.removesuffix(".0").lstrip("0") or "0"
    return "MT" if name == "M" else name


def is_chromosome(name: str) -> bool:
    """Whether it has one of the usual forms of a chromosome's name."""
    return any(names.fullmatch(plain_chromosome(name)) for names in (*_NAMES.values(), _OTHER_NAMES))


def chromosome_order(name: str) -> tuple[str, str]:
    """A sort key that puts 2 before 10."""
    return plain_chromosome(name).rjust(30), name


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


class Karyotype:
    """Which of the genotypes' chromosomes are autosomes, from their names and last positions.

    PLINK numbers X, Y, XY and MT on from the last autosome: from 23 in people, 20 in mice, 30 in cattle.
    A mammal's last autosomes are its shortest, so a chromosome there of the length of X is X.
    """

    def __init__(self, lengths: Mapping[str, int], of_genes: Iterable[str] = ()) -> None:
        """`lengths` is by plain name, with 0 for a chromosome whose file has not been read."""
        self._roman = "XI" in lengths or "IX" in lengths  # yeast's X is ten
        lettered = bool(lengths.keys() & {"X", "Y", "Z", "W"})
        numbers = {int(name) for name in lengths if name.isdecimal()}
        last = max(numbers, default=0)
        self._numbers_of_x = {
            number
            for number in range(max(_FIRST_NUMBER_OF_X, last - 3), last + 1)
            if not lettered and lengths.get(str(number), 0) in _LENGTH_OF_X
        }
        genes = {plain_chromosome(name) for name in of_genes}
        other_species = (
            last > 26
            or numbers >= set(range(1, 25))  # sheep, buffalo, zebrafish
            or genes >= {"23", "X"}
            or any(name.isdecimal() and int(name) > 26 for name in genes)
        )
        self._human = not lettered and last <= 26 and (23 in self._numbers_of_x or not other_species)

    def kind(self, name: str) -> Kind:
        name = plain_chromosome(name)
        if self._human:
            name = _HUMAN_CODES.get(name, name)
        if name.isdecimal():
            if int(name) in self._numbers_of_x:
                return Kind.X
            after_x = any(int(name) > number for number in self._numbers_of_x)
            return Kind.UNKNOWN if after_x or name == "0" else Kind.AUTOSOME
        if name == "X" and self._roman:
            return Kind.AUTOSOME
        return next((kind for kind, names in _NAMES.items() if names.fullmatch(name)), Kind.AUTOSOME)


def chromosome_paths(pattern: str, suffix: str = "", quiet: bool = False) -> dict[str, str]:
    """By chromosome, the paths that are files once `suffix` is added. Without {chrom}, the path by ""."""
    if PLACEHOLDER not in pattern:
        return {"": pattern}
    first, *rest = (pattern + suffix).split(PLACEHOLDER)
    expression = f"{re.escape(first)}(?P<label>{_LABEL}){'(?P=label)'.join(map(re.escape, rest))}"
    paths = glob.glob("*".join(map(glob.escape, (first, *rest))))
    found = {match["label"]: path for path in paths if (match := re.fullmatch(expression, path))}
    labels = _chromosomes(list(found))
    if not quiet and (others := sorted(found[label] for label in found.keys() - labels)):
        logger.warning(f"Not read, because {PLACEHOLDER} stands only for chromosomes: {examples(others)}.")
    return {label: pattern.replace(PLACEHOLDER, label) for label in sorted(labels, key=chromosome_order)}


def _chromosomes(labels: list[str]) -> set[str]:
    """A species without plain numbers has its own series, such as Gm01 to Gm20, or A1 to F2 in cats."""
    known = set(filter(is_chromosome, labels))
    series = {label for label in labels if re.search(r"\d", label)}
    has_numbers = any(plain_chromosome(label).isdecimal() for label in labels)
    return known if has_numbers or len(series - known) < 2 else known | series
