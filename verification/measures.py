"""What is measured in a cell, and the limits that it is held to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf, nan, sqrt
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from verification.traits import Floats

LARGEST_SIZE, LEAST_COVERAGE = 0.06, 0.93
LEAST_RIGHT_SETS = LEAST_OF_TOTALS = 0.92  # from a reference panel
LARGEST_COST, LARGEST_MOVE = 0.02, 0.003
MONTE_CARLO_ERRORS, FURTHEST_POOLED = 2, 4


class Limits(NamedTuple):
    coverage: float
    relative_bias: float
    absolute_bias: float


USUAL, OF_LIABILITY = Limits(LEAST_COVERAGE, 0.05, 0.005), Limits(0.92, 0.1, 0.0005)
OF_A_SMALL_PANEL = USUAL._replace(relative_bias=0.1)


@dataclass(frozen=True)
class Measure:
    value: float
    error: float = nan  # Monte Carlo
    lowest: float = -inf
    highest: float = inf

    @property
    def misses(self) -> bool:
        slack = MONTE_CARLO_ERRORS * np.nan_to_num(self.error)
        is_judged = (self.lowest, self.highest) != (-inf, inf)
        return is_judged and not self.lowest - slack <= self.value <= self.highest + slack


@dataclass(frozen=True)
class Cell:
    effect: str
    traits: int
    measures: dict[str, Measure] = field(default_factory=dict)
    stop: str | None = None  # the message, if the command stopped

    @property
    def missed(self) -> list[str]:
        return [name for name, measure in self.measures.items() if measure.misses]


def of_estimates(
    effect: str, table: pa.Table, truth: Floats, summary: Mapping[str, Any], limits: Limits = USUAL
) -> Cell:
    """A trait without an interval counts as not covered."""

    def covered(method: str) -> Floats:
        low, high = (_column(table, f"ci_{method}_{end}") for end in ("low", "high"))
        return ((low <= truth) & (truth <= high)) * 1.0

    mean, p_values = float(truth.mean()), _column(table, "p_value")
    allowed = max(limits.relative_bias * mean, limits.absolute_bias)
    error = _mean(_column(table, "r2_for_mean") - truth).error
    measures = {
        "truth": Measure(mean),
        **(
            {"power": share(p_values < 0.05)}
            if mean
            else {"size": share(p_values < 0.05, at_most=LARGEST_SIZE)}
        ),
        "coverage": share(covered("realized"), at_least=limits.coverage),
        "bias": Measure(summary["r2_mean"] - mean, error, -allowed, allowed),
        "length": _mean(_column(table, "ci_realized_length")),
        "realized bias": _mean(_column(table, "r2_realized") - truth),
        **{f"coverage {method}": share(covered(method)) for method in ("fe", "re", "mm")},
    }
    return Cell(effect, len(table), measures | _pooled(summary, "r2_mean", mean))


def of_null_tests(table: pa.Table) -> Cell:
    return Cell("none", len(table), {"size": share(_column(table, "p_value") < 0.05, at_most=LARGEST_SIZE)})


def of_sets(effect: str, n_traits: int, are_right: Sequence[bool], at_least: float = -inf) -> Cell:
    return Cell(
        effect,
        n_traits,
        {"sets": Measure(len(are_right)), "right sets": share(np.array(are_right), at_least)},
    )


def of_pooled(name: str, row: Mapping[str, Any], column: str, truth: float) -> Cell:
    """An estimate that the command withholds has no measures."""
    if row[column] is None:
        return Cell(name, 0)
    bias = Measure(row[column] - truth, row[f"{column}_se"])
    return Cell(name, 1, {"truth": Measure(truth), "bias": bias, **_pooled(row, column, truth)})


def of_totals(
    name: str, rows: Sequence[Mapping[str, Any]], without_intercept: Sequence[Mapping[str, Any]], truth: float
) -> Cell:
    totals, errors, intercepts = (
        np.array([row[each] for row in rows]) for each in ("r2_total", "r2_total_se", "intercept")
    )
    measures = {
        "truth": Measure(float(truth)),
        "coverage": share(np.abs(totals - truth) <= 1.96 * errors, at_least=LEAST_OF_TOTALS),
        "bias": _mean(totals - truth),
        "length": _mean(2 * 1.96 * errors),
        "intercept": _mean(intercepts),
        "intercept's cost": _mean(errors / [row["r2_total_se"] for row in without_intercept] - 1),
    }
    return Cell(name, len(rows), measures)


def cost(effect: str, corrected: pa.Table, plain: pa.Table, truth: Floats) -> Cell:
    """What a correction changes, trait by trait."""
    both = (corrected, plain)
    found = [(_column(table, "p_value") < 0.01) * 1.0 for table in both]
    lengths = [_column(table, "ci_realized_length") for table in both]
    means = [_column(table, "r2_for_mean") for table in both]
    moved, longer = _mean(means[0] - means[1]), _mean((lengths[0] - lengths[1]) / np.nanmean(lengths[1]))
    measures = {
        "truth": Measure(float(truth.mean())),
        "move": Measure(moved.value, moved.error, -LARGEST_MOVE, LARGEST_MOVE),
        "longer": Measure(longer.value, longer.error, highest=LARGEST_COST),
    }
    if truth.any():
        lost = _mean((found[1] - found[0]) / max(found[1].mean(), 0.01))
        measures["power lost"] = Measure(lost.value, lost.error, highest=LARGEST_COST)
    return Cell(effect, len(corrected), measures)


def share(events: Any, at_least: float = -inf, at_most: float = inf) -> Measure:
    """A judged share has the error that it would have at its limit."""
    if not len(events):
        return Measure(nan)
    value = float(np.mean(events))
    at = next((limit for limit in (at_least, at_most) if abs(limit) < inf), value)
    return Measure(value, sqrt(at * (1 - at) / len(events)), at_least, at_most)


def _pooled(row: Mapping[str, Any], column: str, truth: float) -> dict[str, Measure]:
    """One interval. Whether it holds the truth is judged over all the cells."""
    if row[f"{column}_low"] is None:
        return {}
    off = (row[column] - truth) / row[f"{column}_se"]
    return {
        "z": Measure(off, nan, -FURTHEST_POOLED, FURTHEST_POOLED),
        "holds": Measure(float(row[f"{column}_low"] <= truth <= row[f"{column}_high"])),
    }


def _mean(values: Floats) -> Measure:
    known = values[~np.isnan(values)]
    return Measure(float(known.mean()), float(known.std() / sqrt(len(known))))


def _column(table: pa.Table, name: str) -> Floats:
    return np.asarray(table[name].to_numpy(), dtype=np.float64)
