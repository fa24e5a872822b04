"""What `finemap` adds to a result."""

from hdherit.columns import Column, FurtherTable, Unit

GENE_COLUMNS = (
    Column("n_credible_sets", "Number of 95% credible sets", "integer"),
    Column("cv_r2", "Cross-validated R² of `weight`, after covariates; 0 if the correlation is negative"),
    Column("cv_p_value", "Its one-sided p-value"),
    Column("twas_cv_r2", "The same for `twas_weight`"),
    Column("twas_cv_p_value", "Its p-value"),
    Column(
        "finemap_converged", "0 if the fine-mapping was still changing after 100 sweeps, else 1", "integer"
    ),
)
PIP = Column("pip", "Posterior probability that the SNP has a single effect")
CREDIBLE_SET = Column("credible_set", "The gene's set that holds the SNP, from 1; missing outside", "integer")
SNPS = FurtherTable(
    "snps",
    (
        PIP,
        CREDIBLE_SET,
        Column("weight", "Change in the analysed trait for each copy of the effect allele", unit=Unit.TRAIT),
        Column("twas_weight", "The same in the sparse model that `export` writes", unit=Unit.TRAIT),
        Column("z", "t statistic of the SNP alone; missing where it would give back a person's value"),
        Column("sd", "Standard deviation of its allele count"),
    ),
    by_variant=True,
)
LOG_BAYES_FACTORS = tuple(
    Column(f"lbf_{number}", f"Natural log of the Bayes factor for the effect of credible set {number}")
    for number in range(1, 11)
)
WINDOWS = FurtherTable(
    "windows", (Column("z", "t statistic of the SNP alone"), *LOG_BAYES_FACTORS), True, streamed=True
)
