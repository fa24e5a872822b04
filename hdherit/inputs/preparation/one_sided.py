"""What TMM misses of the depth when many genes move in one direction, as the targets of a hotspot can.

TMM trims 30% of the genes at each end, so some of theirs stay in, and pass for depth. Every other gene then
seems to move the opposite way. If more than half of the genes follow a factor by one amount, that is depth.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from hdherit.arrays import Floats
from hdherit.inputs.preparation.counts import LEAST_GENES
from hdherit.inputs.preparation.hidden_factors import principal_components
from hdherit.inputs.preparation.majority import closest_half
from hdherit.inputs.preparation.scores import evenly

_FACTORS = 3
_ENOUGH_READS = 10  # in a typical sample. With fewer, a gene's ranks follow the depth through its zeros
_MOST_GENES, _FEWEST_SAMPLES = 500, 10


def missed_depths(panel: Floats, depths: Floats) -> Floats | None:
    """What the depths are to be multiplied by, if anything. The panel has counts per million."""
    genes = panel[np.mean(panel * depths / 1e6 >= _ENOUGH_READS, axis=1) > 0.5]
    if len(genes) < LEAST_GENES or len(depths) < _FEWEST_SAMPLES:
        return None
    genes, nothing = genes[evenly(len(genes), _MOST_GENES)], np.empty((len(depths), 0))
    with threadpool_limits(1):
        factors = principal_components(genes, list(range(len(genes))), nothing, _FACTORS)[1].T
    logs = np.log(genes + 0.5e6 / np.median(depths))
    logs, missed = np.nan_to_num(logs - np.nanmean(logs, axis=1, keepdims=True)), np.zeros(len(depths))
    for factor in factors:
        low, high = closest_half(logs @ factor / (factor @ factor))
        if low * high > 0:
            missed += (low + high) / 2 * factor
    # Few decimals, so that chunks from different machines merge.
    return np.exp(missed).round(4) if missed.any() else None
