"""hdherit report"""

from typing import Any

import click

from hdherit.api.results import FIGURE_NAMES, report
from hdherit.cli import options as shared
from hdherit.cli.help import PATH, choice, command_with_example
from hdherit.cli.imports import keep_pandas_out


@command_with_example("report", "hdherit report h2.tsv --out h2.html")
@click.argument("results", type=PATH)
@click.option("--out", type=PATH, metavar="FILE", help="The page, ending in .html.")
@click.option("--figure", type=PATH, metavar="FILE", help="Save an overview: .png, .pdf or .svg.")
@click.option(
    "--save",
    type=(choice(*FIGURE_NAMES), PATH),
    metavar="NAME FILE",
    multiple=True,
    help=f"Save one figure alone, as .png, .pdf or .svg; may be repeated. NAME is {', '.join(FIGURE_NAMES)}.",
)
@shared.quiet_option
def command(quiet: bool, **arguments: Any) -> None:
    """Write one HTML page with figures and a gene table.

    RESULTS is a table from `run` or `merge`, or a folder from `finemap`. The page is self-contained and
    works offline.
    """
    keep_pandas_out()
    if not (arguments["out"] or arguments["figure"] or arguments["save"]):
        raise click.UsageError("Give --out for the page, or --figure or --save for a figure.")
    report(**arguments)
