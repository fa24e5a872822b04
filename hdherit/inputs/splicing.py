"""LeafCutter's tables of reads: cells such as 3/10, or the numerators alone, and each intron's share of them.

A share from few reads is coarser and more often 0 than one from many. An eQTL changes the number of reads,
and so would pass for a splicing QTL. Each count is therefore given its quantile among the counts that its
own total could have given (a randomized quantile residual; Dunn and Smyth 1996), under a beta-binomial
distribution. That quantile is uniform whatever the total. The samples then take the observed shares in the
order of their quantiles, which changes nothing where all totals are equal, and little where they are large.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import betainc, betaln

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.annotation.spans import Span
from hdherit.inputs.tables import cells
from hdherit.inputs.tables.text import examples, quoted
from hdherit.seeding import labelled_rng

# Older versions give no strand, or NA. GTEx adds the gene. R turns the colons of a heading into points.
_INTRON = re.compile(r"(\S+?)[:._](\d{1,15})[:._](\d{1,15})[:._](clu_\d+(?:_([-+?.]|NA))?)(?:[:._]\S*)?")
_STRANDS = {"+": 1, "-": -1}
# Up to this count the distribution is summed. Beyond, a beta distribution with its moments is as good.
_SUMMED = 30
_OVERDISPERSION_RANGE = (1e-6, 1 - 1e-6)


# What LeafCutter's IDs say: chr1:14829:14970:clu_3_- is an intron, and its cluster with the strand.
@dataclass(frozen=True)
class Introns:
    spans: list[Span]
    clusters: list[str]  # as LeafCutter names them in its own results: chr1:clu_3_-
    members: dict[str, list[int]]  # of each cluster; one row for an intron that is listed under two genes

    @classmethod
    def named(cls, ids: Sequence[str], path: Path) -> "Introns | None":
        """None unless the IDs are introns'."""
        matches = [_INTRON.fullmatch(name) if "clu_" in name else None for name in ids]
        if others := [name for name, match in zip(ids, matches, strict=True) if not match]:
            if 2 * len(others) > len(ids):
                return None
            raise InputError(
                f"{path} has LeafCutter's introns, but also {examples(others)}. Delete those rows, or write "
                "their IDs as chr1:14829:14970:clu_3_-."
            )
        spans, clusters = [], []
        members: dict[str, dict[Span, int]] = defaultdict(dict)
        for row, match in enumerate(filter(None, matches)):
            chrom, start, end, cluster, strand = match.groups()
            spans.append(Span(chrom, int(start) + 1, int(end), _STRANDS.get(strand, 0)))
            clusters.append(f"{chrom}:{cluster}")
            members[clusters[-1]].setdefault(spans[-1], row)
        return cls(spans, clusters, {name: list(rows.values()) for name, rows in members.items()})

    def cluster_spans(self, given: Sequence[Span | None]) -> list[Span | None]:
        """Each intron takes its whole cluster's span, unless its row places it elsewhere, as at a TSS."""
        whole = {}
        for name, rows in self.members.items():
            _, starts, ends, _ = zip(*(self.spans[row] for row in rows), strict=True)
            whole[name] = self.spans[rows[0]]._replace(start=min(starts), end=max(ends))
        return [
            placed if placed and placed[1:3] != own[1:3] else whole[cluster]
            for placed, own, cluster in zip(given or self.spans, self.spans, self.clusters, strict=True)
        ]


def depth_free_shares(reads: Floats, totals: Floats, intron: str) -> Floats:
    """By sample; NaN where the cluster has no reads."""
    shares, seen = np.full(len(reads), np.nan), (totals > 0) & ~np.isnan(reads)
    reads, totals = reads[seen], totals[seen]
    observed = reads / totals
    if len(observed) and observed.min() < observed.max() and totals.min() < totals.max():
        within = labelled_rng(0, intron).random(len(seen))[seen]
        order = np.lexsort((observed, _quantiles(reads, totals, within)))
        observed[order] = np.sort(observed)
    shares[seen] = observed
    return shares


