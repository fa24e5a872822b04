"""The page in headless Chromium. Every test also fails on a message in the console."""

import base64
import os
from xml.etree import ElementTree

import pytest

from tests import support
from tests.report.tables import gene, saved, whole_genome
from tests.report.test_charts import report

webdriver = pytest.importorskip("selenium.webdriver", reason="selenium is not installed")

SCRIPT = "<script>alert(1)</script>"
MARKUP = "</script><!--<img src=x onerror=alert(2)>&amp;$title"
GENES = [
    gene("gene10", 0.3, lead_snps="rs7,rs8", p_value=2e-9),
    gene("no estimate", status="no_variants"),
    gene("gene9", 0.5, chrom="X", p_value=1e-10),
    gene("Gene2", 0.05),
]


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = support.program("chromium")
    offline = ["disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"]
    for flag in ["headless", "disable-gpu", "no-first-run", "window-size=1200,900", *offline]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium will not start as root without it
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(support.program("chromedriver"))) as driver:
        yield driver


class Page:
    def __init__(self, driver, results):
        out = results.with_name("report.html")
        done = report(results, "--out", out)
        assert done.exit_code == 0, done.output
        driver.get(out.as_uri())
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression="node.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((node) => {expression})"
        return self.driver.execute_script(script, selector)

    def genes(self):
        return self.each("#gene-table td:first-child")

    def sort_by(self, column):
        self.find(f"th[data-column={column}] button").click()
        return self.genes()

    def search(self, text):
        self.find("#search").clear()
        self.find("#search").send_keys(text)
        return self.genes()


@pytest.fixture
def show(chromium, tmp_path):
    yield lambda rows, **details: Page(chromium, saved(rows, tmp_path / "h2.parquet", **details))
    assert chromium.get_log("browser") == []


def test_the_report_of_a_real_run_is_whole_and_loads_nothing(chromium, tmp_path):
    files = support.as_arguments(support.SAMPLE_FILES)
    assert (
        support.hdherit("run", *files, "--also", "eigenprism", "--out", tmp_path / "h2.tsv").returncode == 0
    )
    page = Page(chromium, tmp_path / "h2.tsv")
    assert page.each("#methods td:first-child") == ["Realized", "MLE-FE", "MLE-RE", "MM", "EigenPrism"]
    assert page.each("figure img", "node.naturalWidth > 0") == [True] * 5
    assert "options › window1000000" in page.each("#provenance tr")
    assert page.each(".warning") == []
    assert chromium.execute_script("return performance.getEntriesByType('resource')") == []
    assert chromium.get_log("browser") == []


def test_sorting_is_by_value_and_keeps_missing_values_last(show):
    page = show(GENES)
    assert page.genes() == ["gene9", "gene10", "Gene2", "no estimate"]
    assert page.each("#gene-table tr:nth-child(2) td")[2:6] == ["0.300", "0.270", "0.370", "rs7,rs8"]
    assert page.sort_by("r2_realized") == ["Gene2", "gene10", "gene9", "no estimate"]
    assert page.sort_by("p_value") == ["gene9", "gene10", "Gene2", "no estimate"]
    assert page.sort_by("gene_id") == ["Gene2", "gene9", "gene10", "no estimate"]
    assert page.each("th[aria-sort=ascending]") == ["gene_id"]


def test_search_and_filters(show):
    page = show(GENES)
    assert page.search("GENE") == ["gene9", "gene10", "Gene2"]
    assert page.search("rs8") == ["gene10"]
    assert page.search("gene x") == ["gene9"]
    assert page.search("no_var") == ["no estimate"]
    assert (page.search(".*"), page.find("#count").text) == ([], "No genes")
    page.search("e")
    page.find("#only-significant").click()
    assert page.genes() == ["gene9", "gene10"]
    assert "se_mm" not in page.each("#gene-table th")
    page.find("#all-columns").click()
    assert "se_mm" in page.each("#gene-table th")
    assert len(page.each("#gene-table td")) == 2 * len(page.each("#gene-table th"))


def test_text_from_the_users_files_stays_text(show):
    rows = [gene(SCRIPT, 0.6, chrom="<b>", lead_snps=MARKUP), gene(MARKUP, 0.5), gene("=SUM(A1)\x07", 0.4)]
    page = show([*rows, gene("odd", status=SCRIPT)], provenance={MARKUP: {"expression": SCRIPT}})
    assert page.genes() == [SCRIPT, MARKUP, "=SUM(A1)\x07", "odd"]
    assert page.each("#provenance td") == [f"{MARKUP} › expression", SCRIPT]
    assert SCRIPT in page.each("#statuses td")
    assert (len(page.each("script")), page.each("img", "node.naturalWidth > 0")) == (2, [True] * 5)
    forest = base64.b64decode(page.each("#forest img", "node.src")[0].partition(",")[2])
    assert any(text.startswith(SCRIPT[:20]) for text in ElementTree.fromstring(forest).itertext())
    assert page.search("alert(1)") == [SCRIPT, "odd"]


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
    [([], 0), (GENES[1:2], 0), ([gene("in a chunk", 0.0, q_value=None)], 5)],
    ids=["no rows", "no estimates", "no q-values"],
)
def test_tables_with_little_in_them(show, rows, figures):
    page = show(rows, provenance={})
    assert page.genes() == [row["gene_id"] for row in rows]
    assert len(page.each("figure")) == figures
    assert "NA no q-values in this file" in page.each("#headline li")
    assert not page.find("#only-significant").is_enabled()


def test_an_edited_table_is_marked(chromium, tmp_path):
    path = saved(GENES, tmp_path / "h2.tsv")
    path.write_text(path.read_text().replace("gene9", "renamed"))
    assert "has been changed" in Page(chromium, path).find(".warning").text
    assert chromium.get_log("browser") == []
