"""What `hdherit partition` finds, and the sentences about it that the log and the page share."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.analyses.partition.parts import Parts, in_order
from hdherit.analyses.partition.pooling import Pool, RowStatus, ShareRow, with_refitted_errors
from hdherit.arrays import Integers
from hdherit.estimators.learned.prior import LearnedPrior, landmark_name
from hdherit.inputs.chromosomes import plain_chromosome
from hdherit.inputs.snp_sets import SnpSets
from hdherit.inputs.tables.text import counted, examples
from hdherit.results.jackknife import Estimate, genome_blocks
from hdherit.results.report.sumstats import uses_reference
from hdherit.results.rows import FDR, benjamini_hochberg, numbers
from hdherit.results.summary import level_of

# At different places, in at least so many blocks of the jackknife.
# A reference panel cannot tell SNPs in LD apart, so there a few large blocks of LD would decide.
_FEWEST_HERITABLE, _FEWEST_WITH_REFERENCE, _FEWEST_BLOCKS = 20, 100, 4
_FOLDS, _LANDMARKS = 10, 1000
_MEANINGS = {
    RowStatus.EMPTY: "No SNP of any window lies in {}",
    RowStatus.EVERYWHERE: "Every SNP lies in {}, so there is no enrichment",
    RowStatus.REPEATED: "Another set has nearly the same SNPs as {}, and carries the enrichment of both",
    RowStatus.BASELINE: "Smaller sets add up to {}, or to what lies outside it, so their enrichments are "
    "measured against it or include it",
}


@dataclass(frozen=True)
class Partition:
    rows: list[ShareRow]  # without the distances and frequencies that no SNP has
    prior: LearnedPrior
    windows: pa.Table  # of the genes that count
    n_heritable: int
    n_blocks: int
    provenance: dict[str, Any]
    # Of the variance left after covariates, and of all.
    means: list[Estimate] = field(default_factory=lambda: [Estimate()] * 2)

    @property
    def n_genes(self) -> int:
        return int(self.windows.num_rows)

    @property
    def level(self) -> float:
        return level_of(self.provenance)

    @property
    def has_estimates(self) -> bool:
        return bool(len(self.prior.coefficients))


def fewest_heritable(provenance: dict[str, Any]) -> int:
    return _FEWEST_WITH_REFERENCE if uses_reference(provenance) else _FEWEST_HERITABLE


def pool_parts(parts: Parts) -> Partition:
    nothing = LearnedPrior(SnpSets(), np.empty((0, 0)), {}, {})
    if not parts.table.num_rows:
        return Partition([], nothing, parts.table, 0, 0, parts.provenance)
    table, blocks = _in_blocks(parts.table)
    heritable = np.flatnonzero(benjamini_hochberg(numbers(table, "p_value")) <= FDR)
    n_places = len(
        {tuple(row.values()) for row in table.select(["chrom", "start"]).take(heritable).to_pylist()}
    )
    counts = table.select(["window_start", "window_end"]), n_places, int(blocks[-1]) + 1
    pool = Pool(table, blocks, parts.sets)
    if n_places < fewest_heritable(parts.provenance) or len(set(blocks[heritable])) < _FEWEST_BLOCKS:
        rows = [replace(row, status=RowStatus.TOO_FEW_GENES) for row in pool.rows]
        return Partition(_occupied(rows), nothing, *counts, parts.provenance)
    rows, means = pool.partition(level_of(parts.provenance))
    if uses_reference(parts.provenance):
        rows = with_refitted_errors(rows, table, blocks, parts.sets)
    return Partition(_occupied(rows), _prior(pool, parts, table, blocks), *counts, parts.provenance, means)


def _in_blocks(table: pa.Table) -> tuple[pa.Table, Integers]:
    """The genes along the genome, whatever the order of the chunks, and their blocks, numbered 0, 1, ..."""
    blocks = np.unique(genome_blocks(table), return_inverse=True)[1]
    order = np.lexsort((table["gene_id"].to_pylist(), numbers(table, "start"), blocks))
    return in_order(table, order), blocks[order]


def _occupied(rows: list[ShareRow]) -> list[ShareRow]:
    return [row for row in rows if row.snp_share or row.kind == "set"]


def _prior(pool: Pool, parts: Parts, table: pa.Table, blocks: Integers) -> LearnedPrior:
    folds = np.unique(blocks * _FOLDS // (blocks[-1] + 1), return_inverse=True)[1]
    coefficients = [*(pool.prior(folds != fold) for fold in range(folds[-1] + 1)), pool.prior()]
    genes = table.select(["gene_id", "chrom", "start", "end"]).to_pylist()
    middles, starts = [(gene["start"] + gene["end"]) // 2 for gene in genes], dict[str, list[list[int]]]()
    for middle, fold, gene in sorted(
        zip(middles, folds.tolist(), genes, strict=True), key=lambda each: each[0]
    ):
        on_chrom = starts.setdefault(plain_chromosome(gene["chrom"]), [])
        if not on_chrom or on_chrom[-1][1] != fold:
            on_chrom.append([middle, fold])
    every = -(-len(genes) // _LANDMARKS)
    landmarks = {landmark_name(gene["gene_id"]): gene["start"] for gene in genes[::every]}
    return LearnedPrior(parts.sets, np.round(coefficients, 4), starts, landmarks)


def too_few_genes(found: Partition) -> str:
    return (
        f"There are no estimates: {found.n_heritable:,} of {counted(found.n_genes, 'gene')} are heritable "
        f"at FDR 5%, and it takes {fewest_heritable(found.provenance)} that are spread along the genome. "
        "Give more genes. With this prior.json, SNPs are weighted as by default."
    )


def remarks(found: Partition) -> Iterator[str]:
    for status, meaning in _MEANINGS.items():
        if names := [row.name for row in found.rows if row.status is status]:
            yield f"{meaning.format(examples(names))} (status {status})."
