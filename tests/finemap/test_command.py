"""`hdherit finemap` on files."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import linregress

import hdherit
from hdherit.estimators.finemap.estimator import is_strand_safe
from hdherit.pipeline import fitting
from hdherit.results.files import read_results
from tests.core.cohorts import assert_same_tables, random_cohort
from tests.support import SAMPLE_FILES, as_arguments, refusal, succeed

COHORT = random_cohort(5, n=60, missing_calls=0.02, missing_values=0.1)


def finemap(cohort, out, *arguments):
    files = as_arguments(cohort.write(out.with_name(f"{out.name}_files")))
    succeed("finemap", *files, "--window", 300, "--normalize", "none", "--out", out, *arguments)
    return read_results(out, further_tables=True)


def test_each_gene_has_the_row_of_run(fitted, tmp_path):
    succeed("run", *fitted.arguments, "--out", tmp_path / "h2.tsv")
    expected, found = read_results(tmp_path / "h2.tsv").table, fitted.results.table
    assert found.select(range(expected.num_columns)).drop("lead_snps").equals(expected.drop("lead_snps"))


def test_the_leads_are_the_likeliest_snps_of_the_sets(fitted):
    assert any(gene["lead_snps"] for gene in fitted.genes.values())
    for name, gene in fitted.genes.items():
        rows = {row["snp"]: row for row in fitted.snps if row["gene_id"] == name and row["credible_set"]}
        leads = [rows[snp] for snp in filter(None, (gene["lead_snps"] or "").split(","))]
        assert sorted(lead["credible_set"] for lead in leads) == sorted(
            {r["credible_set"] for r in rows.values()}
        )
        for lead in leads:
            assert lead["pip"] == max(
                r["pip"] for r in rows.values() if r["credible_set"] == lead["credible_set"]
            )


@pytest.mark.parametrize("streamed", [False, True])
def test_the_leads_are_in_the_sets_when_calls_are_missing(tmp_path, monkeypatch, streamed):
    if streamed:
        monkeypatch.setattr(fitting, "STREAMED_ABOVE", 0)
    results = finemap(random_cohort(5, n=150, missing_calls=0.02), tmp_path / "out", "--threads", 1)
    in_sets = {
        (row["gene_id"], row["snp"]) for row in results.tables["snps"].to_pylist() if row["credible_set"]
    }
    genes = [gene for gene in results.table.to_pylist() if gene["n_credible_sets"]]
    assert len(genes) > 5
    assert {(gene["gene_id"], snp) for gene in genes for snp in gene["lead_snps"].split(",")} <= in_sets


def test_cross_validation_does_not_depend_on_the_other_genes(tmp_path):
    def fitted_alone(name, *genes):
        arguments = [*as_arguments(SAMPLE_FILES), "--window", "100kb", "--cv-max-p", 1, *genes]
        succeed("finemap", *arguments, "--out", tmp_path / name)
        return read_results(tmp_path / name).table.select(["gene_id", "cv_r2", "twas_cv_r2"])

    expected = fitted_alone("all").take(list(range(0, 65, 2)))
    (tmp_path / "genes").write_text("\n".join(expected["gene_id"].to_pylist()))
    assert_same_tables(fitted_alone("some", "--genes", tmp_path / "genes"), expected, 1e-5)


def test_sets_and_the_skip_rule_are_as_stated(fitted, sample):
    for name, gene in fitted.genes.items():
        rows = [row for row in fitted.snps if row["gene_id"] == name]
        assert bool(rows) == (gene["status"] == "ok")
        assert (gene["cv_r2"] is not None) == (gene["status"] == "ok" and gene["p_value"] <= 0.1)
        numbers = {row["credible_set"] for row in rows} - {None}
        assert numbers == set(range(1, (gene["n_credible_sets"] or 0) + 1))
        for number in numbers:
            assert sum(row["pip"] for row in rows if row["credible_set"] == number) >= 0.95
        assert all(is_strand_safe(*sample.bim[sample.column[r["snp"]]][4:]) for r in rows if r["twas_weight"])
    n_sets = sum(gene["n_credible_sets"] or 0 for gene in fitted.genes.values())
    assert n_sets > 20
    assert f"Credible sets: {n_sets}, in " in fitted.log


def test_the_command_and_the_function_agree_with_missing_calls_and_values(tmp_path):
    results = finemap(COHORT, tmp_path / "out", "--cv-max-p", 1, "--maf", 0, "--threads", 1)
    snps = results.tables["snps"].to_pylist()
    for gene, values, row in zip(COHORT.genes, COHORT.expression, results.table.to_pylist(), strict=True):
        start, end, X = COHORT.window(gene, 300)
        inside = [i for i, (c, at) in enumerate(COHORT.variants) if c == gene[1] and start <= at <= end]
        positions = [COHORT.variants[i][1] for i in inside]
        found = hdherit.finemap(X, values, COHORT.covariates, positions=positions, gene_span=gene[2:4])
        listed = [each for each in snps if each["gene_id"] == gene[0]]
        columns = [inside.index(int(each["snp"][3:])) for each in listed]
        assert columns == np.flatnonzero(found.weight).tolist()
        assert np.delete(found.pip, columns).max(initial=0) < 0.1
        for name in ("pip", "weight", "twas_weight"):
            assert [each[name] for each in listed] == pytest.approx(getattr(found, name)[columns], abs=1e-4)
        if not np.isnan(values).any():
            assert (row["cv_r2"], row["twas_cv_r2"]) == pytest.approx(
                (found.cv_r2, found.twas_cv_r2), abs=1e-4
            )


def test_z_is_the_t_statistic_of_the_effect_allele(tmp_path):
    cohort, compared = random_cohort(6, n_covariates=0), []
    cohort.dosages[:, 1::4] = (
        2 - cohort.dosages[:, ::4][:, : cohort.dosages[:, 1::4].shape[1]]
    )  # mirror images
    for row in finemap(cohort, tmp_path / "out", "--threads", 1).tables["snps"].to_pylist():
        counts = cohort.dosages[:, int(row["snp"][3:])]
        line = linregress(counts, cohort.expression[int(row["gene_id"][4:])])
        assert row["sd"] == pytest.approx(counts.std(ddof=1))
        if row["z"] is not None:
            compared.append(row["z"] - line.slope / line.stderr)
    assert len(compared) > 20
    assert compared == pytest.approx(np.zeros(len(compared)), abs=1e-6)


def test_threads_and_chunks_change_nothing(tmp_path):
    expected = finemap(COHORT, tmp_path / "whole", "--threads", 1)
    parts = [tmp_path / f"part{number}" for number in range(1, 6)]
    for number, part in enumerate(parts, 1):
        finemap(COHORT, part, "--chunk", f"{number}/5", "--threads", 1)
    succeed("merge", *parts, "--out", tmp_path / "merged")
    merged = read_results(tmp_path / "merged", further_tables=True)
    for found in (merged, finemap(COHORT, tmp_path / "threads", "--threads", 2)):
        assert_same_tables(found.table, expected.table, 1e-5)
        assert_same_tables(found.tables["snps"], expected.tables["snps"], 1e-5)
    finemap(COHORT, parts[0], "--chunk", "1/5", "--cv-max-p", 0.5)
    assert "cv" in refusal("merge", *parts, "--out", tmp_path / "mixed")


def test_a_gene_that_cannot_be_mapped_keeps_its_row(tmp_path):
    expression = COHORT.expression[:3].copy()
    expression[0], expression[1] = 1, np.arange(60) * (np.arange(60) < 5)
    genes = [*COHORT.genes[:2], ("far", "1", 10**6, 10**6, "+")]
    results = finemap(replace(COHORT, genes=genes, expression=expression), tmp_path / "out")
    assert results.table["status"].to_pylist() == ["constant_expression", "mostly_tied", "no_variants"]
    assert results.table["n_credible_sets"].null_count == 3
    assert len(results.tables["snps"]) == 0


@pytest.mark.parametrize(
    ("alleles", "safe"),
    [("A G", True), ("t c", True), ("1 2", True), ("a T", False), ("G C", False)]
    + [(alleles, False) for alleles in ("A AG", "I D", "A *", "- C", "A <DEL>")],
)
def test_strand_safe_alleles(alleles, safe):
    assert is_strand_safe(*alleles.split()) is safe


def test_bad_options_and_a_dry_run_write_nothing(fitted, tmp_path):
    out = tmp_path / "out"
    assert "from 0 to 1" in refusal("finemap", *fitted.arguments, "--cv-max-p", "nan", "--out", out)
    assert "names a folder" in refusal("finemap", *fitted.arguments, "--out", tmp_path / "h2.tsv")
    assert "--out" in refusal("finemap", *fitted.arguments)
    assert "65 genes" in succeed("finemap", *fitted.arguments, "--dry-run", "--out", out).stderr
    assert not list(tmp_path.iterdir())
