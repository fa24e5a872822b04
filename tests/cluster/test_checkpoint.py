"""The checkpoint on its own."""

import tracemalloc
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from hdherit.errors import InputError
from hdherit.estimators.fitting import GeneFit
from hdherit.pipeline.checkpoint import FinishedGenes, checkpointing
from hdherit.pipeline.fitting import GeneResult


def result_of(gene, row):
    return GeneResult(gene, GeneFit(row), [0])


@contextmanager
def opened(out):
    with checkpointing(out, {"job": 1}) as checkpoint:
        yield FinishedGenes(checkpoint, 0)


def leave(out, results):
    with suppress(KeyboardInterrupt), opened(out) as checkpoint:
        for result in results:
            checkpoint[result.gene] = result
        raise KeyboardInterrupt


def test_results_come_back_exactly(tmp_path):
    arrays = {
        "columns": np.random.default_rng(0).normal(size=(3, 4)).T,
        "small": np.array([np.nan, np.inf, 1e-40], dtype=np.float32),
        "none": np.empty((0, 2), dtype=np.int64),
        "text": np.array(["a\nb", "é"]),
    }
    leave(tmp_path / "out", [result_of(7, arrays | {"inner": {"n": np.int64(3), "s": "x\ny"}})])
    with opened(tmp_path / "out") as checkpoint:
        assert list(checkpoint) == [7]
        assert checkpoint[7].fit.row["inner"] == {"n": 3, "s": "x\ny"}
        for name, array in arrays.items():
            np.testing.assert_array_equal(checkpoint[7].fit.row[name], array, strict=True)
    assert not list(tmp_path.iterdir())


def test_large_results_stay_on_disk(tmp_path):
    tracemalloc.start()
    leave(tmp_path / "out", (result_of(gene, {"z": np.full(10_000, gene / 3)}) for gene in range(200)))
    with opened(tmp_path / "out") as checkpoint:
        assert [found.fit.row["z"][-1] for found in checkpoint.values()] == [gene / 3 for gene in range(200)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 80_000 / 10


def test_a_checkpoint_cut_anywhere_gives_its_whole_genes(tmp_path):
    path = tmp_path / "out.checkpoint"
    leave(tmp_path / "out", [result_of(gene, {}) for gene in range(2)])
    content = path.read_bytes()
    for length in range(len(content) + 1):
        path.write_bytes(content[:length])
        with opened(tmp_path / "out") as checkpoint:
            checkpoint[9] = result_of(9, {})
            whole = max(content[:length].count(b"\n") - 1, 0)
            assert list(checkpoint.values()) == [result_of(gene, {}) for gene in [*range(whole), 9]]


@pytest.mark.parametrize("linked", [False, True])
def test_a_users_file_of_that_name_is_kept(tmp_path, linked):
    own = tmp_path / ("notes" if linked else "out.checkpoint")
    own.write_text("my notes\n")
    if linked:
        (tmp_path / "out.checkpoint").symlink_to(own)
    with pytest.raises(InputError, match="did not write"), checkpointing(tmp_path / "out", {}):
        pass
    assert own.read_text() == "my notes\n"
