"""One gene's covariances, on arrays."""

import numpy as np
import pytest
from scipy import sparse

from hdherit.analyses.compare.kernels import Donors, MatrixKernel, TissueSamples, window_kernels
from hdherit.analyses.compare.moments import CovarianceModel
from hdherit.analyses.compare.sliding import SlidingLd
from hdherit.windows.variants import LdGroups
from tests.compare import dense
from tests.core.cohorts import linked_dosages

N = 60
# The same donors, some of them, none of them, and all.
PLACES = [np.arange(30), np.arange(30), np.arange(15, 50), np.arange(35, N), np.arange(N)]


def donors_of(places, covariates, n=N):
    return Donors(n, list(map(TissueSamples, places, covariates)))


def adjusted(donors, traits):
    residuals, totals = np.zeros(donors.counts.shape), np.zeros(len(traits))
    for tissue, (own, trait) in enumerate(zip(donors.tissues, traits, strict=True)):
        residuals[tissue, own.donors], totals[tissue] = own.adjusted(trait)
    return residuals, totals


def groups_of(first, copies):
    return LdGroups(first + np.arange(len(copies)), copies, *np.zeros((3, len(copies))))


def families(rng):
    return np.kron(np.eye(N // 4), np.ones((4, 4)))[np.ix_(*[rng.permutation(N)] * 2)] / 2 + np.eye(N) / 2


@pytest.mark.parametrize(("n_snps", "n_kernels"), [(1, 1), (8, 1), (40, 3), (200, 1)])
@pytest.mark.parametrize("kinship", [None, "families", "sparse", "identity"])
@pytest.mark.parametrize("repeats", [False, True], ids=["plain", "repeats"])
def test_it_matches_the_dense_version(n_snps, n_kernels, kinship, repeats):
    rng = np.random.default_rng(n_snps)
    snps, strata = linked_dosages(rng, N, n_snps).astype(float), rng.random((n_kernels, n_snps)) ** 3
    matrix = {None: None, "identity": np.eye(N)}.get(kinship, families(rng))
    places = [np.concatenate([own, own[:9], own[:4]]) for own in PLACES] if repeats else PLACES
    covariates = [rng.normal(size=(len(own), k)) for own, k in zip(places, (2, 0, 5, 1, 3), strict=True)]
    covariates[2][:, 4] = covariates[2][:, :2].sum(axis=1)
    traits = [snps[own, 0] + rng.normal(size=len(own)) for own in places]
    expected = dense.covariances(snps, places, covariates, traits, matrix, strata)
    donors = donors_of(places, covariates)
    model = CovarianceModel(donors, sparse.csr_array(matrix) if kinship == "sparse" else matrix)
    ld = SlidingLd(model, n_snps, n_kernels)
    by_ld = ld.kernels("1", groups_of(0, np.ones(n_snps)), snps.T, strata, n_snps)
    for kernels in (window_kernels(donors, snps.T, strata), by_ld):
        np.testing.assert_allclose(model.fit(kernels, *adjusted(donors, traits)), expected, atol=1e-8)


@pytest.mark.parametrize(("related", "beyond"), [(False, 100), (True, 0)])
def test_sliding_ld_matches_the_dense_version_however_the_window_moves(related, beyond, monkeypatch):
    monkeypatch.setattr("hdherit.analyses.compare.sliding.SNPS_AT_ONCE", 7)
    rng = np.random.default_rng(1)
    chromosomes = {chrom: linked_dosages(rng, N, 100).T.astype(float) for chrom in "12"}
    kinship, strata = families(rng) if related else None, np.eye(2)[:, np.arange(100) % 2] + 0.1
    covariates = [rng.normal(size=(len(own), 2)) for own in PLACES]
    traits = [rng.normal(size=len(own)) for own in PLACES]
    model = CovarianceModel(donors_of(PLACES, covariates), kinship)
    ld = SlidingLd(model, 40, 2)
    onwards, nested = [(0, 10), (0, 30), (4, 44), (4, 44)], [(6, 20), (8, 12), (15, 30), (16, 56)]
    jumps = [(70, 100), (60, 90)]
    moves = [("1", *window, 1) for window in onwards + nested + jumps]
    for chrom, first, stop, copies in [*moves, ("2", 60, 90, 1), ("2", 60, 90, 2)]:
        given = slice(first, stop + beyond)
        counts = np.where(np.arange(100) == stop - 1, copies, 1.0)[given]
        snps, count = chromosomes[chrom][given] * np.sqrt(counts)[:, None], stop - first
        kernels = ld.kernels(chrom, groups_of(first, counts), snps, strata[:, given], count)
        np.testing.assert_allclose(
            model.fit(kernels, *adjusted(model.donors, traits)),
            dense.covariances(snps[:count].T, PLACES, covariates, traits, kinship, strata[:, first:stop]),
            atol=1e-8,
        )


def test_shared_noise_and_kinship_are_not_shared_cis_effects():
    rng = np.random.default_rng(0)
    kinship, places = families(rng), [np.arange(N), np.arange(10, N)]
    root = np.linalg.cholesky(kinship)
    snps = rng.normal(size=(80, N)) @ root.T
    covariates = [np.empty((len(own), 0)) for own in places]
    donors = donors_of(places, covariates)
    kernel, models = (
        MatrixKernel(donors, snps.T @ snps),
        [CovarianceModel(donors, k) for k in (kinship, None)],
    )
    residuals = []
    for _ in range(1500):
        shared = root @ rng.normal(size=N) + 0.5 * rng.normal(size=N)
        traits = [shared[own] + 0.5 * rng.normal(size=len(own)) for own in places]
        residuals.append(adjusted(donors, traits))
    stacks = [np.array(each) for each in zip(*residuals, strict=True)]
    corrected, uncorrected = (model.fit([kernel], *stacks)[:, 0, 1].mean() for model in models)
    assert abs(corrected) < 0.015 < 0.1 < uncorrected


@pytest.mark.parametrize(("shared", "rg"), [(0, 0.9), (25, 0.0)])
def test_rg_is_unbiased_in_few_samples(shared, rg):
    """Without the terms in 1/m, these come out at .94 and −.04."""
    rng = np.random.default_rng(0)
    places = [np.arange(25), np.arange(25) + 25 - shared]
    donors, snps = donors_of(places, [np.empty((25, 0))] * 2, n=50), rng.normal(size=(4, 50))

    def correlated(correlation, size):
        return np.linalg.cholesky([[1, correlation], [correlation, 1]]) @ rng.normal(size=(60_000, 2, size))

    traits = (0.2 * correlated(rg, 4) @ snps + correlated(0.5, 50)) * donors.counts
    residuals = traits - traits.sum(axis=2, keepdims=True) / 25 * donors.counts
    found = CovarianceModel(donors).fit(
        [MatrixKernel(donors, snps.T @ snps)], residuals, (residuals**2).sum(axis=2)
    )
    (a, covariance), (_, b) = found.mean(axis=0)
    assert covariance / np.sqrt(a * b) == pytest.approx(rg, abs=0.02)


def test_what_cannot_be_estimated_is_missing():
    rng = np.random.default_rng(0)
    snps = rng.normal(size=(2, N))
    covariates = [np.empty((N, 0)), snps.T, np.empty((N, 0))]
    places = [np.arange(N)] * 3
    donors = donors_of(places, covariates)
    residuals = adjusted(donors, [*rng.normal(size=(2, N)), np.zeros(N)])
    found = CovarianceModel(donors).fit([MatrixKernel(donors, snps.T @ snps)], *residuals)
    assert np.isfinite(found).ravel().tolist() == [True] + [False] * 8
    assert np.isnan(CovarianceModel(donors).fit([MatrixKernel(donors, np.eye(N))], *residuals)).all()


def test_a_kernel_that_is_nearly_another_of_the_window_gets_no_estimate():
    rng = np.random.default_rng(0)
    donors, (snp, other) = donors_of([np.arange(N)], [np.empty((N, 0))]), rng.normal(size=(2, N))
    for share, has_estimate in ((0.05, False), (1, True)):
        kernels = window_kernels(donors, np.array([snp, snp + share * other]), np.eye(2))
        assert np.isfinite(CovarianceModel(donors).fit(kernels, *adjusted(donors, [other]))) == has_estimate
