"""Where a scan gets its windows: from the samples' genotypes, or from Gram matrices that are streamed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.genotypes.interface import GenotypeReader
from hdherit.model.filters import OUTCOMES
from hdherit.relatedness.cohort import Cohort
from hdherit.windows.plan import GeneRange, WindowOptions
from hdherit.windows.window import Window


class Neighbours(ABC):
    """A few genes whose windows are at hand. Their arrays may be overwritten by the next neighbours'."""

    def __init__(self, genes: Sequence[GeneRange], options: WindowOptions, n_samples: int) -> None:
        self.genes, self._options, self._everyone = genes, options, np.ones(n_samples, dtype=bool)
        self._latest: tuple[object, Window] | None = None

    def window(self, gene: GeneRange, present: Booleans | None = None, label: str = "") -> Window:
        """For these of the samples, or for all. The gene's label seeds any pruning."""
        present = self._everyone if present is None else present
        # Phenotypes with the same variants and samples share one window, and so one decomposition.
        key = gene.variants, present.tobytes(), label if self._options.prune else None
        if self._latest is None or self._latest[0] != key:
            self._latest = None  # freed before its successor is made
            self._latest = key, self._window(gene, present, label)
        return self._latest[1]

    def batches(self) -> list[list[GeneRange]]:
        """The genes in their order, in runs whose windows may be held at once."""
        return [[gene] for gene in self.genes]

    def products(self, responses: Mapping[GeneRange, Floats]) -> dict[GeneRange, Floats]:
        """X'y for genes with all the samples, where it is quicker to have it for several at once."""
        return {}

    def filter_counts(self, gene: GeneRange) -> tuple[int, ...]:
        """The variants that no earlier gene has, counted in the order of OUTCOMES."""
        outcomes = self._outcomes(gene)[gene.unseen - gene.first :]
        return tuple(np.bincount(outcomes, minlength=len(OUTCOMES)).tolist())

    @abstractmethod
    def _window(self, gene: GeneRange, present: Booleans, label: str) -> Window: ...

    @abstractmethod
    def _outcomes(self, gene: GeneRange) -> Integers:
        """For each variant of its range, as a place in OUTCOMES."""


@dataclass(frozen=True)
class Held:
    """The most that the fit of a gene holds at once, beside its window and that window's decomposition."""

    window_copies: int = 0
    sample_matrices: int = 0  # samples × samples
    snp_matrices: int = 0  # SNPs × SNPs, in place of those two where windows are streamed
    grids: float = 0  # vectors in the span, for each value of h
    second_kernel: bool = False


class WindowSource(ABC):
    """`ranges` are those of all the genes that it may be asked for. It reads nothing until it is."""

    def __init__(self, cohort: Cohort, ranges: Sequence[GeneRange], options: WindowOptions) -> None:
        self.cohort, self.ranges, self.options = cohort, ranges, options
        self.positions, self.n_samples = cohort.study.genotypes.positions, len(cohort.study.samples)

    @abstractmethod
    def along(self, genes: Sequence[GeneRange]) -> Iterator[Neighbours]:
        """Genes on genotyped chromosomes, in the order of the plan."""

    @abstractmethod
    def genotype_bytes(self) -> int:
        """The most that the genotypes alone take."""

    @abstractmethod
    def bytes(self, held: Held, measure: bool = False) -> int:
        """The most that a worker takes. To `measure` it may read the genotypes, and gives a tighter bound."""

    @cached_property
    def _reader(self) -> GenotypeReader:
        """Each worker opens its own. One inherited through fork would silently return wrong genotypes."""
        return self.cohort.study.genotypes.open()

    def close(self) -> None:
        if "_reader" in vars(self):
            self._reader.close()
