"""Tissues whose donors come from different populations."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

from tests.compare import dense
from tests.compare.studies import FLANK, compared, two_populations


def test_rg_is_right_where_one_kernel_would_give_far_more_than_1(tmp_path, monkeypatch):
    study = two_populations()
    arguments = study.write(tmp_path)
    (pair,) = compared(*arguments, out=tmp_path).values()
    assert float(pair["rg"]) == pytest.approx(1, abs=0.1)
    assert "common in every tissue" in (tmp_path / "compare.html").read_text()

    # Hudson's Fst, from the donors' alleles.
    dosages = study.everyone.dosages
    a, b = (dosages[own.places].mean(axis=0) / 2 for own in study.tissues.values())
    squares = (a - b) ** 2 - (a * (1 - a) + b * (1 - b)) / (len(dosages) - 1)
    assert float(pair["fst"]) == pytest.approx(squares.sum() / (a * (1 - b) + b * (1 - a)).sum(), abs=0.001)

    monkeypatch.setattr("hdherit.analyses.compare.ancestry.LARGEST_IDLE_FST", 1)
    (pair,) = compared(*arguments, out=tmp_path).values()
    assert float(pair["rg"]) > 1.5


@pytest.mark.parametrize("streamed_above", [0, 4000])
def test_each_gene_matches_the_dense_version(tmp_path, monkeypatch, streamed_above):
    monkeypatch.setattr("hdherit.pipeline.fitting.STREAMED_ABOVE", streamed_above)
    study = two_populations(n_genes=20)
    north, south = tissues = study.tissues.values()
    north.values[::2, :5] = np.nan
    compared(*study.write(tmp_path), "--normalize", "none", "--genotype-pcs", 0, out=tmp_path)
    rows = {row["gene_id"]: row for row in pq.read_table(tmp_path / "genes.parquet").to_pylist()}
    for number, gene in enumerate(study.everyone.genes):
        dosages = study.everyone.window(gene, FLANK)[2]
        common = np.all([np.abs(dosages[own.places].mean(axis=0) - 1) < 0.8001 for own in tissues], axis=0)
        known = [(own, ~np.isnan(own.values[number])) for own in (north, south)]
        expected = dense.covariances(
            stats.zscore(dosages),
            [own.places[samples] for own, samples in known],
            [own.covariates[samples] for own, samples in known],
            [own.values[number, samples] for own, samples in known],
            strata=[~common, ~common * dosages.var(axis=0), common],
        )
        found = [rows[gene[0]][name] for name in ("variance:North", "covariance:North:South")]
        assert found == pytest.approx(expected[0], abs=1e-8)


def test_populations_that_are_too_far_apart_get_a_status(tmp_path):
    (pair,) = compared(*two_populations(fst=0.35, n_genes=60).write(tmp_path), out=tmp_path).values()
    assert (pair["status"], pair["rg"]) == ("ancestry_too_distant", "NA")
    assert pair["reason"].startswith("The ancestries are too far apart (Fst 0.")
    assert float(pair["r2_a"]) > 0.1


def test_hapmaps_two_populations_get_a_number(test_data, tmp_path):
    data = test_data / "data" / "hapmap3_chr1"
    rows = [f"{name},{data}/expression.tsv.gz,{data}/{name}.keep\n" for name in ("CHB", "JPT")]
    (tmp_path / "sheet.csv").write_text("tissue,expression,keep\n" + "".join(rows))
    files = [f"--bfile={data}/genotypes", f"--annotation={data}/genes.tsv", f"--tissues={tmp_path}/sheet.csv"]
    (pair,) = compared(*files, "--window", "100kb", out=tmp_path).values()
    assert float(pair["rg_low"]) < 1 < float(pair["rg_high"]) < 1.6
    # Han Chinese and Japanese differ by a little under .01.
    assert 0.005 < float(pair["fst"]) < 0.009
    assert json.loads((tmp_path / "pairs.tsv.json").read_text())["common_snps"] == 0.1
