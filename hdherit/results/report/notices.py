"""What a reader must know about a table before taking any figure from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.inputs.preparation.counts import HARDLY_ANY_READS
from hdherit.inputs.preparation.log import MANY_MAY_BE_MISMATCHED, nothing_heritable_text
from hdherit.inputs.tables.text import counted
from hdherit.results.files import Results
from hdherit.results.groups import has_groups
from hdherit.results.regions import has_regions
from hdherit.results.report.sumstats import sumstats_notices
from hdherit.results.rows import benjamini_hochberg, numbers, ok_rows
from hdherit.results.summary import CONTROL_NOTICE, is_control

Record = Mapping[str, Any]

_ENOUGH_EQTLS = 100  # to find nearly every swap
_ONLY_THESE_ROWS = "The summary and figures describe only the rows that are here"
_SELECTION_BIAS = "If the rows were chosen by their results, the means are biased."


def row_noun(table: pa.Table) -> str:
    return "region" if has_regions(table) else "phenotype" if has_groups(table) else "gene"


def has_introns(table: pa.Table) -> bool:
    """Whether the rows are LeafCutter's, from its counts or from its normalized table."""
    ids = table["gene_id"].to_pylist() if "gene_id" in table.column_names else []
    return bool(ids) and all(":clu_" in name for name in ids)


@dataclass(frozen=True)
class Subject:
    row: str  # one row, such as "gene"
    heading: str
    variance: str  # of which r² is a share

    @classmethod
    def of(cls, results: Results) -> "Subject":
        row = row_noun(results.table)
        if row == "region":
            return cls(row, "Heritability by region", "the trait's variance")
        if has_introns(results.table):
            return cls(row, "Cis-heritability of splicing", "variance in intron usage")
        if row == "phenotype":
            return cls(row, "Cis-heritability of molecular phenotypes", "each phenotype's variance")
        return cls(row, "Cis-heritability of gene expression", "expression variance")


def preparation_notices(preparation: Record) -> Iterator[str]:
    check = preparation.get("sample_check") or {}
    if mismatched := check.get("mismatched"):
        yield (
            f"Left out {counted(mismatched, 'mismatched sample')}, whose expression contradicts the "
            "genotypes of the same ID. The run's log names them."
        )
    elif check.get("almost_nothing_heritable"):
        yield nothing_heritable_text(check)
    if check.get("many_may_be_mismatched"):
        yield MANY_MAY_BE_MISMATCHED


def preparation_methods(preparation: Record) -> Iterator[str]:
    """Sentences for a methods paragraph, besides those on TMM and the covariates."""
    if thin := preparation.get("hardly_any_reads"):
        yield f"Samples with under {HARDLY_ANY_READS:.0%} of the median reads were left out ({thin:,})."
    if absent := preparation.get("absent_from_a_pool"):
        yield f"Zeros in {counted(len(absent), 'gene')} that a pool of samples lacked were taken as missing."
    if (check := preparation.get("sample_check")) and check["snps"]:
        left_out, snps = check["mismatched"], counted(check["snps"], "strong eQTL")
        weak = " (with so few eQTLs, the check can miss swaps)" * (check["snps"] < _ENOUGH_EQTLS)
        yield (
            f"Each sample's expression was checked against its genotypes at {snps}, "
            f"and {left_out or 'none'} {'were' if left_out > 1 else 'was'} left out as mismatched{weak}."
        )
    if (preparation.get("depth") or {}).get("set_by"):
        yield "The logarithm of the depth was a further covariate, because it was associated with a SNP."
    level, factors = preparation.get("overall_level") or {}, preparation.get("expression_pcs") or {}
    if level.get("adjusted"):
        yield f"A sample's overall level was its mean normal score over {counted(level['genes'], 'gene')}."
    if hotspots := [*level.get("hotspots", ()), *factors.get("hotspots", ())]:
        snps = counted(len({(each["chrom"], each["position"]) for each in hotspots}), "trans-acting SNP")
        yield f"The effects of {snps} were kept out of the covariates found in the expression."
    if weights := preparation.get("sample_weights"):
        source = "sequencing depth" if weights["source"] == "depth" else "a supplied weight"
        yield (
            "In each gene, samples were weighted by the inverse of their variance, fitted as a constant plus "
            f"a term inversely proportional to {source}, so that r² is the mean of the samples' own r²."
        )


def notices(results: Results) -> list[str]:
    found = [CONTROL_NOTICE] if is_control(results) else []
    found += preparation_notices(results.provenance.get("preparation", {}))
    found += sumstats_notices(results.provenance)
    if chunk := results.provenance.get("chunk"):
        found.append(
            f"This is part {chunk['number']} of {chunk['of']} of a run, without q-values. "
            "Join the parts with hdherit merge."
        )
    if change := change_since_run(results):
        found.append(change)
    return found


def change_since_run(results: Results) -> str | None:
    rows, written = results.table.num_rows, sum(results.provenance.get("statuses", {}).values())
    if written and rows != written:
        return (
            f"This table has been changed: it has {rows:,} genes, and the run wrote {written:,}. "
            f"{_ONLY_THESE_ROWS}. {_SELECTION_BIAS}"
        )
    if not results.intact:
        return f"This table has been changed since the run wrote it. {_ONLY_THESE_ROWS}, as they are now."
    if not written and not _q_values_fit(results):
        return (
            "This table seems filtered or joined: its q-values were computed over other genes. "
            f"{_ONLY_THESE_ROWS}. {_SELECTION_BIAS}"
        )
    return None


def _q_values_fit(results: Results) -> bool:
    """Without the run's record, the q-values still tell whether all its genes are here."""
    genes = ok_rows(results.table)
    stated, recomputed = numbers(genes, "q_value"), benjamini_hochberg(numbers(genes, "p_value"))
    # A spreadsheet may have kept three digits, or a fixed number of decimals, of each.
    known = (numbers(genes, "p_value") > 0) & (stated > 0) & (recomputed > 0)
    ratios = stated[known] / recomputed[known]
    return not ratios.size or abs(float(np.median(ratios)) - 1) < 0.02
