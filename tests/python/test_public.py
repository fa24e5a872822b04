"""What `import hdherit` offers is complete, documented and quiet."""

import doctest
import inspect
import re
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import hdherit
from tests.support import SAMPLE, SAMPLE_FILES

FUNCTIONS = [name for name in hdherit.__all__ if name.islower()]
COMMANDS = {"scan": "run", "finemap_scan": "finemap"} | {
    name: name for name in ("partition", "compare", "summary", "report", "export")
}


def test_dir_shows_the_public_names_and_no_package_hides_one():
    import_module("hdherit.cli").main.list_commands(None)  # which imports every analysis
    assert dir(hdherit) == sorted([*hdherit.__all__, "__version__"])
    assert all(inspect.isfunction(getattr(hdherit, name)) for name in FUNCTIONS)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_documented_and_the_example_runs(name, tmp_path, monkeypatch):
    function = getattr(hdherit, name)
    described = re.findall(r"^    (\w+): ", inspect.getdoc(function), re.MULTILINE)
    assert described == list(inspect.signature(function).parameters)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo").symlink_to(SAMPLE)
    names = {"hdherit": hdherit, "np": np}
    example = doctest.DocTestParser().get_doctest(function.__doc__, names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


@pytest.mark.parametrize(("function", "command"), COMMANDS.items())
def test_a_function_takes_every_option_of_its_command(function, command):
    options = {each.name for each in import_module(f"hdherit.cli.{command}").command.params}
    of_printing = {"quiet", "top", "tsv"}
    assert options - of_printing <= set(inspect.signature(getattr(hdherit, function)).parameters)


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="windw"):
        hdherit.scan(**SAMPLE_FILES, windw=1000)


def test_nothing_is_printed_even_where_the_command_warns():
    files = {name: str(path) for name, path in SAMPLE_FILES.items()}
    call = f"import hdherit; hdherit.finemap_scan(**{files}, window='20kb', prune=0.9, threads=1)"
    quiet, logged = (
        subprocess.run([sys.executable, "-c", first + call], capture_output=True, text=True, check=True)
        for first in ("", "import logging; logging.basicConfig(); ")
    )
    assert quiet.stdout + quiet.stderr == ""
    assert "Pruning drops" in logged.stderr
