"""Finding a gene by its ID, with or without a version suffix, or by its name."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from hdherit.errors import InputError
from hdherit.inputs.annotation.spans import Phenotypes
from hdherit.inputs.lists import read_rows
from hdherit.inputs.tables.cells import MISSING, is_date
from hdherit.inputs.tables.text import counted, examples, quoted

logger = logging.getLogger(__name__)

# GENCODE adds _7 in its GRCh37 files, and _PAR_Y to the copy of a gene on Y.
_VERSION = re.compile(r"\.\d+(_\d+)?(?=(_PAR_Y)?$)")
# Only here is the suffix sure to be a version: AC004.1 and AC004.2 are different genes.
_ACCESSION = re.compile(r"ENS[A-Z]*\d|[NX][MR]_\d")
# SomaScan's pool, clone and any version: 10000-28_3, which R and others spell seq.10000.28 or X10000.28.
_SEQ_ID = re.compile(r"(?:seq(?:id)?[._]|X)?(\d{4,5})[-._](\d{1,3})(?:[._]\d+)?", re.IGNORECASE)
_DATES = (
    "A spreadsheet turns symbols such as SEPT3 and MARCH1 into dates; restore them from the original file."
)
_HEADING = re.compile(r"#?(gene|hgnc|phenotype|probe|feature)?s?[ _.]?(id|name|symbol)?s?", re.IGNORECASE)


def without_version(gene: str) -> str:
    """An accession without its version; any other ID as it is."""
    return _VERSION.sub("", gene) if _ACCESSION.match(gene) else gene


def as_seq_id(name: str) -> str | None:
    """An aptamer's ID as SomaLogic writes it."""
    return f"{match[1]}-{match[2]}" if (match := _SEQ_ID.fullmatch(name)) else None


def symbol(cell: str | None) -> str | None:
    """None for what stands in for a gene's symbol: a gap, an accession, a date or a description in words."""
    if not cell or cell in MISSING or not cell.strip("-"):
        return None
    return None if " " in cell or _ACCESSION.match(cell) or is_date(cell) else cell


def warn_of_dates(path: Path, names: Iterable[str]) -> None:
    if dates := list(dict.fromkeys(filter(is_date, names))):
        logger.warning(
            "%s has %s for genes: %s. %s", path, counted(len(dates), "date"), examples(dates, 30), _DATES
        )


def remedy_for_repeat(gene: str) -> str:
    """MARC1 and MARCH1 both become 1-Mar."""
    return _DATES if is_date(gene) else "Keep one, or rename them."


@dataclass
class OtherNames:
    """What an annotation calls its genes, besides their IDs."""

    bearers: dict[str, set[str]] = field(default_factory=dict)  # of each symbol or transcript ID
    symbols: dict[str, str] = field(default_factory=dict)  # of each gene

    def add(self, gene: str, aliases: Iterable[str | None], name: str | None = None) -> None:
        for alias in filter(None, (*aliases, name)):
            self.bearers.setdefault(alias, set()).add(gene)
        if gene not in self.symbols and (found := symbol(name)):
            self.symbols[gene] = found


