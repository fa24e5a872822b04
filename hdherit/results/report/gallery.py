"""The report's figures by name: each on the page, alone in a file, and three as an overview."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from matplotlib.axes import Axes

from hdherit.results.figures import save_figure
from hdherit.results.files import Results
from hdherit.results.report import charts
from hdherit.results.report.markup import Drawing, html_figure, note
from hdherit.results.report.notices import row_noun
from hdherit.results.rows import ok_rows
from hdherit.results.summary import is_control

Size = tuple[float, float]  # inches


@dataclass(frozen=True)
class Chart:
    draw: Callable[[Axes, pa.Table], None]
    sizes: tuple[Size, ...]  # a wide chart is drawn a second time, for narrow screens
    title: str  # here and in the caption, {row} is what a row of the table is
    caption: str


CHARTS = {
    "genome": Chart(
        charts.draw_genome,
        ((9.0, 2.6), (3.5, 2.6)),
        "Realized r² along the genome",
        "Each point is one {row}.",
    ),
    "forest": Chart(
        charts.draw_forest,
        ((9.0, 3.9), (3.5, 4.2)),
        "The {row}s with the largest realized r²",
        "Estimates and intervals. A wide screen adds the first lead SNP and the number of further ones. "
        "The largest of many estimates tend to be too high.",
    ),
    "distribution": Chart(
        charts.draw_distribution,
        ((3.0, 2.7),),
        "Distribution of r²",
        "The number of {row}s at each realized r². The bars are stacked.",
    ),
    "lengths": Chart(
        charts.draw_interval_lengths,
        ((3.0, 2.7),),
        "Interval lengths",
        "Quartiles, 5th to 95th percentile, and mean (◆). Length alone says nothing of coverage.",
    ),
    "qq": Chart(
        charts.draw_qq,
        ((3.0, 2.7),),
        "p-values for r² = 0",
        "The band holds 95% of each rank's p-value for independent {row}s without heritability.",
    ),
}


def save_chart(name: str, results: Results, path: Path) -> None:
    chart = CHARTS[name]
    with charts.chart_figure(*chart.sizes[0], is_control(results)) as figure:
        chart.draw(figure.subplots(), ok_rows(results.table))
        save_figure(figure, path)


def save_overview(results: Results, path: Path) -> None:
    """Three of the charts as the panels of one figure."""
    with charts.chart_figure(7.6, 5.6, is_control(results)) as figure:
        upper, lower = figure.subfigures(2, 1, squeeze=False, height_ratios=[2, 3.2])[:, 0]
        panels = upper.subplots(), *lower.subplots(1, 2, width_ratios=[1.25, 1], gridspec_kw={"wspace": 0.06})
        for axes, name, letter in zip(panels, ("genome", "forest", "lengths"), "abc", strict=True):
            CHARTS[name].draw(axes, ok_rows(results.table))
            axes.set_title(letter, fontweight="bold")
        save_figure(figure, path)


def page_figures(results: Results) -> tuple[str, dict[str, Any] | None]:
    """Every chart as HTML, and where the genome plot has its points."""
    genes = ok_rows(results.table)
    if not genes.num_rows:
        return note("No gene has the status ok, so there is nothing to draw."), None
    parts, scales = [], {}
    for name, chart in CHARTS.items():
        images, scales[name] = zip(
            *(_drawn(chart, size, genes, is_control(results)) for size in chart.sizes), strict=True
        )
        title, caption = (text.format(row=row_noun(genes)) for text in (chart.title, chart.caption))
        parts.append(html_figure(name, title, caption, *images))
    positions = charts.lay_out_genome(genes).x.round(6).tolist()
    return "\n".join(parts), {"positions": positions, "scales": scales["genome"]}


def _drawn(
    chart: Chart, size: Size, genes: pa.Table, control: bool
) -> tuple[Drawing, dict[str, list[float]]]:
    """The image, and where on it the data's (0, 0) and (1, 1) fall, as shares of its width and height."""
    with charts.chart_figure(*size, control) as figure:
        chart.draw(axes := figure.subplots(), genes)
        image = Drawing.of(figure)
        zero, one = (axes.transData - figure.transFigure).transform([(0, 0), (1, 1)]).tolist()
    return image, {"zero": zero, "one": one}
