"""`hdherit partition` and `--prior` on the sample."""

import csv
import json
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest

import hdherit
from hdherit.analyses.partition import result
from hdherit.analyses.partition.output import FILES
from hdherit.analyses.partition.parts import read_parts
from hdherit.analyses.partition.pooling import Pool
from hdherit.results.files import read_results
from hdherit.results.report.methods import methods_paragraph
from hdherit.results.rows import numbers
from tests.support import SAMPLE_FILES, as_arguments, refusal, succeed

STUDY = [*as_arguments(SAMPLE_FILES), "--window", "200kb", "--threads", "1"]


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("partition")
    states = ["<b>$a$", "b", "most", "most", "most"]
    lines = [
        f"chr22\t{at}\t{at + 3000}\t{states[i % 5]}"
        for i, at in enumerate(range(39_000_000, 45_000_000, 3000))
    ]
    (folder / "states.bed").write_text("\n".join([*lines, "chr22\t0\t9\tnowhere"]))
    (folder / "again.bed").write_text("\n".join(line[:-2] for line in lines if line.endswith("\tb")))
    arguments = [*STUDY, "--snp-sets", folder / "states.bed", "--snp-sets", folder / "again.bed"]
    succeed("partition", *arguments, "--out", folder / "out")
    return SimpleNamespace(arguments=arguments, out=folder / "out", prior=folder / "out" / "prior.json")


def test_shares_add_up_and_odd_sets_get_a_status(whole):
    rows = table(whole.out / "shares.tsv")
    assert all((whole.out / name).stat().st_size for name in FILES)
    for kind in ("distance", "frequency"):
        for column in ("snp_share", "r2_share"):
            assert sum(float(row[column]) for row in rows if row["kind"] == kind) == pytest.approx(
                1, abs=1e-5
            )
    sets = {row["name"]: row for row in rows if row["kind"] == "set"}
    statuses = {"<b>$a$": "ok", "b": "ok", "most": "baseline", "nowhere": "empty", "again": "repeated"}
    assert {name: row["status"] for name, row in sets.items()} == statuses
    assert (sets["again"]["r2_share"], sets["again"]["enrichment"]) == (sets["b"]["r2_share"], "NA")
    assert "<b>$a$" not in (whole.out / "partition.html").read_text()


def test_chunks_pool_to_the_same_result_and_must_all_be_there(whole, tmp_path):
    succeed("partition", *whole.arguments, "--chunk", "2/2", "--out", tmp_path)
    assert "Missing 1 of the 2 chunks" in refusal("partition", "--pool", tmp_path, "--out", tmp_path)
    succeed("partition", *whole.arguments[:-2], "--chunk", "1/2", "--out", tmp_path)
    assert "differ in: --snp-sets" in refusal("partition", "--pool", tmp_path, "--out", tmp_path)
    succeed("partition", *whole.arguments, "--chunk", "1/2", "--out", tmp_path)
    succeed("partition", "--pool", tmp_path, "--out", tmp_path)
    for found, expected in zip(table(tmp_path / "shares.tsv"), table(whole.out / "shares.tsv"), strict=True):
        for column in ("r2_share", "r2_share_se"):
            assert float(found[column]) == pytest.approx(float(expected[column]), abs=1e-4)
    assert (
        json.loads((tmp_path / "prior.json").read_text())["sets"]
        == json.loads(whole.prior.read_text())["sets"]
    )
    part = tmp_path / "part-2-of-2.parquet"
    part.write_bytes(part.read_bytes()[:-100])
    assert "cut off" in refusal("partition", "--pool", tmp_path, "--out", tmp_path)


def test_too_few_genes_give_a_status_and_the_default_prior(tmp_path):
    plain = hdherit.scan(**SAMPLE_FILES, window="200kb", threads=1)
    (tmp_path / "genes").write_text("\n".join(genes := plain["gene_id"].to_pylist()[:8]))
    done = succeed("partition", *STUDY, "--genes", tmp_path / "genes", "--out", tmp_path)
    assert "There are no estimates" in done.stderr
    assert {(row["status"], row["r2_share"]) for row in table(tmp_path / "shares.tsv")} == {
        ("too_few_genes", "NA")
    }
    found = hdherit.scan(
        **SAMPLE_FILES, window="200kb", genes=genes, prior=tmp_path / "prior.json", threads=1
    )
    assert numbers(found, "p_value") == pytest.approx(numbers(plain, "p_value")[:8])
    out = tmp_path / "h2.tsv"
    succeed("run", *STUDY, "--genes", tmp_path / "genes", "--prior", tmp_path / "prior.json", "--out", out)
    methods = methods_paragraph(read_results(out))
    assert "learned" not in methods
    assert "distance to the gene" in methods


