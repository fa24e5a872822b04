"""Workers as macOS starts them: afresh, with their work by pickle."""

import pytest

from hdherit.pipeline import workers
from tests.support import SAMPLE_FILES, as_arguments, succeed


@pytest.mark.parametrize(("command", "table"), [("partition", "shares.tsv"), ("finemap", "genes.tsv")])
def test_they_give_the_result_of_one_process(tmp_path, monkeypatch, command, table):
    monkeypatch.setattr(workers, "START_METHOD", "spawn")
    for threads in 1, 2:
        options = ["--window", "10kb", "--threads", threads, "--out", tmp_path / str(threads)]
        succeed(command, *as_arguments(SAMPLE_FILES), *options)
    assert (tmp_path / "2" / table).read_text() == (tmp_path / "1" / table).read_text()
