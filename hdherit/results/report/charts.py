"""The report's charts. Each draws the `ok` rows of a result table on the axes that it is given."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv

from hdherit.arrays import Floats
from hdherit.results.figures import BLUE, GREY, INK, METHOD_COLOURS, VERMILION, paper_figure
from hdherit.results.report.notices import row_noun
from hdherit.results.rows import FDR, gene_names, numbers, significant, strongest
from hdherit.results.summary import methods_in
from hdherit.results.text import lead_snp_label, printable

TOP_GENES = 15
CONTROL_MARK = "Negative control: distant SNPs"
_PALE = "#BDBDBD"
_MANY_POINTS = 2000  # beyond this, points are smaller and go into vector files as one image
_NARROW = 5  # inches
_R2_LABEL = "Realized r²"
_SIGNIFICANT_LABEL = f"FDR ≤ {FDR:.0%}"


@contextmanager
def chart_figure(width: float, height: float, control: bool = False) -> Iterator[Figure]:
    """A figure whose labels may be the user's IDs: `$` starts no formula, and any alphabet will do."""
    plain_text = matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"})
    with paper_figure(width, height) as figure, plain_text, warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", message="Glyph .* missing from|Matplotlib currently does not support"
        )
        if control:
            figure.suptitle(CONTROL_MARK, color=VERMILION, fontsize=9, fontweight="bold")
        yield figure


def draw_distribution(axes: Axes, genes: pa.Table) -> None:
    r2, found = numbers(genes, "r2_realized"), significant(genes)
    top = min(1.0, np.ceil(np.nanmax(r2, initial=0.1) * 10) / 10)
    edges = np.linspace(0, top, 31)
    below, above = (np.histogram(r2[rows], edges)[0] for rows in (found, ~found))
    bars: dict[str, Any] = {"width": top / 30, "align": "edge", "edgecolor": "white", "linewidth": 0.4}
    rows = f"{row_noun(genes)}s"
    axes.bar(
        edges[:-1], above, bottom=below, color=_PALE if found.any() else BLUE, label=f"Other {rows}", **bars
    )
    if found.any():
        axes.bar(edges[:-1], below, color=BLUE, label=_SIGNIFICANT_LABEL, **bars)
        axes.legend(reverse=True)
    axes.locator_params(axis="y", integer=True)
    axes.set(xlabel=_R2_LABEL, ylabel=rows.title(), xlim=(0, top))


@dataclass(frozen=True)
class GenomeLayout:
    """Chromosomes end to end, in Mb."""

    names: list[str]
    starts: Floats
    lengths: Floats
    x: Floats  # of each gene


def lay_out_genome(genes: pa.Table) -> GenomeLayout:
    chromosomes = [printable(name) for name in genes["chrom"].to_pylist()]
    names = sorted(dict.fromkeys(chromosomes), key=_genome_order)
    place = {name: index for index, name in enumerate(names)}
    which = np.array([place[name] for name in chromosomes])
    gene, window = (
        (numbers(genes, f"{span}_start") + numbers(genes, f"{span}_end")) / 2e6 for span in ("gene", "window")
    )
    x = np.nan_to_num(np.where(np.isnan(gene), window, gene))  # format 1 has only the window
    lengths = np.zeros(len(names))
    np.maximum.at(lengths, which, x)
    lengths += max(lengths.mean() * 0.04, 1e-6)
    starts = np.cumsum(lengths) - lengths
    return GenomeLayout(names, starts, lengths, x + starts[which])