def test_mistakes_are_named(whole, tmp_path):
    (tmp_path / "other.bed").write_text("chr1\t0\t900\n")
    out = "--out", tmp_path / "out"
    assert "other chromosomes" in refusal("partition", *STUDY, "--snp-sets", tmp_path / "other.bed", *out)
    assert "Pruning" in refusal("partition", *STUDY, "--prune", "0.5", *out)
    run = "run", *STUDY, "--out", tmp_path / "h2.tsv", "--prior"
    assert "not a whole prior.json" in refusal(*run, whole.out / "shares.tsv.json")
    prior = json.loads(whole.prior.read_text())
    prior["landmarks"] = {gene: at + 400_000 for gene, at in prior["landmarks"].items()}
    (tmp_path / "moved.json").write_text(json.dumps(prior))
    assert "another genome build" in refusal(*run, tmp_path / "moved.json")


def test_the_prior_moves_the_weighted_columns_alone(whole):
    def both(**options):
        options |= {"window": "200kb", "threads": 1}
        return (hdherit.scan(**SAMPLE_FILES, prior=p, **options) for p in (None, whole.prior))

    # The prior has a say in the lead SNPs, and so in the fitted scale.
    plain, found = both()
    assert found["p_polygenic"].equals(plain["p_polygenic"])
    assert numbers(found, "r2_mle") == pytest.approx(numbers(plain, "r2_mle"), abs=0.01)
    plain, found = both(normalize="rank")
    for name in ("r2_mle", "se_re", "r2_mm", "lrt", "p_polygenic"):
        assert found[name].equals(plain[name])
    moved = numbers(found, "r2_for_mean") - numbers(plain, "r2_for_mean")
    has_lead = np.array(found["lead_snps"].is_valid()) | np.array(plain["lead_snps"].is_valid())
    assert not moved[~has_lead].any()
    assert 0 < np.abs(moved).max() < 0.02
    assert not found["p_value"].equals(plain["p_value"])
    assert numbers(found, "ci_realized_length").mean() < 0.98 * numbers(plain, "ci_realized_length").mean()
    assert "prior" in json.loads(found.schema.metadata[b"hdherit"])["digests"]


def test_a_folds_prior_is_learned_from_all_the_other_blocks(tmp_path, monkeypatch):
    learned_from, learn = [], Pool.prior

    def recording(pool, blocks=None):
        learned_from.append(blocks)
        return learn(pool) if blocks is None else learn(pool, blocks)

    monkeypatch.setattr(Pool, "prior", recording)
    hdherit.partition(**SAMPLE_FILES, window="50kb", threads=1)
    left_out = ~np.array([each for each in learned_from if each is not None])
    assert len(left_out) > 2
    assert (left_out.sum(axis=0) == 1).all()
    assert (np.diff(left_out.argmax(axis=0)) >= 0).all()


