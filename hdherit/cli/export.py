"""hdherit export"""

from typing import Any

import click
from click.core import ParameterSource

from hdherit.analyses.export.models import Filters
from hdherit.analyses.export.runner import CLIENTS
from hdherit.api.results import export
from hdherit.cli import options as shared
from hdherit.cli.help import PATH, choice, command_with_example, file_option
from hdherit.cli.imports import keep_pandas_out


@command_with_example(
    "export", "hdherit export finemap --format predictdb --bfile demo/genotypes --out predictdb"
)
@click.argument("folder", type=PATH, metavar="DIR")
@click.option(
    "--format",
    required=True,
    type=choice(*CLIENTS),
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
@shared.genotype_options
@file_option("--keep", "Take LD from these samples only.")
@file_option("--remove", "Leave these samples out of the LD.")
@file_option("--genes", "Export only these genes.")
@shared.quiet_option
@click.option("--out", required=True, type=PATH, metavar="DIR", help="Folder for the files.")
def command(quiet: bool, **arguments: Any) -> None:
    """Write the results of `hdherit finemap` for a TWAS or for colocalization.

    DIR is the folder that it wrote. predictdb and --match also need the study's genotypes, for LD.
    """
    keep_pandas_out()
    source = click.get_current_context().get_parameter_source
    export(
        **{name: value for name, value in arguments.items() if source(name) is not ParameterSource.DEFAULT}
    )
