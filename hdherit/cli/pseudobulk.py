"""hdherit pseudobulk"""

from pathlib import Path
from typing import Any

import click

from hdherit.cli import options as shared
from hdherit.cli.help import PATH, command_with_example
from hdherit.errors import require_extra


@command_with_example(
    "pseudobulk",
    "hdherit pseudobulk demo/simulated_cells.h5ad --donor donor --cell-type cell_type --out bulk",
)
@click.argument("cells", metavar="FILE.h5ad", type=PATH)
@click.option(
    "--donor", metavar="COLUMN", required=True, help="The column of obs that names each cell's donor."
)
@click.option("--cell-type", metavar="COLUMN", help="The column with its type.  [default: all are one type]")
@click.option(
    "--layer",
    metavar="NAME",
    help="Where the counts are: X, raw or a layer's name.  [default: wherever there are raw counts]",
)
@click.option(
    "--min-cells",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    metavar="N",
    help="Leave a donor out of a cell type with fewer cells.",
)
@click.option(
    "--min-donors",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    metavar="N",
    help="Leave out a cell type with fewer donors.",
)
@shared.quiet_option
@click.option("--out", type=PATH, metavar="DIR", required=True, help="Folder for the tables and their sheet.")
def command(cells: Path, **arguments: Any) -> None:
    """Sum single cells' counts by donor and cell type.

    Each cell type gets a table for `hdherit run --expression`, and DIR/tissues.tsv lists them for
    `hdherit compare --tissues`.
    """
    require_extra("anndata", "anndata", "Reading .h5ad files")
    from hdherit.pseudobulk.tables import write_pseudobulk

    write_pseudobulk(cells, **arguments)
