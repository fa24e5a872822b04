"""Statistics in any order, kept in a temporary file from which any gene's window can be read.

Rows are gathered a million at a time, sorted by trait and variant, and appended. Memory holds only where
each trait's stretches of variants lie.
"""

import os
import tempfile
import weakref
from hashlib import sha256
from multiprocessing.reduction import DupFd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdherit.arrays import Integers
from hdherit.errors import HdheritError

# `absent_at` is 0, or else the position of a variant that the genotypes lack; `variant` is then the next.
# `turned` is for an indel whose alleles the genotypes have the other way round. It may be another variant.
RECORD = np.dtype(
    [
        ("variant", "i4"),
        ("absent_at", "u4"),
        ("z", "f8"),
        *((name, "f4") for name in ("se", "n", "frequency")),
        ("turned", "?"),
        ("minor_protects", "?"),
    ]
)
Records = NDArray[np.void]

_AT_A_TIME = 1_000_000
_VARIANT_BITS, _STRETCH_BITS = 32, 14
_SAME = 1e-4


class StatisticStore:
    def __init__(self) -> None:
        # Without a name, so that nothing is left behind if the run is killed.
        with tempfile.TemporaryFile() as file:
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        self._waiting: list[tuple[Integers, Records]] = []
        self._parts: list[Integers] = [np.empty((3, 0), dtype=np.int64)]
        self._stretches = self._parts[0]  # 3 × many: the key, the first record and the count
        self._written, self.digest = 0, ""
        self.repeats = self.conflicts = 0

    def __getstate__(self) -> dict[str, Any]:
        """For a worker that is not forked."""
        return vars(self) | {"_descriptor": DupFd(self._descriptor)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _descriptor=state["_descriptor"].detach())

    def add(self, traits: Integers, records: Records) -> None:
        self._waiting.append(((traits << _VARIANT_BITS) + records["variant"], records))
        if sum(len(keys) for keys, _ in self._waiting) >= _AT_A_TIME:
            self._write()

    def finish(self) -> None:
        self._write()
        stretches, self._parts = np.hstack(self._parts), []
        self._stretches = stretches[:, np.argsort(stretches[0], kind="stable")]
        keys = self._stretches[0]
        for key in np.unique(keys[1:][keys[1:] == keys[:-1]]).tolist():  # those written in several parts
            records = self._stored(key, key)
            self._count(records, _each_once(records["variant"].astype(np.int64), records)[1])

    def read(self, trait: int, first: int, stop: int) -> Records:
        """Those of variants first to stop − 1, in order. A variant with conflicting rows has a z of NaN."""
        low, high = (((trait << _VARIANT_BITS) + each) >> _STRETCH_BITS for each in (first, stop - 1))
        records = self._stored(low, high)
        records = records[(first <= records["variant"]) & (records["variant"] < stop)]
        return _each_once(records["variant"].astype(np.int64), records)[1]

    def _stored(self, low: int, high: int) -> Records:
        places = slice(*self._stretches[0].searchsorted([low, high + 1]))
        size = RECORD.itemsize
        parts = (
            os.pread(self._descriptor, n * size, at * size)
            for _, at, n in self._stretches[:, places].T.tolist()
        )
        return np.frombuffer(b"".join(parts), RECORD)

    def _count(self, given: Records, once: Records) -> None:
        self.conflicts += int(np.isnan(once["z"]).sum() - np.isnan(given["z"]).sum())
        self.repeats += len(given) - len(once)

    def _write(self) -> None:
        if not self._waiting:
            return
        given_keys, given = (np.concatenate(each) for each in zip(*self._waiting, strict=True))
        self._waiting = []
        keys, records = _each_once(given_keys, given)
        self._count(given, records)
        stretches, firsts, counts = np.unique(keys >> _STRETCH_BITS, return_index=True, return_counts=True)
        self._parts.append(np.array([stretches, self._written + firsts, counts]))
        self._written += len(records)
        digest = sha256(self.digest.encode() + self._parts[-1].tobytes())
        digest.update(records.view(np.uint8).data)
        self.digest = digest.hexdigest()[:32]
        try:
            with open(self._descriptor, "ab", closefd=False) as file:
                file.write(records.view(np.uint8).data)
        except OSError as error:
            raise HdheritError(
                f"The statistics cannot be sorted in {tempfile.gettempdir()} ({error.strerror}). They need "
                f"{RECORD.itemsize} bytes a row there; set TMPDIR to a folder with more room."
            ) from None


def _each_once(keys: Integers, records: Records) -> tuple[Integers, Records]:
    """Sorted, with the absent variants after the one that they are filed under."""
    order = np.lexsort((records["turned"], records["absent_at"], keys))
    keys, records = keys[order], records.take(order)
    absent, z, turned = records["absent_at"], records["z"], records["turned"]
    again = np.flatnonzero((keys[1:] == keys[:-1]) & (absent[1:] == absent[:-1])) + 1
    if not len(again):
        return keys, records
    is_first = np.ones(len(keys), dtype=bool)
    is_first[again] = False
    firsts = np.flatnonzero(is_first)[is_first.cumsum()[again] - 1]
    rivals = (absent[again] == 0) & (turned[again] == turned[firsts])
    differs = again[rivals & ~np.isclose(z[again], z[firsts], _SAME, _SAME)]
    keys, records = keys[is_first], records[is_first]
    records["z"][is_first.cumsum()[differs] - 1] = np.nan
    return keys, records
