"""The commands on summary statistics and regions, and on their results."""

import csv
import io
import shutil

import numpy as np
import pyarrow.parquet
import pytest

import hdherit
from hdherit.api.keywords import Request
from hdherit.api.scans import prepare
from hdherit.results.files import read_results
from hdherit.results.report.methods import methods_paragraph
from tests.sumstats.studies import (
    Study,
    alleles,
    genotypes,
    position,
    regress,
    scan,
    trait,
    write_genotypes,
    write_table,
)
from tests.support import as_arguments, refusal, succeed


def sets_in(folder):
    sets = {}
    for row in pyarrow.parquet.read_table(folder / "snps.parquet").to_pylist():
        if row["credible_set"]:
            sets.setdefault((row["gene_id"], row["credible_set"]), set()).add(row["snp"])
    return sets


def weights_in(folder):
    rows = pyarrow.parquet.read_table(folder / "snps.parquet").to_pylist()
    weights = np.zeros(300)
    for row in (row for row in rows if row["gene_id"] == "G1"):
        weights[int(row["snp"][2:])] = row["twas_weight"]
    return weights


def test_associations_fed_back_give_the_samples_estimates_sets_and_weights(study, tmp_path):
    tests = tmp_path / "tests.parquet"
    succeed("finemap", *as_arguments(study.of_samples(associations=tests, cv_max_p=0, out=tmp_path / "a")))
    succeed("finemap", *as_arguments(study.own(sumstats=tests, out=tmp_path / "b")))
    first, second = (read_results(tmp_path / name).table["r2_mle"].to_pylist() for name in "ab")
    assert second == pytest.approx(first, abs=1e-6)
    assert sets_in(tmp_path / "a") == sets_in(tmp_path / "b") != {}
    assert weights_in(tmp_path / "b") == pytest.approx(weights_in(tmp_path / "a"), abs=1e-3)

    succeed("finemap", *as_arguments(study.inputs(sumstats=tests, out=tmp_path / "c")))
    assert sorted(len({"rs50", "rs200"} & each) for each in sets_in(tmp_path / "c").values()) == [1, 1]
    ours, theirs = (study.X @ weights_in(tmp_path / name) for name in "ca")
    assert np.polyfit(theirs, ours, 1)[0] == pytest.approx(1, abs=0.15)


def test_chunks_merge_to_the_whole_and_every_reader_takes_it(study, tmp_path):
    succeed("finemap", *as_arguments(study.inputs(out=tmp_path / "whole", threads=2)))
    for number in (1, 2):
        succeed("finemap", *as_arguments(study.inputs(out=tmp_path / f"part{number}", chunk=f"{number}/2")))
    succeed("merge", tmp_path / "part1", tmp_path / "part2", "--out", tmp_path / "merged")
    assert (tmp_path / "merged" / "genes.tsv").read_text() == (tmp_path / "whole" / "genes.tsv").read_text()
    assert "Mean r² over 2 genes" in succeed("summary", tmp_path / "merged").stdout
    succeed("report", tmp_path / "merged", "--out", tmp_path / "report.html")
    methods = methods_paragraph(read_results(tmp_path / "merged"))
    assert "reference panel of 200 people" in methods
    assert not any(word in methods for word in ("cross-validation", "maximum likelihood", "rank-normalized"))
    succeed("export", tmp_path / "merged", "--format", "plink", "--out", tmp_path / "models")
    assert [
        line.split()[0] for line in (tmp_path / "models" / "models.tsv").read_text().splitlines()[1:]
    ] == ["G1"]

    changed = write_table(tmp_path / "other.tsv", [study.rows[0] | {"beta": 0.5}, *study.rows[1:]])
    shutil.rmtree(tmp_path / "part2")
    succeed("finemap", *as_arguments(study.inputs(sumstats=changed, out=tmp_path / "part2", chunk="2/2")))
    assert "--sumstats" in refusal(
        "merge", tmp_path / "part1", tmp_path / "part2", "--out", tmp_path / "mixed"
    )


def test_a_gene_that_the_panel_does_not_fit_is_withheld_and_the_summary_says_so(study, tmp_path):
    signs = np.random.default_rng(0).choice([-1, 1], 300)
    scrambled = [row | {"beta": row["beta"] * sign} for row, sign in zip(study.rows, signs, strict=False)]
    path = write_table(tmp_path / "a.tsv", scrambled + study.rows[300:])
    succeed("run", *as_arguments(study.inputs(sumstats=path, out=tmp_path / "h2.tsv")))
    first, second = read_results(tmp_path / "h2.tsv").table.to_pylist()
    assert (first["status"], first["r2_realized"], second["status"]) == ("ld_mismatch", None, "ok")
    assert first["ld_mismatch"] > 3 > second["ld_mismatch"]
    assert "does not fit the statistics in 1 of" in succeed("summary", tmp_path / "h2.tsv").stdout


