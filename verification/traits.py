"""Traits with a known r², before they are measured."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from verification.cohorts import Cohort
from verification.effects import EFFECTS, is_open

Floats = NDArray[np.float64]
UNSCORED = ""
_LOCI = 200
_BACKGROUND = 0.4  # of what is not cis, among sibs
_FROM_COVARIATES = 0.5  # their variance, over that of the rest of the trait


@dataclass
class Traits:
    """Arrays are traits × samples. A nuisance, and then a kind of values, may change any of them."""

    cohort: Cohort
    kinds: NDArray[np.object_]  # each trait's effect, or UNSCORED
    sites: NDArray[np.int64]  # the variant at which each lies
    causal: list[NDArray[np.int64]]  # positions
    open_shares: Floats  # of each trait's r², in the open tiles
    genetic: Floats
    noise: Floats
    noise_variances: Floats
    shifts: Floats  # what covariates, ancestry or loading add. It is no part of r²
    covariates: Floats  # samples × columns, given to the program
    acts: Floats | float = 1.0  # how much of its genetic value a sample shows
    log_depths: Floats | float = 0.0  # by sample, if the values are reads
    owners: NDArray[np.int64] = field(init=False)  # the sample whose values stand under each ID
    missing: NDArray[np.bool_] = field(init=False)

    def __post_init__(self) -> None:
        self.owners = np.arange(self.cohort.n_samples)
        self.missing = np.zeros(self.genetic.shape, dtype=bool)

    @property
    def ids(self) -> list[str]:
        return [f"t{trait}" for trait in range(len(self.kinds))]

    @property
    def latent(self) -> Floats:
        return self.genetic * self.acts + self.noise + self.shifts

    def adjusted(self, rows: Floats) -> Floats:
        """Without the mean, the covariates and ancestry, and scaled so that a mean square is a variance."""
        n, ancestry = self.cohort.n_samples, self.cohort.hidden_ancestry
        known = [np.ones(n), self.covariates, *([] if ancestry is None else [ancestry])]
        basis = np.linalg.qr(np.column_stack(known))[0]
        return np.asarray((rows - rows @ basis @ basis.T) * np.sqrt(n / (n - basis.shape[1])))

    def true_r2(self, weighted: bool = False) -> Floats:
        """The share that is linear in the genetic value. With weights, the mean of the samples' own."""
        used = ~self.missing & (self.owners == np.arange(self.cohort.n_samples))
        genetic, shown = self.adjusted(self.genetic), self.adjusted(self.genetic * self.acts)

        def mean(values: Floats) -> Floats:
            return np.asarray(values.mean(axis=1, where=used, keepdims=True))

        explained = mean(genetic * shown) ** 2 / np.maximum(mean(genetic**2), 1e-30)
        totals = mean(shown**2) + self.noise_variances
        return np.asarray(mean(explained / totals) if weighted else explained / mean(totals))[:, 0]


def draw_traits(rng: Generator, cohort: Cohort, kinds: list[str], sites: NDArray[np.int64]) -> Traits:
    """Genetic value and noise have a variance of 1 together. A trait moves on until its window suits it."""
    shape, frequencies = (len(kinds), cohort.n_samples), cohort.calls.mean(axis=1) / 2
    frequencies, sites = frequencies * (np.ptp(cohort.calls, axis=1) > 0), sites.copy()
    genetic, causal, open_shares = np.zeros(shape), [], np.zeros(len(kinds))
    windows = {site: window_at(cohort, site) for site in np.unique(sites).tolist()}
    effects = [EFFECTS[kind or "none"] for kind in kinds]
    for trait, effect in enumerate(effects):
        for site in [sites[trait], *rng.choice(list(windows), 100)]:
            near = windows[site]
            if (sizes := effect.draw(rng, frequencies[near], cohort.position[near], shape[1])).any():
                break
        else:
            site, sizes = sites[trait], sizes[:0]
        sites[trait], variants, sizes = site, near[np.flatnonzero(sizes)], sizes[sizes != 0]
        causal.append(cohort.position[variants])
        if effect.r2 and len(sizes):
            calls = cohort.calls[variants].astype(np.float32)
            values = (sizes / calls.std(axis=1)).astype(np.float32) @ calls
            genetic[trait] = np.sqrt(effect.r2) * (values - values.mean()) / values.std()
            open_shares[trait] = sizes**2 @ is_open(causal[-1]) / (sizes @ sizes)
    variances = np.array([[1 - effect.r2] for effect in effects])
    given, hidden = (
        np.empty((shape[1], 0)) if each is None else each
        for each in (cohort.covariates, cohort.hidden_ancestry)
    )
    return Traits(
        cohort,
        np.array(kinds, dtype=object),
        sites,
        causal,
        open_shares,
        genetic,
        np.sqrt(variances) * _noise(rng, cohort, len(kinds)),
        np.broadcast_to(variances, shape),
        _shifts(rng, np.column_stack([given, hidden]), len(kinds)),
        given,
    )


def draw_sites(rng: Generator, cohort: Cohort, count: int) -> NDArray[np.int64]:
    """Variants at which traits lie. Many traits share a locus, and so the work on its window."""
    allowed = np.isin(cohort.chrom, cohort.gene_chromosomes or cohort.chrom)
    loci = rng.choice(np.flatnonzero(allowed), _LOCI, replace=False)
    return np.asarray(loci[rng.permutation(count) % _LOCI])


def window_at(cohort: Cohort, site: int) -> NDArray[np.int64]:
    near = np.flatnonzero(np.abs(cohort.position - cohort.position[site]) < cohort.flank - 1000)
    return near[cohort.chrom[near] == cohort.chrom[site]]


def _noise(rng: Generator, cohort: Cohort, count: int) -> Floats:
    noise = rng.normal(size=(count, cohort.n_samples))
    if cohort.families is None:
        return noise
    # Sibs share half of a polygenic background. The other half is as good as noise.
    shared = rng.normal(size=(count, cohort.families.max() + 1))[:, cohort.families]
    return np.asarray(np.sqrt(1 - _BACKGROUND / 2) * noise + np.sqrt(_BACKGROUND / 2) * shared)


def _shifts(rng: Generator, columns: Floats, count: int) -> Floats:
    standardized = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    slopes = rng.normal(size=(count, columns.shape[1])) * np.sqrt(_FROM_COVARIATES / max(columns.shape[1], 1))
    return np.asarray(slopes @ standardized.T)