def test_each_gene_takes_the_fit_without_its_own_stretch(whole, tmp_path):
    """One fold's fit is made to favour one set. Its genes, and no others, then find their effects there."""
    prior = json.loads(whole.prior.read_text())
    (_, _), (start, fold), (stop, _), *_ = prior["folds"]["22"]
    assert len({tuple(row) for row in prior["coefficients"]}) == len(prior["folds"]["22"]) + 1
    prior["coefficients"][fold][-4] += 9
    (tmp_path / "prior.json").write_text(json.dumps(prior))
    for name, path in (("a", whole.prior), ("b", tmp_path / "prior.json")):
        succeed("finemap", *STUDY, "--prior", path, "--cv-max-p", 0, "--out", tmp_path / name)
    a, b = (read_results(tmp_path / name).table for name in "ab")
    own = (start <= numbers(a, "gene_start")) & (numbers(a, "gene_start") < stop)
    assert ((numbers(a, "p_value") != numbers(b, "p_value")) == own).all()

    def share_in_the_set(name):
        snps = pq.read_table(tmp_path / name / "snps.parquet")
        pip = numbers(snps, "pip") * np.isin(
            snps["gene_id"].to_pylist(), a["gene_id"].filter(own).to_pylist()
        )
        return pip @ ((numbers(snps, "position") - 39_000_001) // 3000 % 5 == 1) / pip.sum()

    assert share_in_the_set("b") > share_in_the_set("a") + 0.2


def test_effects_and_calibrate_take_the_prior(whole, tmp_path):
    study = [*as_arguments(SAMPLE_FILES), "--window", "30kb", "--threads", "1"]
    for name, given in (("a", ()), ("b", ("--prior", whole.prior))):
        succeed("effects", *study, *given, "--gene", "ENSG00000100395.10", "--out", tmp_path / f"{name}.tsv")
        small = "--r2", "0.2", "--causal", "1", "--draws", 4, "--windows", 2
        succeed("calibrate", *study, *given, *small, "--out", tmp_path / name)
    assert [row["pip"] for row in table(tmp_path / "a.tsv")] != [
        row["pip"] for row in table(tmp_path / "b.tsv")
    ]
    assert table(tmp_path / "a" / "calibration.tsv") != table(tmp_path / "b" / "calibration.tsv")
    assert "--prior" in refusal(
        "effects", *study, *given, "--gene", "x", "--binary", "--out", tmp_path / "c.tsv"
    )


@pytest.mark.parametrize("ld", ["in-sample", "reference"])
def test_summary_statistics_give_what_samples_do(whole, tmp_path, ld, monkeypatch):
    monkeypatch.setattr("hdherit.analyses.partition.result._FEWEST_WITH_REFERENCE", 20)
    succeed("example", demo := tmp_path / "demo")
    files = {"sumstats": demo / "sumstats.parquet", "annotation": demo / "annotation.tsv"}
    files |= {name: SAMPLE_FILES[name] for name in ("bfile", "covariates")[: 1 + (ld == "in-sample")]}
    succeed("partition", *as_arguments(files), "--ld", ld, *STUDY[-4:], "--out", tmp_path)
    (found,), (expected,) = table(tmp_path / "mean.tsv"), table(whole.out / "mean.tsv")
    assert float(found["r2_mean"]) == pytest.approx(float(expected["r2_mean"]), abs=0.03)
    assert float(table(tmp_path / "shares.tsv")[0]["enrichment_low"]) > 3


def test_streamed_windows_give_the_same_shares(tmp_path, monkeypatch):
    study = [*as_arguments(SAMPLE_FILES), "--window", "30kb", "--threads", "1"]
    succeed("partition", *study, "--out", tmp_path / "held")
    monkeypatch.setattr("hdherit.pipeline.fitting.STREAMED_ABOVE", 0)
    succeed("partition", *study, "--out", tmp_path / "streamed")
    held, streamed = (
        [float(row["r2_share"]) for row in table(tmp_path / name / "shares.tsv")]
        for name in ("held", "streamed")
    )
    assert streamed == pytest.approx(held, abs=1e-3)


def test_a_reference_gets_the_errors_of_fitting_again(tmp_path, monkeypatch):
    succeed("partition", *STUDY, "--chunk", "1/1", "--out", tmp_path)
    parts = read_parts([tmp_path / "part-1-of-1.parquet"])
    usual = result.pool_parts(parts).rows
    parts.provenance["options"]["ld"] = "reference"
    monkeypatch.setattr(result, "_FEWEST_WITH_REFERENCE", 20)
    refitted = result.pool_parts(parts).rows

    genes, blocks = result._in_blocks(parts.table)
    without = []
    for block in range(5):
        kept = blocks != block
        pool = Pool(genes.filter(kept), blocks[kept] - (blocks[kept] > block), parts.sets)
        without.append([row.r2_share.value for row in pool.partition(0.95)[0] if row.snp_share])
    before, after = (np.array([row.r2_share.se for row in rows]) for rows in (usual, refitted))
    assert after == pytest.approx(np.maximum(before, 2 * np.std(without, axis=0)))
    assert (after > before).any()
    monkeypatch.setattr("hdherit.analyses.partition.pooling._MOST_GENES", len(genes) - 1)
    thinned = np.array([row.r2_share.se for row in result.pool_parts(parts).rows])
    assert np.median(np.abs(thinned / after - 1)[after > before]) < 0.1
    assert (thinned != after).any()
    for old, new in zip(usual, refitted, strict=True):
        for one, other in ((old.r2_share, new.r2_share), (old.enrichment, new.enrichment)):
            assert other.value == pytest.approx(one.value)
            assert other.low <= one.low + 1e-9 < one.high <= other.high + 1e-9
