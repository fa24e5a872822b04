"""What `hdherit summary` prints for a reader."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from hdherit.results.files import Results
from hdherit.results.formatting import ABSENT, aligned, decimal, printable
from hdherit.results.groups import TOP_HEADER, GroupSummary
from hdherit.results.mean import MeanR2, SetMean, mean_background, mean_r2
from hdherit.results.regions import has_regions, total_text
from hdherit.results.report.notices import change_since_run, notices
from hdherit.results.report.sumstats import uses_reference
from hdherit.results.rows import FDR, gene_names, ok_rows, strongest
from hdherit.results.summary import (
    METHOD_HEADER,
    Summary,
    interval_name,
    is_control,
    level_of,
    summarize,
)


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
