"""Each tissue's own r² for each gene, fitted as `hdherit run` fits it, so that its mean is `summary`'s."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import nan

from hdherit.arrays import Floats
from hdherit.estimators import for_mean, rare_snps
from hdherit.model.families import nbytes
from hdherit.model.status import Status
from hdherit.pipeline.chunks import estimate_costs
from hdherit.pipeline.fitting import Work, need_own_window
from hdherit.pipeline.memory import estimate_memory
from hdherit.pipeline.options import ScanOptions
from hdherit.relatedness.cohort import Cohort
from hdherit.results.mean import RARE_COLUMNS
from hdherit.windows.plan import GeneRange, plan_windows


@dataclass(frozen=True)
class OwnR2:
    gene: int  # among the tissue's own
    n_samples: int
    r2_for_mean: float  # NaN unless the gene's status is ok
    variance_left: float
    rare: dict[str, float]  # what the mean's interval needs


@dataclass(frozen=True)
class TissueWork:
    run: Work

    def __call__(self, tasks: Iterable[Sequence[GeneRange]]) -> Iterator[OwnR2]:
        # On a copy of the cohort, so that the matrices that it keeps are freed before the next tissue.
        for result in replace(self.run, cohort=replace(self.run.cohort))(tasks):
            row = result.fit.row
            r2 = row["r2_for_mean"] if row["status"] is Status.OK else nan
            rare = {name: row.get(name, nan) for name in RARE_COLUMNS}
            yield OwnR2(result.gene, row["n_samples"], r2, row.get("variance_left", nan), rare)

    def costs(self, ranges: Sequence[GeneRange]) -> Floats:
        return estimate_costs(ranges, len(self.run.study.samples), self.run.own_window)

    def worker_bytes(self) -> int:
        """Unlike in `run`, each worker decomposes any kinship itself."""
        kinship = self.run.cohort.kinship
        return estimate_memory(self.run).per_worker + (0 if kinship is None else 4 * nbytes(kinship))


def tissue_work(cohort: Cohort, options: ScanOptions, genes: Collection[int]) -> TissueWork:
    plan = plan_windows(cohort.study, options)
    ranges = [each for each in plan.ranges if each.gene in genes]
    own_window = need_own_window(cohort.study, options)
    return TissueWork(
        Work(cohort, options, [for_mean.ESTIMATOR, rare_snps.ESTIMATOR], ranges, plan.spans, own_window)
    )
