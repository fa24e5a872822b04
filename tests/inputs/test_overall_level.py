"""--overall-level, numbers that stand for nothing measured, and SNPs that make a factor."""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy.stats import norm, rankdata

import hdherit
from hdherit.inputs.preparation.majority import closest_half
from tests.inputs.planted import N_SNPS, planted, scan, standardized
from tests.support import SAMPLE_FILES, succeed

SOME = [f"g{gene}" for gene in range(0, 200, 5)]


@pytest.fixture
def study(tmp_path):
    return planted(tmp_path)


def amounts(study, depth_sd, seed=1):
    rng = np.random.default_rng(seed)
    depth = rng.lognormal(0, depth_sd, len(study.samples))
    return rng.lognormal(8, 1, (len(study.values), 1)) * np.exp(0.3 * study.values) * depth, rng


UNITS = {
    "log(count + 1)": lambda x, rng: np.log2(rng.poisson(x) + 1).round(4),
    "logs of expected counts": lambda x, rng: np.log(rng.poisson(x) * 0.9871 + 1).round(4),
    "log(count + ½) with two decimals": lambda x, rng: np.log2(rng.poisson(x) + 0.5).round(2),
    "TPM beside globin": lambda x, rng: (x / x.sum(axis=0) * rng.uniform(2e5, 7e5, x.shape[1])).round(3),
    "intensities": lambda x, rng: (1e4 * x).round(1),
    "cycle thresholds, with gaps": lambda x, rng: np.where(
        rng.random(x.shape) < 0.05, np.nan, 40 - np.log2(x)
    ),
}


@pytest.mark.parametrize("unit", UNITS)
def test_a_shared_level_in_any_unit_gives_the_r2_without_it(study, unit):
    clean = scan(study, "r2_mle", genes=SOME).mean()
    study.values = UNITS[unit](*amounts(study, 0.5))
    assert scan(study, "r2_mle", genes=SOME).mean() == pytest.approx(clean, rel=0.05)
    assert scan(study, "r2_mle", genes=SOME, overall_level="no").mean() < 0.55 * clean


def test_the_level_is_the_mean_normal_score_whichever_genes_are_chosen(study):
    study.values = np.log(amounts(study, 0.3)[0])
    expected = norm.ppf((rankdata(study.values, axis=1) - 0.5) / len(study.samples)).mean(axis=0)
    whole = study.load()
    assert np.abs(whole.covariates[:, 1]) == pytest.approx(np.abs(standardized(expected[None])[0]), abs=1e-3)
    assert whole.preparation["overall_level"]["share"] == pytest.approx(0.5, abs=0.06)
    for chosen in ({"genes": ["g3"]}, {"chromosomes": "2"}):
        np.testing.assert_array_equal(study.load(**chosen).covariates, whole.covariates)
    assert study.load(preset="paper").covariates.shape[1] == 1
    assert study.load(preset="paper", overall_level="auto").covariates.shape[1] == 2


def test_a_level_that_is_absent_or_among_the_covariates_is_fitted_only_on_request(study):
    assert study.load().covariates.shape[1] == 1
    assert study.load(overall_level="yes").covariates.shape[1] == 2
    study.values = study.values + study.covariates["age"]
    assert study.load().covariates.shape[1] == 1


def test_phenotypes_of_one_place_have_no_level(study):
    study.values = study.values[0] + 0.5 * study.values
    study.genes = [[*study.genes[0][:3], *gene[3:]] for gene in study.genes]
    assert study.load().preparation["overall_level"] is None
    study.refuses("--overall-level yes", "2 places", overall_level="yes")


def crowd(study, n_genes, chrom="1"):
    """Makes the first genes 25 kb apart, with the first one's causal SNP. Returns that SNP."""
    snp, first = standardized(study.calls[1:2])[0], study.genes[0][1]
    noise = np.random.default_rng(6).normal(size=(n_genes, len(snp)))
    study.values[:n_genes] = np.sqrt(0.1) * snp + np.sqrt(0.9) * noise
    for gene, row in enumerate(study.genes[:n_genes]):
        row[:3] = chrom, first - 25_000 * gene, first - 25_000 * gene + 1
    for variant in study.variants[: N_SNPS * n_genes]:
        variant[0] = chrom
    return snp


