"""Runs of neighbouring genes of about equal cost: chunks for a cluster, and tasks for workers."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.windows.plan import GeneRange

log = logging.getLogger(__name__)

# Rough seconds on one core. Only their ratios matter.
_PER_GENE = 1.2e-3
_PER_CUBED_ORDER = 1e-10
_PER_PRODUCT = 5e-11
_PER_GENOTYPE = 1e-9


@dataclass(frozen=True)
class Chunk:
    number: int
    of: int

    @classmethod
    def parse(cls, text: str) -> "Chunk":
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"--chunk is J/K, part J of K with J from 1 to K, such as 3/20, not '{text}'.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        """As in the names of files."""
        return f"{self.number}-of-{self.of}"

    def select(self, ranges: Sequence[GeneRange], costs: Floats) -> list[GeneRange]:
        middles = (np.cumsum(costs) - costs / 2) / max(costs.sum(), _PER_GENE)
        chosen = list(compress(ranges, np.floor(middles * self.of) == self.number - 1))
        log.info(f"Chunk {self.number} of {self.of} has {len(chosen):,} of the {len(ranges):,} genes")
        return chosen


def estimate_costs(ranges: Sequence[GeneRange], n_samples: int, own_window: Sequence[bool]) -> Floats:
    """Seconds for each gene in turn. `own_window` marks the genes that cannot share the sliding window."""
    costs = np.full(len(ranges), _PER_GENE)
    for place, each in enumerate(ranges):
        order = min(each.n_variants, n_samples)
        entering = each.n_variants if own_window[each.gene] else each.stop - each.unseen
        costs[place] += _PER_GENOTYPE * n_samples * (each.n_variants + 10 * entering)
        costs[place] += _PER_PRODUCT * n_samples * order * entering
        if own_window[each.gene] or place == 0 or ranges[place - 1].variants != each.variants:
            costs[place] += _PER_CUBED_ORDER * order**3
    return costs


def split_into_tasks(ranges: Sequence[GeneRange], costs: Floats, workers: int) -> list[list[GeneRange]]:
    """Long runs first, since each starts its window again; then shorter, so that workers end together."""
    if workers == 1:
        return [list(ranges)]
    tasks: list[list[GeneRange]] = []
    left = float(costs.sum())
    shortest = left / (40 * workers)
    room = 0.0
    for each, cost in zip(ranges, costs.tolist(), strict=True):
        if room <= 0:
            tasks.append([])
            room = max(left / (2 * workers), shortest)
        tasks[-1].append(each)
        room -= cost
        left -= cost
    return tasks
