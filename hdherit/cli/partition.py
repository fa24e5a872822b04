"""hdherit partition"""

import logging
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from hdherit.analyses.partition.output import FILES, log_partition, write_partition
from hdherit.analyses.partition.parts import Parts, part_files, part_name, read_parts, write_parts
from hdherit.analyses.partition.result import pool_parts
from hdherit.analyses.partition.scan import collect, partition_estimator, with_sets
from hdherit.cli import options as shared
from hdherit.cli import run
from hdherit.cli.help import DEMO, command_with_example
from hdherit.cli.input_options import take_sources
from hdherit.cli.parameters import PATH, refuse_options_for_fitting
from hdherit.cli.without_pandas import keep_pandas_out
from hdherit.errors import InputError
from hdherit.inputs.paths import input_files
from hdherit.inputs.snp_sets import SnpSets, read_snp_sets
from hdherit.pipeline.chunks import Chunk
from hdherit.pipeline.resources import parse_memory
from hdherit.pipeline.runner import describe_scan
from hdherit.pipeline.scan import prepare_scan
from hdherit.results.folder import OutputFolder, output_folder

log = logging.getLogger(__name__)

_NOT_HERE = ("out", "negative_control", "also", "prior", "associations", "phenotype_groups", "regions")
_OF_RUN = [option for option in run.command.params if option.name not in _NOT_HERE]
_FOR_POOLING = ("pool", "out", "quiet", "threads", "memory")


@command_with_example("partition", f"hdherit partition {DEMO} --out partition", params=_OF_RUN)
@click.option(
    "--snp-sets",
    type=PATH,
    metavar="BED",
    multiple=True,
    help="Sets of SNPs: one for each name in column 4, or else the whole file. May be repeated.",
)
@click.option(
    "--pool",
    type=PATH,
    metavar="PART",
    multiple=True,
    help="In place of any input, pool what --chunk wrote: a part, or a folder of them. May be repeated.",
)
@click.option(
    "--out", type=PATH, metavar="DIR", help="Folder for the tables, the prior, the page and the figure."
)
def command(pool: tuple[Path, ...], out: Path | None, **arguments: Any) -> None:
    """Learn where the heritability sits, and a prior for --prior.

    It gives shares of cis r² and enrichments by distance from the gene, by allele frequency and for each set
    of SNPs. If it is killed, the same command goes on from where it stopped.
    """
    if out is None and not arguments["dry_run"]:
        raise click.UsageError("Missing option '--out'.")
    keep_pandas_out()
    if not pool:
        _fit(out, arguments)
        return
    refuse_options_for_fitting(_FOR_POOLING, "--pool for fitted parts")
    assert out is not None
    files = part_files(pool)
    with output_folder(out, "partition", FILES, files) as folder:
        _pool(read_parts(files), folder)


def _fit(out: Path | None, arguments: dict[str, Any]) -> None:
    sources, options, beds = take_sources(arguments), shared.take_options(arguments), arguments["snp_sets"]
    if options.prune is not None:
        raise InputError("Pruning drops most causal SNPs, so partition cannot place them. Give --prune off.")
    chunk = None if arguments["chunk"] is None else Chunk.parse(arguments["chunk"])
    memory = None if arguments["memory"] is None else parse_memory(arguments["memory"])
    job, names = (
        (f"partition-{chunk.number}-of-{chunk.of}", (part_name(chunk),)) if chunk else ("partition", FILES)
    )
    inputs = [*input_files(sources, options), *beds]
    with (
        nullcontext() if arguments["dry_run"] or not out else output_folder(out, job, names, inputs) as folder
    ):
        found = read_snp_sets(beds)
        estimator = partial(partition_estimator, found=found)
        scan = prepare_scan(sources, options, chunk, arguments["threads"], memory, estimator)
        if folder is None:
            log.info(f"Dry run: {len(scan.ranges):,} genes would be fitted; nothing was written")
            return
        sets = SnpSets(tuple(each for _, each in found))
        provenance = with_sets(describe_scan(scan, sources), scan, sets, beds)
        with scan.job.checkpointed(folder.path / names[0], provenance, arguments["quiet"]) as fitted:
            parts = collect(scan, fitted, sets, provenance)
            if chunk:
                write_parts(parts, folder.new / names[0])
                folder.publish()
                log.info(f"Wrote {folder.path / names[0]}. Once all chunks are done, give them to --pool.")
            else:
                _pool(parts, folder)


def _pool(parts: Parts, folder: OutputFolder) -> None:
    found = pool_parts(parts)
    write_partition(found, folder.new)
    folder.publish()
    log.info(f"Wrote {folder.path}")
    log_partition(found)
