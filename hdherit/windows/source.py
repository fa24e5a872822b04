"""Where a scan gets its windows: from the samples' genotypes, or from Gram matrices that are streamed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.model.filters import OUTCOMES
from hdherit.windows.options import WindowOptions
from hdherit.windows.plan import GeneRange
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

    def rows(self, gene: GeneRange) -> Window:
        """For all the samples, where that is quicker without a Gram matrix. A reference panel needs none."""
        return self.window(gene)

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


class WindowSource(Protocol):
    def along(self, genes: Sequence[GeneRange]) -> Iterator[Neighbours]:
        """Genes on genotyped chromosomes, in the order of the plan."""
