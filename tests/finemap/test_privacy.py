"""What somebody with the genotypes and a shared folder can learn of the people."""

import gzip
import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from hdherit.pipeline.checkpoint import FinishedGenes
from tests.core.cohorts import Cohort
from tests.finemap.test_export import exported, matching, query, strong_cohort
from tests.finemap.test_match import windows_in_r
from tests.inputs.planted import planted
from tests.inputs.test_sample_checks import PLAIN, swap
from tests.support import ROOT, as_arguments, refusal, succeed

N_SAMPLES, N_SNPS, N_GENES = 60, 400, 8


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The worst case: few people, and many SNPs without LD. Half of the genes are polygenic."""
    folder, rng = tmp_path_factory.mktemp("small"), np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (N_SAMPLES, N_SNPS)).astype(float)
    values = rng.normal(size=(N_GENES, N_SAMPLES))
    values[::2] += rng.normal(size=(N_GENES // 2, N_SNPS)) @ X.T / 13
    places, samples = [("1", at + 1) for at in range(N_SNPS)], [f"s{i:03}" for i in range(N_SAMPLES)]
    genes = [(f"g{number}", "1", 5, 6, "+") for number in range(N_GENES)]
    files = Cohort(X, places, genes, values, np.empty((N_SAMPLES, 0)), samples).write(folder)
    options = ["--normalize", "none", "--overall-level", "no", "--cv-max-p", 1, "--threads", 1]
    succeed("finemap", *as_arguments(files), *options, "--out", folder / "fit")
    return folder, X - X.mean(axis=0), values


def rebuilt(small, table):
    """For each gene, the correlation of its values with the shortest vector that has the same z."""
    _, X, values = small
    found = []
    for number, truth in enumerate(values):
        rows = [row for row in pq.read_table(table).to_pylist() if row["gene_id"] == f"g{number}"]
        rows = [row for row in rows if row["z"] is not None]
        snps, z = X[:, [row["position"] - 1 for row in rows]], np.array([row["z"] for row in rows])
        products = z / np.sqrt(z**2 + N_SAMPLES - 2) * np.linalg.norm(snps, axis=0)
        found.append(np.corrcoef(np.linalg.lstsq(snps.T, products, rcond=1e-6)[0], truth)[0, 1])
    return np.array(found)


def test_only_the_private_folder_gives_back_the_values(small):
    folder = small[0]
    assert rebuilt(small, folder / "fit.private/windows.parquet").min() > 0.999
    assert {path.name for path in folder.glob("fit/[!.]*")} == {"genes.tsv", "genes.tsv.json", "snps.parquet"}
    assert rebuilt(small, folder / "fit/snps.parquet").max() < 0.9


def test_no_statistic_singles_a_person_out(tmp_path):
    """The first ten SNPs are copies of the causal one, each but for one person."""
    rng = np.random.default_rng(1)
    X = rng.binomial(2, 0.3, (N_SAMPLES, N_SNPS)).astype(float)
    X[:, :10] = X[:, [10]]
    X[range(10), range(10)] = X[:10, 10] != 1
    values = np.array([1.2 * X[:, 10], 0 * X[:, 10]]) + rng.normal(size=(2, N_SAMPLES))
    places, samples = [("1", at + 1) for at in range(N_SNPS)], [f"s{i:03}" for i in range(N_SAMPLES)]
    genes = [(name, "1", 5, 6, "+") for name in ("mapped", "null")]
    files = Cohort(X, places, genes, values, np.empty((N_SAMPLES, 0)), samples).write(tmp_path)
    succeed("finemap", *as_arguments(files), "--cv-max-p", 1, "--threads", 1, "--out", tmp_path / "fit")

    def leverage(rows):
        snps = (X - X.mean(axis=0))[:, [row["position"] - 1 for row in rows]]
        return np.diag(snps @ np.linalg.pinv(snps)).max()

    listed = pq.read_table(tmp_path / "fit/snps.parquet").to_pylist()
    in_a_set = [row for row in listed if row["credible_set"]]
    assert leverage(in_a_set) > 0.95
    assert sum(row["pip"] for row in in_a_set) >= 0.95
    assert max(in_a_set, key=lambda row: row["pip"])["z"] > 4
    for gene in ("mapped", "null"):
        assert (
            0.2 < leverage([row for row in listed if row["gene_id"] == gene and row["z"] is not None]) <= 0.6
        )
    assert pq.read_table(tmp_path / "fit.private/windows.parquet")["z"].null_count == 0


def test_the_default_exports_have_few_weights_and_need_no_private_folder(small, tmp_path):
    folder, own = small[0], [*matching(small[0] / "g", small[0] / "g"), "--min-r2", 0, "--max-p", 1]
    shared = shutil.copytree(folder / "fit", tmp_path / "shared")
    for client in ("predictdb", "fusion"):
        models = exported(folder / "fit", client, tmp_path / client, *own)
        assert exported(shared, client, tmp_path / "again", *own) == models
        assert 0 < max(int(model["n_snps"]) for model in models) <= N_SAMPLES / 10
    assert len(query(tmp_path / "predictdb", "SELECT * FROM weights")) <= len(models) * N_SAMPLES / 10
    assert {row[-1] for row in windows_in_r(tmp_path / "fusion")} == {"NA"}
    for options in (["susie"], ["fusion", *own, "--window-statistics"]):
        request = ["--format", *options, "--allow-empty", "--out", tmp_path / "all"]
        assert "all private" in succeed("export", folder / "fit", *request).stderr
        assert "fit.private/windows.parquet is missing" in refusal("export", shared, *request)
    shutil.copytree(folder / "fit.private", tmp_path / "shared.private")
    succeed("export", shared, *request)


def test_a_stopped_run_leaves_nothing_in_the_shared_folder(tmp_path, monkeypatch):
    def stop(self, gene, result, keep=FinishedGenes.__setitem__):
        keep(self, gene, result)
        raise MemoryError

    monkeypatch.setattr(FinishedGenes, "__setitem__", stop)
    files = as_arguments(strong_cohort(["gene"]).write(tmp_path))
    refusal("finemap", *files, "--threads", 1, "--out", tmp_path / "fit")
    assert list(tmp_path.glob("fit*/*")) == [tmp_path / "fit.private/genes.tsv.checkpoint"]


def named_in(paths, names):
    def text(path):
        if path.suffix == ".parquet":
            return str(pq.read_schema(path).metadata)
        content = path.read_bytes()
        return (gzip.decompress(content) if path.suffix == ".gz" else content).decode(errors="replace")

    return [path.name for path in paths if any(name in text(path) for name in names)]


def test_no_shared_file_names_a_sample(tmp_path):
    study = planted(tmp_path, n_genes=1000, n_samples=80, r2=0.5)
    study.values += np.outer(np.resize([0.5, -0.5], 1000), np.arange(80) % 2)  # a batch
    swapped = swap(study, [3, 40])
    files, out = study.files(genes=[f"g{number}" for number in range(4)]), tmp_path / "out"
    arguments = [*as_arguments(files), *PLAIN, "--expression-pcs", 1]
    log = succeed("finemap", *arguments, "--chunk", "1/1", "--out", out / "part").stderr
    assert all(sample in log for sample in swapped)
    succeed("merge", out / "part", "--out", out / "fit")
    succeed("report", out / "fit", "--out", out / "fit/page.html")
    succeed("export", out / "fit", "--format", "plink", "--out", out / "scores")
    succeed("partition", *arguments, "--chunk", "1/1", "--out", out / "partition")
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(f"tissue,expression\na,{files['expression']}\nb,{files['expression']}\n")
    shared = as_arguments({name: path for name, path in files.items() if name != "expression"})
    succeed("compare", *shared, *PLAIN, "--tissues", sheet, "--chunk", "1/1", "--out", out / "compare")
    assert named_in(out.glob("*/*"), study.samples) == ["factors.tsv"] * 2
    assert {path.parent.name for path in out.glob("*/factors.tsv")} == {"part.private", "fit.private"}


def test_the_names_in_an_old_result_go_no_further(tmp_path):
    old = shutil.copytree(ROOT / "tests/cli/format_3", tmp_path / "old")
    for path in (old / "part1.tsv.json", old / "finemap/genes.tsv.json"):
        record = json.loads(path.read_text())
        mismatch = {"sample": "donor-A", "best_match": "donor-B", "match_is_clear": True}
        record["preparation"]["sample_check"]["mismatched"] = [mismatch]
        record["preparation"]["hardly_any_reads"] = ["donor-C", "donor-D"]
        path.write_text(json.dumps(record))
    (out := tmp_path / "out").mkdir()
    succeed("merge", old / "part1.tsv", old / "part2.parquet", "--out", out / "h2.tsv")
    succeed("report", old / "finemap", "--out", out / "page.html")
    succeed("export", old / "finemap", "--format", "plink", "--out", out)
    assert named_in(out.iterdir(), ["donor-"]) == []
    page = (out / "page.html").read_text()
    assert "Left out 1 mismatched sample" in page
    assert "reads were left out (2)" in page
