"""Variant filters and mean imputation."""

from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers

# What became of a variant; the first filter that it fails names it.
OUTCOMES = ("kept", "dropped_missing", "dropped_constant", "dropped_maf")
# A frequency exactly at its limit passes, whichever allele is counted and however it rounds.
_SLACK = 1e-12


@dataclass(frozen=True)
class Filtered:
    outcomes: Integers  # for every variant given, an index into OUTCOMES
    centred: Floats  # kept variants × samples; missing calls are at the mean, 0
    mean: Floats
    sd: Floats
    gaps: Booleans | None  # every variant given × samples, if any call is missing

    @property
    def kept(self) -> Booleans:
        return np.asarray(self.outcomes == 0)


def filter_variants(dosages: Floats, min_maf: float, max_missing: float, least_carriers: int = 0) -> Filtered:
    """Filter and centre variants × samples, overwriting it. With min_maf = 0 any numbers will do."""
    n_samples = dosages.shape[1]
    totals = dosages @ np.ones(n_samples)
    called = np.full(len(dosages), n_samples)
    gaps = None
    if np.isnan(totals).any():
        gaps = np.isnan(dosages)
        dosages[gaps] = 0
        totals = dosages.sum(axis=1)
        called -= gaps.sum(axis=1)
    mean = totals / np.maximum(called, 1)
    dosages -= mean[:, None]
    if gaps is not None:
        dosages[gaps] = 0
    sd = np.sqrt(np.einsum("ij,ij->i", dosages, dosages) / max(n_samples - 1, 1))

    outcomes = outcomes_of(mean, sd, called, n_samples, min_maf, max_missing, least_carriers)
    if not outcomes.any():
        return Filtered(outcomes, dosages, mean, sd, gaps)
    kept = outcomes == 0
    return Filtered(outcomes, dosages[kept], mean[kept], sd[kept], gaps)


def outcomes_of(
    mean: Floats,
    sd: Floats,
    called: Integers,
    n_samples: int,
    min_maf: float,
    max_missing: float,
    least_carriers: int,
) -> Integers:
    outcomes = np.zeros(len(mean), dtype=np.int64)
    if min_maf > 0:
        outcomes[np.minimum(mean, 2 - mean) / 2 < min_maf - _SLACK] = OUTCOMES.index("dropped_maf")
    if least_carriers:
        # (Σx)²/Σx² of the minor allele counts carriers: exactly if they are alike, and nearly if they differ.
        minor = np.minimum(mean, 2 - mean)
        squares = (n_samples - 1) * sd**2 + called * minor**2
        outcomes[(called * minor) ** 2 < (least_carriers - 0.5) * squares] = OUTCOMES.index("dropped_maf")
    outcomes[sd <= 1e-10 * np.abs(mean)] = OUTCOMES.index("dropped_constant")
    outcomes[n_samples - called > (max_missing + _SLACK) * n_samples] = OUTCOMES.index("dropped_missing")
    return outcomes
