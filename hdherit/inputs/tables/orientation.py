"""Where a table keeps its sample IDs: along the header, or down a column."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hdherit.errors import InputError
from hdherit.inputs.samples import GenotypedSamples, SampleId
from hdherit.inputs.tables.cells import MISSING, is_fraction, is_number, plain_name
from hdherit.inputs.tables.delimited import InputTable, Row
from hdherit.inputs.tables.text import counted, examples, quoted

logger = logging.getLogger(__name__)

_FEATURE_HEADING = re.compile(
    r"(gene|probe|phenotype|feature|transcript|target|covariate)s?(id|name)?|pid|chr|chrom"
)
_SAMPLE_HEADING = re.compile(r"i?id|(sample|subject|subj|individual|donor)s?(id|name)?")
_FAMILY_HEADING = re.compile(r"fid|fam(ily)?(id)?")
_ROW_NUMBERS = ("", "unnamed0")  # headings that R and pandas give them


@dataclass(frozen=True)
class SampleColumns:
    """Each column from `first` on is a sample, or something that matches none."""

    ids: list[SampleId]
    label: int  # the first column that is not R's or pandas' row number
    first: int


@dataclass(frozen=True)
class SampleRows:
    ids: list[SampleId]  # of the rows below the header
    first_row: SampleId | None  # set if the table has no header
    value_columns: list[int]
    plink_style: bool


def is_sample_heading(heading: str) -> bool:
    return _SAMPLE_HEADING.fullmatch(plain_name(heading)) is not None


def locate_samples(
    table: InputTable, genotyped: GenotypedSamples, id_map: Mapping[str, str]
) -> SampleColumns | SampleRows:
    if not table.preview:
        raise InputError(f"{table.path} has no rows below its header. Check that the file is whole.")
    if len(table.header) < 2:
        raise InputError(f"{table.path} has one column. Separate its columns with tabs, commas or spaces.")
    names = [plain_name(cell) for cell in table.header]
    across = genotyped.hits([(None, cell) for cell in table.header[1:]], id_map)
    # Spare a wide table a pass over its first columns when the header leaves no doubt.
    if 2 * across > len(names) and not _ranked_columns(table, table.preview, genotyped, id_map)[0].hits:
        return _sample_columns(table, genotyped, id_map)
    rows = list(table.labels(max(_id_columns(table.header)) + 1))
    best, *others = _ranked_columns(table, rows, genotyped, id_map)
    down = best.hits
    if not across and not down:
        _require_ids(table)
        raise genotyped.unmatched(
            table.path,
            f"the table's header ends with {examples(table.header[1:][-3:])} and its first column has "
            f"{examples(row.cells[0] for row in table.preview[:3])}",
        )
    if not down or (across and _header_wins(table, across, down, len(rows))):
        return _sample_columns(table, genotyped, id_map)
    _require_no_rival(table, best, others)
    return _sample_rows(table, best.column, best.ids, genotyped, id_map)


def _require_ids(table: InputTable) -> None:
    """PEER writes bare numbers. Saved from R, they gain the headings V1, V2 and row numbers."""
    labelled = not table.header[0] or table.short_header
    bare = all(is_number(cell) or re.fullmatch(r"[VX]\d+", cell) for cell in table.header[labelled:])
    first_cells = [row.cells[0] for row in table.preview]
    if bare and (
        _counts_rows(first_cells)
        or (all(map(is_number, first_cells)) and any(map(is_fraction, [*first_cells, *table.header[:2]])))
    ):
        raise InputError(
            f"{table.path} has only numbers and no sample IDs, as PEER writes its factors. Add the IDs as "
            "a header or a first column, in the order of the table that the numbers came from."
        )


def _header_wins(table: InputTable, across: int, down: int, n_rows: int) -> bool:
    """Where samples are numbered, gene IDs, row numbers and values can pass for them."""
    corner = plain_name(table.header[0] or table.header[1])
    if _FEATURE_HEADING.fullmatch(corner) or corner in ("fid", "iid"):
        return corner not in ("fid", "iid")
    share_across, share_down = across / len(table.header), down / n_rows
    if across > down and 2 * share_across > share_down:
        return True
    if down > across and 2 * share_down > share_across:
        return False
    raise InputError(
        f"{table.path} has sample IDs both in its header and in its first column. Name that column "
        "IID if rows are samples, or gene_id or covariate if columns are."
    )


def _id_columns(header: list[str]) -> list[int]:
    """Where sample IDs may be, if rows are samples."""
    names = [plain_name(cell) for cell in header]
    if "iid" in names:
        return [names.index("iid")]
    return [i for i, name in enumerate(names) if i < 2 or _SAMPLE_HEADING.fullmatch(name)]


class _IdColumn(NamedTuple):
    hits: int  # the samples that it names
    headed: bool  # as the sample's ID
    column: int
    ids: list[SampleId]

    @property
    def cells(self) -> list[str]:
        return [iid for _, iid in self.ids]


def _ranked_columns(
    table: InputTable, rows: Sequence[Row], genotyped: GenotypedSamples, id_map: Mapping[str, str]
) -> list[_IdColumn]:
    """The columns that may hold the sample IDs, the likeliest first."""
    names = [plain_name(cell) for cell in table.header]
    found = []
    for column in _id_columns(table.header):
        has_fid = column > 0 and (
            _FAMILY_HEADING.fullmatch(names[column - 1]) or not _has_header(table, column)
        )
        ids: list[SampleId] = [
            (row.cells[column - 1] if has_fid else None, row.cells[column]) for row in rows
        ]
        headed = _SAMPLE_HEADING.fullmatch(names[column]) is not None
        found.append(_IdColumn(genotyped.hits(ids, id_map), headed, column, ids))
    # Where samples are numbered, row numbers name them all, and in the wrong order.
    if any(candidate.headed for candidate in found):
        found = [candidate for candidate in found if candidate.headed or not _counts_rows(candidate.cells)]
    most = max(candidate.hits for candidate in found)
    # FID often repeats IID, so the later column wins a tie.
    return sorted(found, key=lambda c: (c.headed and 2 * c.hits > most, c), reverse=True)


def _counts_rows(cells: list[str]) -> bool:
    return any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))


def _require_no_rival(table: InputTable, best: _IdColumn, others: list[_IdColumn]) -> None:
    for other in others:
        as_likely = other.headed == best.headed and (best.headed or other.column > best.column)
        distinct = len(set(other.cells)) == len(other.cells)
        if as_likely and distinct and 2 * other.hits > best.hits and other.cells != best.cells:
            first, second = sorted((best.column + 1, other.column + 1))
            raise InputError(
                f"{table.path}: columns {first} and {second} could each be the sample IDs, and they differ. "
                "Give the right one the heading IID, or delete the other."
            )


def _has_header(table: InputTable, id_column: int) -> bool:
    """False if the first row reads like those below it, as in GCTA's files."""
    header = table.header
    if not header[0] or _SAMPLE_HEADING.fullmatch(plain_name(header[id_column])):
        return True
    new_words = []
    for column, cell in list(enumerate(header))[id_column + 1 :]:
        below = [row.cells[column] for row in table.preview]
        is_word = not is_number(cell) and cell not in MISSING
        if is_word and any(map(is_number, below)):
            return True
        new_words.append(is_word and cell not in below)
    return all(new_words)


