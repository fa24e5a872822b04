"""The summary of one or several results: as rows for another program, or as text for a reader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.gene_sets import read_gene_sets
from hdherit.results.files import Results, read_results
from hdherit.results.groups import TOP_HEADER, GroupSummary
from hdherit.results.jackknife import Estimate, block_sums, genome_blocks, jackknife
from hdherit.results.mean import MeanR2, SetMean, average, mean_background, mean_r2, set_means, shares
from hdherit.results.regions import has_regions, total_rows, total_text
from hdherit.results.report.notices import change_since_run, notices
from hdherit.results.report.sumstats import uses_reference
from hdherit.results.rows import FDR, gene_names, numbers, ok_rows, require_distinct_genes, strongest
from hdherit.results.summary import (
    METHOD_HEADER,
    Summary,
    interval_name,
    is_control,
    level_of,
    methods_in,
    spread_of,
    summarize,
)
from hdherit.results.text import ABSENT, aligned, decimal, printable, tsv_lines

Row = dict[str, object]


def summary_text(results: Results, top: int) -> str:
    """The mean, then each method, the counts and the `top` genes."""
    table, level = results.table, level_of(results.provenance)
    summary = summarize(table)
    parts = notices(results)
    if summary.n_ok:
        # With a reference panel, the other methods cannot be fitted at all.
        fitted = summary.methods[:1] if uses_reference(results.provenance) else summary.methods
        methods = [METHOD_HEADER, *(row.cells() for row in fitted)]
        heading = f"Mean (SD) over the genes with status ok, with {interval_name(results.provenance)}"
        headline = (
            total_text(results, level) if has_regions(table) else _headline(mean_r2(table, level), level)
        )
        parts += [headline, *_background(table, level), f"{heading}\n{aligned(methods)}"]
    parts.append(_counts(summary))
    if groups := GroupSummary.of(results, level):
        rows = [TOP_HEADER, *(list(map(printable, row)) for row in groups.top_rows(top))]
        parts.append(groups.sentences() + (f"\n{aligned(rows)}" if rows[1:] else ""))
    if not summary.n_ok:
        parts.append("No gene has the status ok, so there are no estimates to summarize.")
    elif top:
        parts.append(_top_genes(ok_rows(table), top))
    return "\n\n".join(parts)


def _headline(mean: MeanR2, level: float) -> str:
    shares = {"Of the variance left after covariates": mean.r2, "Of the total variance": mean.of_total}
    rows = [
        (f"  {name}", str(share), f"{_interval_heading(level)} {share.interval}")
        for name, share in shares.items()
        if share
    ]
    text = f"Mean r² over {mean.n_genes:,} genes: the average to report\n{aligned(rows)}"
    if mean.frequency_shift:
        text += f"\n{frequency_remark(mean.frequency_shift)}"
    return text


def frequency_remark(shift: float) -> str:
    kind, side = ("rarer", "above") if shift > 0 else ("commoner", "below")
    return (
        f"It allows for causal SNPs that are {kind} than the others, and so is {decimal(abs(shift))} {side} "
        "the plain mean of r2_for_mean."
    )


def _background(table: pa.Table, level: float) -> list[str]:
    if (mean := mean_background(table, level)) is None:
        return []
    interval = f"{_interval_heading(level)} {mean.interval}"
    return [f"Mean r2_background, the share that genome-wide kinship explains\n  {mean}  {interval}"]


def _counts(summary: Summary) -> str:
    counts = [("Genes", f"{summary.n_genes:,}")]
    counts += [(f"  {printable(status)}", f"{count:,}") for status, count in summary.statuses.items()]
    if summary.n_ok:
        counts += [
            (f"Significant at FDR {FDR:.0%}", _discoveries(summary, "no q-values; run hdherit merge")),
            ("With a lead SNP", f"{summary.n_with_lead_snps:,}"),
            ("SNPs in a window", "{:,} to {:,}".format(*summary.snp_range) if summary.snp_range else ABSENT),
        ]
    return aligned(counts)


def _discoveries(summary: Summary, unknown: str) -> str:
    return unknown if summary.n_significant is None else f"{summary.n_significant:,}"


def _top_genes(ok: pa.Table, count: int) -> str:
    genes = ok.take(strongest(ok, count))
    names = gene_names(genes)
    rows = [["Name", "Gene", "Realized r²", "Interval", "Lead SNPs"]]
    for name, gene in zip(names, genes.to_pylist(), strict=True):
        interval = f"{decimal(gene['ci_realized_low'])} to {decimal(gene['ci_realized_high'])}"
        cells = [name, gene["gene_id"], decimal(gene["r2_realized"]), interval, gene["lead_snps"]]
        rows.append(list(map(printable, cells)))
    return f"Largest realized r²\n{aligned(rows if any(names) else [row[1:] for row in rows])}"


def side_by_side(files: Mapping[str, Results]) -> str:
    """A row for each file. Each has its own genes, so the means over those that all have are given too."""
    ok = {name: ok_rows(results.table) for name, results in files.items()}
    common = set.intersection(*(set(table["gene_id"].to_pylist()) for table in ok.values()))
    level = common_level(files)
    header = ["File", "Samples", "Genes", "Mean r²", _interval_heading(level), "Of total variance"]
    rows = [[*header, f"FDR {FDR:.0%}", f"Over {len(common):,} common genes"]]
    for name, table in ok.items():
        samples = max(filter(None, table["n_samples"].to_pylist()), default=0)
        shared = table.filter(pa.array([gene in common for gene in table["gene_id"].to_pylist()], pa.bool_()))
        rows.append(
            [
                _file_label(name, files[name]),
                f"{samples:,}" if samples else ABSENT,
                *_mean_cells(mean_r2(table, level)),
                _discoveries(summarize(table), ABSENT),
                str(mean_r2(shared, level).r2),
            ]
        )
    return (
        f"{aligned(rows)}\n\nCounts of significant genes mostly reflect sample size. `hdherit compare` tests "
        "differences between\ntissues, and measures how much cis regulation they share."
    )


def sets_text(name: str, results: Results, sets: Sequence[SetMean], level: float) -> str:
    header = ["Set", "Genes", "Mean r²", _interval_heading(level), "Of total variance"]
    rows = [[*header, "Other genes", "Difference", "p", "q"]]
    for row in sets:
        tests = [f"{value:.2g}".replace("nan", ABSENT) for value in (row.difference.p_value, row.q_value)]
        contrast = [decimal(row.others.value), str(row.difference)]
        rows.append([printable(row.name), *_mean_cells(row.mean), *contrast, *tests])
    return f"Gene sets in {_file_label(name, results)}, each against the other genes\n{aligned(rows)}"


def common_level(files: Mapping[str, Results]) -> float:
    levels = {level_of(results.provenance) for results in files.values()}
    return levels.pop() if len(levels) == 1 else level_of({})


def _mean_cells(mean: MeanR2) -> list[str]:
    return [f"{mean.n_genes:,}", str(mean.r2), mean.r2.interval, str(mean.of_total or ABSENT)]


def _file_label(name: str, results: Results) -> str:
    marks = {
        "NEGATIVE CONTROL": is_control(results),
        "one chunk": "chunk" in results.provenance,
        "changed since the run": change_since_run(results),
    }
    return printable(name) + "".join(f" ({mark})" for mark, applies in marks.items() if applies)


def _interval_heading(level: float) -> str:
    return f"{100 * level:g}% interval"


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