def draw_genome(axes: Axes, genes: pa.Table) -> None:
    layout = lay_out_genome(genes)
    x = layout.x
    if len(layout.names) == 1:
        axes.set_xlabel(f"Position on chromosome {_short(_bare(layout.names[0]))} (Mb)")
    else:
        _mark_chromosomes(axes, layout)
    r2, found = numbers(genes, "r2_realized"), significant(genes)
    many = len(r2) > _MANY_POINTS
    dots: dict[str, Any] = {"s": 3 if many else 9, "linewidths": 0, "rasterized": many, "clip_on": False}
    axes.scatter(
        x[~found], r2[~found], color=GREY if found.any() else BLUE, label=f"Other {row_noun(genes)}s", **dots
    )
    if found.any():
        axes.scatter(x[found], r2[found], color=BLUE, label=_SIGNIFICANT_LABEL, **dots)
        _legend_above(axes, reverse=True, markerscale=2.5 if many else 1.5)
    axes.set(ylabel=_R2_LABEL, ylim=(0, 1))


def _bare(name: str) -> str:
    return re.sub("^chr", "", name, flags=re.IGNORECASE)


def _genome_order(name: str) -> tuple[bool, list[str]]:
    """2 before 10, then X and Y, then the mitochondrion."""
    bare = _bare(name).lower()
    return bare in ("m", "mt"), [
        part.zfill(12) if part.isdigit() else part for part in re.findall(r"\d+|\D+", bare)
    ]


def _mark_chromosomes(axes: Axes, layout: GenomeLayout) -> None:
    """Shade them in turn, and name them where there is room."""
    names, starts, lengths = layout.names, layout.starts, layout.lengths
    total, letters_across = lengths.sum(), 10 * _inches_wide(axes)
    wide = np.flatnonzero(lengths > total / 200)
    for index in wide[1::2]:
        axes.axvspan(starts[index], starts[index] + lengths[index], color="#F1F1F1", linewidth=0, zorder=0)
    ticks, labels, free_from = [], [], -np.inf
    for index in wide:
        label = _short(_bare(names[index]))
        centre = starts[index] + lengths[index] / 2
        half_width = total * (len(label) + 0.3) / letters_across / 2
        if centre - half_width >= free_from:
            ticks.append(centre)
            labels.append(label)
            free_from = centre + half_width
    axes.set_xticks(ticks, labels)
    axes.tick_params(axis="x", length=0)
    axes.set(xlabel="Chromosome", xlim=(0, total))


def draw_interval_lengths(axes: Axes, genes: pa.Table) -> None:
    lengths = [(method, numbers(genes, method.length)) for method in methods_in(genes)]
    lengths = [
        (method, values[np.isfinite(values)]) for method, values in lengths if np.isfinite(values).any()
    ]
    for place, (method, values) in enumerate(lengths):
        least, lower, median, upper, most = np.percentile(values, [5, 25, 50, 75, 95])
        colour = METHOD_COLOURS.get(method.name, GREY)
        axes.vlines(place, least, most, color=colour, linewidth=1.2)
        axes.bar(place, upper - lower, bottom=lower, width=0.55, color=colour)
        axes.hlines(median, place - 0.275, place + 0.275, color="white", linewidth=1.2)
        axes.plot(
            place, values.mean(), "D", color=INK, markersize=3.5, markeredgecolor="white", markeredgewidth=0.5
        )
    labels = [method.label for method, _ in lengths]
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if len(labels) > 4 else {}
    axes.set_xticks(range(len(labels)), labels, minor=False, **slant)
    axes.grid(axis="y")
    axes.set(ylabel="Interval length", xlim=(-0.6, max(len(labels), 3) - 0.4), ylim=(0, None))


def draw_forest(axes: Axes, genes: pa.Table) -> None:
    top = genes.take(strongest(genes, TOP_GENES))
    rows = np.arange(top.num_rows)
    for name, estimate, label, shift, size in (
        ("realized", "r2_realized", "Realized", -0.14, 4.0),
        ("re", "r2_mle", "MLE-RE", 0.22, 2.4),
    ):
        if name == "re" and np.isnan(numbers(top, estimate)).all():  # as from summary statistics
            continue
        colour = METHOD_COLOURS[name]
        low, high = (numbers(top, f"ci_{name}_{end}") for end in ("low", "high"))
        axes.hlines(rows + shift, low, high, color=colour, linewidth=size / 2.5)
        axes.plot(
            numbers(top, estimate),
            rows + shift,
            "o",
            color=colour,
            markersize=size,
            label=label,
            clip_on=False,
        )
    narrow = _inches_wide(axes) < _NARROW
    axes.set_yticks(rows, _gene_labels(top, genes, 18 if narrow else 32))
    axes.tick_params(axis="y", length=0)
    if not narrow and any(top["lead_snps"].to_pylist()):
        _name_lead_snps(axes, top)
    axes.grid(axis="x")
    axes.set(xlabel="r²", xlim=(0, 1), ylim=(top.num_rows - 0.3, -0.7))
    _legend_above(axes)


