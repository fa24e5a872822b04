"""What a streamed window can tell of its samples. Each answer is one pass over the stored genotypes."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import blas

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.model.adjustment import Adjustment
from hdherit.model.design import Design
from hdherit.model.mixing import Mixed, Mixing
from hdherit.windows.streamed import products
from hdherit.windows.streamed.calls import Calls
from hdherit.windows.streamed.products import Singles
from hdherit.windows.window import BySample, Window

# Centring in SNP space costs a rare variant two of its sixteen digits.
_DOUBLE_ROUNDING = 1e-11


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

    def gaps(self) -> Booleans:
        gaps = np.zeros((len(self.variants), len(self.present)), dtype=bool)
        for place, samples, _ in self.variants.gaps():
            gaps[place, samples] = True
        return gaps[:, self.present]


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
    return Design.of_gram(gram, copies, samples.adjustment.dimensions, samples.rounding)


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
