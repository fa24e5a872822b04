"""Ancestry from one chromosome, or a part of one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources
from hdherit.pipeline.options import ScanOptions
from hdherit.relatedness.cohort import cohort_of
from hdherit.relatedness.kernels import HalvesBySample, HalvesBySnp
from hdherit.results.report.methods import _covariates
from tests.core.cohorts import assert_same_tables
from tests.related import genomes
from tests.related.genomes import UNCORRECTED, assert_corrected, column, decision, first_chromosome, scan
from tests.support import as_arguments, refusal, succeed


def in_a_part(dosages, expression, megabases):
    """With all the genes in it."""
    p = megabases * 10**6 // genomes.SPACING
    return genomes.study(dosages[:, :p], expression, 4)


def cohort_from(**files):
    return cohort_of(load_study(Sources(**files)), ScanOptions(), 2**32)


@pytest.mark.parametrize(("megabases", "fst", "size"), [(35, 0.02, 100), (15, 0.1, 60), (5, 0.1, 100)])
def test_null_genes_that_follow_ancestry(tmp_path, megabases, fst, size):
    rng = np.random.default_rng(1)
    expression = 1.5 * np.repeat([0, 1], size) + rng.normal(size=(300, 2 * size))
    cohort = in_a_part(genomes.two_populations(rng, size, fst), expression, megabases)
    found = assert_corrected(cohort, tmp_path)
    assert (found["genotype_pcs"], found["background"], found["whole_genome"]) == (1, False, False)


def test_the_component_leaves_the_cis_signal_and_does_not_depend_on_the_genes(tmp_path):
    rng, population = np.random.default_rng(2), np.repeat([0.0, 1.0], 100)
    dosages = genomes.two_populations(rng, 100)
    expression = dosages[:, 30] + population + rng.normal(size=(4, 200))
    cohort = in_a_part(dosages, expression, 15)
    files = cohort.write(tmp_path)
    table = scan(files)
    known = scan(replace(cohort, covariates=population[:, None]).write(tmp_path / "known"), **UNCORRECTED)
    assert column(table, "r2_realized")[0] > 0.15
    assert column(table, "r2_realized") == pytest.approx(column(known, "r2_realized"), abs=0.03)
    assert_same_tables(
        scan(files, genes=["gene0"]).drop_columns("q_value"), table[:1].drop_columns("q_value")
    )
    assert decision(scan(files, preset="paper"))["genotype_pcs"] == 0
    run = {"counts": {"covariates_read": 0}, "cohort": decision(table)}
    assert "1 genotype principal component (from the genotyped part" in " ".join(_covariates(run))


def test_geuvadis_has_one_component_unless_its_covariates_hold_it(test_data):
    folder = test_data / "data/geuvadis_chr22"
    files = {"bfile": folder / "genotypes", "annotation": folder / "expression.bed.gz"}
    adjusted = cohort_from(**files, covariates=(folder / "covariates.txt.gz",))
    assert not adjusted.components.size
    (component,) = cohort_from(**files).components.T
    assert max(abs(np.corrcoef(component, each)[0, 1]) for each in adjusted.study.covariates.T) > 0.85


def test_a_block_of_ld_is_no_ancestry(tmp_path):
    rng = np.random.default_rng(1)
    dosages = genomes.unrelated(rng)
    dosages[:, 20:100] = dosages[:, [20]]
    assert not decision(scan(in_a_part(dosages, rng.normal(size=(1, 120)), 15).write(tmp_path)))[
        "genotype_pcs"
    ]


def test_the_haplotypes_of_a_cross_are_no_ancestry(tmp_path):
    rng = np.random.default_rng(1)
    strands = (rng.integers(2, size=(120, 2, 1)) + np.cumsum(rng.random((120, 2, 100)) < 5e-4, axis=2)) % 2
    cohort = in_a_part(strands.sum(axis=1).astype(float), rng.normal(size=(1, 120)), 5)
    assert not decision(scan(cohort.write(tmp_path)))["genotype_pcs"]


@pytest.mark.parametrize(("n_families", "sibs"), [(8, 15), (60, 2)])
def test_families_on_one_chromosome_stop_the_run(tmp_path, n_families, sibs):
    rng = np.random.default_rng(1)
    cohort = first_chromosome(
        genomes.study(genomes.sibships(rng, n_families, sibs), rng.normal(size=(1, 120)))
    )
    assert "--kinship FILE" in refusal("run", *as_arguments(cohort.write(tmp_path)), "--dry-run")


def test_unrelated_samples_with_few_regions_are_not_stopped(tmp_path):
    """35 regions of perfect LD, so that chance alone often gives a shift above the limit."""
    rng, logs = np.random.default_rng(1), ""
    for _ in range(8):
        dosages = np.repeat(genomes.unrelated(rng, 200)[:, :35], 20, axis=1)
        files = genomes.study(dosages, rng.normal(size=(1, 200))).write(tmp_path)
        logs += succeed("run", *as_arguments(files), "--dry-run").stderr
    assert "a few could be missed" in logs


def test_either_side_gives_the_same_evidence():
    rng = np.random.default_rng(1)
    snps, covariates = rng.normal(size=(50, 40)), rng.normal(size=(40, 2))
    first, second, between = (each.T @ each for each in np.split(snps, [20, 42]))
    by_sample, by_snp = HalvesBySample((first, second), (20, 22), between), HalvesBySnp(snps, (20, 22))
    one, other = by_sample.sharing(covariates), by_snp.sharing(covariates)
    assert (one.variance, *one.spreads) == pytest.approx((other.variance, *other.spreads))
    assert by_sample.seen_by(1, covariates) == pytest.approx(by_snp.seen_by(1, covariates))
    for half in (None, 0, 1):
        one, other = by_sample.components(covariates, 3, half), by_snp.components(covariates, 3, half)
        assert one.eigenvalues == pytest.approx(other.eigenvalues)
        assert one.by_half == pytest.approx(other.by_half)
        assert np.abs(one.by_sample) == pytest.approx(np.abs(other.by_sample))


@pytest.mark.parametrize(("megabases", "fst"), [(5, 0.1), (5, 1e-6), (15, 1e-6)])
def test_haplotypes_that_span_a_short_file_are_neither_ancestry_nor_relatives(tmp_path, megabases, fst):
    """Twelve haplotypes, each in a few people, of whom the file can say no more."""
    rng, p = np.random.default_rng(0), megabases * 10**6 // 20_000
    drifted = rng.beta(0.5 / fst, 0.5 / fst, (2, p))
    strands = (rng.random((400, 2, p)) < drifted.repeat(200, axis=0)[:, None]).astype(float)
    for carriers in rng.permutation(400)[: 12 * (size := 14 if megabases == 5 else 4)].reshape(12, size):
        strands[carriers, 0] = strands[carriers[0], 0]
    cohort = genomes.study(strands.sum(axis=1), rng.normal(size=(1, 400)))
    cohort = replace(cohort, variants=[("1", 20_000 * (1 + place)) for place in range(p)])
    found = decision(scan(cohort.write(tmp_path)))
    assert (found["genotype_pcs"], found["checked"]) == (fst > 0.01, megabases > 12)


def test_a_given_matrix_that_was_freed_of_ancestry_leaves_the_pcs_to_the_genotypes(tmp_path):
    rng = np.random.default_rng(0)
    dosages, second = genomes.two_populations(rng), np.arange(120) >= 60
    files = genomes.study(dosages, rng.normal(size=(40, 120)) + 3 * second).write(tmp_path)
    within = np.vstack([each - each.mean(axis=0) for each in np.split(dosages, 2)])
    names = [f"s{i:03}" for i in range(120)]
    matrix = pd.DataFrame(within @ within.T / within.var(axis=0).sum(), names, names)
    table = genomes.scan(files, kinship=matrix, overall_level="no")
    assert genomes.decision(table)["genotype_pcs"] == 1
    assert np.mean(genomes.column(table, "p_value") < 0.05) < 0.2
