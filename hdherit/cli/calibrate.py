"""hdherit calibrate"""

import logging
from pathlib import Path
from typing import Any

import click

from hdherit.analyses.calibration.simulation import simulate
from hdherit.analyses.calibration.table import calibration_table, coverage_lines, save_calibration_figure
from hdherit.analyses.calibration.traits import Noise, parse_scenarios
from hdherit.api.keywords import options_of, sources_of
from hdherit.cli import options as shared
from hdherit.cli.help import DEMO, PATH, command_with_example
from hdherit.errors import InputError
from hdherit.inputs.sources import input_files
from hdherit.pipeline.provenance import describe_run
from hdherit.pipeline.scan import load_cohort
from hdherit.results.files import write_table
from hdherit.results.folder import output_folder

log = logging.getLogger(__name__)

_CHEAP_ESTIMATORS = "eigenprism,rstar,unconstrained"
_TABLE, _FIGURE = "calibration.tsv", "calibration.png"


@command_with_example("calibrate", f"hdherit calibrate {DEMO} --window 100kb --draws 20 --out calibration")
@shared.input_options
@shared.gene_options
@shared.analysis_options
@shared.prior_option
@click.option(
    "--also",
    metavar="NAMES",
    default=_CHEAP_ESTIMATORS,
    show_default=True,
    help="Further estimators, as in `run`.",
)
@click.option("--r2", metavar="LIST", default="0,0.05,0.2,0.5", show_default=True, help="True values of r².")
@click.option(
    "--causal",
    metavar="LIST",
    default="1,5,all",
    show_default=True,
    help="Numbers of causal SNPs; 'random' draws all effects from the random-effects model.",
)
@click.option(
    "--background",
    metavar="LIST",
    default="0",
    show_default=True,
    help="True shares of a genome-wide background, which follows the samples' kinship.",
)
@click.option(
    "--noise",
    type=click.Choice(["gaussian", "heavy", "skewed"]),
    default="gaussian",
    show_default=True,
    help="'heavy' is Student's t on 3 degrees of freedom, and 'skewed' is log-normal.",
)
@click.option(
    "--windows", type=click.IntRange(min=1), default=20, show_default=True, help="Genes whose windows to use."
)
@click.option(
    "--draws", type=click.IntRange(min=1), default=500, show_default=True, help="Traits for each scenario."
)
@shared.threads_option
@shared.quiet_option
@click.option("--out", type=PATH, metavar="DIR", required=True, help="Folder for the table and the figure.")
def command(
    r2: str,
    causal: str,
    background: str,
    noise: Noise,
    windows: int,
    draws: int,
    threads: int,
    quiet: bool,
    out: Path,
    **arguments: Any,
) -> None:
    """Measure each method on traits simulated from your genotypes.

    Windows come from --expression or --annotation; the measured expression is not used.
    """
    sources, options = sources_of(arguments), options_of(arguments)
    if isinstance(sources.sample_weights, Path):
        raise click.UsageError("calibrate draws the same noise for every sample. Leave out --sample-weights.")
    scenarios = parse_scenarios(r2, causal, background)
    if sources.expression is None and sources.annotation is None:
        raise InputError("Give the genes' positions with --expression or --annotation.")
    inputs = input_files(sources, options)
    with output_folder(out, "calibrate", [_TABLE, f"{_TABLE}.json", _FIGURE], inputs) as folder:
        cohort = load_cohort(sources, options)
        calibration = simulate(cohort, options, scenarios, windows, draws, noise, threads, quiet)
        table = calibration_table(calibration)
        settings = {"noise": noise, "draws": draws, "windows": calibration.windows}
        provenance = describe_run("calibrate", sources, cohort, options) | {"simulation": settings}
        write_table(table, provenance, folder.new / _TABLE)
        save_calibration_figure(table, options.level, folder.new / _FIGURE)
        folder.publish()
    for line in coverage_lines(table):
        log.info(line)
    log.info(f"Wrote {out / _TABLE} and {out / _FIGURE}")
