"""What a worker needs to fit covariances, and which way of holding the windows is the cheapest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from hdherit.analyses.compare.ancestry import Populations
from hdherit.analyses.compare.donors import TissueSamples
from hdherit.analyses.compare.genes import MatchedGenes
from hdherit.analyses.compare.kernels import Kernel
from hdherit.analyses.compare.moments import CovarianceModel
from hdherit.arrays import Floats
from hdherit.pipeline import fitting
from hdherit.pipeline.options import ScanOptions
from hdherit.relatedness.cohort import Cohort
from hdherit.windows.plan import GeneRange, widest_window

WindowKernels = tuple[int, Sequence[Kernel]]  # after the number of SNPs
KernelsOf = Callable[[CovarianceModel], WindowKernels]


@dataclass(frozen=True)
class TissueValues:
    """One tissue."""

    samples: TissueSamples
    cohort: Cohort  # as it is on its own

    @property
    def values(self) -> Floats:
        """Its own genes × samples."""
        return self.cohort.study.genes.values


@dataclass(frozen=True)
class ComparisonWork:
    cohort: Cohort  # of all the donors, with the matched genes and no covariates
    tissues: Sequence[TissueValues]
    matched: MatchedGenes
    options: ScanOptions
    ranges: Sequence[GeneRange]  # those of all the workers
    populations: Populations | None  # if the tissues differ in ancestry

    @property
    def n_donors(self) -> int:
        return len(self.cohort.as_read.samples)

    @property
    def n_kernels(self) -> int:
        return 1 if self.populations is None else Populations.N_KERNELS

    @cached_property
    def n_samples(self) -> int:
        """A donor counts once in each tissue."""
        return sum(len(own.samples.donors) for own in self.tissues)

    @cached_property
    def most_by_sliding_ld(self) -> int:
        """The most SNPs in a window that shares its LD with its neighbours."""
        widest = widest_window(self.ranges) if self.options.prune is None else 0
        # Only a single kernel's matrix of the donors can slide.
        few_shared = self.n_samples <= 2 * self.n_donors
        if few_shared and self.n_kernels > 1:
            return widest
        return min((3 if few_shared else 1) * self.n_donors**2 // self.n_samples, widest)

    @property
    def is_streamed(self) -> bool:
        """For many donors, unless the tissues' Gram matrices would take more room than the window itself."""
        is_smaller = len(self.tissues) * widest_window(self.ranges) <= 4 * self.n_donors
        return self.n_donors > fitting.STREAMED_ABOVE and self.options.prune is None and is_smaller
