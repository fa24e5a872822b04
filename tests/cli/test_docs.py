"""The manual against the program."""

import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from hdherit.cli.run import command as run_command
from hdherit.model.status import Status
from hdherit.pipeline.options import parse_also
from hdherit.results.schema import COLUMNS
from tests.related import genomes
from tests.support import ROOT, program, succeed

PAGES = [ROOT / "README.md", ROOT / "verification" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_outputs_page_has_exactly_the_schema_and_the_statuses():
    columns, statuses = (ROOT / "docs" / "outputs.md").read_text().split("\n## ")[1:3]
    expected = [(c.name, f"`{c.also}`" if c.also else c.kind, c.meaning) for c in COLUMNS]
    assert re.findall(r"^\| `(\w+)` \| (\S+) \| (.*) \|$", columns, re.MULTILINE) == expected
    assert set(re.findall(r"^\| `(\w+)`", statuses, re.MULTILINE)) == set(Status)


def test_every_option_of_run_is_documented_and_every_estimator_is_in_its_help():
    manual = "".join(page.read_text() for page in PAGES)
    assert [option.opts[0] for option in run_command.params if f"`{option.opts[0]}" not in manual] == []
    (also,) = (option for option in run_command.params if option.name == "also")
    assert set(parse_also(also.help.partition(":")[2].rstrip("."))) == {c.also for c in COLUMNS if c.also}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.name == "README.md" or any(f"{page.name})" in other.read_text() for other in PAGES)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


# Commands that need more than a folder, and where each runs.
RUN_ELSEWHERE = {
    "make ": ".ci/run",
    "pip install ": ".ci/installs.sh",
    "CIS=": "tests/workflows/support.py",
    "snakemake -s $CIS/": "tests/workflows/test_slurm.py",
    "$CIS/sbatch/submit.sh": "tests/workflows/test_slurm.py",
    "(source .ci/slurm.sh": ".ci/run",
    "snakemake -s workflows/hapmap/": "tests/paper/test_hapmap.py",
}


def commands_of(page):
    return [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines() if line]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    succeed("example", folder)
    return folder


@pytest.fixture
def folder(example, tmp_path, monkeypatch):
    """The example, and a whole genome of sibs in a file for each chromosome."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(example, "demo")
    rng, p = np.random.default_rng(0), genomes.PER_CHROMOSOME
    cohort = genomes.study(
        genomes.sibships(rng, 10), rng.normal(size=(4, 40)), 4, names=["1", "2", "3", "22"]
    )
    for start in range(0, len(cohort.variants), p):
        part = replace(
            cohort, dosages=cohort.dosages[:, start : start + p], variants=cohort.variants[start : start + p]
        )
        part.write(tmp_path / "part")
        for ending in ("bed", "bim", "fam"):
            (tmp_path / "part" / f"g.{ending}").rename(f"calls.chr{part.variants[0][0]}.{ending}")
    rows = [["#chr", "start", "end", "gene_id", *cohort.samples]]
    rows += [
        [g[1], g[2] - 1, g[3], g[0], *y]
        for g, y in zip(cohort.genes, cohort.expression.tolist(), strict=True)
    ]
    (tmp_path / "expression.bed").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return tmp_path


# The tutorial has tests of its own.
WITH_COMMANDS = [page for page in PAGES if commands_of(page) and page.name != "tutorial.md"]


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_every_command_runs(page, folder):
    for line in commands_of(page):
        words = shlex.split(line, comments=True)
        if words[0] == "hdherit":
            if words[1] == "example":
                shutil.rmtree(words[2])
            succeed(*words[1:])
        elif line.startswith("python benchmarks/"):  # they take minutes, so this only starts them
            subprocess.run([sys.executable, ROOT / words[1], "--help"], check=True, capture_output=True)
        elif not line.startswith(tuple(RUN_ELSEWHERE)):
            program(words[0])
            subprocess.run(["bash", "-e", "-c", line], check=True, capture_output=True)


def test_the_python_examples_run(folder, capsys):
    for page in PAGES:
        for block in blocks(page, "python"):
            exec(block, {})
    printed = capsys.readouterr().out
    assert "ENSG" in printed
    assert "(7,)" in printed
