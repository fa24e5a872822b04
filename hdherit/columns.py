"""How a result column, and a table of them, is declared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import pyarrow as pa

Kind = Literal["text", "integer", "number"]
_TYPES = {"text": pa.string(), "integer": pa.int64(), "number": pa.float64()}


class Unit(IntEnum):
    """The power of the trait's unit. Estimators see the trait on a unit scale, and this puts it back."""

    NONE = 0
    TRAIT = 1
    VARIANCE = 2


@dataclass(frozen=True)
class Column:
    name: str
    meaning: str
    kind: Kind = "number"
    unit: Unit = Unit.NONE
    lists_variants: bool = False  # an estimator gives their indices, and the table has their IDs
    assumes_gaussian: bool = False  # whether it is left out for a trait that is mostly tied
    also: str | None = None  # the value of --also that adds the column; the schema fills it in

    @property
    def arrow_type(self) -> pa.DataType:
        return _TYPES[self.kind]


@dataclass(frozen=True)
class FurtherTable:
    """A further table, with any number of rows for each gene. Each row starts with `gene_id`.

    An estimator gives an array for each column. In a table `by_variant` it also gives `variant`, the
    index of each row's variant, which becomes the columns `VARIANT_COLUMNS`.
    """

    name: str
    columns: tuple[Column, ...]
    by_variant: bool = False
    streamed: bool = False  # whether it lists whole windows, and so goes to its file gene by gene


GENE_ID = Column("gene_id", "The phenotype's ID in the expression file", "text")
VARIANT_COLUMNS = (
    Column("snp", "The variant's ID; `chrom:pos` where the file has `.`", "text"),
    Column("chrom", "Its chromosome", "text"),
    Column("position", "Its position, counted from 1", "integer"),
    Column("effect_allele", "The allele whose copies are counted", "text"),
    Column("other_allele", "The allele that it replaces", "text"),
)


def interval_columns(name: str, described: str) -> tuple[Column, ...]:
    return (
        Column(f"ci_{name}_low", f"Lower end of the {described} interval", assumes_gaussian=True),
        Column(f"ci_{name}_high", "Its upper end", assumes_gaussian=True),
        Column(f"ci_{name}_length", "Its length", assumes_gaussian=True),
    )


def as_array(values: Any, kind: pa.DataType) -> pa.Array:
    """From a list or a NumPy array. NaN and None both become null."""
    return pa.array(values, kind, from_pandas=True)


def table_of_rows(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """A missing number is null, as in every table of results. A column of None alone is one of text."""
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    kinds = {name: pa.array(each).type for name, each in columns.items()}
    return pa.table(
        {
            name: as_array(each, pa.string() if kinds[name] == pa.null() else kinds[name])
            for name, each in columns.items()
        }
    )


def build_table(columns: Sequence[Column], values: Mapping[str, Any]) -> pa.Table:
    return pa.table({column.name: as_array(values[column.name], column.arrow_type) for column in columns})
