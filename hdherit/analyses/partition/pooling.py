"""From the parts of all genes to the table of shares, the mean and the prior's coefficients.

The usual jackknife takes one step from θ, and holds the first guess θ₀ and the scores' variance Σ fixed.
A panel's scores say so little about SNPs in LD that those two move the estimate too, so they are refitted.
"""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from hdherit.analyses.partition import shares
from hdherit.analyses.partition.moments import Locations, Moments
from hdherit.analyses.partition.samples import SampledSnps, flat
from hdherit.analyses.partition.shares import distance_rows, enrichment_of, frequency_rows
from hdherit.arrays import Booleans, Floats, Integers
from hdherit.estimators.learned.features import FREQUENCY
from hdherit.inputs.preparation.scores import evenly
from hdherit.inputs.snp_sets import SnpSets
from hdherit.results.jackknife import Estimate, jackknife_variance

# A set is not fitted if the smaller sets explain all but this share of its variance within windows.
_LEAST_UNEXPLAINED = 0.02
_MOST_FITS = 20
# Each fit takes as long as pooling, and a copy of the parts. So more genes than this are thinned for it.
_MOST_GENES = 5000


class RowStatus(StrEnum):
    OK = "ok"
    EMPTY = "empty"
    EVERYWHERE = "everywhere"
    REPEATED = "repeated"
    BASELINE = "baseline"
    TOO_FEW_GENES = "too_few_genes"


@dataclass(frozen=True)
class ShareRow:
    kind: str
    name: str
    snp_share: float
    status: RowStatus
    r2_share: Estimate = field(default_factory=Estimate)
    enrichment: Estimate = field(default_factory=Estimate)


class Pool:
    """`parts` has the genes in the order of their blocks, and `blocks` numbers those from 0."""

    def __init__(self, parts: pa.Table, blocks: Integers, sets: SnpSets) -> None:
        self._parts, self._blocks = parts, np.append(np.unique(blocks, return_index=True)[1], len(blocks))
        self._every_set = SampledSnps.of(parts, "window", csr_array(sets.members, dtype=np.float32))
        counts = flat(parts, "counts").reshape(parts.num_rows, -1).sum(axis=0, dtype=np.int64)
        snp_shares = (counts / counts[: len(distance_rows())].sum()).tolist()
        names = [("distance", name) for name in distance_rows()] + [
            ("frequency", n) for n in frequency_rows()
        ]
        set_statuses = self._set_statuses(snp_shares[len(names) :])
        statuses = [RowStatus.OK] * len(names) + set_statuses
        names += [("set", name) for name in sets.names]
        self.rows = [
            ShareRow(*name, share, status)
            for name, share, status in zip(names, snp_shares, statuses, strict=True)
        ]
        self._fitted = np.array([status is RowStatus.OK for status in set_statuses], dtype=bool)
        self._windows = replace(self._every_set, members=self._every_set.members[:, self._fitted])
        self._locations = Locations.of(parts, self._windows, self._windows.members)

    @cached_property
    def _guess(self) -> Floats:
        return self._locations.fit()

    def prior(self, used: Booleans | None = None) -> Floats:
        """θ from these genes, with 0 for a set that is not fitted."""
        coefficients = np.zeros(FREQUENCY.stop + len(self._fitted))
        found = self._guess if used is None else self._locations.fit(used, self._guess)
        coefficients[np.append([True] * FREQUENCY.stop, self._fitted)] = found
        return coefficients

    def partition(self, level: float) -> tuple[list[ShareRow], list[Estimate]]:
        """The rows with their estimates, and the mean r² of the variance left and of the total."""
        moments = Moments.of(self._parts, self._windows, self._fitted, self._blocks)
        errors, for_means = (shares.Errors(each, level) for each in moments.solve(self._guess))
        r2_shares = shares.r2_shares(self._parts, moments, self._every_set, errors)
        enrichments = iter(shares.enrichments(self._windows, errors))
        rows = []
        for row, share in zip(self.rows, r2_shares, strict=True):
            enrichment = next(enrichments) if row.status is RowStatus.OK else Estimate()
            share = replace(share, low=max(share.low, 0.0), high=min(share.high, 1.0))
            rows.append(replace(row, r2_share=share, enrichment=enrichment))
        return rows, shares.means(self._parts, moments, for_means)

    def _set_statuses(self, snp_shares: list[float]) -> list[RowStatus]:
        """From the smallest set up, so that of states that tile the genome the largest is the baseline."""
        variance = self._variance_within_windows()
        left, statuses = variance.copy(), [RowStatus.OK] * len(snp_shares)
        earlier: list[int] = []
        for each in np.argsort(snp_shares, kind="stable").tolist():
            own = variance[each, each]
            differences = own + variance.diagonal()[earlier] - 2 * variance[each, earlier]
            if snp_shares[each] == 0:
                statuses[each] = RowStatus.EMPTY
            elif own < 1e-9 and snp_shares[each] > 0.5:
                statuses[each] = RowStatus.EVERYWHERE
            elif (differences < _LEAST_UNEXPLAINED * own).any():
                statuses[each] = RowStatus.REPEATED
            elif left[each, each] < _LEAST_UNEXPLAINED * own:
                statuses[each] = RowStatus.BASELINE
            elif own > 0:
                left -= np.outer(left[each], left[each]) / left[each, each]
            earlier.append(each)
        return statuses

    def _variance_within_windows(self) -> Floats:
        """Sets × sets: the covariance of membership among a window's SNPs, averaged over all SNPs."""
        windows, weights = self._every_set, self._every_set.weights.astype(np.float64)
        members, means = windows.members.astype(np.float64), windows.means(weights)[:, FREQUENCY.stop :]
        by_pattern = np.bincount(windows.patterns, weights, members.shape[0])
        together = (members.T @ members.multiply(by_pattern[:, None])).toarray()
        return np.asarray((together - (means.T * windows.totals(weights)) @ means) / weights.sum())


