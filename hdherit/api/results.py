"""`summary`, `report` and `export`, which start from the results of a scan."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from hdherit.analyses.export import runner as exporting
from hdherit.analyses.export.models import Filters
from hdherit.api.keywords import AnyPath, GenotypeKeywords, TableOrPath, given_in, sources_of
from hdherit.api.public import paths_of, public
from hdherit.arguments import flag, one_of, path_of
from hdherit.columns import table_of_rows
from hdherit.errors import InputError, UsageError
from hdherit.inputs.in_memory import as_given
from hdherit.results.atomic import FIGURE_ENDINGS, write_whole
from hdherit.results.files import read_results
from hdherit.results.protection import check_writable_as
from hdherit.results.regions import why_no_total
from hdherit.results.rows import ok_rows, require_distinct_genes
from hdherit.results.summaries import Summaries

log = logging.getLogger(__name__)

# Named here as well as in the gallery, so that `hdherit --help` does not wait for matplotlib.
FIGURE_NAMES = ("genome", "forest", "distribution", "lengths", "qq")


@public
def summary(results: TableOrPath, *, groups: TableOrPath = None) -> pa.Table:
    """The mean r² over genes, or the total over regions, as `hdherit summary --tsv` prints it.

    Returns a row for each method. The last, `mean`, is the one to report, with its standard error.

    Parameters:
        results: What `scan` or `finemap_scan` returned or wrote. Several may be given in a list, or in a
            dictionary by name, and the column `file` then tells them apart.
        groups: Gene sets, which then get a row each in place of the methods. They may be a file, a table
            with the columns gene and set, or a dictionary from each set's name to its genes.

    Example:
        >>> table = hdherit.scan(bfile="demo/genotypes", expression="demo/expression.bed.gz", window="50kb")
        >>> hdherit.summary(table).to_pylist()[-1]["method"]
        'mean'
    """
    files = (
        results.items() if isinstance(results, Mapping) else ((p, p) for p in paths_of("results", results))
    )
    named = [(as_given(name), path_of("results", path)) for name, path in files]
    found = Summaries.of(named, groups and path_of("groups", groups))
    for name, each in found.files.items():
        if found.of_regions and (reason := why_no_total(each)):
            hint = "" if each.provenance else " In Python, give the table as `scan` returned it."
            raise InputError(f"{name}: {reason}{hint}")
    return table_of_rows(found.rows())


@public
def report(
    results: TableOrPath,
    *,
    out: AnyPath | None = None,
    figure: AnyPath | None = None,
    save: Mapping[str, AnyPath] | Sequence[tuple[str, AnyPath]] = (),
) -> str | None:
    """Make one HTML page with figures and a table of genes, as `hdherit report` does.

    Returns the page's text, or None if only figures are asked for.

    Parameters:
        results: What `scan` or `finemap_scan` returned or wrote.
        out: A file for the page, ending in .html.
        figure: A file for an overview, ending in .png, .pdf or .svg.
        save: A file for each figure that is wanted alone: genome, forest, distribution, lengths or qq.

    Example:
        >>> table = hdherit.scan(bfile="demo/genotypes", expression="demo/expression.bed.gz", window="50kb")
        >>> "<html" in hdherit.report(table, out="h2.html", save={"qq": "qq.pdf"})
        True
    """
    from hdherit.results.report.gallery import save_chart, save_overview
    from hdherit.results.report.gene_data import read_snps
    from hdherit.results.report.notices import notices
    from hdherit.results.report.page import report_page

    path, page = path_of("results", results), None
    pairs = save.items() if isinstance(save, Mapping) else save
    alone = [(one_of(FIGURE_NAMES, "save", name), path_of("save", file)) for name, file in pairs]
    figures = [("--figure", file) for file in paths_of("figure", figure)]
    figures += [("--save", file) for _, file in alone]
    _check_outputs(path, paths_of("out", out), figures)
    read = read_results(path)
    require_distinct_genes(read.table, path)
    if figures and not ok_rows(read.table).num_rows:
        raise InputError(
            f"No gene in {path} has the status ok, so there is no figure. Leave out {figures[0][0]}."
        )
    for notice in notices(read):
        log.warning(notice)
    if out or not figures:
        page = report_page(read, path.resolve().name if path.is_dir() else path.name, read_snps(path))
    if out and page:
        write_whole(Path(out), page.encode(errors="replace"))
        log.info(f"Wrote {out}")
    if figure:
        save_overview(read, Path(figure))
        log.info(f"Wrote {figure}")
    for name, file in alone:
        save_chart(name, read, file)
        log.info(f"Wrote {file}")
    return page


def _check_outputs(results: Path, pages: Sequence[Path], figures: Sequence[tuple[str, Path]]) -> None:
    for page in pages:
        check_writable_as("--out", page, (".html", ".htm"), [results])
    taken = set()
    for option, path in figures:
        check_writable_as(option, path, FIGURE_ENDINGS, [results])
        if path.resolve() in taken:
            raise InputError(f"Two figures would be written to {path}. Give each its own file.")
        taken.add(path.resolve())


@public
def export(
    folder: AnyPath,
    *,
    format: str,
    out: AnyPath,
    match: TableOrPath = None,
    min_r2: float | None = None,
    max_p: float | None = None,
    min_kept: float | None = None,
    window_statistics: bool = False,
    allow_empty: bool = False,
    genes: AnyPath | Iterable[str] | None = None,
    genotypes: Any = None,
    **keywords: Unpack[GenotypeKeywords],
) -> None:
    """Write fine-mapped genes for a TWAS or for colocalization, as `hdherit export` does.

    The study's genotypes give the LD that predictdb and `match` need.

    Parameters:
        folder: The `out` of `finemap_scan`.
        format: fusion, predictdb, plink or susie. The last has every SNP and is private.
        out: The folder for the files.
        match: Use only the SNPs of this .bim, .pvar or GWAS table, under its IDs. Several go in a list.
        min_r2: The least twas_cv_r2 of a gene.
        max_p: The largest twas_cv_p_value of a gene.
        min_kept: The least share of a model's predicted variance that the SNPs of `match` must keep.
        window_statistics: Give FUSION every SNP's z, for its --coloc_P. The files are then private.
        allow_empty: If no gene passes, write an empty list and succeed.
        genes: Export only these genes.
        genotypes: As in `scan`.

    Example:
        >>> _ = hdherit.finemap_scan(
        ...     bfile="demo/genotypes", expression="demo/expression.bed.gz", window="50kb", out="finemap"
        ... )
        >>> hdherit.export("finemap", format="predictdb", bfile="demo/genotypes", out="predictdb")
    """
    format = one_of(exporting.CLIENTS, "format", format)
    if isinstance(folder, Mapping):
        raise InputError("export reads a folder. Give finemap_scan an out=, and then give that here.")
    limits = {"min_r2": min_r2, "max_p": max_p, "min_kept": min_kept}
    filters = {name: value for name, value in limits.items() if value is not None}
    targets, given = paths_of("match", match), given_in({"genotypes": genotypes is not None, **keywords})
    needs_ld = format == "predictdb" or (bool(targets) and format != "susie")
    _check_genotypes(format, bool(targets), needs_ld, list(map(flag, given)))
    if format == "susie" and filters:
        raise UsageError(
            f"{flag(next(iter(filters)))} is for weights; --format susie writes every credible set."
        )
    if window_statistics and format != "fusion":
        raise UsageError("--window-statistics is for --format fusion.")
    if min_kept is not None and not targets:
        raise UsageError("--min-kept needs --match.")
    request = exporting.ExportRequest(
        format,
        Filters(**filters),
        sources_of({"genotypes": genotypes, **keywords}) if needs_ld else None,
        targets,
        sources_of({"genes": genes}).genes,
        allow_empty,
        window_statistics,
    )
    exporting.export(path_of("folder", folder), request, path_of("out", out))


def _check_genotypes(client: str, has_targets: bool, needs_ld: bool, given: Sequence[str]) -> None:
    if client == "fusion" and not has_targets:
        raise UsageError(
            "--format fusion needs --match with the .bim of FUSION's LD reference, and the study's "
            "genotypes. Without a word, FUSION drops each weight whose SNP is not in that reference."
        )
    if given and not needs_ld:
        without = "" if client == "susie" else " without --match"
        raise UsageError(f"--format {client} reads no genotypes{without}. Leave out {' and '.join(given)}.")
    if needs_ld and not set(given) - {"--keep", "--remove"}:
        what = "--match" if has_targets else "--format predictdb"
        raise UsageError(f"{what} needs genotypes for LD: give the study's, for instance with --bfile.")
