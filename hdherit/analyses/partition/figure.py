"""The figure: each row's share of SNPs and of r², beside its enrichment."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter

from hdherit.analyses.partition.pooling import RowStatus, ShareRow
from hdherit.analyses.partition.result import Partition
from hdherit.results.figures import BLUE, GREY, INK
from hdherit.results.formatting import printable
from hdherit.results.report.charts import chart_figure

KINDS = {"distance": "Distance from the gene", "frequency": "Minor allele frequency", "set": "Sets of SNPs"}
MOST_SETS_DRAWN = 30
_ROW_HEIGHT, _LONGEST_NAME = 0.17, 24
_WIDEST = 1e-3, 1e4  # of the enrichments' axis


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
