"""The locus plot: one panel for each thing that the SNP table says, along the chromosome."""

from itertools import cycle
from pathlib import Path

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from scipy.special import log_ndtr

from hdherit.analyses.effects.linear import credible_set_rows
from hdherit.analyses.effects.window import NamedLocus
from hdherit.arrays import Floats
from hdherit.inputs.tables.text import counted
from hdherit.pipeline.options import ScanOptions
from hdherit.results.figures import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    paper_figure,
    save_figure,
)

_SET_MARKS = ((VERMILION, "D"), (BLUE, "s"), (PURPLE, "^"), (GREEN, "v"), (INK, "P"))
_PALE = "#DCDCDC"
# Beyond this many SNPs the marks are small, and vector files hold them as an image.
_CROWDED = 300


def save_locus_plot(snps: pa.Table, window: NamedLocus, options: ScanOptions, path: Path) -> None:
    locus, drawing = window.locus, _Drawing(snps)
    binary = "r_star" in snps.column_names
    heights = [2.0, 2.0] if binary else [2.0, 2.0] + [0.9] * ("model_share" in snps.column_names)
    with paper_figure(7, sum(heights) + 0.8) as figure:
        panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        if binary:
            drawing.p_values(panels[0])
            drawing.intervals(panels[1], "Log odds ratio per allele", options.level)
        else:
            unit = "SD" if options.normalize != "none" else "units of the trait"
            drawing.probabilities(panels[0])
            drawing.intervals(panels[1], f"Effect per allele ({unit})", options.level)
            for panel in panels[2:]:
                drawing.shares(panel)
        start, end = np.array(window.locus.gene_span) / 1e6
        for panel in panels:
            panel.margins(x=0.015, y=0.08)
            span = panel.axvspan(
                start, end, facecolor=(GREEN, 0.12), edgecolor=GREEN, linewidth=0.7, zorder=2
            )
            if panel is panels[0]:
                span.set_label("Gene")
            if panel.get_legend_handles_labels()[0]:
                panel.legend(
                    loc="lower left", bbox_to_anchor=(0, 1), ncols=5, borderaxespad=0.2, handletextpad=0.3
                )
        panels[-1].ticklabel_format(axis="x", useOffset=False)
        panels[-1].set_xlabel(f"Position on chromosome {locus.chrom} (Mb)", parse_math=False)
        figure.align_ylabels()
        title = f"{locus.gene_id}  (n = {len(locus.values):,}, SNPs = {snps.num_rows:,})"
        figure.suptitle(title, fontsize=10, parse_math=False)
        save_figure(figure, path)


class _Drawing:
    def __init__(self, snps: pa.Table) -> None:
        self._snps = snps
        self._megabases = self._column("position") / 1e6
        self._crowded = snps.num_rows > _CROWDED

    def intervals(self, panel: Axes, title: str, level: float) -> None:
        estimate, low, high = map(self._column, ("estimate", "ci_low", "ci_high"))
        away = (low > 0) | (high < 0)
        width = 0.4 if self._crowded else 1.0
        for chosen, line, dot, label in (
            (~away, _PALE, GREY, f"{100 * level:g}% interval holds 0"),
            (away, SKY, BLUE, "Leaves out 0"),
        ):
            at = self._megabases[chosen]
            panel.vlines(at, low[chosen], high[chosen], line, lw=width, zorder=1, rasterized=self._crowded)
            self._dots(panel, np.where(chosen, estimate, np.nan), dot, label)
        panel.axhline(0, color=INK, linewidth=0.6, zorder=3)
        if (biased := np.isnan(low) & ~np.isnan(estimate)).any():
            self._dots(panel, np.where(biased, estimate, np.nan), ORANGE, "Biased by LD: no interval")
        panel.set_ylabel(title)

    def probabilities(self, panel: Axes) -> None:
        pip = self._column("pip")
        sets = credible_set_rows(self._column("credible_set"), pip)
        self._dots(panel, pip, GREY, "In no set")
        for number, (rows, (colour, marker)) in enumerate(zip(sets, cycle(_SET_MARKS), strict=False), 1):
            label = f"Set {number}: {counted(len(rows), 'SNP')}"
            at = self._megabases[rows]
            panel.plot(at, pip[rows], marker, color=colour, ms=5, mec="white", mew=0.4, zorder=4, label=label)
        if sets:
            self._name(panel, sets[0][0], pip[sets[0][0]])
        panel.set_ylim(-0.03, 1.12)
        panel.set_ylabel("Posterior inclusion\nprobability")

    def shares(self, panel: Axes) -> None:
        share = self._column("model_share")
        held = share > 0
        panel.vlines(self._megabases[held], 0, share[held], SKY, lw=0.6)
        panel.plot(self._megabases[held], share[held], "o", color=BLUE, markersize=3, zorder=3)
        panel.set_ylim(0, 1.08)
        panel.set_ylabel("Share of\nmodels")

    def p_values(self, panel: Axes) -> None:
        # From r* itself, since the p-value can underflow.
        height = -(log_ndtr(-np.abs(self._column("r_star"))) + np.log(2)) / np.log(10)
        tested = int(np.count_nonzero(~np.isnan(height)))
        self._dots(panel, height, BLUE, "p-value from r*")
        threshold = -np.log10(0.05 / max(tested, 1))
        panel.axhline(threshold, color=INK, linewidth=0.7, linestyle="--", label="Bonferroni 5%")
        top = 1.12 * np.nanmax(np.append(height, threshold))
        separated = ["separated" in status for status in self._snps["status"].to_pylist()]
        if any(separated):
            at = self._megabases[separated]
            panel.plot(
                at, np.full(len(at), top), "v", color=VERMILION, markersize=3, label="Separated: no test"
            )
        if tested:
            self._name(panel, int(np.nanargmax(height)), np.nanmax(height))
        panel.set_ylim(0, 1.04 * top)
        panel.set_ylabel("$-\\log_{10}\\,p$")

    def _column(self, name: str) -> Floats:
        return np.array(self._snps[name].to_pylist(), dtype=np.float64)

    def _dots(self, panel: Axes, values: Floats, colour: str, label: str | None = None) -> None:
        size = 2.2 if self._crowded else 4
        panel.plot(
            self._megabases, values, "o", color=colour, ms=size, mew=0, rasterized=self._crowded, zorder=3
        )
        if label:
            panel.plot([], [], "o", color=colour, markersize=4, label=label)

    def _name(self, panel: Axes, row: int, height: float) -> None:
        on_the_left = self._megabases[row] <= (self._megabases[0] + self._megabases[-1]) / 2
        panel.annotate(
            f"{self._snps['snp'][row].as_py():.30} ({self._snps['effect_allele'][row].as_py():.10})",
            (self._megabases[row], height),
            xytext=(5 if on_the_left else -5, 3),
            textcoords="offset points",
            horizontalalignment="left" if on_the_left else "right",
            fontsize=8,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
            parse_math=False,
            zorder=6,
        )
