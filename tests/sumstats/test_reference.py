"""The model of a reference panel, against a population whose LD is known."""

from dataclasses import replace

import msprime
import numpy as np
import pytest

import hdherit
from hdherit.estimators.prior import SnpWeights
from hdherit.estimators.reference.absent import Absent
from hdherit.estimators.reference.analysis import ReferenceAnalysis
from hdherit.estimators.reference.cohorts import spreads
from hdherit.estimators.reference.finemap import PanelEffects
from hdherit.estimators.reference.gene import ReferenceGene
from hdherit.estimators.reference.moments import form_for_mean
from hdherit.estimators.reference.panel import Panel, SharedProducts, unit_rows
from hdherit.model.adjustment import adjust_for
from tests.sumstats.studies import genotypes, t_statistics, trait

N, P = 10_000, 300


def panel_of(X):
    return Panel.of(unit_rows(adjust_for(X[:, :0]).apply(X.T), np.arange(X.shape[1]), np.ones(X.shape[1])))


@pytest.fixture(scope="module")
def X():
    return genotypes(np.random.default_rng(0), N)


@pytest.fixture(scope="module")
def people():
    return genotypes(np.random.default_rng(1), 150)


@pytest.fixture(scope="module")
def panel(people):
    return panel_of(people)


@pytest.fixture(scope="module")
def statistics(X):
    """The t statistics of a trait of the first people."""
    scaled = ((X - X.mean(axis=0)) / X.std(axis=0)).astype(np.float32)

    def of(y):
        r = ((y - y.mean()) / y.std()).astype(np.float32) @ scaled / np.float64(N)
        return r * np.sqrt((N - 2) / (1 - r * r))

    return of


def analysis(panel, t, n=N, **more):
    even = np.full(panel.n_snps, 1 / panel.n_snps)
    return ReferenceAnalysis(
        ReferenceGene.of(panel, t, np.broadcast_to(n - 1.0, len(t)), SnpWeights(even, even), **more)
    )


def sets_of(found):
    return [set(each.tolist()) for each in PanelEffects(found).model(np.ones(len(found.gene.z), bool)).sets]


def test_held_out_variances_are_those_of_the_population(X):
    population, ratios = np.corrcoef(X.T), []
    for seed in range(6):
        panel = panel_of(genotypes(np.random.default_rng(10 + seed), 120))
        vectors, snps = panel.leading(slice(None)), panel.snps.astype(np.float64)
        true = np.einsum("jk,jk->k", vectors, population @ vectors)
        left = 2 * np.linalg.solve(snps @ snps.T + 2 * np.eye(P), population).trace()
        later = true[30:].sum()
        ratios.append(
            [
                later / panel.held_out_variances[30:].sum(),
                left / panel.ridge_mean(2).held_out,
                later / panel.eigenvalues[30:60].sum(),
            ]
        )
    variances, ridge, naive = np.mean(ratios, axis=0)
    assert variances == pytest.approx(1, abs=0.04)
    assert ridge == pytest.approx(1, abs=0.012)
    assert abs(naive - 1) > 0.1


def test_the_mean_without_any_effect_is_that_of_the_population_where_many_snps_are_rare(monkeypatch):
    rng = np.random.default_rng(0)
    trees = msprime.sim_ancestry(
        3000, sequence_length=1e6, recombination_rate=1e-8, population_size=1e4, random_seed=1
    )
    alleles = msprime.sim_mutations(trees, rate=2e-9, model="binary", random_seed=1).genotype_matrix().T
    everyone = (alleles[::2] + alleles[1::2])[:, np.abs(alleles.mean(axis=0) - 0.5) < 0.49] * 1.0
    population, genes, exact = np.corrcoef(everyone.T), [], []
    for _ in range(120):
        people = everyone[rng.choice(len(everyone), 200)]
        kept = np.abs(people.sum(axis=0) - 200) <= 196
        genes.append(analysis(panel := panel_of(people[:, kept]), np.zeros(kept.sum())).gene)
        R, ridge = (panel.snps @ panel.snps.T).astype(np.float64), panel.n_snps / panel.size
        low, high = (np.linalg.inv(np.eye(len(R)) + R / (each * ridge)) for each in (0.3, 1))
        exact.append(np.vdot(high - low, population[np.ix_(kept, kept)]))

    def excess():
        return np.mean([form_for_mean(gene).null_mean for gene in genes]) / np.mean(exact) - 1

    assert abs(excess()) < 0.006
    monkeypatch.setattr("hdherit.estimators.reference.moments._OF_THE_SCALE_ERROR", 0)
    assert excess() > 0.006


