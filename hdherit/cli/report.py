"""hdherit report"""

import logging
from pathlib import Path

import click

from hdherit.cli import options as shared
from hdherit.cli.help import command_with_example
from hdherit.cli.parameters import PATH, choice
from hdherit.errors import InputError
from hdherit.results.atomic import FIGURE_ENDINGS, replacing
from hdherit.results.files import read_results
from hdherit.results.protection import check_writable_as
from hdherit.results.rows import ok_rows, require_distinct_genes

log = logging.getLogger(__name__)

# Named here as well as in the gallery, so that `hdherit --help` does not wait for matplotlib.
FIGURE_NAMES = ("genome", "forest", "distribution", "lengths", "qq")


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
def command(
    results: Path, out: Path | None, figure: Path | None, save: tuple[tuple[str, Path], ...], quiet: bool
) -> None:
    """Write one HTML page with figures and a gene table.

    RESULTS is a table from `run` or `merge`, or a folder from `finemap`. The page is self-contained and
    works offline.
    """
    from hdherit.results.report.credible_sets import read_snps
    from hdherit.results.report.gallery import save_chart, save_overview
    from hdherit.results.report.notices import notices
    from hdherit.results.report.page import report_page

    figures = ([("--figure", figure)] if figure else []) + [("--save", path) for _, path in save]
    _check_outputs(results, out, figures)
    read = read_results(results)
    require_distinct_genes(read.table, results)
    if figures and not ok_rows(read.table).num_rows:
        raise InputError(
            f"No gene in {results} has the status ok, so there is no figure. Leave out {figures[0][0]}."
        )
    for notice in notices(read):
        log.warning(notice)
    if out:
        page = report_page(
            read, results.resolve().name if results.is_dir() else results.name, read_snps(results)
        )
        with replacing(out) as temporary:
            temporary.write_text(page, encoding="utf-8", errors="replace")
        log.info(f"Wrote {out}")
    if figure:
        save_overview(read, figure)
        log.info(f"Wrote {figure}")
    for name, path in save:
        save_chart(name, read, path)
        log.info(f"Wrote {path}")


def _check_outputs(results: Path, out: Path | None, figures: list[tuple[str, Path]]) -> None:
    if out:
        check_writable_as("--out", out, (".html", ".htm"), [results])
    elif not figures:
        raise click.UsageError("Give --out for the page, or --figure or --save for a figure.")
    taken = set()
    for option, path in figures:
        check_writable_as(option, path, FIGURE_ENDINGS, [results])
        if path.resolve() in taken:
            raise InputError(f"Two figures would be written to {path}. Give each its own file.")
        taken.add(path.resolve())
