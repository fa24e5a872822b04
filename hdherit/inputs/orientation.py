"""Where a table keeps its sample IDs: along the header, or down a column."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hdherit.errors import InputError
from hdherit.inputs.cells import is_number, plain_name
from hdherit.inputs.samples import Roster, SampleId
from hdherit.inputs.table import Row, Table, TextTable
from hdherit.inputs.text import examples, quoted

_FEATURE_HEADING = re.compile(r"(gene|probe|phenotype|feature|transcript|target|covariate)s?(id|name)?|pid")
_SAMPLE_HEADING = re.compile(r"[fi]id|(sample|subject|subj|individual|donor)s?(id|name)?")
_OTHER_HEADING = re.compile(r"id|name|chr|chrom")
_PLINK_EXTRAS = ("fid", "sid", "pat", "mat")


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


def locate_samples(table: Table, roster: Roster, id_map: Mapping[str, str]) -> SampleColumns | SampleRows:
    if not table.preview:
        raise InputError(f"{table.path} has no rows below its header. Check that the file is whole.")
    if len(table.header) < 2:
        raise InputError(f"{table.path} has one column. Separate its columns with tabs, commas or spaces.")
    names = [plain_name(cell) for cell in table.header]
    across = roster.hits([(None, cell) for cell in table.header[1:]], id_map)
    # Spare a wide table a pass over its first columns when the header leaves no doubt.
    if 2 * across > len(names) and not _best_column(table, table.preview, roster, id_map)[0]:
        return _sample_columns(table, roster, id_map)
    rows = list(table.labels(min(len(names), max(3, names.index("iid") + 1 if "iid" in names else 0))))
    down, column, ids = _best_column(table, rows, roster, id_map)
    if not across and not down:
        raise roster.unmatched(
            table.path,
            f"the table's header ends with {examples(table.header[1:][-3:])} and its first column has "
            f"{examples(row.cells[0] for row in table.preview[:3])}",
        )
    if 2 * min(across, down) > max(across, down):
        if _FEATURE_HEADING.fullmatch(names[0]):
            down = 0
        elif names[0] in ("fid", "iid"):
            across = 0
        else:
            raise InputError(
                f"{table.path} has sample IDs both in its header and in its first column. Name that column "
                "IID if rows are samples, or gene_id or covariate if columns are."
            )
    if across > down:
        return _sample_columns(table, roster, id_map)
    return _sample_rows(table, column, ids, roster, id_map)


def _best_column(
    table: Table, rows: Sequence[Row], roster: Roster, id_map: Mapping[str, str]
) -> tuple[int, int, list[SampleId]]:
    """The number of samples named by the column that names most, that column, and its IDs."""
    names = [plain_name(cell) for cell in table.header]
    columns = [names.index("iid")] if "iid" in names else list(range(min(3, len(names))))
    best: tuple[int, int, list[SampleId]] = (0, 0, [])
    for column in columns:
        has_fid = column > 0 and (names[column - 1] == "fid" or (column == 1 and bool(names[0])))
        ids: list[SampleId] = [
            (row.cells[column - 1] if has_fid else None, row.cells[column]) for row in rows
        ]
        hits = roster.hits(ids, id_map)
        # FID often repeats IID, so the later column wins a tie, unless the earlier is headed as the sample.
        copy = column > 0 and all(row.cells[column] == row.cells[column - 1] for row in rows)
        settled = names[best[1]] != "fid" and _SAMPLE_HEADING.fullmatch(names[best[1]])
        after_fid = column == 1 and not settled
        if hits > best[0] or (hits == best[0] and (copy or after_fid)):
            best = (hits, column, ids)
    return best


def _sample_columns(table: Table, roster: Roster, id_map: Mapping[str, str]) -> SampleColumns:
    header = table.header
    first = next(i for i in range(1, len(header)) if roster.hits([(None, header[i])], id_map))
    label = 0
    if not header[0] and first > 1:
        name = plain_name(header[1])
        is_heading = any(h.fullmatch(name) for h in (_FEATURE_HEADING, _SAMPLE_HEADING, _OTHER_HEADING))
        numbered = all(row.cells[0].isdigit() for row in table.preview)
        holds_numbers = all(is_number(row.cells[1]) for row in table.preview)
        if numbered and (is_heading or not any(is_number(row.cells[1]) for row in table.preview)):
            label = 1
        elif is_heading and holds_numbers:
            raise _short_header(table)
    return SampleColumns([(None, cell) for cell in header[first:]], label, first)


def _sample_rows(
    table: Table, column: int, ids: list[SampleId], roster: Roster, id_map: Mapping[str, str]
) -> SampleRows:
    header = table.header
    names = [plain_name(cell) for cell in header]
    first_row = (header[column - 1] if ids[0][0] is not None else None, header[column])
    if isinstance(table, TextTable) and table.short_header:
        lost_heading = column == 0 and (names[1] == "id" or _SAMPLE_HEADING.fullmatch(names[1]))
        if roster.hits([(None, header[1])], id_map) or (names[1] == "fid" and column != 2) or lost_heading:
            raise _short_header(table)
    headerless = roster.hits([first_row], id_map) > 0
    named_iid = names[column] == "iid"
    start = 0 if named_iid else column + 1
    values = [
        i
        for i in range(start, len(header))
        if i != column
        and (headerless or not (named_iid and (names[i] in _PLINK_EXTRAS or (i < column and not names[i]))))
    ]
    if (not named_iid and column == 2 and names[0] and not headerless) or (
        not named_iid and column == 2 and headerless
    ):
        raise InputError(
            f"{table.path} has its sample IDs in column 3. Move them to the first column, or head them IID."
        )
    if not values:
        raise InputError(f"{table.path} has sample IDs but no other column. Check its separators.")
    return SampleRows(ids, first_row if headerless else None, values, named_iid or first_row[0] is not None)


def _short_header(table: Table) -> InputError:
    return InputError(
        f"{table.path}: the first line, which starts with {quoted(table.header[1])}, has one field fewer "
        "than the lines below it. Add the field that it lacks."
    )
