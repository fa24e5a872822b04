"""A page speaks of what its table holds: regions, groups, credible sets or a chosen few genes."""

import re
from html import unescape

import pyarrow as pa
import pytest

from hdherit.results.files import Results, read_results
from hdherit.results.jackknife import Estimate
from hdherit.results.mean import MeanR2
from hdherit.results.report import charts, page
from hdherit.results.report.gene_data import sets_by_gene
from hdherit.results.report.methods import methods_paragraph
from tests.report.tables import gene, table_of
from tests.support import succeed


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subjects")
    succeed("example", folder, "--splicing")
    return folder


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(page, "page_figures", lambda results: ("", None))


def fitted(demo, command, out, *options):
    succeed(command, "--bfile", demo / "genotypes", *options, "--threads", 1, "--out", demo / out)
    return read_results(demo / out)


def words_of(results):
    html = page.report_page(results, "table").partition('id="provenance"')[0]
    return unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]+>", "", html))


def test_regions_from_statistics_are_not_genes_and_have_no_mle(demo):
    options = "--sumstats", demo / "gwas.tsv", "--regions", demo / "regions.bed"
    results = fitted(demo, "finemap", "regions", *options)
    words = words_of(results)
    for expected in ("Heritability by region", "of 3 regions are ok", "report the total", "3 tested regions"):
        assert expected in words
    assert "the same prior for every variant" in words
    assert re.findall(r"\bgenes?\b|MLE|prior on distance", words) == []
    with charts.chart_figure(3.5, 4) as figure:
        charts.draw_forest(axes := figure.subplots(), results.table)
    labels = {label.get_text() for label in axes.get_yticklabels()}
    assert labels == {"22:40.0–41.3 Mb", "22:41.3–42.7 Mb", "22:42.7–44.0 Mb"}
    assert "MLE" not in succeed("summary", demo / "regions").stdout


def test_splicing_leads_with_its_clusters(demo):
    options = "--expression", demo / "simulated_perind.counts", "--window", "5kb"
    words = words_of(fitted(demo, "run", "splicing.tsv", *options))
    groups = q_values_in(demo / "splicing.tsv.groups.tsv")
    assert f"{sum(q <= 0.05 for q in groups)} of {len(groups)} groups significant" in words
    assert "Cis-heritability of splicing" in words
    assert "of 232 phenotypes are ok" in words
    assert "5 kb on each side of the intron's cluster" in words
    assert "expression variance" not in words


def q_values_in(path):
    header, *rows = (line.split("\t") for line in path.read_text().splitlines())
    return [float(q) for row in rows if (q := row[header.index("q_value")]) != "NA"]


def test_chosen_genes_are_marked_and_their_sets_counted(demo):
    (demo / "genes.txt").write_text("ENSG00000172404.4\nENSG00000100401.15\n")
    files = "--expression", demo / "expression.bed.gz", "--covariates", demo / "covariates.tsv"
    results = fitted(demo, "finemap", "two", *files, "--window", "50kb", "--genes", demo / "genes.txt")
    words = words_of(results)
    assert "limited by --genes" in words
    assert f"{sum(results.table['n_credible_sets'].to_pylist())} credible sets, in 2 genes" in words
    assert "the check can miss swaps" in words

    options = results.provenance["options"] | {"prior": "digest"}
    learned = methods_paragraph(Results(results.table, results.provenance | {"options": options}))
    assert "with the learned prior" in learned
    assert "distance" not in learned


def test_the_page_tells_of_a_corrected_mean_as_summary_does(monkeypatch):
    results = Results(table_of([gene("A", 0.3)]), {})
    assert "plain mean" not in words_of(results)
    shifted = MeanR2(n_genes=1, n_blocks=1, r2=Estimate(), of_total=None, frequency_shift=0.02)
    monkeypatch.setattr(page, "mean_r2", lambda *_: shifted)
    assert "are rarer than the others, and so is 0.020 above the plain mean" in words_of(results)


def test_a_set_starts_with_the_lead_snp_among_its_perfect_copies():
    snps = {"snp": ["a", "b", "c"], "position": [1, 2, 3], "pip": [0.4, 0.4, 0.2]}
    snps |= {"gene_id": ["A"] * 3, "credible_set": [1] * 3}
    ((found,),) = sets_by_gene(table_of([gene("A", 0.3, lead_snps="b")]), pa.table(snps))
    assert [name for name, _, _ in found] == ["b", "a", "c"]


def test_the_methods_of_a_partition_say_how_the_values_were_prepared(demo):
    files = "--expression", demo / "expression.bed.gz", "--covariates", demo / "covariates.tsv"
    options = "--window", "5kb", "--threads", 1, "--out", demo / "partition"
    succeed("partition", "--bfile", demo / "genotypes", *files, *options)
    html = (demo / "partition" / "partition.html").read_text()
    assert all(text in html for text in ("in 358 samples", "rank-normalized", "53 supplied covariates"))
