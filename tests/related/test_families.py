"""Relatives in a large cohort, as a sparse kinship."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.sparse import csr_array

import hdherit
from hdherit.estimators.finemap.cross_validation import assign_folds
from hdherit.estimators.fitting import fit_gene
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.registry import chosen_estimators
from hdherit.inputs.load import load_study
from hdherit.inputs.sources import gather_sources
from hdherit.inputs.study import Sources
from hdherit.model.adjustment import adjust_for
from hdherit.model.families import among, from_pairs, pairs_of
from hdherit.model.trait import prepare_trait
from hdherit.pipeline.options import ScanOptions
from hdherit.relatedness.cohort import cohort_of
from hdherit.relatedness.donors import same_donor
from hdherit.results.files import read_results
from hdherit.windows.plan import WindowOptions
from hdherit.windows.prepare import Dosages
from hdherit.windows.streamed.calls import Block, Calls
from hdherit.windows.streamed.window import streamed_window
from hdherit.windows.window import build_window
from tests.core.cohorts import assert_same_tables
from tests.related import genomes
from tests.related.genomes import assert_corrected, column, decision, first_chromosome, scan
from tests.support import as_arguments, refusal, succeed

N_SIB_PAIRS, N = 60, 200


@pytest.fixture(autouse=True)
def every_cohort_is_large(monkeypatch):
    monkeypatch.setattr("hdherit.model.families.LARGEST_DENSE", 100)


@pytest.fixture(scope="module")
def dosages():
    """Sib pairs, then strangers; the last is a twin of the first, and has missing calls."""
    rng = np.random.default_rng(0)
    parents = genomes.haplotypes(rng, N + N_SIB_PAIRS)
    fathers, mothers = parents[:N_SIB_PAIRS], parents[N_SIB_PAIRS : 2 * N_SIB_PAIRS]
    strands = np.cumsum(rng.random((4, *fathers[:, 0].shape)) < 0.02, axis=2) % 2
    gametes = [
        np.where(own, each[:, 0], each[:, 1])
        for own, each in zip(strands, [fathers, mothers] * 2, strict=True)
    ]
    sibs = np.stack([gametes[0] + gametes[1], gametes[2] + gametes[3]], axis=1).reshape(2 * N_SIB_PAIRS, -1)
    everyone = np.concatenate([sibs, parents[2 * N_SIB_PAIRS :].sum(axis=1)])[:N]
    everyone[-1] = np.where(rng.random(everyone.shape[1]) < 0.05, np.nan, everyone[0])
    return everyone


def test_the_components_of_a_large_cohort_meet_those_of_a_small_one_at_the_limit(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    files = genomes.study(genomes.two_populations(rng, 100), rng.normal(size=(8, 200))).write(tmp_path)
    monkeypatch.setattr("hdherit.relatedness.evidence.SNPS_FOR_A_LARGE_COHORT", 600)
    monkeypatch.setattr("hdherit.relatedness.genome.FEWEST_TO_CORRECT", 500)

    def components(limit):
        monkeypatch.setattr("hdherit.model.families.LARGEST_DENSE", limit)
        return cohort_of(load_study(Sources(**files)), ScanOptions(), 2**32).components

    small = components(200)
    at_the_limit, far_beyond = (1 - float((small.T @ components(limit))[0, 0]) ** 2 for limit in (199, 10))
    assert at_the_limit < 1e-4
    assert far_beyond > 10 * at_the_limit


def test_the_kinship_outside_families_fades_as_a_cohort_nears_the_limit(dosages, tmp_path, monkeypatch):
    batches_of_one = np.eye(N)[:, 150:156]
    files = genomes.study(dosages, np.random.default_rng(0).normal(size=(8, N)), 8, batches_of_one).write(
        tmp_path
    )

    def kinship(limit):
        monkeypatch.setattr("hdherit.model.families.LARGEST_DENSE", limit)
        return cohort_of(load_study(gather_sources(**files)), ScanOptions(genotype_pcs=0), 2**32).kinship

    whole, between, at_the_limit, large = map(kinship, (2 * N, 4 * N / 3, N, N - 1))
    assert np.count_nonzero(whole) == N * N
    assert 0.2 < np.mean(between != 0) < 0.5
    basis = np.linalg.qr(np.column_stack([np.ones(N), batches_of_one]))[0]
    adjusted = (np.eye(N) - basis @ basis.T) @ whole @ (np.eye(N) - basis @ basis.T)
    assert between[between != 0] == pytest.approx(adjusted[between != 0], abs=1e-6)
    assert at_the_limit[pedigree() > 0].all()
    assert np.mean(at_the_limit != 0) < 0.02
    assert np.quantile(np.abs(at_the_limit - large.toarray())[pedigree() > 0], 0.9) < 0.08


def pedigree():
    matrix = block_diag(*[[[1, 0.5], [0.5, 1]]] * N_SIB_PAIRS, np.eye(N - 2 * N_SIB_PAIRS))
    matrix[-1, :2] = matrix[:2, -1] = 1, 0.5
    return matrix


def traits(count, share=0.8):
    covariance = share * pedigree() + (1 - share) * np.eye(N)
    return np.random.default_rng(1).normal(size=(count, N)) @ np.linalg.cholesky(covariance).T


def random_families(rng, sizes):
    return block_diag(*(np.corrcoef(rng.normal(size=(size, 8))) for size in sizes))


@pytest.mark.parametrize(("n_families", "tolerance"), [(20, 1e-5), (400, 0.06)])
def test_the_adjustment_makes_the_kinship_diagonal(n_families, tolerance):
    """Exactly in a small cohort, and within the pools of eigenvalues in a large one."""
    rng = np.random.default_rng(0)
    matrix = random_families(rng, rng.integers(1, 5, n_families))
    order = rng.permutation(n := len(matrix))
    matrix, covariates = matrix[np.ix_(order, order)], rng.normal(size=(n, 9))
    adjustment = adjust_for(covariates, kinship=csr_array(matrix))
    basis = adjustment.apply(np.eye(n))
    np.testing.assert_allclose(basis.T @ basis, np.eye(n - 10), atol=1e-10)
    np.testing.assert_allclose(basis.T @ np.column_stack([np.ones(n), covariates]), 0, atol=1e-10)
    np.testing.assert_allclose(adjustment.residuals(np.eye(n - 10)), basis.T, atol=1e-10)
    rotated = basis.T @ matrix @ basis
    np.testing.assert_allclose(
        rotated / rotated.diagonal().mean(), np.diag(adjustment.background), atol=tolerance
    )


def test_the_families_are_found_and_kept_in_one_fold(dosages, tmp_path):
    files = genomes.study(dosages, traits(1)).write(tmp_path)
    kinship = cohort_of(load_study(Sources(**files)), ScanOptions(), 2**32).kinship
    pairs, correlations = pairs_of(kinship)
    assert pedigree()[tuple(pairs.T)].all()
    assert len(pairs) >= 0.95 * N_SIB_PAIRS
    assert correlations == pytest.approx(pedigree()[tuple(pairs.T)], abs=0.17)
    assert np.equal(*assign_folds(N, kinship, 0)[pairs.T]).all()


def test_null_genes_in_families(dosages, tmp_path):
    found = assert_corrected(genomes.study(dosages, traits(400, 0.99)), tmp_path)
    assert found["related_pairs"] == pytest.approx(N_SIB_PAIRS + 2, abs=3)
    assert found["identical_pairs"] == 1


def test_twins_alone_need_no_search(dosages, tmp_path, monkeypatch):
    monkeypatch.delattr("hdherit.relatedness.pairs.Relatives.search")
    strangers = [0, *range(2, 120, 2), *range(120, N)]
    files = genomes.study(dosages[strangers], traits(1)[:, strangers]).write(tmp_path)
    assert decision(scan(files))["related_pairs"] == 1


def test_a_file_of_pairs_gives_the_fit_with_their_matrix(dosages, tmp_path):
    expression = traits(4) + np.nan_to_num(dosages[:, 30])
    expression[1, ::7] = np.nan
    cohort = genomes.study(np.nan_to_num(dosages), expression, covariates=traits(6)[4:].T)
    lines = [f"s{i:03} s{j:03} {pedigree()[i, j]}\n" for i, j in np.argwhere(np.triu(pedigree()))]
    (tmp_path / "pairs.txt").write_text("".join(lines))
    table = scan(cohort.write(tmp_path), kinship=tmp_path / "pairs.txt", genotype_pcs=0)
    for row, gene, values in zip(table.to_pylist(), cohort.genes, expression, strict=True):
        snps = cohort.window(gene, 10**6)[2]
        fit = hdherit.fit(snps, values, cohort.covariates, normalize="fitted", kinship=pedigree())
        for name in ("r2_mle", "se_re", "r2_background", "r2_mm", "p_polygenic"):
            assert row[name] == pytest.approx(getattr(fit, name), abs=1e-6), name


def test_ancestry_is_still_found_beside_a_file_of_pairs(tmp_path):
    files = genomes.study(genomes.two_populations(np.random.default_rng(0)), traits(1)[:, :120]).write(
        tmp_path
    )
    (tmp_path / "k.kin0").write_text("ID1 ID2 Kinship\ns001 s002 0.25\n")
    found = decision(scan(files, kinship=tmp_path / "k.kin0"))
    assert (found["genotype_pcs"], found["related_pairs"]) == (1, 1)


def test_the_saved_families_serve_one_chromosome(dosages, tmp_path):
    cohort = genomes.study(dosages, traits(2))
    files, alone = cohort.write(tmp_path), first_chromosome(cohort).write(tmp_path / "alone")
    succeed("kinship", "--bfile", files["bfile"], "--out", tmp_path / "k")
    assert (tmp_path / "k").stat().st_size < 8 * N * N / 4
    assert_same_tables(scan(alone, kinship=tmp_path / "k"), scan(files, chr=1))
    assert column(scan(alone, kinship=tmp_path / "k", genotype_pcs=2), "r2_background").min() > 0
    assert "at most 20" in refusal(
        "run", *as_arguments(alone), "--kinship", tmp_path / "k", "--genotype-pcs", 21, "--dry-run"
    )


def test_relatives_that_form_no_small_families_need_the_dense_matrix(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    files = genomes.study(genomes.sibships(rng, 8, 15), rng.normal(size=(2, 120))).write(tmp_path)
    monkeypatch.setattr("hdherit.model.families._MOST_ENTRIES", 1000)
    found = decision(scan(files))
    assert (found["background"], found["related_pairs"]) == (True, None)
    monkeypatch.setattr("hdherit.relatedness.evidence._MATRICES", 10**4)
    message = refusal("run", *as_arguments(files), "--memory", "500M", "--dry-run")
    assert "The kinship of 120 samples needs" in message
    assert "more than ancestry and small families" in message
    assert "--kinship none" in refusal("run", *as_arguments(files), "--memory", "0.5M", "--dry-run")


@pytest.mark.parametrize("with_repeats", [False, True])
def test_a_streamed_window_gives_the_fit_by_samples(with_repeats):
    rng = np.random.default_rng(0)
    donors = np.sort(np.r_[np.arange(1500), rng.integers(1500, size=400 * with_repeats)])
    kinship = among(from_pairs(np.arange(1000).reshape(-1, 2), 0.5, np.ones(1500)), donors)
    factor, n = np.linalg.cholesky(kinship.toarray() + 1e-9 * np.eye(len(donors))), len(donors)
    genotypes = np.digitize(factor @ rng.normal(size=(n, 60)), [0, 1]).T.astype(float)
    covariates, everyone = rng.normal(size=(n, 3)), np.ones(n, dtype=bool)
    adjustment = adjust_for(covariates, kinship=kinship, repeats=same_donor(donors) if with_repeats else None)
    calls = Calls([Block(np.arange(60), genotypes.astype(np.uint8), None)], np.arange(60))
    windows = [
        streamed_window(calls, np.arange(60), everyone, covariates, adjustment, WindowOptions()),
        build_window(Dosages(genotypes.copy(), 0, np.arange(60)), adjustment, WindowOptions()),
    ]
    for effect in (0, 0.15):
        values = (
            effect * rng.normal(size=60) @ genotypes + factor @ rng.normal(size=n) + 0.6 * rng.normal(size=n)
        )
        trait = prepare_trait(values, adjustment, "rank")
        streamed, dense = (fit_gene(each, trait, chosen_estimators(), GeneContext()).row for each in windows)
        for name in ("r2_realized", "ci_realized_low", "ci_realized_high", "r2_mle", "r2_mm", "r2_for_mean"):
            assert streamed[name] == pytest.approx(dense[name], abs=0.15 * dense["se_re"]), name
        assert streamed["r2_background"] == pytest.approx(dense["r2_background"], abs=0.02)
        # By samples, the test's background takes up some of a strong effect.
        assert np.log(streamed["p_value"]) == pytest.approx(np.log(dense["p_value"]), rel=0.2, abs=0.05)


def test_finemap_and_compare_take_the_families(dosages, tmp_path, monkeypatch):
    files = genomes.study(np.nan_to_num(dosages), traits(2) + 2 * np.nan_to_num(dosages[:, 30])).write(
        tmp_path
    )

    def fine_mapped(folder):
        succeed("finemap", *as_arguments(files), "--threads", 1, "--out", tmp_path / folder)
        return read_results(tmp_path / folder / "genes.tsv").table.to_pylist()[0]

    dense = fine_mapped("dense")
    monkeypatch.setattr("hdherit.pipeline.fitting.STREAMED_ABOVE", 0)
    monkeypatch.setattr("hdherit.estimators.families._MOST_VARIANCE_A_SAMPLE", 1)
    monkeypatch.delattr("hdherit.pipeline.fitting.SlidingWindows")
    streamed = fine_mapped("streamed")
    assert dense["cv_r2"] > 0.4
    for name in ("cv_r2", "r2_realized"):
        assert streamed[name] == pytest.approx(dense[name], abs=0.02)
    (tmp_path / "sheet.csv").write_text(
        f"tissue,expression\nA,{files['expression']}\nB,{files['expression']}\n"
    )
    arguments = ["--bfile", files["bfile"], "--tissues", tmp_path / "sheet.csv", "--threads", 1]
    assert (
        "pairs of relatives"
        in succeed(
            "compare", *arguments, "--annotation", files["annotation"], "--out", tmp_path / "compared"
        ).stderr
    )


def test_a_small_population_of_greater_diversity_is_no_family(tmp_path):
    """Many SNPs are rare in the cohort and common among its first 100 people."""
    rng, p = np.random.default_rng(0), genomes.CHROMOSOMES * genomes.PER_CHROMOSOME
    usual = np.where(rng.random(p) < 0.3, 0.003, rng.uniform(0.1, 0.5, p))
    dosages = np.r_[rng.binomial(2, np.maximum(usual, 0.2), (100, p)), rng.binomial(2, usual, (700, p))]
    dosages[-100:] = np.where(rng.random((100, p)) < 0.5, dosages[-200:-100], dosages[-100:])
    files = genomes.study(dosages, rng.normal(size=(1, 800))).write(tmp_path)
    cohort = cohort_of(load_study(Sources(**files)), ScanOptions(), 2**32)
    assert cohort.components.shape[1] == 1
    assert pairs_of(cohort.kinship)[0].tolist() == [[sample, sample + 100] for sample in range(600, 700)]
