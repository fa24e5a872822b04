"""Bias, error, coverage and length of each method, and the rejection rate of the test."""

from math import sqrt

import numpy as np
import pyarrow as pa

from hdherit.analyses.calibration.simulation import Calibration, Draws
from hdherit.analyses.calibration.traits import Scenario
from hdherit.arrays import Floats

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
