"""One self-contained page about a partition."""

from collections.abc import Iterator

from hdherit.analyses.partition.figure import KINDS, MOST_SETS_DRAWN, partition_figure
from hdherit.analyses.partition.pooling import RowStatus, ShareRow
from hdherit.analyses.partition.result import Partition, uses_reference
from hdherit.analyses.partition.wording import remarks, too_few_genes
from hdherit.inputs.tables.text import counted
from hdherit.results.formatting import ABSENT, decimal, printable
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
from hdherit.results.report.methods import describe_samples, describe_variants, listed
from hdherit.results.report.preparation import preparation_notices
from hdherit.results.report.sumstats import sumstats_methods, sumstats_notices

_TOO_LONG = {"digests", "counts"}  # of the provenance, for a page
_CAPTION = (
    "The bars give each group's share of the SNPs in the windows, and of the genes' summed cis r². The "
    "points give how many times as much a SNP of the group explains, all else being equal: for distance and "
    "frequency against the average SNP, and for a set against the SNPs outside it. A filled point's interval "
    f"excludes 1. At most {MOST_SETS_DRAWN} sets are drawn, those with the most r²."
)
_ON_THE_SETS = "Sets may overlap. One that merely lies near genes has a large share, and an enrichment of 1."


def partition_page(found: Partition, drawing: Drawing) -> str:
    level, genes = f"{100 * found.level:g}%", counted(found.n_genes, "gene")
    summary = headline(_headline(found, level))
    if found.has_estimates:
        with partition_figure(found, narrow=True) as narrow:
            summary += html_figure("shares", "Shares and enrichments", _CAPTION, drawing, Drawing.of(narrow))
    notes = {"set": "".join(map(note, [_ON_THE_SETS, *remarks(found)]))}
    sections = [Section("summary", "Summary", summary)]
    for kind, title in KINDS.items():
        if rows := [row for row in found.rows if row.kind == kind]:
            sections.append(Section(kind, title, notes.get(kind, "") + _table(rows, level)))
    sections += closing_sections(" ".join(_methods(found)), found.provenance, _TOO_LONG)
    notices = [] if found.has_estimates else [too_few_genes(found)]
    notices += preparation_notices(found.provenance.get("preparation", {}))
    notices += sumstats_notices(found.provenance)
    heading = "Where does the cis-heritability sit?"
    return page(f"Partition of {genes}", heading, genes, "partition", sections, notices)


def _headline(found: Partition, level: str) -> Iterator[tuple[str, str]]:
    if found.has_estimates:
        mean = found.means[0]
        yield decimal(mean.value), f"mean r², allowing for frequency; {level} interval {mean.interval}"
        near = [row for row in found.rows if row.kind == "distance" and row.name.startswith(("0-", "inside"))]
        r2, snps = sum(row.r2_share.value for row in near), sum(row.snp_share for row in near)
        yield f"{r2:.0%}", f"of cis r² lies within 10 kb of the gene, in {snps:.1%} of the SNPs"
        enriched = [row for row in found.rows if row.kind == "set" and row.enrichment.low > 1]
        if enriched:
            best = max(enriched, key=lambda row: row.enrichment.low)
            yield f"{_fold(best.enrichment.value)}-fold", f"the clearest enrichment: {printable(best.name)}"
    yield f"{found.n_heritable:,}", f"of {counted(found.n_genes, 'gene')} are heritable at FDR 5%"


def _table(rows: list[ShareRow], level: str) -> str:
    def cells(row: ShareRow) -> list[Cell]:
        enrichment, is_ok = row.enrichment, row.status is RowStatus.OK
        return [
            printable(row.name),
            Number.decimal(row.snp_share),
            Number(str(row.r2_share), row.r2_share.value),
            Number(_fold(enrichment.value) if is_ok else row.status.value, enrichment.value),
            Number(
                f"{_fold(enrichment.low)} to {_fold(enrichment.high)}" if is_ok else ABSENT, enrichment.low
            ),
        ]

    return data_table(
        ["SNPs", "Share of SNPs", "Share of r²", "Enrichment", f"{level} interval"], map(cells, rows)
    )


def _fold(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def _methods(found: Partition) -> Iterator[str]:
    run, n_sets = found.provenance, sum(row.kind == "set" for row in found.rows)
    features = ["its distance from the gene", "its minor allele frequency"]
    features += [f"its membership of {counted(n_sets, 'set')} of SNPs"] * bool(n_sets)
    genes = counted(found.n_genes, "gene")
    forms = "sums of χ² (with reference LD)" if uses_reference(run) else "ridge-weighted quadratic forms"
    if "sumstats" in run["options"]:
        yield from sumstats_methods(run)
        yield f"It was partitioned over {genes}."
    else:
        samples = counted(run["counts"]["samples_analysed"], "sample")
        yield f"Cis-heritability was partitioned with hdherit {run['version']} over {genes}, in {samples}."
        yield from describe_samples(run)
    yield from describe_variants(run, found.windows)
    yield (
        "A SNP's expected share of its gene's r² was taken to be log-linear in "
        f"{listed(features)}. The coefficients were fitted jointly, by matching "
        f"{forms} of each gene to their expectations, which assumes no number of "
        "causal SNPs, with weak shrinkage towards a likelihood fit of each gene's strongest effects."
    )
    yield f"Standard errors are from a jackknife over {found.n_blocks} blocks of neighbouring genes."
