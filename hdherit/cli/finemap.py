"""hdherit finemap"""

import logging
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from hdherit.cli import options as shared
from hdherit.cli import run
from hdherit.cli.help import DEMO, command_with_example
from hdherit.cli.input_options import take_sources
from hdherit.cli.parameters import PATH
from hdherit.cli.without_pandas import keep_pandas_out
from hdherit.errors import InputError
from hdherit.estimators.finemap.columns import SNPS, WINDOWS
from hdherit.estimators.finemap.estimator import CV_MAX_P, finemap_estimator
from hdherit.inputs.paths import input_files
from hdherit.pipeline.chunks import Chunk
from hdherit.pipeline.resources import parse_memory
from hdherit.pipeline.runner import scan_to_file
from hdherit.pipeline.scan import prepare_scan
from hdherit.results.files import folder_files, read_results
from hdherit.results.folder import output_folder
from hdherit.results.streamed import associations_file

log = logging.getLogger(__name__)

# Weights on the SNPs of a negative control would be of no use.
_OF_RUN = [option for option in run.command.params if option.name not in ("out", "negative_control")]


@command_with_example("finemap", f"hdherit finemap {DEMO} --out finemap", params=_OF_RUN)
@click.option(
    "--cv-max-p",
    default=CV_MAX_P,
    show_default=True,
    metavar="P",
    help="Cross-validate the genes whose p_value is at most this.",
)
@click.option("--out", type=PATH, metavar="DIR", help="Folder for the tables of genes and SNPs.")
def command(cv_max_p: float, out: Path | None, dry_run: bool, **arguments: Any) -> None:
    """Find credible sets and TWAS weights for every gene.

    It takes the options of `hdherit run` and writes its columns too. If it is killed, the same command
    goes on from where it stopped. What would give back people's values goes to DIR.private, beside the
    folder, which is not for sharing.
    """
    sources, options = take_sources(arguments), shared.take_options(arguments)
    if not 0 <= cv_max_p <= 1:
        raise InputError(f"--cv-max-p is a number from 0 to 1, not {cv_max_p}.")
    if out is None and not dry_run:
        raise click.UsageError("Missing option '--out'.")
    chunk = None if arguments["chunk"] is None else Chunk.parse(arguments["chunk"])
    memory = None if arguments["memory"] is None else parse_memory(arguments["memory"])
    if options.prune is not None:
        log.warning("Pruning drops most causal SNPs, so there will be weights but no pip or credible sets.")
    keep_pandas_out()
    estimator = partial(finemap_estimator, seed=options.seed, cv_max_p=cv_max_p)
    inputs, names = input_files(sources, options), folder_files([SNPS.name])
    with nullcontext() if dry_run or out is None else output_folder(out, "finemap", names, inputs) as folder:
        associations = None
        if folder:
            folder.private([f"{WINDOWS.name}.parquet"])
            associations = associations_file(arguments["associations"], inputs, chunk=chunk, folder=folder)
        scan = prepare_scan(sources, options, chunk, arguments["threads"], memory, estimator, associations)
        if folder is None:
            log.info(f"Dry run: {len(scan.ranges):,} genes would be fine-mapped; nothing was written")
        else:
            scan_to_file(scan, sources, folder, arguments["quiet"])
            _log_findings(folder.path)


def _log_findings(out: Path) -> None:
    genes = read_results(out).table
    sets, p_values = (genes[name].drop_null().to_pylist() for name in ("n_credible_sets", "cv_p_value"))
    log.info(f"Credible sets: {sum(sets):,}, in {sum(map(bool, sets)):,} of {len(sets):,} genes fine-mapped")
    predicted = sum(p_value <= 0.05 for p_value in p_values)
    if p_values:
        log.info(f"cv_p_value is at most 0.05 for {predicted:,} of {len(p_values):,} genes cross-validated")
