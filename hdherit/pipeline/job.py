"""Any work that is done gene by gene: its workers, its progress and its checkpoint."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from hdherit.arrays import Floats
from hdherit.pipeline.checkpoint import FinishedGenes, checkpointing
from hdherit.pipeline.chunks import Chunk, split_into_tasks
from hdherit.pipeline.memory import MemoryNeed, workers_that_fit
from hdherit.pipeline.resources import allowed_cpus
from hdherit.pipeline.workers import stream_results
from hdherit.progress import progress_bar
from hdherit.results.provenance import identity
from hdherit.sizes import size_text
from hdherit.windows.plan import GeneRange

log = logging.getLogger(__name__)


class ResultOfGene(Protocol):
    """A dataclass of numbers, text, arrays, lists, dictionaries by name and other such dataclasses."""

    @property
    def gene(self) -> int: ...


Result = TypeVar("Result", bound=ResultOfGene)


@dataclass(frozen=True)
class Job(Generic[Result]):
    """Each worker calls `work` once, on its runs of neighbouring genes, for one result for each gene."""

    work: Callable[[Iterable[Sequence[GeneRange]]], Iterable[Result]]
    ranges: Sequence[GeneRange]  # the genes of this chunk, in genome order
    costs: Callable[[Sequence[GeneRange]], Floats]  # of each of these genes, when they are fitted in turn
    workers: int
    chunk: Chunk | None = None

    @contextmanager
    def fitted(
        self, out: Path | None, provenance: Mapping[str, Any], quiet: bool
    ) -> Iterator[Mapping[int, Result]]:
        """The results by gene. With `out`, each is read from `OUT.checkpoint` as it is asked for.

        The work goes on from what the same job left there. Write the output inside the block: the
        checkpoint is removed only once that has succeeded.
        """
        with fitted_in_turn([self], out, provenance, quiet) as (results,):
            yield results

    def _finish(self, results: dict[int, Result] | FinishedGenes, bar: Any) -> None:
        left = [each for each in self.ranges if each.gene not in results]
        tasks = split_into_tasks(left, self.costs(left), self.workers) if left else []
        with closing(stream_results(self.work, tasks, self.workers)) as finished:
            for result in finished:
                results[result.gene] = result
                bar.update()


@contextmanager
def fitted_in_turn(
    jobs: Sequence[Job[Any]], out: Path | None, provenance: Mapping[str, Any], quiet: bool
) -> Iterator[Sequence[Mapping[int, Any]]]:
    """As `Job.fitted`, for the jobs of one chunk, which share the checkpoint and the progress bar."""
    chunk, unit = jobs[0].chunk, "gene" if len(jobs) == 1 else "fit"
    about = {"command": provenance["command"], "chunk": [chunk.number, chunk.of] if chunk else None}
    with checkpointing(out, identity(provenance) | about) if out else nullcontext() as checkpoint:
        results: list[dict[int, Any] | FinishedGenes]
        results = [checkpoint.genes(number) if checkpoint else {} for number in range(len(jobs))]
        done, total = sum(map(len, results)), sum(len(job.ranges) for job in jobs)
        if done:
            log.info(f"Resuming: {done:,} of {total:,} {unit}s are done")
        with progress_bar(total, unit, quiet, initial=done) as bar:
            for job, own in zip(jobs, results, strict=True):
                job._finish(own, bar)
        yield results


def choose_workers(need: MemoryNeed, n_genes: int, threads: int | None, allowed: int) -> int:
    """As many as were asked for, have genes to fit, and fit in `allowed` bytes."""
    workers = workers_that_fit(need, max(min(threads or allowed_cpus(), n_genes), 1), allowed)
    log.info(f"Memory: at most about {size_text(need.total(workers))} with --threads {workers}")
    return workers