def test_the_catalogues_real_file_finds_the_set_of_the_samples(test_data, tmp_path):
    data = test_data / "data" / "ctla4"
    gene = {"gene_id": "ENSG00000163599", "chrom": 2, "start": 203867771, "end": 203867771}
    genotypes = "--vcf", data / "dosages.vcf.gz", "--threads", 1
    statistics = (
        "--sumstats",
        data / "sumstats.tsv.gz",
        "--annotation",
        write_table(tmp_path / "gene.tsv", [gene]),
    )
    succeed("finemap", *genotypes, *statistics, "--out", tmp_path / "a")
    succeed(
        "finemap",
        *genotypes,
        "--expression",
        data / "expression.bed",
        "--cv-max-p",
        0,
        "--out",
        tmp_path / "b",
    )
    first, second = sets_in(tmp_path / "a")[gene["gene_id"], 1], sets_in(tmp_path / "b")["CTLA4", 1]
    assert len(first & second) > len(second) / 2
    # The Catalogue fits six genotype and six expression components.
    assert read_results(tmp_path / "a").provenance["options"]["study_covariates"] == 12


def write_regions(path, snps_each, n_snps, step=None):
    starts = range(0, n_snps, step or snps_each)
    path.write_text("".join(f"chr7\t{position(at) - 1}\t{position(at + snps_each - 1)}\n" for at in starts))
    return path


@pytest.mark.parametrize("source", ["samples", "reference"])
def test_the_total_over_regions_is_unbiased_and_its_interval_covers(tmp_path, source):
    rng, n, p = np.random.default_rng(0), 600, 600
    X, shares = genotypes(rng, n, p), np.repeat([0.0, 0.2], 30)
    traits = {f"T{at}": trait(rng, X, share, rng.choice(p, 30)) for at, share in enumerate(shares)}
    inputs = {"regions": write_regions(tmp_path / "r.bed", 200, p), "threads": 1, "out": tmp_path / "h2.tsv"}
    if source == "samples":
        rows = [{"IID": f"S{at}"} | {name: y[at] for name, y in traits.items()} for at in range(n)]
        inputs |= {
            "bfile": write_genotypes(tmp_path / "g", X),
            "expression": write_table(tmp_path / "y.tsv", rows),
        }
    else:
        rows = [
            {"gene": name, "variant": "7:{0}:{2}:{1}".format(position(snp), *alleles(snp)), "z": z}
            for name, y in traits.items()
            for snp, z in enumerate(np.divide(*regress(X, y)[:2]))
        ]
        inputs |= {
            "bfile": write_genotypes(tmp_path / "g", genotypes(rng, 200, p)),
            "n": n,
            "trait": "quantitative",
        }
        inputs |= {"sumstats": write_table(tmp_path / "z.tsv", rows)}
    succeed("run", *as_arguments(inputs))
    printed = csv.DictReader(
        io.StringIO(succeed("summary", tmp_path / "h2.tsv", "--tsv").stdout), delimiter="\t"
    )
    totals, errors = np.array([(float(row["r2_total"]), float(row["r2_total_se"])) for row in printed]).T
    assert np.abs((totals - shares).reshape(2, -1).mean(axis=1)).max() < 0.025
    assert 0.7 < np.std((totals - shares) / errors) < 1.25


def test_regions_that_overlap_or_share_their_ld_have_no_total(study, tmp_path):
    for regions, reason in (((100, 300, 50), "overlap"), ((6, 300), "count an effect")):
        inputs = study.of_samples(annotation=None, regions=write_regions(tmp_path / "r.bed", *regions))
        succeed("run", *as_arguments(inputs | {"out": tmp_path / "h2.tsv"}))
        assert reason in succeed("summary", tmp_path / "h2.tsv").stdout


def test_a_region_is_a_window_without_flanks(study, tmp_path):
    (tmp_path / "r.bed").write_text(f"7\t{position(30) - 1}\t{position(270)}\tmiddle\n")
    window = scan(study.of_samples(window=120_000))[0]
    for inputs in (study.of_samples, study.own):
        region = scan(inputs(annotation=None, regions=tmp_path / "r.bed", chr=7))[0]
        assert (region["gene_id"], region["gene_name"], region["n_snps"]) == ("G1:middle", "G1", 241)
        assert region["r2_mle"] == pytest.approx(window["r2_mle"], abs=1e-6)


def test_own_ld_from_gram_matrices_takes_a_list_of_genes_and_counts_those_matrices(tmp_path, monkeypatch):
    monkeypatch.setattr("hdherit.pipeline.fitting.STREAMED_ABOVE", 0)
    study = Study.write(tmp_path)
    assert hdherit.scan(**study.own(genes=["G2"]))["status"].to_pylist() == ["ok"]
    of_statistics, of_samples = (
        prepare(Request.of(inputs)).work.worker_bytes() for inputs in (study.own(), study.of_samples())
    )
    assert of_statistics >= of_samples
