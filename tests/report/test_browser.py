"""The page as a whole, in headless Chromium."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from hdherit.model.status import Status
from hdherit.results.files import write_table
from hdherit.results.mean import mean_r2
from hdherit.results.report.charts import CONTROL_MARK
from hdherit.results.report.gene_data import MEANINGS
from hdherit.results.summary import CONTROL_NOTICE
from tests import support
from tests.core.cohorts import random_cohort
from tests.report.browser import written
from tests.report.tables import gene, saved, table_of, whole_genome

SCRIPT = "<script>alert(1)</script>"
MARKUP = "</script><!--<img src=x onerror=alert(2)>&amp;$title"
FIGURES = ["genome", "forest", "distribution", "lengths", "qq"]


def test_the_report_of_a_real_run_is_whole_and_loads_nothing(visit, tmp_path):
    files = support.as_arguments(support.SAMPLE_FILES)
    options = ["--window", "100kb", "--also", "eigenprism", "--threads", 1]
    support.succeed("run", *files, *options, "--out", tmp_path / "h2.tsv")
    page = visit(written(tmp_path / "h2.tsv"))
    assert page.each("#methods td:first-child") == ["Realized", "MLE-FE", "MLE-RE", "MM", "EigenPrism"]
    assert page.each("figure img", "node.naturalWidth > 0") == [True] * 5
    assert "options › window100000" in page.each("#provenance tr")
    for words in ("65 genes, in 358 samples", "53 supplied covariates", "100 kb on each side of"):
        assert words in page.find("#paragraph").text
    assert page.each(".notice") == []
    assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []


def test_format_1_opens_with_its_own_meanings(visit, tmp_path):
    page = visit(written(shutil.copytree(support.ROOT / "tests/cli/format_1", tmp_path / "old") / "h2.tsv"))
    assert len(page.genes()) == 6
    assert "gene_name" not in page.each("#gene-table th")
    assert "exact variance-component test" in page.find("#meanings").text
    assert "tested with an exact variance-component test" in page.find("#paragraph").text
    assert len(page.search("22:1-60Mb")) == 5


def test_the_headline_is_the_unbiased_mean_of_the_ok_genes(show):
    rows = [
        gene(f"g{n}", 0.3, chrom=str(n), r2_for_mean=r2) for n, r2 in enumerate([-0.1, 0, 0.1, 0.2, 0.3], 1)
    ]
    tied = gene(
        "tied", status="mostly_tied", r2_realized=0.99, r2_mle=0.99, r2_for_mean=0.99, lead_snps="rs1"
    )
    page = show([*rows, tied])
    mean = mean_r2(table_of(rows), level=0.9).r2
    assert mean.value == pytest.approx(0.1)
    assert page.each("#headline li") == [
        f"{mean.value:.3f} mean r² over genes; SE {mean.se:.3f}, 90% interval {mean.interval}",
        "5 of 6 genes are ok",
        "5 significant at FDR 5%",
        "0 with a lead SNP",
    ]
    assert "tied" not in page.image("forest").itertext()


def test_untested_genes_come_last_and_their_status_is_explained(show):
    page = show([gene("tied", status="mostly_tied", r2_realized=1.0), gene("weak", 0.1), gene("strong", 0.5)])
    assert page.genes() == ["strong", "weak", "tied"]
    assert page.find("#untested").text.startswith("mostly_tied: Over 80% of the samples share one value")
    assert "share one value" in page.find("#statuses").text
    assert set(MEANINGS) == set(Status)


def test_a_finemap_folder_shows_each_genes_credible_sets(visit, tmp_path):
    folder = shutil.copytree(support.ROOT / "tests/cli/format_2/finemap", tmp_path / "mapped")
    snps = [row for row in pq.read_table(folder / "snps.parquet").to_pylist() if row["credible_set"]]
    last = min(snps, key=lambda row: row["pip"])
    members = [row for row in snps if all(row[key] == last[key] for key in ("gene_id", "credible_set"))]
    page = visit(written(folder))
    assert len(page.each("#gene-table summary")) == len(
        {(row["gene_id"], row["credible_set"]) for row in snps}
    )
    assert last["gene_id"] in page.search(last["snp"])
    page.search(last["gene_id"])
    summary = page.find(f"#gene-table details:nth-child({last['credible_set']}) summary")
    assert summary.text.endswith(f"PIP {max(row['pip'] for row in members):.3f} · {len(members)} SNPs")
    summary.click()
    page.wait_for(lambda: page.each("#gene-table details div"))
    assert sorted(page.each("#gene-table details div")) == sorted(
        f"{row['snp']} at {row['position']:,} · PIP {row['pip']:.3f}" for row in members
    )

    write_table(pq.read_table(folder / "snps.parquet").slice(1), {}, folder / "snps.parquet")
    assert "of another run" in support.refusal("report", folder, "--out", tmp_path / "mixed.html")


def test_the_methods_count_only_fitted_covariates_and_do_not_call_a_position_a_gene(visit, tmp_path):
    cohort = random_cohort(0, n_covariates=3)
    points = [(name, chrom, start, start, strand) for name, chrom, start, _, strand in cohort.genes]
    covariates = np.column_stack([cohort.covariates, cohort.covariates.sum(axis=1)])
    files = replace(cohort, genes=points, covariates=covariates).write(tmp_path)
    support.succeed(
        "run", *support.as_arguments(files), "--window", 100, "--threads", 1, "--out", tmp_path / "h2.tsv"
    )
    paragraph = visit(written(tmp_path / "h2.tsv")).find("#paragraph").text
    assert "100 bp on each side of the one position given for each gene" in paragraph
    assert "adjusted for 3 supplied covariates (1 more being redundant)" in paragraph


def test_a_filtered_table_says_so_above_the_headline(visit, tmp_path):
    rows = [gene("a", 0.5), gene("b", 0.4), gene("c", 0.01)]
    path = saved(rows, tmp_path / "h2.tsv", provenance={"statuses": {"ok": 3}})
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    page = visit(written(path))
    assert "it has 2 genes, and the run wrote 3" in page.find(".notice").text
    assert page.box(".notice")["bottom"] < page.box("#headline")["top"] < 800


def test_a_control_is_marked_on_the_page_its_figures_and_its_download(visit, tmp_path):
    options = ["--negative-control", "--window", "20kb", "--threads", 1]
    support.succeed(
        "run", *support.as_arguments(support.SAMPLE_FILES), *options, "--out", tmp_path / "h2.tsv"
    )
    page = visit(written(tmp_path / "h2.tsv"))
    for text in (
        page.driver.title,
        page.find("h1").text,
        page.find(".notice").text,
        page.find("#paragraph").text,
    ):
        assert "negative control" in text.lower()
    assert [CONTROL_MARK in page.image(name).itertext() for name in FIGURES] == [True] * 5
    download = page.download("#download", "h2.negative-control.genes.csv")
    assert CONTROL_NOTICE in support.succeed("summary", download).stdout


def test_text_from_the_users_files_stays_text(show):
    rows = [gene(SCRIPT, 0.6, chrom="<b>", lead_snps=MARKUP), gene(MARKUP, 0.5), gene("=SUM(A1)\x07", 0.4)]
    page = show([*rows, gene("odd", status=SCRIPT)], provenance={MARKUP: {"expression": SCRIPT}})
    assert page.genes() == [SCRIPT, MARKUP, "=SUM(A1)\x07", "odd"]
    assert page.each("#provenance td") == [f"{MARKUP} › expression", SCRIPT]
    assert SCRIPT in page.each("#statuses td")
    assert (len(page.each("script")), page.each("img", "node.naturalWidth > 0")) == (2, [True] * 5)
    assert SCRIPT in page.image("forest").itertext()
    assert page.search("alert(1)") == [SCRIPT, "odd"]
    page.search("<hr>")
    assert page.find("#not-found").text == "Not found: <hr>"


def test_twenty_thousand_genes_are_shown_a_page_at_a_time(show, tmp_path):
    rows = whole_genome(20_000)
    ranked = [row["gene_id"] for row in sorted(rows, key=lambda row: -row["r2_realized"])]
    page = show(rows)
    assert page.genes() == ranked[:25]
    page.find("#next").click()
    assert (page.genes(), page.find("#count").text) == (ranked[25:50], "26–50 of 20,000")
    assert page.search("G19999") == ["G19999"]
    assert not page.find("#next").is_enabled()
    assert len(page.each("*", "0")) < 1000
    assert (tmp_path / "report.html").stat().st_size < 8e6


@pytest.mark.parametrize(
    ("rows", "figures"),
    [([], 0), ([gene("a", status="no_variants")], 0), ([gene("in a chunk", 0.0, q_value=None)], 5)],
    ids=["no rows", "no estimates", "no q-values"],
)
def test_tables_with_little_in_them(show, rows, figures):
    page = show(rows, provenance={})
    assert page.genes() == [row["gene_id"] for row in rows]
    assert len(page.each("figure")) == figures
    assert "NA no q-values in this file" in page.each("#headline li")
    assert not page.find("#only-significant").is_enabled()


def test_a_gene_of_the_hapmap_data_is_found_and_shown_by_name(visit, test_data, tmp_path):
    folder = test_data / "data" / "hapmap3_chr1"
    (tmp_path / "genes.txt").write_text("NOC2L\nISG15\n")
    files = {
        "bfile": "genotypes",
        "expression": "expression.tsv.gz",
        "annotation": "genes.tsv",
        "keep": "CHB.keep",
    }
    arguments = support.as_arguments({option: folder / name for option, name in files.items()})
    support.succeed(
        "run", *arguments, "--genes", tmp_path / "genes.txt", "--threads", 1, "--out", tmp_path / "h2.tsv"
    )
    page = visit(written(tmp_path / "h2.tsv"))
    assert {row["gene_name"] for row in page.rows()} == {"NOC2L", "ISG15"}
    page.search("noc2l")
    assert [row["gene_name"] for row in page.rows()] == ["NOC2L"]
    assert "NOC2L" in page.image("forest").itertext()


def test_estimates_that_a_table_lacks_are_not_shown(show):
    """As in results from summary statistics."""
    rows = [gene(name, 0.3) for name in "ab"]
    page = show(
        [
            {key: value for key, value in row.items() if not re.search("mle|_(fe|re|mm)(_|$)", key)}
            for row in rows
        ]
    )
    assert page.each("#methods td:first-child") == ["Realized"]
    assert "r2_mle" not in page.each("#gene-table th")
    assert "MLE-RE" not in page.image("forest").itertext()
