"""An expression table in the analysed samples, with any read counts divided by their depth."""

from collections.abc import Sequence

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.annotation.spans import Span
from hdherit.inputs.cohort import MatchedSamples
from hdherit.inputs.preparation import counts
from hdherit.inputs.preparation.counts import library_sizes
from hdherit.inputs.preparation.scores import evenly, panel_size, some_samples
from hdherit.inputs.preparation.unmeasured import (
    blank_absent_genes,
    refuse_empty_samples,
    refuse_zero_as_code,
)
from hdherit.inputs.study import Sources
from hdherit.inputs.tables.expression import Expression


class HeldTable:
    """Holds the wanted genes and a panel that stands for all, or every gene where a step needs them."""

    def __init__(
        self,
        expression: Expression,
        wanted: Sequence[int],
        cohort: MatchedSamples,
        sources: Sources,
        spans: Sequence[Span | None],
    ) -> None:
        self._expression, self._samples, path = expression, cohort.in_expression, expression.path
        every, named = np.arange(len(expression.ids)), counts.named_tallies(expression.ids)
        genes = np.delete(every, named) if len(named) < len(every) else every
        self.panel: Integers = genes[evenly(len(genes), panel_size(len(cohort.samples)))]
        whole = sources.counts == "yes" or sources.expression_pcs
        self._held = every if whole else np.union1d(self.panel, np.array(wanted, dtype=np.int64))
        self.values = expression.values(self._held.tolist(), cohort.in_expression)
        if np.isnan(np.fmax.reduce(self.values, axis=None)) and np.isnan(self._whole()).all():
            raise InputError(
                f"{path} has no values: every cell of the samples analysed is empty. Export it again."
            )

        panel = self.rows(self.panel)
        some = panel[:, some_samples(len(cohort.samples))]
        self.tallies: list[int] = []  # rows of counts that are no genes
        self.are_counts = sources.counts == "yes" and not expression.are_shares
        self.often_whole = (
            sources.counts != "no" and not expression.are_shares and counts.look_like_counts(some)
        )
        if sources.counts == "auto" and self.often_whole:
            self.are_counts = counts.are_counts(self._whole())
        self.library_sizes: Floats | None = None
        self.absent: list[int] = []  # genes whose zeros in some pool of samples were made missing
        if self.are_counts:
            self.tallies = named if len(named) < len(every) else []
            self.values[self.tallies] = 0
            self.tallies += counts.totals(self.values)
            self.values[self.tallies] = 0
            self.library_sizes = library_sizes(self.values)
            counts.require_reads(self.values, self.library_sizes, cohort.names, path)
            if "none" not in sources.missing:
                self.absent = blank_absent_genes(self.values, spans)
        else:
            refuse_empty_samples(panel, cohort.names, path)
        if not ("none" in sources.missing or sources.counts == "yes" or expression.are_shares):
            refuse_zero_as_code(some, path)

    def _whole(self) -> Floats:
        if len(self._held) < len(self._expression.ids):
            del self.values
            self._held = np.arange(len(self._expression.ids))
            self.values = self._expression.values(self._held.tolist(), self._samples)
        return self.values

    def rows(self, genes: Integers) -> Floats:
        """A copy of any genes' values. Counts are always held whole, so those read here need no depth."""
        if np.isin(genes, self._held).all():
            return self.values[self._held.searchsorted(genes)]
        return self._expression.values(genes.tolist(), self._samples)

    def cut_to(self, genes: Sequence[int]) -> Floats:
        """The last step: moves these increasing genes up and frees the rest, so there is no second table."""
        values = self.values
        del self.values
        if len(genes) < len(values):
            for place, row in enumerate(self._held.searchsorted(genes).tolist()):
                values[place] = values[row]
            values.resize((len(genes), values.shape[1]), refcheck=False)
        return values
