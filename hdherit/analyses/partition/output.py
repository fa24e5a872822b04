"""The files of `hdherit partition`, and what it logs at the end."""

import logging
from pathlib import Path

import pyarrow as pa

from hdherit.analyses.partition.pooling import ShareRow
from hdherit.analyses.partition.result import Partition, remarks, too_few_genes
from hdherit.columns import as_array
from hdherit.results.files import write_table

log = logging.getLogger(__name__)

_NUMBERS = (
    "snp_share r2_share r2_share_se enrichment enrichment_low enrichment_high r2_share_low r2_share_high"
)
FILES = (
    "shares.tsv",
    "shares.tsv.json",
    "mean.tsv",
    "mean.tsv.json",
    "prior.json",
    "partition.html",
    "partition.pdf",
    "partition.png",
)


def write_partition(found: Partition, folder: Path) -> None:
    # matplotlib takes long to import, and a chunk needs none of it.
    from hdherit.analyses.partition.page import partition_figure, partition_page
    from hdherit.results.report.markup import Drawing

    for name, table in partition_tables(found).items():
        write_table(table, found.provenance, folder / f"{name}.tsv")
    about = {"version": found.provenance["version"], **_counts(found)}
    (folder / "prior.json").write_text(found.prior.text(about), encoding="utf-8")
    with partition_figure(found) as figure:
        drawing = Drawing.of(figure, folder / "partition.pdf", folder / "partition.png")
    (folder / "partition.html").write_text(partition_page(found, drawing), encoding="utf-8")


def partition_tables(found: Partition) -> dict[str, pa.Table]:
    mean = found.means[0].columns("r2_mean") | found.means[1].columns("of_total")
    columns = {name: [value] for name, value in _counts(found).items()}
    columns |= {name: as_array([value], pa.float64()) for name, value in mean.items()}
    return {"shares": _shares_table(found.rows), "mean": pa.table(columns)}


def _counts(found: Partition) -> dict[str, int]:
    return {"n_genes": found.n_genes, "n_heritable": found.n_heritable}


def _shares_table(rows: list[ShareRow]) -> pa.Table:
    found = [
        vars(row) | row.r2_share.columns("r2_share") | row.enrichment.columns("enrichment") for row in rows
    ]
    texts = {
        name: as_array([str(each[name]) for each in found], pa.string())
        for name in ("kind", "name", "status")
    }
    numbers = {name: as_array([each[name] for each in found], pa.float64()) for name in _NUMBERS.split()}
    return pa.table(texts | numbers).select(["kind", "name", *numbers, "status"])


def log_partition(found: Partition) -> None:
    if not found.has_estimates:
        log.warning(too_few_genes(found))
        return
    for remark in remarks(found):
        log.warning(remark)
    log.info(f"Learned from {found.n_genes:,} genes, of which {found.n_heritable:,} are heritable at FDR 5%")
    log.info(f"Mean r², allowing for frequency: {found.means[0]}, interval {found.means[0].interval}")
