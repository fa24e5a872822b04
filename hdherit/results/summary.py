"""Table 1 of Dicker and Erdogdu for any result table, with counts by status and at a false discovery rate."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.arrays import Floats
from hdherit.results.files import Results
from hdherit.results.rows import numbers, ok_rows, significant
from hdherit.results.schema import COLUMNS, CONTROL_CHROM
from hdherit.results.text import ABSENT, decimal

METHOD_HEADER = ("Method", "Genes", "r²", "Interval length")
CONTROL_NOTICE = (
    "NEGATIVE CONTROL: each gene was given a window far from it, so these are not cis-heritabilities."
)


@dataclass(frozen=True)
class Method:
    name: str  # as in the names of its interval's columns
    estimate: str | None
    length: str | None
    label: str


@dataclass(frozen=True)
class MeanAndSd:
    """Mean and standard deviation; NaN where there are too few values."""

    count: int
    mean: float
    sd: float

    def __str__(self) -> str:
        return f"{decimal(self.mean)} ({decimal(self.sd)})" if self.count else ABSENT


@dataclass(frozen=True)
class MethodSummary:
    method: Method
    estimate: MeanAndSd
    length: MeanAndSd

    def cells(self) -> tuple[str, ...]:
        genes = max(self.estimate.count, self.length.count)
        return self.method.label, f"{genes:,}", str(self.estimate), str(self.length)


@dataclass(frozen=True)
class Summary:
    """Everything but `n_genes` and `statuses` describes the `ok` rows."""

    n_genes: int
    statuses: dict[str, int]
    methods: tuple[MethodSummary, ...]
    n_significant: int | None  # None without q-values, as in one part of a chunked run
    n_with_lead_snps: int
    snp_range: tuple[int, int] | None

    @property
    def n_ok(self) -> int:
        return self.statuses.get("ok", 0)


_DEFAULT_METHODS = (
    Method("realized", "r2_realized", "ci_realized_length", "Realized"),
    Method("fe", "r2_mle", "ci_fe_length", "MLE-FE"),
    Method("re", "r2_mle", "ci_re_length", "MLE-RE"),
    Method("mm", "r2_mm", "ci_mm_length", "MM"),
)
_SPELLINGS = {"eigenprism": "EigenPrism", "ols": "OLS", "amp": "AMP", "rcv-lasso": "RCV lasso", "rstar": "r*"}


def method_label(also: str) -> str:
    return _SPELLINGS.get(also, also.replace("-", " ").capitalize())


def methods_in(table: pa.Table) -> list[Method]:
    """The default methods, then each further estimator whose columns the table has."""
    methods = list(_DEFAULT_METHODS)
    for also in dict.fromkeys(column.also for column in COLUMNS if column.also):
        name = also.replace("-", "_")
        estimate, length = (
            c if c in table.column_names else None for c in (f"r2_{name}", f"ci_{name}_length")
        )
        if estimate or length:
            methods.append(Method(name, estimate, length, method_label(also)))
    return methods


def summarize(table: pa.Table) -> Summary:
    ok = ok_rows(table)
    snps = [count for count in ok["n_snps"].to_pylist() if count is not None]
    counts = Counter(status or ABSENT for status in table["status"].to_pylist())
    return Summary(
        n_genes=table.num_rows,
        statuses=dict(sorted(counts.items(), key=lambda item: (item[0] != "ok", -item[1], item[0]))),
        methods=tuple(
            MethodSummary(
                method, spread_of(numbers(ok, method.estimate)), spread_of(numbers(ok, method.length))
            )
            for method in methods_in(table)
        ),
        n_significant=int(significant(ok).sum()) if np.isfinite(numbers(ok, "q_value")).any() else None,
        n_with_lead_snps=sum(map(bool, ok["lead_snps"].to_pylist())),
        snp_range=(min(snps), max(snps)) if snps else None,
    )


def spread_of(values: Floats) -> MeanAndSd:
    values = values[np.isfinite(values)]
    mean = float(values.mean()) if values.size else math.nan
    return MeanAndSd(values.size, mean, float(values.std(ddof=1)) if values.size > 1 else math.nan)


def level_of(provenance: Mapping[str, Any]) -> float:
    """The confidence level of the run, for intervals that are computed from its table."""
    return float(provenance.get("options", {}).get("level") or 0.95)


def interval_name(provenance: Mapping[str, Any]) -> str:
    level = provenance.get("options", {}).get("level")
    return f"{100 * level:g}% intervals" if isinstance(level, float) else "intervals of unrecorded level"


def is_control(results: Results) -> bool:
    """The column tells even where the table has been parted from its provenance."""
    return records_control(results.provenance) or CONTROL_CHROM.name in results.table.column_names


def records_control(provenance: Mapping[str, Any]) -> bool:
    return bool(provenance.get("options", {}).get("negative_control"))
