"""A window from the products of its SNPs alone."""

from dataclasses import replace

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.model.design import GramDesign
from hdherit.model.factor import DEPENDENT
from hdherit.windows.options import Scale
from hdherit.windows.variants import LdGroups, Variants
from hdherit.windows.window import Window


def window_of_gram(
    gram: Floats,
    dimensions: int,
    variants: Variants | None = None,
    scale: Scale = "sample",
    positions: Integers | None = None,
) -> Window:
    """From X'X of standardized, adjusted SNPs: m times their LD, if the covariates explain none of them.

    Only the lower triangle is read. Without `variants`, the SNPs are numbered from 0 and have an SD of 1.
    """
    indices, ones = np.arange(len(gram)), np.ones(len(gram))
    if variants is None:
        places = np.zeros_like(indices) if positions is None else positions
        variants = Variants(indices, places, ones, ones, ones, indices, ones)
    firsts, signs = equal_rows(gram)
    rows, counts = np.unique(firsts, return_counts=True)
    copies = counts.astype(np.float64)
    merged = gram[np.ix_(rows, rows)] * np.sqrt(np.outer(copies, copies))
    design = GramDesign.of_gram(merged, copies, dimensions)
    groups = LdGroups(variants.indices[rows], copies, design.squared_norms, *np.zeros((2, len(rows))))
    return Window(replace(variants, group=variants.indices[firsts], sign=signs), groups, design, scale)


def equal_rows(gram: Floats, tolerance: float = DEPENDENT) -> tuple[Integers, Floats]:
    """For each SNP of a lower triangle, the first that equals it or its negative, and the sign."""
    squares, firsts, signs = gram.diagonal(), np.arange(len(gram)), np.ones(len(gram))
    # Equal SNPs have equal sums of squares, which leaves few pairs to look at.
    order = np.argsort(squares, kind="stable")
    breaks = np.flatnonzero(np.diff(squares[order]) > tolerance * squares[order[1:]]) + 1
    for alike in (np.sort(each) for each in np.split(order, breaks) if len(each) > 1):
        for place, first in enumerate(alike[:-1].tolist()):
            if firsts[first] == first:
                later = alike[place + 1 :]
                products = gram[later, first]
                equal = (np.abs(products) > (1 - tolerance) * squares[first]) & (firsts[later] == later)
                firsts[later[equal]], signs[later[equal]] = first, np.sign(products[equal])
    return firsts, signs
