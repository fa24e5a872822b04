"""hdherit summary"""

from pathlib import Path

import click

from hdherit.cli.help import PATH, command_with_example, groups_option
from hdherit.cli.imports import keep_pandas_out
from hdherit.results.summaries import Summaries


@command_with_example("summary", "hdherit summary h2.tsv")
@click.argument("results", nargs=-1, required=True, type=PATH)
@groups_option
@click.option("--top", type=click.IntRange(min=0), default=10, show_default=True, help="Genes to list.")
@click.option("--tsv", is_flag=True, help="Print only the table of methods, or of gene sets, tab-separated.")
def command(results: tuple[Path, ...], groups: Path | None, top: int, tsv: bool) -> None:
    """Print the mean r² over genes, counts and the top genes.

    RESULTS are tables from `run` or `merge`. Several are set side by side.
    """
    keep_pandas_out()
    found = Summaries.of([(str(path), path) for path in results], groups)
    click.echo(found.tsv() if tsv else found.text(top), nl=not tsv)
