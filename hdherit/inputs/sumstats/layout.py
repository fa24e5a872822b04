"""Which of a file's columns is which: by a known format, and by --sumstats-columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hdherit.errors import InputError
from hdherit.inputs.sumstats.formats import FORMATS, NAMED_COLUMNS, OF_BINARY_TRAITS, Format
from hdherit.inputs.tables.cells import plain_name
from hdherit.inputs.tables.text import examples, quoted

# What --sumstats-columns may name. A `variant` is an ID, which gives whatever has no column of its own.
ROLES = (
    *("gene", "chrom", "position", "effect_allele", "other_allele", "variant"),
    *("beta", "odds_ratio", "se", "z", "p", "log_p", "n", "cases", "controls", "frequency"),
)
_PLACE, _EFFECTS, _P_VALUES = {"chrom", "position"}, {"beta", "odds_ratio"}, {"p", "log_p"}
# A named column takes the place of a format's columns in these roles too.
_SUPERSEDED = {
    "z": (*_EFFECTS, "se"),
    "beta": ("z", "odds_ratio"),
    "odds_ratio": ("z", "beta"),
    "variant": _PLACE,
    "p": _P_VALUES,
    "log_p": _P_VALUES,
    "n": ("alleles_called", "alt_count"),
    "other_allele": ("ref", "alt"),
}
_EFFECT_ALLELES = "A1 EA allele1 tested_allele coded_allele risk_allele assessed_allele"


@dataclass(frozen=True)
class Layout:
    format: Format
    header: Sequence[str]
    columns: Mapping[str, int]  # by role
    binary: Sequence[int]  # columns that only a binary trait fills
    is_quantitative: bool  # unless one of those is filled

    @property
    def has_sizes(self) -> bool:
        return bool(self.columns.keys() & {"n", "alleles_called"}) or self.columns.keys() >= {
            "cases",
            "controls",
        }

    def heading(self, *roles: str) -> str:
        """That of the first of them which the file has, for a message."""
        return next(quoted(self.header[self.columns[role]]) for role in roles if role in self.columns)


def find_layout(header: Sequence[str], named: Sequence[str], path: Path) -> Layout:
    """`named` are the items of --sumstats-columns, which override those of a known format."""
    places: dict[str, int] = {}
    for place, heading in enumerate(header):
        places.setdefault(plain_name(heading), place)
    given = _named_columns(named, header, places, path)
    known = ((each, _columns(each.columns, places)) for each in FORMATS)
    by_role = {role: places[plain_name(role)] for role in ROLES if plain_name(role) in places}
    form, columns = next((each for each in known if each[1]), (NAMED_COLUMNS, by_role))
    dropped = {role for each in given for role in _SUPERSEDED.get(each, ())}
    if any(given.get(role, columns.get(role)) != columns.get(role) for role in ("beta", "odds_ratio")):
        dropped |= {*_P_VALUES, "frequency"} if columns.keys() & _EFFECTS else set()  # of another analysis
    merged = {role: place for role, place in columns.items() if role not in dropped} | given
    columns = {role: place for role, place in merged.items() if place is not None}

    has_alleles = "effect_allele" in columns and bool(columns.keys() & {"other_allele", "ref"})
    if has_alleles and columns.keys() >= _PLACE and "variant" not in given:
        columns.pop("variant", None)
    has_statistic = "z" in columns or (columns.keys() & _EFFECTS and columns.keys() & {"se", *_P_VALUES})
    if "variant" not in columns and columns.keys() >= {*_PLACE, "effect_allele"} and not has_alleles:
        raise InputError(
            f"{path} seems to name only the effect allele, and both alleles are needed to tell a variant and "
            "its strand. Name the other's column with --sumstats-columns other_allele=HEADING."
        )
    if not has_statistic and _present("hazard_ratio HR", places):
        raise InputError(
            f"{path} has hazard ratios, which give no r² of a liability. For a rare disease they are close "
            "to odds ratios; to read them as such, add odds_ratio=HEADING to --sumstats-columns."
        )
    if not (has_statistic and ("variant" in columns or (has_alleles and columns.keys() >= _PLACE))):
        raise InputError(
            f"{path} has the headings {examples(header, limit=20)}, which are those of no known format. Name "
            "its columns with --sumstats-columns, such as "
            "chrom=CHR,position=BP,effect_allele=A1,other_allele=A2,beta=BETA,se=SE,n=N,gene=GENE. "
            "z may stand for beta and se, and variant for chrom and position."
        )
    if "effect_allele" not in columns and (unused := _present(_EFFECT_ALLELES, places)):
        raise InputError(
            f"{path} has the column {quoted(header[unused[0]])}, and its variant IDs need not end in that "
            f"allele. If the effect is that allele's, add effect_allele={header[unused[0]]} to "
            "--sumstats-columns."
        )
    binary = [
        *_present(OF_BINARY_TRAITS, places),
        *(columns[role] for role in ("odds_ratio", "cases") if role in columns),
    ]
    is_quantitative = form.trait == "quantitative" or bool(_present(form.quantitative_if, places))
    return Layout(form, header, columns, binary, is_quantitative)


def _present(headings: str, places: Mapping[str, int]) -> list[int]:
    return [places[name] for name in map(plain_name, headings.split()) if name in places]


def _columns(declared: str, places: Mapping[str, int]) -> dict[str, int]:
    """Empty if the file lacks one that the format must have."""
    columns = {}
    for role, _, headings in (item.partition("=") for item in declared.split()):
        if found := _present(headings.replace("|", " "), places):
            columns[role] = found[0]
        elif not headings.endswith("?"):
            return {}
    return columns


def _named_columns(
    named: Sequence[str], header: Sequence[str], places: Mapping[str, int], path: Path
) -> dict[str, int | None]:
    """None for a role whose column is not to be read."""
    columns: dict[str, int | None] = {}
    for item in named:
        role, _, heading = (part.strip() for part in item.partition("="))
        if role.lower() not in ROLES or not heading:
            raise InputError(
                f"--sumstats-columns takes items such as beta=BETA, not {quoted(item)}. "
                f"Before the = stands one of {', '.join(ROLES)}."
            )
        if plain_name(heading) not in (*places, "none"):
            raise InputError(
                f"--sumstats-columns names {quoted(heading)}, but {path} has {examples(header, limit=20)}."
            )
        columns[role.lower()] = (
            header.index(heading) if heading in header else places.get(plain_name(heading))
        )
    return columns
