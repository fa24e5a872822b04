"""A `finemap` folder, once its files are known to be whole and of one run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from hdherit.errors import InputError
from hdherit.estimators.finemap.columns import SNPS, WINDOWS
from hdherit.inputs.annotation.gene_ids import listed_genes
from hdherit.inputs.annotation.spans import Phenotypes
from hdherit.results.atomic import require_finished
from hdherit.results.files import GENES_FILE, read_table, sidecar
from hdherit.results.provenance import STREAMED
from hdherit.results.streamed import RowsByGene, streamed_candidates, streamed_file

Gene = Mapping[str, Any]  # a row of genes.tsv


@dataclass(frozen=True)
class FinemapFolder:
    folder: Path
    genes: list[Gene]
    snps: pa.Table
    provenance: Mapping[str, Any]

    def windows(self, needed: bool = True) -> RowsByGene | None:
        """None for a folder of format 2; and unless `needed`, for one that came without its private files."""
        table = WINDOWS.name, self.provenance, self.folder / GENES_FILE
        if WINDOWS.name not in self.provenance.get(STREAMED, {}) or not (
            needed or streamed_candidates(*table)
        ):
            return None
        return RowsByGene(streamed_file(*table))

    def chosen(self, listed: Path | tuple[str, ...] | None) -> list[Gene]:
        """The genes of --genes, or all."""
        if listed is None:
            return self.genes
        ids, names = ([gene[column] for gene in self.genes] for column in ("gene_id", "gene_name"))
        (rows,) = listed_genes([Phenotypes(ids, names, [])], listed)
        return [self.genes[row] for row in rows]


def read_fit(folder: Path) -> FinemapFolder:
    genes_file, snps_file = folder / GENES_FILE, folder / f"{SNPS.name}.parquet"
    require_finished(genes_file)
    for path in (genes_file, sidecar(genes_file), snps_file):
        if not path.is_file():
            raise InputError(
                f"{folder} has no {path.name}. Give the whole folder that `hdherit finemap` wrote."
            )
    genes, snps = read_table(genes_file), read_table(snps_file)
    provenance = dict(genes.provenance)
    checksums = provenance.pop("tables", None)
    if provenance.get("command") != "finemap" or not isinstance(checksums, dict):
        raise InputError(
            f"{sidecar(genes_file)} is not as `hdherit finemap` wrote it. Give the original file."
        )
    if not genes.intact:
        raise InputError(
            f"{genes_file} was changed after it was written, or is from another run than the files beside "
            "it. Give the original file; to export only some genes, list them in --genes."
        )
    # Without some of its rows, a model would not have the accuracy that is written beside it.
    if not snps.intact or snps.checksum is None:
        raise InputError(f"{snps_file} is not as `hdherit finemap` wrote it. Give the original file.")
    if snps.checksum != checksums.get(SNPS.name):
        raise InputError(f"The genes.tsv and snps.parquet in {folder} are from different runs. Run it again.")
    if provenance.get("chunk"):
        raise InputError(f"{folder} is one chunk of a run. Join the chunks with `hdherit merge` first.")
    return FinemapFolder(folder, genes.table.to_pylist(), snps.table, provenance)
