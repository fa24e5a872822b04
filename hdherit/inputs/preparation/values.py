"""The values of the chosen genes. Whatever is done to them does not depend on which are chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hdherit.arrays import Floats
from hdherit.inputs.checks.samples import Findings, SampleCheck
from hdherit.inputs.cohort import MatchedSamples
from hdherit.inputs.gene_map import GeneMap
from hdherit.inputs.preparation.corrections import Corrections, correct
from hdherit.inputs.preparation.log import log_preparation
from hdherit.inputs.preparation.table import HeldTable
from hdherit.inputs.preparation.weights import with_hardly_any_reads
from hdherit.inputs.study import Sources
from hdherit.inputs.tables.expression import Expression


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
    peak_bytes = (
        table.values.nbytes + expression.reading_bytes + max(corrections.peak_bytes, findings.peak_bytes)
    )
    genes = [gene for gene in chosen if gene not in table.tallies]
    return PreparedValues(
        cohort, genes, table.cut_to(genes), replace(corrections, account=account, peak_bytes=peak_bytes)
    )
