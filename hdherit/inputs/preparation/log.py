"""The log's lines on what was done to the values, from their account. The log alone names samples."""

import logging
from collections.abc import Mapping
from typing import Any

from hdherit.inputs.preparation.counts import HARDLY_ANY_READS
from hdherit.inputs.tables.text import counted, examples, quoted

logger = logging.getLogger(__name__)

# For the pages of older results. Such a run now stops.
MANY_MAY_BE_MISMATCHED = (
    "Many IDs may be mismatched: a third of the samples show little of the strong eQTLs that the others "
    "show. Check the order of the columns and of the genotypes, and any --id-map."
)

Record = Mapping[str, Any]


def log_preparation(account: Record, n_samples: int, has_covariates: bool) -> None:
    if rows := account["rows_that_are_no_genes"]:
        logger.info(f"Counts: left out {counted(len(rows), 'row')} of sums or tallies ({examples(rows)}).")
    if thin := account["hardly_any_reads"]:
        logger.warning(
            f"Left out {counted(len(thin), 'sample')} with under {HARDLY_ANY_READS:.0%} of the median number "
            f"of reads ({examples(thin, len(thin))}). To keep them, give --sample-weights none."
        )
    if absent := account.get("absent_from_a_pool"):
        logger.warning(
            f"Counts: {counted(len(absent), 'gene')} ({examples(absent)}) have no read in one group of "
            "samples, though they are well expressed in the others, as when pools with different genes are "
            "joined. Those zeros are taken as missing; if they are real, give --missing none."
        )
    if depth := account["depth"]:
        logger.info(
            f"Counts: corrected for depth ({depth['fold_range']}-fold range) by TMM on "
            f"{counted(depth['genes'], 'gene')}. If they are not counts, give --counts no."
        )
        if depth.get("one_sided"):
            logger.info("Depth: many genes move together in one direction, so it follows the majority.")
        for snp in depth.get("set_by", ())[:1]:
            logger.info(f"Depth: adjusted for, because the SNP at {snp['chrom']}:{snp['position']} moves it.")
    if level := account["overall_level"]:
        logger.info(
            f"Overall level: {'adjusted for' if level['adjusted'] else 'not adjusted for'}; it is "
            f"{max(level['share'], 0):.1%} of the variance left by covariates in {level['genes']:,} genes."
        )
        if level.get("from_other_loci"):
            logger.info(
                "It counts as depth or loading. To study it as a part of each trait, give --overall-level no."
            )
        if level.get("kept_in_traits"):
            logger.info("What the traits share may be heritable, so it counts as a part of each of them.")
        _log_hotspots(level, "the overall level")
    if factors := account["expression_pcs"]:
        _log_factors(factors)
    elif not has_covariates:
        logger.info(
            "Covariates: none. Hidden factors lower r² and power; --expression-pcs auto adjusts for them."
        )
    if weights := account["sample_weights"]:
        logger.info(
            f"Sample weights: from {'the depth' if weights['source'] == 'depth' else 'the file'}, worth "
            f"{weights['gain']:.0%} more samples in a typical gene. r² is the mean of the samples' own r²."
        )
        if not weights["gain"]:
            logger.warning(
                "Samples with lower weights are no noisier, so the weights do next to nothing. "
                "If the file has variances or standard errors, give 1 / variance."
            )
    if check := account["sample_check"]:
        _log_check(check, n_samples)


def mismatch_text(mismatch: Record) -> str:
    match = quoted(mismatch["best_match"])
    fit = (
        f"fits the genotypes of {match}"
        if mismatch["match_is_clear"]
        else f"fits nobody clearly, {match} best"
    )
    return f"{quoted(mismatch['sample'])} {fit}"


def nothing_heritable_text(check: Record) -> str:
    return (
        f"Almost nothing is heritable: {check['genes_with_signs']:,} of the {check['genes']:,} genes checked "
        "have a clear eQTL. Unless the study is small, the samples or the genome build may be mismatched. "
        "Check that each column of the expression has the right ID, and that genes and SNPs share a build."
    )


def _log_factors(factors: Record) -> None:
    rule = "" if factors["rule"] == "given" else f", by {factors['rule']}"
    rule = ", the most that the table allows" if factors["at_limit"] else rule
    logger.info(
        f"Hidden factors: {counted(factors['number'], 'principal component')} of "
        f"{counted(factors['genes'], 'gene')}{rule}, "
        f"with {factors['share']:.0%} of the variance left by covariates."
    )
    if shared := factors["of_cis_effects"]:
        logger.info(f"Left out {counted(shared, 'component')} made of the cis effects of linked genes.")
    _log_hotspots(factors, "a hidden factor")


def _log_hotspots(record: Record, what: str) -> None:
    for hotspot in record["hotspots"]:
        outcome = (
            "That is the expression of a gene beside the SNP, and is not adjusted for"
            if hotspot["factor_dropped"]
            else "The SNP's effect is left in the genes"
        )
        logger.info(f"Hotspot: the SNP at {hotspot['chrom']}:{hotspot['position']} moves {what}. {outcome}.")


def _log_check(check: Record, n_samples: int) -> None:
    evidence = f"{counted(check['snps'], 'strong eQTL')} among {counted(check['genes'], 'gene')}"
    if mismatched := check["mismatched"]:
        logger.warning(
            f"Mismatched samples: left out {len(mismatched):,} whose expression contradicts their genotypes "
            f"at {evidence}, so {n_samples:,} are analysed. Correct their IDs with --id-map, or give "
            "--mismatched keep." + "".join(f"\n  {mismatch_text(each)}" for each in mismatched)
        )
    elif check["almost_nothing_heritable"]:
        logger.warning(nothing_heritable_text(check))
    elif check["snps"]:
        logger.info(f"Sample check: no sample clearly contradicts its genotypes, at {evidence}.")