@pytest.mark.parametrize("chrom", ["1", "X"])
def test_noise_that_the_phenotypes_of_one_locus_share_stops_the_run(tmp_path, chrom):
    study = planted(tmp_path, n_genes=32)
    crowd(study, 32, chrom)
    assert study.load().covariates.shape[1] == 1  # they share only their SNP
    study.values += np.random.default_rng(7).normal(size=160)
    study.refuses("lie at one locus", "--overall-level yes", "--overall-level no")
    assert study.load(overall_level="no").covariates.shape[1] == 1
    assert study.load(overall_level="yes").covariates.shape[1] == 2


def test_a_locus_that_moves_as_one_is_heritable(tmp_path):
    study = planted(tmp_path, n_genes=32)
    snp = crowd(study, 32)
    study.values += 0.5 * snp
    for row in study.genes:  # all within reach of the dense scan
        row[2] = study.genes[0][2]
    assert not study.load().preparation["sample_check"]["almost_nothing_heritable"]


def test_a_crowded_locus_does_not_lead_the_level(tmp_path):
    study, rng = planted(tmp_path, n_genes=100), np.random.default_rng(8)
    crowd(study, 20)
    study.values[:20] += (local := rng.normal(0, 3, 160))
    study.genes, study.values = study.genes[:20] + study.genes[20::4], study.values[np.r_[:20, 20:100:4]]
    assert not study.load().preparation["overall_level"]["adjusted"]
    study.values += (depth := rng.normal(size=160))
    level = study.load().level.for_gene(30, np.ones(160, dtype=bool)).values
    assert abs(np.corrcoef(level, depth)[0, 1]) > 0.95 > 0.25 > abs(np.corrcoef(level, local)[0, 1])


@pytest.mark.parametrize("log_of", [lambda x: np.log2(x + 1), np.log1p, lambda x: np.log10(x + 0.5)])
def test_logged_counts_of_a_few_genes_are_refused(tmp_path, log_of):
    study = planted(tmp_path, n_genes=15)
    means, rng = amounts(study, 0.5)
    study.values = log_of(counts := rng.poisson(means / 5)).round(4)
    study.refuses("logarithms of read counts", "--counts no")
    assert len(study.load(counts="no").samples) == 160
    for decimals in (1, 2, 4):
        study.values = log_of(counts / rng.lognormal(3, 0.3, 160)).round(decimals)
        assert len(study.load().samples) == 160


