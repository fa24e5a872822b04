"""What `effects` says when it is done: the findings, and how far they can be trusted."""

import logging
from collections import Counter
from typing import Any

import numpy as np

from hdherit.analyses.effects.battey_reid import BIASED_BY_LD
from hdherit.analyses.effects.binary import SEPARATED_BY_COVARIATES, BinaryEffects
from hdherit.analyses.effects.linear import LinearEffects, credible_set_rows
from hdherit.analyses.effects.model_sets import LARGEST_MODEL, SIGNIFICANCE, SnpModels
from hdherit.analyses.effects.window import NamedLocus
from hdherit.inputs.tables.text import counted
from hdherit.model.status import Status
from hdherit.pipeline.options import ScanOptions

log = logging.getLogger(__name__)

_SIGMA2_SOURCES = {
    "given": "as given",
    "fit": "from the gene's fit",
    "upper_limit": "the upper 95% limit from the gene's fit, which cannot tell it from 0",
}


def log_linear(window: NamedLocus, effects: LinearEffects, options: ScanOptions) -> None:
    columns, fit = effects.columns, effects.fit
    _log_statuses(window, columns)
    unit = "SDs of rank-normalized expression" if options.normalize != "none" else "the file's units"
    log.info(f"Estimates: change for each copy of effect_allele, in {unit}")
    log.info(f"Residual variance: {effects.sigma2:.3g}, {_SIGMA2_SOURCES[effects.sigma2_source]}")
    log.info(f"Realized r²: {fit.r2_realized:.3f} ({fit.ci_realized_low:.3f} to {fit.ci_realized_high:.3f})")
    if options.prune is not None:
        log.warning("Pruning drops most causal SNPs, so there is no pip or credible set.")
    elif fit.status is Status.OK:
        _log_credible_sets(window, columns)
    given = np.count_nonzero(~np.isnan(columns["se"]))
    away = np.count_nonzero((columns["ci_low"] > 0) | (columns["ci_high"] < 0))
    log.info(
        f"{away:,} of {given:,} intervals leave out 0; about {(1 - options.level) * given:,.0f} "
        "would if no SNP had an effect"
    )
    if BIASED_BY_LD in columns["status"]:
        log.info(
            f"Caution: the estimates of SNPs with the status {BIASED_BY_LD} may hold part of other SNPs' "
            "effects, and so have no interval. Go by pip and credible_set."
        )
    if fit.status is Status.MOSTLY_TIED:
        log.warning(
            "Over 80% of the samples share one value, so there are no probabilities and the intervals do not "
            "hold. Consider --binary."
        )


def _log_credible_sets(window: NamedLocus, columns: dict[str, Any]) -> None:
    sets = credible_set_rows(columns["credible_set"], columns["pip"])
    for number, rows in enumerate(sets, 1):
        snp, pip = window.ids[rows[0]], columns["pip"][rows[0]]
        log.info(f"Credible set {number}: {counted(len(rows), 'SNP')}; the likeliest is {snp} ({pip:.2f})")
    if not sets:
        log.info("No credible set: no single effect can be placed among SNPs in LD")


def log_models(window: NamedLocus, models: SnpModels) -> None:
    found = models.found
    log.info(
        f"Model set: {len(found.models):,} of {found.tested:,} models of {len(found.candidates)} "
        f"candidate SNPs are not rejected at {SIGNIFICANCE}"
    )
    if not found.models:
        log.warning(f"No model of up to {LARGEST_MODEL} candidates fits, so model_share is missing.")
    elif not found.models[0]:
        log.info("The model without any SNP is among them, so the set points to no SNP.")
    else:
        names = ", ".join(window.ids[models.rows[column]] for column in found.models[0])
        size = len(found.models[0])
        smallest = sum(len(model) == size for model in found.models)
        log.info(f"Smallest models: {smallest:,} of size {size}; the best fitting is {names}")
    if len(found.candidates) < len(models.rows):
        log.info(
            "Caution: the set misses the true model if a causal SNP is not a candidate, which is common when "
            "there are several. The candidates depend on --seed."
        )


def log_binary(window: NamedLocus, effects: BinaryEffects) -> None:
    columns = effects.columns
    log.info(f"On (above {effects.on_above:g}): {effects.n_on:,} samples; off: {effects.n_off:,}")
    _log_statuses(window, columns)
    if SEPARATED_BY_COVARIATES in columns["status"]:
        log.warning(
            "The covariates alone tell some or all of the on samples from the off, so no SNP can be tested. "
            "Use fewer covariates, and look for a category whose samples are all on or all off."
        )
        return
    scale = "none from ½ on" if np.isnan(effects.alpha) else f"{effects.alpha:.3f}"
    log.info(f"Coefficients per sample, κ: {effects.kappa:.3f}; Sur-Chen-Candès scale: {scale}")
    if "ok" in columns["status"]:
        log.info("Estimates: log odds ratio of being on for each copy of effect_allele")
        strength = np.abs(columns["r_star"])
        row = int(np.argmax(strength >= np.nanmax(strength) * (1 - 1e-9)))
        log.info(f"Smallest p-value: {columns['p_value'][row]:.2g} for {_described(window, columns, row)}")
    if any("separated" in status for status in columns["status"]):
        log.warning("Separated SNPs have no numbers, and may include the strongest: look at their counts.")
    log.info(
        "Caution: each SNP is tested alone, so SNPs in LD share a signal, and the p-values are not "
        "adjusted for the number of SNPs."
    )


def _log_statuses(window: NamedLocus, columns: dict[str, Any]) -> None:
    counts = ", ".join(f"{count:,} {status}" for status, count in Counter(columns["status"]).most_common())
    log.info(f"SNPs of {window.locus.gene_id} in {len(window.locus.values):,} samples: {counts}")


def _described(window: NamedLocus, columns: dict[str, Any], row: int) -> str:
    estimate, low, high = (columns[name][row] for name in ("estimate", "ci_low", "ci_high"))
    return f"{window.ids[row]}, allele {window.effect_alleles[row]}, {estimate:.3g} ({low:.3g} to {high:.3g})"
