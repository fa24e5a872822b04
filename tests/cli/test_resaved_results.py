"""Result tables that went through R, pandas or a spreadsheet."""

import re

import pytest

from hdherit.results.files import read_results
from tests.core.cohorts import random_cohort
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
}


@pytest.fixture
def out(tmp_path):
    succeed(
        "run", *as_arguments(random_cohort(0).write(tmp_path)), "--threads", 1, "--out", tmp_path / "h2.tsv"
    )
    return tmp_path / "h2.tsv"


@pytest.mark.parametrize("saver", SAVERS)
def test_the_table_is_the_same(out, saver):
    again = out.with_name("again.txt")
    again.write_text("\n".join(SAVERS[saver](out.read_text().splitlines())) + "\n")
    assert read_results(again).table.equals(read_results(out).table)


def test_decimal_commas_are_named(out):
    out.write_text(out.read_text().replace(".", ","))
    assert "column r2_realized" in refusal("summary", out)