def test_shared_products_are_the_plain_ones_whatever_came_before():
    snps, products = np.random.default_rng(0).normal(size=(2000, 30)).astype(np.float32), SharedProducts()
    for indices in (np.arange(1500), np.arange(300, 2000), np.arange(300, 2000, 2)):
        found = products.of(snps[indices], "1", indices)
        assert np.array_equal(found, SharedProducts().of(snps[indices], "1", indices))
        assert found == pytest.approx(np.tril(snps[indices].T @ snps[indices]), abs=0.01)


@pytest.mark.parametrize("n_causal", [1, 3, P])
def test_intervals_cover_and_sets_hold_in_a_study_far_larger_than_its_panel(X, statistics, n_causal):
    rng, covered, errors, right = np.random.default_rng(n_causal), [], [], []
    for _ in range(40):
        panel = panel_of(genotypes(rng, 150))
        causal = rng.choice(P, n_causal, replace=False)
        found = analysis(panel, statistics(trait(rng, X, 0.3, causal)))
        row = found.row(0.95)
        covered.append(row["ci_realized_low"] <= 0.3 <= row["ci_realized_high"])
        errors.append([row["r2_realized"] - 0.3, row["r2_for_mean"] - 0.3, row["ci_realized_length"]])
        right += [not each.isdisjoint(causal) for each in sets_of(found)] if n_causal < P else []
    realized, for_mean, length = np.mean(errors, axis=0)
    assert np.mean(covered) >= 0.875
    assert max(abs(realized), abs(for_mean)) < 0.03
    assert length < {1: 0.08, 3: 0.16, P: 0.3}[n_causal]  # four times the spread of the estimates
    assert n_causal == P or (np.mean(right) >= 0.9 and sum(right) >= 40 * min(n_causal, 2) * 0.95)


def test_many_equal_signals_keep_their_r2_in_a_window_with_more_blocks_than_the_panel_has_people():
    rng, n_snps = np.random.default_rng(0), 4000
    X = genotypes(rng, 5000, n_snps)
    X = ((X - X.mean(axis=0)) / X.std(axis=0)).astype(np.float32)
    panel, rows = panel_of(genotypes(rng, 150, n_snps)), []
    for _ in range(20):
        y = trait(rng, X, 0.2, rng.choice(n_snps, 15, replace=False))
        r = (y / y.std()).astype(np.float32) @ X / np.float64(len(X))
        rows.append(analysis(panel, r * np.sqrt((len(X) - 2) / (1 - r * r)), len(X)).row(0.95))
    assert np.mean([row["r2_realized"] for row in rows]) == pytest.approx(0.2, rel=0.1)
    assert sum(row["ci_realized_low"] <= 0.2 <= row["ci_realized_high"] for row in rows) >= 18


def test_the_test_keeps_its_size(panel, statistics):
    rng = np.random.default_rng(2)
    rows = [analysis(panel, statistics(rng.normal(size=N))).row(0.95) for _ in range(300)]
    for name in ("p_value", "p_polygenic"):
        assert 0.11 < np.mean([row[name] < 0.2 for row in rows]) < 0.26
    estimates = [row["r2_for_mean"] for row in rows]
    assert abs(np.mean(estimates)) < 0.35 * np.std(estimates)