def mean_over_panels(folder, n_genes, loading, **options):
    """The mean r² of 24 or more proteins with an r² of .3, less that of the same values without loading."""
    changes = []
    for seed in range(max(2, 24 // n_genes)):
        study = planted(folder, n_genes=n_genes, n_samples=400, seed=seed)
        clean = scan(study, "r2_realized", overall_level="no")
        study.values += loading * np.random.default_rng([seed, 1]).normal(size=400)
        changes.append(scan(study, "r2_realized", **options) - clean)
    return np.mean(changes)


@pytest.mark.parametrize("n_genes", [2, 8, 20])
def test_a_small_panel_with_loading_gives_the_r2_without_it(tmp_path, n_genes):
    assert mean_over_panels(tmp_path, n_genes, 0.8) == pytest.approx(0, abs=0.02)
    assert mean_over_panels(tmp_path, n_genes, 0.8, overall_level="no") < -0.09


@pytest.mark.parametrize("n_genes", [8, 20])
def test_a_snp_that_moves_a_whole_panel_keeps_its_effect(tmp_path, n_genes):
    study = planted(tmp_path, n_genes=n_genes, n_samples=400)
    clean = scan(study, "r2_realized", overall_level="no")[0]
    study.values[1:] += 0.6 * standardized(study.calls[1:2])
    study.values += 0.8 * np.random.default_rng(1).normal(size=400)
    if n_genes < 10:
        study.refuses("all follow the SNP at 1:", "--overall-level yes")
    assert scan(study, "r2_realized", overall_level="yes")[0] == pytest.approx(clean, abs=0.06)
    study.covariates["level"] = study.values[1:].mean(axis=0).round(4)
    assert scan(study, "r2_realized", overall_level="no")[0] < clean / 2


def test_loading_that_follows_a_panels_own_snp_by_chance_is_still_corrected(tmp_path):
    study = planted(tmp_path, n_genes=8, n_samples=400)
    clean = scan(study, "r2_realized", overall_level="no")[1:]
    snp, others = standardized(study.calls[1:2])[0], study.values[1:]
    study.values += 0.8 * np.random.default_rng(1).normal(size=400)
    study.values[0] += snp
    others -= np.outer(others @ snp / 400, snp)
    others += 5.1 / np.sqrt(400) * others.mean(axis=0).std() * snp  # their level gets a z of 4.7
    assert scan(study, "r2_realized")[1:].mean() == pytest.approx(clean.mean(), abs=0.03)


@pytest.mark.parametrize(
    ("heritability", "n_traits", "fitted"), [(0.6, 30, False), (0, 30, True), (0, 5, False)]
)
def test_traits_fitted_all_over_the_genome_keep_a_level_that_may_be_heritable(
    tmp_path, heritability, n_traits, fitted
):
    study, rng = planted(tmp_path, n_genes=30, n_samples=1000), np.random.default_rng(1)
    genetic = standardized(rng.normal(size=(1, len(study.calls))) @ study.calls)
    level = np.sqrt(heritability) * genetic + np.sqrt(1 - heritability) * rng.normal(size=1000)
    study.genes, study.values = study.genes[:n_traits], rng.normal(size=(n_traits, 1000)) + level
    regions = [["1", 0, 10**7, "first"], ["2", 0, 2 * 10**7, "second"]]
    assert study.load(regions=regions).preparation["overall_level"]["adjusted"] == fitted
    assert study.load(regions=regions, overall_level="yes").preparation["overall_level"]["adjusted"]


EMPTY = {
    "CPM": lambda x: x,
    "logarithms": lambda x: np.log2(x + 0.1),
    "z-scores": standardized,
}


@pytest.mark.parametrize("unit", EMPTY)
def test_empty_samples_in_a_normalized_table_are_named(study, unit):
    values = amounts(study, 0)[0]
    values[:, [7, 9]] = 0
    study.values = EMPTY[unit](values).round(3)
    study.refuses("no reads", "2 samples", "'s0007', 's0009'", "--remove")
    assert len(study.load(remove=["s0007", "s0009"]).samples) == 158


@pytest.mark.parametrize("unit", [lambda x: 1e4 * x, lambda x: (1e4 * x).round(), np.log2, lambda x: x / 1e4])
def test_zero_for_an_intensity_that_was_not_measured(study, unit):
    values, rng = amounts(study, 0.2)
    study.values = np.where(gaps := rng.random(values.shape) < 0.15, 0, unit(values).round(4))
    study.refuses("--missing 0", "--missing none")
    np.testing.assert_array_equal(np.isnan(study.load(missing=0).genes.values), gaps)
    assert not np.isnan(study.load(missing="none").genes.values).any()


@pytest.mark.parametrize("reads", [1.5, 5, 30])
@pytest.mark.parametrize("unit", ["counts", "CPM", "log CPM", "TPM", "log TPM"])
def test_zeros_that_are_few_reads_are_values(study, unit, reads):
    values, rng = amounts(study, 0.7)
    values = rng.poisson(values * reads / np.median(values)) * 1.0
    values /= rng.lognormal(0, 0.7, (len(values), 1)) if "TPM" in unit else 1
    values *= 1e6 / values.sum(axis=0) if "PM" in unit else 1
    study.values = np.log1p(values) if "log" in unit else values
    assert not np.isnan(study.load(mismatched="keep").genes.values).any()


@pytest.mark.parametrize("through_the_gene", [False, True])
@pytest.mark.parametrize(("mean_effect", "factors"), [(0, "auto"), (0.7, 0), (0.5, "auto")])
def test_a_factor_leaves_the_signal_of_the_snp_that_causes_it(
    tmp_path, log, through_the_gene, mean_effect, factors
):
    study, rng = planted(tmp_path, n_genes=1000 if factors else 200), np.random.default_rng(2)
    options = {"genes": ["g0"], "mismatched": "keep"}
    (clean,) = scan(study, "r2_mle", **options)
    cause = study.values[0] if through_the_gene else standardized(study.calls[1::N_SNPS])[0]
    study.values[1::2] += rng.normal(mean_effect, 0.7, (len(study.values) // 2, 1)) * cause
    if factors:
        study.values += rng.normal(0, 0.4, (len(study.values), 3)) @ rng.normal(size=(3, len(cause)))
    assert scan(study, "r2_mle", expression_pcs=factors, **options)[0] == pytest.approx(clean, abs=0.08)
    assert f"the SNP at 1:{study.variants[1][2]} moves" in log.text


def test_a_factor_that_follows_ancestry_is_no_hotspot(tmp_path):
    rng, group = np.random.default_rng(3), np.arange(160) % 2
    frequencies = rng.beta(3, 3, (800, 2))[:, group]
    study = planted(tmp_path, calls=rng.binomial(2, frequencies) * 1.0)
    study.values += group
    level = study.load().preparation["overall_level"]
    assert (level["adjusted"], level["hotspots"]) == (True, [])


@pytest.mark.parametrize("male_calls", [2, 1])
def test_on_x_a_snp_is_a_hotspot_and_sex_is_none(study, male_calls):
    rng, males = np.random.default_rng(4), np.arange(160) % 2 == 0
    on_x = slice(180 * N_SNPS, None)
    for row in (*study.variants[on_x], *study.genes[180:]):
        row[0] = "X"
    frequencies = rng.uniform(0.4, 0.8, (20 * N_SNPS, 1))
    copies = rng.random((2, 20 * N_SNPS, 160)) < frequencies
    study.calls[on_x] = np.where(males, male_calls * copies[0], copies.sum(axis=0))
    study.values += 2 * males + rng.normal(0, 0.3, 160) * np.where(males, 2, 1)
    level = study.load(mismatched="keep").preparation["overall_level"]
    assert (level["adjusted"], level["hotspots"]) == (True, [])

    snp = study.calls[180 * N_SNPS]
    study.values += snp - np.where(males, snp[males].mean(), snp[~males].mean())
    level = study.load(mismatched="keep", chromosomes="1").preparation["overall_level"]
    assert [(each["chrom"], each["position"]) for each in level["hotspots"]] == [
        ("X", study.variants[180 * N_SNPS][2])
    ]


@pytest.mark.parametrize("n_genes", [120, 400])  # with a level for each gene, and with one for all
def test_the_gene_at_a_hotspot_too_weak_to_be_found_keeps_its_r2(tmp_path, monkeypatch, n_genes):
    """Its SNP is exactly 35% of the level in 50 samples, and 30% of its eight phenotypes.

    The window has 20 SNPs, so that the gene's own lead is often another.
    """

    def mean_r2():
        found = []
        for seed in range(12):
            study, rng = planted(tmp_path, n_genes, 50, r2=0, seed=seed), np.random.default_rng(100 + seed)
            snp, other = standardized(np.array([study.calls[1], rng.normal(size=50)]))
            (other,) = standardized((other - snp * (snp @ other) / 50)[None])
            study.values[8:] += np.sqrt(0.35) * snp + np.sqrt(0.65) * other
            study.values[:8] += np.sqrt(0.3 / 0.7) * snp
            for gene in study.genes[1:8]:
                gene[:3] = study.genes[0][:3]
            assert not study.load().preparation["overall_level"]["hotspots"]
            found.append(scan(study, "r2_for_mean", genes=[f"g{gene}" for gene in range(8)], window="1.1Mb"))
        return np.mean(found)

    with_suspects = mean_r2()
    assert with_suspects == pytest.approx(0.3, abs=0.04)
    monkeypatch.setattr("hdherit.inputs.preparation.hotspots._SUSPICIOUS", 1)
    assert mean_r2() < with_suspects - 0.02


@pytest.mark.parametrize(("n_genes", "n_targets"), [(120, 40), (400, 130), (400, 280)])
def test_loading_does_not_pass_a_hotspots_effect_on_to_other_genes(tmp_path, monkeypatch, n_genes, n_targets):
    """The first 30 genes lie at the hotspot, and are none of its targets."""

    def size():
        p_values = []
        for seed in range(5):
            study, rng = planted(tmp_path, n_genes, 150, r2=0, seed=seed), np.random.default_rng(100 + seed)
            study.values[-n_targets:] += 0.6 * (standardized(study.calls[1:2]) + rng.normal(size=150))
            study.values += 0.8 * rng.normal(size=150)
            for gene in study.genes[1:30]:
                gene[:3] = study.genes[0][:3]
            p_values.append(scan(study, "p_value", genes=[f"g{gene}" for gene in range(30)]))
        return np.mean(np.array(p_values) < 0.05)

    assert size() < 0.1
    monkeypatch.setattr(
        "hdherit.inputs.preparation.level.Level.of_the_majority",
        lambda level, snps, *_: (level, np.zeros(len(snps))),
    )
    assert size() > 0.15


@pytest.mark.parametrize(("z", "ancestry_sd"), [(3.5, 0), (5, 0.3)])
def test_a_weak_hotspot_of_half_the_genes_is_kept_out_of_the_level(tmp_path, z, ancestry_sd):
    """Also where the SNPs and the genes follow an ancestry that no covariate names."""
    ancestry, mean_z = np.repeat([-1.0, 1.0], 75), []
    for seed in range(5):
        rng = np.random.default_rng(200 + seed)
        steps = rng.uniform(-0.25, 0.25, 1600) * (ancestry_sd > 0)
        steps[1] = 0.2 * (ancestry_sd > 0)
        calls = rng.binomial(2, 0.5 + np.outer(steps, ancestry)) * 1.0
        study = planted(tmp_path, 400, 150, r2=0, seed=seed, calls=calls)
        study.values[200:] += z / np.sqrt(150) * standardized(calls[1:2])
        study.values += 0.8 * rng.normal(size=150) + np.outer(rng.normal(0, ancestry_sd, 400), ancestry)
        design = np.column_stack([calls[1], np.ones(150), ancestry, study.load(mismatched="keep").covariates])
        slopes = np.linalg.lstsq(design, study.values[:200].T, rcond=None)[0][0]
        mean_z.append(slopes.mean() / slopes.std())
    # Now and then loading follows the SNP by just so much that either half could be the targets.
    assert np.median(np.abs(mean_z)) < 0.35


def test_batches_do_not_bring_a_hotspot_back_into_the_level(tmp_path):
    for seed in range(4):
        study, rng = planted(tmp_path, 600, 300, r2=0, seed=seed), np.random.default_rng(300 + seed)
        (snp,) = standardized(study.calls[1:2])
        study.values[300:] += np.outer(rng.uniform(0.3, 0.8, 300), snp)
        study.values += rng.normal(size=300) + rng.normal(0, 0.3, (600, 3)) @ rng.normal(size=(3, 300))
        design = np.column_stack([snp, np.ones(300), study.load(mismatched="keep").covariates])
        slopes = np.linalg.lstsq(design, study.values[:300].T, rcond=None)[0][0]
        assert abs(slopes.mean()) < 0.6 * slopes.std()


def test_a_hotspot_with_a_frequency_of_3_percent_keeps_its_effect(tmp_path):
    study = planted(tmp_path, n_genes=400, n_samples=350, r2=0)
    study.calls[1] = np.arange(350) < 21
    study.values[:120] += 0.65 * standardized(study.calls[1:2])
    assert scan(study, "r2_realized", genes=["g0"])[0] == pytest.approx(0.3, abs=0.08)


def test_one_strong_snp_is_all_that_a_few_genes_of_a_locus_share(tmp_path):
    study = planted(tmp_path, n_genes=4, n_samples=400, r2=0)
    study.calls[1] = np.random.default_rng(1).binomial(2, 0.15, 400)
    study.values += 3 * standardized(study.calls[1:2])
    for number, gene in enumerate(study.genes):
        gene[:3] = "1", study.variants[1][2] + 30_000 * number, study.variants[1][2] + 30_000 * number + 1
    assert not (study.load(mismatched="keep").preparation["overall_level"] or {}).get("adjusted")


def test_beside_hidden_factors_the_level_of_few_places_is_one_covariate(tmp_path):
    study = planted(tmp_path, n_genes=1000, n_samples=60)
    for number, gene in enumerate(study.genes):
        gene[:3] = study.genes[number - number % 10][:3]
    study.values += np.random.default_rng(1).normal(size=60)
    assert study.load(mismatched="keep").preparation["overall_level"]["from_other_loci"]
    level = study.load(mismatched="keep", expression_pcs="auto").preparation["overall_level"]
    assert level["adjusted"]
    assert "from_other_loci" not in level


def test_the_closest_half_is_a_majority():
    assert closest_half(np.array([0.0, 0.1, 0.2, 5.0, 5.5])) == (0.0, 0.2)
    assert closest_half(np.array([0.0, 4.0, 5.0, 5.5])) == (4.0, 5.5)


def test_ancestry_that_no_covariate_names_leaves_the_level_as_it_is(tmp_path):
    rng, ancestry = np.random.default_rng(0), np.repeat([-1.0, 1.0], 200)
    calls = rng.binomial(2, 0.5 + np.outer(rng.uniform(-0.3, 0.3, 600), ancestry)) * 1.0
    study = planted(tmp_path, 150, 400, r2=0, calls=calls)
    study.values += 0.7 * rng.normal(size=400) + np.outer(rng.normal(0, 0.7, 150), ancestry)
    elsewhere = norm.ppf((rankdata(study.values[2:], axis=1) - 0.5) / 400).mean(axis=0)
    level = study.load(mismatched="keep").level.for_gene(0, np.ones(400, dtype=bool)).values
    assert level == pytest.approx(elsewhere, abs=0.05)


def test_under_loading_the_gene_through_which_a_hotspot_acts_keeps_its_noise(tmp_path):
    study, rng = planted(tmp_path, n_genes=300, n_samples=400), np.random.default_rng(3)
    (clean,) = scan(study, "r2_realized", genes=["g0"], mismatched="keep")
    study.values[200:] += 0.7 * study.values[0]
    study.values += 0.8 * rng.normal(size=400)
    assert scan(study, "r2_realized", genes=["g0"], mismatched="keep")[0] == pytest.approx(clean, abs=0.03)


@pytest.fixture
def in_doubt(tmp_path):
    """Loading is heavy, and follows the SNP by just so much that the targets look unmoved."""
    study, rng = planted(tmp_path, 300, 150, r2=0), np.random.default_rng(4)
    snp, loading = standardized(study.calls[1:2])[0], rng.normal(size=150)
    study.values[130:] += 0.4 * snp
    study.values += 3 * (loading - snp * (snp @ loading) / 150) - 0.2 * snp
    for gene in study.genes[1:30]:
        gene[:3] = study.genes[0][:3]
    return study


def test_where_either_half_could_be_a_hotspots_targets_the_tests_allow_for_both(in_doubt, monkeypatch):
    def size():
        return np.mean(scan(in_doubt, "p_value", genes=[f"g{gene}" for gene in range(30)]) < 0.05)

    assert size() <= 0.1
    monkeypatch.setattr("hdherit.inputs.preparation.majority.Bystanders.doubt", lambda *_: 0.0)
    assert size() > 0.5


def test_compare_estimates_from_the_whole_effect_of_a_snp_whose_targets_are_in_doubt(in_doubt):
    in_doubt.values[:30] += 1.5 * standardized(in_doubt.calls[1:2])
    moments = scan(in_doubt, "r2_mm", genes=[f"g{gene}" for gene in range(30)], mismatched="keep")
    folder, files = in_doubt.folder, in_doubt.files()
    rows = [[name, files["expression"], files["covariates"]] for name in "AB"]
    sheet = in_doubt.write("sheet.tsv", [["tissue", "expression", "covariates"], *rows])
    succeed(
        *("compare", "--bfile", files["bfile"], "--tissues", sheet, "--window", 1000, "--kinship", "none"),
        *("--genotype-pcs", 0, "--threads", 1, "--chunk", "1/1", "--out", folder / "out"),
    )
    found = pq.read_table(folder / "out" / "1-of-1.parquet")["variance:A"].to_numpy()[:30]
    assert found.mean() == pytest.approx(moments.mean(), rel=0.1)


def test_rounding_the_values_hardly_moves_a_gene_beside_strong_unfitted_factors():
    bed = pd.read_csv(SAMPLE_FILES["expression"], sep="\t")
    covariates = pd.read_csv(SAMPLE_FILES["covariates"], sep="\t")[:6]
    single = bed.astype(dict.fromkeys(bed.columns[6:], "float32"))
    found = [
        hdherit.scan(
            bfile=SAMPLE_FILES["bfile"], expression=each, covariates=covariates, window="30kb", threads=1
        )
        for each in (bed, single, bed.round(6))
    ]
    assert json.loads(found[0].schema.metadata[b"hdherit"])["preparation"]["overall_level"]["adjusted"]
    assert np.ptp([each["r2_realized"].to_numpy() for each in found], axis=0).max() < 0.005
