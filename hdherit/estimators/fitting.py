"""Runs estimators on one gene. Every command that fits a gene comes through here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, reduce
from graphlib import TopologicalSorter
from math import nan
from operator import mul
from typing import Any

from hdherit.arrays import Floats
from hdherit.columns import Column
from hdherit.estimators.estimator import Estimates, Estimator, Links
from hdherit.estimators.gene import Gene, GeneData
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.model.status import Status
from hdherit.model.trait import Trait
from hdherit.windows.window import Window


@dataclass(frozen=True)
class GeneFit:
    row: dict[str, Any]  # by column of the result table; a column without a value may be absent
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)  # by table, then an array by column


def fit_gene(
    window: Window,
    trait: Trait,
    estimators: Sequence[Estimator],
    context: GeneContext,
    products: Floats | None = None,
) -> GeneFit:
    """`products` is each row of the design times the trait's response, if the caller has it."""
    gene = model_gene(window, trait, context, products, all(each.is_test for each in estimators))
    counts = {"n_samples": trait.n_samples, "n_snps": len(window.variants)}
    if not isinstance(gene, Gene):
        return GeneFit(counts | {"status": gene})
    fit = run_estimators(gene, estimators)
    return GeneFit(counts | fit.row | {"variance_left": trait.variance_left}, fit.tables)


def run_estimators(
    gene: GeneData, estimators: Sequence[Estimator], known: Estimates | None = None
) -> GeneFit:
    """The status and the estimators' columns, for a gene with any kind of LD, after any that are `known`."""
    fit = GeneFit({"status": gene.status, **(known or {})})
    for estimator in _in_order(estimators):
        needed = {name: fit.row.get(name, nan) for name in estimator.needs}
        own = gene.for_estimator(estimator.is_test, estimator.under_null)
        found = estimator.fit(own, **needed)
        fit.row.update(_in_units(found, estimator.columns, own.unit))
        fit.row.update({name: found[name] for name in estimator.revises if name in found})
        for table in estimator.tables:
            if table.name in found:
                arrays = found[table.name]
                fit.tables[table.name] = {**arrays, **_in_units(arrays, table.columns, own.unit)}
    if gene.status is Status.MOSTLY_TIED:
        # A gene seen in one sample would get the interval 1 to 1.
        columns = (column for estimator in estimators for column in estimator.columns)
        fit.row.update({column.name: nan for column in columns if column.assumes_gaussian})
    return fit


def _in_order(estimators: Sequence[Estimator]) -> Sequence[Estimator]:
    """Each after those whose columns it needs or revises."""
    return [estimators[place] for place in _order(tuple(each.links for each in estimators))]


@cache
def _order(links: tuple[Links, ...]) -> tuple[int, ...]:
    source = {name: place for place, (gives, _) in enumerate(links) for name in gives}
    after = {
        place: [source[name] for name in wants if name in source] for place, (_, wants) in enumerate(links)
    }
    return tuple(TopologicalSorter(after).static_order())


def _in_units(found: Estimates, columns: Sequence[Column], unit: float) -> dict[str, Any]:
    values = {}
    for column in columns:
        if column.name in found:
            value = found[column.name]
            # One factor at a time, since the square of the unit may overflow.
            values[column.name] = reduce(mul, [unit] * column.unit, value) if column.unit else value
    return values
