"""Each gene's variances and covariances: the table that chunks write and that pooling reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.analyses.compare.genes import ABSENT
from hdherit.analyses.compare.scan import ComparisonScan
from hdherit.arrays import Floats
from hdherit.columns import as_array
from hdherit.errors import InputError
from hdherit.model.status import Status
from hdherit.pipeline.fitting import GeneResult
from hdherit.results.files import Results, read_table
from hdherit.results.mean import RARE_COLUMNS, shares
from hdherit.results.merge import join_chunks

_OF_RUN = ("n_samples", "r2_for_mean", "variance_left", *RARE_COLUMNS)


def column_name(quantity: str, *labels: str) -> str:
    return ":".join((quantity, *labels))


@dataclass(frozen=True)
class GeneTable:
    """A row for each gene. Tissues are numbered in the order of the sheet."""

    table: pa.Table
    provenance: Mapping[str, Any]

    @cached_property
    def names(self) -> Sequence[str]:
        return [tissue["name"] for tissue in self.provenance["tissues"].values()]

    def n_samples(self, tissue: int) -> int:
        return int(list(self.provenance["tissues"].values())[tissue]["counts"]["samples_analysed"])

    def shared_samples(self, a: int, b: int) -> int:
        return int(self.provenance["shared_samples"][a][b])

    def variance(self, tissue: int) -> Floats:
        return self._numbers("variance", tissue)

    def variance_left(self, tissue: int) -> Floats:
        return self._numbers("variance_left", tissue)

    def covariance(self, a: int, b: int) -> Floats:
        return self._numbers("covariance", a, b)

    def fst(self, a: int, b: int) -> float:
        return float(known[a][b]) if (known := self.provenance.get("fst")) else np.nan

    @property
    def has_r2_for_mean(self) -> bool:
        """Tables of format 2 have only the moment estimates."""
        return self._name("r2_for_mean", 0) in self.table.column_names

    def r2(self, tissue: int) -> Floats:
        """Each gene's estimate to average."""
        if not self.has_r2_for_mean:
            return self.variance(tissue)
        estimates = self._numbers("r2_for_mean", tissue).copy()
        estimates[~np.isnan(estimates)] = shares(self.as_from_run(tissue))[0]
        return estimates

    def as_from_run(self, tissue: int) -> pa.Table:
        """The tissue's genes with an estimate, with the columns of `run` that a mean needs."""
        columns = {name: self.table[name] for name in ("gene_id", "chrom", "window_start", "window_end")}
        columns |= {name: self.table[self._name(name, tissue)] for name in _OF_RUN}
        columns["status"] = pa.repeat("ok", self.table.num_rows)
        return pa.table(columns).filter(pa.array(~np.isnan(self._numbers("r2_for_mean", tissue))))

    def _numbers(self, quantity: str, *tissues: int) -> Floats:
        return np.asarray(self.table[self._name(quantity, *tissues)].to_numpy())

    def _name(self, quantity: str, *tissues: int) -> str:
        labels = list(self.provenance["tissues"])
        return column_name(quantity, *(labels[i] for i in tissues))


def tabulate(
    scan: ComparisonScan, fitted: Mapping[int, GeneResult], *own: Mapping[int, GeneResult]
) -> GeneTable:
    """In genome order."""
    rows, plan = [each.gene for each in scan.work.ranges], scan.work.plan
    genes, labels = scan.work.matched.genes, list(scan.provenance["tissues"])
    results = [fitted[row].fit.row for row in rows]
    texts = {"gene_id": genes.ids, "gene_name": genes.names, "chrom": genes.chrom}
    columns = {name: as_array([values[row] for row in rows], pa.string()) for name, values in texts.items()}
    for name, ends in (("window_start", plan.starts), ("window_end", plan.ends)):
        columns[name] = as_array([ends[row] if genes.chrom[row] else None for row in rows], pa.int64())
    columns["n_snps"] = as_array([result["n_snps"] for result in results], pa.int64())

    pairs = list(combinations_with_replacement(labels, 2))
    covariances = np.reshape([result["covariances"] for result in results], (-1, len(pairs)))
    by_pair = {
        pair: as_array(values, pa.float64()) for pair, values in zip(pairs, covariances.T, strict=True)
    }
    for_means = {}
    for tissue, label in enumerate(labels):
        statuses = [result["statuses"][tissue] for result in results]
        alone = [
            {} if row == ABSENT else own[tissue][row].fit.row
            for row in scan.work.matched.rows[rows, tissue].tolist()
        ]
        columns[column_name("status", label)] = as_array(statuses, pa.string())
        columns[column_name("variance", label)] = by_pair.pop((label, label))
        columns[column_name("variance_left", label)] = as_array(
            [r.get("variance_left") for r in alone], pa.float64()
        )
        for_means[column_name("n_samples", label)] = as_array([r.get("n_samples") for r in alone], pa.int64())
        for_means[column_name("r2_for_mean", label)] = as_array(
            [r["r2_for_mean"] if r.get("status") == Status.OK else None for r in alone], pa.float64()
        )
        for name in RARE_COLUMNS:
            for_means[column_name(name, label)] = as_array([r.get(name) for r in alone], pa.float64())
    columns |= {column_name("covariance", *pair): values for pair, values in by_pair.items()}
    return GeneTable(pa.table(columns | for_means), scan.provenance)


def read_gene_table(paths: Sequence[Path]) -> GeneTable:
    """The table of a whole comparison, or exactly the parts of one."""
    parts = [_read_part(path) for path in paths]
    if whole := [path for path, part in zip(paths, parts, strict=True) if "chunk" not in part.provenance]:
        if len(paths) > 1:
            raise InputError(f"{whole[0]} is a whole comparison, not a part from --chunk. Give it alone.")
        return GeneTable(parts[0].table, parts[0].provenance)
    whole_run = join_chunks(paths, parts)
    return GeneTable(whole_run.table, whole_run.provenance)


def _read_part(path: Path) -> Results:
    part = read_table(path) if path.suffix.lower() == ".parquet" else None
    if part is None or part.provenance.get("command") != "compare":
        raise InputError(
            f"{path} is not a genes.parquet or a part that `hdherit compare` wrote. Covariances need the "
            "expression itself, so give the genotypes and --tissues. To set results of `hdherit run` side by "
            "side, use `hdherit summary`."
        )
    if not part.intact:
        raise InputError(
            f"{path} was changed after it was written. Make it again; --groups pools sets of genes."
        )
    return part
