"""What a table's values are corrected for: depth, the overall level, hidden factors and unequal noise.

None of it depends on which genes are chosen.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.annotation.spans import Span
from hdherit.inputs.checks.samples import Findings, SampleCheck
from hdherit.inputs.cohort import MatchedSamples
from hdherit.inputs.gene_map import GeneMap
from hdherit.inputs.preparation import counts
from hdherit.inputs.preparation.counts import (
    LEAST_GAIN,
    gain,
    library_sizes,
    with_hardly_any_reads,
    with_heritable_depth,
)
from hdherit.inputs.preparation.hidden_factors import factor_bytes, hidden_factors, left_without_leads
from hdherit.inputs.preparation.hotspots import Guard
from hdherit.inputs.preparation.level import ENOUGH_PLACES, Level
from hdherit.inputs.preparation.level_choice import fit_level
from hdherit.inputs.preparation.log import log_preparation
from hdherit.inputs.preparation.majority import missed_depths
from hdherit.inputs.preparation.scores import evenly, informative, panel_size, reproducible, some_samples
from hdherit.inputs.preparation.unmeasured import (
    blank_absent_genes,
    refuse_empty_samples,
    refuse_zero_as_code,
)
from hdherit.inputs.study import Factors, OtherLoci, Sources, Suspect
from hdherit.inputs.tables.expression import Expression
from hdherit.inputs.tables.on_disk import by_row, is_on_disk, release, row_of

_PANELS_AT_ONCE = 5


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
        if np.isnan(by_row(np.fmax.reduce, self.values)).all() and np.isnan(self._whole()).all():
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
            rows = self.values[self._held.searchsorted(genes)]
            release(self.values)
            return rows
        return self._expression.values(genes.tolist(), self._samples)

    def cut_to(self, genes: Sequence[int]) -> Floats:
        """The last step: moves these increasing genes up and frees the rest, so there is no second table."""
        values = self.values
        del self.values
        if len(genes) < len(values):
            for place, row in enumerate(self._held.searchsorted(genes).tolist()):
                values[place] = row_of(values, row)
            if is_on_disk(values):
                return values[: len(genes)]
            values.resize((len(genes), values.shape[1]), refcheck=False)
        return values


@dataclass(frozen=True)
class Corrections:
    covariates: Floats  # the cohort's, then any depth, overall level and hidden factors
    factors: Factors
    weights: Floats | None
    account: dict[str, Any]  # for the provenance
    peak_bytes: int  # beside the table
    level: OtherLoci | None = None  # by gene of the whole table
    suspects: Sequence[Suspect] = ()
    reads_per_unit: float | None = None


def correct(
    table: HeldTable,
    cohort: MatchedSamples,
    sources: Sources,
    gene_map: GeneMap,
    find_kinship: Callable[[], Any],
) -> Corrections:
    """Divides counts by their depth in place. The rest is left to the model."""
    assert sources.expression is not None
    path = sources.expression
    account = dict[str, Any](counts=table.are_counts, depth=None, expression_pcs=None)
    depths, reads_per_unit = table.library_sizes, None
    n_expressed = counts.n_expressed(table.values) if table.are_counts else 0
    if depths is not None and n_expressed >= counts.LEAST_GENES:
        depths = counts.correct_for_depth(table.values, depths)
        if (missed := missed_depths(table.rows(table.panel), depths)) is not None:
            table.values /= missed
            depths = depths * missed
        if table.often_whole:  # or they were scaled, and no longer tell their own noise
            reads_per_unit = float(1 / np.mean(1e6 / depths))
        n_genes = int(np.count_nonzero(np.fmax.reduce(table.values, axis=1) > 0))
        fold_range = round(float(depths.max() / depths.min()), 1)
        account["depth"] = {"method": "TMM", "genes": n_genes, "fold_range": fold_range}
        account["depth"] |= {} if missed is None else {"one_sided": True}

    panel = table.rows(table.panel)
    panel, genes = panel[usable := informative(panel)], table.panel[usable]
    guard, peak_bytes = Guard(gene_map, cohort.samples, genes, table.rows), _PANELS_AT_ONCE * panel.nbytes
    level = None if sources.overall_level == "no" else Level(panel, gene_map.locations(genes.tolist()))
    fit_anyway = sources.overall_level == "yes"
    tells_depth = level and (fit_anyway or (level.n_places >= ENOUGH_PLACES and not level.is_of_one_locus))
    if table.are_counts and not account["depth"] and (sources.counts == "yes" or not tells_depth):
        raise counts.too_few_genes(n_expressed, path)
    if level and not tells_depth and sources.counts == "auto":
        counts.refuse_logged_counts(table.rows(table.panel), path)
    covariates, account["overall_level"] = cohort.covariates, None
    if depths is not None and account["depth"] and sources.sample_weights != "none":
        covariates, snps = with_heritable_depth(depths, panel, covariates, guard)
        account["depth"] |= {"set_by": list(map(asdict, snps))} if snps else {}
    given = covariates
    fitted = fit_level(
        level, covariates, sources, guard, tells_depth=table.are_counts and not account["depth"]
    )
    covariates, account["overall_level"] = np.column_stack([covariates, fitted.columns]), fitted.account
    del level  # it holds the panel's normal scores

    factors = Factors()
    if sources.expression_pcs:
        kinship, left = find_kinship(), partial(left_without_leads, covariates=covariates, guard=guard)
        found, record = hidden_factors(table.values, covariates, sources.expression_pcs, path, kinship, left)
        found, hotspots = guard.protect(found, covariates) if found.size else (found, [])
        factors = Factors([f"expression_PC{i + 1}" for i in range(found.shape[1])], reproducible(found))
        covariates = np.column_stack([covariates, factors.values - factors.values.mean(axis=0)])
        account["expression_pcs"] = {
            "number": found.shape[1],
            **record,
            "hotspots": list(map(asdict, hotspots)),
        }
        peak_bytes += factor_bytes(*table.values.shape) + (0 if kinship is None else 7 * kinship.nbytes)

    weights, account["sample_weights"] = cohort.weights, None
    from_depth = sources.sample_weights == "auto"
    if (offered := depths if from_depth else weights) is not None:
        worth = gain(offered, panel, covariates)
        if not from_depth or worth >= LEAST_GAIN:
            weights = offered
            account["sample_weights"] = {
                "source": "depth" if from_depth else "file",
                "gain": round(worth, 2) + 0.0,
            }
    suspects = guard.suspects(given, covariates, keep_all=fitted.other_loci is not None)
    return Corrections(
        covariates, factors, weights, account, peak_bytes, fitted.other_loci, suspects, reads_per_unit
    )


@dataclass(frozen=True)
class PreparedValues:
    cohort: MatchedSamples  # without the samples that were left out
    genes: Sequence[int]  # the chosen, without any row that is no gene
    values: Floats  # those genes × samples
    corrections: Corrections


def prepare_values(
    expression: Expression,
    chosen: Sequence[int],
    cohort: MatchedSamples,
    sources: Sources,
    gene_map: GeneMap,
    genotyped_names: Sequence[str],
    find_kinship: Callable[[MatchedSamples], Any],
) -> PreparedValues:
    """Once samples are left out, the table is read again, so that they have no part in anything."""
    check = None
    if sources.mismatched == "drop":
        check = SampleCheck(gene_map, genotyped_names, len(cohort.samples), expression.path)
    table = HeldTable(expression, [*chosen, *(check.genes if check else ())], cohort, sources, gene_map.spans)
    thin = []
    if table.library_sizes is not None and sources.sample_weights == "auto":
        places = np.flatnonzero(with_hardly_any_reads(table.library_sizes)).tolist()
        if thin := [cohort.names[place] for place in places]:
            del table
            cohort = cohort.without(places)
            table = HeldTable(expression, chosen, cohort, sources, gene_map.spans)
    corrections = correct(table, cohort, sources, gene_map, partial(find_kinship, cohort))
    findings = check(table.rows(check.genes), cohort, corrections.covariates) if check else Findings()
    if findings.mismatched:
        del table
        cohort = cohort.without(findings.mismatched)
        table = HeldTable(expression, chosen, cohort, sources, gene_map.spans)
        corrections = correct(table, cohort, sources, gene_map, partial(find_kinship, cohort))

    account = corrections.account | {
        "rows_that_are_no_genes": [expression.ids[row] for row in table.tallies],
        "hardly_any_reads": thin,
        "sample_check": findings.account,
    }
    if table.absent:
        account["absent_from_a_pool"] = [expression.ids[row] for row in table.absent]
    log_preparation(account, len(cohort.samples), bool(sources.covariates))
    release(table.values)
    peak_bytes = expression.reading_bytes + max(corrections.peak_bytes, findings.peak_bytes)
    if table.are_counts or sources.expression_pcs or not is_on_disk(table.values):
        peak_bytes += table.values.nbytes
    genes = [gene for gene in chosen if gene not in table.tallies]
    return PreparedValues(
        cohort, genes, table.cut_to(genes), replace(corrections, account=account, peak_bytes=peak_bytes)
    )
