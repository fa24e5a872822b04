import re
import shlex

import pytest
from click.testing import CliRunner

from hdherit.analyses.effects import runner
from hdherit.cli import main
from tests.effects.cohort import read_columns
from tests.support import ROOT, SAMPLE

PAGE = (ROOT / "docs" / "effects.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name", [name for name in vars(runner) if re.fullmatch("(?!VARIANT).*_COLUMNS", name)]
)
def test_every_column_is_documented(name):
    assert [column.name for column in getattr(runner, name) if f"`{column.name}`" not in PAGE] == []


def test_the_worked_example_gives_the_rows_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo").symlink_to(SAMPLE)
    command = re.search(r"^hdherit (effects .*)", PAGE.replace("\\\n", ""), re.MULTILINE)[1]
    assert CliRunner().invoke(main, shlex.split(command), catch_exceptions=False).exit_code == 0
    columns = read_columns("snps.tsv")
    header, *rows = (
        re.findall(r"[-\w.]+", line) for line in re.findall(r"^\| (?:snp|22_\d+) .*", PAGE, re.M)
    )
    assert rows
    for row in rows:
        for name, shown in zip(header, row, strict=True):
            written = columns[name][columns["snp"].index(row[0])]
            assert shown == (f"{float(written):.2f}" if "." in shown else written)
