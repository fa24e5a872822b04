"""What each status means, for a reader who has only the page."""

from collections.abc import Mapping

from hdherit.model.status import Status

MEANINGS: Mapping[str, str] = {
    Status.OK: "Fitted and tested.",
    Status.MOSTLY_TIED: (
        "Over 80% of the samples share one value, usually a count of 0. The r² rests on the few others and "
        "can reach 1 by chance, so there is no test or interval."
    ),
    Status.NO_POSITION: "The gene has no position.",
    Status.CHROMOSOME_NOT_GENOTYPED: "The genotypes lack the gene's chromosome.",
    Status.TOO_FEW_SAMPLES: "Too few samples have a value, for this many covariates.",
    Status.CONSTANT_EXPRESSION: "The values do not vary, or the covariates explain them.",
    Status.NO_VARIANTS: "No variant in the window passes the filters.",
    Status.NOT_IDENTIFIABLE: "The window's variants cannot be told from the covariates, noise or kinship.",
    Status.LD_MISMATCH: "The LD of the genotypes does not fit the summary statistics.",
    Status.IMPOSSIBLE_STATISTIC: "A SNP's statistic is infinite, or too large for the sample size.",
}
