"""Whether the genotypes that give `export` its LD are of the population that the models were fitted in.

A study often uses only some of the people in its genotype files, such as the Europeans of 1000 Genomes. The
fit does not say who they were, but it has each SNP's standard deviation among them.
"""

import logging
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from hdherit.analyses.export.fit import FinemapFolder
from hdherit.analyses.export.models import GeneModel
from hdherit.analyses.export.panel import ExportPanel
from hdherit.errors import InputError

log = logging.getLogger(__name__)

_MOST_MODELS, _MOST_SAMPLES = 300, 2000
_STRETCH = 1_000_000  # the SNPs of one stretch count as one observation
_LEVEL = 0.001
_TOLERATED = 0.15  # relative difference in the SNPs' variances, beyond that of sampling


def check_population(panel: ExportPanel, models: Sequence[GeneModel], fit: FinemapFolder) -> None:
    """Another population may be meant, to suit a GWAS, unless it is the rest of the fit's own files."""
    counts = fit.provenance["counts"]
    analysed = counts["samples_analysed"]
    if panel.n_samples == analysed or not (difference := _difference(panel, models, analysed)):
        return
    finding = (
        f"The {panel.n_samples:,} genotyped samples are not of the same population as the {analysed:,} that "
        f"`finemap` used: the SNPs' variances differ by about {difference:.0%}."
    )
    if panel.n_samples != counts.get("samples_genotyped"):
        log.warning(
            f"{finding} The export has their LD, which is right only if the GWAS is of people like them."
        )
        return
    inputs = fit.provenance.get("inputs", {})
    given = " ".join(f"--{name} {inputs[name]}" for name in ("keep", "remove") if inputs.get(name))
    raise InputError(
        f"{finding} Their LD would give wrong results. Choose the people with --keep or --remove"
        + (f"; `finemap` had {given}." if given else ".")
    )


def _difference(panel: ExportPanel, models: Sequence[GeneModel], analysed: int) -> float:
    """The root mean square relative difference in variance, or 0 if it is small or could be chance."""
    stretches: dict[tuple[str, int], list[tuple[float, float, float]]] = {}
    for model, counts in panel.counts(panel.in_reading_order(models)[:_MOST_MODELS], _MOST_SAMPLES):
        squares, fitted = counts**2, np.array([snp.sd for snp in model.snps]) ** 2
        own = squares.mean(axis=1)
        # A rare allele's squared count varies about as much as its variance, and the panel may lack it.
        spread = squares.var(axis=1) + np.maximum(fitted - own, 0)
        noise = spread * (1 / min(analysed, model.gene["n_samples"]) + 1 / counts.shape[1])
        sums = (np.mean((fitted - own) ** 2), noise.mean(), np.mean(((fitted + own) / 2) ** 2))
        stretches.setdefault((model.chrom, model.snps[0].position // _STRETCH), []).append(sums)
    observed, by_chance, size = np.sum([np.mean(each, axis=0) for each in stretches.values()], axis=0)
    if observed <= by_chance * chdtri(len(stretches), _LEVEL) / len(stretches):
        return 0.0
    difference = float(np.sqrt((observed - by_chance) / size))
    return difference if difference > _TOLERATED else 0.0
