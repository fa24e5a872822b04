"""How traits are measured, and the files that hold them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit

from verification.traits import Floats, Traits

_LOG_SD = 0.5  # of a gene's true expression, and of an intron's odds


def counts(rng: Generator, traits: Traits) -> Floats:
    """Poisson reads at unequal depths, 30 to 3,000 for a typical sample. Their noise is part of the truth."""
    depths = np.exp(traits.log_depths + 0.3 * rng.normal(size=traits.cohort.n_samples))
    typical = np.outer(30 * 100 ** rng.random(len(traits.kinds)), depths / np.median(depths))
    means = typical * np.exp(_LOG_SD * traits.latent)
    traits.noise_variances = traits.noise_variances + 1 / (_LOG_SD**2 * (means + 1))
    return rng.poisson(means) * 1.0


def betas(rng: Generator, traits: Traits) -> Floats:
    return np.asarray(expit(rng.normal(0, 1.5, (len(traits.kinds), 1)) + traits.latent))


def rounded(rng: Generator, traits: Traits) -> Floats:
    """In steps of twice the noise's SD, which leaves a few levels. The rounding is part of the truth."""
    steps = 2 * np.sqrt(traits.noise_variances.mean(axis=1, keepdims=True))
    traits.noise_variances = traits.noise_variances + steps**2 / 12
    return np.asarray(np.round(traits.latent / steps + rng.random(steps.shape)) * steps)


def splicing(rng: Generator, traits: Traits) -> Floats:
    """Clusters × 3 introns × samples of reads. The trait is the first intron's share."""
    shares, depths = expit(_LOG_SD * traits.latent - 0.5), np.exp(traits.log_depths)
    totals = rng.poisson(200 * depths * rng.lognormal(0, 0.3, shares.shape))
    first = rng.binomial(totals, shares)
    second = rng.binomial(totals - first, 0.6)
    traits.noise_variances = traits.noise_variances + 1 / (_LOG_SD**2 * totals * shares * (1 - shares))
    return np.stack([first, second, totals - first - second], axis=1) * 1.0


VALUES: dict[str, Callable[[Generator, Traits], Floats]] = {
    "normal": lambda _, traits: traits.latent,
    "skewed": lambda _, traits: np.exp(traits.latent),
    "counts": counts,
    "betas": betas,
    "splicing": splicing,
    "rounded": rounded,
}


def write_values(
    values: Floats, traits: Traits, rows: NDArray[np.int64], stem: Path
) -> tuple[Path, list[str]]:
    """The file of these traits, and the IDs that they have in it."""
    cohort, sites, values = traits.cohort, traits.sites[rows], values[rows][..., traits.owners]
    chrom, position, missing = cohort.chrom[sites], cohort.position[sites], traits.missing[rows]
    if values.ndim == 2:
        ids, values = [f"t{row}" for row in rows], np.where(missing, np.nan, values)
        columns = {"#chr": chrom, "start": position - 1, "end": position, "gene_id": ids}
        pq.write_table(
            pa.table(columns | dict(zip(cohort.names, values.T.copy(), strict=True))),
            path := stem.with_suffix(".parquet"),
            use_dictionary=False,
            write_statistics=False,
        )
        return path, ids
    introns = [
        f"{name}:{at}:{at + 100 * intron}:clu_{row}_+"
        for name, at, row in zip(chrom, position, rows, strict=True)
        for intron in (1, 2, 3)
    ]
    reads = (values * ~missing[:, None]).astype(np.int64).reshape(len(introns), -1)
    lines = (" ".join(map(str, [name, *own.tolist()])) for name, own in zip(introns, reads, strict=True))
    path = stem.with_name(f"{stem.name}_perind_numers.counts")
    path.write_text("\n".join([" ".join(cohort.names), *lines, ""]))
    return path, introns[::3]


def write_covariates(traits: Traits, path: Path) -> Path | None:
    if not traits.covariates.size:
        return None
    columns = {f"c{number}": column for number, column in enumerate(traits.covariates.T)}
    rows = zip(traits.cohort.names, *(column.tolist() for column in columns.values()), strict=True)
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in [("IID", *columns), *rows]))
    return path
