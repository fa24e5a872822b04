"""The methods paragraph says what the run did, and nothing that it did not."""

import pytest

from hdherit.results.files import Results, read_results
from hdherit.results.report.methods import distance, methods_paragraph
from tests import support


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A real run, so that a renamed key of the provenance is noticed."""
    out = tmp_path_factory.mktemp("methods") / "h2.tsv"
    options = ["--window", "20kb", "--level", 0.9, "--threads", 1]
    support.succeed("run", *support.as_arguments(support.SAMPLE_FILES), *options, "--out", out)
    return read_results(out)


def test_a_run_is_described(run):
    paragraph = methods_paragraph(run)
    for words in (
        "in 358 samples",
        "were rank-normalized",
        "53 supplied covariates",
        "20 kb on each side of",
        "frequency of at least 1%, at least 4 carriers of that allele and at most 10% missing calls",
        "its 90% interval",
        "Cauchy rule",
        f"over the {run.table['status'].to_pylist().count('ok')} tested genes",
        "jackknife",
    ):
        assert words in paragraph


@pytest.mark.parametrize(
    ("part", "changes", "words"),
    [
        ("options", {"anchor": "tss", "window": 10**6}, "1 Mb on each side of the transcription start site"),
        ("options", {"normalize": "none"}, "not rank-normalized"),
        ("options", {"maf": 0, "least_carriers": 0, "geno": 1}, "All polymorphic variants"),
        ("options", {"geno": 0}, "and no missing calls"),
        ("options", {"scale": "hwe"}, "divided by √(2f(1 − f))"),
        (
            "options",
            {"prune": 0.5, "seed": 7},
            "(seed 7), so that no two had an absolute correlation above 0.5",
        ),
        ("options", {"negative_control": True}, "As a negative control"),
        ("preparation", {"depth": {"method": "TMM"}}, "counts per million"),
        ("cohort", {"genotype_pcs": 3}, "3 genotype principal components"),
        ("cohort", {"relatives": True, "source": "genotypes", "markers": 12000}, "kinship at 12,000 SNPs"),
        ("cohort", {"relatives": True, "source": "file"}, "a supplied kinship matrix"),
        ("cohort", {"sexes_equalized": True}, "chromosome X"),
        ("statuses", {"mostly_tied": 2}, "No interval or test is given for 2 genes"),
        ("statuses", {"ok": 600}, "The table was changed after the run"),
    ],
)
def test_each_step_is_named_only_if_it_was_taken(run, part, changes, words):
    assert words not in methods_paragraph(run)
    assert part == "statuses" or changes.keys() <= run.provenance[part].keys()
    changed = {**run.provenance, part: run.provenance[part] | changes}
    assert words in methods_paragraph(Results(run.table, changed))


def test_the_corrections_of_real_counts_are_described(test_data, tmp_path):
    folder = test_data / "data" / "onek1k_chr22"
    files = {"bfile": folder / "genotypes", "expression": folder / "monocyte_counts.bed.gz"}
    options = ["--chr", 22, "--window", 0, "--expression-pcs", "auto", "--threads", 1]
    support.succeed("run", *support.as_arguments(files), *options, "--out", tmp_path / "h2.tsv")
    paragraph = methods_paragraph(read_results(tmp_path / "h2.tsv"))
    factors = len((tmp_path / "h2.tsv.factors.tsv").read_text().splitlines()[0].split()) - 1
    for words in (
        "(TMM;",
        f"for {factors} expression principal component",
        "by deterministic parallel analysis",
    ):
        assert words in paragraph


def test_format_1_gets_the_methods_of_its_own_time():
    paragraph = methods_paragraph(read_results(support.ROOT / "tests/cli/format_1/h2.tsv"))
    assert "for 5 of 6 genes" in paragraph
    assert [word for word in ("Cauchy", "widened", "inship") if word in paragraph] == []


def test_nothing_is_made_up_without_provenance(run):
    assert "cannot be written" in methods_paragraph(Results(run.table, {}))


def test_distances_are_not_rounded():
    assert [distance(bases) for bases in (0, 500, 2500, 10**6, 1_250_000, 1_234_000, 1_000_001)] == [
        "0 bp", "500 bp", "2.5 kb", "1 Mb", "1.25 Mb", "1,234 kb", "1,000,001 bp",
    ]  # fmt: skip
