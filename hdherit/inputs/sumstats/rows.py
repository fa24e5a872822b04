"""A file of summary statistics as a stream of rows, in one shape whatever its format."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.chromosomes import chromosome_paths, plain_chromosome
from hdherit.inputs.study import TraitKind
from hdherit.inputs.sumstats.blocks import MISSING, WORDS, Block, open_table
from hdherit.inputs.sumstats.layout import Layout, find_layout
from hdherit.inputs.sumstats.rounding import Rounding, Roundings
from hdherit.inputs.tables.text import quoted

_NUMBERS = (
    *("position", "beta", "odds_ratio", "se", "z", "p", "log_p", "frequency"),
    *("n", "cases", "controls", "alleles_called", "alt_count"),
)
# regenie has the second name for the SNP's own test in a run with an interaction.
_TOO_RARE = 0.001  # a frequency, for an allele to explain much
_OWN_TESTS = ("ADD", "ADD-CONDTL")
_VARIANT_ID = (
    r"^\s*(?P<chrom>[^_:]+)[_:](?P<position>\d{1,10})"
    r"(?:[_:](?P<other_allele>[A-Za-z*-]+)[_:/](?P<effect_allele>[A-Za-z*-]+)(?:_b\d+)?\s*$|[_:]|\s*$)"
)


class Words(NamedTuple):
    """A column of text, as its distinct values and each row's place among them."""

    values: list[str]
    places: Integers

    def mapped(self, numbers: Sequence[int]) -> Integers:
        """Each row's number, given one for each value."""
        return np.asarray(np.array(numbers, dtype=np.int64)[self.places])

    def unless(self, rows: Booleans, others: "Words") -> "Words":
        """With the others' words in these rows."""
        return Words(
            [*self.values, *others.values], np.where(rows, len(self.values) + others.places, self.places)
        )

    def equal(self, others: "Words") -> Booleans:
        known = {value.upper(): place for place, value in enumerate(others.values)}
        own, theirs = (
            each.mapped([known.get(word.upper(), -1) for word in each.values]) for each in (self, others)
        )
        return np.asarray(own == theirs)


@dataclass(frozen=True)
class Rows:
    """A number that the file lacks is NaN."""

    genes: Words | None
    groups: Words | None  # the gene of a transcript, exon or junction
    ids: Words | None  # if the variants are to be looked up by them
    chrom: Words
    position: Floats
    effect_allele: Words
    other_allele: Words
    z: Floats  # infinite where it overflowed, or the fit was given up for an allele that a group lacks
    minor_protects: Booleans  # if the file shows that the rarer allele lowers the trait
    z_errors: Floats  # the most that rounding has done to it
    se: Floats
    n: Floats
    has_usual_n: Booleans  # in place of its own
    cases: Floats
    p: Floats
    frequency: Floats  # of either allele
    tests: Words | None

    @property
    def additive(self) -> Booleans:
        """False for the rows of covariates and of other tests."""
        if self.tests is None:
            return np.ones(len(self.z), dtype=bool)
        return np.asarray(self.tests.mapped([each.upper() in _OWN_TESTS for each in self.tests.values]) == 1)


class SumstatsFiles:
    """One file, or one for each chromosome if its name has {chrom}. `n` is for rows without a sample size."""

    def __init__(self, path: Path, named_columns: Sequence[str], n: int | None = None) -> None:
        self.path, self._named, self._n = path, named_columns, n
        self.paths = sorted(map(Path, chromosome_paths(str(path)).values())) or [path]
        header, read = open_table(self.paths[0])
        self.layout = layout = find_layout(header, named_columns, self.paths[0])
        first = next(read(dict.fromkeys(layout.binary, WORDS) | _types(layout)), {})
        numbers = _numbers(first, layout) if first else {}
        self.roundings = Roundings(
            **{each.name: Rounding.of(numbers[each.name]) for each in fields(Roundings) if first}
        )
        filled = (
            header[at] for at in layout.binary if first and set(_words(first[at]).values) - {*MISSING, "0"}
        )
        self.sign_of_binary = next(filled, None)  # a heading

    @property
    def trait(self) -> TraitKind | None:
        """If the headings tell."""
        return "binary" if self.sign_of_binary else "quantitative" if self.layout.is_quantitative else None

    def __iter__(self) -> Iterator[Rows]:
        for path in self.paths:
            header, read = open_table(path)
            layout = find_layout(header, self._named, path)
            if layout.columns.keys() != self.layout.columns.keys():
                raise InputError(f"{path} has other columns than {self.paths[0]}. Give files of one format.")
            for block in read(_types(layout)):
                with np.errstate(all="ignore"):
                    rows = self._rows(block, layout, path)
                yield rows

    def _rows(self, block: Block, layout: Layout, path: Path) -> Rows:
        numbers = _numbers(block, layout)
        of_text = (role for role in layout.columns if role not in (*_NUMBERS, "variant"))
        words = {role: _words(block[layout.columns[role]]) for role in of_text}
        if "variant" in layout.columns:
            positions, in_ids = _parse_ids(block[layout.columns["variant"]], words, path)
            numbers["position"] = numbers["position"] if "position" in layout.columns else positions
            words = in_ids | words
        codes = layout.format.chromosomes
        chrom = words["chrom"]._replace(values=[codes.get(name, name) for name in words["chrom"].values])
        n, has_usual_n = _sizes(numbers, chrom, layout, path)
        is_t_test = self.trait == "quantitative" and layout.format.statistic == "wald"
        z, errors = self.roundings.best_z(numbers, np.fmax(n, self._n or 3) - 2 if is_t_test else None)
        frequency = numbers["frequency"]
        if failures := words.get("error"):
            is_separated = (
                failures.mapped([each.upper().startswith("SEPARATION") for each in failures.values]) == 1
            )
            z[is_separated & np.isnan(z) & ~(np.minimum(frequency, 1 - frequency) < _TOO_RARE)] = np.inf
        # With no value above ½, the column may be of the minor allele, whichever that is.
        minor_protects = (z * (0.5 - frequency) < 0) & (frequency > 0.5).any()
        effect, other = words["effect_allele"], words.get("other_allele")
        if other is None:
            # PLINK tests the rarer allele. Only REF tells an insertion from the deletion at the same place.
            is_ref = effect.equal(other := words["ref"])
            minor_protects |= (z < 0) & is_ref.any() & ~(frequency > 0.5)  # `omit-ref` never tests REF
            effect, z = effect.unless(is_ref, words["alt"]), np.where(is_ref, -z, z)
        p = np.where(np.isnan(numbers["p"]), 10 ** -np.abs(numbers["log_p"]), numbers["p"])
        return Rows(
            genes=words.get("gene"), groups=words.get("group"), ids=words.get("id"), tests=words.get("test"),
            chrom=chrom, effect_allele=effect, other_allele=other, z=z, z_errors=errors, n=n, p=p,
            has_usual_n=has_usual_n, minor_protects=minor_protects,
            **{role: numbers[role] for role in ("position", "se", "cases", "frequency")},
        )  # fmt: skip


