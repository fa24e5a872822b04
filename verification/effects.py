"""Kinds of cis effect."""

from dataclasses import dataclass
from math import inf

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

# Causal SNPs are four times as dense in every fifth tile of the genome, for `partition` to find.
TILE, OPEN_EVERY, _ENRICHMENT = 5000, 5, 4
# A rarer SNP could fail the default filters once some samples are missing.
_RAREST, _FEWEST_COPIES = 0.013, 5


@dataclass(frozen=True)
class Effect:
    r2: float
    n_snps: float = 1
    frequencies: tuple[float, float] = (_RAREST, 0.5)
    direction: int = 0  # of the rarer allele, if that is not left to chance

    def draw(
        self, rng: Generator, frequencies: NDArray[np.float64], positions: NDArray[np.int64], n_samples: int
    ) -> NDArray[np.float64]:
        """The effect of each standardized SNP of a window, on any scale. All are 0 if no SNP is suitable."""
        lowest, highest = self.frequencies
        lowest = max(lowest, (_FEWEST_COPIES - 0.5) / (2 * n_samples))
        chances = np.where(is_open(positions), _ENRICHMENT, 1.0)
        rarer = np.minimum(frequencies, 1 - frequencies)
        chances *= (lowest <= rarer) & (rarer <= highest)
        if self.n_snps >= np.count_nonzero(chances):
            return rng.normal(size=len(chances)) * np.sqrt(chances)
        effects = np.zeros(len(chances))
        causal = rng.choice(len(chances), int(self.n_snps), replace=False, p=chances / chances.sum())
        effects[causal] = rng.normal(size=len(causal))
        return self.direction * np.copysign(effects, 0.5 - frequencies) if self.direction else effects


def is_open(positions: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.asarray((positions - 1) // TILE % OPEN_EVERY == 0)


EFFECTS = {
    "none": Effect(0.0),
    "weak SNP": Effect(0.05),
    "strong SNP": Effect(0.4, frequencies=(0.05, 0.5)),
    "very strong SNP": Effect(0.8, frequencies=(0.1, 0.5)),
    "rare SNP": Effect(0.25, frequencies=(_RAREST, 0.06)),
    "several SNPs": Effect(0.3, n_snps=5),
    "polygenic": Effect(0.25, n_snps=inf),
    "separating SNP": Effect(0.95, frequencies=(0.05, 0.5)),  # as one at a CpG itself can be
    "rare risk allele": Effect(0.25, frequencies=(_RAREST, 0.06), direction=1),
    "rare protective allele": Effect(0.25, frequencies=(_RAREST, 0.06), direction=-1),
}
ORDINARY = ("none", "weak SNP", "strong SNP", "very strong SNP", "rare SNP", "several SNPs", "polygenic")
