"""hdherit reproduce"""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from hdherit.cli import options as shared
from hdherit.cli.help import PATH, command_with_example
from hdherit.estimators.registry import check_estimators
from hdherit.reproduce import battey_reid
from hdherit.reproduce.replicates import Replicates
from hdherit.results.folder import publishing

log = logging.getLogger(__name__)


@click.group("reproduce")
def command() -> None:
    """Repeat a published simulation, and set our numbers beside its own."""


def _study_options(study: Any) -> Any:
    for option in (
        shared.quiet_option,
        shared.threads_option,
        click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed."),
        click.option(
            "--replicates",
            type=click.IntRange(2, 100_000),
            default=500,
            show_default=True,
            help="Simulated data sets for each setting.",
        ),
        click.option("--out", type=PATH, metavar="DIR", required=True, help="Folder for the files."),
    ):
        study = option(study)
    return study


@command_with_example("table-s1", "hdherit reproduce table-s1 --replicates 20 --out table_s1")
@_study_options
def reproduce_table_s1(out: Path, replicates: int, seed: int, threads: int, quiet: bool) -> None:
    """Table S1 and Figure 1 of Dicker and Erdogdu.

    Six estimators of the residual variance, at four sparsities. Needs the lasso extra.
    """
    from hdherit.reproduce import table_s1  # here, so that `hdherit --help` does not wait for matplotlib

    check_estimators(table_s1.FURTHER)
    names = ["table_s1.tsv", "table_s1_estimates.tsv", "figure_1.png", "figure_1.pdf"]
    with publishing(out, "table-s1", names) as (table, each, *figures):
        study = Replicates(replicates, seed)
        estimates = study.run(table_s1.simulate, threads, quiet)
        study.write(table_s1.each_estimate(estimates), each)
        study.write(table_s1.compare(estimates), table)
        table_s1.draw(estimates, figures)
    click.echo(table_s1.as_text(estimates))
    log.info(f"Wrote Table S1 and Figure 1 to {out}")


@command_with_example("figure-2", "hdherit reproduce figure-2 --replicates 20 --out figure_2")
@_study_options
def reproduce_figure_2(out: Path, replicates: int, seed: int, threads: int, quiet: bool) -> None:
    """Figure 2 of Dicker and Erdogdu.

    Limiting variances of the MLE, the method of moments and least squares, checked by simulation.
    """
    from hdherit.reproduce import figure_2

    names = ["figure_2.tsv", "figure_2_simulated.tsv", "figure_2.png", "figure_2.pdf"]
    with publishing(out, "figure-2", names) as (curves, table, *figures):
        study = Replicates(replicates, seed)
        comparison = figure_2.compare(study.run(figure_2.simulate, threads, quiet))
        study.write(figure_2.curves(), curves)
        study.write(comparison, table)
        figure_2.draw(comparison, figures)
    click.echo(figure_2.as_text(comparison))
    log.info(f"Wrote Figure 2 to {out}")


@command_with_example("battey-reid", "hdherit reproduce battey-reid --out battey_reid")
@click.option("--out", type=PATH, metavar="DIR", help="Folder for battey_reid.tsv, which adds our range.")
@click.option(
    "--replicates",
    "designs",
    type=click.IntRange(2, 10_000),
    default=50,
    show_default=True,
    help="Random designs for each setting, each with 1,000 data sets.",
)
@click.option("--seed", default=0, type=click.IntRange(min=0), show_default=True, help="Seed of the designs.")
@shared.threads_option
@shared.quiet_option
def reproduce_battey_reid(out: Path | None, designs: int, seed: int, threads: int, quiet: bool) -> None:
    """The simulation table of Battey and Reid.

    Coverage and length of the intervals behind `hdherit effects`, with equally correlated columns.
    """
    with publishing(out, "battey-reid", ["battey_reid.tsv"]) if out else nullcontext() as files:
        study = Replicates(designs, seed)
        simulated = study.run(battey_reid.simulate, threads, quiet)
        click.echo(battey_reid.as_text(simulated))
        if files:
            study.write(battey_reid.compare(simulated), files[0])
    if out:
        log.info(f"Wrote {out / 'battey_reid.tsv'}")


for each in (reproduce_table_s1, reproduce_figure_2, reproduce_battey_reid):
    command.add_command(each)
