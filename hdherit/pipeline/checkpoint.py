"""Finished genes, kept beside the output until the run succeeds.

The file has one line that identifies the run, then one for each gene. Each line starts with its checksum,
so that whatever a kill or a crashed node left half written is dropped.

A line is JSON. Unlike a pickle, it cannot run code, which matters in a folder that others may write to.
Arrays are kept as their bytes, which is quick and exact. Tuples come back as lists.
"""

import json
import logging
import os
import pickle
import re
import time
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np

from hdherit.errors import InputError
from hdherit.estimators.fitting import GeneFit
from hdherit.pipeline.fitting import GeneResult
from hdherit.results.atomic import explaining_write_errors
from hdherit.results.folder import lock_file

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_SYNCS = 20
_CHECKSUM_BYTES = len(b"01234567 ")
# A crashed node can leave zeros in place of what was written.
_OUR_START = re.compile(rb"[0-9a-f]{8} \{|\0|[0-9a-f]{0,8} ?\Z")

Place = tuple[int, int]  # where a result starts in the file, and its length


def encode(value: object) -> bytes:
    return json.dumps(value, default=_as_plain, separators=(",", ":")).encode()


def decode(text: bytes) -> Any:
    return json.loads(text, object_hook=_restored)


def _as_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return {"$array": [value.dtype.str, value.shape, b64encode(value.tobytes()).decode()]}
    return value.tolist()


def _restored(plain: dict[str, Any]) -> Any:
    if "$array" in plain:
        dtype, shape, content = plain["$array"]
        return np.frombuffer(b64decode(content), dtype).reshape(shape)
    return plain


class Checkpoint:
    def __init__(self, path: Path, file: FileIO, identity: Mapping[str, Any]) -> None:
        self._path, self._file = path, file
        self._synced = time.monotonic()
        self.places: dict[int, dict[int, Place]] = defaultdict(dict)  # by job, then by gene
        self._length = 0
        heading = encode(dict(sorted(identity.items())))
        self._read_whole_lines(heading)
        with explaining_write_errors(path):
            file.truncate(self._length)
        if not self._length:
            self._append(heading)

    def read(self, place: Place) -> Any:
        start, length = place
        return decode(os.pread(self._file.fileno(), length, start))

    def add(self, job: int, gene: int, result: object) -> None:
        text = encode(result)
        self._append(b"%d %d %s" % (job, gene, text))
        self._note(job, gene, text)

    def _note(self, job: int, gene: int, text: bytes) -> None:
        """Of the result that ends the last line."""
        self.places[job][gene] = self._length - 1 - len(text), len(text)

    def _read_whole_lines(self, heading: bytes) -> None:
        self._file.seek(0)
        # The same descriptor, left open: closing any other would release the lock.
        with open(self._file.fileno(), "rb", closefd=False) as lines:
            if not _OUR_START.match(lines.peek()):
                raise _not_ours(self._path)
            for number, line in enumerate(lines):
                text = line[_CHECKSUM_BYTES:-1]
                if line != _with_checksum(text):
                    return
                if number == 0 and text != heading:
                    log.warning(
                        f"{self._path} is from other inputs, options or another version; starting from the "
                        "beginning"
                    )
                    return
                self._length += len(line)
                if number:
                    job, gene, result = text.split(b" ", 2)
                    self._note(int(job), int(gene), result)

    def _append(self, text: bytes) -> None:
        line = left = memoryview(_with_checksum(text))
        with explaining_write_errors(self._path):
            while left:
                left = left[self._file.write(left) :]
            if time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        self._length += len(line)


class InMemory:
    """For a run that writes no file. As bytes, a result takes a third of the room."""

    def __init__(self) -> None:
        self.places: dict[int, dict[int, bytes]] = defaultdict(dict)

    def read(self, place: bytes) -> Any:
        return pickle.loads(place)

    def add(self, job: int, gene: int, result: object) -> None:
        self.places[job][gene] = pickle.dumps(result)


class FinishedGenes(Mapping[int, GeneResult]):
    """One job's results by gene. Each is read when it is asked for."""

    def __init__(self, checkpoint: Checkpoint | InMemory, job: int) -> None:
        self._checkpoint, self._job = checkpoint, job
        self._places: Mapping[int, Any] = checkpoint.places[job]

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[int]:
        return iter(self._places)

    def __contains__(self, gene: object) -> bool:
        return gene in self._places

    def __getitem__(self, gene: int) -> GeneResult:
        row, tables, filter_counts = self._checkpoint.read(self._places[gene])
        return GeneResult(gene, GeneFit(row, tables), filter_counts)

    def __setitem__(self, gene: int, result: GeneResult) -> None:
        self._checkpoint.add(self._job, gene, [result.fit.row, result.fit.tables, result.filter_counts])


@contextmanager
def checkpointing(out: Path, identity: Mapping[str, Any]) -> Iterator[Checkpoint]:
    """Open the checkpoint of `out`, and remove it if the block succeeds."""
    path = out.with_name(f"{out.name}.checkpoint")
    if path.is_symlink():
        raise _not_ours(path)
    with explaining_write_errors(path):
        file = FileIO(path, "a+")
    with file:
        lock_file(file.fileno(), out)
        yield Checkpoint(path, file, identity)
        path.unlink(missing_ok=True)


def _with_checksum(text: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _not_ours(path: Path) -> InputError:
    return InputError(
        f"hdherit keeps its finished genes in {path}, but that is a file that it did not write. Move the "
        "file, or choose another --out."
    )
