"""hdherit export"""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from hdherit.analyses.export.models import Filters
from hdherit.analyses.export.runner import Request, export
from hdherit.cli import options as shared
from hdherit.cli.help import command_with_example
from hdherit.cli.input_options import genotype_options, take_sources
from hdherit.cli.parameters import PATH, choice, file_option


@command_with_example(
    "export", "hdherit export finemap --format predictdb --bfile demo/genotypes --out predictdb"
)
@click.argument("folder", type=PATH, metavar="DIR")
@click.option(
    "--format",
    "client",
    required=True,
    type=choice("fusion", "predictdb", "plink", "susie"),
    help="For FUSION, S-PrediXcan, plink2 --score or coloc. The last, susie, has every SNP and is private.",
)
@file_option(
    "--match",
    "Use only the SNPs of this .bim, .pvar or GWAS table, under its IDs. Given again, those of every file.",
    multiple=True,
)
@click.option("--min-r2", default=Filters.min_r2, show_default=True, help="Least twas_cv_r2 of a gene.")
@click.option("--max-p", default=Filters.max_p, show_default=True, help="Largest twas_cv_p_value of a gene.")
@click.option(
    "--min-kept",
    default=Filters.min_kept,
    show_default=True,
    help="Least share of a model's predicted variance that the SNPs of --match must keep.",
)
@click.option(
    "--window-statistics",
    is_flag=True,
    help="Give FUSION every SNP's z, for its --coloc_P. The files are then private: with the genotypes, they "
    "give back each person's values.",
)
@click.option("--allow-empty", is_flag=True, help="If no gene passes, write an empty list and succeed.")
@genotype_options
@file_option("--keep", "Take LD from these samples only.")
@file_option("--remove", "Leave these samples out of the LD.")
@file_option("--genes", "Export only these genes.")
@shared.quiet_option
@click.option("--out", required=True, type=PATH, metavar="DIR", help="Folder for the files.")
def command(
    folder: Path,
    client: str,
    match: tuple[Path, ...],
    genes: Path | None,
    allow_empty: bool,
    window_statistics: bool,
    out: Path,
    **arguments: Any,
) -> None:
    """Write the results of `hdherit finemap` for a TWAS or for colocalization.

    DIR is the folder that it wrote. predictdb and --match also need the study's genotypes, for LD.
    """
    del arguments["quiet"]
    filters = Filters(*(arguments.pop(name) for name in ("min_r2", "max_p", "min_kept")))
    given = [f"--{name}" for name, value in arguments.items() if value is not None]
    needs_ld = client == "predictdb" or (bool(match) and client != "susie")
    if client == "fusion" and not match:
        raise click.UsageError(
            "--format fusion needs --match with the .bim of FUSION's LD reference, and the study's "
            "genotypes. Without a word, FUSION drops each weight whose SNP is not in that reference."
        )
    if given and not needs_ld:
        without = "" if client == "susie" else " without --match"
        raise click.UsageError(
            f"--format {client} reads no genotypes{without}. Leave out {' and '.join(given)}."
        )
    if needs_ld and not set(given) - {"--keep", "--remove"}:
        what = "--match" if match else "--format predictdb"
        raise click.UsageError(f"{what} needs genotypes for LD: give the study's, for instance with --bfile.")
    if client == "susie":
        _refuse(["min_r2", "max_p", "min_kept"], "is for weights; --format susie writes every credible set")
    if client != "fusion":
        _refuse(["window_statistics"], "is for --format fusion")
    if not match:
        _refuse(["min_kept"], "needs --match")
    genotypes = take_sources(arguments) if needs_ld else None
    export(folder, Request(client, filters, genotypes, match, genes, allow_empty, window_statistics), out)


def _refuse(names: list[str], cause: str) -> None:
    for name in names:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} {cause}.")
