import gc
import os
from pathlib import Path

# Tests run side by side, so BLAS threads would only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas  # noqa: F401  or a command that runs in this process would hide it from Arrow
import pytest
from hypothesis import Phase, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _invalid_values_warn():
    """Importing cyvcf2 turns these warnings off, and users without it would still see them."""
    with np.errstate(invalid="warn"):
        yield


@pytest.fixture(scope="session")
def test_data():
    """The folder of full public data sets and outside answers."""
    folder = os.environ.get("HDHERIT_TEST_DATA")
    if not folder:
        pytest.skip("HDHERIT_TEST_DATA does not name the folder of full data sets")
    return Path(folder).resolve()


def pytest_collection_finish():
    """As the command does. Searching every loaded library for cycles took a twelfth of the tests' time."""
    gc.freeze()
    gc.set_threshold(100_000)


def pytest_sessionfinish(session):
    """Where everything is meant to be installed, a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("HDHERIT_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nHDHERIT_NO_SKIPS is set, and tests were skipped.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
