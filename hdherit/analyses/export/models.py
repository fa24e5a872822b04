"""The genes of a `finemap` folder that pass the filters, each with its sparse model."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hdherit.errors import InputError
from hdherit.estimators.finemap.columns import SNPS, WINDOWS
from hdherit.inputs.annotation.gene_ids import listed_genes
from hdherit.inputs.annotation.spans import Phenotypes
from hdherit.model.status import Status
from hdherit.results.atomic import require_finished
from hdherit.results.files import GENES_FILE, read_table
from hdherit.results.provenance import STREAMED, sidecar
from hdherit.results.rows import benjamini_hochberg
from hdherit.results.streamed import RowsByGene, streamed_candidates, streamed_file

Gene = Mapping[str, Any]  # a row of genes.tsv
# What R's read.table, pandas or plink2 would split at, or read as something other than text.
SPLITS = r"""[\s"'#\\\x00-\x1f]"""
_NOT_TEXT = re.compile(r"[-+.\de]+|0x[\da-f]+|[-+]?(inf|infinity|nan)|n/?a|null|none|t|f|true|false", re.I)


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


class Snp(NamedTuple):
    """Named as the columns of snps.parquet are."""

    snp: str
    chrom: str
    position: int
    effect_allele: str
    other_allele: str
    twas_weight: float
    sd: float


@dataclass(frozen=True)
class GeneModel:
    name: str  # the gene's ID, as the clients can read it
    gene: Gene
    snps: list[Snp]  # by position
    p_value: float  # that which it was chosen by
    q_value: float
    kept: float = 1.0  # share of the fitted model's predicted variance that these SNPs give

    @property
    def chrom(self) -> str:
        return self.snps[0].chrom

    @property
    def r2(self) -> float | None:
        """The accuracy of these weights; None without cross-validation."""
        return self.gene["twas_cv_r2"] and float(self.gene["twas_cv_r2"] * self.kept)

    @property
    def variants(self) -> pa.Table:
        return pa.table(dict(zip(Snp._fields, zip(*self.snps, strict=True), strict=True)))


class LeftOut(NamedTuple):
    gene_id: str
    reason: str
    variance_kept: float | None = None


@dataclass(frozen=True)
class Filters:
    min_r2: float = 0.01
    max_p: float = 0.05
    min_kept: float = 0.7

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value <= 1:
                raise InputError(f"--{name.replace('_', '-')} is a number from 0 to 1, not {value}.")


def filtered_columns(fit: FinemapFolder) -> tuple[str, str]:
    """What --min-r2 and --max-p apply to. Summary statistics cannot be cross-validated."""
    if "sumstats" in fit.provenance.get("inputs", {}):
        return "r2_realized", "p_value"
    return "twas_cv_r2", "twas_cv_p_value"


def read_models(fit: FinemapFolder, genes: Sequence[Gene], filters: Filters) -> list[GeneModel]:
    """Of those among `genes` that pass, in their order."""
    r2, p_value = filtered_columns(fit)
    # A gene without a strand-safe SNP has no model, and an R² of 0.
    passed = [
        gene
        for gene in genes
        if gene[r2]
        and gene[p_value] is not None
        and gene[r2] >= filters.min_r2
        and gene[p_value] <= filters.max_p
    ]
    snps, q_values = _weighted_snps(fit, [gene["gene_id"] for gene in passed]), _q_values(fit.genes, p_value)
    names = readable_names(gene["gene_id"] for gene in fit.genes)
    return [
        GeneModel(names[name], gene, snps[name], gene[p_value], q_values[name])
        for gene in passed
        if (name := gene["gene_id"]) in snps
    ]


def _q_values(genes: Sequence[Gene], column: str) -> dict[str, float]:
    """A gene that skipped cross-validation counts as a test that failed."""
    p_values = [
        np.nan if gene["status"] != Status.OK else 1 if (p := gene[column]) is None else p for gene in genes
    ]
    q_values = benjamini_hochberg(np.array(p_values, dtype=np.float64)).tolist()
    return {gene["gene_id"]: q_value for gene, q_value in zip(genes, q_values, strict=True)}


def _weighted_snps(fit: FinemapFolder, genes: list[str]) -> dict[str, list[Snp]]:
    table, snps = fit.snps.select(["gene_id", *Snp._fields]), defaultdict(list)
    wanted = pc.is_in(table["gene_id"], pa.array(genes, pa.string()))
    for batch in table.filter(pc.and_(wanted, pc.not_equal(table["twas_weight"], 0))).to_batches(2**16):
        for gene, *values in zip(*batch.to_pydict().values(), strict=True):
            snps[gene].append(Snp(*values))
    return snps


def as_one_word(text: str) -> str:
    return re.sub(SPLITS, "_", text)


def readable_names(gene_ids: Iterable[str]) -> dict[str, str]:
    """An ID stays as it is if it can, and no two become one."""
    names = {gene_id: as_one_word(gene_id) for gene_id in gene_ids}
    taken = set(names)
    for gene_id, name in names.items():
        if _NOT_TEXT.fullmatch(name):
            name = f"gene_{name}"
        while name != gene_id and name in taken:
            name += "_"
        taken.add(name)
        names[gene_id] = name
    return names
