"""The analysis and job options that several commands share."""

import logging
from dataclasses import fields
from typing import Any

import click

from hdherit.cli.parameters import Decorator, choice, file_option, take_arguments, together
from hdherit.estimators.registry import FURTHER
from hdherit.model.trait import NORMALIZATIONS
from hdherit.pipeline.options import LEAST_CARRIERS, PRESETS, ScanOptions, resolve_options
from hdherit.pipeline.resources import allowed_cpus

_DEFAULTS = ScanOptions()


def _setting(name: str, text: str, shown: str | None = None, **details: Any) -> Decorator[Any]:
    """Its value stays None unless given, so that it can override a preset."""
    return click.option(
        f"--{name}", help=f"{text}  [default: {shown or getattr(_DEFAULTS, name)}]", **details
    )


def _silence(_: click.Context, __: click.Parameter, quiet: bool) -> bool:
    if quiet:
        logging.getLogger("hdherit").setLevel(logging.ERROR)
    return quiet


seed_option = _setting("seed", "Seed of every random choice.", type=int)
level_option = _setting("level", "Confidence level.", type=float)
analysis_options = together(
    _setting("window", "Flank on each side: 500000, 500kb, 1Mb or 1e6.", "1Mb", metavar="DISTANCE"),
    _setting("anchor", "What the flanks start from.", type=choice("gene", "tss", "midpoint")),
    _setting(
        "maf",
        "Keep variants with at least this minor allele frequency.",
        f"{_DEFAULTS.maf}, and {LEAST_CARRIERS} carriers",
        type=float,
    ),
    _setting("geno", "Keep variants with at most this missing rate.", type=float),
    _setting("scale", "Divide genotypes by their SD, or as GCTA does.", type=choice("sample", "hwe")),
    _setting(
        "normalize",
        "Rank the values to the fitted model's quantiles, to normal ones, or not at all.",
        type=choice(*NORMALIZATIONS),
    ),
    _setting("prune", "Prune SNPs at this absolute correlation, or 'paper'.", "off", metavar="R"),
    _setting(
        "kinship",
        "Genome-wide background for relatives: fitted if the genotypes call for it, never, or from a file.",
        metavar="auto|none|FILE",
    ),
    _setting(
        "genotype-pcs",
        "Ancestry components to add; auto adds those that stand out.",
        "auto",
        metavar="auto|N",
    ),
    _setting(
        "equalize-sexes",
        "On X, give the trait one mean and noise in both sexes.",
        "yes",
        type=choice("yes", "no"),
    ),
    _setting(
        "equalize-ancestries",
        "Give the trait the same noise in every ancestry.",
        "yes",
        type=choice("yes", "no"),
    ),
    seed_option,
    click.option(
        "--preset",
        type=choice(*PRESETS),
        help="The preprocessing of Dicker and Erdogdu; options override it.",
    ),
    level_option,
)
also_option = click.option(
    "--also",
    metavar="NAMES",
    multiple=True,
    help=f"Further estimators, separated by commas: {', '.join(sorted(FURTHER))}.",
)
prior_option = file_option("--prior", "Weight SNPs by the prior.json of `hdherit partition`.")
threads_option = click.option(
    "--threads",
    type=click.IntRange(min=1),
    default=allowed_cpus,
    metavar="N",
    help="Worker processes.  [default: the CPUs that this job may use]",
)
memory_option = click.option(
    "--memory", metavar="SIZE", help="Memory to fit in, such as 4G.  [default: what this job may use]"
)
quiet_option = click.option(
    "--quiet", is_flag=True, callback=_silence, help="No log, progress bar or summary."
)


def take_options(arguments: dict[str, Any]) -> ScanOptions:
    """Remove the values of `analysis_options` and `also_option` from a command's arguments."""
    return resolve_options(
        **take_arguments(arguments, ["preset", *(field.name for field in fields(ScanOptions))])
    )
