"""The calibration table as a figure."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from hdherit.analyses.calibration.table import TEST, TEST_LEVELS
from hdherit.results.figures import GREY, INK, METHOD_COLOURS, paper_figure, save_figure

_MARKERS = "osD^vP*X<>h"
_PANELS = {"coverage": "Coverage", "length": "Mean length", "bias": "Bias", "rmse": "Root mean squared error"}


def save_calibration_figure(table: pa.Table, level: float, path: Path) -> None:
    rows = table.to_pylist()
    cells = list(dict.fromkeys((row["r2"], row["causal"], row["background"]) for row in rows))
    methods = list(dict.fromkeys(row["method"] for row in rows if row["bias"] is not None))

    def plot(axes: Axes, method: str, column: str, shift: float, **style: Any) -> None:
        values = [np.nan if row[column] is None else row[column] for row in rows if row["method"] == method]
        axes.plot(np.arange(len(cells)) + shift, values, linestyle="none", markersize=4, **style)

    with paper_figure(max(7, 0.55 * len(cells)), 9) as figure:
        *panels, test = figure.subplots(len(_PANELS) + 1, sharex=True)
        for axes, (column, title) in zip(panels, _PANELS.items(), strict=True):
            axes.set_title(title)
            for place, method in enumerate(methods):
                colour = METHOD_COLOURS.get(method.removeprefix("mle-"), GREY)
                shift = 0.7 * ((place + 0.5) / len(methods) - 0.5)
                plot(
                    axes,
                    method,
                    column,
                    shift,
                    color=colour,
                    marker=_MARKERS[place % len(_MARKERS)],
                    label=method,
                )
        panels[0].set_title(f"Coverage of {100 * level:g}% intervals")
        panels[0].axhline(level, color=INK, linewidth=0.7, linestyle="--")
        panels[2].axhline(0, color=INK, linewidth=0.7, linestyle="--")
        for alpha, fill in zip(TEST_LEVELS, (INK, "white"), strict=True):
            style = {"color": INK, "marker": "o", "markerfacecolor": fill, "label": f"p ≤ {alpha}"}
            plot(test, TEST, f"rejected_at_{alpha}", 0, **style)
        test.set(title="Share rejected by the test: size at r² = 0, otherwise power", ylim=(-0.06, 1.06))
        test.legend(loc="upper left")
        with_background = any(background for _, _, background in cells)
        labels = [
            f"{r2:g}\n{causal}" + f"\n{background:g}" * with_background for r2, causal, background in cells
        ]
        test.set_xticks(range(len(cells)), labels)
        test.set_xlabel("True r², number of causal SNPs" + ", background" * with_background)
        for axes in (*panels, test):
            axes.set_xticks(np.arange(len(cells) - 1) + 0.5, minor=True)
            axes.tick_params(axis="x", which="both", length=0)
            axes.grid(axis="x", which="minor")
        figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=min(len(methods), 7)
        )
        save_figure(figure, path)
