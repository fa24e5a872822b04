"""What a page says of the samples that were left out and of what the values were corrected for."""

from collections.abc import Iterator, Mapping
from typing import Any

from hdherit.inputs.preparation.log import (
    MANY_MAY_BE_MISMATCHED,
    nothing_heritable_text,
)
from hdherit.inputs.preparation.weights import HARDLY_ANY_READS
from hdherit.inputs.tables.text import counted

Record = Mapping[str, Any]

_ENOUGH_EQTLS = 100  # to find nearly every swap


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
