"""The summary of one or several results: as rows for another program, or as text for a reader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.gene_sets import read_gene_sets
from hdherit.results.files import Results, read_results
from hdherit.results.formatting import decimal
from hdherit.results.jackknife import Estimate, block_sums, genome_blocks, jackknife
from hdherit.results.mean import SetMean, average, mean_background, mean_r2, set_means, shares
from hdherit.results.regions import has_regions, total_rows
from hdherit.results.rows import gene_names, numbers, ok_rows, require_distinct_genes
from hdherit.results.summary import is_control, methods_in, spread_of
from hdherit.results.summary_text import common_level, sets_text, side_by_side, summary_text
from hdherit.results.text import tsv_lines

Row = dict[str, object]


@dataclass(frozen=True)
class Summaries:
    files: Mapping[str, Results]  # by the name that they are shown under
    level: float
    sets: Mapping[str, list[SetMean]]  # of each file, if there are gene sets
    of_regions: bool

    @classmethod
    def of(cls, paths: Sequence[tuple[str, Path]], groups: Path | None) -> "Summaries":
        files: dict[str, Results] = {}
        for name, path in paths:
            if name in files:
                raise InputError(f"{name} is given twice. Give each file once.")
            files[name] = read_results(path)
            require_distinct_genes(files[name].table, path)
        if not files:
            raise InputError("There are no results to summarize. Give at least one.")
        level, sets = common_level(files), {}
        if groups:
            gene_sets = read_gene_sets(groups)
            for name, each in files.items():
                rows = gene_sets.rows(each.table["gene_id"].to_pylist(), gene_names(each.table))
                sets[name] = set_means(each.table, rows, level)
        of_regions = [has_regions(each.table) for each in files.values()]
        if any(of_regions) and (sets or not all(of_regions)):
            raise InputError(
                "Results of --regions are summarized on their own, without --groups or genes' results."
            )
        return cls(files, level, sets, all(of_regions))

    def rows(self) -> list[Row]:
        """Columns are added to tell several files, and any control, apart."""
        controls = {name: is_control(results) for name, results in self.files.items()}
        return [
            ({"file": name} if len(self.files) > 1 else {})
            | row
            | ({"negative_control": controls[name]} if any(controls.values()) else {})
            for name in self.files
            for row in self._own_rows(name)
        ]

    def _own_rows(self, name: str) -> list[Row]:
        if self.of_regions:
            return total_rows(self.files[name])
        return set_rows(self.sets[name]) if self.sets else method_rows(self.files[name].table)

    def tsv(self) -> str:
        def cell(value: object) -> object:
            if isinstance(value, bool):
                return str(value).upper()
            return decimal(value, 6) if isinstance(value, float) and not self.sets else value

        rows = self.rows()
        return tsv_lines([rows[0].keys(), *(map(cell, row.values()) for row in rows)])

    def text(self, top: int) -> str:
        files, is_one = self.files, len(self.files) == 1
        if self.of_regions or is_one:
            parts = [f"{name}\n" * (not is_one) + summary_text(each, top) for name, each in files.items()]
        else:
            parts = [side_by_side(files)]
        return "\n\n".join(
            [*parts, *(sets_text(n, files[n], own, self.level) for n, own in self.sets.items())]
        )


def method_rows(table: pa.Table) -> list[Row]:
    """Each method, and last the mean to report."""
    ok = ok_rows(table)
    blocks, no_lengths = genome_blocks(ok), numbers(ok, None)

    def row(name: str, estimates: Floats, lengths: Floats, mean: Estimate | None = None) -> Row:
        r2, length = spread_of(estimates), spread_of(lengths)
        mean = mean or jackknife(average, block_sums(blocks, [estimates]), 0.95)[0]
        values = {
            "r2_mean": r2.mean,
            "r2_sd": r2.sd,
            "ci_length_mean": length.mean,
            "ci_length_sd": length.sd,
        }
        return {"method": name, "n_genes": max(r2.count, length.count), **values, "r2_mean_se": mean.se}

    rows = [row(m.name, numbers(ok, m.estimate), numbers(ok, m.length)) for m in methods_in(table)]
    if background := mean_background(ok, 0.95):
        rows.append(row("background", numbers(ok, "r2_background"), no_lengths, background))
    (r2, of_total), means = shares(ok), mean_r2(ok)
    if spread_of(of_total).count:
        rows.append(row("mean_of_total", of_total, no_lengths, means.of_total))
    return [*rows, row("mean", r2, no_lengths, means.r2)]


def set_rows(sets: Sequence[SetMean]) -> list[Row]:
    return [
        {
            "set": row.name,
            "n_genes": row.mean.n_genes,
            **row.mean.r2.columns("r2_mean"),
            **(row.mean.of_total or Estimate()).columns("of_total"),
            "r2_others": row.others.value,
            **row.difference.columns("difference"),
            "p_value": row.difference.p_value,
            "q_value": row.q_value,
        }
        for row in sets
    ]
