"""What the page of a comparison says of how it was made."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hdherit.analyses.compare.pooling import Comparison
from hdherit.results.report.methods import Record, covariates_of, describe_variants, listed
from hdherit.results.report.preparation import preparation_methods, preparation_notices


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
