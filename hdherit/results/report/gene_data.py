"""The result table as the page's scripts read it."""

import base64
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.columns import Column
from hdherit.errors import InputError
from hdherit.estimators.finemap.columns import CREDIBLE_SET, PIP, SNPS
from hdherit.model.status import Status
from hdherit.results.files import Results, genes_file, read_table
from hdherit.results.report.notices import row_noun
from hdherit.results.rows import FDR, numbers
from hdherit.results.schema import READABLE_COLUMNS, split_ids

MEANINGS: Mapping[str, str] = {
    Status.OK: "Fitted and tested.",
    Status.MOSTLY_TIED: (
        "Over 80% of the samples share one value, usually a count of 0. The r² rests on the few others and "
        "can reach 1 by chance, so there is no test or interval."
    ),
    Status.NO_POSITION: "The gene has no position.",
    Status.CHROMOSOME_NOT_GENOTYPED: "The genotypes lack the gene's chromosome.",
    Status.TOO_FEW_SAMPLES: "Too few samples have a value, for this many covariates.",
    Status.CONSTANT_EXPRESSION: "The values do not vary, or the covariates explain them.",
    Status.NO_VARIANTS: "No variant in the window passes the filters.",
    Status.NOT_IDENTIFIABLE: "The window's variants cannot be told from the covariates, noise or kinship.",
    Status.LD_MISMATCH: "The LD of the genotypes does not fit the summary statistics.",
    Status.IMPOSSIBLE_STATISTIC: "A SNP's test failed, or its statistic is too large for the sample size.",
}
Snp = tuple[str, int, float]  # its ID, position and PIP


def read_snps(results: Path) -> pa.Table | None:
    """The SNPs beside a table of genes from `finemap`; None for any other table, or one that was moved."""
    genes = genes_file(results)
    path = genes.with_name(f"{SNPS.name}.parquet")
    if not path.exists() or SNPS.name not in (expected := read_table(genes).provenance.get("tables", {})):
        return None
    snps = read_table(path)
    if not snps.intact or snps.checksum != expected[SNPS.name]:
        raise InputError(
            f"{path} is not the file that was written with {genes.name}, so its credible sets may be those "
            "of another run. Run `hdherit finemap` again, or move that file away to report the genes alone."
        )
    return snps.table


def sets_by_gene(genes: pa.Table, snps: pa.Table) -> list[list[list[Snp]]]:
    """For each row, its sets in their order, each with its likeliest SNP first (the lead, among equals)."""
    found: dict[str, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    inside = snps.filter(snps[CREDIBLE_SET.name].is_valid()).sort_by([(PIP.name, "descending")])
    columns = (
        inside[name].to_pylist() for name in ("gene_id", CREDIBLE_SET.name, "snp", "position", PIP.name)
    )
    for gene, number, snp, position, pip in zip(*columns, strict=True):
        found[gene][number].append((snp, position, round(pip, 3)))
    return [
        [_lead_first(found[gene][number], split_ids(leads)) for number in sorted(found[gene])]
        for gene, leads in zip(genes["gene_id"].to_pylist(), genes["lead_snps"].to_pylist(), strict=True)
    ]


def _lead_first(snps: list[Snp], leads: list[str]) -> list[Snp]:
    return sorted(snps, key=lambda snp: (-snp[2], snp[0] not in leads))


def gene_data(results: Results, snps: pa.Table | None) -> dict[str, Any]:
    table = results.table
    return {
        "fdr": FDR,
        "row": row_noun(table),
        "statuses": MEANINGS,
        "columns": [
            _column(table, column) for column in READABLE_COLUMNS if column.name in table.column_names
        ],
        "credibleSets": None if snps is None else sets_by_gene(table, snps),
    }


def _column(table: pa.Table, column: Column) -> dict[str, Any]:
    described = {"name": column.name, "kind": column.kind, "meaning": _meaning(table, column)}
    if column.kind != "number" or table[column.name].null_count == table.num_rows:
        return described | {"values": table[column.name]}
    # The doubles' own bytes keep every digit, in half the space of decimals.
    doubles = numbers(table, column.name).astype("<f8").tobytes()
    return described | {"doubles": base64.b64encode(doubles).decode()}


def _meaning(table: pa.Table, column: Column) -> str:
    if column.name == "p_value" and not np.isfinite(numbers(table, "p_polygenic")).any():  # format 1
        return "p-value for r² = 0, from the exact variance-component test"
    return column.meaning.replace("`", "")
