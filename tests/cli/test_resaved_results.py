"""Result tables that went through R, pandas or a spreadsheet."""

import re

import pytest

from hdherit.results.files import read_results
from tests.core.cohorts import random_cohort
from tests.report.tables import gene, saved
from tests.support import as_arguments, refusal, succeed

SAVERS = {
    "R's row names": lambda lines: [lines[0], *(f'"{i}"\t{line}' for i, line in enumerate(lines[1:]))],
    "pandas": lambda lines: [
        re.sub(r"\t(\d\d+)(?=\t)", r"\t\1.0", line).replace("\tNA", "\t") for line in lines
    ],
    "Excel": lambda lines: [
        "\ufeff" + lines[0].replace("\t", ","),
        *('"' + x.replace("\t", '","') + '"\r' for x in lines[1:]),
        ",,",
    ],
    "European Excel": lambda lines: [re.sub(r"(?<=\d)\.", ",", x).replace("\t", ";") + "\r" for x in lines],
    "a title, and capitals": lambda lines: ["Table S1", "", lines[0].upper(), *lines[1:]],
    "chromosomes as fractions": lambda lines: [re.sub(r"^(\w+\t\d)\t", r"\1.0\t", line) for line in lines],
    "a typed status": lambda lines: [line.replace("\tok\t", "\tOk.\t") for line in lines],
    "separators at the end": lambda lines: [lines[0], *(f"{line}\t" for line in lines[1:])],
}


@pytest.fixture
def out(tmp_path):
    succeed(
        "run", *as_arguments(random_cohort(0).write(tmp_path)), "--threads", 1, "--out", tmp_path / "h2.tsv"
    )
    return tmp_path / "h2.tsv"


@pytest.mark.parametrize("saver", SAVERS)
def test_the_table_is_the_same(out, saver, monkeypatch):
    again, expected = out.with_name("again.txt"), read_results(out).table
    again.write_text("\n".join(SAVERS[saver](out.read_text().splitlines())) + "\n")
    monkeypatch.setattr("hdherit.results.text._ROWS_AT_A_TIME", 3)
    assert read_results(again).table.equals(expected)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace(".", ",", 1), "in the column r2_realized is not a plain number"),
        (
            lambda text: text.replace(".", ",").replace("\t40\t", "\t1.040\t"),
            "'1.040' in the column n_samples",
        ),
        (lambda text: text.replace("\t40\t", "\t1,040\t"), "'1,040' in the column n_samples"),
        (lambda text: text + "Total" + "\t" * text.partition("\n")[0].count("\t"), "row 14 has no status"),
        (lambda text: text + text, "row 14 repeats the header"),
        (lambda text: text + text.partition("\n")[2], "more than one row for 12 genes"),
        (lambda text: text.replace("\tse_mm\t", "\tr2_mm\t"), "two columns r2_mm"),
    ],
)
def test_what_would_be_a_guess_is_named(out, edit, message):
    out.write_text(edit(out.read_text()))
    assert message in refusal("summary", out)


def test_any_gene_id_survives_the_text(tmp_path):
    ids = ["a\rb", "c\r", "d\ne", "f\tg", '"h"', "i,j;k", "NA"]
    path = saved([gene(name, 0.1) for name in ids], tmp_path / "h2.tsv")
    assert read_results(path).table["gene_id"].to_pylist() == ids
