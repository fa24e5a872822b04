"""What the rest of the program sees of the user's files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.chromosomes import plain_chromosome
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.tables.on_disk import by_row, row_of
from hdherit.model.marginal import Statistic
from hdherit.model.nuisances import LevelElsewhere, SharedSnp

HOTSPOT_REACH = 1_000_000

Ld = Literal["reference", "in-sample"]
TraitKind = Literal["quantitative", "binary"]
Counts = Literal["auto", "yes", "no"]


@dataclass(frozen=True)
class Sources:
    """The files of a study, what to use of them and how to read them, named as the options of `run` are."""

    bfile: Path | None = None
    pfile: Path | None = None
    vcf: Path | None = None
    bgen: Path | None = None
    sample: Path | None = None
    genotypes: Any = None  # the array that pandas_plink.read_plink1_bin returns
    expression: Path | None = None
    sumstats: Path | None = None
    sumstats_columns: tuple[str, ...] = ()
    ld: Ld | None = None
    n: int | None = None
    trait: TraitKind | None = None
    statistic: Statistic | None = None
    trait_sd: float | None = None
    cases: int | None = None
    prevalence: float | None = None
    annotation: Path | None = None
    regions: Path | None = None
    covariates: tuple[Path, ...] = ()
    keep: Path | None = None
    remove: Path | None = None
    extract: Path | None = None
    exclude: Path | None = None
    id_map: Path | None = None
    genes: Path | tuple[str, ...] | None = None  # Python may give the IDs or names themselves
    chromosomes: tuple[str, ...] = ()
    counts: Counts = "auto"
    expression_pcs: int | Literal["auto"] = 0
    overall_level: Counts = "auto"
    mismatched: Literal["drop", "keep"] = "drop"
    sample_weights: Literal["auto", "none"] | Path = "auto"
    phenotype_groups: Literal["auto", "none"] | Path = "none"  # `run` and `finemap` ask for "auto"
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Genes:
    """The phenotypes asked for, in the expression file's order."""

    ids: Sequence[str]
    names: Sequence[str | None]  # the gene's symbol, where an input has one; several may share it
    chrom: Sequence[str | None]  # as the user's file spells it; None without a position
    genotyped_chrom: Sequence[str | None]  # its key in Genotypes.positions; None if not genotyped
    start: Integers  # 1-based and inclusive; 0 without a position
    end: Integers
    strand: Integers  # 1, −1, or 0 if unknown
    values: Floats  # genes × samples, NaN where missing
    groups: Sequence[str] | None = None  # each one's group, where the phenotypes have groups

    def values_of(self, gene: int) -> Floats:
        return row_of(self.values, gene)

    def present(self, gene: int) -> Booleans:
        return np.asarray(~np.isnan(self.values_of(gene)))

    def n_present(self, gene: int) -> int:
        return int(np.count_nonzero(self.present(gene)))

    @cached_property
    def are_incomplete(self) -> Booleans:
        return np.asarray(np.isnan(by_row(partial(np.min, initial=0), self.values)))


@dataclass(frozen=True)
class Factors:
    """Hidden factors found in the expression table. They are among the study's covariates."""

    names: Sequence[str] = ()
    values: Floats = field(default_factory=lambda: np.empty((0, 0)))  # samples × factors


@dataclass(frozen=True)
class OtherLoci:
    """The overall level of a small table, which each gene takes from the loci other than its own."""

    # Places + 1 × samples: running totals of the weighted normal scores, and of their weights.
    sums: Floats
    weights: Floats
    own_places: Integers  # genes × 2: the first that is near each, and the first beyond
    true_variance: float

    def for_gene(self, gene: int, samples: Booleans) -> LevelElsewhere:
        first, stop = self.own_places[gene]
        total, weight = ((each[-1] - each[stop] + each[first])[samples] for each in (self.sums, self.weights))
        return LevelElsewhere(total / np.where(weight > 1e-9, weight, np.inf), self.true_variance)

    def of_genes(self, genes: Integers) -> "OtherLoci":
        return replace(self, own_places=self.own_places[genes])


@dataclass(frozen=True)
class Suspect:
    """A SNP that may be a hotspot, though the evidence falls short. It is left in the level and factors."""

    chrom: str  # by its plain name
    position: int
    snp: SharedSnp


@dataclass(frozen=True)
class Study:
    """Aligned inputs. Samples are sorted by ID, so that no file's order can affect a result."""

    samples: Sequence[str]
    genotypes: Genotypes
    genes: Genes
    covariates: Floats  # samples × columns, complete, without the intercept
    counts: Mapping[str, int]  # what was read, matched and dropped, for the provenance
    preparation: Mapping[str, Any] = field(default_factory=dict)  # what was done to the values; JSON-able
    factors: Factors = field(default_factory=Factors)
    loading_bytes: int = (
        0  # the most that the expression table took while it was read, `genes.values` included
    )
    weights: Floats | None = None  # by sample, on any scale; see model/nuisances.py
    level: OtherLoci | None = None  # unless it is among the covariates
    suspects: Sequence[Suspect] = ()  # the strongest first
    reads_per_unit: float | None = None  # in a typical sample, if the values were counts

    def shared_snp(self, gene: int, samples: Booleans) -> SharedSnp | None:
        genes = self.genes
        for suspect in self.suspects:
            is_near = genes.start[gene] - HOTSPOT_REACH <= suspect.position <= genes.end[gene] + HOTSPOT_REACH
            if is_near and suspect.chrom == plain_chromosome(genes.genotyped_chrom[gene] or ""):
                return replace(suspect.snp, calls=suspect.snp.calls[samples])
        return None


# The samples × samples kinship that a study would be fitted with, if any. The study has no genes yet.
KinshipFinder = Callable[[Study], Floats | None]