def _quantiles(reads: Floats, totals: Floats, within: Floats) -> Floats:
    """P(X < reads) + within · P(X = reads)."""
    mean, overdispersion = _fit(reads / totals, totals)
    a, b = np.array([mean, 1 - mean]) * (1 / overdispersion - 1)
    quantiles, others = np.empty(len(reads)), totals - reads
    low = reads <= np.minimum(others, _SUMMED)
    high = ~low & (others <= _SUMMED)
    quantiles[low] = _summed(reads[low], totals[low], within[low], a, b)
    quantiles[high] = 1 - _summed(others[high], totals[high], 1 - within[high], b, a)
    rest = ~(low | high)
    size = 1 / _relative_variances(totals[rest], overdispersion) - 1
    quantiles[rest] = betainc(mean * size, (1 - mean) * size, (reads + within - 0.5)[rest] / totals[rest])
    return quantiles


def _relative_variances(totals: Floats, overdispersion: float) -> Floats:
    """The variance of a share, over mean · (1 − mean)."""
    return overdispersion + (1 - overdispersion) / totals


def _fit(shares: Floats, totals: Floats) -> tuple[float, float]:
    """The mean share and the correlation ρ between a sample's reads, by weighted moments."""
    overdispersion, sampling = 0.01, 1 / totals
    for _ in range(5):
        weights = 1 / _relative_variances(totals, overdispersion)
        mean = float(weights @ shares / weights.sum())
        # Each of these has the expectation ρ(1 − 1/total).
        excess = (shares - mean) ** 2 / (mean * (1 - mean)) - sampling
        slopes = weights**2 * (1 - sampling)
        overdispersion = float(np.clip(slopes @ excess / (slopes @ (1 - sampling)), *_OVERDISPERSION_RANGE))
    return mean, overdispersion


def _summed(reads: Floats, totals: Floats, within: Floats, a: float, b: float) -> Floats:
    k = np.arange(reads.max(initial=0) + 1)[:, None]
    left = np.maximum(totals - k[:-1], 1)
    steps = left * (k[:-1] + a) / (k[1:] * (left - 1 + b))  # P(X = k + 1) / P(X = k)
    logs = np.cumsum(np.vstack([betaln(a, b + totals) - betaln(a, b), np.log(steps)]), axis=0)
    return np.asarray((np.exp(np.minimum(logs, 0)) * np.clip(reads + within - k, 0, 1)).sum(axis=0))


def are_ratios(first_cells: Sequence[str]) -> bool:
    return any(map(cells.RATIO.fullmatch, first_cells))


def are_numerators(first_cells: Sequence[str]) -> bool:
    """Shares and normalized values have fractions."""
    return not any(map(cells.is_fraction, first_cells))


def with_totals(
    introns: Introns, rows: Sequence[int], read: Callable[[Sequence[int]], Floats]
) -> tuple[Floats, Callable[[int], Floats]]:
    """These rows' reads, and the totals for each place among them, over all of the cluster's introns."""
    clusters = [introns.clusters[row] for row in rows]
    others = sorted({row for name in set(clusters) for row in introns.members[name]}.difference(rows))
    reads = read([*rows, *others])
    place = {row: place for place, row in enumerate([*rows, *others])}
    totals = {
        name: reads[[place[row] for row in introns.members[name]]].sum(axis=0) for name in set(clusters)
    }
    return reads[: len(rows)].copy() if others else reads, lambda place: totals[clusters[place]]


def to_shares(reads: Floats, totals: Floats, intron: str, place: str) -> Floats:
    if len(wrong := np.flatnonzero((reads < 0) | (reads > totals) | (reads % 1 > 0))):
        raise InputError(
            f"{place} {quoted(intron)} has {reads[wrong[0]]:g} of its cluster's {totals[wrong[0]]:g} reads, "
            "which is no count. Give the table as LeafCutter wrote it, or name a gap's code with --missing."
        )
    return depth_free_shares(reads, totals, intron)
