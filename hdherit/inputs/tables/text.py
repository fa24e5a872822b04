"""Opening a user's file as lines of text, and naming places and values in messages."""

import gzip
import io
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, cast

import pyarrow as pa

from hdherit.errors import InputError

_GZIP = b"\x1f\x8b"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_COMMENTS = ("##", "#!", "# ")
# A sample's line of 900,000 methylation probes fits.
LONGEST_LINE = 20_000_000
# Real tables expand 2 to 50-fold. The start of one may be more regular than the rest.
MOST_EXPANSION = 200
_CHECKED_EVERY = 16_000_000  # characters; fewer than the longest line, so that it cannot slip through


class Line(NamedTuple):
    number: int
    text: str


def require_file(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if not path.is_file():
        raise InputError(
            f"{path} is not a regular file. Inputs are read more than once, so give a file, "
            "not a folder or a pipe."
        )


def first_bytes(path: Path, count: int) -> bytes:
    require_file(path)
    with path.open("rb") as file:
        return file.read(count)


def is_whole_bgzip(path: Path) -> bool:
    """Whether bgzip wrote the file. If so, only its end marker shows that no block is lost."""
    start = first_bytes(path, 14)
    if start[:4] != _BGZF_END[:4] or start[12:] != b"BC":
        return False
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(_BGZF_END)))
        if file.read() != _BGZF_END:
            raise damaged(path, "it lacks the block that ends a bgzip file")
    return True


@contextmanager
def _open_stored(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file as it is stored, and its content. Damage met while reading it becomes a message."""
    gzipped = is_whole_bgzip(path) or first_bytes(path, len(_GZIP)) == _GZIP
    with path.open("rb") as raw:
        try:
            if gzipped:
                yield raw, cast(IO[bytes], gzip.GzipFile(fileobj=raw))
            elif path.suffix == ".zst":
                yield raw, pa.CompressedInputStream(raw, "zstd")
            else:
                yield raw, raw
        except (EOFError, zlib.error, OSError) as error:
            raise damaged(path, error) from None


def _as_text(content: IO[bytes]) -> IO[str]:
    """Bytes that are not UTF-8, such as Excel's accents on Windows, become escapes and so stay distinct."""
    return io.TextIOWrapper(content, encoding="utf-8-sig", errors="backslashreplace")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with _open_stored(path) as (_, content):
        yield content


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    with open_bytes(path) as content, _as_text(content) as text:
        yield text


def read_lines(path: Path) -> Iterator[Line]:
    """The lines that hold something, without comments."""
    with _open_stored(path) as (stored, content), _as_text(content) as file:
        size, next_check = 0, _CHECKED_EVERY
        for number, text in enumerate(iter(partial(file.readline, LONGEST_LINE + 1), ""), 1):
            if "\0" in text:
                raise InputError(
                    f"{path}, line {number} is not UTF-8 text. If the file is UTF-16 or a spreadsheet, "
                    "save it as UTF-8 text, with tabs or commas between the columns."
                )
            if (size := size + len(text)) > next_check:
                _check_size(path, number, len(text), expansion=size / stored.tell())
                next_check = size + _CHECKED_EVERY
            if text.strip(' \t\n,;"') and not text.startswith(_COMMENTS):
                yield Line(number, text.rstrip("\n"))


def read_blocks(path: Path, skipped: int, size: int) -> Iterator[str]:
    """Whole lines of about `size` characters together, from after the first `skipped` lines."""
    with _open_stored(path) as (stored, content), _as_text(content) as file:
        for _ in range(skipped):
            file.readline()
        number, total = skipped, 0
        while text := file.read(size):
            text += (rest := file.readline(LONGEST_LINE + 1))
            number, total = number + text.count("\n"), total + len(text)
            if total > _CHECKED_EVERY or len(rest) > LONGEST_LINE:
                _check_size(
                    path, number + (not text.endswith("\n")), len(rest), expansion=total / stored.tell()
                )
            yield text


def _check_size(path: Path, number: int, length: int, expansion: float) -> None:
    if length > LONGEST_LINE:
        raise InputError(
            f"{path}, line {number} is longer than the limit of {LONGEST_LINE:,} characters. Check that it "
            "is the right file and has line breaks; write a very wide table with its genes as rows."
        )
    if expansion > MOST_EXPANSION:
        raise InputError(
            f"{path} expands to more than the limit of {MOST_EXPANSION} times its size, by line {number:,}. "
            "Check that it is the right file; if so, give it uncompressed."
        )


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is cut off or damaged ({str(cause).strip()}). Copy or make it again.")


def quoted(value: str) -> str:
    """A user's value, safe and short enough for a message."""
    return repr(value if len(value) <= 100 else f"{value[:97]}...")


def examples(values: Iterable[str], limit: int = 3) -> str:
    distinct = list(dict.fromkeys(values))
    more = f" and {len(distinct) - limit:,} more" if len(distinct) > limit else ""
    return ", ".join(map(quoted, distinct[:limit])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def remarks_on(counts: Mapping[str, int], **meanings: str) -> str:
    remarks = [f"{counts[key]:,} {meaning}" for key, meaning in meanings.items() if counts.get(key)]
    return f" {', '.join(remarks)}." if remarks else ""
