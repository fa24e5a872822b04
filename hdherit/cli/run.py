"""hdherit run"""

import logging
from pathlib import Path
from typing import Any

import click

from hdherit.cli import options as shared
from hdherit.cli.help import DEMO, command_with_example
from hdherit.cli.input_options import gene_options, input_options, take_sources
from hdherit.cli.parameters import PATH
from hdherit.cli.sumstats_options import regions_option, sumstats_options
from hdherit.cli.without_pandas import keep_pandas_out
from hdherit.inputs.paths import input_files
from hdherit.pipeline.chunks import Chunk
from hdherit.pipeline.resources import parse_memory
from hdherit.pipeline.runner import scan_to_file
from hdherit.pipeline.scan import prepare_scan
from hdherit.results.files import check_output
from hdherit.results.streamed import associations_file


@command_with_example("run", f"hdherit run {DEMO} --out h2.tsv")
@input_options
@click.option(
    "--phenotype-groups",
    metavar="auto|none|FILE",
    help="Also test groups of phenotypes: LeafCutter's clusters, a gene's transcripts, or the groups in a "
    "file's second column.  [default: auto]",
)
@sumstats_options
@gene_options
@regions_option
@shared.analysis_options
@shared.prior_option
@shared.also_option
@click.option(
    "--negative-control", is_flag=True, help="Give each gene a window far away, and check the p-values."
)
@shared.threads_option
@shared.memory_option
@click.option("--chunk", metavar="J/K", help="Fit part J of K, counted from 1, for `hdherit merge`.")
@click.option("--dry-run", is_flag=True, help="Say what is read and what the run needs, and fit nothing.")
@shared.quiet_option
@click.option(
    "--associations",
    type=PATH,
    metavar="FILE",
    help="Also write every SNP's own test, as .parquet. It is private: it gives back each person's values.",
)
@click.option("--out", type=PATH, metavar="FILE", help="Results: .tsv, .tsv.gz, .parquet, or - for stdout.")
def command(
    out: Path | None,
    associations: Path | None,
    threads: int,
    memory: str | None,
    chunk: str | None,
    dry_run: bool,
    quiet: bool,
    **arguments: Any,
) -> None:
    """Estimate the cis-heritability of every gene.

    If a run is killed, the same command goes on from where it stopped.
    """
    sources, options = take_sources(arguments), shared.take_options(arguments)
    inputs, part = input_files(sources, options), None if chunk is None else Chunk.parse(chunk)
    if out is not None:
        check_output(out, inputs)
    elif not dry_run:
        raise click.UsageError("Missing option '--out'.")
    keep_pandas_out()
    scan = prepare_scan(
        sources,
        options,
        part,
        threads,
        None if memory is None else parse_memory(memory),
        associations=associations_file(associations, inputs, [out] if out else [], part),
    )
    if dry_run or out is None:
        logging.getLogger(__name__).info(
            f"Dry run: {len(scan.ranges):,} genes would be fitted; nothing was written"
        )
    else:
        scan_to_file(scan, sources, out, quiet)
