"""The folder that a comparison writes."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import pyarrow as pa

from hdherit.analyses.compare.pooling import Comparison, mean_rows, pair_rows, set_rows
from hdherit.columns import table_of_rows
from hdherit.inputs.tables.text import quoted
from hdherit.pipeline.chunks import Chunk
from hdherit.results.atomic import write_whole
from hdherit.results.files import write_table
from hdherit.results.folder import OutputFolder, output_folder
from hdherit.results.provenance import sidecar
from hdherit.results.text import as_tsv

log = logging.getLogger(__name__)

GENES = "genes.parquet"
_PAIRS, _MEANS, _SETS, _PAGE = "pairs.tsv", "means.tsv", "set_pairs.tsv", "compare.html"
_FIGURES = ("compare.pdf", "compare.png")


def gene_file(chunk: Chunk | None) -> str:
    return f"{chunk}.parquet" if chunk else GENES


def comparison_folder(
    out: Path, chunk: Chunk | None, with_sets: bool, inputs: Sequence[Path], in_place: bool = False
) -> AbstractContextManager[OutputFolder]:
    """With `in_place`, the folder's own table of genes is pooled again."""
    if chunk:
        return output_folder(out, f"compare-{chunk}", [gene_file(chunk)], inputs)
    names = [_PAIRS, sidecar(Path(_PAIRS)).name, _MEANS, _PAGE, *_FIGURES]
    return output_folder(out, "compare", names + [_SETS] * with_sets + [GENES] * (not in_place), inputs)


def factors_file(label: str) -> str:
    return f"{label}.factors.tsv"


def comparison_tables(comparison: Comparison) -> dict[str, pa.Table]:
    rows = {
        "pairs": pair_rows(comparison),
        "means": list(mean_rows(comparison)),
        "set_pairs": set_rows(comparison),
    }
    return {name: table_of_rows(each) for name, each in rows.items() if each}


def write_comparison(comparison: Comparison, folder: Path) -> None:
    # Imported here, so that chunks and --help do not wait for matplotlib.
    from hdherit.analyses.compare.figure import comparison_figure
    from hdherit.analyses.compare.page import comparison_page
    from hdherit.results.report.markup import Drawing

    tables = comparison_tables(comparison)
    write_table(tables.pop("pairs"), comparison.genes.provenance, folder / _PAIRS)
    for name, table in tables.items():
        write_whole(folder / f"{name}.tsv", as_tsv(table))
    with comparison_figure(comparison) as figure:
        drawing = Drawing.of(figure, *(folder / name for name in _FIGURES))
    write_whole(folder / _PAGE, comparison_page(comparison, drawing).encode(errors="replace"))
    _log_pairs(comparison)


def _log_pairs(comparison: Comparison) -> None:
    names, statuses = comparison.genes.names, Counter(pair.pooled.status for pair in comparison.pairs)
    log.info(f"Pairs: {', '.join(f'{count:,} {status}' for status, count in statuses.most_common())}")
    ranked = comparison.ranked_pairs()
    ends = (
        {"Highest rg": ranked[-1], "Lowest rg": ranked[0]}
        if len(ranked) > 1
        else dict(zip(["rg"], ranked, strict=False))
    )
    for what, pair in ends.items():
        log.info(f"{what}: {pair.pooled.rg}, between {quoted(names[pair.a])} and {quoted(names[pair.b])}")
