"""The workflow, run by Snakemake on this machine."""

import os
import re

import pyarrow.parquet as pq
import pytest

from hdherit.results.files import read_results
from tests.compare.studies import read_rows
from tests.support import SAMPLE_FILES, as_arguments
from tests.workflows.support import assert_equals_single_run, snakemake, succeed, write_config, write_study


def planned_jobs(folder, *arguments):
    text = succeed(snakemake(folder, "--dry-run", *arguments))
    return {rule: int(count) for rule, count in re.findall(r"^(?!all|total)(\w+) +(\d+)$", text, re.M)}


def test_lint_passes(tmp_path):
    succeed(snakemake(tmp_path, "--lint", "--config", "weights=plink"))


def test_sample_runs_without_edits(tmp_path):
    assert "the sample is analysed" in succeed(snakemake(tmp_path, "--cores", 1))
    results = tmp_path / "results"
    with_prior = SAMPLE_FILES | {"prior": results / "LCL.partition" / "prior.json"}
    assert_equals_single_run(results / "LCL.h2.tsv", as_arguments(with_prior), tmp_path)
    assert read_results(results / "LCL.h2.tsv").provenance["options"]["prior"] == "file"
    assert read_rows(results / "LCL.partition" / "shares.tsv")
    assert (results / "LCL_unadjusted.h2.tsv").read_text() != (results / "LCL.h2.tsv").read_text()
    assert "LCL_unadjusted.h2.tsv" in (results / "LCL_unadjusted.h2.html").read_text()
    assert "Chunk 2 of 2" in (results / "logs/LCL/scan_2-of-2.log").read_text()
    (pair,) = read_rows(results / "compare/pairs.tsv")
    assert (pair["tissue_b"], pair["n_genes"], pair["status"]) == ("LCL unadjusted", "65", "ok")
    assert float(pair["rg_low"]) < 1 < float(pair["rg_high"])


def test_awkward_names_stay_text_and_changes_rerun(tmp_path):
    study = write_study(tmp_path)
    config = write_config(tmp_path, study, out="my results", format="parquet")
    merged = "my results/Brain_s_touch_expanded.h2.parquet"
    succeed(snakemake(tmp_path, merged, "--cores", 1, *config))
    assert_equals_single_run(tmp_path / merged, as_arguments(study), tmp_path)
    assert not list(tmp_path.rglob("expanded"))

    assert planned_jobs(tmp_path, *config, "--config", "threads=3") == {"report": 1}
    os.utime(study["covariates"], (0, 0))
    assert planned_jobs(tmp_path, *config) == {"scan": 2, "merge": 1, "report": 1}


def test_weights_and_gene_sets_under_awkward_names(tmp_path):
    study = write_study(tmp_path)
    sets = study["expression"].with_name("sets.gmt")
    sets.write_text("MKL1\t\tENSG00000196588\n")
    config = write_config(tmp_path, study, out="my results", chunks=1, weights="predictdb", groups=str(sets))
    with sets.with_name("tissues.tsv").open("a") as sheet:
        sheet.write("Liver\texpression.bed\tcovariates.tsv\n")
    targets = ["my results/Liver.predictdb", "my results/compare/set_pairs.tsv"]
    succeed(snakemake(tmp_path, *targets, "--cores", 1, *config))
    assert read_rows(tmp_path / targets[0] / "models.tsv")
    assert [(row["set"], row["n_genes"]) for row in read_rows(tmp_path / targets[1])] == [("MKL1", "1")]
    assert not list(tmp_path.rglob("expanded"))


def test_associations_go_on_to_a_run_from_summary_statistics(tmp_path):
    study = write_study(tmp_path)
    config = write_config(tmp_path, study, out="my results", associations=True, normalize="rank")
    first = tmp_path / "my results" / "Brain_s_touch_expanded.h2.tsv"
    succeed(snakemake(tmp_path, first.relative_to(tmp_path), "--cores", 1, *config))
    genes, associations = read_results(first).table, f"{first}.associations.parquet"
    assert pq.read_metadata(associations).num_rows == sum(genes["n_snps"].to_pylist())

    annotation = tmp_path / "genes.tsv"
    rows = zip(
        *(genes[name].to_pylist() for name in ("gene_id", "chrom", "gene_start", "gene_end")), strict=True
    )
    annotation.write_text(
        "gene_id chrom start end\n" + "".join(f"{' '.join(map(str, row))}\n" for row in rows)
    )
    shared = {"annotation": str(annotation), "covariates": str(study["covariates"]), "ld": "in-sample"}
    config = write_config(tmp_path, study, chunks=1, prior="auto", **shared)
    study["expression"].with_name("tissues.tsv").write_text(f"tissue\tsumstats\nLiver\t{associations}\n")
    succeed(snakemake(tmp_path, "--cores", 1, *config))
    again = read_results(tmp_path / "results" / "Liver.h2.tsv").table
    assert again["r2_mle"].to_pylist() == pytest.approx(genes["r2_mle"].to_pylist(), abs=1e-5)
