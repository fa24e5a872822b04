"""Loops that numba compiles: on their first call, so that other commands never load it, and once a machine.

A compiled function uses nothing of our other modules, since its cache would not notice if they were edited.
"""

import os
from collections.abc import Callable
from functools import update_wrapper
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

_LINE = 64  # bytes
_ALL: list["_Compiled"] = []


def compiled(reads: str, writes: str = "", sums_in_any_order: bool = False) -> Callable[[Function], Function]:
    """With the types of the arguments that it reads, and then of those that it writes to.

    They are numpy's codes, with a colon for each axis: "f8:: i8" is a matrix of doubles and a whole number.
    With `sums_in_any_order`, the processor adds many terms at once. The order is the same in every call.
    """
    liberties = {"contract", "reassoc"} if sums_in_any_order else {"contract"}
    return lambda function: cast(Any, _Compiled(function, reads, writes, liberties))


def aligned_rows(count: int, length: int, dtype: type = np.float64) -> NDArray[Any]:
    """Zeros, in rows of at least this length that each start a line of the cache, as the widest loads like.

    An odd number of lines in a row spreads the rows over the cache.
    """
    width = (-(-length * np.dtype(dtype).itemsize // _LINE) | 1) * _LINE
    memory = np.zeros(count * width + _LINE, np.uint8)
    first = -memory.__array_interface__["data"][0] % _LINE
    return memory[first : first + count * width].reshape(count, width).view(dtype)


def load_compiled() -> None:
    """Before a fork, so that the workers share them."""
    for each in _ALL:
        each.load()


class _Compiled:
    def __init__(self, function: Callable[..., Any], reads: str, writes: str, liberties: set[str]) -> None:
        update_wrapper(self, function)
        self._function, self._reads, self._writes = function, _declared(reads), _declared(writes)
        self._liberties = liberties
        self._code: Any = None
        _ALL.append(self)

    def __call__(self, *arguments: Any) -> Any:
        pairs = zip(arguments, self._reads, strict=False)
        read = [np.ascontiguousarray(given, dtype) if axes else given for given, (dtype, axes) in pairs]
        return (self._code or self.load())(*read, *arguments[len(read) :])

    def load(self) -> Any:
        if self._code is None:
            try:
                self._code = self._compile(cached=True)
            except (OSError, RuntimeError):  # with no cache to use, each run compiles again
                self._code = self._compile(cached=False)
        return self._code

    def _compile(self, cached: bool) -> Any:
        import numba

        types = tuple(
            numba.types.Array(number, axes, "C", readonly=at < len(self._reads)) if axes else number
            for at, (dtype, axes) in enumerate([*self._reads, *self._writes])
            for number in [numba.from_dtype(dtype)]
        )
        code = numba.njit(self._function, error_model="numpy", fastmath=self._liberties)
        if cached:
            usual = numba.config.CACHE_DIR
            try:
                numba.config.CACHE_DIR = self._folder(usual, numba.__version__, code.targetctx.codegen())
                code.enable_caching()
            finally:
                numba.config.CACHE_DIR = usual
        try:
            code.compile(types)
        except (EOFError, UnpicklingError):  # a crash cut a file short
            code.recompile()  # empties this function's cache
            code.compile(types)
        code.disable_compile()
        return code

    def _folder(self, chosen: str, version: str, codegen: Any) -> str:
        """One for each processor and source. numba would give the same file to two that start at once."""
        home = chosen or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hdherit"
        source = Path(self._function.__code__.co_filename).read_bytes()
        folder = Path(home) / sha256(repr((version, codegen.magic_tuple(), source)).encode()).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        return str(folder)


def _declared(types: str) -> list[tuple[np.dtype[Any], int]]:
    return [(np.dtype(each.rstrip(":")), each.count(":")) for each in types.split()]
