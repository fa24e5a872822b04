"""How often the intervals, model sets and logistic tests of `hdherit effects` are right on real LD.

Traits are simulated on the real genotypes and covariates of evenly spaced genes. Prints Markdown tables.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import chdtri, expit

from hdherit.analyses.effects.battey_reid import intervals_of, orthogonalize, residual_variance
from hdherit.analyses.effects.binary import likelihood_ratio_scale
from hdherit.analyses.effects.linear import snp_columns
from hdherit.analyses.effects.logistic_rstar import fit_null, logistic_test
from hdherit.analyses.effects.model_sets import snp_models
from hdherit.estimators.fit import fit_trait
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources
from hdherit.model.adjustment import adjust_for, covariate_basis
from hdherit.model.trait import prepare_trait
from hdherit.pipeline.options import ScanOptions
from hdherit.pipeline.resources import allowed_memory
from hdherit.relatedness.cohort import cohort_of
from hdherit.windows.locus import read_locus
from hdherit.windows.prepare import Dosages
from hdherit.windows.window import build_window

OPTIONS = ScanOptions(normalize="none")
TRAITS = ((0, 0.0), (1, 0.2), (1, 0.5), (2, 0.3), (5, 0.5))  # causal SNPs, r²


def spaced_loci(study, count, window):
    genes = np.argsort(study.genes.start, kind="stable")
    cohort = cohort_of(study, OPTIONS, allowed_memory())
    loci = (
        read_locus(
            cohort, int(genes[len(genes) * (2 * i + 1) // (2 * count)]), replace(OPTIONS, window=window)
        )
        for i in range(count)
    )
    return [locus for locus in loci if len(locus.window.variants.indices) > 20]


def small_cohort(locus, size):
    """The first samples, without covariates."""
    variants, nothing = locus.window.variants, np.empty((size, 0))
    dosages = Dosages(locus.window.centred[:, :size] + variants.mean[:, None], 0, variants.positions)
    window = build_window(dosages, adjust_for(nothing), OPTIONS)
    return replace(locus, window=window, values=locus.values[:size], covariates=nothing)


def simulate(locus, n_causal, r2, rng):
    """Causal SNPs of equal variance and random sign, scaled to the exact r² with σ² = 1."""
    centred = locus.window.centred
    causal = rng.choice(len(centred), n_causal, replace=False)
    beta = np.zeros(len(centred))
    beta[causal] = rng.choice([-1, 1], n_causal) / locus.window.variants.divisors[causal]
    if n_causal:
        variance = np.mean(locus.adjustment.apply(beta @ centred) ** 2)
        if variance < 1e-9:  # identical SNPs cancelled each other
            return simulate(locus, n_causal, r2, rng)
        beta *= np.sqrt(r2 / (1 - r2) / variance)
    return causal, beta, beta @ centred + rng.standard_normal(centred.shape[1])


def interval_rows(loci, delta, traits, draws, rng):
    shares = {trait: [] for trait in traits}
    for locus in loci:
        projected = locus.adjustment.apply(locus.window.centred)
        unit = projected / np.linalg.norm(projected, axis=1, keepdims=True)
        fitted = orthogonalize(projected.T, delta)
        for trait in traits * draws:
            causal, beta, values = simulate(locus, *trait, rng)
            prepared = prepare_trait(values, locus.adjustment, "none")
            context, usable = GeneContext(span=locus.span), np.ones(len(beta), dtype=bool)
            gene = model_gene(locus.window, prepared, context)
            sigma2 = residual_variance(gene, fit_trait(locus.window, prepared, context))
            found = intervals_of(fitted, usable, prepared.response, sigma2, 0.95)
            covered = (found.low <= beta) & (beta <= found.high)
            columns = snp_columns(gene, fitted, usable, sigma2)
            given = np.array(columns["status"]) == "ok"
            tight = ((unit @ unit[causal].T) ** 2 >= 0.8).any(axis=1) & (beta == 0)
            groups = (given, covered[given], covered[tight], given[tight], covered[tight & given])
            shares[trait].append([(group.sum(), len(group)) for group in groups])
    for trait, counts in shares.items():
        yield *trait, *(f"{hits / total:.3f}" if total else "" for hits, total in np.sum(counts, axis=0))


def model_set_rows(loci, draws, rng):
    for trait in TRAITS:
        outcomes = []
        for locus in loci * draws:
            causal, _, values = simulate(locus, *trait, rng)
            gene = model_gene(locus.window, prepare_trait(values, locus.adjustment, "none"), GeneContext())
            models = snp_models(locus, gene, int(rng.integers(2**31)))
            true = tuple(np.searchsorted(models.rows, np.unique(models.representatives[causal])).tolist())
            found = models.found
            outcomes.append((set(true) <= set(found.candidates), true in found.models, len(found.models)))
        candidates, held, sizes = np.array(outcomes).T
        yield *trait, f"{candidates.mean():.2f}", f"{held.mean():.2f}", f"{np.median(sizes):,.0f}"


def logistic_rows(loci, draws, rng):
    basis = covariate_basis(loci[0].covariates)
    n, rank = basis.shape
    alpha, critical = likelihood_ratio_scale((rank + 1) / n), chdtri(1, 0.05)
    for intercept, spread in ((0, 0), (0, 1.5), (-1.5, 0)):
        tests, shares_on = [], []
        for _ in range(draws):
            direction = rng.standard_normal(rank - 1)
            log_odds = intercept + spread * np.sqrt(n) * basis[:, 1:] @ direction / np.linalg.norm(direction)
            on = (rng.random(n) < expit(log_odds)).astype(float)
            shares_on.append(on.mean())
            if null := fit_null(basis, on):
                tests += [logistic_test(null, rng.choice(locus.window.centred)) for locus in loci]
        r, r_star = np.array([(test.r, test.r_star) for test in tests if test.status == "ok"]).T
        sizes = (f"{np.mean(statistic > critical):.3f}" for statistic in (r**2, r_star**2, r**2 / alpha))
        yield f"{np.mean(shares_on):.0%}", spread, f"{len(r):,}", *sizes


def show(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("bfile", "expression", "covariates"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--genes", type=int, default=20)
    parser.add_argument("--draws", type=int, default=10, help="traits for each gene and row")
    arguments = parser.parse_args()
    study = load_study(
        Sources(bfile=arguments.bfile, expression=arguments.expression, covariates=(arguments.covariates,))
    )
    wide, narrow = (spaced_loci(study, arguments.genes, window) for window in (1_000_000, 100_000))
    rng, draws = np.random.default_rng(0), arguments.draws
    for name, loci in (("1 Mb", wide), ("100 kb", narrow)):
        sizes = [len(locus.window.variants) for locus in loci]
        print(f"{name}: {len(loci)} windows, median {np.median(sizes):,.0f} SNPs")

    settings = (
        ("1 Mb", wide, 1, TRAITS),
        ("100 kb", narrow, 1, TRAITS[2::2]),
        ("1 Mb, `--delta 1000`", wide, 1000, TRAITS[2::2]),
        ("1 Mb, 80 samples, no covariates", [small_cohort(locus, 80) for locus in wide], 1, TRAITS[::2]),
    )
    show(
        (
            "Window",
            "Causal SNPs",
            "r²",
            "Given",
            "Coverage",
            "Tight LD: if all were given",
            "Given",
            "Coverage",
        ),
        (
            (name, *row)
            for name, loci, delta, traits in settings
            for row in interval_rows(loci, delta, traits, 3 * draws, rng)
        ),
    )
    show(
        ("Causal SNPs", "r²", "All are candidates", "Set holds the true model", "Median models"),
        model_set_rows(wide, draws, rng),
    )
    show(
        ("Samples on", "SD of the covariates' log odds", "Tests", "r", "r*", "Sur-Chen-Candès"),
        logistic_rows(wide, 25 * draws, rng),
    )


if __name__ == "__main__":
    main()
