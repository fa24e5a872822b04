"""--mismatched: swapped samples, and positions from another build."""

import json

import numpy as np
import pytest

from hdherit.inputs.checks import identity
from tests.inputs.planted import N_SNPS, draw_calls, planted, scan, standardized
from tests.support import as_arguments, succeed

PLAIN = ["--window", 1000, "--kinship", "none", "--genotype-pcs", 0, "--threads", 1]


@pytest.fixture
def study(tmp_path):
    return planted(tmp_path)


def swap(study, places):
    """Each takes the expression of the next. Returns whose expression each now has."""
    study.values[:, places] = study.values[:, np.roll(places, -1)]
    return {study.samples[a]: study.samples[b] for a, b in zip(places, np.roll(places, -1), strict=True)}


def matches(study, **options):
    found = study.load(**options).preparation["sample_check"]["mismatched"]
    return {each["sample"]: each["best_match"] if each["match_is_clear"] else None for each in found}


def test_swapped_samples_are_left_out_as_if_removed_and_named_in_the_log(study, tmp_path):
    truth = swap(study, [3, 40, 77, 100])
    chosen = {"genes": ["g0", "g150"]}
    removed = scan(study, "r2_mle", remove=list(truth), **chosen)
    assert scan(study, "r2_mle", **chosen) == pytest.approx(removed)
    for off in ({"mismatched": "keep"}, {"preset": "paper"}):
        assert scan(study, "n_samples", **chosen, **off).tolist() == [160, 160]

    out = tmp_path / "h2.tsv"
    log = succeed("run", *as_arguments(study.files(**chosen)), *PLAIN, "--out", out).stderr
    succeed("report", out, "--out", tmp_path / "h2.html")
    page, record = ((tmp_path / name).read_text() for name in ("h2.html", "h2.tsv.json"))
    for sample, match in truth.items():
        assert f"'{sample}' fits the genotypes of '{match}'" in log
        assert sample not in page + record
    assert "4 were left out as mismatched" in page
    provenance = json.loads(record)
    assert provenance["counts"]["samples_analysed"] == 156
    assert provenance["preparation"]["sample_check"]["mismatched"] == 4


def test_the_decision_does_not_depend_on_the_genes_chosen_or_the_blocks(study, monkeypatch):
    truth = swap(study, list(range(0, 160, 10)))
    study.values[np.random.default_rng(0).random(study.values.shape) < 0.1] = np.nan
    study.calls[np.random.default_rng(1).random(study.calls.shape) < 0.05] = np.nan
    assert matches(study) == matches(study, genes=["g7"]) == matches(study, chromosomes="1") == truth
    monkeypatch.setattr(identity, "_PAIRS", 800)
    monkeypatch.setattr(identity, "_SUSPECTS", 5)
    assert matches(study) == truth


def test_every_command_leaves_them_out(study, tmp_path):
    clean = study.write("clean.bed", study.bed_rows())
    swap(study, [3, 40])
    files = study.files(genes=["g0", "g1"])
    genes, expression = files.pop("genes"), files.pop("expression")
    shared = [*as_arguments(files), *PLAIN]
    succeed("finemap", *shared, "--expression", expression, "--genes", genes, "--out", tmp_path / "f")
    succeed("effects", *shared, "--expression", expression, "--gene", "g0", "--out", tmp_path / "e.tsv")
    for path in (tmp_path / "f" / "genes.tsv.json", tmp_path / "e.tsv.json"):
        assert json.loads(path.read_text())["counts"]["samples_analysed"] == 158
    sheet = study.write("sheet.tsv", [["tissue", "expression"], ["A", expression], ["B", clean]])
    log = succeed("compare", *shared, "--tissues", sheet, "--genes", genes, "--out", tmp_path / "c").stderr
    assert log.count("so 158 are analysed") == log.count("no sample clearly contradicts") == 1
    assert "of 160 donors" in log


def test_a_swap_is_found_if_the_covariates_stayed_with_the_genotypes(study):
    rng = np.random.default_rng(6)
    factors = rng.normal(size=(15, 160)).round(3)
    study.values += rng.normal(0, 0.5, (200, 15)) @ factors
    study.covariates |= {f"peer{i}": factor for i, factor in enumerate(factors)}
    truth = swap(study, list(range(0, 160, 20)))
    assert matches(study) == truth


def test_the_best_match_may_be_unanalysed_or_nobody(study):
    study.values[:, 5] = study.values[:, 159]
    assert matches(study, remove=["s0159"]) == {"s0005": "s0159"}
    study.keep_samples(range(159))
    assert matches(study) == {"s0005": None}


def test_many_mismatches_stop_the_run(study):
    swap(study, list(range(0, 160, 3)))
    study.refuses("IDs seem to be mismatched", "'s0000' fits 's0003'", "--mismatched keep")


def test_so_many_mismatches_that_none_stands_out_stop_the_run(tmp_path):
    study = planted(tmp_path, n_genes=16, n_samples=500, r2=0.7)
    assert matches(study) == {}
    swap(study, list(range(300)))
    study.refuses("Many IDs", "a third of the samples", "--mismatched keep")


def test_where_nothing_is_heritable_the_log_and_the_report_say_why_that_may_be(study, tmp_path):
    hint = "the samples or the genome build may be mismatched"
    for expected in (False, True):
        out = tmp_path / f"{expected}.tsv"
        log = succeed("run", *as_arguments(study.files(genes=["g0"])), *PLAIN, "--out", out).stderr
        succeed("report", out, "--out", out.with_suffix(".html"))
        assert (hint in log, hint in out.with_suffix(".html").read_text()) == (expected, expected)
        study.values = np.roll(study.values, 1, axis=1)


