"""How often credible sets hold a causal SNP, how probabilities are calibrated, and the size of cv_p_value.

Traits are simulated on the real genotypes and covariates of evenly spaced genes. Causal SNPs are placed
anywhere in the window, whatever our prior says, with normal effects. Prints Markdown tables.
"""

import argparse
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from effects_coverage import show, spaced_loci

from hdherit.estimators.finemap.cross_validation import Folds, assign_folds
from hdherit.estimators.finemap.gene import FineMapper
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources
from hdherit.model.trait import prepare_trait

# Causal SNPs, their r², and that of a polygenic term on all the window's SNPs.
TRAITS = ((0, 0, 0), *((n, r2, h) for h in (0, 0.1) for n, r2 in ((1, 0.1), (2, 0.2), (5, 0.35))))
BINS = (0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 1)

# The covariates are already out, and the SNPs standardized.
SUSIE = """
rows <- as.integer(commandArgs(TRUE)[1])
read <- function(name) matrix(readBin(name, "double", file.size(name) / 8), nrow = rows)
X <- read("snps")
for (y in asplit(read("traits"), 2)) {
    fit <- susieR::susie(X, as.vector(y), L = 10, intercept = FALSE, standardize = FALSE)
    cat(vapply(fit$sets$cs, function(set) paste(set - 1, collapse = ","), ""), "\\n")
}
"""


def simulate(locus, n_causal, r2, polygenic, rng):
    snps = locus.window.centred / locus.window.variants.sd[:, None]
    causal = rng.choice(len(snps), n_causal, replace=False)
    values = np.sqrt(1 - r2 - polygenic) * rng.standard_normal(snps.shape[1])
    for share, rows in ((r2, snps[causal]), (polygenic, snps)):
        if share:
            genetic = rng.standard_normal(len(rows)) @ rows
            values += genetic * np.sqrt(share / np.mean(locus.adjustment.apply(genetic) ** 2))
    return causal, prepare_trait(values, locus.adjustment, "none")


def mapper_of(locus, trait):
    return FineMapper(model_gene(locus.window, trait, GeneContext(span=locus.span)))


def susie_sets(locus, traits):
    with tempfile.TemporaryDirectory() as folder:
        snps = locus.adjustment.apply(locus.window.centred / locus.window.variants.sd[:, None])
        snps.tofile(Path(folder, "snps"))
        np.array([trait.response for trait in traits]).tofile(Path(folder, "traits"))
        Path(folder, "fit.R").write_text(SUSIE)
        command = ["Rscript", "fit.R", str(snps.shape[1])]
        lines = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return [[np.array(each.split(","), dtype=int) for each in line.split()] for line in lines.splitlines()]


def set_row(outcomes):
    """From each trait's causal SNPs and sets."""
    hits = [np.isin(causal, members).any() for causal, sets in outcomes for members in sets]
    found = sum(np.isin(causal, np.concatenate([[], *sets])).sum() for causal, sets in outcomes)
    sizes = [len(members) for _, sets in outcomes for members in sets]
    with_set = f"{np.mean([bool(sets) for _, sets in outcomes]):.3f}"
    if not hits:
        return len(outcomes), with_set, 0, "", 0, "", ""
    sized = f"{np.median(sizes):g}", f"{np.mean(sizes):.1f}"
    return len(outcomes), with_set, len(hits), f"{np.mean(hits):.3f}", found, *sized


def report_sets(loci, draws, with_susie, rng):
    outcomes, bins = defaultdict(list), np.zeros((3, len(BINS) - 1))
    for locus in loci:
        simulated = [(kind, *simulate(locus, *kind, rng)) for kind in TRAITS * draws]
        for kind, causal, trait in simulated:
            mapper = mapper_of(locus, trait)
            sets = [np.flatnonzero(mapper.credible_set == i + 1) for i in range(len(mapper.model.sets))]
            outcomes[kind, "hdherit"].append((causal, sets))
            for row, values in enumerate((None, mapper.pip, np.isin(np.arange(len(mapper.pip)), causal) * 1)):
                bins[row] += np.histogram(mapper.pip, BINS, weights=values)[0]
        if with_susie:
            theirs = susie_sets(locus, [trait for *_, trait in simulated])
            for (kind, causal, _), sets in zip(simulated, theirs, strict=True):
                outcomes[kind, "susieR"].append((causal, sets))
    for (kind, method), own in list(outcomes.items()):
        if kind[0]:
            outcomes[("1, 2, 5", "", kind[2]), method] += own
    header = ["Causal SNPs", "r²", "Polygenic", "Method", "Traits", "With a set", "Sets", "Hold a causal SNP"]
    show(
        [*header, "Causal SNPs found", "Median size", "Mean size"],
        ((*kind, method, *set_row(own)) for (kind, method), own in outcomes.items()),
    )
    show(
        ("pip from", "SNPs", "Mean pip", "Causal"),
        (
            (low, f"{count:,.0f}", f"{pip / count:.4f}", f"{causal / count:.4f}")
            for low, count, pip, causal in zip(BINS[:-1], *bins, strict=True)
            if count
        ),
    )


def report_size(loci, draws, rng):
    folds = Folds(assign_folds(len(loci[0].values), None, 0))
    found = [
        mapper_of(locus, simulate(locus, 0, 0, 0, rng)[1]).cross_validate(folds) for locus in loci * draws
    ]
    show(
        ("Null traits", "Column", "Below .05", "Below .01"),
        (
            (
                len(found),
                name,
                *(f"{np.mean([each[name] < limit for each in found]):.3f}" for limit in (0.05, 0.01)),
            )
            for name in ("cv_p_value", "twas_cv_p_value")
        ),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("bfile", "expression", "covariates"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--genes", type=int, default=40)
    parser.add_argument("--window", type=int, default=1_000_000)
    parser.add_argument("--draws", type=int, default=15, help="traits for each gene and row")
    parser.add_argument("--null-draws", type=int, default=25, help="cross-validated null traits a gene")
    parser.add_argument("--susie", action="store_true", help="also run susieR, which takes far longer")
    given = parser.parse_args()
    study = load_study(
        Sources(bfile=given.bfile, expression=given.expression, covariates=(given.covariates,))
    )
    loci, rng = spaced_loci(study, given.genes, given.window), np.random.default_rng(0)
    print(f"{len(loci)} windows, median {np.median([len(each.window.variants) for each in loci]):,.0f} SNPs")
    report_sets(loci, given.draws, given.susie, rng)
    if given.null_draws:
        report_size(loci, given.null_draws, rng)


if __name__ == "__main__":
    main()
