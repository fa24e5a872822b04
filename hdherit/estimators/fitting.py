"""Runs estimators on one gene. Every command that fits a gene comes through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, reduce
from graphlib import TopologicalSorter
from itertools import product
from math import nan
from operator import mul
from typing import Any, NamedTuple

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


class WindowAndTrait(NamedTuple):
    window: Window
    trait: Trait
    context: GeneContext
    products: Floats | None = None  # each row of the design times the trait's response, if it is known


def fit_gene(window: Window, trait: Trait, estimators: Sequence[Estimator], context: GeneContext) -> GeneFit:
    return next(fit_genes([WindowAndTrait(window, trait, context)], estimators))


def fit_genes(given: Sequence[WindowAndTrait], estimators: Sequence[Estimator]) -> Iterator[GeneFit]:
    """Each step is taken for all of them before the next, so that its code stays in the processor's cache."""
    null_only = all(each.is_test for each in estimators)
    genes = [model_gene(*each, null_only) for each in given]
    fits = [
        GeneFit({"n_samples": trait.n_samples, "n_snps": len(window.variants)}) for window, trait, *_ in given
    ]
    modelled = [(gene, fit) for gene, fit in zip(genes, fits, strict=True) if isinstance(gene, Gene)]
    *earlier, last = _in_order(estimators)
    for estimator, (gene, fit) in product(earlier, modelled):
        _add_estimates(fit, gene, estimator)
    # An analysis comes last and may be slow, so each gene is handed over as it ends, to be saved.
    for each, outcome, fit in zip(given, genes, fits, strict=True):
        if isinstance(outcome, Gene):
            fit.row.update(status=outcome.status, variance_left=each.trait.variance_left)
            _add_estimates(fit, outcome, last)
            _withhold_if_tied(fit, outcome, estimators)
        else:
            fit.row.update(status=outcome)
        yield fit


def run_estimators(
    gene: GeneData, estimators: Sequence[Estimator], known: Estimates | None = None
) -> GeneFit:
    """The status and the estimators' columns, for a gene with any kind of LD, after any that are `known`."""
    fit = GeneFit({"status": gene.status, **(known or {})})
    for estimator in _in_order(estimators):
        _add_estimates(fit, gene, estimator)
    _withhold_if_tied(fit, gene, estimators)
    return fit


def _add_estimates(fit: GeneFit, gene: GeneData, estimator: Estimator) -> None:
    needed = {name: fit.row.get(name, nan) for name in estimator.needs}
    own = gene.for_estimator(estimator.is_test, estimator.under_null)
    found = estimator.fit(own, **needed)
    fit.row.update(_in_units(found, estimator.columns, own.unit))
    fit.row.update({name: found[name] for name in estimator.revises if name in found})
    for table in estimator.tables:
        if table.name in found:
            arrays = found[table.name]
            fit.tables[table.name] = {**arrays, **_in_units(arrays, table.columns, own.unit)}


def _withhold_if_tied(fit: GeneFit, gene: GeneData, estimators: Sequence[Estimator]) -> None:
    if gene.status is Status.MOSTLY_TIED:
        # A gene seen in one sample would get the interval 1 to 1.
        columns = (column for estimator in estimators for column in estimator.columns)
        fit.row.update({column.name: nan for column in columns if column.assumes_gaussian})


def _in_order(estimators: Sequence[Estimator]) -> Sequence[Estimator]:
    """Each after those whose columns it needs or revises. The last stays last, unless another needs it."""
    return [estimators[place] for place in _order(tuple(each.links for each in estimators))]


@cache
def _order(links: tuple[Links, ...]) -> tuple[int, ...]:
    source = {name: place for place, (gives, _) in enumerate(links) for name in gives}
    after = {
        place: [source[name] for name in wants if name in source] for place, (_, wants) in enumerate(links)
    }
    if links and not any(len(links) - 1 in places for places in after.values()):
        after[len(links) - 1] = list(range(len(links) - 1))
    return tuple(TopologicalSorter(after).static_order())


def _in_units(found: Estimates, columns: Sequence[Column], unit: float) -> dict[str, Any]:
    values = {}
    for column in columns:
        if column.name in found:
            value = found[column.name]
            # One factor at a time, since the square of the unit may overflow.
            values[column.name] = reduce(mul, [unit] * column.unit, value) if column.unit else value
    return values
