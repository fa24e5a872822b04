"""The rows for distance and frequency in the table of shares."""

from functools import cache
from itertools import pairwise

import numpy as np

from hdherit.arrays import Floats
from hdherit.estimators.learned.features import FREQUENCY_EDGES, N_FREQUENCIES, SIDES, site_descriptions

_KILOBASES = (0, 10, 30, 100, 300)


@cache
def distance_rows() -> dict[str, Floats]:
    """By name, in order along the gene's strand: 1 at each site that the row holds."""
    sides, beyond = site_descriptions()
    ranges = [(f"{low}-{high} kb", low, high) for low, high in pairwise(_KILOBASES)]
    ranges.append((f"over {_KILOBASES[-1]} kb", _KILOBASES[-1], 10**9))
    rows = {}
    for side, name in enumerate(SIDES):
        if name == "inside":
            rows["inside the gene"] = 1.0 * (sides == side)
            continue
        for label, low, high in ranges[:: -1 if name == "upstream" else 1]:
            rows[f"{label} {name}"] = 1.0 * (sides == side) * (1000 * low <= beyond) * (beyond < 1000 * high)
    return rows


def frequency_rows() -> list[str]:
    return [f"MAF {100 * low:g}-{100 * high:g}%" for low, high in pairwise([0, *FREQUENCY_EDGES, 0.5])]


@cache
def place_rows() -> Floats:
    """Places × the rows for distance and then for frequency."""
    sites = np.column_stack(list(distance_rows().values()))
    return np.hstack(
        [np.repeat(sites, N_FREQUENCIES, axis=0), np.tile(np.eye(N_FREQUENCIES), (len(sites), 1))]
    )
