"""Out-of-fold R² of the weights, on the genes, folds and trait on which other methods were scored.

The trait is rank-normalized and has the covariates regressed out on all samples. Exits with 1 below a limit.
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np
from measure import verdict

import hdherit
from hdherit.estimators.finemap.estimator import is_strand_safe
from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources
from hdherit.model.ranks import rank_normalize
from hdherit.pipeline.options import ScanOptions
from hdherit.pipeline.resources import allowed_memory
from hdherit.relatedness.cohort import cohort_of
from hdherit.windows.locus import read_locus


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def squared_correlations(locus, strand_safe, folds):
    """Of `weight` and of `twas_weight`."""
    variants, X = locus.window.variants, locus.window.centred.T
    y = locus.adjustment.residuals(locus.adjustment.apply(rank_normalize(locus.values)))
    snps = {
        "positions": variants.positions,
        "gene_span": locus.span,
        "strand_safe": strand_safe[variants.indices],
    }
    predictions = np.empty((2, len(y)))
    for fold in np.unique(folds):
        test, training = folds == fold, folds != fold
        found = hdherit.finemap(X[training], y[training], folds=False, **snps)
        predictions[:, test] = [found.weight, found.twas_weight] @ (X[test] - X[training].mean(axis=0)).T
    return np.corrcoef(y, predictions)[0, 1:] ** 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("bfile", "expression", "covariates"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--others", type=Path, required=True, help="gene_id, and an R² for each other method")
    parser.add_argument("--folds", type=Path, required=True, help="sample and fold")
    given = parser.parse_args()
    study = load_study(
        Sources(bfile=given.bfile, expression=given.expression, covariates=(given.covariates,))
    )
    fold_of = {row["sample"]: row["fold"] for row in rows_of(given.folds)}
    folds = np.array([fold_of[sample] for sample in study.samples])
    others, safe = rows_of(given.others), study.genotypes.screen(is_strand_safe)
    cohort = cohort_of(study, ScanOptions(), allowed_memory())
    loci = (read_locus(cohort, study.genes.ids.index(row["gene_id"]), ScanOptions()) for row in others)
    whole, sparse = np.array(
        [squared_correlations(locus, safe[locus.chrom].alleles_pass, folds) for locus in loci]
    ).T
    for method in list(others[0])[1:]:
        theirs = np.array([float(row[method]) for row in others])
        error = np.std(whole - theirs, ddof=1) / np.sqrt(len(whole))
        print(f"{method}: {theirs.mean():.4f}; ours is {np.mean(whole - theirs):+.4f} ± {error:.4f}")
    print(f"weight: {whole.mean():.4f}; twas_weight: {sparse.mean():.4f}")
    met = verdict("Mean R² (%)", 100 * whole.mean(), 14.5, at_least=True)
    met &= verdict("Kept by the sparse model (%)", 100 * sparse.mean() / whole.mean(), 97, at_least=True)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
