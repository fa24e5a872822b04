"""Small whole genomes, with relatives or without."""

import json
from dataclasses import replace

import numpy as np

import hdherit
from tests.core import dense
from tests.core.cohorts import Cohort

CHROMOSOMES, PER_CHROMOSOME, SPACING = 4, 700, 50_000
UNCORRECTED = {"kinship": "none", "genotype_pcs": 0, "equalize_sexes": False}


def haplotypes(rng, n, frequencies=None):
    frequencies = (
        rng.uniform(0.15, 0.85, CHROMOSOMES * PER_CHROMOSOME) if frequencies is None else frequencies
    )
    return (rng.random((n, 2, len(frequencies))) < frequencies).astype(float)


def unrelated(rng, n=120):
    return haplotypes(rng, n).sum(axis=1)


def sibships(rng, n_families=30, sibs=4):
    parents = haplotypes(rng, 2 * n_families)
    p = parents.shape[2]

    def gamete(parent):
        return parents[parent, np.cumsum(rng.random(p) < 0.005) % 2, np.arange(p)]

    return np.array([gamete(2 * f) + gamete(2 * f + 1) for f in range(n_families) for _ in range(sibs)])


def two_populations(rng, size=60, fst=0.1):
    common = rng.uniform(0.15, 0.85, CHROMOSOMES * PER_CHROMOSOME)
    drifted = rng.beta(common * (1 - fst) / fst, (1 - common) * (1 - fst) / fst, (2, len(common)))
    return np.concatenate([haplotypes(rng, size, each).sum(axis=1) for each in drifted])


def kinship(dosages):
    standardized = dense.standardize(dosages)[0]
    return standardized @ standardized.T / standardized.shape[1]


def background_traits(rng, dosages, count, share=0.6):
    covariance = share * kinship(dosages) + (1 - share) * np.eye(len(dosages))
    return rng.normal(size=(count, len(dosages))) @ np.linalg.cholesky(covariance).T


def study(dosages, expression, n_windows=8, covariates=None, names="1234"):
    """Genes take the windows in turn, of 41 SNPs each."""
    variants = [
        (names[i // PER_CHROMOSOME], SPACING * (1 + i % PER_CHROMOSOME)) for i in range(dosages.shape[1])
    ]
    anchors = np.linspace(30, len(variants) - 30, n_windows).astype(int)
    places = [variants[anchors[gene % n_windows]] for gene in range(len(expression))]
    genes = [(f"gene{gene}", chrom, at, at, "+") for gene, (chrom, at) in enumerate(places)]
    known = np.empty((len(dosages), 0)) if covariates is None else covariates
    return Cohort(dosages, variants, genes, expression, known, [f"s{i:03}" for i in range(len(dosages))])


def column(table, name):
    return np.array(table[name].to_pylist(), dtype=float)


def assert_size(p_values, level=0.05):
    """At most the level, within three Monte Carlo standard errors."""
    assert np.mean(p_values <= level) <= level + 3 * np.sqrt(level * (1 - level) / len(p_values))


def first_chromosome(cohort, p=PER_CHROMOSOME):
    """Or its first p variants."""
    return replace(cohort, dosages=cohort.dosages[:, :p], variants=cohort.variants[:p])


def scan(files, **options):
    return hdherit.scan(**files, threads=options.pop("threads", 1), **options)


def decision(table):
    return json.loads(table.schema.metadata[b"hdherit"])["cohort"]


def assert_corrected(cohort, folder):
    """Null genes look heritable without the corrections, and not with them."""
    files = cohort.write(folder)
    table = scan(files)
    assert_size(column(table, "p_value"))
    assert_size(column(table, "p_polygenic"))
    assert np.mean(column(scan(files, **UNCORRECTED, overall_level="no"), "p_polygenic") <= 0.05) > 0.11
    return decision(table)
