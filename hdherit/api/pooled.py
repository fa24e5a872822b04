"""`partition` and `compare`, which fit every gene and then pool them."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from hdherit.analyses.compare import output as compared
from hdherit.analyses.compare import scan as of_tissues
from hdherit.analyses.compare.gene_table import GeneTable, read_gene_table, tabulate
from hdherit.analyses.compare.pooling import pool as pool_pairs
from hdherit.analyses.partition import output as partitioned
from hdherit.analyses.partition.parts import (
    Parts,
    collect,
    part_files,
    part_name,
    partition_estimator,
    read_parts,
    with_sets,
    write_parts,
)
from hdherit.analyses.partition.result import pool_parts
from hdherit.api.keywords import (
    AnyPath,
    Request,
    StudyKeywords,
    TableOrPath,
    TraitKeywords,
    refuse_keywords_for_fitting,
)
from hdherit.api.public import paths_of, public
from hdherit.api.scans import log_dry_run, prepare, request_of, tables_of
from hdherit.arguments import path_of
from hdherit.arrays import Integers
from hdherit.errors import InputError, UsageError
from hdherit.inputs.gene_sets import read_gene_sets
from hdherit.inputs.snp_sets import SnpSets, read_snp_sets
from hdherit.inputs.sources import input_files
from hdherit.inputs.tissue_sheet import read_tissues
from hdherit.pipeline.resources import allowed_memory
from hdherit.pipeline.runner import describe_scan, write_factors
from hdherit.results.files import write_table
from hdherit.results.folder import OutputFolder, output_folder
from hdherit.results.rows import gene_names

log = logging.getLogger(__name__)

Tables = dict[str, pa.Table]


@public
def partition(
    genotypes: Any = None,
    expression: TableOrPath = None,
    *,
    snp_sets: TableOrPath = None,
    pool: AnyPath | Sequence[AnyPath] | None = None,
    out: AnyPath | None = None,
    **keywords: Unpack[TraitKeywords],
) -> Tables:
    """Learn where the heritability sits, by distance, frequency and set of SNPs, as `hdherit partition` does.

    Returns the tables `shares` and `mean`, by name. A chunk returns none.

    Parameters:
        genotypes: As in `scan`.
        expression: As in `scan`.
        snp_sets: One or more BED files or tables, with a set for each name in the fourth column.
        pool: What `chunk` wrote, to pool in place of any input: parts, or a folder of them.
        out: A folder for the tables, the page, the figure, and the prior.json that `prior` takes.

    Example:
        >>> found = hdherit.partition(
        ...     bfile="demo/genotypes", expression="demo/expression.bed.gz", window="50kb"
        ... )
        >>> sorted(found)
        ['mean', 'shares']
    """
    path = None if out is None else path_of("out", out)
    if parts := paths_of("pool", pool):
        inputs = {"genotypes": genotypes is not None, "expression": expression, "snp_sets": snp_sets}
        refuse_keywords_for_fitting(inputs | keywords, ["memory"], "--pool for fitted parts")
        files = part_files(parts)
        with output_folder(path, "partition", partitioned.FILES, files) if path else nullcontext() as folder:
            return _pool_partition(read_parts(files), folder)
    return _fit_partition(request_of(genotypes, expression, keywords), paths_of("snp_sets", snp_sets), path)


def _fit_partition(request: Request, beds: Sequence[Path], out: Path | None) -> Tables:
    if request.options.prune is not None:
        raise InputError("Pruning drops most causal SNPs, so partition cannot place them. Give --prune off.")
    out, chunk, inputs = _folder_for(request, out), request.chunk, [*request.inputs, *beds]
    job = f"partition-{chunk}" if chunk else "partition"
    names = (part_name(chunk),) if chunk else partitioned.FILES
    with output_folder(out, job, names, inputs) if out else nullcontext() as folder:
        found = read_snp_sets(beds)
        scan = prepare(request, partial(partition_estimator, found=found))
        if request.dry_run:
            log_dry_run(scan.work.ranges)
            return {}
        sets = SnpSets(tuple(each for _, each in found))
        provenance = with_sets(describe_scan(scan, request.sources), scan, sets, beds)
        with scan.job.fitted(out and out / names[0], provenance, request.quiet) as (fitted,):
            parts = collect(scan, fitted, sets, provenance)
            if not (chunk and folder):
                return _pool_partition(parts, folder)
            write_parts(parts, folder.new / names[0])
            folder.publish()
            log.info(f"Wrote {folder.path / names[0]}. Once all chunks are done, give them to --pool.")
            return {}


def _pool_partition(parts: Parts, folder: OutputFolder | None) -> Tables:
    found = pool_parts(parts)
    if folder:
        partitioned.write_partition(found, folder.new)
        folder.publish()
        log.info(f"Wrote {folder.path}")
    partitioned.log_partition(found)
    return tables_of(partitioned.partition_tables(found), found.provenance)


def _folder_for(request: Request, out: Path | None) -> Path | None:
    if request.chunk and not (out or request.dry_run):
        raise UsageError("A chunk is only of use as a file. Give --out.")
    return None if request.dry_run else out


@public
def compare(
    parts: AnyPath | Sequence[AnyPath] | None = None,
    *,
    tissues: TableOrPath = None,
    genotypes: Any = None,
    groups: TableOrPath = None,
    out: AnyPath | None = None,
    **keywords: Unpack[StudyKeywords],
) -> Tables:
    """Measure how much cis regulation tissues share, as `hdherit compare` does.

    Returns the tables `pairs`, `means` and `genes`, by name, and with `groups` also `set_pairs`. A chunk
    returns only `genes`.

    Parameters:
        parts: What `chunk` wrote, or an earlier genes.parquet, to pool without fitting anything.
        tissues: The sheet, as a path or a table. Or a dictionary from each tissue's name to its expression,
            or to a dictionary of the sheet's columns, whose values may be tables.
        genotypes: As in `scan`.
        groups: Gene sets, as in `summary`.
        out: A folder for the tables, the page and the figure.

    Example:
        >>> both = {"first": "demo/expression.bed.gz", "second": "demo/expression.bed.gz"}
        >>> found = hdherit.compare(bfile="demo/genotypes", tissues=both, window="50kb")
        >>> found["pairs"].select(["tissue_a", "tissue_b"]).to_pylist()
        [{'tissue_a': 'first', 'tissue_b': 'second'}]
    """
    path, sets = (
        None if each is None else path_of(name, each) for name, each in (("out", out), ("groups", groups))
    )
    if files := paths_of("parts", parts):
        inputs = {"genotypes": genotypes is not None, "tissues": tissues}
        refuse_keywords_for_fitting(inputs | keywords, [], "PARTS that are fitted")
        return _pool_fitted_tissues(files, path, sets)
    if tissues is None:
        raise UsageError("Missing option '--tissues'.")
    if keywords.get("chunk") and groups:
        raise UsageError("Give --groups when you pool the parts, not with --chunk.")
    return _fit_tissues(request_of(genotypes, None, keywords), path_of("tissues", tissues), path, sets)


def _fit_tissues(request: Request, tissues: Path, out: Path | None, groups: Path | None) -> Tables:
    sources, options, chunk, out = request.sources, request.options, request.chunk, _folder_for(request, out)
    if len(sheet := read_tissues(tissues)) < 2:
        raise InputError(
            f"{tissues} lists one tissue, and a comparison needs two. For one, use `hdherit run`."
        )
    gene_sets = read_gene_sets(groups) if groups else None
    inputs = [path for tissue in sheet for path in input_files(tissue.sources(sources), options)]
    inputs += [tissues, *filter(None, [groups])]
    with compared.comparison_folder(out, chunk, bool(groups), inputs) if out else nullcontext() as folder:
        memory = allowed_memory() if request.memory is None else request.memory
        scan = of_tissues.prepare_scan(sheet, sources, options, chunk, request.threads, memory)
        # Now, so that a file of sets that matches nothing is refused before the long work.
        sets = gene_sets.rows(*scan.ids_and_names()) if gene_sets else {}
        if request.dry_run:
            log_dry_run(scan.work.ranges)
            return {}
        return _fit_and_pool(scan, sets, folder, request.quiet)


def _fit_and_pool(
    scan: of_tissues.ComparisonScan, sets: Mapping[str, Integers], folder: OutputFolder | None, quiet: bool
) -> Tables:
    chunk, name = scan.job.chunk, compared.gene_file(scan.job.chunk)
    factors = {}
    if folder and (chunk is None or chunk.number == 1):
        files = {
            compared.factors_file(label): each for label, each in scan.studies.items() if each.factors.names
        }
        factors = {folder.private([file]).new / file: study for file, study in files.items()}
    with scan.job.fitted(folder.path / name if folder else None, scan.provenance, quiet) as fitted:
        genes = tabulate(scan, *fitted)
        if folder:
            write_table(genes.table, genes.provenance, folder.new / name)
        for file, study in factors.items():
            write_factors(study, file)
        if not (chunk and folder):
            return _pool_tissues(genes, sets, folder)
        folder.publish()
    log.info(f"Wrote {folder.path / name}")
    return tables_of({"genes": genes.table}, genes.provenance)


def _pool_fitted_tissues(parts: Sequence[Path], out: Path | None, groups: Path | None) -> Tables:
    earlier, inputs = out and out / compared.GENES, [*parts, *filter(None, [groups])]
    in_place = bool(earlier and earlier.exists() and parts[0].exists() and parts[0].samefile(earlier))
    with (
        compared.comparison_folder(out, None, bool(groups), inputs, in_place)
        if out
        else nullcontext() as folder
    ):
        genes, sets = read_gene_table(parts), {}
        if groups:
            sets = read_gene_sets(groups).rows(genes.table["gene_id"].to_pylist(), gene_names(genes.table))
        if folder and in_place:
            folder.keep([compared.factors_file(label) for label in genes.provenance["tissues"]])
        elif folder:
            write_table(genes.table, genes.provenance, folder.new / compared.GENES)
        return _pool_tissues(genes, sets, folder)


def _pool_tissues(genes: GeneTable, sets: Mapping[str, Integers], folder: OutputFolder | None) -> Tables:
    comparison = pool_pairs(genes, sets)
    if folder:
        compared.write_comparison(comparison, folder.new)
        folder.publish()
        log.info(f"Wrote {folder.path}")
    return tables_of(compared.comparison_tables(comparison) | {"genes": genes.table}, genes.provenance)
