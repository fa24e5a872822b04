"""A logistic test of each SNP of one gene, for a phenotype that is on or off.

Beside r*, it gives the rescaled likelihood-ratio test of Sur, Chen and Candès (2019).
With p/n → κ < ½ and every coefficient 0, the statistic for one coefficient tends to α(κ)χ²₁.
Let ρ(t) = log(1 + eᵗ), Z be standard normal and x solve x + bρ'(x) = τZ. Then α = τ²/b, where

    κτ² = E[(bρ'(x))²]        κ = E[bρ''(x) / (1 + bρ''(x))]
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import chdtrc, expit

from hdherit.analyses.effects.battey_reid import unexplained
from hdherit.analyses.effects.logistic_rstar import LogisticTest, NullModel, fit_null, logistic_test
from hdherit.analyses.effects.window import EXPLAINED_BY_COVARIATES, first_equal, require_estimate
from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.model.adjustment import covariate_basis
from hdherit.model.status import Status
from hdherit.model.trait import MIN_DIMENSIONS
from hdherit.pipeline.workers import stream_results
from hdherit.progress import progress_bar
from hdherit.windows.locus import Locus

SEPARATED_BY_COVARIATES = "separated_by_covariates"
_SNPS_PER_TASK = 100


def likelihood_ratio_scale(kappa: float) -> float:
    """α(κ); NaN from κ = ½ on, where the data are separated and there is no limit."""
    if not 0 < kappa < 0.5:
        return np.nan

    def shrinkage(tau: float) -> float:
        def excess(log_b: float) -> float:
            on, weights = _quadrature(tau, np.exp(log_b))
            curvature = np.exp(log_b) * on * (1 - on)
            return float(weights @ (curvature / (1 + curvature))) - kappa

        # ρ'' ≤ ¼ gives the lower end; E[…] rises to 1 with b.
        low = high = np.log(3 * kappa)
        while excess(high) < 0:
            high += 1
        return float(np.exp(_root(excess, low, high)))

    def imbalance(log_tau: float) -> float:
        tau = np.exp(log_tau)
        b = shrinkage(tau)
        on, weights = _quadrature(tau, b)
        return float(weights @ (b * on / tau) ** 2) - kappa

    low = high = np.log(kappa) / 2
    while imbalance(high) > 0:
        high += 1
    tau = float(np.exp(_root(imbalance, low, high)))
    return tau**2 / shrinkage(tau)


def _quadrature(tau: float, b: float) -> tuple[Floats, Floats]:
    """ρ'(x) on a grid of x, and the probability of each point.

    Integrating over x, not Z, needs no inversion, and the grid can be finest near x = 0, where ρ' turns.
    """

    def reaching(z: float) -> float:
        return _root(lambda x: x + b * expit(x) - tau * z, tau * z - b - 1, tau * z + 1)

    steps = np.linspace(np.arcsinh(reaching(-9)), np.arcsinh(reaching(9)), 2001)
    x = np.sinh(steps)
    on = expit(x)
    density = np.exp(-(((x + b * on) / tau) ** 2) / 2) * (1 + b * on * (1 - on)) * np.cosh(steps)
    return on, density / density.sum()


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import brentq

    return float(brentq(function, low, high, xtol=1e-15))


@dataclass(frozen=True)
class BinaryEffects:
    columns: dict[str, Any]
    on_above: float
    n_on: int
    n_off: int
    n_coefficients: int
    alpha: float

    @property
    def kappa(self) -> float:
        return self.n_coefficients / (self.n_on + self.n_off)


def on_threshold(locus: Locus) -> float:
    """The value above which a sample is on, where the values leave no doubt."""
    levels = np.unique(locus.values)
    # 0, 1 and 2 could be PLINK's missing, control and case; and its −9 is missing too.
    if (len(levels) == 2 and levels[0] != -9) or (levels[0] == 0 and levels.tolist() != [0, 1, 2]):
        return float(levels[0])
    raise InputError(
        f"--binary cannot tell on from off for gene {locus.gene_id}, which has {len(levels):,} "
        f"different values from {levels[0]:g} to {levels[-1]:g}. Give the threshold with --on-above, "
        "and write missing values as NA."
    )


def binary_effects(
    locus: Locus, on_above: float | None, level: float, threads: int, quiet: bool
) -> BinaryEffects:
    require_estimate(locus, _gene_status(locus))
    if locus.adjustment.background is not None:
        raise InputError(
            "--binary cannot fit the background that these samples' kinship calls for, and its p-values "
            "would be too small. Use one sample of each donor, and leave out relatives with --remove or "
            "test anyway with --kinship none."
        )
    threshold = on_threshold(locus) if on_above is None else on_above
    on = locus.values > threshold
    if on.all() or not on.any():
        raise InputError(
            f"--on-above {threshold:g} makes gene {locus.gene_id} {'on' if on.all() else 'off'} "
            f"in every sample. Its values run from {locus.values.min():g} to {locus.values.max():g}."
        )
    basis, centred = covariate_basis(locus.covariates), locus.window.centred
    if null := fit_null(basis, on.astype(np.float64)):
        usable = unexplained(centred, locus.adjustment.apply(centred))
        firsts = first_equal(centred)
        done = _test_rows(_Tester(null, centred, level), np.unique(firsts[usable]), threads, quiet)
        tests = [done.get(first, LogisticTest(EXPLAINED_BY_COVARIATES)) for first in firsts.tolist()]
    else:
        tests = [LogisticTest(SEPARATED_BY_COVARIATES)] * len(centred)

    columns: dict[str, Any] = {
        field.name: [getattr(test, field.name) for test in tests] for field in fields(LogisticTest)
    }
    n_coefficients = basis.shape[1] + 1
    alpha = likelihood_ratio_scale(n_coefficients / len(on))
    columns["p_value_scc"] = chdtrc(1, np.square(columns["r"]) / alpha)
    return BinaryEffects(columns, threshold, int(on.sum()), int((~on).sum()), n_coefficients, alpha)


def _gene_status(locus: Locus) -> Status:
    if locus.adjustment.dimensions < MIN_DIMENSIONS:
        return Status.TOO_FEW_SAMPLES
    if np.ptp(locus.values) == 0:
        return Status.CONSTANT_EXPRESSION
    return Status.OK if len(locus.window.variants.indices) else Status.NO_VARIANTS


@dataclass(frozen=True)
class _Tester:
    null: NullModel
    snps: Floats
    level: float

    def __call__(self, tasks: Iterable[Integers]) -> Iterator[dict[int, LogisticTest]]:
        for rows in tasks:
            yield {row: logistic_test(self.null, self.snps[row], self.level) for row in rows.tolist()}


def _test_rows(tester: _Tester, rows: Integers, threads: int, quiet: bool) -> dict[int, LogisticTest]:
    tasks = [rows[start : start + _SNPS_PER_TASK] for start in range(0, len(rows), _SNPS_PER_TASK)]
    done: dict[int, LogisticTest] = {}
    with (
        progress_bar(len(rows), "SNP", quiet) as bar,
        closing(stream_results(tester, tasks, threads)) as results,
    ):
        for tests in results:
            done |= tests
            bar.update(len(tests))
    return done
