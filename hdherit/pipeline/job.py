"""Any work that is done gene by gene: its workers, its progress and its checkpoint."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hdherit.pipeline.checkpoint import FinishedGenes, InMemory, checkpointing
from hdherit.pipeline.chunks import Chunk, split_into_tasks
from hdherit.pipeline.fitting import GeneResult, Work
from hdherit.pipeline.memory import estimate_memory, workers_that_fit
from hdherit.pipeline.resources import allowed_cpus
from hdherit.pipeline.workers import stream_results
from hdherit.progress import progress_bar
from hdherit.results.provenance import identity
from hdherit.sizes import size_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """The works of one chunk. They run in turn, and share the checkpoint and the progress bar."""

    works: Sequence[Work]
    workers: int
    chunk: Chunk | None = None

    @classmethod
    def of(
        cls, works: Sequence[Work], threads: int | None, allowed: int, chunk: Chunk | None = None
    ) -> "Job":
        """With as many workers as were asked for, have genes to fit, and fit in `allowed` bytes."""
        need, wanted = estimate_memory(works, allowed), min(threads or allowed_cpus(), len(works[0].ranges))
        workers = workers_that_fit(need, max(wanted, 1), allowed)
        log.info(f"Memory: at most about {size_text(need.total(workers))} with --threads {workers}")
        return cls(works, workers, chunk)

    @contextmanager
    def fitted(
        self, out: Path | None, provenance: Mapping[str, Any], quiet: bool
    ) -> Iterator[Sequence[Mapping[int, GeneResult]]]:
        """Each work's results by gene. With `out`, each is read from `OUT.checkpoint` as it is asked for.

        The work goes on from what the same job left there. Write the output inside the block: the
        checkpoint is removed only once that has succeeded.
        """
        chunk, unit = self.chunk, "gene" if len(self.works) == 1 else "fit"
        about = {"command": provenance.get("command"), "chunk": [chunk.number, chunk.of] if chunk else None}
        with (
            checkpointing(out, identity(provenance) | about) if out else nullcontext(InMemory()) as checkpoint
        ):
            results = [FinishedGenes(checkpoint, number) for number in range(len(self.works))]
            done, total = sum(map(len, results)), sum(len(work.ranges) for work in self.works)
            if done:
                log.info(f"Resuming: {done:,} of {total:,} {unit}s are done")
            with progress_bar(total, unit, quiet, initial=done) as bar:
                for work, own in zip(self.works, results, strict=True):
                    self._finish(work, own, bar)
            yield results

    def _finish(self, work: Work, results: FinishedGenes, bar: Any) -> None:
        left = [each for each in work.ranges if each.gene not in results]
        tasks = split_into_tasks(left, work.costs(left), self.workers) if left else []
        with closing(stream_results(work, tasks, self.workers)) as finished:
            for result in finished:
                results[result.gene] = result
                bar.update()