def test_wrong_signs_are_mended_and_make_no_set(X, panel, statistics):
    t = statistics(trait(np.random.default_rng(3), X, 0.2, [100]))
    wrong = np.argsort(-np.abs(t))[[2, 5]]
    found = analysis(panel, np.where(np.isin(np.arange(P), wrong), -t, t))
    assert set(wrong) <= set(np.flatnonzero(found.gene.reconciled.flipped))
    assert sets_of(found) == sets_of(analysis(panel, t)) == [{100}]


def test_a_causal_snp_with_fewer_people_stays_in_its_set():
    rng, held = np.random.default_rng(4), []
    study, people = (np.repeat(genotypes(rng, n, 60), 2, axis=1) for n in (3000, 200))
    fewer, panel = np.arange(120) % 2 == 1, panel_of(people)
    for causal in range(1, 120, 4):
        y = trait(rng, study, 0.1, [causal])
        t = np.where(fewer, t_statistics(study[:2000], y[:2000]), t_statistics(study, y))
        held += [causal in each for each in sets_of(analysis(panel, t, np.where(fewer, 2000, 3000)))]
    assert len(held) >= 28
    assert np.mean(held) >= 0.9


def test_the_noise_of_unequal_sizes_has_the_variances_of_the_dense_version(panel):
    shares = np.random.default_rng(0).choice([1, 0.8, 0.55, 0.25], P)
    lacking, R = 1 / shares - 1, (panel.snps @ panel.snps.T).astype(np.float64)
    vectors, k = panel.leading(slice(None)), panel.n_leading
    covariances = R * np.minimum.outer(lacking, lacking), np.diag(lacking)
    for found, covariance in zip(spreads(panel, shares), covariances, strict=True):
        along = found.relative * panel.eigenvalues + found.added
        assert along[:k] == pytest.approx(np.diag(vectors.T @ covariance @ vectors), rel=1e-3)
        assert along.sum() + found.outside == pytest.approx(lacking.sum(), rel=1e-4)


