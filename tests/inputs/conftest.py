import copy
import dataclasses
import logging

import pytest

from tests.inputs.tiny import Tiny


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    return Tiny.cut(tmp_path_factory.mktemp("clean"))


@pytest.fixture(scope="session")
def clean(original):
    """The results from clean files."""
    rows = original.scan()
    assert all(row["status"] == "ok" and row["r2_mle"] > 0.01 for row in rows)
    return rows


@pytest.fixture
def tiny(original, tmp_path):
    return dataclasses.replace(copy.deepcopy(original), folder=tmp_path)


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, logger="hdherit")
    return caplog
