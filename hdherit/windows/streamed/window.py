"""A gene's window from stored genotypes: filtered, merged, scaled and adjusted, all in SNP space.

It can still tell of its samples. Each such answer is one pass over the stored genotypes.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import blas

from hdherit.arrays import Booleans, Floats, Integers, Singles
from hdherit.model.adjustment import Adjustment, covariate_basis
from hdherit.model.design import Design, GramDesign
from hdherit.model.filters import outcomes_of
from hdherit.model.mixing import Mixed, Mixing
from hdherit.model.perfect_ld import first_alike, probes
from hdherit.windows.imputation import regressions
from hdherit.windows.plan import WindowOptions
from hdherit.windows.prepare import Dosages, divisors_of, shapes_from_moments
from hdherit.windows.streamed import products
from hdherit.windows.streamed.calls import Block, Calls, as_dosage_codes
from hdherit.windows.variants import LdGroups, Variants
from hdherit.windows.window import BySample, Window, build_window

_PROXIES = 6
# Centring in SNP space costs a rare variant two of its sixteen digits.
_DOUBLE_ROUNDING = 1e-11

SharedGramOf = Callable[[Calls, Floats, Booleans], Singles | None]


def most_streamed(n_samples: int, folds: Integers | None, hard_calls: bool) -> float:
    """With more SNPs, the samples' Gram matrix is the cheaper one.

    Its folds cost more than the SNPs' do. Hard calls are quicker to multiply, and often repeat each other.
    """
    return (1.5 + 0.5 * (folds is not None) + 0.5 * hard_calls) * n_samples


def with_proxies(window: Window, calls: Calls) -> Calls:
    filler = _Filler(window, calls)
    return Calls([filler.filled(*part) for part in calls.parts], calls.indices)


class _Filler:
    def __init__(self, window: Window, calls: Calls) -> None:
        self._window = window
        self._homes = [(block, row) for block, rows, _ in calls.parts for row in rows.tolist()]
        self._called = np.ones(len(calls))
        for place, gaps, _ in calls.gaps():
            self._called[place] -= len(gaps) / self._homes[place][0].codes.shape[1]
        self._lengths = np.sqrt(np.maximum(window.design.squared_norms, np.finfo(float).tiny))

    def filled(self, block: Block, rows: Integers, places: slice) -> Block:
        codes = block.codes[rows]
        for own, row, place in zip(codes, rows.tolist(), range(places.start, places.stop), strict=True):
            if len(gaps := block.gaps_of(row)):
                own[gaps] = as_dosage_codes(self._predicted(place, gaps))
        return Block(block.indices[rows], codes, None)

    def _predicted(self, place: int, gaps: Integers) -> Floats:
        """Each gap's regression on the best proxy that is called in that sample."""
        values, left = np.full(len(gaps), self._window.variants.mean[place]), np.arange(len(gaps))
        # Gaps lower a correlation by the root of the share that is called.
        closeness = self._absolute_correlations(place) / np.sqrt(self._called)
        closeness[place] = 0
        nearest = np.argpartition(-closeness, min(_PROXIES, len(closeness) - 1))[:_PROXIES]
        own, own_called = self._dosages(place)
        for proxy in nearest[np.argsort(-closeness[nearest])].tolist():
            other, called = self._dosages(proxy)
            intercept, slope, r2 = regressions(own[None], other[None], (own_called & called)[None])
            known = called[gaps[left]] & (r2 > 0)
            values[left[known]] = intercept + slope * other[gaps[left[known]]]
            if not len(left := left[~known]):
                break
        return values

    def _dosages(self, place: int) -> tuple[Floats, Booleans]:
        """In all the study's samples, and which of them are called."""
        block, row = self._homes[place]
        called = np.ones(block.codes.shape[1], dtype=bool)
        called[block.gaps_of(row)] = False
        return block.codes[row] * block.step, called

    def _absolute_correlations(self, place: int) -> Floats:
        window, row = self._window, self._window.rows[place]
        products = np.concatenate([window.design.gram[row, :row], window.design.gram[row:, row]])
        return np.asarray(np.abs(products / (self._lengths * self._lengths[row]))[window.rows])


