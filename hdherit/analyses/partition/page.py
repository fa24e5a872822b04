"""One self-contained page about a partition, and its figure."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter

from hdherit.analyses.partition.pooling import RowStatus, ShareRow
from hdherit.analyses.partition.result import Partition, remarks, too_few_genes
from hdherit.inputs.tables.text import counted
from hdherit.results.figures import BLUE, GREY, INK
from hdherit.results.report.charts import chart_figure
from hdherit.results.report.markup import (
    Cell,
    Drawing,
    Number,
    Section,
    closing_sections,
    data_table,
    headline,
    html_figure,
    note,
    page,
)
from hdherit.results.report.methods import describe_samples, describe_variants, listed
from hdherit.results.report.notices import preparation_notices
from hdherit.results.report.sumstats import sumstats_methods, sumstats_notices, uses_reference
from hdherit.results.text import ABSENT, decimal, printable

KINDS = {"distance": "Distance from the gene", "frequency": "Minor allele frequency", "set": "Sets of SNPs"}
MOST_SETS_DRAWN = 30
_ROW_HEIGHT, _LONGEST_NAME = 0.17, 24
_WIDEST = 1e-3, 1e4  # of the enrichments' axis
_TOO_LONG = {"digests", "counts"}  # of the provenance, for a page
_CAPTION = (
    "The bars give each group's share of the SNPs in the windows, and of the genes' summed cis r². The "
    "points give how many times as much a SNP of the group explains, all else being equal: for distance and "
    "frequency against the average SNP, and for a set against the SNPs outside it. A filled point's interval "
    f"excludes 1. At most {MOST_SETS_DRAWN} sets are drawn, those with the most r²."
)
_ON_THE_SETS = "Sets may overlap. One that merely lies near genes has a large share, and an enrichment of 1."


@contextmanager
def partition_figure(found: Partition, narrow: bool = False) -> Iterator[Figure]:
    """A `narrow` one, for phones, has the enrichments below the shares."""
    width = 3.5 if narrow else 7
    if not found.has_estimates:
        with chart_figure(width, 1) as figure:
            figure.text(0.5, 0.5, "Too few heritable genes for any estimate", ha="center", va="center")
            yield figure
        return
    groups = {title: rows for kind, title in KINDS.items() if (rows := _drawn(found.rows, kind))}
    sizes = [len(rows) for rows in groups.values()] * (1 + narrow)
    with chart_figure(
        width, 0.9 + (0.45 if narrow else 0.3) * len(sizes) + _ROW_HEIGHT * sum(sizes)
    ) as figure:
        grid = figure.subplots(len(sizes), 2 - narrow, height_ratios=sizes, squeeze=False)
        shares, enrichments = grid.T.reshape(2, -1)
        drawn = [row for rows in groups.values() for row in rows]
        values = np.array([row.enrichment.value for row in drawn])
        limits = np.clip([np.nanmin(values) / 4, np.nanmax(values) * 4], *_WIDEST)
        for (title, rows), left, right in zip(groups.items(), shares, enrichments, strict=True):
            for axes in (left, right):
                _name_rows(axes, rows, title if narrow or axes is left else None)
            _shares(left, rows, 1.03 * max(max(row.snp_share, row.r2_share.high) for row in drawn))
            _enrichments(right, rows, *limits)
        shares[-1].set_xlabel("Share")
        enrichments[-1].set_xlabel("Enrichment, given the others")
        title = f"Lines are {100 * found.level:g}% intervals"
        bars = shares[0].get_legend_handles_labels()
        figure.legend(*bars, loc="outside upper center", ncols=2, title=title, title_fontsize=8)
        yield figure


def _name_rows(axes: Axes, rows: Sequence[ShareRow], title: str | None) -> None:
    names = [printable(row.name) for row in rows]
    labels = [name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…" for name in names]
    axes.set_yticks(range(len(rows)), labels)
    axes.set(ylim=(len(rows) - 0.5, -0.5), title=title or "")
    axes.tick_params(axis="y", length=0, labelleft=title is not None)
    axes.grid(axis="x")


def _drawn(rows: Sequence[ShareRow], kind: str) -> list[ShareRow]:
    own = [row for row in rows if row.kind == kind and row.snp_share]
    largest = sorted(own, key=lambda row: -row.r2_share.value)[:MOST_SETS_DRAWN]
    return [row for row in own if row in largest]


def _shares(axes: Axes, rows: Sequence[ShareRow], most: float) -> None:
    places = np.arange(len(rows))
    axes.barh(
        places - 0.2, [row.snp_share for row in rows], 0.36, color=GREY, alpha=0.6, label="Share of SNPs"
    )
    axes.barh(places + 0.18, [row.r2_share.value for row in rows], 0.4, color=BLUE, label="Share of cis r²")
    ends = [[getattr(row.r2_share, end) for row in rows] for end in ("low", "high")]
    axes.hlines(places + 0.18, ends[0], ends[1], color=INK, linewidth=0.7)
    axes.set_xlim(0, most)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _enrichments(axes: Axes, rows: Sequence[ShareRow], least: float, most: float) -> None:
    axes.set(xscale="log", xlim=(least, most))
    axes.axvline(1, color=GREY, linewidth=0.7)
    for place, row in enumerate(rows):
        if row.status is RowStatus.OK:
            value, low, high = row.enrichment.value, row.enrichment.low, row.enrichment.high
            axes.hlines(place, max(low, least), min(high, most), color=BLUE, linewidth=1)
            axes.plot(value, place, "o", ms=4, color=BLUE, mfc="white" if low <= 1 <= high else BLUE)
        else:
            axes.text(1, place, f" {row.status}", color=GREY, fontsize=8, va="center")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def partition_page(found: Partition, drawing: Drawing) -> str:
    level, genes = f"{100 * found.level:g}%", counted(found.n_genes, "gene")
    summary = headline(_headline(found, level))
    if found.has_estimates:
        with partition_figure(found, narrow=True) as narrow:
            summary += html_figure("shares", "Shares and enrichments", _CAPTION, drawing, Drawing.of(narrow))
    notes = {"set": "".join(map(note, [_ON_THE_SETS, *remarks(found)]))}
    sections = [Section("summary", "Summary", summary)]
    for kind, title in KINDS.items():
        if rows := [row for row in found.rows if row.kind == kind]:
            sections.append(Section(kind, title, notes.get(kind, "") + _table(rows, level)))
    sections += closing_sections(" ".join(_methods(found)), found.provenance, _TOO_LONG)
    notices = [] if found.has_estimates else [too_few_genes(found)]
    notices += preparation_notices(found.provenance.get("preparation", {}))
    notices += sumstats_notices(found.provenance)
    heading = "Where does the cis-heritability sit?"
    return page(f"Partition of {genes}", heading, genes, "partition", sections, notices)


def _headline(found: Partition, level: str) -> Iterator[tuple[str, str]]:
    if found.has_estimates:
        mean = found.means[0]
        yield decimal(mean.value), f"mean r², allowing for frequency; {level} interval {mean.interval}"
        near = [row for row in found.rows if row.kind == "distance" and row.name.startswith(("0-", "inside"))]
        r2, snps = sum(row.r2_share.value for row in near), sum(row.snp_share for row in near)
        yield f"{r2:.0%}", f"of cis r² lies within 10 kb of the gene, in {snps:.1%} of the SNPs"
        enriched = [row for row in found.rows if row.kind == "set" and row.enrichment.low > 1]
        if enriched:
            best = max(enriched, key=lambda row: row.enrichment.low)
            yield f"{_fold(best.enrichment.value)}-fold", f"the clearest enrichment: {printable(best.name)}"
    yield f"{found.n_heritable:,}", f"of {counted(found.n_genes, 'gene')} are heritable at FDR 5%"


def _table(rows: list[ShareRow], level: str) -> str:
    def cells(row: ShareRow) -> list[Cell]:
        enrichment, is_ok = row.enrichment, row.status is RowStatus.OK
        return [
            printable(row.name),
            Number.decimal(row.snp_share),
            Number(str(row.r2_share), row.r2_share.value),
            Number(_fold(enrichment.value) if is_ok else row.status.value, enrichment.value),
            Number(
                f"{_fold(enrichment.low)} to {_fold(enrichment.high)}" if is_ok else ABSENT, enrichment.low
            ),
        ]

    return data_table(
        ["SNPs", "Share of SNPs", "Share of r²", "Enrichment", f"{level} interval"], map(cells, rows)
    )


def _fold(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def _methods(found: Partition) -> Iterator[str]:
    run, n_sets = found.provenance, sum(row.kind == "set" for row in found.rows)
    features = ["its distance from the gene", "its minor allele frequency"]
    features += [f"its membership of {counted(n_sets, 'set')} of SNPs"] * bool(n_sets)
    genes = counted(found.n_genes, "gene")
    forms = "sums of χ² (with reference LD)" if uses_reference(run) else "ridge-weighted quadratic forms"
    if "sumstats" in run["options"]:
        yield from sumstats_methods(run)
        yield f"It was partitioned over {genes}."
    else:
        samples = counted(run["counts"]["samples_analysed"], "sample")
        yield f"Cis-heritability was partitioned with hdherit {run['version']} over {genes}, in {samples}."
        yield from describe_samples(run)
    yield from describe_variants(run, found.windows)
    yield (
        "A SNP's expected share of its gene's r² was taken to be log-linear in "
        f"{listed(features)}. The coefficients were fitted jointly, by matching "
        f"{forms} of each gene to their expectations, which assumes no number of "
        "causal SNPs, with weak shrinkage towards a likelihood fit of each gene's strongest effects."
    )
    yield f"Standard errors are from a jackknife over {found.n_blocks} blocks of neighbouring genes."
