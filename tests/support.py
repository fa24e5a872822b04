"""Helpers that several test files share."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from hdherit.cli import main

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "data" / "sample"
SAMPLE_FILES = {
    "bfile": SAMPLE / "genotypes",
    "expression": SAMPLE / "expression.bed.gz",
    "covariates": SAMPLE / "covariates.tsv",
}
COMMAND = [sys.executable, "-m", "hdherit"]


def as_arguments(options):
    """{"id_map": path} as ["--id-map", "path"]."""
    return [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", str(value))]


def hdherit(*arguments, **subprocess_options):
    """Run the command line as a user does."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **subprocess_options)


def program(name):
    """The path of an outside program; skips the test without it."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def invoke(*arguments):
    """Run the command line in this process, which is quicker; an unexpected exception is raised."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def succeed(*arguments):
    done = invoke(*arguments)
    assert done.exit_code == 0, done.stderr
    return done


def refusal(*arguments):
    """The message of a command that must fail."""
    done = invoke(*arguments)
    assert done.exit_code != 0
    assert done.stderr.count("Error:") == 1, done.stderr
    return done.stderr.partition("Error:")[2]
