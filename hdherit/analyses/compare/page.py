"""One self-contained page about a comparison."""

from collections.abc import Iterator
from statistics import median

import numpy as np

from hdherit.analyses.compare.figure import narrow_figure
from hdherit.analyses.compare.methods import methods_paragraph, notices
from hdherit.analyses.compare.pair_tables import set_q_values
from hdherit.analyses.compare.pooling import Comparison, Pair, Pooled
from hdherit.inputs.tables.text import counted
from hdherit.results.formatting import decimal
from hdherit.results.jackknife import Estimate
from hdherit.results.report.markup import (
    Cell,
    Drawing,
    Number,
    Section,
    closing_sections,
    data_table,
    headline,
    html_figure,
    note,
    page,
)

_MOST_SET_ROWS = 1000
_TOO_LONG = {"shared_samples", "fst", "digests", "counts"}  # of the provenance, for a page
_CAPTION = (
    "a: rg, the correlation of cis effects between two tissues, pooled over their common genes; any "
    "brackets hold its standard error. It is 1 if the effects are proportional, whatever the sample sizes, "
    "and an estimate may exceed 1 by chance. Tissues are clustered by average linkage on 1 − rg, and grey "
    "cells have no estimate. b: the mean r² over each tissue's own genes, with {level} intervals."
)
_ON_THE_PAIRS = (
    "Everything here is over the genes that both tissues have. A is the first tissue named and B the second, "
    "and their differences are paired by gene. r² is a share of the variance that the covariates leave. They "
    "remove more in some tissues than in others, so look at the share of the total variance too."
)


def comparison_page(comparison: Comparison, drawing: Drawing) -> str:
    level, tissues = f"{100 * comparison.level:g}%", counted(len(comparison.means), "tissue")
    with narrow_figure(comparison) as narrow:
        title = "Cis genetic correlations, and each tissue's mean r²"
        figure = html_figure("heatmap", title, _CAPTION.format(level=level), drawing, Drawing.of(narrow))
    sections = [
        Section("summary", "Summary", headline(_headline(comparison)) + figure),
        Section("tissues", "Tissues", _tissues(comparison, level)),
        Section("pairs", "Pairs", note(_ON_THE_PAIRS) + _pairs(comparison, level)),
        *([Section("sets", "Gene sets", _sets(comparison, level))] if comparison.pairs[0].sets else []),
        *closing_sections(methods_paragraph(comparison), comparison.genes.provenance, _TOO_LONG),
    ]
    heading = "How much cis regulation do the tissues share?"
    return page(
        f"Shared cis regulation in {tissues}", heading, tissues, "compare", sections, notices(comparison)
    )


def _headline(comparison: Comparison) -> Iterator[tuple[str, str]]:
    names = comparison.genes.names
    ok = comparison.ranked_pairs()

    def card(what: str, pair: Pair) -> tuple[str, str]:
        rg = pair.pooled.rg
        return decimal(rg.value, 2), f"{what} {names[pair.a]} and {names[pair.b]}; SE {decimal(rg.se)}"

    if len(ok) == 1:
        yield card("rg of", ok[0])
    elif ok:
        yield decimal(median(pair.pooled.rg.value for pair in ok), 2), f"median rg of {len(ok):,} pairs"
        yield card("highest:", ok[-1])
        yield card("lowest:", ok[0])
    if absent := len(comparison.pairs) - len(ok):
        yield f"{absent:,}", f"of {counted(len(comparison.pairs), 'pair')} without an estimate"
    yield (
        f"{round(median(pair.pooled.n_genes for pair in comparison.pairs)):,}",
        "common genes in a typical pair",
    )


def _estimate(estimate: Estimate) -> list[Cell]:
    return [
        Number(str(estimate).replace(" (", "\n("), estimate.value),
        Number(estimate.interval, estimate.low),
    ]


def _tested(estimate: Estimate) -> list[Cell]:
    return [*_estimate(estimate), Number.probability(estimate.p_value)]


def _rg(comparison: Comparison, pair: Pair, pooled: Pooled) -> list[Cell]:
    reason = comparison.reason(pair, pooled)
    return [Number(reason, np.nan), Number("", np.nan)] if reason else _estimate(pooled.rg)


def _names(comparison: Comparison, pair: Pair) -> str:
    return f"{comparison.genes.names[pair.a]}\nand {comparison.genes.names[pair.b]}"


def _pairs(comparison: Comparison, level: str) -> str:
    genes, interval = comparison.genes, f"{level} interval"
    with_fst = bool(genes.provenance.get("common_snps"))
    header = ["Tissues A and B", "rg", interval, "Genes", "Shared donors", *["Fst"] * with_fst]
    header += ["Mean r² in A", "Mean r² in B", "Mean r², A minus B", interval, "p"]
    header += ["Mean share of total variance, A minus B", interval, "p"]
    rows = (
        [
            _names(comparison, pair),
            *_rg(comparison, pair, pair.pooled),
            Number.count(pair.pooled.n_genes),
            Number.count(genes.shared_samples(pair.a, pair.b)),
            *[Number.decimal(genes.fst(pair.a, pair.b))] * with_fst,
            Number.decimal(pair.pooled.r2.a),
            Number.decimal(pair.pooled.r2.b),
            *_tested(pair.pooled.r2.difference),
            *_tested(pair.pooled.of_total.difference),
        ]
        for pair in comparison.pairs
    )
    return data_table(header, rows, filter_by="tissue")


def _tissues(comparison: Comparison, level: str) -> str:
    genes, interval = comparison.genes, f"{level} interval"
    rows = (
        [
            genes.names[tissue],
            *_estimate(mean.r2),
            *_estimate(mean.of_total or Estimate()),
            Number.count(genes.n_samples(tissue)),
            Number.count(mean.n_genes),
        ]
        for tissue, mean in enumerate(comparison.means)
    )
    header = ["Tissue", "Mean r²", interval, "Mean share of total variance", interval, "Samples", "Genes"]
    return data_table(header, rows)


def _sets(comparison: Comparison, level: str) -> str:
    found = set_q_values(comparison)
    about = "Each set against the other genes. q is over all the rows. set_pairs.tsv has more columns."
    if len(found) > _MOST_SET_ROWS:
        about += f" Of its {len(found):,} rows, the {_MOST_SET_ROWS:,} with the smallest p are shown."
        p_values = [pair.sets[name].rg_difference.p_value for name, pair, _ in found]
        found = [found[row] for row in np.argsort(p_values)[:_MOST_SET_ROWS]]
    rows = (
        [
            f"{name}:\n{_names(comparison, pair)}",
            *_rg(comparison, pair, (own := pair.sets[name]).inside),
            Number.count(own.inside.n_genes),
            Number.decimal(own.rg_others.value),
            *_tested(own.rg_difference),
            Number.probability(q_value),
            *_tested(own.inside.r2.difference),
        ]
        for name, pair, q_value in found
    )
    interval = f"{level} interval"
    header = ["Set, and tissues A and B", "rg", interval, "Genes", "rg of other genes"]
    header += [
        "rg, set minus other genes",
        interval,
        "p",
        "q",
        "Mean r² of the set, A minus B",
        interval,
        "p",
    ]
    return note(about) + data_table(header, rows, filter_by="set or tissue")
