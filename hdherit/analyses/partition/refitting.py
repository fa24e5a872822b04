"""Errors from fitting everything again without each part of the genome.

The usual jackknife takes one step from θ, and holds the first guess θ₀ and the scores' variance Σ fixed.
A reference panel's scores say so little about SNPs in LD that those two move the estimate as well.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from hdherit.analyses.partition.pooling import Pool, ShareRow
from hdherit.analyses.partition.shares import enrichment_of
from hdherit.arrays import Floats, Integers
from hdherit.inputs.snp_sets import SnpSets
from hdherit.results.jackknife import Estimate, jackknife_variance

_MOST_FITS = 20
# Each fit takes as long as pooling and a copy of the parts, and more genes leave less to the first guess.
MOST_GENES = 5000


def with_refitted_errors(
    rows: list[ShareRow], parts: pa.Table, blocks: Integers, sets: SnpSets
) -> list[ShareRow]:
    """Each error becomes the larger of the two."""
    groups = np.unique(blocks * _MOST_FITS // (blocks[-1] + 1), return_inverse=True)[1]
    whole, shifts = _values(rows), []
    for group in range(groups[-1] + 1):
        kept = groups != group
        pool = Pool(parts.filter(kept), np.unique(blocks[kept], return_inverse=True)[1], sets)
        # A set may have no enrichment without these genes.
        shifts.append(np.nan_to_num(_values(pool.partition(0.95)[0]) - whole))
    errors = np.sqrt(jackknife_variance(np.array(shifts)))
    return [_widened(row, *each) for row, each in zip(rows, errors.tolist(), strict=True)]


def _values(rows: list[ShareRow]) -> Floats:
    return np.array([[row.r2_share.value, np.log(row.enrichment.value)] for row in rows])


def _widened(row: ShareRow, of_share: float, of_log: float) -> ShareRow:
    share, enrichment = row.r2_share, row.enrichment
    if of_share > share.se > 0:
        # At most one end was cut at 0 or 1, unless the interval is all of that range already.
        half = max(share.high - share.value, share.value - share.low) * of_share / share.se
        share = Estimate(share.value, of_share, max(share.value - half, 0.0), min(share.value + half, 1.0))
    if of_log * enrichment.value > enrichment.se > 0:
        half = np.log(enrichment.high / enrichment.value) * of_log * enrichment.value / enrichment.se
        enrichment = enrichment_of(np.log(enrichment.value), of_log, half)
    return replace(row, r2_share=share, enrichment=enrichment)
