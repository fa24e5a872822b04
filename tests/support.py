"""Helpers that several test files share."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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
