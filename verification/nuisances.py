"""What else happens to a study's traits. Each function changes them in place."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from verification.traits import UNSCORED, Traits

AT_A_HOTSPOT, NULL_AT_A_HOTSPOT = "hotspot's SNP", "none at a hotspot"


def unequal_noise(rng: Generator, traits: Traits) -> None:
    """One ancestry, sex or batch has from half to twice the noise variance, and mostly more. It is deeper."""
    group = traits.cohort.group
    if group is None:
        group = (rng.random(traits.cohort.n_samples) < 0.3) * 1.0
    factors = np.outer(rng.choice([0.5, 2, 2, 2], len(traits.kinds)), np.ones(len(group))) ** group
    factors /= factors.mean(axis=1, keepdims=True)
    traits.noise *= np.sqrt(factors)
    traits.noise_variances = traits.noise_variances * factors
    traits.log_depths = np.log(3) * group


def loading(rng: Generator, traits: Traits) -> None:
    """Every value of a sample is higher or lower by one amount."""
    traits.shifts += 0.7 * rng.normal(size=traits.cohort.n_samples)


def hidden_factors(rng: Generator, traits: Traits) -> None:
    """Ten batches or cell types that nobody recorded."""
    loadings = rng.normal(0, 0.25, (len(traits.kinds), 10))
    traits.shifts += loadings @ rng.normal(size=(10, traits.cohort.n_samples))


def hotspot(rng: Generator, traits: Traits) -> None:
    """A SNP moves the unscored traits through a factor. One trait in 20 lies at it, with an r² of .3."""
    cohort, site = traits.cohort, traits.sites[0]
    near = np.flatnonzero(
        (cohort.chrom == cohort.chrom[site]) & (np.abs(np.arange(len(cohort.chrom)) - site) < 50)
    )
    site = near[traits.adjusted(cohort.calls[near] * 1.0).std(axis=1).argmax()]
    snp = (cohort.calls[site] - cohort.calls[site].mean()) / cohort.calls[site].std()
    unscored = np.flatnonzero(traits.kinds == UNSCORED)
    beside, targets = np.split(unscored, [len(traits.kinds) // 20])
    traits.shifts[targets] += 0.5 * (snp + rng.normal(size=cohort.n_samples))
    traits.kinds[beside], traits.sites[beside] = AT_A_HOTSPOT, site
    traits.genetic[beside] = np.sqrt(0.3 / 0.7) * snp
    for trait in beside:
        traits.causal[trait] = cohort.position[[site]]


def second_condition(rng: Generator, traits: Traits) -> None:
    """A tenth of the samples, named by a covariate, have other means and lack four eQTLs of five."""
    other = rng.permutation(traits.cohort.n_samples) < traits.cohort.n_samples // 10
    traits.acts = 1.0 - np.outer(rng.random(len(traits.kinds)) < 0.8, other)
    traits.shifts += np.outer(rng.normal(size=len(traits.kinds)), other)
    traits.covariates = np.column_stack([traits.covariates, other])


def swaps(rng: Generator, traits: Traits) -> None:
    """One sample in 25 has another's ID."""
    swapped = rng.choice(traits.cohort.n_samples, traits.cohort.n_samples // 25, replace=False)
    traits.owners[swapped] = np.roll(swapped, 1)


def missing_values(rng: Generator, traits: Traits) -> None:
    """One value in 20."""
    traits.missing = rng.random(traits.genetic.shape) < 0.05


def loading_and_gaps(rng: Generator, traits: Traits) -> None:
    """As in mass spectrometry: more loading, and one value in five missing."""
    for _ in range(3):
        loading(rng, traits)
    traits.missing = rng.random(traits.genetic.shape) < 0.2


def loading_and_hotspot(rng: Generator, traits: Traits) -> None:
    """The mean of all traits then holds both. Half of the null traits lie at the hotspot."""
    hotspot(rng, traits)
    loading(rng, traits)
    nulls = np.flatnonzero(traits.kinds == "none")[::2]
    traits.kinds[nulls], traits.sites[nulls] = (
        NULL_AT_A_HOTSPOT,
        traits.sites[traits.kinds == AT_A_HOTSPOT][0],
    )


NUISANCES: dict[str, Callable[[Generator, Traits], None]] = {
    "none": lambda *_: None,
    "unequal noise": unequal_noise,
    "loading": loading,
    "hidden factors": hidden_factors,
    "hotspot": hotspot,
    "second condition": second_condition,
    "swaps": swaps,
    "missing values": missing_values,
    "loading and gaps": loading_and_gaps,
    "loading and hotspot": loading_and_hotspot,
}
