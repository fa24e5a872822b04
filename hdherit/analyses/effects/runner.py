"""A whole run of `effects`: checks, inputs, the analysis and its files."""

import logging
from collections import Counter
from dataclasses import asdict, dataclass, replace
from math import isfinite, isnan
from pathlib import Path
from typing import Any

import pyarrow as pa

from hdherit.analyses.effects import final_log
from hdherit.analyses.effects.battey_reid import check_positive
from hdherit.analyses.effects.binary import binary_effects
from hdherit.analyses.effects.linear import linear_effects
from hdherit.analyses.effects.model_sets import snp_models
from hdherit.analyses.effects.window import NamedLocus, read_window
from hdherit.columns import GENE_ID, VARIANT_COLUMNS, Column, build_table
from hdherit.errors import InputError
from hdherit.estimators.finemap.columns import CREDIBLE_SET, PIP
from hdherit.inputs.sources import input_files
from hdherit.inputs.study import Sources
from hdherit.model.status import Status
from hdherit.pipeline.options import ScanOptions
from hdherit.pipeline.provenance import describe_run
from hdherit.pipeline.scan import load_cohort
from hdherit.results.atomic import FIGURE_ENDINGS, STDOUT
from hdherit.results.files import write_table
from hdherit.results.protection import check_output, check_writable_as
from hdherit.results.provenance import WHY_PRIVATE

log = logging.getLogger(__name__)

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


@dataclass(frozen=True)
class Linear:
    delta: float
    sigma2: float | None

    def __post_init__(self) -> None:
        check_positive("--delta", self.delta)
        check_positive("--sigma2", self.sigma2)


@dataclass(frozen=True)
class Binary:
    on_above: float | None

    def __post_init__(self) -> None:
        if self.on_above is not None and not isfinite(self.on_above):
            raise InputError(f"--on-above is a finite number, not {self.on_above}.")


@dataclass(frozen=True)
class Outputs:
    table: Path
    models: Path | None
    plot: Path | None

    def check(self, inputs: list[Path]) -> None:
        paths = self.paths()
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError("--out, --model-set and --plot must each name a file of its own.")
        check_output(self.table, inputs)
        if self.models:
            check_output(self.models, inputs, "--model-set")
        if self.plot:
            check_writable_as("--plot", self.plot, FIGURE_ENDINGS, inputs)

    def paths(self) -> list[Path]:
        return [path for path in (self.table, self.models, self.plot) if path]


@dataclass(frozen=True)
class _Findings:
    snps: pa.Table
    facts: dict[str, Any]
    models: pa.Table | None = None


def effects_to_files(
    sources: Sources,
    options: ScanOptions,
    gene_id: str,
    method: Linear | Binary,
    outputs: Outputs,
    threads: int,
    quiet: bool,
) -> None:
    outputs.check(input_files(sources, options))
    if isinstance(method, Binary):
        if isinstance(sources.sample_weights, Path):
            raise InputError("--binary cannot use --sample-weights: a logistic model has no noise variance.")
        sources = replace(sources, sample_weights="none")
    cohort = load_cohort(sources, options)
    window = read_window(cohort, gene_id, options)
    if isinstance(method, Binary):
        findings = _binary(window, options, method, threads, quiet)
    else:
        findings = _linear(window, options, method, outputs.models is not None)

    locus = window.locus
    provenance = describe_run("effects", sources, cohort, options)
    provenance["options"] |= {"gene": locus.gene_id, "binary": isinstance(method, Binary), **asdict(method)}
    provenance["gene"] = {
        "window_start": locus.window_start,
        "window_end": locus.window_end,
        **findings.facts,
    }
    provenance["statuses"] = dict(Counter(findings.snps["status"].to_pylist()))
    # The SNP table comes last, so that its arrival means that every file is there.
    if outputs.plot:
        from hdherit.analyses.effects.plot import save_locus_plot

        save_locus_plot(findings.snps, window, options, outputs.plot)
    if outputs.models:
        write_table(findings.models, provenance, outputs.models)
    write_table(findings.snps, provenance, outputs.table)
    log.info(f"Wrote {', '.join('standard output' if p == STDOUT else str(p) for p in outputs.paths())}")
    log.info(f"Keep the table private: {WHY_PRIVATE}.")


def _linear(window: NamedLocus, options: ScanOptions, method: Linear, with_models: bool) -> _Findings:
    effects = linear_effects(window, options, method.delta, method.sigma2)
    if with_models and effects.fit.status is Status.MOSTLY_TIED:
        raise InputError(
            f"Gene {window.locus.gene_id} has the status mostly_tied: over 80% of the samples share "
            "one value, so the F tests of --model-set would not hold. Leave it out, or use --binary."
        )
    models = snp_models(window.locus, effects.gene, options.seed) if with_models else None
    final_log.log_linear(window, effects, options)
    values = window.columns() | effects.columns
    columns = (*SNP_COLUMNS, *LINEAR_COLUMNS)
    facts: dict[str, Any] = {"sigma2": effects.sigma2, "sigma2_source": effects.sigma2_source}
    if models is None:
        return _Findings(build_table(columns, values), facts)
    final_log.log_models(window, models)
    facts |= {"models_tested": models.found.tested, "models_kept": len(models.found.models)}
    return _Findings(
        build_table((*columns, *MODEL_SHARE_COLUMNS), values | models.snp_columns(window)),
        facts,
        build_table(MODEL_COLUMNS, models.model_columns(window)),
    )


def _binary(window: NamedLocus, options: ScanOptions, method: Binary, threads: int, quiet: bool) -> _Findings:
    effects = binary_effects(window.locus, method.on_above, options.level, threads, quiet)
    final_log.log_binary(window, effects)
    table = build_table((*SNP_COLUMNS, *BINARY_COLUMNS), window.columns() | effects.columns)
    facts = {name: getattr(effects, name) for name in ("on_above", "n_on", "n_off", "kappa")}
    return _Findings(table, facts | {"alpha": None if isnan(effects.alpha) else effects.alpha})
