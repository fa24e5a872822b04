"""An analysis from outside the package runs on every kind of data, in threads and chunks, and resumes."""

import numpy as np
import pytest

from hdherit.api.keywords import Request
from hdherit.api.scans import prepare
from hdherit.columns import Column, FurtherTable
from hdherit.estimators.estimator import Estimator
from hdherit.pipeline import fitting
from hdherit.pipeline.runner import scan_to_file
from hdherit.results.files import read_results
from hdherit.results.folder import output_folder
from tests.core.cohorts import assert_same_tables
from tests.sumstats.studies import Study, regress
from tests.support import succeed

STRONG = FurtherTable("strong", (Column("t", "Its own test"),), by_variant=True)


def strong_snps(gene):
    t = gene.marginal.t
    return {STRONG.name: {"variant": gene.variants.indices[np.abs(t) > 1.5], "t": t[np.abs(t) > 1.5]}}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study.write(tmp_path_factory.mktemp("study"))


@pytest.mark.parametrize("data", ["samples", "Gram matrices", "own LD", "own Gram matrices", "a panel"])
def test_it_runs(study, data, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "STREAMED_ABOVE", 0 if "Gram" in data else 4000)
    inputs = study.inputs() if data == "a panel" else study.own() if "own" in data else study.of_samples()

    def run(name, fit=strong_snps, **job):
        request, analysis = (
            Request.of(inputs | job),
            Estimator("strong", (), fit, (STRONG,), takes_a_panel=True),
        )
        with output_folder(tmp_path / name, "strong") as folder:
            scan_to_file(prepare(request, lambda _: analysis), request.sources, folder, quiet=True)
        return written(name)

    def written(name):
        return read_results(tmp_path / name, further_tables=True).tables[STRONG.name]

    whole = run("whole")
    for gene, values in study.traits.items():
        beta, se, _ = regress(study.X, values, study.covariates)
        expected = {f"rs{snp}": t for snp, t in enumerate(beta / se) if abs(t) > 1.5}
        found = {row["snp"]: row["t"] for row in whole.to_pylist() if row["gene_id"] == gene}
        assert found == pytest.approx(expected, rel=1e-4)

    assert_same_tables(run("threads", threads=2), whole)
    for number in (1, 2):
        run(f"part{number}", chunk=f"{number}/2")
    succeed("merge", tmp_path / "part2", tmp_path / "part1", "--out", tmp_path / "merged")
    assert_same_tables(written("merged"), whole)

    calls = []

    def stopping_once(gene):
        calls.append(gene)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return strong_snps(gene)

    with pytest.raises(KeyboardInterrupt):
        run("resumed", stopping_once)
    assert_same_tables(run("resumed", stopping_once), whole)
    assert len(calls) == 3
