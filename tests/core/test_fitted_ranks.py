"""--normalize fitted, against a plain version of it, and against the true r² where plain ranks fail."""

import numpy as np
import pytest
from scipy import special, stats

import hdherit
from hdherit.model.adjustment import adjust_for
from hdherit.model.nuisances import Nuisances
from hdherit.model.ranks import RankModel, Ranks, rank_normalize
from hdherit.model.trait import prepare_trait, with_leads
from hdherit.pipeline import fitting
from tests.core.cohorts import assert_same_tables, random_cohort

P_VALUES = ("p_value", "p_polygenic")


def plain_fitted_ranks(y, predictors):
    """Each sample's quantile of the mixture by bisection, and plain steps until nothing moves."""
    n = len(y)
    design, shares = np.column_stack([np.ones(n), predictors]), (stats.rankdata(y) - 0.5) / n
    hat, scores = design @ np.linalg.pinv(design), special.ndtri(shares)
    values = stats.zscore(scores)
    for _ in range(500):
        means = hat @ values
        low, high, sd = np.full(n, -8.0), np.full(n, 8.0), np.std(values - means)
        for _ in range(22):
            middle = (low + high) / 2
            below = special.ndtr((middle[:, None] - means) / sd).mean(axis=1) < shares
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        values, before = stats.zscore(stats.zscore(low) + 2.5 / n * scores), values
        if np.abs(values - before).max() < 1e-4:
            return values * scores.std()
    raise AssertionError("The steps did not settle.")


def with_a_qtl(rng, r2, n=300, frequency=0.2):
    """Ten SNPs, and a trait of unit variance of which the first explains r²."""
    snps = rng.binomial(2, frequency, (n, 10)) * 1.0
    return snps, np.sqrt(r2) * stats.zscore(snps[:, 0], ddof=1) + np.sqrt(1 - r2) * rng.normal(size=n)


def mean_and_coverage(studies, truth, normalize):
    fits = [hdherit.fit(*study, normalize=normalize) for study in studies]
    covered = [fit.ci_realized_low <= truth <= fit.ci_realized_high for fit in fits]
    return np.mean([fit.r2_realized for fit in fits]), np.mean(covered)


@pytest.mark.parametrize("with_the_snp", [False, True])
def test_the_values_are_those_of_the_plain_iteration(with_the_snp):
    rng = np.random.default_rng(0)
    (snps, y), covariate = with_a_qtl(rng, 0.7, n=120), rng.exponential(size=(120, 1))
    y, adjustment = np.exp(y + covariate[:, 0]), adjust_for(covariate)
    found, ranked = (prepare_trait(y, adjustment, normalize) for normalize in ("fitted", "rank"))
    found = with_leads(found, snps.T[:1]) if with_the_snp else found
    predictors = np.column_stack([covariate, snps[:, :1]]) if with_the_snp else covariate
    expected = adjustment.apply(plain_fitted_ranks(y, predictors))
    assert np.std(found.response - expected) < 0.01
    assert np.std(ranked.response - expected) > 0.05


def test_only_the_order_of_the_values_matters():
    rng = np.random.default_rng(1)
    (snps, y), covariates = with_a_qtl(rng, 0.6), rng.exponential(size=(300, 2))
    y += covariates[:, 0]
    for normalize, same in (("fitted", True), ("none", False)):
        one, other = (hdherit.fit(snps, each, covariates, normalize=normalize) for each in (y, np.exp(y)))
        assert (one == other) == same


@pytest.mark.parametrize("r2", [0.6, 0.8])
def test_a_strong_qtl_keeps_its_r2_and_its_interval_covers(r2):
    rng = np.random.default_rng(2)
    studies = [with_a_qtl(rng, r2) for _ in range(100)]
    mean, coverage = mean_and_coverage(studies, r2, "fitted")
    assert mean == pytest.approx(r2, abs=0.02)
    assert coverage >= 0.9
    assert mean_and_coverage(studies[:30], r2, "rank")[0] < r2 - 0.03


def test_the_interval_covers_a_gap_that_plain_ranks_close():
    """Carriers do not overlap the others."""
    rng = np.random.default_rng(3)
    studies = [with_a_qtl(rng, 0.9, frequency=0.1) for _ in range(40)]
    assert mean_and_coverage(studies, 0.9, "fitted")[1] >= 0.85
    assert mean_and_coverage(studies, 0.9, "rank")[1] < 0.2


@pytest.mark.parametrize("scale", [np.positive, np.exp, special.expit])
def test_a_gap_that_ranks_cannot_measure_is_taken_from_the_values(scale, monkeypatch):
    rng = np.random.default_rng(3)
    studies = [(snps, scale(y)) for snps, y in (with_a_qtl(rng, 0.96, frequency=0.1) for _ in range(40))]
    mean, coverage = mean_and_coverage(studies, 0.96, "fitted")
    assert mean == pytest.approx(0.96, abs=0.02)
    assert coverage >= 0.9
    monkeypatch.setattr("hdherit.model.ranks._APART", np.inf)
    assert mean_and_coverage(studies, 0.96, "fitted")[0] < 0.92


@pytest.mark.parametrize("step", [0.5, 1])  # in SDs of the noise
def test_rounding_does_not_raise_the_r2_of_a_strong_qtl(step):
    rng = np.random.default_rng(9)
    studies = [with_a_qtl(rng, 0.9, frequency=0.3) for _ in range(40)]
    rounded = [(snps, np.round(y / np.sqrt(0.1) / step + rng.random())) for snps, y in studies]
    assert mean_and_coverage(rounded, 0.9, "fitted")[0] == pytest.approx(0.895, abs=0.012)


