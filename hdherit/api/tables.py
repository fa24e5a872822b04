"""Tables in memory, written as the files that the commands take: of pandas, Arrow, Polars or AnnData.

A file's layout can rest on the order of its columns. Here only their headings and types count.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from hdherit.errors import InputError
from hdherit.estimators.finemap.columns import SNPS
from hdherit.inputs.annotation.spans import find_column
from hdherit.inputs.tables.cells import is_number
from hdherit.inputs.tables.orientation import is_sample_heading
from hdherit.inputs.tables.text import quoted
from hdherit.inputs.tissue_sheet import COLUMNS
from hdherit.results.files import Results, provenance_of, write_results
from hdherit.results.text import tsv_lines

Writer = Callable[[Any, Path], Any]  # from a value, and a path without an ending, to what takes its place

# More observations than this in a sparse matrix are single cells, whose dense matrix may not fit in memory.
_MOST_SPARSE_SAMPLES = 20_000


def holds_tables(name: str, given: Any) -> bool:
    several = given if name in _SEVERAL and isinstance(given, list | tuple) else [given]
    if name == "genes":  # a list of them needs no file
        return hasattr(given, "columns")
    return name in _SINGLE and not all(map(_is_path, several))


def as_files(name: str, given: Any, folder: Path) -> Any:
    """The value of this argument, with the path of a file in the folder in the place of each table."""
    write = partial(_each, _SINGLE[name]) if name in _SEVERAL else _SINGLE[name]
    return write(given, folder / name)


def _is_path(given: Any) -> bool:
    """Or a word such as auto, or nothing."""
    return given is None or isinstance(given, str | os.PathLike | bool)


def _is_table(given: Any) -> bool:
    return any(hasattr(given, name) for name in ("iloc", "__arrow_c_stream__", "obs_names"))


def _arrow(given: Any, name: str) -> pa.Table:
    """With any index first."""
    if hasattr(given, "iloc"):
        return _of_pandas(given.to_frame(given.name or name) if given.ndim == 1 else given, name)
    if not hasattr(given, "__arrow_c_stream__"):
        raise InputError(
            f"{name} takes the path of a file, or a table with its IDs, such as a pandas DataFrame. It was "
            f"given a value of type {type(given).__name__}."
        )
    table = pa.table(given)
    # Arrow keeps a DataFrame's index last, or only in its metadata.
    has_index = (table.schema.pandas_metadata or {}).get("index_columns")
    return _of_pandas(table.to_pandas(), name) if has_index else table


def _of_pandas(frame: Any, name: str) -> pa.Table:
    headings = [_text(each) for each in frame.columns]
    if frame.columns.name is None and set(headings) == set(map(str, range(len(headings)))):
        headings = [f"column {each}" for each in headings]  # which could pass for numbered samples
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    labels = [each for each in levels if _holds_labels(each, headings)]
    names = ["" if each.name is None else str(each.name) for each in labels]
    try:
        columns = [_column(values) for values in (*labels, *(values for _, values in frame.items()))]
    except pa.ArrowException as error:
        raise InputError(f"{name} has a column that is neither numbers nor text: {error}") from None
    return pa.Table.from_arrays(columns, [*names, *headings])


def _holds_labels(index: Any, headings: list[str]) -> bool:
    """Sorting and filtering leave row numbers behind, which must not be matched with numbered samples."""
    if index.name is not None:
        return str(index.name) not in headings
    if index.dtype.kind not in "iu":
        return True
    has_ids = find_column(headings, "id") is not None or any(map(is_sample_heading, headings))
    return not has_ids and index.min() > len(index)


def _column(values: Any) -> pa.Array:
    """A column of objects may mix numbers and words."""
    values = values.sparse.to_dense() if hasattr(values, "sparse") else values
    return pa.array(values.astype("string") if values.dtype == object else values, from_pandas=True)


def _text(value: object) -> str:
    """A number keeps all its digits. pandas makes an ID a float beside a missing one."""
    return f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value)


def _with_ids(given: Any, name: str) -> pa.Table:
    table = _arrow(given, name)
    words = _with_words(table)
    if hasattr(given, "iloc") and not (words or _has_index(given, table)):
        headings = table.column_names
        if find_column(headings, "id") is None and not any(map(is_sample_heading, headings)):
            raise InputError(
                f"{name} has no column of IDs, and its index may be mere row numbers. If the index has the "
                "IDs, name it, as with .rename_axis('IID') or 'gene_id'. If a column has them, name it so."
            )
    return table


def _has_index(given: Any, table: pa.Table) -> bool:
    return hasattr(given, "iloc") and table.num_columns > len(getattr(given, "columns", [0]))


def _first(table: pa.Table, columns: Iterable[int | None]) -> pa.Table:
    places = [place for place in columns if place is not None]
    return table.select(list(dict.fromkeys([*places, *range(table.num_columns)])))


def _places(table: pa.Table, *roles: str) -> list[int | None]:
    return [find_column(table.column_names, role) for role in roles]


def _with_words(table: pa.Table) -> list[int]:
    numbers = (pa.types.is_integer, pa.types.is_floating, pa.types.is_null)
    return [place for place, kind in enumerate(table.schema.types) if not any(test(kind) for test in numbers)]


def _bed_first(table: pa.Table) -> pa.Table:
    """A heading such as #chr marks a BED, whose starts count from 0 and whose columns have an order."""
    chrom, start, end, name = _places(table, "chrom", "start", "end", "id")
    if chrom is None or None in (start, end) or not table.column_names[chrom].startswith("#"):
        return table
    return _first(table, [chrom, start, end, name if name is not None else _unnamed(table)])


