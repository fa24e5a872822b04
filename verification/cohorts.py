"""Kinds of genotypes. Each is a function of a random stream, and is registered under its name."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msprime
import numpy as np
import pgenlib
from numpy.random import Generator
from numpy.typing import NDArray

SAMPLE = Path(__file__).parent.parent / "data" / "sample"
_MORGANS_A_BASE = 1.2e-8
LOCUS = 1_500_000  # each chromosome of the population


@dataclass(frozen=True)
class Cohort:
    calls: NDArray[np.int8]  # variants × samples
    chrom: NDArray[np.str_]
    position: NDArray[np.int64]
    flank: int = 100_000
    # Samples × columns. Traits follow both, but the program is given only the covariates.
    covariates: NDArray[np.float64] | None = None
    hidden_ancestry: NDArray[np.float64] | None = None
    group: NDArray[np.float64] | None = None  # from 0 to 1: the ancestry or sex that may have its own noise
    males: NDArray[np.bool_] | None = None
    families: NDArray[np.int64] | None = None  # each sample's; its members share a background
    donors: NDArray[np.int64] | None = None  # each sample's, if some have several; they are in order
    gene_chromosomes: tuple[str, ...] = ()  # all, if none is named

    @property
    def n_samples(self) -> int:
        return self.calls.shape[1]

    @property
    def names(self) -> list[str]:
        return [f"s{sample:05}" for sample in range(self.n_samples)]

    def write(self, prefix: Path) -> None:
        if self.donors is not None:
            pairs = zip(self.names, self.donors, strict=True)
            prefix.with_suffix(".map").write_text("".join(f"{name}\td{donor}\n" for name, donor in pairs))
            firsts = np.unique(self.donors, return_index=True)[1]
            names = [f"d{donor}" for donor in self.donors[firsts]]
            return replace(self, calls=self.calls[:, firsts])._write_genotypes(prefix, names)
        return self._write_genotypes(prefix, self.names)

    def _write_genotypes(self, prefix: Path, names: list[str]) -> None:
        with pgenlib.PgenWriter(bytes(prefix.with_suffix(".pgen")), self.n_samples, len(self.calls)) as file:
            file.append_biallelic_batch(np.ascontiguousarray(self.calls))
        places = zip(self.chrom, self.position, strict=True)
        variants = "".join(f"{chrom}\t{at}\t{chrom}_{at}\tG\tA\n" for chrom, at in places)
        prefix.with_suffix(".pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + variants)
        sexes = ["NA"] * self.n_samples if self.males is None else np.where(self.males, "1", "2").tolist()
        samples = "".join(f"{name}\t{sex}\n" for name, sex in zip(names, sexes, strict=True))
        prefix.with_suffix(".psam").write_text("#IID\tSEX\n" + samples)


COHORTS: dict[str, Callable[[Generator], Cohort]] = {}


def cohort(name: str) -> Callable[[Callable[[Generator], Cohort]], Callable[[Generator], Cohort]]:
    return lambda make: COHORTS.setdefault(name, make)


def real_files() -> Path:
    """Chromosome 22 of GEUVADIS, or 4 Mb of it without the full data."""
    folder = os.environ.get("HDHERIT_TEST_DATA")
    return (Path(folder) / "data" / "geuvadis_chr22" if folder else SAMPLE) / "genotypes"


@cohort("real LD")
def real_ld(_: Generator) -> Cohort:
    """358 Europeans."""
    prefix = real_files()
    position = np.loadtxt(prefix.with_suffix(".bim"), usecols=3, dtype=np.int64)
    n_samples = len(prefix.with_suffix(".fam").read_text().splitlines())
    calls = np.empty((len(position), n_samples), np.int8)
    with pgenlib.PgenReader(bytes(prefix.with_suffix(".bed")), n_samples) as file:
        file.read_range(0, len(position), calls)
    usable = (calls.min(axis=1) >= 0) & (np.diff(position, prepend=0) > 0)
    return Cohort(calls[usable], np.full(usable.sum(), "22"), position[usable])


@cohort("1 Mb, 50 covariates")
def wide_windows(rng: Generator) -> Cohort:
    real = real_ld(rng)
    return replace(real, flank=1_000_000, covariates=rng.normal(size=(real.n_samples, 50)))


@cohort("50 samples")
def fifty_samples(rng: Generator) -> Cohort:
    real = real_ld(rng)
    return replace(real, calls=real.calls[:, rng.choice(real.n_samples, 50, replace=False)])


@cohort("one locus")
def one_locus(rng: Generator) -> Cohort:
    real = real_ld(rng)
    near = np.abs(real.position - rng.choice(real.position[2000:-2000])) < 300_000
    return Cohort(real.calls[near], real.chrom[near], real.position[near])


@cohort("whole genome")
def whole_genome(rng: Generator) -> Cohort:
    return _paired(_genome(rng, {"B": 500}))


@cohort("20,000 samples")
def biobank(rng: Generator) -> Cohort:
    return _paired(_genome(rng, {"B": 20_000}, pieces=2))


@cohort("two ancestries")
def two_ancestries(rng: Generator) -> Cohort:
    """One chromosome. The minority has more diversity, and is named by a covariate."""
    minority = (np.arange(400) >= 340) * 1.0
    people = _paired(_chromosome(rng, {"A": 340, "B": 60}))
    return replace(people, covariates=minority[:, None], group=minority)


@cohort("hidden ancestries")
def hidden_ancestries(rng: Generator) -> Cohort:
    """A whole genome of two equal populations, which no covariate names."""
    second = (np.arange(400) >= 200) * 1.0
    people = _paired(_genome(rng, {"A": 200, "B": 200}))
    return replace(people, hidden_ancestry=second[:, None], group=second)


@cohort("admixed")
def admixed(rng: Generator) -> Cohort:
    """One chromosome, seven generations after admixture. Global ancestry is a covariate."""
    sources, share = _chromosome(rng, {"A": 400, "B": 400}), rng.beta(2, 3, 400)
    segments = _segments(rng, sources, 800, generations=7)
    from_b = np.take_along_axis(rng.random((segments.max() + 1, 800)) < share.repeat(2), segments, axis=0)
    people = _paired(replace(sources, calls=np.where(from_b, sources.calls[:, 800:], sources.calls[:, :800])))
    return replace(people, covariates=share[:, None], group=share)


@cohort("families")
def families(rng: Generator) -> Cohort:
    return _sibs(rng, _genome(rng, {"B": 200}))


@cohort("families in 2 Mb")
def families_in_a_short_file(rng: Generator) -> Cohort:
    return _sibs(rng, _chromosome(rng, {"B": 200}, pieces=4))


@cohort("ancestries in 2 Mb")
def ancestries_in_a_short_file(rng: Generator) -> Cohort:
    people = _paired(_chromosome(rng, {"A": 200, "B": 200}, pieces=4))
    return replace(people, hidden_ancestry=(np.arange(400)[:, None] >= 200) * 1.0)


@cohort("repeated donors")
def repeated_donors(rng: Generator) -> Cohort:
    """160 donors with one to four samples each."""
    real, donors = real_ld(rng), np.arange(160).repeat(rng.integers(1, 5, 160))
    return replace(real, calls=real.calls[:, donors], families=donors, donors=donors)


@cohort("a cross")
def cross(rng: Generator) -> Cohort:
    """200 haploid strains of two parents, as in yeast: 16 chromosomes of 800 kb and 3 Morgans."""
    chrom, position = np.arange(1, 17).repeat(200).astype(str), np.tile(np.arange(1, 201) * 4000, 16)
    markers = Cohort(np.empty((len(chrom), 0), np.int8), chrom, position, flank=20_000)
    return replace(markers, calls=(2 * _strands(rng, markers, 200, generations=300)).astype(np.int8))


@cohort("X")
def chromosome_x(rng: Generator) -> Cohort:
    """The genes are on X, where males have the calls 0 and 2. Sex is a covariate."""
    haplotypes, males = _genome(rng, {"B": 400}, pieces=5, on_x=60), np.arange(400) % 2 == 0
    on_x = np.flatnonzero(haplotypes.chrom == "X")[:, None]
    haplotypes.calls[on_x, 2 * np.flatnonzero(males) + 1] = haplotypes.calls[on_x, 2 * np.flatnonzero(males)]
    sex = males * 1.0
    return replace(
        _paired(haplotypes), males=males, covariates=sex[:, None], group=sex, gene_chromosomes=("X",)
    )


@cohort("a population")
def population(rng: Generator) -> Cohort:
    """From which studies of summary statistics and their panels are drawn."""
    starts = [(str(chrom), 0) for chrom in range(1, 23)]
    return replace(_paired(_haplotypes(rng, {"B": 5000}, starts, LOCUS)), flank=500_000)


def _sibs(rng: Generator, parents: Cohort) -> Cohort:
    """100 families of four."""
    family = np.arange(100).repeat(4)
    inherited = 4 * family.repeat(2) + np.tile([0, 2], 400) + _strands(rng, parents, 800)
    children = replace(parents, calls=np.take_along_axis(parents.calls, inherited, axis=1))
    return replace(_paired(children), families=family)


def _chromosome(rng: Generator, people: dict[str, int], pieces: int = 60) -> Cohort:
    return _haplotypes(rng, people, [("22", piece * 500_000) for piece in range(pieces)], 500_000)


def _genome(rng: Generator, people: dict[str, int], pieces: int = 10, on_x: int = 0) -> Cohort:
    """Pieces of 200 kb, 2 or 10 Mb apart, stand for the chromosomes."""
    starts = [(str(chrom), piece * 10**7) for chrom in range(1, 23) for piece in range(pieces)]
    starts += [("X", (piece + 2) * 2 * 10**6) for piece in range(on_x)]
    return _haplotypes(rng, people, starts, 200_000)


def _haplotypes(rng: Generator, people: dict[str, int], starts: list[tuple[str, int]], length: int) -> Cohort:
    """Independent coalescent pieces, with two columns for each person. A and B are at an Fst of .13."""
    history = msprime.Demography()
    for name, size in ("A", 5000), ("B", 12_000), ("ancestral", 10_000):
        history.add_population(name=name, initial_size=size)
    history.add_population_split(2000, derived=["A", "B"], ancestral="ancestral")
    calls, chroms, positions = [], [], []
    for chrom, start in starts:
        seed = int(rng.integers(1, 2**31))
        trees = msprime.sim_ancestry(
            people, demography=history, sequence_length=length, recombination_rate=1e-8, random_seed=seed
        )
        trees = msprime.sim_mutations(trees, rate=3.5e-9, model="binary", random_seed=seed)
        alleles = trees.genotype_matrix().astype(np.int8)
        kept = np.abs(alleles.mean(axis=1) - 0.5) < 0.49
        calls.append(alleles[kept])
        positions.append(trees.sites_position[kept].astype(np.int64) + start + 1)
        chroms += [chrom] * kept.sum()
    return Cohort(np.vstack(calls), np.array(chroms), np.concatenate(positions))


def _paired(haplotypes: Cohort) -> Cohort:
    return replace(haplotypes, calls=haplotypes.calls[:, ::2] + haplotypes.calls[:, 1::2])


def _segments(rng: Generator, markers: Cohort, count: int, generations: float) -> NDArray[np.int64]:
    """Variants × haplotypes: the number of the segment, after so many rounds of recombination."""
    morgans = np.diff(markers.position, prepend=0) * _MORGANS_A_BASE
    morgans[np.append(True, markers.chrom[1:] != markers.chrom[:-1])] = np.inf
    return np.cumsum(rng.random((len(morgans), count)) < -np.expm1(-generations * morgans)[:, None], axis=0)


def _strands(rng: Generator, markers: Cohort, count: int, generations: float = 1) -> NDArray[np.int64]:
    """Variants × gametes: which of the parent's two haplotypes each has."""
    segments = _segments(rng, markers, count, 2 * generations)  # half of the cuts keep the strand
    return np.take_along_axis(rng.integers(2, size=(segments.max() + 1, count)), segments, axis=0)
