"""One cis window, ready for any number of traits."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.model.adjustment import Adjustment
from hdherit.model.covariance import Covariance, is_identifiable, kernel_divisor
from hdherit.model.design import Design, GramDesign
from hdherit.model.factor import DEPENDENT
from hdherit.windows.imputation import from_proxies
from hdherit.windows.plan import Scale, WindowOptions
from hdherit.windows.prepare import Dosages, prepare_snps
from hdherit.windows.variants import LdGroups, Variants


class BySample(ABC):
    """A window's genotypes, sample by sample. A window that was made from LD alone has none."""

    adjustment: Adjustment

    @abstractmethod
    def centred(self) -> Floats:
        """Variants × samples, in copies of the counted allele and not adjusted; missing calls are 0."""

    @abstractmethod
    def with_gaps_filled(self, window: "Window") -> "Window": ...

    @abstractmethod
    def calls(self, window: "Window", places: Integers) -> Floats:
        """These variants by sample, centred or not."""

    # A design with the samples' own m dimensions can answer these three. One from a Gram matrix cannot.

    def products(self, design: Design, response: Floats) -> Floats:
        """X'y for y in m dimensions."""
        return design.snps @ response

    def fitted(self, design: Design, weights: Floats, unweighted: Design) -> Floats:
        """Xb in m dimensions. A weighted kernel's design has the rows of the window's own, scaled."""
        return weights @ design.snps

    def at(self, design: Design, rows: list[int]) -> Floats:
        """These rows by sample, on any scale and adjusted or not."""
        return self.adjustment.residuals(design.snps[rows])


@dataclass(frozen=True)
class HeldBySample(BySample):
    adjustment: Adjustment
    read_centred: Callable[[Integers | slice], Floats]  # of the variants at these places
    read_gaps: Callable[[], Booleans] | None  # None if no call is missing

    def centred(self) -> Floats:
        return self.read_centred(slice(None))

    def calls(self, window: "Window", places: Integers) -> Floats:
        return self.read_centred(places)

    def with_gaps_filled(self, window: "Window") -> "Window":
        if self.read_gaps is None or not (gaps := self.read_gaps()).any():
            return window
        values = from_proxies(window.centred, gaps)
        values += window.variants.mean[:, None]
        filled = window_of_predictors(values, self.adjustment, window.scale, window.variants.positions)
        return filled.renumbered(window.variants.indices)


@dataclass(frozen=True)
class Window:
    variants: Variants  # all that pass the filters
    groups: LdGroups  # one for each row of the design
    design: Design
    scale: Scale
    by_sample: BySample | None = None
    is_pruned: bool = False

    @property
    def samples(self) -> BySample:
        assert self.by_sample is not None, "this window has no samples"
        return self.by_sample

    @property
    def adjustment(self) -> Adjustment:
        return self.samples.adjustment

    @cached_property
    def centred(self) -> Floats:
        return self.samples.centred()

    def with_gaps_filled(self) -> "Window":
        """The same variants in the same order; itself if no call is missing."""
        return self if self.by_sample is None else self.by_sample.with_gaps_filled(self)

    def renumbered(self, indices: Integers) -> "Window":
        """For one that was built from these variants alone, and so counts them from 0."""
        return replace(
            self, variants=self.variants.renumbered(indices), groups=self.groups.renumbered(indices)
        )

    def only(self, places: Integers) -> "Window":
        """With the variants at these increasing places, and no samples."""
        if len(places) == len(self.variants):
            return replace(self, by_sample=None)
        rows, counts = np.unique(self.rows[places], return_counts=True)
        design = self.design.only(rows, counts.astype(np.float64))
        groups = replace(self.groups[rows], copies=design.copies, squared_norms=design.squared_norms)
        return Window(self.variants[places], groups, design, self.scale)

    def products(self, response: Floats) -> Floats:
        """X'y for each row of the design, for y in m dimensions."""
        return self.samples.products(self.design, response)

    def by_sample_at(self, rows: list[int]) -> Floats:
        """These rows of the design, by sample."""
        return self.samples.at(self.design, rows)

    @cached_property
    def rows(self) -> Integers:
        """For each variant, its group's row in the design."""
        firsts = self.groups.indices
        if not len(firsts):
            return firsts
        # A table is several times as fast as a search.
        row_of = np.empty(firsts[-1] - firsts[0] + 1, dtype=np.int64)
        row_of[firsts - firsts[0]] = np.arange(len(firsts))
        return np.asarray(row_of[self.variants.group - firsts[0]])

    @cached_property
    def row_factors(self) -> Floats:
        """For each variant, what turns that row into its own standardized and adjusted genotypes."""
        return self.variants.sign / np.sqrt(self.groups.copies[self.rows])

    @property
    def divisor(self) -> float | None:
        # GCTA does not rescale its kernel, and "hwe" is there to give GCTA's number.
        return kernel_divisor(self.design, rescale=self.scale != "hwe")

    @cached_property
    def covariance(self) -> Covariance | None:
        """Decomposed once for all the traits; None if r² is not identifiable."""
        if (divisor := self.divisor) is None:
            return None
        covariance = Covariance.of(self.design, divisor)
        return covariance if is_identifiable(covariance) else None


def build_window(
    dosages: Dosages, adjustment: Adjustment, options: WindowOptions, gene_id: str = "", centre: bool = True
) -> Window:
    """A window on its own, which shares no work with its neighbours. Overwrites the dosages."""
    prepared = prepare_snps(dosages, adjustment, options, gene_id, centre=centre)
    groups, snps, centred = prepared.groups, prepared.snps, prepared.centred
    design = Design.of(snps, groups.copies, groups.squared_norms)
    gaps = prepared.gaps
    by_sample = HeldBySample(adjustment, centred.__getitem__, None if gaps is None else lambda: gaps)
    return Window(prepared.variants, groups, design, options.scale, by_sample, options.prune is not None)


def window_of_predictors(
    predictors: Floats,
    adjustment: Adjustment,
    scale: Scale = "sample",
    positions: Integers | None = None,
    centre: bool = True,
) -> Window:
    """From any predictors × samples, which it overwrites, with no filter but for constant ones."""
    places = np.zeros(len(predictors), dtype=np.int64) if positions is None else positions
    options = WindowOptions(maf=0, geno=1, scale=scale)
    return build_window(Dosages(predictors, 0, places), adjustment, options, centre=centre)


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