def _unnamed(table: pa.Table) -> int | None:
    return table.column_names.index("") if "" in table.column_names else None


def _write_text(rows: Iterable[Iterable[object]], stem: Path, ending: str = ".tsv") -> Path:
    cells = ((None if cell is None else " ".join(_text(cell).splitlines()) for cell in row) for row in rows)
    (path := stem.with_suffix(ending)).write_text(tsv_lines(cells), encoding="utf-8")
    return path


def _as_text(table: pa.Table, stem: Path) -> Path:
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return _write_text([table.column_names, *rows], stem)


def _as_parquet(table: pa.Table, stem: Path) -> Path:
    import pyarrow.parquet as pq

    options = {"compression": None, "use_dictionary": False, "write_statistics": False}
    pq.write_table(table.replace_schema_metadata(), path := stem.with_suffix(".parquet"), **options)
    return path


def _expression(given: Any, stem: Path) -> Path:
    if hasattr(given, "obs_names"):
        given = _of_anndata(given, stem.name)
    table = _with_ids(given, stem.name)
    words = _with_words(table)
    placing = _places(table, "chrom", "start", "end", "point", "strand")
    labels = [*words, *(placing if placing[0] is not None else ()), *_places(table, "id"), _unnamed(table)]
    # An index of numbers stays first, even under a heading that says nothing.
    first = sorted(
        {place for place in labels if place is not None} | ({0} if _has_index(given, table) else set())
    )
    return _as_parquet(_bed_first(_first(table, first)), stem)


def _of_anndata(data: Any, name: str) -> Any:
    if data.X is None:
        raise InputError(f"{name} has no matrix X. Give one of its layers, as from .to_df(layer).")
    if hasattr(data.X, "format") and data.n_obs > _MOST_SPARSE_SAMPLES:
        raise InputError(
            f"{name} has {data.n_obs:,} observations, which seem to be single cells. Sum them by donor with "
            "`hdherit pseudobulk`."
        )
    names = data.obs_names
    if names.name is None and names.str.isdigit().all() and names.astype(int).min() <= len(names):
        raise InputError(
            f"The obs_names of {name} may be mere row numbers. Set them to the sample IDs. If they are those "
            "already, name them, with .obs_names.name = 'IID'."
        )
    frame = (
        (data.to_memory() if data.isbacked else data)
        .to_df()
        .rename_axis(index="sample_id", columns="gene_id")
    )
    return frame.T if data.n_obs < data.n_vars else frame


def _of_samples(given: Any, stem: Path) -> Path:
    """Samples are rows or columns."""
    table = _with_ids(given, stem.name)
    words, headings = _with_words(table), table.column_names
    if not _has_index(given, table):
        table = _first(table, words if len(words) == 1 else ())
    elif not (headings[0] or any(map(is_sample_heading, headings))):
        # In a file, an empty heading marks row numbers, and a first column of whole numbers would be the IDs.
        table = table.rename_columns(["ID", *headings[1:]])
    return _as_text(_with_levels_as_words(table), stem)


def _with_levels_as_words(table: pa.Table) -> pa.Table:
    """Numbered categories would otherwise be fitted as a quantity."""
    for place, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and not is_sample_heading(field.name):
            levels = [
                each if each is None or not is_number(_text(each)) else f"level {_text(each)}"
                for each in table[place].to_pylist()
            ]
            table = table.set_column(place, field.name, pa.array(levels))
    return table


def _genes(given: Any, stem: Path) -> Path:
    return _as_text(_bed_first(_arrow(given, stem.name)), stem)


def _intervals(given: Any, stem: Path) -> Path:
    table = _arrow(given, stem.name)
    places = _places(table, "chrom", "start", "end")
    table = _first(table, [*places, *_places(table, "id")] if None not in places else ())
    return _as_text(
        table.rename_columns(["#chrom", "start", "end", *table.column_names[3:]][: len(table.schema)]), stem
    )


