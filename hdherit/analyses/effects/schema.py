"""The columns of the tables that `effects` writes."""

from hdherit.columns import GENE_ID, VARIANT_COLUMNS, Column
from hdherit.estimators.finemap.columns import CREDIBLE_SET, PIP

SNP_COLUMNS = (
    GENE_ID,
    *VARIANT_COLUMNS,
    Column("effect_allele_frequency", "Frequency of the effect allele in the analysed samples"),
    Column("n_samples", "Samples analysed", "integer"),
    Column("status", "`ok`, or why the row lacks a number", "text"),
)
LINEAR_COLUMNS = (
    PIP,
    CREDIBLE_SET,
    Column("posterior_mean", "Change in the analysed trait for each copy of the effect allele"),
    Column("estimate", "The same, by Battey and Reid's method"),
    Column("se", "Its standard error, which leaves out the bias from other SNPs"),
    Column("ci_low", "Lower end of the interval"),
    Column("ci_high", "Its upper end"),
    Column("leakage", "Expected size of that bias, in standard errors"),
    Column("max_abs_theta", "Largest share of another SNP's effect that enters this estimate"),
    Column("max_theta_snp", "That SNP; the first by position if several tie", "text"),
)
MODEL_SHARE_COLUMNS = (
    Column("model_snp", "The candidate that stands for this SNP: itself, or the first identical SNP", "text"),
    Column("model_share", "Share of the models that hold that candidate; 0 without one"),
)
BINARY_COLUMNS = (
    Column("estimate", "Log odds ratio of being on for each copy of the effect allele, where r* = 0"),
    Column("ci_low", "Lower end of the r* interval"),
    Column("ci_high", "Its upper end"),
    Column("p_value", "Two-sided p-value from r*, not adjusted for the number of SNPs"),
    Column("p_value_scc", "Sur-Chen-Candès rescaled p-value; missing for κ ≥ ½"),
    Column("r", "Signed root of the usual likelihood-ratio statistic"),
    Column("r_np", "Correction for estimating the covariates' coefficients"),
    Column("r_inf", "Correction for the non-normality of the estimate"),
    Column("r_star", "`r` + `r_np` + `r_inf`"),
    Column("estimate_mle", "Maximum-likelihood log odds ratio; too far from 0 with many covariates"),
    Column("se_mle", "Its usual standard error"),
)
MODEL_COLUMNS = (
    GENE_ID,
    Column("n_snps", "SNPs in the model; 0 for the covariates alone", "integer"),
    Column("snps", "Their IDs in order of position, separated by commas", "text"),
    Column("p_value", "F test of the model against all the candidates; at least 0.01"),
)
