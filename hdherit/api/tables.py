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
from hdherit.inputs.tables.text import quoted
from hdherit.inputs.tissue_sheet import COLUMNS
from hdherit.results.files import Results, provenance_of, write_results
from hdherit.results.text import tsv_lines

Writer = Callable[[Any, Path], Any]  # from a value, and a path without an ending, to what takes its place

# More observations than this in a sparse matrix are single cells, whose dense matrix may not fit in memory.
_MOST_SPARSE_SAMPLES = 20_000


def holds_tables(name: str, given: Any) -> bool:
    several = given if name in _SEVERAL and isinstance(given, list | tuple) else [given]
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


def _arrow(given: Any, name: str, numbers_are_ids: bool = False) -> pa.Table:
    """With any index first. An unnamed one of numbers is left out, unless they may be IDs."""
    if hasattr(given, "iloc"):
        frame = given.to_frame(given.name or name) if given.ndim == 1 else given
        levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        labels = [(each.name, each) for each in levels if _holds_labels(each, frame.columns, numbers_are_ids)]
        columns = [*labels, *frame.items()]
        names = ["" if heading is None else str(heading) for heading, _ in columns]
        return pa.Table.from_arrays([_column(values) for _, values in columns], names)
    if not hasattr(given, "__arrow_c_stream__"):
        raise InputError(
            f"{name} takes the path of a file, or a table with its IDs, such as a pandas DataFrame. It was "
            f"given a value of type {type(given).__name__}."
        )
    table = pa.table(given)
    # Arrow keeps a DataFrame's index last, or only in its metadata.
    has_index = (table.schema.pandas_metadata or {}).get("index_columns")
    return _arrow(table.to_pandas(), name, numbers_are_ids) if has_index else table


def _holds_labels(index: Any, columns: Any, numbers_are_ids: bool) -> bool:
    if index.name is not None:
        return index.name not in columns
    return index.dtype.kind not in "iu" or (numbers_are_ids and list(index) != list(range(len(index))))


def _column(values: Any) -> pa.Array:
    """A column of objects may mix numbers and words."""
    return pa.array(values.astype("string") if values.dtype == object else values, from_pandas=True)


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


def _write_text(rows: Iterable[Iterable[object]], stem: Path) -> Path:
    """Numbers keep all their digits."""
    cells = ((repr(cell) if isinstance(cell, float) else cell for cell in row) for row in rows)
    (path := stem.with_suffix(".tsv")).write_text(tsv_lines(cells), encoding="utf-8")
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
    table = _arrow(given, stem.name, numbers_are_ids=True)
    words = _with_words(table)
    placing = _places(table, "chrom", "start", "end", "point", "strand")
    labels = [*words, *(placing if placing[0] is not None else ()), *_places(table, "id"), _unnamed(table)]
    # An index of numbers stays first, even under a heading that says nothing.
    is_indexed = hasattr(given, "iloc") and table.num_columns > len(getattr(given, "columns", [0]))
    first = sorted({place for place in labels if place is not None} | ({0} if is_indexed else set()))
    return _as_parquet(_bed_first(_first(table, first)), stem)


def _of_anndata(data: Any, name: str) -> Any:
    if data.X is None:
        raise InputError(f"{name} has no matrix X. Give one of its layers, as from .to_df(layer).")
    if hasattr(data.X, "toarray") and data.n_obs > _MOST_SPARSE_SAMPLES:
        raise InputError(
            f"{name} has {data.n_obs:,} observations, which seem to be single cells. Sum them by donor with "
            "`hdherit pseudobulk`."
        )
    frame = data.to_df().rename_axis(index="sample_id", columns="gene_id")
    return frame.T if data.n_obs < data.n_vars else frame


def _of_samples(given: Any, stem: Path) -> Path:
    """Samples are rows or columns."""
    table = _arrow(given, stem.name, numbers_are_ids=True)
    words = _with_words(table)
    return _as_text(_first(table, words if len(words) == 1 and _unnamed(table) is None else ()), stem)


def _covariates(given: Any, stem: Path) -> Path:
    """Numbered categories would otherwise be fitted as a quantity."""
    if hasattr(given, "iloc"):
        given = given.to_frame(given.name or stem.name) if given.ndim == 1 else given.copy()
        for place, kind in enumerate(given.dtypes):
            if hasattr(kind, "categories") and kind.categories.dtype.kind in "iuf":
                given.isetitem(place, given.iloc[:, place].cat.rename_categories("level {}".format))
    return _of_samples(given, stem)


def _genes(given: Any, stem: Path) -> Path:
    return _as_text(_bed_first(_arrow(given, stem.name, numbers_are_ids=True)), stem)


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
    """A dictionary or a Series has a pair for each of its keys."""
    is_mapping = isinstance(given, Mapping) or (hasattr(given, "iloc") and given.ndim == 1)
    return _write_text(given.items(), stem) if is_mapping else _rows(given, stem)


def _gene_sets(given: Any, stem: Path) -> Path:
    if not isinstance(given, Mapping) or any(isinstance(each, str | float | int) for each in given.values()):
        return _pairs(given, stem)
    return _write_text([("gene", "set"), *((gene, name) for name in given for gene in given[name])], stem)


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
        write = _SINGLE.get(column, _ids)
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
    "covariates": _covariates,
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
    **dict.fromkeys(("keep", "remove", "extract", "exclude"), _ids),
}
_SEVERAL = ("covariates", "snp_sets", "match", "results")
