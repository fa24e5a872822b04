"""Bias, error, coverage and length of each method, and the rejection rates: as a table and a figure."""

from math import sqrt
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from hdherit.analyses.calibration.simulation import Calibration, Draws
from hdherit.analyses.calibration.traits import Scenario
from hdherit.arrays import Floats
from hdherit.results.figures import GREY, INK, METHOD_COLOURS, paper_figure, save_figure

TEST_LEVELS = (0.05, 0.001)
TEST = "combined-test"
_TESTS = {"exact-test": "p_polygenic", TEST: "p_value"}
# For intervals not named after their estimate: (estimate, name of the method).
_PAIRED = {"fe": ("mle", "mle-fe"), "re": ("mle", "mle-re"), "rstar": ("mle", "rstar")}

SCHEMA = pa.schema(
    [
        ("r2", pa.float64()),
        ("causal", pa.string()),
        ("method", pa.string()),
        ("draws", pa.int64()),
        *(
            (name, pa.float64())
            for name in (
                "truth",
                "bias",
                "rmse",
                "coverage",
                "coverage_se",
                "coverage_untransformed",
                "length",
            )
        ),
        *((f"rejected_at_{level}", pa.float64()) for level in TEST_LEVELS),
        ("background", pa.float64()),
    ]
)
_MARKERS = "osD^vP*X<>h"
_PANELS = {"coverage": "Coverage", "length": "Mean length", "bias": "Bias", "rmse": "Root mean squared error"}


def calibration_table(calibration: Calibration) -> pa.Table:
    rows = []
    for scenario, draws in calibration.draws.items():
        cell = {"r2": scenario.r2, "causal": str(scenario.causal) if scenario.r2 else "none"}
        cell["background"] = scenario.background
        for method, (estimate, interval) in _methods(draws).items():
            rows.append(cell | {"method": method} | _performance(scenario, draws, estimate, interval))
        for method, column in _TESTS.items():
            rejected = {
                f"rejected_at_{level}": float(np.mean(draws[column] <= level)) for level in TEST_LEVELS
            }
            rows.append(cell | {"method": method, "draws": len(draws[column])} | rejected)
    return pa.Table.from_pylist(rows, schema=SCHEMA)


def _methods(draws: Draws) -> dict[str, tuple[str, str | None]]:
    """Each interval with its estimate, then the estimates that have no interval."""
    methods: dict[str, tuple[str, str | None]] = {}
    for column in draws:
        if column.startswith("ci_") and column.endswith("_low"):
            interval = column.removeprefix("ci_").removesuffix("_low")
            estimate, method = _PAIRED.get(interval, (interval, interval))
            methods[method] = estimate, interval
    paired = {estimate for estimate, _ in methods.values()}
    alone = [name[3:] for name in draws if name.startswith("r2_") and name[3:] not in (*paired, "background")]
    return methods | {estimate.replace("_", "-"): (estimate, None) for estimate in alone}


def _performance(scenario: Scenario, draws: Draws, estimate: str, interval: str | None) -> dict[str, float]:
    truth, untransformed = draws["truth"], draws["simulated"]
    if scenario.causal == "random" and estimate != "realized":
        truth = untransformed = np.full(len(truth), scenario.r2)
    answered = ~np.isnan(draws[f"r2_{estimate}"])
    if not answered.any():
        return {"draws": 0}
    errors = (draws[f"r2_{estimate}"] - truth)[answered]
    row = {
        "draws": len(errors),
        "truth": float(truth[answered].mean()),
        "bias": float(errors.mean()),
        "rmse": sqrt(np.mean(errors**2)),
    }
    if interval is None:
        return row
    low, high = (draws[f"ci_{interval}_{end}"][answered] for end in ("low", "high"))

    def coverage(target: Floats) -> float:
        # A missing interval counts as a miss.
        return float(np.mean((low <= target[answered]) & (target[answered] <= high)))

    covered, lengths = coverage(truth), (high - low)[~np.isnan(low)]
    return row | {
        "coverage": covered,
        "coverage_se": sqrt(covered * (1 - covered) / len(errors)),
        "coverage_untransformed": coverage(untransformed),
        **({"length": float(lengths.mean())} if len(lengths) else {}),
    }


def coverage_lines(table: pa.Table) -> list[str]:
    """Each interval's coverage over the scenarios, for the log."""
    by_method: dict[str, list[tuple[float, float]]] = {}
    for row in table.to_pylist():
        if row["length"] is not None:
            by_method.setdefault(row["method"], []).append((row["coverage"], row["length"]))
    lines = [f"{'Interval':<12}{'lowest coverage':>17}{'mean coverage':>15}{'mean length':>13}"]
    for method, cells in by_method.items():
        coverages, lengths = np.array(cells).T
        lines.append(f"{method:<12}{coverages.min():>17.3f}{coverages.mean():>15.3f}{lengths.mean():>13.3f}")
    return lines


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