def _types(layout: Layout) -> dict[int, pa.DataType]:
    return {place: pa.float64() if role in _NUMBERS else WORDS for role, place in layout.columns.items()}


def _numbers(block: Block, layout: Layout) -> dict[str, Floats]:
    numbers = dict.fromkeys(_NUMBERS, np.full(len(next(iter(block.values()))), np.nan))
    own = (role for role in _NUMBERS if role in layout.columns)
    return numbers | {role: block[layout.columns[role]].to_numpy(zero_copy_only=False) for role in own}


def _sizes(
    numbers: Mapping[str, Floats], chrom: Words, layout: Layout, path: Path
) -> tuple[Floats, Booleans]:
    """Each row's n, and the rows that must take that of the others."""
    n, called = numbers["n"], numbers["alleles_called"]
    if (numbers["alt_count"] > called).any():
        raise InputError(
            f"{path} has rows in which {layout.heading('alt_count')} exceeds "
            f"{layout.heading('alleles_called')}, so that is not twice the sample size. Release 3 of the "
            "eQTL Catalogue swapped the two. Download the file again, or give --sumstats-columns n=none and "
            "--n."
        )
    # A male has one allele on X.
    on_x = chrom.mapped([plain_chromosome(name) in ("X", "23") for name in chrom.values]) == 1
    n = np.where(np.isnan(n), numbers["cases"] + numbers["controls"], n)
    return np.where(np.isnan(n) & ~on_x, called / 2, n), on_x & (called > 0)


def _encoded(column: pa.Array) -> tuple[pa.Array, Integers]:
    """The distinct texts, with an empty one last for the nulls, and each row's place among them."""
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    values = pa.concat_arrays([column.dictionary.cast(pa.string()).fill_null(""), pa.array([""])])
    return values, column.indices.cast(pa.int64()).fill_null(len(values) - 1).to_numpy()


def _words(column: pa.Array) -> Words:
    values, places = _encoded(column)
    return Words([value.strip() for value in values.to_pylist()], places)


def _parse_ids(
    column: pa.Array, own_columns: Mapping[str, Words], path: Path
) -> tuple[Floats, dict[str, Words]]:
    """The positions, and the other roles. Each ID is parsed once, although every gene near it repeats it."""
    import pyarrow.compute as pc  # slow to load, and every run imports this module

    ids, places = _encoded(column)
    parts = pc.extract_regex(ids, _VARIANT_ID)
    positions = pc.struct_field(parts, "position").cast(pa.float64()).to_numpy(zero_copy_only=False)
    has_alleles = "effect_allele" in own_columns and own_columns.keys() & {"other_allele", "ref"}
    roles = ("chrom",) if has_alleles else ("chrom", "effect_allele", "other_allele")
    parsed = {role: _words(pc.struct_field(parts, role)) for role in roles}
    words = {role: Words(each.values, each.places[places]) for role, each in parsed.items()}
    if has_alleles:
        return positions[places], words | ({} if "chrom" in own_columns else {"id": _words(column)})
    lacking = parsed["effect_allele"].mapped([not each for each in parsed["effect_allele"].values]) == 1
    if 2 * (lacking.sum() - 1) > len(ids):
        raise InputError(
            f"{path} has variant IDs such as {quoted(ids[lacking.argmax()].as_py())}, which do not say which "
            "allele has the effect. They must be like chr1_13550_G_A, with the effect allele last. Or name "
            "the columns of both alleles with --sumstats-columns."
        )
    first, last = words["other_allele"], words["effect_allele"]
    if "effect_allele" in own_columns:
        words["other_allele"] = first.unless(first.equal(own_columns["effect_allele"]), last)
    elif "other_allele" in own_columns:
        words["effect_allele"] = last.unless(last.equal(own_columns["other_allele"]), first)
    return positions[places], words
