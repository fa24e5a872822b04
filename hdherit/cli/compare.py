"""hdherit compare"""

from typing import Any

import click

from hdherit.api.pooled import compare
from hdherit.cli import options as shared
from hdherit.cli.help import PATH, command_with_example, file_option, groups_option


@command_with_example("compare", "hdherit compare --bfile demo/genotypes --tissues sheet.csv --out compared")
@click.argument("parts", nargs=-1, type=PATH)
@shared.genotype_options
@file_option("--tissues", "A sheet with the columns tissue, expression and, if wanted, covariates.", "SHEET")
@shared.table_options
@shared.gene_options
@shared.analysis_options
@groups_option
@shared.threads_option
@shared.memory_option
@click.option("--chunk", metavar="J/K", help="Fit part J of K, and write only J-of-K.parquet.")
@click.option("--dry-run", is_flag=True, help="Check every tissue's files, and fit nothing.")
@shared.quiet_option
@click.option("--out", type=PATH, metavar="DIR", help="Folder for the tables, the page and the figure.")
def command(**arguments: Any) -> None:
    """Measure how much cis regulation tissues share.

    Give the genotypes and --tissues. Or give PARTS, the files from --chunk or an earlier genes.parquet, to
    pool them without fitting anything.
    """
    shared.call(compare, **arguments)
