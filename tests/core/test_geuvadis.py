"""The whole of GEUVADIS chromosome 22 against answers from outside the project."""

import csv

import pytest

import hdherit


def scan_beside(test_data, answers, **options):
    data = test_data / "data" / "geuvadis_chr22"
    table = hdherit.scan(
        bfile=data / "genotypes",
        expression=data / "expression.bed.gz",
        covariates=data / "covariates.txt.gz",
        threads=1,
        **options,
    )
    with (test_data / "expected" / answers).open() as file:
        pairs = list(zip(table.to_pylist(), csv.DictReader(file, delimiter="\t"), strict=True))
    assert len(pairs) == 608
    assert all(ours["gene_id"] == theirs["gene_id"] and ours["status"] == "ok" for ours, theirs in pairs)
    return pairs


def test_plain_ranks_match_the_dense_implementation(test_data):
    pairs = scan_beside(test_data, "geuvadis_defaults.tsv", normalize="rank")
    assert sum(ours["q_value"] <= 0.05 for ours, _ in pairs) >= 340
    for ours, theirs in pairs:
        assert ours["p_value"] <= 0.05 or not (ours["lead_snps"] or ours["ci_realized_low"])
        assert ours["n_snps"] == int(theirs["n_snps"])
        for name in ("r2_mle", "sigma2", "se_fe", "se_re", "r2_mm", "se_mm"):
            assert ours[name] == pytest.approx(float(theirs[name]), abs=1e-5), (ours["gene_id"], name)
        assert ours["lrt"] == pytest.approx(float(theirs["lrt"]), abs=1e-3)
        assert ours["p_polygenic"] == pytest.approx(float(theirs["p_value"]), rel=0.01, abs=0)


def test_gcta_is_matched_and_the_genes_it_loses_are_kept(test_data):
    pairs = scan_beside(test_data, "geuvadis_gcta.tsv", normalize="none", scale="hwe")
    assert sum(theirs["gcta_r2"] == "NA" for _, theirs in pairs) == 3
    for ours, theirs in pairs:
        assert 0 <= ours["r2_mle"] <= 1
        if theirs["gcta_r2"] != "NA":
            assert ours["r2_mle"] == pytest.approx(float(theirs["gcta_r2"]), abs=2e-4), ours["gene_id"]
