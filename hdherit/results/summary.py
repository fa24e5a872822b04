"""Table 1 of Dicker and Erdogdu for any result table, with counts by status and at a false discovery rate."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.results.files import Results
from hdherit.results.schema import COLUMNS

FDR = 0.05
ABSENT = "NA"
METHOD_HEADER = ("Method", "Genes", "r²", "Interval length")
TOP_GENES_HEADER = ("Gene", "Realized r²", "Interval", "Lead SNPs")


@dataclass(frozen=True)
class Method:
    name: str  # as in the names of its interval's columns
    estimate: str | None
    length: str | None
    label: str


@dataclass(frozen=True)
class Spread:
    """Mean and standard deviation; NaN where there are too few values."""

    count: int
    mean: float
    sd: float

    def __str__(self) -> str:
        return f"{decimal(self.mean)} ({decimal(self.sd)})" if self.count else ABSENT


@dataclass(frozen=True)
class MethodSummary:
    method: Method
    estimate: Spread
    length: Spread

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


def numbers(table: pa.Table, column: str | None) -> Floats:
    """A column with NaN for what is missing, be it a cell or the whole column."""
    if column not in table.column_names:
        return np.full(table.num_rows, np.nan)
    return np.array(table[column].to_pylist(), dtype=np.float64)


def ok_rows(table: pa.Table) -> pa.Table:
    return table.filter(pa.array([status == "ok" for status in table["status"].to_pylist()], pa.bool_()))


def significant(table: pa.Table) -> Booleans:
    return numbers(table, "q_value") <= FDR


def strongest(table: pa.Table, count: int) -> Integers:
    """The rows with the largest realized r², the largest first."""
    r2 = numbers(table, "r2_realized")
    return np.argsort(-r2, kind="stable")[: min(count, int(np.isfinite(r2).sum()))]


def summarize(table: pa.Table) -> Summary:
    ok = ok_rows(table)
    snps = [count for count in ok["n_snps"].to_pylist() if count is not None]
    counts = Counter(status or ABSENT for status in table["status"].to_pylist())
    return Summary(
        n_genes=table.num_rows,
        statuses=dict(sorted(counts.items(), key=lambda item: (item[0] != "ok", -item[1], item[0]))),
        methods=tuple(
            MethodSummary(method, _spread(numbers(ok, method.estimate)), _spread(numbers(ok, method.length)))
            for method in methods_in(table)
        ),
        n_significant=int(significant(ok).sum()) if np.isfinite(numbers(ok, "q_value")).any() else None,
        n_with_lead_snps=sum(map(bool, ok["lead_snps"].to_pylist())),
        snp_range=(min(snps), max(snps)) if snps else None,
    )


def _spread(values: Floats) -> Spread:
    values = values[np.isfinite(values)]
    mean = float(values.mean()) if values.size else math.nan
    return Spread(values.size, mean, float(values.std(ddof=1)) if values.size > 1 else math.nan)


def decimal(value: float | None, places: int = 3) -> str:
    return ABSENT if value is None or math.isnan(value) else f"{value:z.{places}f}"


def printable(text: str | None) -> str:
    """An ID from the user's files, without characters that would steer a terminal or break an SVG file."""
    return "".join(letter if letter.isprintable() else "?" for letter in text or "")


def lead_snp_label(lead_snps: str | None) -> str:
    first, *others = printable(lead_snps).split(",")
    return f"{first} +{len(others)}" if others else first


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as columns of text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def interval_name(provenance: Mapping[str, Any]) -> str:
    level = provenance.get("options", {}).get("level")
    return f"{100 * level:g}% intervals" if isinstance(level, float) else "intervals of unrecorded level"


def summary_text(results: Results, top: int) -> str:
    """The summary for a terminal, ending with the `top` genes."""
    table = results.table
    summary = summarize(table)
    statuses = [(f"  {printable(status)}", f"{count:,}") for status, count in summary.statuses.items()]
    counts = [("Genes", f"{summary.n_genes:,}"), *statuses]
    if not summary.n_ok:
        return f"{aligned(counts)}\n\nNo gene has the status ok, so there are no estimates to summarize."
    found = summary.n_significant
    counts += [
        (
            f"Significant at FDR {FDR:.0%}",
            "no q-values; run hdherit merge" if found is None else f"{found:,}",
        ),
        ("With a lead SNP", f"{summary.n_with_lead_snps:,}"),
        ("SNPs in a window", "{:,} to {:,}".format(*summary.snp_range) if summary.snp_range else ABSENT),
    ]
    methods = [METHOD_HEADER, *(row.cells() for row in summary.methods)]
    heading = f"Mean (SD) over the genes with status ok, with {interval_name(results.provenance)}"
    parts = [f"{heading}\n{aligned(methods)}", aligned(counts)]
    ok = ok_rows(table)
    if genes := [_gene_cells(gene) for gene in ok.take(strongest(ok, top)).to_pylist()]:
        parts.append(f"Largest realized r²\n{aligned([TOP_GENES_HEADER, *genes])}")
    return "\n\n".join(parts)


def _gene_cells(gene: dict[str, Any]) -> tuple[str, ...]:
    interval = f"{decimal(gene['ci_realized_low'])} to {decimal(gene['ci_realized_high'])}"
    return printable(gene["gene_id"]), decimal(gene["r2_realized"]), interval, printable(gene["lead_snps"])


def summary_tsv(table: pa.Table) -> str:
    """The table of methods alone, for another program to read."""
    lines = ["method\tn_genes\tr2_mean\tr2_sd\tci_length_mean\tci_length_sd"]
    for row in summarize(table).methods:
        values = (row.estimate.mean, row.estimate.sd, row.length.mean, row.length.sd)
        genes = max(row.estimate.count, row.length.count)
        lines.append("\t".join([row.method.name, str(genes), *(decimal(value, 6) for value in values)]))
    return "\n".join(lines)
