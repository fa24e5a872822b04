"""Meta-analyses, mixed models, diseases and inflation, against the samples that they came from."""

import csv
import io
import json
import subprocess

import numpy as np
import pyarrow.parquet
import pytest
from scipy import optimize, special, stats

import hdherit
from hdherit.estimators.published import binary
from hdherit.estimators.published.liability import Lead, Liability
from hdherit.estimators.published.standard_errors import ImpliedVariances
from hdherit.estimators.published.t_tests import Genotyped, Meaning, Published
from hdherit.inputs.sumstats.store import RECORD
from hdherit.results.files import read_results
from hdherit.results.regions import totals
from hdherit.results.report.methods import methods_paragraph
from tests.finemap.test_crosses import GENE_AT, N_MICE, POSITIONS, intercross
from tests.sumstats.gwas import CAUSAL, PLAIN, Gwas, N, P, people, regression_of
from tests.sumstats.studies import alleles, genotypes, position, trait, write_genotypes, write_table
from tests.support import as_arguments, program, succeed
from verification.statistics import STATISTICS, Locus, logistic_fit

REGENIE = "CHROM=chrom GENPOS=at ALLELE0=other ALLELE1=effect A1FREQ=f N=n BETA=beta SE=score_se"


@pytest.fixture(scope="module")
def gwas(tmp_path_factory):
    return Gwas.write(tmp_path_factory.mktemp("gwas"), 0.1)


@pytest.mark.parametrize("frequency", ["", "frequency=f"])
@pytest.mark.parametrize(("fewer", "lacking"), [(800, [1]), (5000, [1]), (5000, [1, 2, 3, 4])])
def test_standard_errors_give_each_snp_of_a_meta_analysis_its_own_n(gwas, frequency, fewer, lacking):
    whole, part = regression_of(people(), gwas.y), regression_of(people()[:fewer], gwas.y[:fewer])
    mixed = {name: np.where(np.isin(np.arange(P) % 5, lacking), part[name], whole[name]) for name in whole}
    known = gwas.scan(gwas.rows(PLAIN, mixed))
    found = gwas.scan(gwas.rows(f"{PLAIN} {frequency}", mixed | {"n": whole["n"]}))
    assert (found["n_snps"], found["lead_snps"]) == (known["n_snps"], f"rs{CAUSAL}")
    for name in ("r2_realized", "r2_for_mean", "ld_mismatch"):
        assert found[name] == pytest.approx(known[name], rel=0.02 + 0.1 * (name == "ld_mismatch"))


def test_a_region_in_which_every_snp_lacks_cohorts_gets_their_n_from_the_other_regions(gwas, tmp_path):
    whole, part = regression_of(people(), gwas.y), regression_of(people()[:3000], gwas.y[:3000])
    mixed = {name: np.where(np.arange(P) >= 60, part[name], whole[name]) for name in whole}
    (regions := tmp_path / "r.bed").write_text(
        "".join(f"7\t{position(at) - 1}\t{position(at + 29)}\n" for at in range(0, P, 30))
    )
    known, found = (
        hdherit.scan(**gwas.inputs(gwas.rows(PLAIN, tests), regions=regions))["r2_realized"].to_numpy()
        for tests in (mixed, mixed | {"n": whole["n"]})
    )
    assert found[2] == pytest.approx(np.corrcoef(people()[:3000, CAUSAL], gwas.y[:3000])[0, 1] ** 2, rel=0.1)
    assert found[2] == pytest.approx(known[2], rel=0.08)
    assert found[:2] == pytest.approx(known[:2], rel=1e-6)


@pytest.mark.parametrize(("z", "too_small"), [(1e-6, 1e-9), (0.0125, 0.5), (-0.025, 0.75)])
def test_a_standard_error_that_came_from_a_p_value_near_1_shows_no_sample_size(z, too_small):
    rng, n, records = np.random.default_rng(0), 20_000, np.zeros(200, RECORD)
    f = np.append(np.full(12, 0.2), rng.uniform(0.1, 0.5, 188))  # the first are one block of LD
    records["n"], records["frequency"], records["z"] = n, f, rng.normal(size=200)
    records["se"] = 1 / np.sqrt(2 * f * (1 - f) * n)
    records["z"][:12], records["se"][:12] = z, too_small * records["se"][:12]
    meaning = Meaning(own_sizes=True, trait_variance=1.0)
    tests = Published(records, meaning, Genotyped(f, 2 * f * (1 - f), 500)).t_tests()
    assert tests.dimensions == pytest.approx(n, rel=0.01)


def test_a_panels_frequency_that_is_off_by_chance_does_not_make_a_wald_test_a_score_test():
    rng, n, records = np.random.default_rng(0), 500_000, np.zeros(200, RECORD)
    f = np.append(0.19, rng.uniform(0.1, 0.5, 199))
    of_panel, r2 = np.append(0.25, rng.binomial(200, f[1:]) / 200), np.append(0.3, np.full(199, 1 / n))
    records["n"], records["frequency"], records["z"] = n, np.nan, np.sqrt(n * r2 / (1 - r2))
    records["se"] = np.sqrt((1 - r2) / (2 * f * (1 - f) * n))
    panel = Genotyped(of_panel, 2 * of_panel * (1 - of_panel), 100)
    assert Published(records, Meaning(is_certain=False), panel).statistic == "wald"


