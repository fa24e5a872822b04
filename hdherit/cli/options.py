"""Options that several commands share, defined once."""

import logging
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import click

from hdherit.inputs.study import Sources
from hdherit.scanning.allocation import allowed_cpus
from hdherit.scanning.options import PRESETS, ScanOptions, resolve_options
from hdherit.scanning.sources import gather_sources

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]

PATH = click.Path(path_type=Path, readable=False)
_DEFAULTS = ScanOptions()


def _together(*decorators: Decorator[Any]) -> Decorator[Any]:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _file(flag: str, text: str, metavar: str = "FILE", multiple: bool = False) -> Decorator[Any]:
    return click.option(
        flag, type=PATH, metavar=metavar, multiple=True, callback=None if multiple else _only, help=text
    )


def _only(_: click.Context, option: click.Parameter, paths: tuple[Path, ...]) -> Path | None:
    """click would keep the last of several files and drop the others without a word."""
    if len(paths) > 1:
        raise click.UsageError(
            f"{option.opts[0]} takes one file, and was given {len(paths)}. Join them into one."
        )
    return paths[0] if paths else None


def _setting(name: str, text: str, shown: str | None = None, **details: Any) -> Decorator[Any]:
    """Its value stays None unless given, so that it can override a preset."""
    return click.option(
        f"--{name}", help=f"{text}  [default: {shown or getattr(_DEFAULTS, name)}]", **details
    )


def _choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


def _silence(_: click.Context, __: click.Parameter, quiet: bool) -> bool:
    if quiet:
        logging.getLogger("hdherit").setLevel(logging.ERROR)
    return quiet


input_options = _together(
    _file(
        "--bfile", "PLINK 1 fileset. Here and in the next two, {chrom} stands for each chromosome.", "PREFIX"
    ),
    _file("--pfile", "PLINK 2 fileset; dosages are used if present.", "PREFIX"),
    _file("--vcf", "VCF or BCF with GT or DS."),
    _file("--expression", "Phenotype BED, or a matrix with --annotation."),
    _file("--annotation", "Gene positions: a table (gene_id chrom start end [strand]), BED, GTF or GFF3."),
    _file("--covariates", "Covariates, in either orientation; may be repeated.", multiple=True),
    _file("--keep", "Use only these samples."),
    _file("--remove", "Leave out these samples."),
    _file("--extract", "Use only these variants."),
    _file("--exclude", "Leave out these variants."),
    _file("--id-map", "Two columns: the expression sample ID, then the genotype sample ID."),
)
gene_options = _together(
    _file("--genes", "Use only these genes."),
    click.option(
        "--chr", "chromosomes", metavar="NAMES", multiple=True, help="Use only these chromosomes: 1-22,X."
    ),
)
seed_option = _setting("seed", "Seed of every random choice.", type=int)
level_option = _setting("level", "Confidence level.", type=float)
analysis_options = _together(
    _setting("window", "Flank on each side: 500000, 500kb, 1Mb or 1e6.", "1Mb", metavar="DISTANCE"),
    _setting("anchor", "What the flanks start from.", type=_choice("gene", "tss", "midpoint")),
    _setting("maf", "Keep variants with at least this minor allele frequency.", type=float),
    _setting("geno", "Keep variants with at most this missing rate.", type=float),
    _setting("scale", "Divide genotypes by their SD, or as GCTA does.", type=_choice("sample", "hwe")),
    _setting("normalize", "Transform of the expression, before covariates.", type=_choice("rank", "none")),
    _setting("prune", "Prune SNPs at this absolute correlation, or 'paper'.", "off", metavar="R"),
    seed_option,
    click.option(
        "--preset",
        type=_choice(*PRESETS),
        help="The preprocessing of Dicker and Erdogdu; options override it.",
    ),
    level_option,
)
also_option = click.option(
    "--also",
    metavar="NAMES",
    multiple=True,
    help="Further estimators, separated by commas: rstar, unconstrained, eigenprism, ols, amp, "
    "scaled-lasso, rcv-lasso.",
)
threads_option = click.option(
    "--threads",
    type=click.IntRange(min=1),
    default=allowed_cpus,
    metavar="N",
    help="Worker processes.  [default: the CPUs that this job may use]",
)
quiet_option = click.option(
    "--quiet", is_flag=True, callback=_silence, help="No log, progress bar or summary."
)


def take_sources(arguments: dict[str, Any]) -> Sources:
    """Remove the values of `input_options` and `gene_options` from a command's arguments."""
    return gather_sources(**_take(arguments, [field.name for field in fields(Sources)]))


def take_options(arguments: dict[str, Any]) -> ScanOptions:
    """Remove the values of `analysis_options` and `also_option` from a command's arguments."""
    return resolve_options(**_take(arguments, ["preset", *(field.name for field in fields(ScanOptions))]))


def _take(arguments: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: arguments.pop(name) for name in names if name in arguments}