@pytest.mark.parametrize("step", [2, 3])
def test_a_few_levels_for_each_genotype_give_the_r2_as_measured(step):
    rng = np.random.default_rng(10)
    for snps, y in (with_a_qtl(rng, 0.95, frequency=0.3) for _ in range(10)):
        rounded = np.round(y / np.sqrt(0.05) / step + rng.random())
        measured = np.corrcoef(rounded, snps[:, 0])[0, 1] ** 2
        assert hdherit.fit(snps, rounded).r2_realized == pytest.approx(measured, abs=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_r2_of_counts_is_that_of_their_logarithms(sign):
    """The rarer allele raises or lowers some 30 reads, whose Poisson noise is a fifth of all the noise."""
    rng, adjustment = np.random.default_rng(8), adjust_for(np.empty((20_000, 0)))
    snps, y = with_a_qtl(rng, 0.5, n=20_000, frequency=0.07)
    reads = rng.poisson(30 * np.exp(0.5 * sign * y)) * 1.0

    def error(nuisances):
        trait = with_leads(prepare_trait(reads, adjustment, "fitted", nuisances), snps.T[:1])
        return np.diff(np.corrcoef([snps[:, 0], np.log1p(reads), trait.residuals])[0, 1:] ** 2)[0]

    assert abs(error(Nuisances(reads_per_unit=1))) < 0.01 < 0.02 < sign * error(None)


def test_a_candidate_without_any_effect_adds_no_error():
    rng = np.random.default_rng(0)
    y, snp = rank_normalize(rng.normal(size=100)), stats.zscore(rng.normal(size=100))
    direction = snp - (1 - 1e-6) * (snp @ y) / (y @ y) * y
    direction /= np.linalg.norm(direction)
    model = RankModel(Ranks(y), lambda values: values - (direction @ values) * direction, lambda _: None)
    assert model.added_errors(y, direction[None]) == pytest.approx((0, 0), abs=0.01)


def test_a_strong_skewed_covariate_takes_nothing_from_a_qtl():
    rng, studies = np.random.default_rng(4), []
    for _ in range(60):
        (snps, y), covariate = with_a_qtl(rng, 0.3), rng.lognormal(size=300)
        studies.append((snps, y + 1.5 * covariate, covariate[:, None]))
    mean, coverage = mean_and_coverage(studies, 0.3, "fitted")
    assert mean == pytest.approx(0.3, abs=0.03)
    assert coverage >= 0.87
    assert mean_and_coverage(studies, 0.3, "rank")[0] < 0.2


def test_a_qtl_that_is_off_in_one_condition_does_not_bend_the_scale(monkeypatch):
    """The values are normal within the groups, so that their own scale is the right one."""
    rng, treated, studies = np.random.default_rng(5), np.arange(300)[:, None] % 2 * 1.0, []
    for _ in range(30):
        snps = rng.binomial(2, 0.3, (300, 10)) * 1.0
        studies.append((snps, treated[:, 0] * (2 + 3 * snps[:, 0]) + rng.normal(size=300), treated))
    truth = mean_and_coverage(studies, 0, "none")[0]
    assert mean_and_coverage(studies, 0, "fitted")[0] == pytest.approx(truth, abs=0.02)
    monkeypatch.setattr("hdherit.model.trait._BY_CHANCE", 0)
    assert abs(mean_and_coverage(studies, 0, "fitted")[0] - truth) > 0.04


@pytest.mark.parametrize("related", [False, True])
def test_no_snp_has_a_part_in_the_values_that_are_tested(related):
    snps, y = with_a_qtl(np.random.default_rng(6), 0.7, n=120)
    kinship = (np.eye(120) + np.kron(np.eye(30), np.ones((4, 4)))) / 2 if related else None
    fitted, ranked = (hdherit.fit(snps, y, normalize=each, kinship=kinship) for each in ("fitted", "rank"))
    assert fitted.r2_realized > ranked.r2_realized + 0.02
    for name in P_VALUES:
        assert getattr(fitted, name) == pytest.approx(getattr(ranked, name), rel=1e-6, abs=0)


@pytest.mark.parametrize("related", [False, True])
def test_the_path_for_biobanks_fits_the_same_ranks(tmp_path, monkeypatch, related):
    cohort = random_cohort(5, 300, 200, 8, missing_values=0.1)
    options = cohort.write(tmp_path) | {"window": 300, "maf": 0.05, "threads": 1}
    if related:
        monkeypatch.setattr("hdherit.model.families.LARGEST_DENSE", 10)
        pairs = zip(cohort.samples[:100], cohort.samples[100:200], strict=True)
        lines = [*(f"{a} {b} 0.5" for a, b in pairs), *(f"{a} {a} 1" for a in cohort.samples)]
        (tmp_path / "pairs.txt").write_text("\n".join(lines))
        options |= {"kinship": tmp_path / "pairs.txt", "genotype_pcs": 0}
    expected, ranked = hdherit.scan(**options), hdherit.scan(**options, normalize="rank")
    monkeypatch.setattr(fitting, "STREAMED_ABOVE", 0)
    found = hdherit.scan(**options)
    assert np.abs(np.subtract(found["r2_realized"], ranked["r2_realized"])).max() > 0.02
    assert_same_tables(found, expected, 1e-4 if related else 1e-8)


def test_carriers_that_outrank_a_small_study_by_luck_stay_inside_the_interval():
    rng, too_high = np.random.default_rng(7), []
    for _ in range(600):
        snps = rng.binomial(2, 0.2, (50, 10)) * 1.0
        snps[:, 0] = np.arange(50) < 5
        y = 0.5 * stats.zscore(snps[:, 0], ddof=1) + np.sqrt(0.75) * rng.normal(size=50)
        too_high.append(hdherit.fit(snps, y, normalize="fitted").ci_realized_low > 0.25)
    assert np.mean(too_high) <= 0.025
