"""What an estimator declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from hdherit.arrays import Integers
from hdherit.columns import Column, FurtherTable

# A value for each of the estimator's columns, NaN or absent where there is none. Under the name of
# each further table, an array for each of that table's columns.
Estimates = Mapping[str, Any]
# The columns that an estimator gives, and those that must be there before it runs.
Links = tuple[tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True)
class Estimator:
    name: str
    columns: tuple[Column, ...]
    fit: Callable[..., Estimates]  # takes the gene, and then each column of `needs` by name
    tables: tuple[FurtherTable, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)  # options of its own, for the provenance
    needs: tuple[str, ...] = ()  # columns of other estimators; NaN where they gave none
    revises: tuple[str, ...] = ()  # columns of other estimators that it may give in their place
    takes_a_panel: bool = False  # whether its gene may be any `GeneData`, and not only a `Gene`
    needs_lasso: bool = False  # the extra, which is looked for before any work
    under_null: bool = False  # whether it takes the background as fitted without a cis term
    is_test: bool = False  # whether it also takes the trait as it was before any lead SNP was known
    needs_pruning: bool = False  # whether it is wrong under LD
    needs_samples: bool = False  # whether it uses `Gene.predictors`, which has every sample
    reads_genotypes: bool = False  # whether it uses `Window.centred`
    folds: Integers | None = field(default=None, compare=False)  # each sample's, if it cross-validates
    # For the memory estimate: what it holds at once, and what it returns for a gene.
    window_copies: int = 0
    sample_matrices: int = 0  # samples × samples
    snp_matrices: int = 0  # SNPs × SNPs, in place of those two where windows are streamed
    table_bytes: int = 0

    @cached_property
    def links(self) -> Links:
        return tuple(column.name for column in self.columns), (*self.needs, *self.revises)