def _sample_columns(
    table: InputTable, genotyped: GenotypedSamples, id_map: Mapping[str, str]
) -> SampleColumns:
    header = table.header
    first = next(i for i in range(len(header)) if genotyped.hits([(None, header[i])], id_map))
    label = 0
    if [plain_name(cell) for cell in header[:3]] == ["id", "name", "description"]:
        label = int(
            all(row.cells[0].isdigit() for row in table.preview)
        )  # GTEx numbers the rows of its GCT 1.3
    if not header[0] and first > 1:
        name = plain_name(header[1])
        headed = _FEATURE_HEADING.fullmatch(name) or not any(is_number(row.cells[1]) for row in table.preview)
        if headed and all(row.cells[0].isdigit() for row in table.preview):
            label = 1
        elif table.short_header and _shape(header[1]) not in map(_shape, header[first:]):
            # Not R's header of samples alone, but one that has lost a sample and would shift the rest.
            raise _short_header(table)
    return SampleColumns([(None, cell) for cell in header[first:]], label, first)


def _shape(name: str) -> str:
    return re.sub(r"[A-Za-z0-9]+", lambda word: "a" if word[0].isalpha() else "9", name)


def _sample_rows(
    table: InputTable,
    column: int,
    ids: list[SampleId],
    genotyped: GenotypedSamples,
    id_map: Mapping[str, str],
) -> SampleRows:
    header = table.header
    names = [plain_name(cell) for cell in header]
    if table.short_header:
        headed = any(heading.fullmatch(names[1]) for heading in (_SAMPLE_HEADING, _FAMILY_HEADING))
        if genotyped.hits([(None, header[1])], id_map) or (
            headed and not table.preview[0].cells[0].isdigit()
        ):
            raise _short_header(table)
    has_fid = ids[0][0] is not None
    first_row = (header[column - 1] if has_fid else None, header[column])
    if genotyped.hits([first_row], id_map) or not _has_header(table, column):
        layout = SampleRows(ids, first_row, list(range(column + 1, len(header))), plink_style=column > 0)
    else:
        plink_style = has_fid or names[column] == "iid"
        others = [i for i in range(len(names)) if not column - has_fid <= i <= column]
        pedigree = _pedigree_columns(table, names, column) if plink_style else set()
        skipped = {
            i
            for i in others
            if i in pedigree
            or (i == 0 and names[i] in _ROW_NUMBERS)
            or all(row.cells[i] == row.cells[column] for row in table.preview)
        }
        if skipped:
            logger.info(
                "%s: skipped %s of row numbers, IDs or parents: %s.",
                table.path,
                counted(len(skipped), "column"),
                examples((header[i] for i in sorted(skipped)), limit=len(skipped)),
            )
        layout = SampleRows(ids, None, [i for i in others if i not in skipped], plink_style)
    if not layout.value_columns:
        raise InputError(f"{table.path} has sample IDs but no other column. Check its separators.")
    return layout


def _pedigree_columns(table: InputTable, names: list[str], iid: int) -> set[int]:
    """PLINK's FID, its SID after the IID, and its PAT and MAT side by side. Genes have these names too."""

    def holds_ids(column: int, name: str) -> bool:
        return (
            names[column : column + 1] == [name]
            and (name == "fid" or not table.header[column].istitle())
            and not any(is_fraction(row.cells[column]) for row in table.preview)
        )

    found = {i for i, name in enumerate(names) if name == "fid" and holds_ids(i, name)}
    found |= {iid + 1} if holds_ids(iid + 1, "sid") else set()
    for column in (i for i, name in enumerate(names) if name == "pat"):
        if holds_ids(column, "pat") and holds_ids(column + 1, "mat"):
            found |= {column, column + 1}
    return found


def _short_header(table: InputTable) -> InputError:
    return InputError(
        f"{table.path}: the first line, which starts with {quoted(table.header[1])}, has one field fewer "
        "than the lines below it. Add the field that it lacks."
    )
