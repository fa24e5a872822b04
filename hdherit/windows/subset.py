"""A window with only some of its variants."""

from dataclasses import replace

import numpy as np

from hdherit.arrays import Integers
from hdherit.windows.variants import Variants
from hdherit.windows.window import Window


def variants_at(variants: Variants, places: Integers) -> Variants:
    return Variants(*(array[places] for array in vars(variants).values()))


def with_variants(window: Window, places: Integers) -> Window:
    """Those at these increasing places. It has no samples."""
    if len(places) == len(window.variants):
        return replace(window, by_sample=None)
    design, variants = window.design, variants_at(window.variants, places)
    rows, counts = np.unique(window.rows[places], return_counts=True)
    design = design.only(rows, copies := counts.astype(np.float64))
    groups = type(window.groups)(*(array[rows] for array in vars(window.groups).values()))
    return Window(
        variants, replace(groups, copies=copies, squared_norms=design.squared_norms), design, window.scale
    )