def _rows(given: Any, stem: Path) -> Path:
    return _as_text(_arrow(given, stem.name), stem)


def _sumstats(given: Any, stem: Path) -> Path:
    return _as_parquet(_arrow(given, stem.name), stem)


def _ids(given: Any, stem: Path) -> Path:
    is_list = (
        isinstance(given, Iterable) and not isinstance(given, Mapping) and getattr(given, "ndim", 1) == 1
    )
    if hasattr(given, "columns") or not is_list:
        return _rows(given, stem)
    ids = given.to_pylist() if hasattr(given, "to_pylist") else list(given)
    if any(type(each).__name__.startswith("bool") for each in ids):
        raise InputError(f"{stem.name} takes IDs, not True and False. Select the IDs with them first.")
    return _write_text((each if isinstance(each, tuple) else [each] for each in ids), stem)


def _pairs(given: Any, stem: Path) -> Path:
    return _write_text(given.items(), stem) if _is_mapping(given) else _rows(given, stem)


def _is_mapping(given: Any) -> bool:
    return isinstance(given, Mapping) or (hasattr(given, "iloc") and given.ndim == 1)


def _gene_sets(given: Any, stem: Path) -> Path:
    sets = dict(given) if _is_mapping(given) else {}
    if not sets or any(isinstance(each, str) or not isinstance(each, Iterable) for each in sets.values()):
        return _pairs(given, stem)
    return _write_text(([name, "-", *genes] for name, genes in sets.items()), stem, ".gmt")


def _each(write: Writer, given: Any, stem: Path) -> Any:
    """One table, or several in a list."""
    if not isinstance(given, list | tuple):
        return write(given, stem)
    stems = (stem.with_name(f"{stem.name}-{number}") for number in range(1, len(given) + 1))
    return tuple(each if _is_path(each) else write(each, own) for each, own in zip(given, stems, strict=True))


def _tissues(given: Any, stem: Path) -> Path:
    """A sheet whose cells may be tables: by tissue, its expression or a dictionary of its columns."""
    if _is_table(given):
        rows = _arrow(given, stem.name).to_pylist()
    elif isinstance(given, Mapping):
        rows = [
            {"tissue": name} | (dict(own) if isinstance(own, Mapping) else {"expression": own})
            for name, own in given.items()
        ]
    else:
        raise InputError("tissues takes the path of a sheet, a table like it, or a dictionary by tissue.")
    header = list(dict.fromkeys(column for row in rows for column in row))

    def cell(number: int, column: str, value: Any) -> object:
        if column == "tissue" and str(value).startswith("#"):
            raise InputError(f"A tissue's name cannot start with #, as {quoted(value)} does.")
        if column not in COLUMNS or column in ("tissue", "n") or value is None:
            return value if _is_path(value) or column in COLUMNS else None
        if column == "covariates" and isinstance(value, list | tuple):
            raise InputError(
                "A tissue takes one table of covariates. Join its tables, and give shared ones as covariates."
            )
        write = _SINGLE[column]
        own = value if _is_path(value) else write(value, stem.with_name(f"{column}-of-tissue-{number}"))
        return os.path.abspath(os.path.expanduser(own))

    cells = [[cell(at, column, row.get(column)) for column in header] for at, row in enumerate(rows, 1)]
    return _write_text([header, *cells], stem)


def _results(given: Any, stem: Path) -> Any:
    """What `scan` or `finemap_scan` returned; or several of those, in a list or by name."""
    if isinstance(given, Mapping) and {"genes", SNPS.name} <= given.keys():
        stem.mkdir()
        genes, snps = (_arrow(given[name], stem.name) for name in ("genes", SNPS.name))
        write_results(Results(genes, provenance_of(genes), tables={SNPS.name: snps}), stem)
        return stem
    if isinstance(given, Mapping):
        return dict(zip(given, _each(_results, list(given.values()), stem), strict=True))
    table = _arrow(given, stem.name)
    if not (provenance := provenance_of(table)):
        return _as_text(table, stem)
    write_results(Results(table, provenance), path := stem.with_suffix(".parquet"))
    return path


_SINGLE: dict[str, Writer] = {
    "expression": _expression,
    "covariates": _of_samples,
    "annotation": _genes,
    "sumstats": _sumstats,
    "regions": _intervals,
    "snp_sets": _intervals,
    "match": _rows,
    "groups": _gene_sets,
    "tissues": _tissues,
    "results": _results,
    **dict.fromkeys(("sample_weights", "kinship"), _of_samples),
    **dict.fromkeys(("id_map", "phenotype_groups"), _pairs),
    **dict.fromkeys(("keep", "remove", "extract", "exclude", "genes"), _ids),
}
_SEVERAL = ("covariates", "snp_sets", "match", "results")