def test_a_small_panel_keeps_the_snps_that_two_of_its_people_carry(gwas, tmp_path):
    panel = genotypes(np.random.default_rng(1), 60, P)
    panel[:, :3] = np.arange(60)[:, None] < [1, 2, 3]
    found = gwas.scan(gwas.rows(PLAIN), bfile=write_genotypes(tmp_path / "small", panel))
    assert found["n_snps"] == np.count_nonzero(
        np.minimum((panel > 0).sum(axis=0), (panel < 2).sum(axis=0)) > 1
    )


def test_a_single_cohort_is_left_as_it_is(gwas):
    one_cohort = gwas.scan(
        gwas.rows("#CHROM=chrom POS=at REF=other ALT=effect A1=effect OBS_CT=n BETA=beta SE=se")
    )
    for frequency in ("", "frequency=f", "frequency=:0.01"):
        assert gwas.scan(gwas.rows(f"{PLAIN} {frequency}"))["r2_realized"] == one_cohort["r2_realized"]


def test_a_strong_snps_standard_error_shows_a_score_test_unless_the_option_says_otherwise(tmp_path):
    strong = Gwas.write(tmp_path, 0.3)
    rows, expected = (
        strong.rows(PLAIN.replace("=se", "=score_se")),
        strong.scan(strong.rows(PLAIN))["r2_realized"],
    )
    assert strong.scan(rows)["r2_realized"] == pytest.approx(expected, rel=1e-3)
    as_z = strong.rows("chrom=chrom position=at effect_allele=effect other_allele=other z=z n=n")
    assert strong.scan(as_z, trait="quantitative", statistic="from-p")["r2_realized"] == pytest.approx(
        expected, rel=1e-3
    )
    assert strong.scan(as_z, trait="quantitative")["r2_realized"] < 0.9 * expected


def test_a_mixed_models_r2_is_a_share_of_the_trait(gwas):
    background = np.random.default_rng(5).normal(0, 0.7, N)
    whole = gwas.y + background
    rows = gwas.rows(REGENIE, regression_of(people(), 3 * gwas.y))  # what a perfect predictor leaves
    with pytest.raises(hdherit.InputError, match="--trait quantitative with --trait-sd"):
        gwas.scan(rows)
    with pytest.raises(hdherit.InputError, match=r"imply 3\.0\d for what the model leaves"):
        gwas.scan(rows, trait="quantitative")
    with pytest.raises(hdherit.InputError, match="that --trait-sd is in the unit of beta"):
        gwas.scan(rows, trait_sd=1)
    expected = np.corrcoef(people()[:, CAUSAL], gwas.y)[0, 1] ** 2 * gwas.y.var() / whole.var()
    assert gwas.scan(rows, trait_sd=3 * whole.std())["r2_realized"] == pytest.approx(expected, rel=0.02)


def test_in_one_cohort_each_snps_standard_error_counts_however_much_the_others_differ(gwas):
    """As in related animals, where a mixed model leaves each SNP another share of its information."""
    tests = regression_of(people(), gwas.y)
    factors = np.random.default_rng(0).lognormal(0.08, 0.04, P)
    factors[CAUSAL] = 1
    rows = gwas.rows(REGENIE, tests | {"score_se": tests["score_se"] * factors})
    expected = np.corrcoef(people()[:, CAUSAL], gwas.y)[0, 1] ** 2
    assert gwas.scan(rows, trait_sd=gwas.y.std())["r2_realized"] == pytest.approx(expected, rel=0.04)


def test_a_score_test_of_log_odds_is_known_by_its_standard_errors(gwas):
    X, sick = people(), gwas.y > np.quantile(gwas.y, 0.97)
    x = X - X.mean(axis=0)
    information = sick.var() * (x * x).sum(axis=0)
    tests = {"beta": sick @ x / information, "se": information**-0.5, "f": X.mean(axis=0) / 2, "n": [N] * P}
    rows = gwas.rows(PLAIN + " frequency=f", tests)
    unstated, score, wald = (
        gwas.scan(rows, cases=int(sick.sum()), **stated)["r2_realized"]
        for stated in ({}, {"statistic": "score"}, {"statistic": "wald"})
    )
    assert unstated == score < 0.98 * wald


