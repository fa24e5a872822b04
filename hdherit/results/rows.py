"""Picking rows and columns out of a result table, and its false discovery rate."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.columns import as_array
from hdherit.errors import InputError
from hdherit.inputs.tables.text import counted, examples

FDR = 0.05


def numbers(table: pa.Table, column: str | None) -> Floats:
    """A column with NaN for what is missing, be it a cell or the whole column."""
    if column not in table.column_names:
        return np.full(table.num_rows, np.nan)
    return np.array(table[column].to_pylist(), dtype=np.float64)


def gene_names(table: pa.Table) -> list[str | None]:
    return table["gene_name"].to_pylist() if "gene_name" in table.column_names else [None] * table.num_rows


def is_ok(table: pa.Table) -> Booleans:
    return np.array([status == "ok" for status in table["status"].to_pylist()], dtype=bool)


def ok_rows(table: pa.Table) -> pa.Table:
    return table if (kept := is_ok(table)).all() else table.filter(pa.array(kept))


def significant(table: pa.Table) -> Booleans:
    return numbers(table, "q_value") <= FDR


def strongest(table: pa.Table, count: int) -> Integers:
    """The rows with the largest realized r², the largest first."""
    r2 = numbers(table, "r2_realized")
    return np.argsort(-r2, kind="stable")[: min(count, int(np.isfinite(r2).sum()))]


def require_distinct_genes(table: pa.Table, path: Path) -> None:
    """The results of two tissues, stacked, would pass for one study with twice the genes."""
    repeated = [gene or "" for gene, count in Counter(table["gene_id"].to_pylist()).items() if count > 1]
    if repeated:
        raise InputError(
            f"{path} has more than one row for {counted(len(repeated), 'gene')} ({examples(repeated)}). "
            "If it stacks several results, keep them in files of their own; `hdherit summary` takes several."
        )


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Adjusted p-values; NaN stays NaN and is not counted as a test."""
    tested = np.flatnonzero(~np.isnan(p_values))
    descending = tested[np.argsort(-p_values[tested], kind="stable")]
    ranks = np.arange(len(tested), 0, -1)
    q_values = np.full(len(p_values), np.nan)
    q_values[descending] = np.minimum.accumulate(p_values[descending] * (len(tested) / ranks))
    return q_values


def with_q_values(table: pa.Table) -> pa.Table:
    """Only `ok` rows have a p-value, so the correction is over those."""
    q_values = benjamini_hochberg(numbers(table, "p_value"))
    return table.set_column(table.column_names.index("q_value"), "q_value", as_array(q_values, pa.float64()))
