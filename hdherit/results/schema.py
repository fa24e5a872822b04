"""The columns of the table of genes: those about the gene, and those that the estimators declare."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa

from hdherit.columns import GENE_ID, Column
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.finemap.columns import GENE_COLUMNS
from hdherit.estimators.reference.analysis import SUMMARY_COLUMNS
from hdherit.estimators.region_error import INFLATION_COLUMNS, SE_FOR_MEAN
from hdherit.estimators.registry import FURTHER, chosen_estimators

_ABOUT_THE_GENE = (
    GENE_ID,
    Column("chrom", "Its chromosome, spelled as in the expression or annotation file", "text"),
    Column("window_start", "First position of the cis window, counted from 1", "integer"),
    Column("window_end", "Last position of the cis window", "integer"),
    Column("n_samples", "Samples analysed for this gene", "integer"),
    Column("n_snps", "Variants in the window after filters and pruning", "integer"),
    Column("status", "`ok`, `mostly_tied`, or why there is no estimate", "text"),
    Column("q_value", "Benjamini-Hochberg adjusted p-value over the `ok` rows"),
    Column("gene_name", "The gene's symbol, where an input has one", "text"),
    Column("gene_start", "First position of the gene's span, counted from 1", "integer"),
    Column("gene_end", "Its last position", "integer"),
    Column("variance_left", "Share of the variance left after covariates; times r², the share of the total"),
)
# Scripts read columns by number, so these keep their places. Any other follows, as it is declared.
_PLACES = """
    gene_id chrom window_start window_end n_samples n_snps status
    r2_realized ci_realized_low ci_realized_high ci_realized_length lead_snps
    r2_mle se_fe ci_fe_low ci_fe_high ci_fe_length se_re ci_re_low ci_re_high ci_re_length
    r2_mm se_mm ci_mm_low ci_mm_high ci_mm_length sigma2 eta2 lrt p_value q_value
    gene_name gene_start gene_end p_polygenic r2_background variance_left r2_for_mean
""".split()  # noqa: SIM905


def gene_columns(estimators: Iterable[Estimator]) -> tuple[Column, ...]:
    declared = {column.name: column for column in _ABOUT_THE_GENE}
    for estimator in estimators:
        also = estimator.name if estimator.name in FURTHER else None
        declared |= {column.name: replace(column, also=also) for column in estimator.columns}
    return (*(declared.pop(name) for name in _PLACES), *declared.values())


COLUMNS = gene_columns(chosen_estimators(FURTHER))
# In the table of a negative control alone.
CONTROL_CHROM = Column(
    "control_chrom", "Chromosome of the distant window that stood in for the gene's", "text"
)
# Only where the phenotypes have groups.
GROUP_ID = Column("group_id", "The group of phenotypes, such as a cluster of introns", "text")
READABLE_COLUMNS = (
    *COLUMNS,
    CONTROL_CHROM,
    GROUP_ID,
    *GENE_COLUMNS,
    *SUMMARY_COLUMNS,
    SE_FOR_MEAN,
    *INFLATION_COLUMNS,
)


def arrow_schema(also: Collection[str] = ()) -> pa.Schema:
    """The default columns, then those of the further estimators."""
    return pa.schema([(column.name, column.arrow_type) for column in gene_columns(chosen_estimators(also))])


def join_ids(ids: Sequence[str]) -> str | None:
    """Variant IDs in one cell. A comma or percent sign inside an ID is written as in a URL."""
    return ",".join(each.replace("%", "%25").replace(",", "%2C") for each in ids) or None


def split_ids(cell: str | None) -> list[str]:
    return [unquote(each) for each in cell.split(",")] if cell else []
