"""Each gene's variances and covariances: the table that chunks write and that pooling reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.arrays import Floats
from hdherit.results.mean import RARE_COLUMNS, shares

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
