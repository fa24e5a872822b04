"""The figure for a paper: rg between all tissues, clustered, beside each tissue's mean r²."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from textwrap import fill

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from hdherit.analyses.compare.pooling import Comparison
from hdherit.arrays import Floats
from hdherit.results.figures import BLUE, GREY, INK, ORANGE
from hdherit.results.jackknife import Estimate
from hdherit.results.report.charts import chart_figure
from hdherit.results.text import ABSENT, decimal, printable

_MOST_WITH_NUMBERS, _MOST_WITH_ERRORS = 12, 6
_LONGEST_LABEL, _LONGEST_LINE, _LONGEST_NARROW_LINE = 44, 26, 18
_FONT = 8.0
# Inches.
_TREE, _MEANS, _GAP, _MARGIN, _ABOVE, _LEGENDS = 0.45, 1.7, 0.3, 0.15, 0.35, 1.15
_PHONE = 3.5


@contextmanager
def comparison_figure(comparison: Comparison) -> Iterator[Figure]:
    """Save it inside the block."""
    rg, se = _matrices(comparison)
    links, order = _cluster(rg, comparison.genes.names)
    labels = [_label(comparison.genes.names[tissue]) for tissue in order]
    if len(labels) <= _MOST_WITH_NUMBERS:
        labels = [fill(label, _LONGEST_LINE) for label in labels]
    side = float(np.clip(0.62 * len(order), 1.9, max(3.6, 0.115 * len(order))))
    font = min(_FONT, 52 * side / len(order))
    with chart_figure(1, 1) as figure:
        # Laid out in inches, so that the cells are square and the rows of the three panels line up.
        figure.set_layout_engine("none")
        names = max(_width(figure, label, font) for label in labels) + 0.12
        left, bottom = _MARGIN + _TREE + names, max(names + _MARGIN, _LEGENDS)
        right = left + side + _GAP
        width, height = right + _MEANS + 2 * _MARGIN, bottom + side + _ABOVE
        panel = _panels(figure, width, height)
        cells = np.ix_(order, order)
        image = _draw_heatmap(
            panel(left, bottom, side, side),
            rg[cells],
            se[cells],
            labels,
            font,
            len(order) <= _MOST_WITH_NUMBERS,
        )
        _draw_tree(panel(_MARGIN, bottom, _TREE, side), links, len(order))
        _draw_means(panel(right, bottom, _MEANS, side), comparison, order)
        scale = panel(_MARGIN, bottom - 0.4, min(_TREE + names - 0.25, 1.3), 0.1)
        _draw_scale(figure, scale, image, len(order) <= _MOST_WITH_ERRORS)
        yield figure


@contextmanager
def narrow_figure(comparison: Comparison) -> Iterator[Figure]:
    """For a phone: the means below the heatmap, whose columns have the numbers of its rows."""
    rg, se = _matrices(comparison)
    order = _cluster(rg, comparison.genes.names)[1]
    numbers = [str(number) for number in range(1, len(order) + 1)]
    labels = [
        f"{fill(_label(comparison.genes.names[tissue]), _LONGEST_NARROW_LINE)} [{number}]"
        for tissue, number in zip(order, numbers, strict=True)
    ]
    tall = len(order) * (0.06 + 0.12 * (1 + max(label.count("\n") for label in labels)))
    with chart_figure(1, 1) as figure:
        figure.set_layout_engine("none")
        left = max(_width(figure, label, _FONT) for label in labels) + 0.1
        room = max(_PHONE - left - _MARGIN, _MEANS)
        across = max(room, 0.17 * len(order))
        tall = max(tall, min(across, 0.6 * len(order)))
        width, height = left + across + _MARGIN, 2 * (tall + _ABOVE) + 2 * _LEGENDS - 0.3
        panel = _panels(figure, width, height)
        cells, bottom = np.ix_(order, order), height - _ABOVE - tall
        heatmap, means = panel(left, bottom, across, tall), panel(left, _LEGENDS, room, tall)
        image = _draw_heatmap(heatmap, rg[cells], se[cells], labels, _FONT, across / len(order) > 0.36)
        heatmap.set_xticks(range(len(order)), numbers, fontsize=_FONT, rotation=0)
        _draw_scale(
            figure,
            panel(left, bottom - 0.4, 1.3, 0.1),
            image,
            bool(heatmap.texts) and len(order) <= _MOST_WITH_ERRORS,
        )
        _draw_means(means, comparison, order)
        means.set_yticks(range(len(order)), labels, fontsize=_FONT)
        yield figure


def _panels(figure: Figure, width: float, height: float) -> Callable[[float, float, float, float], Axes]:
    """Sizes the figure, and places axes in inches."""
    figure.set_size_inches(width, height)
    return lambda x, y, across, up: figure.add_axes((x / width, y / height, across / width, up / height))


def _draw_scale(figure: Figure, axes: Axes, image: QuadMesh, with_errors: bool) -> None:
    ends, label = [image.norm.vmin, image.norm.vmax], "rg (SE)" if with_errors else "rg"
    bar = figure.colorbar(image, axes, orientation="horizontal", label=label, ticks=ends, format="%g")
    assert bar.solids is not None
    bar.solids.set(rasterized=False, edgecolor="face")


def _matrices(comparison: Comparison) -> tuple[Floats, Floats]:
    rg, se = np.full((2, len(comparison.means), len(comparison.means)), np.nan)
    for pair in comparison.pairs:
        rg[pair.a, pair.b] = rg[pair.b, pair.a] = pair.pooled.rg.value
        se[pair.a, pair.b] = se[pair.b, pair.a] = pair.pooled.rg.se
    return rg, se


def _cluster(rg: Floats, names: Sequence[str]) -> tuple[Floats, list[int]]:
    """The tree's links, as heights and rows, and its order of tissues: average linkage on 1 − rg."""
    # So that the order of the sheet does not break ties.
    by_name = np.argsort(names)
    distances = np.maximum(1 - squareform(rg[np.ix_(by_name, by_name)], checks=False), 0).round(9)
    unknown = 1.2 * np.nanmax(distances, initial=0.1)
    tree = hierarchy.linkage(np.nan_to_num(distances, nan=unknown), "average", optimal_ordering=True)
    drawn = hierarchy.dendrogram(tree, no_plot=True)
    # scipy puts the leaves at 5, 15, 25, ... A tissue without any rg is joined to none.
    links = np.stack([drawn["dcoord"], np.array(drawn["icoord"]) / 10 - 0.5], axis=1)
    return links[links[:, 0, 1] < 0.999 * unknown], by_name[drawn["leaves"]].tolist()


