"""What a small panel takes an effect to add to a gene's estimate, against what it adds in the population."""

import numpy as np
import pytest

from hdherit.analyses.partition import reference_ld
from hdherit.estimators.reference.panel import Panel, unit_rows


def population(rng, n=3000, blocks=10, founders=40, snps=30):
    """SNPs × people, whose haplotypes copy a few common and many rare founders."""
    rows = []
    for _ in range(blocks):
        haplotypes = rng.random((snps, founders)) < rng.uniform(0.03, 0.3, (snps, 1))
        copied = rng.choice(founders, (2, n), p=rng.dirichlet(np.full(founders, 0.3)))
        rows.append(haplotypes[:, copied].sum(axis=1))
    return np.vstack(rows).astype(float)


def test_a_small_panel_gives_the_response_of_the_population():
    rng, plain, corrected = np.random.default_rng(1), [], []
    for _ in range(30):
        dosages = population(rng)
        dosages = dosages[dosages[:, :100].sum(axis=1) >= 2]
        probes, few = np.arange(len(dosages)), dosages[:, :100]
        panel = Panel.of(unit_rows(few - few.mean(axis=1, keepdims=True), probes, np.ones(len(probes))))
        linked, alone = reference_ld._linked(panel, probes), reference_ld._alone(panel)
        truth = np.mean((np.corrcoef(dosages[:, 100:]) ** 2 - 1 / 2900) @ alone)
        plain.append(np.mean(linked @ alone) / truth)
        corrected.append(np.mean(reference_ld.responses(panel, probes, linked, alone)) / truth)
    assert np.mean(plain) != pytest.approx(1, abs=0.025)
    assert np.mean(corrected) == pytest.approx(1, abs=0.025)
