"""One row for each group of phenotypes. It follows from their rows alone, however the scan was split."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from hdherit.arrays import Floats
from hdherit.columns import Column, build_table
from hdherit.errors import InputError
from hdherit.inputs.tables.text import counted
from hdherit.results.atomic import STDOUT, as_published
from hdherit.results.files import Results, read_table, write_table
from hdherit.results.jackknife import Estimate
from hdherit.results.mean import mean_r2
from hdherit.results.protection import check_output
from hdherit.results.provenance import sidecar
from hdherit.results.rows import FDR, benjamini_hochberg, is_ok, numbers, significant
from hdherit.results.schema import GROUP_ID
from hdherit.results.text import decimal

log = logging.getLogger(__name__)

GROUP_COLUMNS = (
    GROUP_ID,
    Column("n_phenotypes", "Its phenotypes with the status `ok`, on which the rest is based", "integer"),
    Column("top_phenotype", "The one with the smallest p-value", "text"),
    Column("r2", "The mean of their `r2_realized`"),
    Column("p_value", "p-value for r² = 0 in all of them"),
    Column("q_value", "Benjamini-Hochberg adjusted p-value over the groups"),
    Column("r2_for_mean", "The mean of their `r2_for_mean`, to average over groups"),
)


def has_groups(table: pa.Table) -> bool:
    return GROUP_ID.name in table.column_names


def simes(p_values: Floats) -> float:
    """Exact for independent phenotypes and for copies of one, and a little conservative in between."""
    return float((np.sort(p_values) * len(p_values) / np.arange(1, len(p_values) + 1)).min())


def group_table(phenotypes: pa.Table) -> pa.Table:
    """One row for each group of phenotypes, as in OUT.groups.tsv.

    Parameters:
        phenotypes: What `scan` returned, with the column `group_id`.

    Example:
        >>> files = {"bfile": "demo/genotypes", "expression": "demo/expression.bed.gz", "window": "50kb"}
        >>> groups = dict.fromkeys(hdherit.scan(**files)["gene_id"].to_pylist(), "all")
        >>> hdherit.group_table(hdherit.scan(**files, phenotype_groups=groups))["group_id"].to_pylist()
        ['all']
    """
    if not has_groups(phenotypes):
        raise InputError("These results have no column group_id. Run the scan with phenotype groups.")
    p_values, r2, for_mean = (numbers(phenotypes, name) for name in ("p_value", "r2_realized", "r2_for_mean"))
    tested, ids = is_ok(phenotypes) & ~np.isnan(p_values), phenotypes["gene_id"].to_pylist()
    members: dict[str, list[int]] = defaultdict(list)
    for row, name in enumerate(phenotypes[GROUP_ID.name].to_pylist()):
        members[name or ids[row]].extend([row] if tested[row] else [])
    groups = members.values()
    combined = np.array([simes(p_values[rows]) if rows else np.nan for rows in groups])
    values = {
        GROUP_ID.name: list(members),
        "n_phenotypes": list(map(len, groups)),
        "top_phenotype": [
            min(((p_values[i], -r2[i], ids[i]) for i in rows), default=[None])[-1] for rows in groups
        ],
        "r2": [_mean(r2[rows]) for rows in groups],
        "p_value": combined,
        "q_value": benjamini_hochberg(combined),
        "r2_for_mean": [_mean(for_mean[rows]) for rows in groups],
    }
    return build_table(GROUP_COLUMNS, values)


def _mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


@dataclass(frozen=True)
class GroupSummary:
    tested: pa.Table  # rows of the table of groups, the smallest p-value first
    mean: Estimate  # with the same weight for each group

    @classmethod
    def of(cls, results: Results, level: float) -> "GroupSummary | None":
        """None without groups, and for one chunk, which may hold only a part of a group."""
        if not has_groups(results.table) or "chunk" in results.provenance:
            return None
        table, groups = results.table, group_table(results.table)
        p_values = numbers(groups, "p_value")
        groups = groups.take(np.argsort(p_values, kind="stable")[: np.isfinite(p_values).sum()])
        ok = table.filter(pa.array(is_ok(table) & ~np.isnan(numbers(table, "r2_for_mean"))))
        names = [
            row[GROUP_ID.name] or row["gene_id"] for row in ok.select([GROUP_ID.name, "gene_id"]).to_pylist()
        ]
        _, of_row, sizes = np.unique(names, return_inverse=True, return_counts=True)
        return cls(groups, mean_r2(ok, level, 1 / sizes[of_row]).r2)

    def sentences(self) -> str:
        return (
            f"{_discoveries(self.tested)}. With the same weight for each group, the mean r² is {self.mean}, "
            f"with the interval {self.mean.interval}. Other counts and means are over phenotypes."
        )

    def top_rows(self, count: int) -> list[list[str]]:
        """Under `TOP_HEADER`."""
        return [
            [name, str(size), top, decimal(r2), f"{p_value:.2g}", f"{q_value:.2g}"]
            for name, size, top, r2, p_value, q_value, _ in map(dict.values, self.tested[:count].to_pylist())
        ]


TOP_HEADER = ("Group", "Phenotypes", "Top phenotype", "r²", "p", "q")


def _discoveries(groups: pa.Table) -> str:
    tested = np.count_nonzero(groups["n_phenotypes"].to_pylist())
    return f"Groups heritable at FDR {FDR:.0%}: {significant(groups).sum():,} of {tested:,} tested"


def group_methods(results: Results) -> Iterator[str]:
    if results.provenance.get("preparation", {}).get("intron_shares"):
        yield (
            "The phenotypes were introns' shares of their cluster's reads, ordered by their randomized "
            "quantile residuals under a beta-binomial model (Dunn and Smyth 1996)."
        )
    if summary := GroupSummary.of(results, 0.95):
        yield (
            f"For each of {counted(len(summary.tested), 'group')} of phenotypes, the p-values were combined "
            "by the rule of Simes (1986) and the r² averaged. The false discovery rate was also controlled "
            "over the groups."
        )


def groups_path(out: Path) -> Path:
    return out / "groups.tsv" if out.is_dir() else out.with_name(f"{out.name}.groups.tsv")


def check_groups_path(out: Path, inputs: Sequence[Path] = ()) -> None:
    """The name was not the user's choice, so only an earlier table of groups may be replaced."""
    check_output(path := groups_path(out), inputs)
    present = [file for file in (path, sidecar(path)) if os.path.lexists(file)]
    if present and not _is_ours(path) and not (present == [sidecar(path)] and _is_our_record(present[0])):
        raise InputError(
            f"{present[0]} exists, and is not part of a table of groups as hdherit wrote it. Move it, or "
            "choose another --out."
        )


def _is_ours(path: Path) -> bool:
    if all(file.is_file() and not file.is_symlink() for file in (path, sidecar(path))):
        with suppress(InputError):
            return read_table(path).intact and path.read_bytes().startswith(GROUP_ID.name.encode())
    return False


def _is_our_record(path: Path) -> bool:
    """What stays behind when a table of groups is deleted."""
    if path.is_file() and not path.is_symlink():
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(path.read_bytes())
            return "format_version" in record and "groups" in record["digests"]
    return False


def write_groups(results: Results, out: Path) -> None:
    """Beside the results at `out`. Where these have no groups, an earlier run's table of them goes."""
    if not has_groups(results.table) or "chunk" in results.provenance:
        if out != STDOUT and _is_ours(path := groups_path(out)):
            path.unlink()
            sidecar(path).unlink()
        return
    groups = group_table(results.table)
    if out == STDOUT:
        log.info(f"{_discoveries(groups)}. For their table, give --out a file.")
        return
    check_groups_path(out)
    write_table(groups, results.provenance, groups_path(out))
    log.info(f"{_discoveries(groups)}; see {as_published(groups_path(out))}")