def test_the_tags_of_a_strong_snp_show_how_unlike_the_cohorts_are(X, panel):
    rng, x = np.random.default_rng(0), (X[:, 100] - X[:, 100].mean()) / X[:, 100].std()
    fewer = (np.arange(P) % 2 == 1) & (np.arange(P) != 100)

    def tau(effects):
        y = np.repeat(effects, N // 2) * x + rng.normal(size=N)
        t = np.where(fewer, t_statistics(X[: N // 2], y[: N // 2]), t_statistics(X, y))
        gene = analysis(panel, t, np.where(fewer, N // 2, N)).gene
        return (gene.noise[101] - 1) / gene.z[101] ** 2

    assert tau([0.3, 0.3]) < 0.015
    assert 0.04 < tau([0.2, 0.4]) < 0.2  # the first half's effect is a third off


def test_a_signal_at_an_absent_snp_has_no_set_and_a_higher_interval(X, people, statistics):
    t = statistics(trait(np.random.default_rng(3), X, 0.2, [100]))
    panel, others = panel_of(np.delete(people, 100, axis=1)), np.delete(t, 100)
    z = t[100:101] * np.sqrt((N - 1) / (t[100] ** 2 + N - 2))
    found = analysis(panel, others, absent=Absent(z, np.array([1 / P]), np.array([100]), np.ones(1)))
    unaware = analysis(panel, others)
    assert len(sets_of(found)) < len(sets_of(unaware))
    assert found.row(0.95)["ci_realized_high"] > max(0.2, unaware.row(0.95)["ci_realized_high"])
    # What its tags already hold is not counted again.
    assert 0 < found.for_mean - unaware.for_mean < 0.5 * (z[0] ** 2 - np.max(found.gene.z**2)) / N
    # One that was typed in a fifth of the people has a lower z than a tag with a correlation of .6.
    of_a_fifth = np.abs(found.gene.z).max(keepdims=True) / 0.6 * 0.2**0.5
    absent = Absent(of_a_fifth, np.array([1 / P]), np.array([100]), np.array([0.2]))
    assert sets_of(analysis(panel, others, absent=absent)) == []


def test_the_tags_of_an_absent_snp_get_no_sets_and_a_distant_signal_keeps_its_own(X, people, statistics):
    wrong, unaware, distant = 0, 0, 0
    for causal in range(10, 90, 6):
        rng = np.random.default_rng(causal)
        t = statistics(trait(rng, X, 0.3, [causal]) + 0.5 * (X[:, 280] - X[:, 280].mean()) / X[:, 280].std())
        panel, others = panel_of(np.delete(people, causal, axis=1)), np.delete(t, causal)
        z = t[[causal]] * np.sqrt((N - 1) / (t[causal] ** 2 + N - 2))
        absent = Absent(z, np.array([1 / P]), np.array([causal]), np.ones(1))
        sets = sets_of(analysis(panel, others, absent=absent))
        wrong, distant = (
            wrong + sum(279 not in each for each in sets),
            distant + any(279 in each for each in sets),
        )
        unaware += sum(279 not in each for each in sets_of(analysis(panel, others)))
    assert wrong <= 1
    assert unaware >= 14
    assert distant >= 12


def test_a_wild_z_at_an_absent_variant_that_is_very_rare_changes_nothing(X, people, panel, statistics):
    t, frequencies = statistics(trait(np.random.default_rng(3), X, 0.02, [100])), people.mean(axis=0) / 2
    wild = Absent(np.array([30.0]), np.array([1 / P]), np.array([100]), np.ones(1), np.array([0.001]))
    found, clean = analysis(panel, t, absent=wild, frequencies=frequencies), analysis(panel, t)
    assert found.for_mean == clean.for_mean
    assert sets_of(found) == sets_of(clean) != []
    of_few = replace(wild, shares=np.array([0.01]), variances=np.nan)
    assert analysis(panel, t, absent=of_few).for_mean == clean.for_mean


def test_cohorts_whose_effects_differ_neither_hide_a_lead_nor_multiply_it(X, panel):
    found = []
    for seed in range(24):
        rng = np.random.default_rng(seed)
        x = X[:, rng.integers(P)]
        y = np.repeat([0.05, 0.3], N // 2) * (x - x.mean()) / x.std() + rng.normal(size=N)
        half, fewer = slice(*[(0, N // 2), (N // 2, N)][seed % 2]), rng.random(P) < 0.3
        t = np.where(fewer, t_statistics(X[half], y[half]), t_statistics(X, y))
        row = analysis(panel, t, np.where(fewer, N // 2, N)).row(0.95)
        found += [row["r2_realized"]] if "r2_realized" in row else []
    assert len(found) >= 12
    # The whole study has an r² of .03, and its second half one of .09.
    assert 0.012 < min(found) < max(found) < 0.135


def test_twins_whose_sample_sizes_are_uncertain_share_a_set(X, people):
    """A weaker tag, whose size is sure, has the largest z over its error."""
    X, people = (np.column_stack([each, each[:, 100]]) for each in (X, people))
    t = t_statistics(X, trait(np.random.default_rng(4), X, 0.3, [100]))
    t[100] *= 0.93
    errors = np.where(np.abs(t) > 0.6 * abs(t[100]), 0.05**2, 0)
    assert {100, P} <= sets_of(analysis(panel_of(people), t, relative_errors=errors))[0]


def test_a_panel_of_another_population_gives_a_status(X, statistics):
    rng = np.random.default_rng(5)
    result = hdherit.fit_summary(
        statistics(trait(rng, X, 0.3, [20, 200])), N, genotypes(rng, 300, population=1)
    )
    assert (result.status, np.isnan(result.r2_realized)) == ("ld_mismatch", True)
    assert result.extra["ld_mismatch"] > 3


def test_the_studys_own_people_as_a_reference_do_not_make_noise_heritable():
    rng = np.random.default_rng(6)
    X = genotypes(rng, 100, 1000)
    results = [hdherit.fit_summary(t_statistics(X, rng.normal(size=100)), 100, X) for _ in range(30)]
    assert np.mean([each.p_polygenic < 0.05 for each in results]) <= 0.15
    assert abs(np.mean([each.r2_for_mean for each in results])) < 0.1


def test_fit_summary_takes_genotypes_or_their_correlations(X, people, statistics):
    y = trait(np.random.default_rng(7), X, 0.2, [100])
    by_people = hdherit.fit_summary(statistics(y), N, people)
    by_matrix = hdherit.fit_summary(statistics(y), N, R=np.corrcoef(people.T), n_reference=150)
    assert by_people.lead_snps == by_matrix.lead_snps == (100,)
    assert by_matrix.r2_realized == pytest.approx(by_people.r2_realized, abs=0.005)

    t, expected = t_statistics(X[:200], y[:200]), hdherit.fit(X[:200], y[:200]).r2_mle
    for ld in ({"X": X[:200]}, {"R": np.corrcoef(X[:200].T)}):
        assert hdherit.fit_summary(t, 200, ld="in-sample", **ld).r2_mle == pytest.approx(expected, abs=1e-6)
    assert hdherit.fit_summary(t, 200, X[200:400], ld="in-sample").status == "ld_mismatch"
    for arguments, cause in (
        ({"R": np.corrcoef(people.T)}, "n_reference"),
        ({"R": np.corrcoef(people.T) ** 2, "n_reference": 150}, "r²"),
        ({"X": people.T}, "people × SNPs"),
    ):
        with pytest.raises(hdherit.InputError, match=cause):
            hdherit.fit_summary(t, 200, **arguments)


@pytest.mark.parametrize("digits", [15, 4, 3])
def test_a_wide_correlation_matrix_gives_what_all_its_eigenvectors_would(X, statistics, monkeypatch, digits):
    t = statistics(trait(np.random.default_rng(7), X, 0.2, [100, 200]))
    R = np.corrcoef(genotypes(np.random.default_rng(1), 100).T).round(digits)
    before, found = R.copy(), hdherit.fit_summary(t, N, R=R, n_reference=100)
    assert (before == R).all()
    with pytest.raises(hdherit.InputError, match="without any shrinkage"):
        hdherit.fit_summary(t, N, R=0.9 * R + 0.1 * np.eye(P), n_reference=100)
    R[250, 3] += 0.01
    with pytest.raises(hdherit.InputError, match="symmetric"):
        hdherit.fit_summary(t, N, R=R, n_reference=100)
    monkeypatch.setattr("hdherit.api.summary_statistics._LEFT_BY_ROUND", ())
    whole = hdherit.fit_summary(t, N, R=before, n_reference=100)
    assert found.r2_realized == pytest.approx(whole.r2_realized, abs=2e-4)


def test_only_unequal_sizes_raise_the_upper_end_for_further_effects(X, panel, monkeypatch):
    y, fewer = trait(np.random.default_rng(7), X, 0.05, [21, 101, 201]), np.arange(P) % 2 == 1
    t, of_half = t_statistics(X, y), t_statistics(X[: N // 2], y[: N // 2])

    def upper_ends():
        both = analysis(panel, t), analysis(panel, np.where(fewer, of_half, t), np.where(fewer, N // 2, N))
        return np.array([each.row(0.95)["ci_realized_high"] for each in both])

    raised = upper_ends()
    monkeypatch.setattr("hdherit.estimators.reference.analysis._WITH_FEWER_PEOPLE", 0)
    equal, unequal = raised / upper_ends()
    assert equal == 1
    assert 1.02 < unequal < 1.15


def test_the_studys_own_snps_may_outnumber_its_people_and_yet_span_fewer_dimensions():
    rng = np.random.default_rng(8)
    X = rng.normal(size=(60, 40)) @ rng.normal(size=(40, 100))
    y = trait(rng, X, 0.3, [5])
    result = hdherit.fit_summary(t_statistics(X, y), 60, X, ld="in-sample")
    assert result.r2_mle == pytest.approx(hdherit.fit(X, y).r2_mle, abs=1e-6)
