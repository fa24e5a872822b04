"""Each signal's log Bayes factor at every SNP of its window, for `coloc.bf_bf`."""

import gzip
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy.special import softmax

from hdherit.analyses.export.models import SPLITS, Gene
from hdherit.analyses.export.target import Target
from hdherit.analyses.export.variants import NAMING, full_name
from hdherit.arrays import Booleans
from hdherit.estimators.finemap.columns import LOG_BAYES_FACTORS
from hdherit.results.streamed import RowsByGene
from hdherit.results.text import tsv_lines

SIGNALS = "signals.tsv"
_HEADER = ("gene_id", "file", "signal", "top_snp", "log_bayes_factor", "n_snps", "share_matched")


def study_variants(windows: RowsByGene, genes: Sequence[Gene]) -> dict[str, pa.Table]:
    """By chromosome, the variants of these genes' windows, with few repeats."""
    wanted, parts, ends = {gene["gene_id"] for gene in genes}, dict[str, list[pa.Table]](), dict[str, int]()
    for rows in (windows[gene] for gene in windows.genes() if gene in wanted):
        chrom, positions = str(rows["chrom"][0]), rows["position"].to_numpy()
        # A copy, since a slice would keep its whole row group in memory.
        parts.setdefault(chrom, []).append(
            rows.select(NAMING).take(np.flatnonzero(positions > ends.get(chrom, 0)))
        )
        ends[chrom] = max(ends.get(chrom, 0), int(positions[-1]))
    return {chrom: pa.concat_tables(own) for chrom, own in parts.items()}


def write_susie(
    genes: Sequence[Gene], windows: RowsByGene, target: Target | None, folder: Path
) -> list[float]:
    """Returns, for each signal, the share of its probability that is on the target's SNPs."""
    numbers = {gene["gene_id"]: number for number, gene in enumerate(genes)}
    signals: list[list[tuple[object, ...]]] = [[] for _ in genes]
    shares = []
    for gene in filter(numbers.__contains__, windows.genes()):
        rows, number = windows[gene], numbers[gene]
        names, matched = _names(rows, target)
        columns = [column.name for column in LOG_BAYES_FACTORS[: genes[number]["n_credible_sets"]]]
        table = rows.select(["chrom", *NAMING[1:], "z", *columns]).add_column(0, "snp", pa.array(names))
        _write(table, folder / (file := f"{number + 1:06}.lbf.tsv.gz"))
        for column in columns:
            logs = rows[column].to_numpy().astype(np.float64)
            shares.append(float(softmax(logs) @ matched))
            top = int(logs.argmax())
            signals[number].append((gene, file, column, names[top], logs[top], len(rows), shares[-1]))
    (folder / SIGNALS).write_text(tsv_lines([_HEADER, *(row for own in signals for row in own)]), "utf-8")
    return shares


def _names(rows: pa.Table, target: Target | None) -> tuple[list[str], Booleans]:
    """A variant that the target lacks stays in, so that coloc can see when a signal is not covered."""
    chrom, names = str(rows["chrom"][0]), np.array(rows["snp"].to_pylist(), dtype=object)
    matched = np.ones(len(rows), dtype=bool)
    if target is not None:
        places = target.find(chrom, rows)
        if (matched := places >= 0).any():
            names[matched] = target.variants(chrom, places[matched])["snp"].to_pylist()
    counts = Counter(names[matched])
    unnamed = np.flatnonzero(~matched | np.array([counts[name] > 1 for name in names]))
    about = rows.select(NAMING[1:]).take(unnamed).to_pydict().values()
    names[unnamed] = [full_name(chrom, *variant) for variant in zip(*about, strict=True)]
    if target is not None:
        matched[unnamed] = False
    return names.tolist(), matched


def _write(table: pa.Table, path: Path) -> None:
    columns = [
        pc.replace_substring_regex(column, f"{SPLITS}|,", "_") if column.type == pa.string() else column
        for column in table.columns
    ]
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with gzip.open(path, "wb", 1) as file:
        file.write(tsv_lines([table.column_names]).encode())
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), file, options)
