"""A gene's window from stored genotypes: filtered, merged, scaled and adjusted, all in SNP space."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.model.adjustment import Adjustment, covariate_basis
from hdherit.model.filters import outcomes_of
from hdherit.windows.options import WindowOptions
from hdherit.windows.perfect_ld import first_alike, probes
from hdherit.windows.prepare import Dosages, divisors_of, shapes_from_moments
from hdherit.windows.streamed import products
from hdherit.windows.streamed.calls import Calls
from hdherit.windows.streamed.samples import StreamedSamples, design_of, scaled
from hdherit.windows.variants import LdGroups, Variants
from hdherit.windows.window import Window, build_window

# With more SNPs than this for each sample, the samples' Gram matrix is the cheaper one.
MOST_SNPS_A_SAMPLE = 1.5

SharedGramOf = Callable[[Calls, Floats, Booleans], products.Singles | None]


def streamed_window(
    calls: Calls,
    positions: Integers,
    present: Booleans,
    covariates: Floats,
    adjustment: Adjustment,
    options: WindowOptions,
    shared_gram: SharedGramOf | None = None,
    folds: Integers | None = None,
) -> Window:
    """`positions` are those of `calls`. The covariates and their adjustment are for the samples present.

    With the `folds` of the study's samples, the Gram matrix is summed from theirs, which are kept.
    """
    n_samples = len(covariates)
    sums = calls.power_sums(present.astype(np.float64))
    kept = np.flatnonzero(_outcomes(calls, sums, present, options) == 0)
    calls, positions, moments = calls.only(kept), positions[kept], sums[:, kept] / max(n_samples, 1)
    if not 0 < len(kept) <= MOST_SNPS_A_SAMPLE * n_samples:
        return _dense_window(calls, positions, present, adjustment, options)
    mean, variance = moments[0], moments[1] - moments[0] ** 2
    sd = np.sqrt(variance * n_samples / (n_samples - 1))
    divisors = divisors_of(mean, sd, options.scale)

    basis = covariate_basis(covariates)
    vectors = np.zeros((len(present), basis.shape[1] + 2))
    vectors[present] = np.column_stack([basis, probes(n_samples) - probes(n_samples).mean(axis=0)])
    found = calls.times(vectors)
    firsts, signs = first_alike(found[:, -2:].T / divisors, np.zeros(len(kept), dtype=np.int64))
    distinct, sizes = np.unique(firsts, return_counts=True)
    rows, copies = calls.only(distinct), sizes.astype(np.float64)
    centres, factors = products.centres_of(rows, mean[distinct]), np.sqrt(copies) / divisors[distinct]
    loadings = (found[distinct, :-2] - np.outer(centres, basis.sum(axis=0))) * factors[:, None]

    samples = StreamedSamples(
        adjustment, present, calls, rows, centres, factors, basis, basis, loadings, folds
    )
    counted = shared_gram(rows, centres, present) if shared_gram else None
    gram = scaled(samples.whole_gram() if counted is None else counted, factors)
    del counted
    design = design_of(gram, samples, copies)
    variants = Variants(calls.indices, positions, mean, sd, divisors, calls.indices[firsts], signs)
    groups = LdGroups(rows.indices, copies, design.squared_norms, *shapes_from_moments(moments[:, distinct]))
    return Window(variants, groups, design, options.scale, samples)


def _outcomes(calls: Calls, sums: Floats, present: Booleans, options: WindowOptions) -> Integers:
    """Of the filters, which look at the calls that are there."""
    n_samples = int(np.count_nonzero(present))
    called, totals, squares = np.full(len(calls), n_samples), sums[0].copy(), sums[1].copy()
    for place, samples, value in calls.gaps():
        count = np.count_nonzero(present[samples])
        called[place] -= count
        totals[place] -= count * value
        squares[place] -= count * value**2
    mean = totals / np.maximum(called, 1)
    squares -= totals * mean
    sd = np.sqrt(np.where(squares > 1e-12 * totals, squares, 0) / max(n_samples - 1, 1))
    return outcomes_of(mean, sd, called, n_samples, options.maf, options.geno, options.least_carriers)


def _dense_window(
    calls: Calls, positions: Integers, present: Booleans, adjustment: Adjustment, options: WindowOptions
) -> Window:
    values, columns = calls.gather(np.flatnonzero(present), np.float64), np.cumsum(present) - 1
    for place, samples, _ in calls.gaps():
        values[place, columns[samples[present[samples]]]] = np.nan
    window = build_window(Dosages(values, 0, positions), adjustment, options)
    variants, groups = window.variants.renumbered(calls.indices), window.groups.renumbered(calls.indices)
    return replace(window, variants=variants, groups=groups)