def _label(name: str) -> str:
    """Shortened in the middle, since related tissues differ at the end."""
    half = _LONGEST_LABEL // 2
    return printable(name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}")


def _width(figure: Figure, label: str, font: float) -> float:
    text = figure.text(0, 0, label, fontsize=font)
    width = text.get_window_extent().width / figure.dpi
    text.remove()
    return width


def _draw_heatmap(
    axes: Axes, rg: Floats, se: Floats, labels: list[str], font: float, numbers: bool
) -> QuadMesh:
    scale = Normalize(max(np.floor(10 * np.nanmin(rg, initial=0.5)) / 10, -1), 1)
    colours = colormaps["YlGnBu"].with_extremes(bad="#E3E3E3")
    edges = np.arange(len(labels) + 1) - 0.5
    image = axes.pcolormesh(edges, edges, rg, cmap=colours, norm=scale, edgecolors="face", linewidth=0.1)
    axes.set_ylim(edges[-1], edges[0])
    for tissue in range(len(labels)):
        axes.add_patch(Rectangle((tissue - 0.5, tissue - 0.5), 1, 1, facecolor="white", linewidth=0))
    axes.set_xticks(range(len(labels)), labels, fontsize=font, rotation=90)
    axes.set_yticks(range(len(labels)), labels, fontsize=font)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title("a  Cis genetic correlation")
    for row, column in product(range(len(labels) if numbers else 0), repeat=2):
        value = rg[row, column]
        if row != column:
            text = decimal(value, 2)
            if text != ABSENT and len(labels) <= _MOST_WITH_ERRORS:
                text += f"\n({decimal(se[row, column], 3 if se[row, column] < 0.01 else 2)})"
            colour = "white" if scale(value) > 0.55 else INK
            size = min(8, 84 / len(labels))
            axes.text(column, row, text, ha="center", va="center", fontsize=size, color=colour)
    return image


def _draw_tree(axes: Axes, links: Floats, n_tissues: int) -> None:
    for heights, rows in links if n_tissues > 2 and links[:, 0].any() else ():
        axes.plot(-heights, rows, color=GREY, linewidth=0.7)
    axes.set_ylim(n_tissues - 0.5, -0.5)
    axes.set_axis_off()


def _draw_means(axes: Axes, comparison: Comparison, order: list[int]) -> None:
    means = [comparison.means[tissue] for tissue in order]
    series = {
        "Of variance after covariates": ([mean.r2 for mean in means], BLUE, "o", -0.12),
        "Of total variance": ([mean.of_total or Estimate() for mean in means], ORANGE, "s", 0.12),
    }
    for label, (estimates, colour, marker, shift) in series.items():
        value, low, high = np.array([(e.value, e.low, e.high) for e in estimates]).T
        rows = np.arange(len(order)) + shift
        axes.hlines(rows, low, high, color=colour, linewidth=1)
        axes.plot(value, rows, marker, color=colour, markersize=4 if len(order) < 25 else 2.5, label=label)
    axes.axvline(0, color=GREY, linewidth=0.7)
    axes.set(ylim=(len(order) - 0.5, -0.5), xlabel=f"Mean r², {100 * comparison.level:g}% interval")
    axes.set_yticks(range(len(order)), [""] * len(order))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    axes.grid(axis="y")
    axes.set_title("b  Cis-heritability")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4.5, handletextpad=0.2)
