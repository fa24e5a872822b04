"""Repeated donors, sparse families and sample weights, from files to numbers."""

from dataclasses import replace

import numpy as np
import pytest

from tests.compare.studies import FLANK, compared, three_tissues
from tests.compare.test_command import DIFFERENT, RANKED, SAME, assert_dense, genes_of


@pytest.mark.parametrize("streamed_above", [0, 4000])
def test_repeated_donors_in_sparse_families_match_the_dense_version(tmp_path, monkeypatch, streamed_above):
    monkeypatch.setattr("hdherit.pipeline.fitting.STREAMED_ABOVE", streamed_above)
    monkeypatch.setattr("hdherit.model.families.LARGEST_DENSE", 10)
    study, rng = three_tissues(n_genes=14, missing_values=0.1), np.random.default_rng(1)
    donors, tissues = study.everyone.samples, {}
    for name, own in study.tissues.items():
        rows = np.repeat(np.arange(len(own.places)), rng.integers(1, 5, len(own.places)))
        values = own.values[:, rows] + rng.normal(size=(len(own.values), len(rows)))
        covariates = own.covariates[rows] + rng.normal(size=(len(rows), 1))
        tissues[name] = replace(own, places=own.places[rows], values=values, covariates=covariates)
    study = replace(study, tissues=tissues)
    sibs = [(i, i + 45) for i in range(30)]
    kinship = np.eye(len(donors))
    kinship[tuple(np.transpose(sibs))] = kinship[tuple(np.transpose(sibs)[::-1])] = 0.5
    pairs = (f"{donors[i]} {donors[j]} {kinship[i, j]}\n" for i, j in np.argwhere(np.triu(kinship)))
    (tmp_path / "pairs.txt").write_text("".join(pairs))
    options = ["--kinship", tmp_path / "pairs.txt", "--genotype-pcs", 0, "--id-map", tmp_path / "map.txt"]
    assert_dense(
        study, genes_of(study, tmp_path, *options, *RANKED, "--equalize-ancestries", "no")[0], FLANK, kinship
    )


def test_weights_make_rg_more_precise_and_leave_it_right(tmp_path):
    study, rng = three_tissues(n=200, n_genes=150), np.random.default_rng(1)
    variances = np.where(np.arange(200) % 3, 0.1, 30)
    tissues = {
        name: replace(
            own, values=own.values + np.sqrt(variances[own.places]) * rng.normal(size=own.values.shape)
        )
        for name, own in study.tissues.items()
    }
    arguments = [*replace(study, tissues=tissues).write(tmp_path), "--normalize", "none"]
    lines = (f"{name} {1 / each}\n" for name, each in zip(study.everyone.samples, variances, strict=True))
    (tmp_path / "weights.txt").write_text("IID weight\n" + "".join(lines))
    plain = compared(*arguments, out=tmp_path / "plain")
    weighted = compared(*arguments, "--sample-weights", tmp_path / "weights.txt", out=tmp_path / "weighted")
    assert float(weighted[SAME]["rg_se"]) < float(plain[SAME]["rg_se"]) / 2
    assert float(weighted[SAME]["rg"]) == pytest.approx(1, abs=0.04)
    assert float(weighted[DIFFERENT]["rg_low"]) < 0 < float(weighted[DIFFERENT]["rg_high"])
