"""The options that several commands share. Their help is in `api/keywords.py`."""

import logging
from collections.abc import Callable
from typing import Any

import click

from hdherit.api.keywords import MEANINGS
from hdherit.arguments import flag
from hdherit.cli.help import PATH, Decorator, choice, file_option, together
from hdherit.cli.imports import keep_pandas_out
from hdherit.model.trait import NORMALIZATIONS
from hdherit.pipeline.options import PRESETS
from hdherit.pipeline.resources import allowed_cpus


def option(keyword: str, **details: Any) -> Decorator[Any]:
    """Its value stays None unless given, so that it can override a preset."""
    return click.option(flag(keyword), help=MEANINGS[keyword], **details)


def path_option(keyword: str, metavar: str = "FILE", multiple: bool = False) -> Decorator[Any]:
    return option(keyword, type=PATH, metavar=metavar, multiple=multiple)


def _silence(_: click.Context, __: click.Parameter, quiet: bool) -> bool:
    if quiet:
        logging.getLogger("hdherit").setLevel(logging.ERROR)
    return quiet


genotype_options = together(
    path_option("bfile", "PREFIX"),
    path_option("pfile", "PREFIX"),
    *map(path_option, ("vcf", "bgen", "sample")),
)
selection_options = together(*map(path_option, ("keep", "remove", "extract", "exclude")))
table_options = together(
    path_option("annotation"),
    path_option("covariates", multiple=True),
    selection_options,
    path_option("id_map"),
    option("counts", type=choice("auto", "yes", "no")),
    option("expression_pcs", metavar="N|auto"),
    option("overall_level", type=choice("auto", "yes", "no")),
    option("sample_weights", metavar="auto|none|FILE"),
    option("mismatched", type=choice("drop", "keep")),
    option("categorical", metavar="NAMES", multiple=True),
    option("numeric", metavar="NAMES", multiple=True),
    option("missing", metavar="CODE", multiple=True),
)
input_options = together(
    genotype_options,
    file_option("--expression", "Phenotype BED, or a matrix with --annotation."),
    table_options,
)
gene_options = together(path_option("genes"), option("chr", metavar="NAMES", multiple=True))
sumstats_options = together(
    path_option("sumstats"),
    option("sumstats_columns", metavar="ROLE=HEADING,...", multiple=True),
    option("ld", type=choice("reference", "in-sample")),
    option("n", metavar="N"),
    option("trait", type=choice("quantitative", "binary")),
    option("cases", metavar="N"),
    option("prevalence", metavar="K"),
    option("trait_sd", metavar="SD"),
    option("statistic", type=choice("wald", "score", "from-p")),
)
seed_option, level_option = option("seed", type=int), option("level", type=float)
analysis_options = together(
    option("window", metavar="DISTANCE"),
    option("anchor", type=choice("gene", "tss", "midpoint")),
    option("maf", type=float),
    option("geno", type=float),
    option("scale", type=choice("sample", "hwe")),
    option("normalize", type=choice(*NORMALIZATIONS)),
    option("prune", metavar="R"),
    option("kinship", metavar="auto|none|FILE"),
    option("genotype_pcs", metavar="auto|N"),
    option("equalize_sexes", type=choice("yes", "no")),
    option("equalize_ancestries", type=choice("yes", "no")),
    seed_option,
    option("preset", type=choice(*PRESETS)),
    level_option,
)
prior_option = path_option("prior")
threads_option = option("threads", type=click.IntRange(min=1), default=allowed_cpus, metavar="N")
memory_option = option("memory", metavar="SIZE")
quiet_option = click.option(
    "--quiet", is_flag=True, callback=_silence, help="No log, progress bar or summary."
)


def call(function: Callable[..., object], quiet: bool, **arguments: Any) -> None:
    """A function that fits a study. A command keeps nothing in memory, so it needs --out."""
    if arguments["out"] is None and not arguments["dry_run"]:
        raise click.UsageError("Missing option '--out'.")
    keep_pandas_out()
    function(progress=not quiet, **arguments)
