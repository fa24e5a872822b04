"""One self-contained page about a comparison."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from statistics import median
from typing import Any

import numpy as np

from hdherit.analyses.compare.figure import narrow_figure
from hdherit.analyses.compare.pooling import Comparison, Pair, Pooled, set_q_values
from hdherit.inputs.tables.text import counted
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
from hdherit.results.report.methods import Record, covariates_of, describe_variants, listed
from hdherit.results.report.notices import preparation_methods, preparation_notices
from hdherit.results.text import decimal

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


def notices(comparison: Comparison) -> Iterator[str]:
    return _by_tissue(comparison.genes.provenance, lambda own: preparation_notices(own["preparation"]))


def methods_paragraph(comparison: Comparison) -> str:
    return " ".join(_sentences(comparison))


def _sentences(comparison: Comparison) -> Iterator[str]:
    run = comparison.genes.provenance
    yield (
        f"Cis genetic correlations between {len(comparison.means)} tissues of {run['n_donors']:,} donors "
        f"were estimated with hdherit {run['version']}."
    )
    ranked = run["options"]["normalize"] != "none"
    yield f"Each gene's values were {'' if ranked else 'not '}rank-normalized within each tissue."
    yield from _by_tissue(run, lambda own: _preparation(own | {"cohort": run["cohort"]}))
    yield from describe_variants(run, comparison.genes.table)
    kinship = " and genome-wide kinship" if run["cohort"]["background"] else ""
    yield (
        "For the correlations, variants were filtered and standardized over all the donors together. Each "
        "gene's genetic variances and covariances were estimated by the method of moments, allowing for "
        f"noise that is correlated within a donor{kinship}."
    )
    if common := run.get("common_snps"):
        largest = f" (Fst up to {max(map(max, run['fst'])):.3f})" if run["fst"] else ""
        yield (
            f"To allow for differences in ancestry between the tissues{largest}, these were estimated for "
            f"the variants that are common in every tissue (minor allele frequency at least {common:.0%}), "
            "with two further variance components for the other variants."
        )
    yield (
        "For each pair of tissues, rg is the sum of the covariances over their common genes, divided by the "
        "geometric mean of the two sums of variances."
    )
    if comparison.genes.has_r2_for_mean:
        yield (
            "A tissue's mean r² is that of untruncated moment estimates from the variance that a ridge "
            "regression explains, with variant filters, genotype principal components and kinship decided "
            "in that tissue alone."
        )
    yield (
        "Standard errors and t intervals come from a jackknife over blocks of neighbouring genes; those of "
        "mean r² also allow for the LD of causal variants."
    )


def _preparation(tissue: Record) -> Iterator[str]:
    if tissue["preparation"].get("depth"):
        yield "Read counts were corrected for depth by the trimmed mean of M-values (TMM)."
    yield from preparation_methods(tissue["preparation"])
    terms = covariates_of(tissue)
    yield f"Expression was adjusted for {terms}." if terms else "No covariates were fitted."


def _by_tissue(run: Record, sentences: Callable[[dict[str, Any]], Iterable[str]]) -> Iterator[str]:
    """Each sentence once, after the tissues that it is true of."""
    true_of = defaultdict(list)
    for tissue in run["tissues"].values():
        for sentence in sentences(tissue):
            true_of[sentence].append(tissue["name"])
    for sentence, names in true_of.items():
        where = "every tissue" if len(names) == len(run["tissues"]) else listed(names)
        yield f"In {where}, {sentence[0].lower()}{sentence[1:]}"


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
