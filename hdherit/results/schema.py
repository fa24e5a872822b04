"""The one declaration of the result columns."""

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa

_TYPES = {"text": pa.string(), "integer": pa.int64(), "number": pa.float64()}


@dataclass(frozen=True)
class Column:
    name: str
    meaning: str
    kind: str = "number"
    also: str | None = None  # the value of --also that adds the column

    @property
    def arrow_type(self) -> pa.DataType:
        return _TYPES[self.kind]


def _interval(name: str, described: str, also: str | None = None) -> tuple[Column, ...]:
    return (
        Column(f"ci_{name}_low", f"Lower end of the {described} interval", also=also),
        Column(f"ci_{name}_high", "Its upper end", also=also),
        Column(f"ci_{name}_length", "Its length", also=also),
    )


def _residual_variance(also: str, described: str) -> tuple[Column, ...]:
    name = also.replace("-", "_")
    return (
        Column(f"r2_{name}", f"1 − `sigma2_{name}` / variance of the trait; not cut to [0, 1]", also=also),
        Column(f"sigma2_{name}", f"Residual variance by {described}", also=also),
    )


COLUMNS = (
    Column("gene_id", "The phenotype's ID in the expression file", "text"),
    Column("chrom", "Its chromosome, spelled as in the expression or annotation file", "text"),
    Column("window_start", "First position of the cis window, counted from 1", "integer"),
    Column("window_end", "Last position of the cis window", "integer"),
    Column("n_samples", "Samples analysed for this gene", "integer"),
    Column("n_snps", "Variants in the window after filters and pruning", "integer"),
    Column("status", "`ok`, `mostly_tied`, or why there is no estimate", "text"),
    Column("r2_realized", "Share of the variance that the window's SNPs explain in these samples"),
    *_interval("realized", "realized r²"),
    Column("lead_snps", "The top SNP and any further independent signals, separated by commas", "text"),
    Column("r2_mle", "Maximum-likelihood (REML) estimate of r², within [0, 1]"),
    Column("se_fe", "Its fixed-effects standard error (Theorem 2)"),
    *_interval("fe", "fixed-effects"),
    Column("se_re", "Random-effects standard error of `r2_mle`"),
    *_interval("re", "random-effects"),
    Column("r2_mm", "Method-of-moments estimate of r²; not cut to [0, 1]"),
    Column("se_mm", "Its standard error"),
    *_interval("mm", "method-of-moments"),
    Column("sigma2", "Residual variance at the MLE, on the scale of the analysed values"),
    Column("eta2", "Signal-to-noise ratio at the MLE, r² / (1 − r²)"),
    Column("lrt", "Likelihood-ratio statistic against r² = 0"),
    Column("p_value", "Exact p-value for r² = 0"),
    Column("q_value", "Benjamini-Hochberg adjusted p-value over the `ok` rows"),
    Column(
        "r2_eigenprism", "EigenPrism estimate of r², noisy under LD; not cut to [0, 1]", also="eigenprism"
    ),
    *_interval("eigenprism", "EigenPrism", also="eigenprism"),
    Column("sigma2_eigenprism", "Residual variance by EigenPrism", also="eigenprism"),
    *_residual_variance("ols", "least squares; missing if the SNPs leave no residual dimension"),
    *_residual_variance("amp", "the AMP formula, which fails under LD; use it with `--prune`"),
    *_residual_variance("scaled-lasso", "the scaled lasso"),
    *_residual_variance("rcv-lasso", "refitted cross-validation"),
    *_interval("rstar", "r* (random-effects r²)", also="rstar"),
    Column("r2_unconstrained", "REML estimate of r² that may leave [0, 1]", also="unconstrained"),
)


def arrow_schema(also: Collection[str] = ()) -> pa.Schema:
    """The default columns, then those of the further estimators."""
    chosen = [column for column in COLUMNS if column.also is None or column.also in also]
    return pa.schema([(column.name, column.arrow_type) for column in chosen])
