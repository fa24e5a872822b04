"""For fine-mapping, missing calls are filled in from SNPs in LD.

The mean will do for r², but not for telling SNPs apart: it adds noise of its own to each SNP of a block,
and the one whose gaps fell best then seems to be the cause.
"""

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers

# A SNP's proxies are the most correlated among so many variants on each side.
_PROXIES, _REACH = 6, 500
_AT_A_TIME = 256
_FEWEST_SHARED = 10


def from_proxies(centred: Floats, gaps: Booleans) -> Floats:
    """Variants × samples. Each gap takes its regression on the best proxy that is called in that sample."""
    filled = centred.copy()
    units = (centred / np.linalg.norm(centred, axis=1, keepdims=True)).astype(np.float32)
    # Gaps lower a correlation by the root of the share that is called.
    units /= np.sqrt(1 - gaps.mean(axis=1, keepdims=True), dtype=np.float32)
    for first in range(0, len(centred), _AT_A_TIME):
        rows = first + np.flatnonzero(gaps[first : first + _AT_A_TIME].any(axis=1))
        if not len(rows):
            continue
        own, own_gaps = centred[rows], gaps[rows]
        places, samples = own_gaps.nonzero()
        best = np.zeros(len(places))
        for proxies in _proxies(units, rows).T:
            other, other_gaps = centred[proxies], gaps[proxies]
            intercept, slope, r2 = regressions(own, other, ~(own_gaps | other_gaps))
            better = (r2[places] > best) & ~other_gaps[places, samples]
            at, sample = places[better], samples[better]
            filled[rows[at], sample] = intercept[at] + slope[at] * other[at, sample]
            best[better] = r2[at]
    return filled


def _proxies(units: Floats, rows: Integers) -> Integers:
    """Rows × proxies. In a small window a SNP is among its own, where it fills nothing."""
    start = max(int(rows[0]) - _REACH, 0)
    closeness = np.abs(units[rows] @ units[start : rows[-1] + _REACH + 1].T)
    count = min(_PROXIES + 1, closeness.shape[1])
    return np.asarray(start + np.argpartition(-closeness, count - 1, axis=1)[:, :count])


def regressions(y: Floats, x: Floats, shared: Booleans) -> tuple[Floats, Floats, Floats]:
    """For each row, over the shared samples: intercept, slope and r², which is 0 if it cannot be told."""
    y, x, counts = y * shared, x * shared, np.maximum(shared.sum(axis=1), 1)
    mean_y, mean_x = y.sum(axis=1) / counts, x.sum(axis=1) / counts
    xx, xy, yy = (np.einsum("ij,ij->i", a, b) / counts for a, b in ((x, x), (x, y), (y, y)))
    covariance, variance_x, variance_y = xy - mean_x * mean_y, xx - mean_x**2, yy - mean_y**2
    varies = (counts >= _FEWEST_SHARED) & (variance_x > 1e-9 * xx) & (variance_y > 1e-9 * yy)
    slope = covariance / np.where(varies, variance_x, np.inf)
    return mean_y - slope * mean_x, slope, slope * covariance / np.where(varies, variance_y, np.inf)
