"""`scan` and `finemap_scan`, which give a row for each gene of a study."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import pyarrow as pa

from hdherit.api.keywords import AnyPath, GeneKeywords, Request, ScanKeywords, TableOrPath
from hdherit.api.public import public
from hdherit.arguments import check_number, path_of
from hdherit.errors import InputError
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.finemap.columns import SNPS, WINDOWS
from hdherit.estimators.finemap.estimator import CV_MAX_P, finemap_estimator
from hdherit.pipeline.runner import scan_in_memory, scan_to_file
from hdherit.pipeline.scan import Scan, prepare_scan
from hdherit.relatedness.cohort import Cohort
from hdherit.results.files import folder_files, with_provenance
from hdherit.results.folder import output_folder
from hdherit.results.protection import check_output
from hdherit.results.provenance import STREAMED
from hdherit.results.streamed import associations_file

log = logging.getLogger(__name__)


@public
def scan(
    genotypes: Any = None,
    expression: TableOrPath = None,
    *,
    out: AnyPath | None = None,
    **keywords: Unpack[ScanKeywords],
) -> pa.Table:
    """Estimate the cis-heritability of every gene, as `hdherit run` does.

    Returns a table with a row for each gene. Its provenance is JSON under the key `hdherit` of the schema's
    metadata.

    Parameters:
        genotypes: The array of `pandas_plink.read_plink1_bin`, in place of `bfile`, `pfile`, `vcf` or `bgen`.
        expression: A phenotype BED, or a matrix with `annotation`. It may be a path, a table or an AnnData.
        out: A file to write the table to as well. A run that is killed then goes on from where it stopped.

    Example:
        >>> table = hdherit.scan(bfile="demo/genotypes", expression="demo/expression.bed.gz", window="50kb")
        >>> table.select(["gene_id", "r2_realized", "q_value"]).num_columns
        3
    """
    request = request_of(genotypes, expression, {"phenotype_groups": None, **keywords})
    files = [] if out is None else [path_of("out", out)]
    for file in files:
        check_output(file, request.inputs)
    associations = associations_file(_associations(keywords), request.inputs, files, request.chunk)
    prepared = prepare(request, associations=associations)
    if request.dry_run:
        log_dry_run(prepared.work.ranges)
        return pa.table({})
    if files:
        results = scan_to_file(prepared, request.sources, files[0], request.quiet)
    else:
        results = scan_in_memory(prepared, request.sources, request.quiet)
    return with_provenance(results.table, results.provenance)


@public
def finemap_scan(
    genotypes: Any = None,
    expression: TableOrPath = None,
    *,
    cv_max_p: float | None = CV_MAX_P,
    out: AnyPath | None = None,
    **keywords: Unpack[GeneKeywords],
) -> dict[str, pa.Table]:
    """Find credible sets and TWAS weights for every gene, as `hdherit finemap` does.

    Returns the tables `genes` and `snps`, by name.

    Parameters:
        genotypes: As in `scan`.
        expression: As in `scan`.
        cv_max_p: Cross-validate the genes whose p_value is at most this.
        out: A folder to write the tables to as well, which `export` needs. A run that is killed then goes on
            from where it stopped. What would give back people's values goes to OUT.private, beside it.

    Example:
        >>> found = hdherit.finemap_scan(
        ...     bfile="demo/genotypes", expression="demo/expression.bed.gz", window="50kb", out="finemap"
        ... )
        >>> {"pip", "credible_set"} < set(found["snps"].column_names)
        True
    """
    request = request_of(genotypes, expression, {"phenotype_groups": None, **keywords})
    check_number("cv_max_p", cv_max_p := CV_MAX_P if cv_max_p is None else cv_max_p)
    if not 0 <= cv_max_p <= 1:
        raise InputError(f"--cv-max-p is a number from 0 to 1, not {cv_max_p}.")
    if request.options.prune is not None:
        log.warning("Pruning drops most causal SNPs, so there will be weights but no pip or credible sets.")
    estimator = partial(finemap_estimator, seed=request.options.seed, cv_max_p=cv_max_p)
    if request.dry_run:
        log_dry_run(prepare(request, estimator).work.ranges, "fine-mapped")
        return {}
    with ExitStack() as stack:
        # Every SNP of every window is too much for memory, so there is always a folder.
        if (path := out) is None:
            path = Path(stack.enter_context(TemporaryDirectory(prefix="hdherit-")), "finemap")
        folder = stack.enter_context(
            output_folder(path_of("out", path), "finemap", folder_files([SNPS.name]), request.inputs)
        )
        folder.private([f"{WINDOWS.name}.parquet"])
        associations = associations_file(_associations(keywords), request.inputs, (), request.chunk, folder)
        results = scan_to_file(
            prepare(request, estimator, associations), request.sources, folder, request.quiet
        )
    _log_findings(results.table)
    kept = {key: each for key, each in results.provenance.items() if out is not None or key != STREAMED}
    return tables_of({"genes": results.table, **results.tables}, kept)


def _associations(keywords: Mapping[str, Any]) -> Path | None:
    return None if (given := keywords.get("associations")) is None else path_of("associations", given)


def _log_findings(genes: pa.Table) -> None:
    sets, p_values = (genes[name].drop_null().to_pylist() for name in ("n_credible_sets", "cv_p_value"))
    log.info(f"Credible sets: {sum(sets):,}, in {sum(map(bool, sets)):,} of {len(sets):,} genes fine-mapped")
    predicted = sum(p_value <= 0.05 for p_value in p_values)
    if p_values:
        log.info(f"cv_p_value is at most 0.05 for {predicted:,} of {len(p_values):,} genes cross-validated")


def request_of(genotypes: Any, expression: TableOrPath, keywords: Mapping[str, Any]) -> Request:
    if isinstance(genotypes, str | PathLike):
        raise InputError(f"Name the format of {Path(genotypes)}: give it as bfile=, pfile=, vcf= or bgen=.")
    return Request.of({"genotypes": genotypes, "expression": expression, **keywords})


def prepare(
    request: Request, estimator: Callable[[Cohort], Estimator] | None = None, associations: Path | None = None
) -> Scan:
    job = request.chunk, request.threads, request.memory
    return prepare_scan(request.sources, request.options, *job, estimator, associations)


def log_dry_run(genes: Sequence[object], done: str = "fitted") -> None:
    log.info(f"Dry run: {len(genes):,} genes would be {done}; nothing was written")


def tables_of(tables: Mapping[str, pa.Table], provenance: Mapping[str, Any]) -> dict[str, pa.Table]:
    return {name: with_provenance(table, provenance) for name, table in tables.items()}
