"""Simulated studies with a reference panel, for the benchmarks of summary statistics."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hdherit.estimators.prior import distance_weights
from hdherit.model.priors import PRIORS

STUDY, PANEL, LENGTH, POPULATION = 20_000, 500, 1_000_000, 10_000
FSTS = (0.01, 0.1)
# The study's population, two at those Fst from it, half and half of the first and third, and one with
# up to 250 of the study's own people.
PANELS = ("same", "near", "far", "mixed", "shared")
ARCHITECTURES = {"1": 1, "3": 3, "all": None}


@dataclass
class Locus:
    positions: np.ndarray
    study: np.ndarray  # SNPs × people
    panels: dict[str, np.ndarray]  # by their names in PANELS


def coalescent_locus(seed: int, cache: Path) -> Locus:
    """Variants down to 1% in a study, and panels of its own population and of two that split from it."""
    path = cache / f"locus{seed}.pickle"
    if not path.exists():
        import msprime

        demography = msprime.Demography()
        for name in ("study", "near", "far"):
            demography.add_population(name=name, initial_size=POPULATION)
        for name, fst in zip(("near", "far"), FSTS, strict=True):
            time = -2 * POPULATION * np.log(1 - fst)
            demography.add_mass_migration(time=time, source=name, dest="study", proportion=1)
        trees = msprime.sim_ancestry(
            {"study": STUDY + PANEL, "near": PANEL, "far": PANEL},
            demography=demography,
            sequence_length=LENGTH,
            recombination_rate=1e-8,
            random_seed=seed,
        )
        trees = msprime.sim_mutations(trees, rate=1.25e-8, model="binary", random_seed=seed)
        positions, rows = [], []
        for variant in trees.variants(copy=False):
            if 0.01 <= variant.genotypes[: 2 * STUDY].mean() <= 0.99:
                positions.append(int(variant.site.position) + 1)
                rows.append((variant.genotypes[::2] + variant.genotypes[1::2]).astype(np.int8))
        cache.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps((np.array(positions), np.array(rows))))
    positions, calls = pickle.loads(path.read_bytes())
    same, near, far = np.split(calls[:, STUDY:], 3, axis=1)
    mixed, shared = (np.hstack([same[:, : PANEL // 2], other[:, : PANEL // 2]]) for other in (far, calls))
    return Locus(
        positions, calls[:, :STUDY], dict(zip(PANELS, (same, near, far, mixed, shared), strict=True))
    )


def real_loci(data: Path, centres: list[int], rng: np.random.Generator) -> Iterator[Locus]:
    """A random half of GEUVADIS as the study, and the other half as the panel."""
    import pgenlib

    prefix = data / "geuvadis_chr22" / "genotypes"
    positions = np.loadtxt(f"{prefix}.bim", usecols=3, dtype=np.int64)
    with pgenlib.PgenReader(f"{prefix}.bed".encode(), raw_sample_ct=358) as reader:
        for centre in centres:
            first, stop = positions.searchsorted([centre - 500_000, centre + 500_000])
            calls = np.empty((stop - first, 358), np.int8)
            reader.read_range(first, stop, calls)
            calls = np.where(calls < 0, np.median(calls, axis=1)[:, None], calls)[:, rng.permutation(358)]
            yield Locus(positions[first:stop], calls[:, :179], {"same": calls[:, 179:]})


def standardized(calls: np.ndarray) -> np.ndarray:
    values = calls.astype(np.float32)
    values -= values.mean(axis=1, keepdims=True)
    values /= np.maximum(np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1]), 1e-9)[:, None]
    return values


def is_common(calls: np.ndarray) -> np.ndarray:
    return (np.abs(calls.mean(axis=1) / 2 - 0.5) <= 0.49) & (np.ptp(calls, axis=1) > 0)


@dataclass
class Trait:
    architecture: str
    causal: np.ndarray
    r2: float  # realized in the study
    t: np.ndarray
    dimensions: np.ndarray


class Study:
    """With `flaws`, the panel lacks 10% of SNPs, 1% have the wrong sign, and 30% lack some people."""

    def __init__(self, locus: Locus, n: int, flaws: bool, rng: np.random.Generator) -> None:
        kept = is_common(locus.study[:, :n])
        self.n, self.positions, self._rng = n, locus.positions[kept], rng
        self.snps = standardized(locus.study[kept, :n])
        self.panels = {name: calls[kept] for name, calls in locus.panels.items()}
        self.typed = rng.random(kept.sum()) >= 0.1 * flaws
        self._flaws, self._fewer = flaws, rng.random(kept.sum()) < 0.3 * flaws
        self._subset = standardized(self.snps[self._fewer, : 4 * n // 5])
        middle = int(self.positions.mean())
        self.span = middle, middle
        weights = distance_weights(self.positions, self.span)
        self.prior = PRIORS.flat_share / len(weights) + (1 - PRIORS.flat_share) * weights

    def traits(self, architecture: str, shares: np.ndarray) -> list[Trait]:
        """Causal SNPs are anywhere, whatever the prior says, and may be absent from the panel."""
        rng, p, n = self._rng, len(self.snps), self.n
        effects = np.zeros((len(shares), p), np.float32)
        for row in effects:
            count = ARCHITECTURES.get(architecture) or p
            row[rng.choice(p, count, replace=False)] = rng.normal(size=count)
        genetic = standardized(effects @ self.snps) * np.sqrt(shares, dtype=np.float32)[:, None]
        noise = (
            rng.standard_normal(genetic.shape, np.float32) * np.sqrt(1 - shares, dtype=np.float32)[:, None]
        )
        values = genetic + noise
        r = (standardized(values) @ self.snps.T / n).astype(np.float64)
        r[:, self._fewer] = standardized(values[:, : 4 * n // 5]) @ self._subset.T / (4 * n // 5)
        r *= np.where(rng.random(r.shape) < 0.01 * self._flaws, -1, 1)
        dimensions = np.where(self._fewer, 4 * n // 5, n) - 1.0
        t = r * np.sqrt((dimensions - 1) / (1 - r * r))
        return [
            Trait(architecture, np.flatnonzero(row * share), float(share), own, dimensions)
            for row, share, own in zip(effects, shares, t, strict=True)
        ]