def _gene_labels(shown: pa.Table, genes: pa.Table, longest: int) -> list[str]:
    """The name where there is one, with the ID if several probes or isoforms share it."""
    uses = Counter(gene_names(genes))
    labels = []
    for gene_id, name in zip(shown["gene_id"].to_pylist(), gene_names(shown), strict=True):
        if row_noun(genes) == "region":
            label = f"{name} " * (len(uses) > 1) + _in_megabases(gene_id.removeprefix(f"{name}:"))
        else:
            label = f"{name} ({gene_id})" if name and uses[name] > 1 else name or gene_id
        labels.append(_short(printable(label), longest))
    return labels


def _in_megabases(region: str) -> str:
    """Shortening the digits of 22:42700001-44000000 in the middle would make all regions look alike."""
    found = re.fullmatch(r"(.+):(\d+)-(\d+)", region)
    if not found or int(found[3]) - int(found[2]) < 200_000:
        return region
    return f"{found[1]}:{int(found[2]) / 1e6:.1f}–{int(found[3]) / 1e6:.1f} Mb"


def _name_lead_snps(axes: Axes, top: pa.Table) -> None:
    leads = axes.secondary_yaxis("right")
    leads.set_yticks(
        range(top.num_rows), [_short(lead_snp_label(ids)) for ids in top["lead_snps"].to_pylist()]
    )
    leads.tick_params(length=0, labelcolor="#555555")
    leads.spines["right"].set_visible(False)
    above_the_labels: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    axes.annotate("Lead SNPs", (1, 1), (3.5, 5), fontsize=8, style="italic", **above_the_labels)


def draw_qq(axes: Axes, genes: pa.Table) -> None:
    p = numbers(genes, "p_value")
    observed = -np.log10(np.clip(np.sort(p[np.isfinite(p)]), 1e-300, 1))
    ranks = np.arange(1, len(observed) + 1)
    expected = -np.log10((ranks - 0.5) / len(ranks))
    # The band is smooth, so a hundred of its points will do.
    some = np.unique(np.geomspace(1, len(ranks), 100).round().astype(int)) if len(ranks) else ranks
    low, high = (-np.log10(betaincinv(some, len(ranks) + 1 - some, tail)) for tail in (0.975, 0.025))
    axes.fill_between(expected[some - 1], low, high, color="#E0E0E0", linewidth=0)
    axes.plot(expected[some - 1], expected[some - 1], color=GREY, linewidth=0.8)
    axes.scatter(
        expected, observed, s=7, color=BLUE, linewidths=0, rasterized=len(ranks) > _MANY_POINTS, zorder=3
    )
    axes.set(xlabel="Expected −log₁₀ p", ylabel="Observed −log₁₀ p", xlim=(0, None), ylim=(0, None))


def _inches_wide(axes: Axes) -> float:
    return axes.figure.figure.get_figwidth()


def _legend_above(axes: Axes, reverse: bool = False, markerscale: float = 1) -> None:
    axes.legend(
        loc="lower right",
        bbox_to_anchor=(0.96, 1),
        ncols=2,
        borderaxespad=0,
        handletextpad=0.1,
        columnspacing=0.8,
        reverse=reverse,
        markerscale=markerscale,
    )


def _short(label: str, longest: int = 24) -> str:
    """IDs tend to differ at their ends, so the middle goes."""
    return label if len(label) <= longest else f"{label[: longest - 7]}…{label[-6:]}"