@dataclass(frozen=True)
class StreamedSamples(BySample):
    """X is the design's rows before they are adjusted: scaled, counted from their centres, and mixed.

    Vectors by sample are over the gene's own samples.
    """

    adjustment: Adjustment
    present: Booleans  # which of the study's samples the gene has
    variants: Calls
    rows: Calls  # one variant for each row of the design
    centres: Floats
    factors: Floats  # what scales each row
    covariates: Floats  # samples × rank: orthonormal, with the intercept; never mixed
    basis: Floats  # the same for the mixed covariates
    loadings: Floats  # X' basis
    folds: Integers | None = None  # of the study's samples, where they may be cross-validated
    mixing: Mixing | None = None
    fold_grams: dict[bytes, Singles] = field(default_factory=dict)  # by members; neither scaled nor mixed

    @property
    def rounding(self) -> float:
        """The relative error of the Gram matrix."""
        return _DOUBLE_ROUNDING if self.rows.are_whole and self.mixing is None else products.SINGLE_ROUNDING

    def mixed(self, by_sample: Floats) -> Floats:
        return by_sample if self.mixing is None else self.mixing.apply(by_sample)

    def times(self, vectors: Floats) -> Floats:
        """X'v, rows × k, for k × samples."""
        spread = np.zeros((len(self.present), len(vectors)))
        spread[self.present] = self.mixed(vectors).T
        counted = self.rows.times(spread) - np.outer(self.centres, spread.sum(axis=0))
        return np.asarray(counted * self.factors[:, None])

    def combine(self, weights: Floats) -> Floats:
        """The weighted sums of the rows before any mixing, k × samples, for k × rows."""
        weights = weights * self.factors
        sums = self.rows.combine(weights, len(self.present))[:, self.present]
        return np.asarray(sums - (weights @ self.centres)[:, None])

    def products(self, design: Design, response: Floats) -> Floats:
        return self.times(self.mixed(self.adjustment.residuals(response))[None])[:, 0]

    def fitted(self, design: Design, weights: Floats, unweighted: Design) -> Floats:
        own = unweighted.squared_norms
        weights = weights * np.sqrt(design.squared_norms / np.where(own > 0, own, np.inf))
        return self.adjustment.apply(self.combine(weights[None])[0])

    def at(self, design: Design, rows: list[int]) -> Floats:
        increasing, order = np.unique(rows, return_inverse=True)
        return self.rows.only(increasing).gather(np.flatnonzero(self.present), np.float64)[order]

    def whole_gram(self) -> Singles:
        """The rows' products, neither scaled nor mixed. Folds cost nothing more, so theirs are kept."""
        if self.folds is None:
            return self._counted(np.ones(len(self.basis), dtype=bool))
        whole, labels = np.zeros((len(self.rows), len(self.rows)), np.float32), self.folds[self.present]
        for members in (labels == fold for fold in np.unique(labels)):
            self.fold_grams[members.tobytes()] = own = self._counted(members)
            whole += own
        return whole

    def gram_of(self, members: Booleans) -> Singles:
        """The rows' products over these samples alone, mixed but not scaled."""
        is_mixed = members & (self.mixing is not None and self.mixing.changes)
        if (counted := self.fold_grams.pop(members.tobytes(), None)) is None:
            counted = self._counted(members & ~is_mixed)
        elif is_mixed.any():
            counted -= self._counted(is_mixed)
        if self.mixing is not None:
            self._add_mixed(counted, self.mixing, np.flatnonzero(is_mixed))
        return counted

    def _counted(self, members: Booleans) -> Singles:
        return products.gram(self.rows, self.centres, np.flatnonzero(self.present)[members])

    def _add_mixed(self, counted: Singles, mixing: Mixing, members: Integers) -> None:
        for start in range(0, len(members), products.SAMPLES_AT_A_TIME):
            sources, weights = mixing.rows(members[start : start + products.SAMPLES_AT_A_TIME])
            values = self.rows.gather(np.flatnonzero(self.present)[sources], np.float32)
            values -= self.centres[:, None].astype(np.float32)
            blas.ssyrk(1.0, (weights.astype(np.float32) @ values.T).T, 1.0, counted.T, overwrite_c=True)

    def centred(self) -> Floats:
        values = self.variants.gather(np.flatnonzero(self.present), np.float64)
        values -= values.mean(axis=1, keepdims=True)
        return values

    def calls(self, window: Window, places: Integers) -> Floats:
        return self.at(window.design, window.rows[places].tolist())

    def with_gaps_filled(self, window: Window) -> Window:
        if not any(
            block.gaps is not None and block.gaps[rows].any() for block, rows, _ in self.variants.parts
        ):
            return window
        self.fold_grams.clear()  # the folds are fitted with the gaps filled
        filled = streamed_window(
            with_proxies(window, self.variants),
            window.variants.positions,
            self.present,
            self.covariates[:, 1:],
            self.adjustment,
            WindowOptions(maf=0, geno=1, scale=window.scale),
            folds=self.folds,
        )
        return filled if self.mixing is None else mixed_window(filled, self.mixing, self.adjustment)


def scaled(counted: Singles, factors: Floats) -> Floats:
    """In double precision and Fortran's order, which LAPACK then need not copy."""
    gram = np.zeros(counted.shape, order="F")
    for start in range(0, len(gram), 128):
        band = slice(start, start + 128)
        gram[start:, band] = counted[start:, band] * factors[band]
        gram[start:, band] *= factors[start:, None]
    return gram


def add_outer(gram: Floats, sign: float, columns: Floats) -> Floats:
    """gram + sign · CC', in place."""
    if not columns.size:
        return gram
    return np.asarray(blas.dsyrk(sign, columns, 1.0, gram, lower=True, overwrite_c=True))


def design_of(gram: Floats, samples: StreamedSamples, copies: Floats) -> Design:
    """From X'X, which it overwrites as it takes the covariates out."""
    gram = add_outer(gram, -1.0, samples.loadings)
    np.fill_diagonal(gram, np.maximum(gram.diagonal(), 0))
    return GramDesign.of_gram(gram, copies, samples.adjustment.dimensions, samples.rounding)


def mixed_window(window: Window, mixing: Mixing, adjustment: Adjustment | None = None) -> Window:
    """A streamed window with its samples mixed, as families need. Only their rows are multiplied again.

    Give the mixed `adjustment` if there already is one, since another would have other coordinates.
    """
    plain = window.by_sample
    assert isinstance(plain, StreamedSamples)
    assert plain.mixing is None
    mixed = Mixed.of(mixing, plain.covariates)
    samples = replace(plain, adjustment=adjustment or mixed, basis=mixed.basis, mixing=mixing)
    samples = replace(samples, loadings=samples.times(samples.basis.T))
    change = samples.gram_of(mixing.changes)
    change -= plain.gram_of(mixing.changes)
    gram = scaled(change, plain.factors)
    del change
    gram += window.design.gram
    design = design_of(add_outer(gram, 1.0, plain.loadings), samples, window.design.copies)
    groups = replace(window.groups, squared_norms=design.squared_norms)
    return replace(window, groups=groups, design=design, by_sample=samples)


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
    if not 0 < len(kept) <= most_streamed(n_samples, folds, calls.are_whole):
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
    return build_window(Dosages(values, 0, positions), adjustment, options).renumbered(calls.indices)