@pytest.mark.parametrize(("shift", "words"), [(400_000, "0.4 Mb before"), (-2_000_000, "2.0 Mb after")])
def test_positions_from_another_build_stop_the_run(study, shift, words):
    for gene in study.genes[100:]:
        gene[1:3] = gene[1] + shift, gene[2] + shift
    for variant in study.variants:  # apart, so that the thin scan sees each
        variant[2] += 5000 * (int(variant[1][1:]) % N_SNPS)
    study.refuses("different genome builds", "chromosome 2", words, chr=1)
    assert len(study.load(mismatched="keep").samples) == 160


@pytest.mark.parametrize("offsets", [(-1e6, 1e6), (-2e5, 2e5), (0, 3e5)])
def test_causal_snps_anywhere_in_the_window_are_no_other_build(study, offsets):
    for variant in study.variants:
        variant[2] += 5000 * (int(variant[1][1:]) % N_SNPS)
    for gene, shift in zip(
        study.genes, np.random.default_rng(0).integers(*offsets, 200).tolist(), strict=True
    ):
        gene[1:3] = gene[1] + shift, gene[2] + shift
    assert study.load().preparation["sample_check"]["snps"] > 100


def test_among_twins_and_sibs_only_the_swapped_are_left_out(tmp_path):
    rng = np.random.default_rng(4)
    parents = rng.random((4, N_SNPS * 200, 40)) < 0.3
    children = [
        np.where(rng.random(parents[:2].shape) < 0.5, parents[::2], parents[1::2]).sum(axis=0) for _ in "abc"
    ]
    study = planted(tmp_path, calls=np.hstack([*children, children[0]]) * 1.0)
    study.values += 0.7 * np.tile(rng.normal(size=(200, 40)), 4)
    assert matches(study) == {}
    swap(study, [0, 120])  # twins, which no genotype tells apart
    truth = swap(study, [41, 82])
    assert matches(study) == truth


def test_unusual_samples_are_not_mismatched(tmp_path):
    rng = np.random.default_rng(5)
    calls = draw_calls(rng, 200, 160)
    # Ten of another ancestry, with other frequencies and expression, in whom the SNPs have half their effect.
    calls[:, :10] = rng.binomial(2, rng.uniform(0.05, 0.95, (len(calls), 1)), (len(calls), 10))
    study = planted(tmp_path, calls=calls, r2=0.4)
    study.values[:, :10] += rng.normal(size=(200, 1)) - np.sqrt(0.1) * standardized(calls[1::N_SNPS])[:, :10]
    study.values[:, 10:15] += rng.normal(0, 3, (200, 5))  # very noisy
    study.values[:, 15:18] *= 0.2  # shrunk
    study.covariates["alone"] = (np.arange(160) == 20) + rng.normal(0, 0.005, 160).round(5)
    study.covariates["batch"] = np.array(["b"] * 158 + ["c", "d"])
    assert matches(study) == {}


@pytest.mark.parametrize(("count", "is_covariate"), [(15, True), (30, False), (150, True), (150, False)])
def test_samples_of_another_condition_are_kept_and_swaps_beside_them_found(tmp_path, count, is_covariate):
    study = planted(tmp_path, n_samples=300, r2=0.4)
    rng, other = np.random.default_rng(7), np.arange(300) < count
    off = rng.random((200, 1)) < 0.9
    study.values -= other * off * np.sqrt(0.4) * standardized(study.calls[1::N_SNPS])
    if is_covariate:
        study.covariates["treated"] = other * 1.0
    else:
        study.values += other * rng.normal(0, 0.7, (200, 1))
    assert matches(study) == {}
    truth = swap(study, [190, 210, 230, 250])
    assert matches(study) == truth


def test_a_common_share_of_the_eqtls_is_learned_where_nothing_marks_the_condition(tmp_path):
    study = planted(tmp_path, r2=0.5)
    study.values[::2] = np.random.default_rng(8).normal(size=(100, 160))
    study.values[1::2, :30] -= np.sqrt(0.5) * standardized(study.calls[1::N_SNPS])[1::2, :30]
    assert matches(study) == {}


@pytest.mark.parametrize("male_call", [1, 2])
@pytest.mark.parametrize("r2", [0.3, 0.6])
def test_a_table_of_x_alone_shows_swaps_and_keeps_clonal_females(tmp_path, male_call, r2):
    """In a clonal cell line, a female expresses one of her two copies."""
    rng, males, clonal = np.random.default_rng(1), np.arange(160) % 2 == 0, np.arange(160) % 8 == 1
    first, second = rng.random((2, 200 * N_SNPS, 160)) < rng.uniform(0.15, 0.5, (200 * N_SNPS, 1))
    study = planted(tmp_path, r2=r2, calls=1.0 * first + np.where(males | clonal, first, second))
    study.calls = np.where(males, male_call * first, 1.0 * first + second)
    study.values[::5] += males
    for row in (*study.genes, *study.variants):
        row[0] = "X"
    assert matches(study) == {}
    truth = swap(study, [3, 40, 77, 100])
    # Males who are written as heterozygous show twice the slope, which weakens the check.
    assert matches(study) == truth if male_call == 2 else set() < set(matches(study)) <= set(truth)
