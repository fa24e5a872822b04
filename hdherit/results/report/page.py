"""The report: the summary, the charts as images, and the rows as JSON for its scripts."""

import math
import re
from collections.abc import Iterator
from string import Template

import numpy as np
import pyarrow as pa

from hdherit.inputs.tables.text import counted
from hdherit.results.files import Results
from hdherit.results.groups import TOP_HEADER, GroupSummary
from hdherit.results.mean import mean_r2
from hdherit.results.regions import has_regions, total_figures
from hdherit.results.report.gallery import page_figures
from hdherit.results.report.gene_data import MEANINGS, gene_data
from hdherit.results.report.markup import (
    Cell,
    Number,
    Section,
    asset,
    closing_sections,
    data_table,
    headline,
    html_table,
    note,
    page,
)
from hdherit.results.report.methods import methods_paragraph
from hdherit.results.report.notices import Subject, notices, row_noun
from hdherit.results.rows import FDR, numbers, significant
from hdherit.results.summaries import frequency_remark
from hdherit.results.summary import METHOD_HEADER, Summary, interval_name, is_control, level_of, summarize
from hdherit.results.text import ABSENT, decimal

# All of a genome's 40,000 clusters would make the page slow to open.
_MOST_SHOWN = 500
# They share one scope, and each uses those before it.
_SCRIPTS = ("data.js", "search.js", "table.js", "downloads.js", "genome.js")


def group_sections(results: Results) -> list[Section]:
    if not (groups := GroupSummary.of(results, level_of(results.provenance))):
        return []
    rows: list[list[Cell]] = [
        [name, Number.count(size), top, Number.decimal(r2), Number.probability(p), Number.probability(q)]
        for name, size, top, r2, p, q, _ in map(dict.values, groups.tested[:_MOST_SHOWN].to_pylist())
    ]
    text = f"{groups.sentences()} A group's r² is the mean of its phenotypes' realized r²."
    if len(groups.tested) > _MOST_SHOWN:
        text += f" These {_MOST_SHOWN} have the smallest p-values; the run's groups.tsv has them all."
    return [Section("groups", "Groups", note(text) + data_table(TOP_HEADER, rows, filter_by="group"))]


def report_page(results: Results, title: str, snps: pa.Table | None = None) -> str:
    """`snps` is the table that `finemap` wrote beside the genes."""
    control, subject = is_control(results), Subject.of(results)
    gene_table = Template(asset("genes.html")).substitute(fdr=f"{FDR:.0%}", Rows=f"{subject.row.title()}s")
    figures, genome = page_figures(results)
    sections = [
        Section("summary", "Summary", _summary(results)),
        *group_sections(results),
        Section("figures", "Figures", f'<div class="charts">{figures}</div>'),
        Section("genes", f"{subject.row.title()}s", gene_table),
        *closing_sections(methods_paragraph(results), results.provenance, hidden={"rows"}),
    ]
    pa.default_memory_pool().release_unused()  # it would keep the sections' copies of the table
    stem = re.sub(r"\.(tsv|csv|txt|parquet)(\.gz)?$", "", title, flags=re.IGNORECASE)
    return page(
        title=f"{'Negative control' if control else 'Cis-heritability'}: {title}",
        heading="Negative control for cis-heritability" if control else subject.heading,
        about=title,
        file_stem=f"{stem}.negative-control" if control else stem,
        sections=sections,
        notices=notices(results),
        scripts=_SCRIPTS,
        data=gene_data(results, snps) | {"genome": genome},
    )


def _summary(results: Results) -> str:
    summary, rows = summarize(results.table), f"{row_noun(results.table).title()}s"
    fitted = [row.cells() for row in summary.methods if row.estimate.count or row.length.count]
    methods = html_table((METHOD_HEADER[0], rows, *METHOD_HEADER[2:]), fitted)
    methods += note(" ".join(_on_the_methods(results)))
    statuses = html_table(
        ("Status", rows, "Meaning"),
        ((status, f"{count:,}", MEANINGS.get(status, "")) for status, count in summary.statuses.items()),
    )
    beside = f'<div class="beside"><div id="methods">{methods}</div><div id="statuses">{statuses}</div></div>'
    return headline(_headline(results, summary)) + _on_a_selection(results) + beside


def _on_the_methods(results: Results) -> Iterator[str]:
    row, has_mle = row_noun(results.table), np.isfinite(numbers(results.table, "r2_mle")).any()
    whose, report = ("the trait", "total") if row == "region" else (f"a {row}", "mean")
    yield f"Mean (SD) over the {row}s with status ok, with {interval_name(results.provenance)}."
    yield (
        f"Realized r² is the share of {whose}'s variance, after covariates, that the SNPs of the "
        f"{'region' if row == 'region' else 'window'} explain in these samples. Its interval comes from a "
        "Bayesian model, with coverage that is measured, not proved. It cannot be negative, so its "
        f"{report} is too high where r² is small: report the {report} at the top, which rests on "
        "r2_for_mean."
    )
    if has_mle:
        yield (
            "The maximum-likelihood estimate (MLE) cannot be negative either, and its fixed-effects (FE) and "
            "random-effects (RE) intervals can miss too often when few SNPs carry the signal. MM is the "
            "method of moments."
        )


def _on_a_selection(results: Results) -> str:
    if not results.provenance.get("inputs", {}).get("genes") or has_regions(results.table):
        return ""
    return note(
        "This run was limited by --genes, so its mean and its q-values are those of that list alone. If the "
        "list was chosen by results from the same samples, the mean is biased."
    )


def _headline(results: Results, summary: Summary) -> Iterator[tuple[str, str]]:
    table, level, row = results.table, level_of(results.provenance), row_noun(results.table)
    yield from total_figures(results, level) if has_regions(table) else [_mean(results, level)]
    if groups := GroupSummary.of(results, level):
        tested = counted(len(groups.tested), "group")
        yield f"{significant(groups.tested).sum():,}", f"of {tested} significant at FDR {FDR:.0%}"
    yield f"{summary.n_ok:,}", f"of {summary.n_genes:,} {row}s are ok"
    if summary.n_significant is None:
        yield ABSENT, "no q-values in this file"
    else:
        yield f"{summary.n_significant:,}", f"{f'{row}s ' if groups else ''}significant at FDR {FDR:.0%}"
    if (
        "n_credible_sets" in table.column_names
        and (sets := np.nan_to_num(numbers(table, "n_credible_sets"))).any()
    ):
        yield (
            f"{sets.sum():,.0f}",
            f"credible set{'s' * int(sets.sum() > 1)}, in {counted(int(np.count_nonzero(sets)), row)}",
        )
    else:
        yield f"{summary.n_with_lead_snps:,}", "with a lead SNP"


def _mean(results: Results, level: float) -> tuple[str, str]:
    mean, row = mean_r2(results.table, level), row_noun(results.table)
    precision = (
        f"too few {row}s for a standard error"
        if math.isnan(mean.r2.se)
        else f"SE {decimal(mean.r2.se)}, {100 * level:g}% interval {mean.r2.interval}"
    )
    remarks = [f"mean r² over {row}s; {precision}"]
    if mean.of_total and str(mean.of_total) != str(mean.r2):
        remarks.append(f"As a share of the variance before covariates: {mean.of_total}")
    if shift := mean.frequency_shift:
        remarks.append(frequency_remark(shift))
    return decimal(mean.r2.value), "\n".join(remarks)