class GeneFinder:
    def __init__(
        self, ids: Sequence[str], names: Sequence[str | None] = (), groups: Sequence[str] = ()
    ) -> None:
        self._by_group: dict[str, list[int]] = defaultdict(list)
        for index, group in enumerate(groups):
            self._by_group[without_version(group)].append(index)
        self._ids = ids
        self._names = names
        self._by_name: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(names):
            if name:
                self._by_name[name.upper()].append(index)
        self._exact = {name: index for index, name in enumerate(ids)}
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        self._by_seq_id: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(ids):
            self._by_stem[_VERSION.sub("", name)].append(index)
            if aptamer := as_seq_id(name):
                self._by_seq_id[aptamer].append(index)

    def candidates(self, wanted: str) -> list[int]:
        """The exact match, or else those that differ only by version or in the spelling of a SeqId."""
        if wanted in self._exact:
            return [self._exact[wanted]]
        if (aptamer := as_seq_id(wanted)) in self._by_seq_id:
            return self._by_seq_id[aptamer]
        stem = _VERSION.sub("", wanted)
        found = self._by_stem.get(stem, [])
        if stem == wanted or _ACCESSION.match(stem):
            return found
        return [index for index in found if self._ids[index] == stem]

    def named(self, wanted: str) -> list[int]:
        """Every probe or isoform of the gene with this symbol or group ID. Letter case only breaks a tie."""
        if not (found := self._by_name.get(wanted.upper(), [])):
            return self._by_group.get(without_version(wanted), [])
        return [index for index in found if self._names[index] == wanted] or found

    def find_all(self, wanted: str, prefix: str = "") -> list[int]:
        """The phenotype with this ID, or else all those with this name, if any."""
        found = self.candidates(wanted)
        if len(found) > 1:
            raise InputError(
                f"{prefix}{quoted(wanted)} could be {examples(self._ids[i] for i in found)}. "
                "Give the full ID."
            )
        return found or self.named(wanted)

    def unknown(self, wanted: str, prefix: str = "") -> InputError:
        if is_date(wanted):
            return InputError(f"{prefix}There is no gene {quoted(wanted)}. {_DATES}")
        by_case = {name.upper(): name for name in (*self._names, *self._ids) if name}
        nearest = [by_case[name] for name in get_close_matches(wanted.upper(), by_case, cutoff=0.5)]
        hint = (
            f"The nearest IDs are {examples(nearest)}"
            if nearest
            else f"IDs are like {examples(self._ids[:3])}"
        )
        if not self._by_name and not nearest:
            hint += ". No input gives gene names; an --annotation with symbols would"
        return InputError(f"{prefix}There is no gene {quoted(wanted)}. {hint}.")


def find_gene(ids: Sequence[str], wanted: str, names: Sequence[str | None] = ()) -> int:
    """The index of one gene, by ID or name. An unknown one gets a message with the nearest."""
    finder = GeneFinder(ids, names)
    if not (found := finder.find_all(wanted)):
        raise finder.unknown(wanted)
    if len(found) > 1:
        raise InputError(
            f"{quoted(wanted)} is the name of {examples((ids[i] for i in found), limit=20)}. "
            "Give one of these IDs."
        )
    return found[0]


def _read_list(path: Path, finders: Sequence[GeneFinder]) -> list[str]:
    """The first column of a table. Every cell, where there is no heading and a line names several genes."""

    def meaning(cell: str) -> set[tuple[int, int]]:
        return {
            (i, gene) for i, each in enumerate(finders) for gene in each.candidates(cell) or each.named(cell)
        }

    def names_another_gene(row: list[str]) -> bool:
        return any((other := meaning(cell)) and other.isdisjoint(meaning(row[0])) for cell in row[1:])

    rows = [row.cells for row in read_rows(path)]
    is_headed = len(rows) > 1 and not meaning(rows[0][0]) and _HEADING.fullmatch(rows[0][0])
    if len(rows) == 1 or (not is_headed and any(map(names_another_gene, rows))):
        return [cell for row in rows for cell in row if cell]
    return [row[0] for row in rows]


def listed_genes(tables: Sequence[Phenotypes], listed: Path | tuple[str, ...]) -> list[list[int]]:
    """For each table, the increasing indices of the genes that are listed. Some table must have each."""
    finders = [GeneFinder(table.ids, table.names, table.groups or ()) for table in tables]
    path, wanted = (
        (listed, _read_list(listed, finders)) if isinstance(listed, Path) else ("genes", list(listed))
    )
    found = [[finder.find_all(name, f"{path}: ") for finder in finders] for name in wanted]
    if wanted and not any(found[0]) and _HEADING.fullmatch(wanted[0]):
        del wanted[0], found[0]
    if not wanted:
        raise InputError(f"{path} lists no gene. Write one gene ID or name a line.")
    for name, in_tables in zip(wanted, found, strict=True):
        if not any(in_tables):
            raise finders[0].unknown(name, f"{path}: ")
    return [sorted(set().union(*in_table)) for in_table in zip(*found, strict=True)]
