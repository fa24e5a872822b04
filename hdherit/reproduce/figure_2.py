"""Figure 2 of Dicker and Erdogdu (2016): limiting variances of the estimators, checked by simulation."""

import math
from pathlib import Path

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from hdherit.arrays import Floats
from hdherit.estimators.fit import fit_trait
from hdherit.estimators.prior import GeneContext
from hdherit.model.adjustment import adjust_for
from hdherit.model.trait import prepare_trait
from hdherit.reproduce.table_s1 import identity_moments
from hdherit.results.figures import GREY, METHOD_COLOURS, paper_figure, save_figure
from hdherit.results.text import aligned, decimal
from hdherit.stats.marchenko_pastur import limiting_variances
from hdherit.windows.window import window_of_predictors

N = 500
RHOS = (0.5, 1.0, 5.0)
CURVE_ETA2 = np.linspace(0, 4, 81)
SIMULATED_ETA2 = (0.5, 1.0, 2.0, 4.0)
QUANTITIES = ("v_mle", "v_mm", "v_ols", "w_mle", "w_mm")
_LINES = {"mle": (METHOD_COLOURS["mle"], "-"), "mm": (METHOD_COLOURS["mm"], "--"), "ols": (GREY, ":")}


def simulate(rng: np.random.Generator) -> Floats:
    """The estimates behind QUANTITIES, as ρ × η² × quantity, with σ² = 1. Those at one ρ share X."""
    no_covariates = adjust_for(np.empty((N, 0)), intercept=False)
    estimates = []
    for rho in RHOS:
        p = round(N * rho)
        predictors = rng.standard_normal((p, N))
        window = window_of_predictors(predictors.copy(), no_covariates, "none", centre=False)
        for eta2 in SIMULATED_ETA2:
            response = predictors.sum(axis=0) * math.sqrt(eta2 / p) + rng.standard_normal(N)
            trait = prepare_trait(response, no_covariates, "none")
            fitted = fit_trait(window, trait, GeneContext(), also=("ols",) if p < N else ())
            moments = identity_moments(predictors.T, response)
            r2_moments = 1 - moments / np.mean(response**2)
            ols = fitted.extra.get("sigma2_ols", math.nan)
            estimates.append([fitted.sigma2, moments, ols, fitted.r2_mle, r2_moments])
    return np.reshape(estimates, (len(RHOS), len(SIMULATED_ETA2), len(QUANTITIES)))


def printed_w_mle(eta2: Floats, rho: float) -> Floats:
    """w_MLE as the paper prints it, with 1/ρη² for 1/ρη⁴."""
    return np.asarray(limiting_variances(eta2, rho).w_mle + eta2**2 * (1 - eta2) / (rho * (1 + eta2) ** 4))


def curves() -> pa.Table:
    return pa.concat_tables(
        pa.table(
            {
                "rho": [rho] * len(CURVE_ETA2),
                "eta2": CURVE_ETA2.tolist(),
                **{
                    name: values.tolist()
                    for name, values in vars(limiting_variances(CURVE_ETA2, rho)).items()
                },
                "w_mle_as_printed": printed_w_mle(CURVE_ETA2, rho).tolist(),
            }
        )
        for rho in RHOS
    )


def compare(estimates: Floats) -> pa.Table:
    """Each simulated variance, with its Monte Carlo error, beside its limit and the printed formula."""
    squares = N / 2 * (estimates - estimates.mean(axis=0)) ** 2
    variances = squares.sum(axis=0) / (len(squares) - 1)
    errors = squares.std(axis=0, ddof=1) / math.sqrt(len(squares))
    rows = []
    for cell in zip(*np.nonzero(np.isfinite(variances)), strict=True):
        rho, eta2, quantity = RHOS[cell[0]], SIMULATED_ETA2[cell[1]], QUANTITIES[cell[2]]
        limit = float(getattr(limiting_variances(eta2, rho), quantity))
        rows.append(
            {
                "quantity": quantity,
                "rho": rho,
                "eta2": eta2,
                "simulated": float(variances[cell]),
                "simulated_se": float(errors[cell]),
                "limit": limit,
                "published": float(printed_w_mle(np.array(eta2), rho)) if quantity == "w_mle" else limit,
            }
        )
    return pa.Table.from_pylist(rows)


def as_text(comparison: pa.Table) -> str:
    lines = [("Quantity", "rho", "eta2", "Simulated (SE)", "Limit", "As printed")]
    for row in sorted(comparison.to_pylist(), key=lambda row: QUANTITIES.index(row["quantity"])):
        simulated = f"{row['simulated']:.3f} ({row['simulated_se']:.3f})"
        setting = f"{row['rho']:g}", f"{row['eta2']:g}"
        lines.append((row["quantity"], *setting, simulated, decimal(row["limit"]), decimal(row["published"])))
    return aligned(lines)


def draw(comparison: pa.Table, paths: list[Path]) -> None:
    with paper_figure(7.6, 4.8) as figure:
        panels = figure.subplots(2, len(RHOS), sharex=True)
        for (top, bottom), rho in zip(panels.T, RHOS, strict=True):
            for quantity in QUANTITIES:
                _draw_quantity(top if quantity.startswith("v") else bottom, quantity, rho, comparison)
            top.set(title=f"ρ = p/n = {rho:g}", yscale="log")
            top.yaxis.set_major_formatter("{x:g}")
            top.set_ylim(1, 200)
            bottom.set(xlabel="Signal-to-noise ratio η²", ylim=(0, None))
        panels[0, 0].set_ylabel(r"$v = n\,\mathrm{Var}(\hat\sigma^2)\,/\,2\sigma^4$")
        panels[1, 0].set_ylabel(r"$w = n\,\mathrm{Var}(\hat r^2)\,/\,2$")
        panels[0, 0].errorbar([], [], [], fmt="o", color=GREY, markersize=3, linewidth=0.8,
                              label=f"Simulated at n = {N}, ± 2 SE")  # fmt: skip
        figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
        for path in paths:
            save_figure(figure, path)


def _draw_quantity(axes: Axes, quantity: str, rho: float, comparison: pa.Table) -> None:
    method = quantity.split("_")[1]
    colour, style = _LINES[method]
    limit = getattr(limiting_variances(CURVE_ETA2, rho), quantity)
    axes.plot(CURVE_ETA2, limit, color=colour, linestyle=style, label=method.upper())
    rows = [row for row in comparison.to_pylist() if (row["quantity"], row["rho"]) == (quantity, rho)]
    eta2, simulated, error = (
        np.array([row[key] for row in rows]) for key in ("eta2", "simulated", "simulated_se")
    )
    axes.errorbar(eta2, simulated, 2 * error, fmt="o", color=colour, markersize=3, linewidth=0.8)
