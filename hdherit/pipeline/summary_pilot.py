"""The few genes that a scan of summary statistics looks at first, to learn what holds for the whole file."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np

from hdherit.errors import InputError
from hdherit.estimators.learned.prior import default_prior
from hdherit.estimators.published.t_tests import Meaning
from hdherit.pipeline.summary_fitting import Matched, SummaryWork, SummaryWorker
from hdherit.windows.plan import GeneRange, plan_windows

_GENES, _MOST_VARIANTS = 16, 10_000


class Pilot:
    """Genes with statistics, evenly spaced along the genome, whatever --genes and the order of the rows."""

    def __init__(self, work: SummaryWork) -> None:
        whole = work.summary
        study = replace(whole.study, genes=whole.pilot_genes)
        summary, plan = (
            replace(whole, study=study, traits=whole.pilot_traits),
            plan_windows(study, work.options),
        )
        placed = [_middle(each) for each in plan.ranges if each.n_variants]

        def has_rows(each: GeneRange) -> bool:
            return bool(
                len(whole.statistics.read(summary.traits[each.gene], each.chrom or "", each.first, each.stop))
            )

        groups = np.array_split(np.arange(len(placed)), _GENES)
        chosen = [
            each for group in groups for each in islice(filter(has_rows, map(placed.__getitem__, group)), 1)
        ]
        if placed and not chosen:
            raise InputError(
                "No gene has a statistic in its window. Check that --annotation or --regions is on the "
                "genome build of --sumstats, and that the file has the genes' own (cis) variants."
            )
        chroms = list(study.genotypes.positions)
        chosen.sort(key=lambda each: (chroms.index(each.chrom or ""), each.first, each.stop))
        self.work = replace(work, summary=summary, plan=replace(plan, ranges=chosen), prior=default_prior)

    def genes(self, meaning: Meaning) -> Iterator[tuple[SummaryWorker, Matched]]:
        worker = SummaryWorker(work := replace(self.work, meaning=meaning))
        with closing(work.source()) as source:
            for neighbours in source.along(work.ranges):
                yield from ((worker, each) for each in worker.matched(neighbours) if not worker.lacking(each))

    def implied_variance(self, meaning: Meaning) -> float:
        """The trait's, in a typical window."""
        found = np.array([matched.published.implied_variance for _, matched in self.genes(meaning)])
        return float(np.median(known)) if len(known := found[~np.isnan(found)]) else np.nan

    def variance_in_everyone(self, meaning: Meaning) -> float | None:
        """That of the windows in which some SNPs have all the people. A few may be low by mistake."""
        genes = (each for _, each in self.genes(meaning) if not self.work.is_on_x(each.wanted))
        found = [each.published.implied_variance for each in genes if each.published.implied_variance > 0]
        return float(np.quantile(found, 0.25, method="higher")) if found else None


def _middle(each: GeneRange) -> GeneRange:
    excess = max(each.n_variants - _MOST_VARIANTS, 0) // 2
    return each._replace(first=each.first + excess, stop=each.stop - excess, unseen=each.first + excess)


def distinct_loci(ranges: Sequence[GeneRange]) -> float:
    """Each window counts as 1 over the number of windows that its average variant is in."""

    def shared(one: GeneRange, other: GeneRange) -> int:
        return max(min(one.stop, other.stop) - max(one.first, other.first), 0) * (one.chrom == other.chrom)

    return sum(one.n_variants / sum(shared(one, other) for other in ranges) for one in ranges)
