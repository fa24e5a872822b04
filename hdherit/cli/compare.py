"""hdherit compare"""

import logging
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from hdherit.analyses.compare.output import (
    GENES,
    comparison_folder,
    factors_file,
    gene_file,
    write_comparison,
    write_genes,
)
from hdherit.analyses.compare.pooling import pool
from hdherit.analyses.compare.scan import Scan, prepare_scan
from hdherit.analyses.compare.tabulate import read_gene_table, tabulate
from hdherit.arrays import Integers
from hdherit.cli import options as shared
from hdherit.cli.help import command_with_example
from hdherit.cli.input_options import gene_options, genotype_options, table_options, take_sources
from hdherit.cli.parameters import PATH, file_option, refuse_options_for_fitting
from hdherit.cli.summary import groups_option
from hdherit.cli.without_pandas import keep_pandas_out
from hdherit.errors import InputError
from hdherit.inputs.gene_sets import read_gene_sets
from hdherit.inputs.paths import input_files
from hdherit.inputs.tissue_sheet import read_tissues
from hdherit.pipeline.chunks import Chunk
from hdherit.pipeline.factors import write_factors
from hdherit.pipeline.job import Job, checkpointed_in_turn
from hdherit.pipeline.resources import allowed_memory, parse_memory
from hdherit.results.folder import OutputFolder
from hdherit.results.rows import gene_names

log = logging.getLogger(__name__)

_FOR_POOLING = ("parts", "groups", "out", "quiet", "threads")


@command_with_example("compare", "hdherit compare --bfile demo/genotypes --tissues sheet.csv --out compared")
@click.argument("parts", nargs=-1, type=PATH)
@genotype_options
@file_option("--tissues", "A sheet with the columns tissue, expression and, if wanted, covariates.", "SHEET")
@table_options
@gene_options
@shared.analysis_options
@groups_option
@shared.threads_option
@shared.memory_option
@click.option("--chunk", metavar="J/K", help="Fit part J of K, and write only J-of-K.parquet.")
@click.option("--dry-run", is_flag=True, help="Check every tissue's files, and fit nothing.")
@shared.quiet_option
@click.option("--out", type=PATH, metavar="DIR", help="Folder for the tables, the page and the figure.")
def command(parts: tuple[Path, ...], out: Path | None, groups: Path | None, **arguments: Any) -> None:
    """Measure how much cis regulation tissues share.

    Give the genotypes and --tissues. Or give PARTS, the files from --chunk or an earlier genes.parquet, to
    pool them without fitting anything.
    """
    if out is None and not arguments["dry_run"]:
        raise click.UsageError("Missing option '--out'.")
    keep_pandas_out()
    if not parts:
        _fit_and_pool(out, groups, **arguments)
        return
    refuse_options_for_fitting(_FOR_POOLING, "PARTS that are fitted")
    assert out is not None
    _pool_parts(parts, out, groups)


def _fit_and_pool(
    out: Path | None,
    groups: Path | None,
    tissues: Path | None,
    threads: int,
    memory: str | None,
    chunk: str | None,
    dry_run: bool,
    quiet: bool,
    **arguments: Any,
) -> None:
    if tissues is None:
        raise click.UsageError("Missing option '--tissues'.")
    if chunk and groups:
        raise click.UsageError("Give --groups when you pool the parts, not with --chunk.")
    sources, options = take_sources(arguments), shared.take_options(arguments)
    part = None if chunk is None else Chunk.parse(chunk)
    sheet = read_tissues(tissues)
    if len(sheet) < 2:
        raise InputError(
            f"{tissues} lists one tissue, and a comparison needs two. For one, use `hdherit run`."
        )
    gene_sets = read_gene_sets(groups) if groups else None
    allowed = allowed_memory() if memory is None else parse_memory(memory)
    inputs = [path for tissue in sheet for path in input_files(tissue.sources(sources), options)]
    inputs += [tissues, *filter(None, [groups])]
    writing = nullcontext() if dry_run or out is None else comparison_folder(out, part, bool(groups), inputs)
    with writing as folder:
        scan = prepare_scan(sheet, sources, options, part, threads, allowed)
        # Now, so that a file of sets that matches nothing is refused before the long work.
        sets = gene_sets.rows(*scan.ids_and_names()) if gene_sets else {}
        if folder is None:
            log.info(f"Dry run: {len(scan.work.ranges):,} genes would be fitted; nothing was written")
        else:
            _write_scan(scan, sets, folder, quiet)


def _write_scan(scan: Scan, sets: Mapping[str, Integers], folder: OutputFolder, quiet: bool) -> None:
    part, name = scan.job.chunk, gene_file(scan.job.chunk)
    factors = {factors_file(label): study for label, study in scan.studies.items() if study.factors.names}
    factors = factors if part is None or part.number == 1 else {}
    private = {folder.private([file]).new / file: study for file, study in factors.items()}
    jobs: list[Job[Any]] = [scan.job, *scan.tissue_jobs]
    with checkpointed_in_turn(jobs, folder.path / name, scan.provenance, quiet) as (covariances, *own):
        genes = tabulate(scan, covariances, own)
        write_genes(genes, folder.new / name)
        for file, study in private.items():
            write_factors(study, file)
        if part is None:
            write_comparison(pool(genes, sets), folder.new)
        folder.publish()
    log.info(f"Wrote {folder.path / name if part else folder.path}")


def _pool_parts(parts: tuple[Path, ...], out: Path, groups: Path | None) -> None:
    in_place = (out / GENES).exists() and parts[0].exists() and parts[0].samefile(out / GENES)
    with comparison_folder(out, None, bool(groups), [*parts, *filter(None, [groups])], in_place) as folder:
        genes, sets = read_gene_table(parts), {}
        if groups:
            sets = read_gene_sets(groups).rows(genes.table["gene_id"].to_pylist(), gene_names(genes.table))
        if in_place:
            folder.keep([factors_file(label) for label in genes.provenance["tissues"]])
        else:
            write_genes(genes, folder.new / GENES)
        write_comparison(pool(genes, sets), folder.new)
        folder.publish()
    log.info(f"Wrote {out}")
