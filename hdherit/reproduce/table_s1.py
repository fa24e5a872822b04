"""Table S1 and Figure 1 of Dicker and Erdogdu (2016): six estimators of σ² as β grows sparse."""

import math
from pathlib import Path

import numpy as np
import pyarrow as pa

from hdherit.api.one_window import fit
from hdherit.arrays import Floats
from hdherit.results.figures import BLUE, GREY, INK, METHOD_COLOURS, SKY, paper_figure, save_figure
from hdherit.results.text import aligned

N, P, SIGMA2, ETA2 = 500, 1000, 1.0, 4.0
SPARSITIES = (10.0, 40.0, 90.0, 99.8)  # percent of β that is 0
FURTHER = ("eigenprism", "amp", "scaled-lasso", "rcv-lasso")

PUBLISHED_REPLICATES = 500
# Mean and SD of σ̂² at each sparsity.
PUBLISHED = {
    "MLE": ((1.0023, 0.2890), (1.0051, 0.3008), (1.0057, 0.2978), (1.0128, 0.2911)),
    "MM": ((1.0136, 0.4932), (1.0270, 0.4915), (1.0172, 0.5212), (1.0242, 0.5510)),
    "EigenPrism": ((1.0150, 0.4896), (1.0268, 0.4862), (1.0138, 0.5168), (1.0247, 0.5468)),
    "AMP": ((0.9945, 0.4165), (0.9980, 0.4412), (1.0144, 0.3022), (1.0011, 0.1143)),
    "Scaled lasso": ((4.9634, 0.3075), (4.9488, 0.3100), (4.8734, 0.2956), (1.0500, 0.0679)),
    "RCV lasso": ((4.8668, 0.3513), (4.8293, 0.3396), (3.9171, 0.4891), (0.9973, 0.0660)),
}
_COLOURS = (*(METHOD_COLOURS[name] for name in ("mle", "mm", "eigenprism")), BLUE, SKY, GREY)


def simulate(rng: np.random.Generator) -> Floats:
    """σ̂² for estimators × sparsities. The sparsities share X, and each has its own errors."""
    design = rng.standard_normal((N, P))
    estimates = []
    for sparsity in SPARSITIES:
        causal = round(P * (1 - sparsity / 100))
        signal = design[:, :causal].sum(axis=1) * math.sqrt(ETA2 * SIGMA2 / causal)
        response = signal + rng.normal(scale=math.sqrt(SIGMA2), size=N)
        split_seed = int(rng.integers(2**32))
        fitted = fit(design, response, intercept=False, scale="none", also=FURTHER, seed=split_seed)
        further = [fitted.extra[f"sigma2_{name.replace('-', '_')}"] for name in FURTHER]
        estimates.append([fitted.sigma2, identity_moments(design, response), *further])
    return np.array(estimates).T


def identity_moments(design: Floats, response: Floats) -> float:
    """Dicker's (2014) σ̂² for predictors that are known to be uncorrelated, with unit variance."""
    n, p = design.shape
    return float(((n + p + 1) * (response @ response) - np.sum((design.T @ response) ** 2)) / (n * (n + 1)))


def compare(estimates: Floats) -> pa.Table:
    """One row a cell of the table, from replicates × estimators × sparsities."""
    rows = []
    for row, (estimator, published) in enumerate(PUBLISHED.items()):
        for column, (published_mean, published_sd) in enumerate(published):
            values = estimates[:, row, column]
            mean, sd = float(values.mean()), float(values.std(ddof=1))
            error = math.sqrt(sd**2 / len(values) + published_sd**2 / PUBLISHED_REPLICATES)
            rows.append(
                {
                    "estimator": estimator,
                    "sparsity": SPARSITIES[column],
                    "mean": mean,
                    "sd": sd,
                    "published_mean": published_mean,
                    "published_sd": published_sd,
                    "z_difference": (mean - published_mean) / error,
                    "sd_ratio": sd / published_sd,
                }
            )
    return pa.Table.from_pylist(rows)


def each_estimate(estimates: Floats) -> pa.Table:
    replicate, row, column = np.indices(estimates.shape).reshape(3, -1)
    return pa.table(
        {
            "replicate": (replicate + 1).tolist(),
            "estimator": np.array(list(PUBLISHED))[row].tolist(),
            "sparsity": np.array(SPARSITIES)[column].tolist(),
            "sigma2": estimates.ravel().tolist(),
        }
    )


def as_text(estimates: Floats) -> str:
    """The table in the paper's layout, each of our rows above the paper's."""
    lines = [("Mean (SD)", "", *(f"{sparsity:g}% sparse" for sparsity in SPARSITIES))]
    for row, (estimator, published) in enumerate(PUBLISHED.items()):
        ours = [(values.mean(), values.std(ddof=1)) for values in estimates[:, row].T]
        for label, source, cells in ((estimator, "hdherit", ours), ("", "paper", published)):
            lines.append((label, source, *(f"{mean:.4f} ({sd:.4f})" for mean, sd in cells)))
    return aligned(lines)


def draw(estimates: Floats, paths: list[Path]) -> None:
    with paper_figure(7.6, 3.5) as figure:
        panels = figure.subplots(1, len(SPARSITIES), sharey=True)
        places = np.arange(len(PUBLISHED))
        for column, axes in enumerate(panels):
            truth = axes.axhline(SIGMA2, color=INK, linewidth=0.6, linestyle="--", zorder=0)
            drawn = axes.boxplot(
                estimates[:, :, column],
                positions=places - 0.12,
                widths=0.45,
                patch_artist=True,
                showcaps=False,
                boxprops={"linewidth": 0.8},
                medianprops={"color": "white", "linewidth": 0.6, "solid_capstyle": "butt"},
                whiskerprops={"color": GREY, "linewidth": 0.8},
                flierprops={"markersize": 1.6, "markerfacecolor": GREY, "markeredgewidth": 0},
            )
            for box, colour in zip(drawn["boxes"], _COLOURS, strict=True):
                box.set_color(colour)
            means, sds = np.array([cells[column] for cells in PUBLISHED.values()]).T
            paper = axes.errorbar(places + 0.3, means, sds, fmt="o", color=INK, markersize=2.2, linewidth=0.8)
            axes.set_xticks(places, list(PUBLISHED), rotation=50, ha="right", rotation_mode="anchor")
            axes.set(title=f"{SPARSITIES[column]:g}% sparse", xlim=(-0.6, len(places) - 0.4))
        panels[0].set_ylabel("Estimate of σ²")
        labels = [f"Boxes: hdherit, {len(estimates)} data sets", "Paper: mean ± SD", "True σ²"]
        figure.legend([drawn["boxes"][-1], paper, truth], labels, loc="outside upper center", ncols=3)
        for path in paths:
            save_figure(figure, path)