def test_with_few_cases_a_rare_alleles_score_is_weaker_evidence_than_it_seems(gwas):
    frequencies = people().mean(axis=0) / 2
    rarest = np.minimum(frequencies, 1 - frequencies).argmin()
    z = 6 * np.sign(0.5 - frequencies[rarest]) * np.corrcoef(people().T)[rarest]
    rows = gwas.rows(PLAIN.replace("beta=beta se=se", "z=z"), {"z": z, "n": np.full(P, N)})
    few, half = (gwas.scan(rows, cases=each, statistic="score")["p_value"] for each in (40, N // 2))
    assert few > 10 * half


def test_a_large_risk_beside_other_leads_is_less_certain_than_alone():
    liability = Liability(0.01, 0.5)
    rare, common = (Lead(0.15, 1 / 20_000, 0, frequency, 0.1) for frequency in (0.02, 0.4))
    alone = [liability.converted([each], 1, common, 0.95).error(0) for each in (rare, common)]
    assert liability.converted([rare, common], 2, common, 0.95).error(0) > 1.2 * np.hypot(*alone)


def diseased(rng, r2, prevalence, n_cases, n_controls):
    """Genotypes and 0/1 values, drawn from the people as from a population."""
    x = people()[:, CAUSAL]
    risks = stats.norm.cdf(
        (np.sqrt(r2) * (x - x.mean()) / x.std() - stats.norm.isf(prevalence)) / np.sqrt(1 - r2)
    )
    drawn = [rng.choice(N, n, p=each / each.sum()) for n, each in ((n_cases, risks), (n_controls, 1 - risks))]
    return people()[np.concatenate(drawn)], np.repeat([1, 0], [n_cases, n_controls])


def logistic_by_plink2(folder, X, ill, *modifiers):
    prefix = write_genotypes(folder / "g", X)
    prefix.with_suffix(".fam").write_text(
        "".join(f"0 S{at} 0 0 1 {1 + each}\n" for at, each in enumerate(ill))
    )
    options = ["--glm", "allow-no-covars", *modifiers, "--threads", "1", "--out", prefix]
    subprocess.run([program("plink2"), "--bfile", prefix, *options], check=True, capture_output=True)
    return next(folder.glob("g.PHENO1.glm.logistic*"))


@pytest.mark.parametrize(
    ("prevalence", "n_cases", "n_controls"), [(0.01, 15_000, 15_000), (0.2, 8000, 32_000)]
)
def test_plink2s_odds_ratios_give_the_r2_of_the_liability(gwas, tmp_path, prevalence, n_cases, n_controls):
    X, ill = diseased(np.random.default_rng(0), 0.04, prevalence, n_cases, n_controls)
    path, out = logistic_by_plink2(tmp_path, X, ill), tmp_path / "h2.tsv"
    assert gwas.scan(path)["r2_realized"] == pytest.approx(
        np.corrcoef(X[:, CAUSAL], ill)[0, 1] ** 2, rel=0.05
    )
    succeed("run", *as_arguments(gwas.inputs(path, cases=n_cases, prevalence=prevalence, out=out)))
    (row,) = read_results(out).table.to_pylist()
    assert row["ci_realized_low"] < 0.04 < row["ci_realized_high"] < 1.5 * row["ci_realized_low"]
    assert row["r2_realized"] == pytest.approx(0.04, rel=0.12)
    assert row["r2_for_mean"] == pytest.approx(0.04, rel=0.15)
    assert f"liability, for a prevalence of {prevalence}" in succeed("summary", out).stdout
    assert "converted to the liability scale" in methods_paragraph(read_results(out))
    for options, cause in (
        ({"trait": "quantitative"}, "has the column .*, so its trait is binary"),
        ({"prevalence": 0.1}, "needs the number of cases"),
        ({"cases": 50_000}, "has only"),
        ({"cases": 100}, "standard errors .* are those of"),
        ({"ld": "in-sample"}, "needs a linear regression"),
        ({"prevalence": "5%"}, "such as 0.01"),
    ):
        with pytest.raises(hdherit.InputError, match=cause):
            gwas.scan(path, **options)


def test_cohorts_with_unlike_shares_of_cases_and_a_linear_model_give_the_same_liability(gwas):
    rng, cohorts = np.random.default_rng(1), []
    for n_cases, n_controls in (12_000, 12_000), (1500, 60_000):
        X, ill = diseased(rng, 0.02, 0.05, n_cases, n_controls)
        tests = regression_of(X, ill)
        cohorts.append((tests["beta"] / ill.var(), ill.var() ** 2 / tests["score_se"] ** 2))
    options = {"n": 85_500, "cases": 13_500, "prevalence": 0.05, "statistic": "score"}
    weights = sum(weight for _, weight in cohorts)
    meta = {"beta": sum(beta * weight for beta, weight in cohorts) / weights, "se": weights**-0.5}
    rows = gwas.rows(PLAIN.removesuffix(" n=n"), meta)
    assert gwas.scan(rows, **options)["r2_realized"] == pytest.approx(0.02, rel=0.12)
    with pytest.raises(hdherit.InputError, match="does not show whether its trait"):
        gwas.scan(rows, n=85_500)
    linear = gwas.rows(PLAIN, regression_of(*diseased(rng, 0.02, 0.05, 12_000, 24_000)))
    assert gwas.scan(linear, cases=12_000, prevalence=0.05)["r2_realized"] == pytest.approx(0.02, rel=0.12)
    with pytest.raises(hdherit.InputError, match="does not show whether its trait"):
        gwas.scan(linear)


LOGISTIC_FORMATS = [
    ("logistic", "chromosome base_pair_location effect_allele other_allele"),
    ("logistic score", "CHROM GENPOS ALLELE1 ALLELE0"),
    ("logistic likelihood ratio", "chrom pos alt ref"),
]


def logistic_rows(gwas, headings, tests):
    pairs = [
        *zip(headings.split(), ("chrom", "at", "effect", "other"), strict=True),
        *zip(tests, tests, strict=True),
    ]
    return gwas.rows(" ".join(map("=".join, pairs)), {name: each[:, 0] for name, each in tests.items()})


@pytest.mark.parametrize(("kind", "headings"), LOGISTIC_FORMATS)
@pytest.mark.parametrize("copies", [15, 35])
@pytest.mark.parametrize(("n", "share"), [(200_000, 0.5), (10_000_000, 0.01)])
def test_a_protective_allele_keeps_its_r2_if_the_panel_has_too_few_or_too_many_copies(
    tmp_path, kind, headings, copies, n, share
):
    """The population's frequency of .03 would give the panel 24. So many cases leave little to chance."""
    rng, population, panel = np.random.default_rng(0), people().copy(), people()[:400].copy()
    population[:, CAUSAL], panel[:, CAUSAL] = rng.binomial(2, 0.03, N), rng.permutation(400) < copies
    gwas = Gwas.write(tmp_path, 0)
    write_genotypes(tmp_path / "panel", panel)
    genetic = -np.sqrt(0.015) * stats.zscore(population[None, :, CAUSAL], axis=1)
    tests = STATISTICS[kind].test(Locus(rng, population.T, genetic, np.array([n]), 0.01, share))
    row = gwas.scan(logistic_rows(gwas, headings, tests), n=n, cases=round(n * share), prevalence=0.01)
    assert (row["r2_realized"], row["r2_for_mean"]) == pytest.approx((0.015, 0.015), rel=0.2)
    assert row["ci_realized_low"] < 0.015 < row["ci_realized_high"] < 0.03


@pytest.mark.parametrize("has_everyone", [True, False])
def test_an_allele_that_no_case_has_counts_unless_few_people_were_typed(tmp_path, has_everyone):
    """Its Wald test is near 0 either way. In 3,000 people, the allele misses the 30 cases by chance."""
    rng, population, panel = np.random.default_rng(0), people().copy(), people()[:400].copy()
    population[:, CAUSAL], panel[:, CAUSAL] = rng.binomial(2, 0.03, N), rng.permutation(400) < 24
    gwas = Gwas.write(tmp_path, 0)
    write_genotypes(tmp_path / "panel", panel)
    genetic = -np.sqrt(0.25) * stats.zscore(population[None, :, CAUSAL], axis=1)
    tests, of_a_few = (
        STATISTICS["logistic"].test(Locus(rng, population.T, each, np.array([n]), 0.01, 0.01))
        for each, n in ((has_everyone * genetic, 200_000), (genetic, 3000))
    )
    for name in () if has_everyone else tests:
        tests[name][CAUSAL] = of_a_few[name][CAUSAL]
    assert tests["odds_ratio"][CAUSAL] < 1e-4
    rows = logistic_rows(gwas, LOGISTIC_FORMATS[0][1], tests)
    row = gwas.scan(rows, n=200_000, cases=2000, prevalence=0.01)
    if has_everyone:
        assert row["p_value"] < 1e-15
        uncounted = gwas.scan(rows, n=200_000)["r2_realized"]
        assert uncounted == pytest.approx(gwas.scan(rows, n=200_000, cases=2000)["r2_realized"], rel=0.1)
        assert 0.02 < row["ci_realized_low"] < 0.25 < row["ci_realized_high"]
    else:
        assert row["p_value"] > 0.01
        assert row["ci_realized_high"] < 0.01


def test_a_wald_test_of_a_few_people_is_not_raised_to_a_score():
    """In a cohort of 500, this would be a score of 5. A study of 50,000 would have a tenth of its error."""
    z, se, f = np.array([[3.5], [0.6], [0.02]])
    own, in_a_large_study = (
        binary.WaldTests(0.1).scores(z, se, f, 0.09 * np.array([n])) for n in (500, 50_000)
    )
    assert own > 4
    assert in_a_large_study == z


@pytest.mark.parametrize(("kind", "headings"), LOGISTIC_FORMATS)
@pytest.mark.parametrize(
    ("frequency", "direction", "r2"), [(0.012, 1, 0.055), (0.015, -1, 0.065)], ids=["risk", "protective"]
)
def test_the_interval_holds_a_vast_effect_of_a_rare_allele(
    tmp_path, kind, headings, frequency, direction, r2
):
    """The one factor gives the first an r² above 1. None of the 400 cases has the second."""
    rng, population, panel = np.random.default_rng(0), people().copy(), people()[:400].copy()
    population[:, CAUSAL] = rng.binomial(2, frequency, N)
    panel[:, CAUSAL] = rng.permutation(400) < 800 * frequency
    gwas = Gwas.write(tmp_path, 0)
    write_genotypes(tmp_path / "panel", panel)
    genetic = direction * np.sqrt(r2) * stats.zscore(population[None, :, CAUSAL], axis=1)
    tests = STATISTICS[kind].test(Locus(rng, population.T, genetic, np.array([40_000]), 0.01, 0.01))
    row = gwas.scan(logistic_rows(gwas, headings, tests), n=40_000, cases=400, prevalence=0.01)
    assert row["ci_realized_low"] < r2 < row["ci_realized_high"]
    assert max(row["r2_realized"], row["r2_for_mean"]) < 1.5 * r2


@pytest.mark.parametrize(("kind", "headings"), LOGISTIC_FORMATS)
@pytest.mark.parametrize(("frequency", "direction", "r2"), [(0.012, 1, 0.02), (0.04, -1, 0.025)])
def test_a_rare_causal_snp_that_the_panel_lacks_is_converted_with_its_own_frequency(
    tmp_path, kind, headings, frequency, direction, r2
):
    """Its best tag has three times its frequency."""
    rng, population = np.random.default_rng(0), people().copy()
    population[:, CAUSAL + 1] = rng.binomial(2, 3 * frequency, N)
    population[:, CAUSAL] = rng.binomial(population[:, CAUSAL + 1].astype(int), 1 / 3)
    panel = population[:400].copy()
    panel[:, CAUSAL] = 0
    gwas = Gwas.write(tmp_path, 0)
    write_genotypes(tmp_path / "panel", panel)
    genetic = direction * np.sqrt(r2) * stats.zscore(population[None, :, CAUSAL], axis=1)
    tests = STATISTICS[kind].test(Locus(rng, population.T, genetic, np.array([2_000_000]), 0.01, 0.01))
    row = gwas.scan(logistic_rows(gwas, headings, tests), n=2_000_000, cases=20_000, prevalence=0.01)
    assert row["r2_for_mean"] == pytest.approx(r2, rel=0.2)
    assert row["ci_realized_low"] < row["r2_realized"] < r2 < row["ci_realized_high"]


def untagged_by_plink2(folder, frequency, risks, copies_in_the_panel, *modifiers):
    """A cohort with these risks by genotype, whose causal SNP is in no LD. With None, the panel lacks it."""
    rng, population = np.random.default_rng(0), people().copy()
    population[:, CAUSAL] = genotypes = rng.binomial(2, frequency, N)
    population[:, 0] = rng.binomial(2, frequency, N)  # r² is sought for SNPs as rare as the panel's
    panel = population[:400].copy()
    panel[:, CAUSAL] = np.arange(400) < (copies_in_the_panel or 0)
    ill, gwas = np.zeros(N, dtype=bool), Gwas.write(folder, 0)
    for copies, risk in enumerate(risks):  # each genotype has its expected cases
        own = np.flatnonzero(genotypes == copies)
        ill[rng.permutation(own)[: round(risk * len(own))]] = True
    bim = write_genotypes(folder / "panel", panel).with_suffix(".bim")
    if copies_in_the_panel is None:
        rows = [line.split() for line in bim.read_text().splitlines()]
        rows[CAUSAL][3] = str(int(rows[CAUSAL][3]) + 1)
        bim.write_text("".join("\t".join(row) + "\n" for row in rows))
    path = logistic_by_plink2(folder, population, ill, *modifiers)
    return path, gwas.scan(path, cases=int(ill.sum()), prevalence=ill.mean())


@pytest.mark.parametrize("copies", [40, 5, None])
def test_a_snp_that_plink2_gave_up_on_withholds_its_region(tmp_path, caplog, copies):
    path, row = untagged_by_plink2(tmp_path, 0.02, [0.03, 0, 0], copies, "no-firth")
    assert "SEPARATION" in path.read_text()
    assert row["status"] == "impossible_statistic"
    assert "without no-firth" in caplog.text


@pytest.mark.parametrize("risk", [0.0, 0.012])
def test_the_interval_reaches_a_protective_allele_that_the_panel_neither_has_nor_tags(tmp_path, risk):
    """If no case has the allele, the truth is only known to exceed that of the higher risk."""
    truth = 2 * 0.012 * (stats.norm.isf(0.012) - stats.norm.isf(0.1)) ** 2
    _, row = untagged_by_plink2(tmp_path, 0.012, [0.1, risk, 0], None)
    assert row["ci_realized_high"] > truth > 2 * row["r2_realized"]


@pytest.mark.parametrize(("columns", "status"), [([], "impossible_statistic"), (["cols=+a1freq"], "ok")])
def test_a_vast_odds_ratio_that_the_panel_lacks_needs_its_frequency(tmp_path, columns, status):
    _, row = untagged_by_plink2(tmp_path, 0.04, [0.006, 0.13, 0.8], None, *columns)
    assert row["status"] == status


@pytest.mark.parametrize(("prevalence", "share"), [(0.01, 0.01), (0.01, 0.5), (0.2, 0.2), (0.05, 0.3)])
@pytest.mark.parametrize(("frequency", "odds_ratio"), [(0.012, 30), (0.1, 4), (0.97, 0.1), (0.3, 0.5)])
def test_a_wald_test_gives_the_score_test_of_the_same_people(prevalence, share, frequency, odds_ratio):
    """A study so large that each genotype has its expected cases and controls."""
    copies = np.arange(3)
    population = stats.binom.pmf(copies, 2, frequency)
    risks = special.expit(
        optimize.brentq(
            lambda at: special.expit(at + copies * np.log(odds_ratio)) @ population - prevalence, -20, 20
        )
        + copies * np.log(odds_ratio)
    )
    cases, controls = (
        share * population * risks / prevalence,
        (1 - share) * population * (1 - risks) / (1 - prevalence),
    )
    beta, se, _ = logistic_fit(cases[:, None, None], controls[:, None, None])
    x = copies - (mean := (cases + controls) @ copies)
    expected = cases @ x / np.sqrt(share * (1 - share) * ((cases + controls) @ x**2))
    found = binary.WaldTests(share, prevalence).scores(
        (beta / se)[0], se[0], np.array([mean / 2]), np.zeros(1)
    )
    assert found == pytest.approx(expected, rel=0.005)


def test_the_mean_allows_for_a_protective_allele_that_is_too_weak_to_be_a_lead(tmp_path):
    rng, population, panel = np.random.default_rng(0), people().copy(), people()[:400].copy()
    population[:, CAUSAL], panel[:, CAUSAL] = rng.binomial(2, 0.02, N), rng.permutation(400) < 16
    gwas = Gwas.write(tmp_path, 0)
    write_genotypes(tmp_path / "panel", panel)
    tests = STATISTICS["logistic score"].test(
        Locus(rng, population.T, np.zeros((1, N)), np.array([200_000]), 0.01, 0.01)
    )
    tests["BETA"][CAUSAL] = -3.8 * tests["SE"][CAUSAL]
    rows = logistic_rows(gwas, LOGISTIC_FORMATS[1][1], tests)
    observed, liability = (
        gwas.scan(rows, n=200_000, cases=2000, **more) for more in ({}, {"prevalence": 0.01})
    )
    assert not liability["lead_snps"]
    assert liability["r2_for_mean"] / observed["r2_for_mean"] > 1.2 * Liability(0.01, 0.01).factor


@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize(
    ("n_clear", "rest"), [(1, 0), (0, 0), (1, 0.03)], ids=["lead", "candidate", "run away"]
)
def test_a_rare_alleles_r2_is_right_on_average(direction, n_clear, rest):
    """Few of the 2,000 cases have the protective allele. A fit's polygenic term can run away."""
    rng, n, calls = np.random.default_rng(0), 200_000, np.repeat([0, 1, 2], [2401, 98, 1])[None]
    genetic = np.tile(direction * np.sqrt(0.025) * stats.zscore(calls, axis=1), (200, 1))
    tests = STATISTICS["logistic score"].test(Locus(rng, calls, genetic, np.array([n]), 0.01, 0.01))
    leads = [Lead(r, 1 / n, 0, 0.02, 0.05) for r in (tests["BETA"] / tests["SE"])[0] / np.sqrt(n)]
    means = [
        Liability(0.01, 0.01).converted([lead], n_clear, lead, 0.95).mean(lead.correlation**2, rest)
        for lead in leads
    ]
    assert np.mean(means) == pytest.approx(0.025, rel=0.07)


def test_the_one_factor_is_that_of_a_simulated_threshold():
    rng = np.random.default_rng(0)
    genetic = rng.normal(size=2_000_000)
    ill = 0.2 * genetic + np.sqrt(0.96) * rng.normal(size=len(genetic)) > stats.norm.isf(0.1)
    assert Liability(0.1, 0.1).factor * np.corrcoef(genetic, ill)[0, 1] ** 2 == pytest.approx(0.04, rel=0.03)


@pytest.mark.parametrize("carriers", [1, 3, 20, 32, 400])
@pytest.mark.parametrize("controls", [1, 1000])
def test_the_score_and_the_likelihood_ratio_of_a_rare_allele_agree_with_its_table(carriers, controls):
    """10 are expected among 1,000 alleles of cases."""
    table = np.array([[carriers, 1000 - carriers], [10 * controls, 990 * controls]])
    f, share, sign = table[:, 0].sum() / table.sum(), 1 / (1 + controls), np.sign(carriers - 10)
    score, root = (sign * np.sqrt(stats.chi2_contingency(table, False, each)[0]) for each in (1, 0))
    f, n, score, root = np.array([[f, table.sum() / 2, score, root]]).T
    assert binary.score_of_likelihood_ratio(root, f, share, n) == pytest.approx(score, rel=0.002)
    if controls > 1 and carriers < 100:
        assert binary.root_of_likelihood_ratio(score, binary.skews(f, share, n)) == pytest.approx(
            root, rel=0.01
        )


@pytest.mark.parametrize("n", [100_000, 300_000, 1_000_000])
def test_the_real_arthritis_gwas_has_its_known_lead_in_a_set_whatever_its_n(test_data, tmp_path, n):
    data = test_data / "data" / "ctla4"
    (tmp_path / "r.bed").write_text("2\t202868000\t204868000\n")
    inputs = {
        "vcf": data / "dosages.vcf.gz",
        "sumstats": data / "arthritis_gwas.tsv.gz",
        "regions": tmp_path / "r.bed",
    }
    succeed(
        "finemap", *as_arguments(inputs | {"trait": "binary", "n": n, "threads": 1, "out": tmp_path / "out"})
    )
    snps = pyarrow.parquet.read_table(tmp_path / "out" / "snps.parquet").to_pylist()
    (number,) = (row["credible_set"] for row in snps if row["position"] == 203874196)
    assert number
    assert sum(row["credible_set"] == number for row in snps) <= 10
    # The lead's χ² is 85.
    assert 85 < n * read_results(tmp_path / "out").table["r2_realized"][0].as_py() < 250


@pytest.mark.parametrize("inflation", [0.8, 1.3])
def test_the_total_allows_for_inflation_and_deflation(tmp_path, inflation):
    rng, n, size, count = np.random.default_rng(0), 2000, 100, 12
    X, panel = (np.hstack([genotypes(rng, each, size, at) for at in range(count)]) for each in (n, 400))
    rows = [
        {"gene": f"T{at}", "variant": "7:{0}:{2}:{1}".format(position(snp), *alleles(snp)), "z": z}
        for at in range(12)
        for snp, z in enumerate(
            regression_of(X, trait(rng, X, 0.02, rng.choice(X.shape[1], 60)))["z"] * inflation**0.5
        )
    ]
    (tmp_path / "r.bed").write_text(
        "".join(f"7\t{position(at) - 1}\t{position(at + size - 1)}\n" for at in range(0, size * count, size))
    )
    inputs = {
        "bfile": write_genotypes(tmp_path / "g", panel),
        "sumstats": write_table(tmp_path / "z.tsv", rows),
        "n": n,
    }
    succeed(
        "run",
        *as_arguments(
            inputs
            | {
                "trait": "quantitative",
                "regions": tmp_path / "r.bed",
                "threads": 1,
                "out": tmp_path / "h2.tsv",
            }
        ),
    )
    printed = list(
        csv.DictReader(io.StringIO(succeed("summary", tmp_path / "h2.tsv", "--tsv").stdout), delimiter="\t")
    )
    total, se, intercept = (
        np.array([float(row[name]) for row in printed]) for name in ("r2_total", "r2_total_se", "intercept")
    )
    assert intercept.mean() == pytest.approx(inflation, abs=0.06)
    assert total.mean() == pytest.approx(0.02, abs=0.025)
    assert np.mean(np.abs(total - 0.02) < 2 * se) > 0.8
    assert abs(read_results(tmp_path / "h2.tsv").table["r2_for_mean"].to_numpy().sum() / 12 - 0.02) > 0.05
    results = read_results(tmp_path / "h2.tsv")
    errors = []
    for size in (500, 50):
        results.provenance["counts"]["samples_analysed"] = size
        errors.append(totals(results)[0].intercept_se)
    assert errors[1] > 1.2 * errors[0]


def test_a_few_snps_with_far_more_people_than_the_rest_have_the_stated_size(gwas):
    X, on_the_chip = np.tile(people(), 2), np.arange(2 * P) % 20 == 0
    errors = np.where(on_the_chip, *(regression_of(X[:n], gwas.y[:n])["score_se"] for n in (N, 3000)))
    f = X.mean(axis=0) / 2
    found = ImpliedVariances.of(np.log(2 * f * (1 - f) * errors**2 * N), 0.02 + 0 * f, f, 0 * f)
    assert np.exp(found.level) == pytest.approx(gwas.y.var(), rel=0.05)


@pytest.mark.parametrize("panel", [None, 500])
@pytest.mark.parametrize(("of_common", "of_rare"), [(0.95, 0.6), (0.7, 0.7)])
def test_snps_that_lack_a_few_of_ten_cohorts_are_not_put_down_to_wrong_frequencies(panel, of_common, of_rare):
    rng, medians = np.random.default_rng(0), []
    for _ in range(10):  # one window's level can be a cohort off
        f = np.exp(rng.uniform(np.log(0.01), np.log(0.5), 2000))
        shares = (1 + rng.binomial(9, np.where(f > 0.05, of_common, of_rare))) / 10
        known = np.maximum(rng.binomial(2 * panel, f), 5) / (2 * panel) if panel else f
        logs = np.log(known * (1 - known) / (f * (1 - f) * shares)) + rng.normal(0, 0.014, len(f))
        found = ImpliedVariances.of(logs, 0.014 + 0 * f, known, 0 * f + (1 / panel if panel else 0))
        ratios = np.exp(-found.shortfalls()[0]) / shares
        medians.append([np.median(ratios[f > 0.05]), np.median(ratios[f < 0.05])])
    common, rare = np.mean(medians, axis=0)
    assert common == pytest.approx(1, rel=0.05)
    assert rare == pytest.approx(1, rel=0.1 if panel else 0.05)  # a panel hardly knows their frequencies


@pytest.mark.parametrize("least_drift", [np.nan, 0], ids=["one cohort", "perhaps several"])
def test_scatter_about_hardy_weinberg_proportions_is_not_put_down_to_missing_cohorts(least_drift):
    rng = np.random.default_rng(0)
    f = rng.uniform(0.02, 0.5, 500)
    found = ImpliedVariances.of(rng.normal(0, 0.05, len(f)), 0.014 + 0 * f, f, least_drift + 0 * f)
    assert abs(found.level) < (0.01 if least_drift == 0 else 0.05)


@pytest.mark.parametrize(("nested", "independence"), [(True, (0, 0.2)), (False, (0.8, 1))])
def test_null_traits_have_a_mean_of_0_whether_or_not_snps_lack_the_same_cohorts(gwas, nested, independence):
    rng, X = np.random.default_rng(0), people()
    cohorts = ((X - X.mean(axis=0)) / X.std(axis=0)).reshape(10, -1, P)
    has = np.array([rng.permutation(10) if not nested else np.arange(10) for _ in range(P)]).T < 3
    has |= rng.random(P) < 0.3
    rows = []
    for number in range(150):
        sums = np.einsum("ki,kij->kj", rng.normal(size=cohorts.shape[:2]), cohorts)
        tests = {"n": (n := has.sum(axis=0) * N // 10), "z": (has * sums).sum(axis=0) / np.sqrt(n)}
        rows += gwas.rows(f"gene=:T{number} " + PLAIN.replace("beta=beta se=se", "z=z"), tests)
    table = hdherit.scan(**gwas.inputs(rows, trait="quantitative"))
    options = json.loads(table.schema.metadata[b"hdherit"])["options"]
    assert independence[0] <= options["independence_of_missing_people"] <= independence[1]
    estimates = table["r2_for_mean"].to_numpy()
    assert abs(estimates.mean()) < 0.3 * estimates.std()
    assert np.mean(table["ci_realized_low"].to_numpy() > 0) <= 0.04


def test_plink2s_null_diseases_with_few_cases_have_the_stated_size_and_no_sets(tmp_path):
    rng, n = np.random.default_rng(0), 3000
    X = rng.binomial(2, rng.uniform(0.006, 0.05, P), (n + 1000, P))
    study, panel = write_genotypes(tmp_path / "study", X[:n]), write_genotypes(tmp_path / "panel", X[n:])
    sick = np.array([rng.permutation(n) < 60 for _ in range(40)]).T
    rows = [
        {"IID": f"S{at}"} | {f"T{k}": 1 + own for k, own in enumerate(row)} for at, row in enumerate(sick)
    ]
    test = ["--pheno", write_table(tmp_path / "y.tsv", rows), "--glm", "allow-no-covars", "cols=+a1freq"]
    command = [program("plink2"), "--bfile", study, *test, "--threads", 1, "--out", tmp_path / "o"]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    rows = [
        row | {"gene": path.name.split(".")[1]}
        for path in tmp_path.glob("o.*.glm.*")
        for row in csv.DictReader(io.StringIO(path.read_text()), delimiter="\t")
    ]
    (tmp_path / "r.bed").write_text(f"7\t0\t{position(P)}\n")
    inputs = {
        "bfile": panel,
        "sumstats": write_table(tmp_path / "s.tsv", rows),
        "regions": tmp_path / "r.bed",
    }
    options = {"sumstats_columns": "gene=gene", "cases": 60, "threads": 1, "out": tmp_path / "out"}
    succeed("finemap", *as_arguments(inputs | options))
    results = read_results(tmp_path / "out")
    assert results.provenance["options"]["effective_n"] == pytest.approx(n, rel=0.07)
    assert results.table["n_credible_sets"].to_numpy().sum() == 0


@pytest.mark.parametrize(
    ("snps_away", "crossovers", "sets"), [(50, 0.005, range(1)), (0, 0.06, range(10, 13))]
)
def test_in_a_cross_a_distant_qtl_gets_no_set_and_one_in_the_window_does(
    tmp_path, snps_away, crossovers, sets
):
    rng = np.random.default_rng(0)
    X, panel = intercross(rng, crossovers), intercross(rng, crossovers)
    rows = [
        {"gene": f"T{at}", "variant": "7:{0}:{2}:{1}".format(POSITIONS[snp], *alleles(snp)), "z": z}
        for at in range(12)
        for snp, z in enumerate(
            regression_of(X, 1.5 * X[:, GENE_AT + snps_away] + rng.normal(size=N_MICE))["z"]
        )
        if abs(snp - GENE_AT) <= 5
    ]
    genes = [
        {"gene_id": f"T{at}", "chrom": 7, "start": POSITIONS[GENE_AT], "end": POSITIONS[GENE_AT]}
        for at in range(12)
    ]
    inputs = {
        "bfile": write_genotypes(tmp_path / "g", panel, POSITIONS.__getitem__),
        "n": N_MICE,
        "genotype_pcs": 0,
    }
    inputs |= {
        "sumstats": write_table(tmp_path / "z.tsv", rows),
        "annotation": write_table(tmp_path / "genes.tsv", genes),
    }
    succeed(
        "finemap",
        *as_arguments(
            inputs | {"trait": "quantitative", "statistic": "from-p", "threads": 1, "out": tmp_path / "out"}
        ),
    )
    table = read_results(tmp_path / "out").table
    assert max(table["p_value"].to_pylist()) < 1e-8
    assert sum(map(bool, table["n_credible_sets"].to_pylist())) in sets


@pytest.mark.parametrize("options", [{"trait_sd": 1}, {"cases": 4000, "prevalence": 0.1, "trait_sd": 1}])
def test_regions_with_no_statistic_or_only_one_have_their_rows(gwas, tmp_path, options):
    ends = [(0, 50), (50, 51), (51, 100), (100, P)]
    (tmp_path / "r.bed").write_text("".join(f"7\t{position(a) - 1}\t{position(b) - 1}\n" for a, b in ends))
    table = hdherit.scan(**gwas.inputs(gwas.rows(REGENIE)[:100], regions=tmp_path / "r.bed", **options))
    assert table["status"].to_pylist() == ["ok", "ok", "ok", "no_variants"]


def test_a_wrong_sign_is_mended_in_the_z_that_is_written(gwas):
    tests = regression_of(people(), gwas.y)
    right = tests["beta"] / tests["se"]
    tests["beta"][CAUSAL] *= -1
    found = hdherit.finemap_scan(**gwas.inputs(gwas.rows(PLAIN, tests)))
    assert found["genes"]["n_snps_mended"].to_pylist() == [1]
    (row,) = (each for each in found["snps"].to_pylist() if each["snp"] == f"rs{CAUSAL}")
    assert row["z"] == pytest.approx(right[CAUSAL], rel=1e-4)