def with_refitted_errors(
    rows: list[ShareRow], parts: pa.Table, blocks: Integers, sets: SnpSets
) -> list[ShareRow]:
    """Each error becomes the larger of the two. From thinned genes, it grows in the ratio that they show."""

    def fitted(genes: Integers) -> list[ShareRow]:
        kept = np.isin(np.arange(len(parts)), genes)
        own_blocks = np.unique(blocks[kept], return_inverse=True)[1]
        return Pool(parts.filter(kept), own_blocks, sets).partition(0.95)[0]

    genes = evenly(len(parts), _MOST_GENES)
    whole = rows if len(genes) == len(parts) else fitted(genes)
    groups = blocks[genes] * _MOST_FITS // (blocks[-1] + 1)
    # A set may have no enrichment without some genes.
    shifts = [
        np.nan_to_num(_values(fitted(genes[groups != each])) - _values(whole)) for each in np.unique(groups)
    ]
    usual = np.array([[row.r2_share.se, row.enrichment.se / row.enrichment.value] for row in whole])
    ratios = np.sqrt(jackknife_variance(np.array(shifts))) / np.where(usual > 0, usual, np.inf)
    return [_widened(row, *each) for row, each in zip(rows, ratios.tolist(), strict=True)]


def _values(rows: list[ShareRow]) -> Floats:
    return np.array([[row.r2_share.value, np.log(row.enrichment.value)] for row in rows])


def _widened(row: ShareRow, of_share: float, of_log: float) -> ShareRow:
    share, enrichment = row.r2_share, row.enrichment
    if of_share > 1:
        # At most one end was cut at 0 or 1, unless the interval is all of that range already.
        half = max(share.high - share.value, share.value - share.low) * of_share
        share = Estimate(
            share.value, share.se * of_share, max(share.value - half, 0.0), min(share.value + half, 1.0)
        )
    if of_log > 1 and enrichment.se > 0:
        se, half = enrichment.se / enrichment.value, np.log(enrichment.high / enrichment.value)
        enrichment = enrichment_of(np.log(enrichment.value), se * of_log, half * of_log)
    return replace(row, r2_share=share, enrichment=enrichment)
