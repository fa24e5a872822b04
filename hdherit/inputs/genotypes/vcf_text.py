"""The records of a text VCF. The first pass notes where each starts, so no index is needed or trusted."""

import gzip
import io
import os
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, cast

from cyvcf2 import Variant, Writer

from hdherit.errors import InputError
from hdherit.inputs.genotypes.sites import Site
from hdherit.inputs.genotypes.vcf_calls import FORMAT_LINES, BadCall
from hdherit.inputs.tables import cells
from hdherit.inputs.tables.text import counted, open_bytes

# A bgzip block is a gzip file. Its header gives its stored size, and its end that of its content.
_HEADER_BYTES = 18
_SKIPPED_AT_ONCE = 1 << 20
_FIXED_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
_LONGEST_LINE = 100_000_000
# VCF 4.4 may say whether the first allele is phased, as in |0|1. htslib before 1.22 refuses that.
_LEADING_PHASE = re.compile(r"\t[|/]")


@dataclass(frozen=True)
class Blocks:
    """Where each bgzip block starts. Any other file is one block."""

    in_file: "array[int]"
    in_content: "array[int]"

    @classmethod
    def of(cls, path: Path) -> "Blocks":
        in_file, in_content = array("q", [0]), array("q", [0])
        with path.open("rb", buffering=0) as file:
            header = file.read(_HEADER_BYTES)
            while header[:4] == b"\x1f\x8b\x08\x04" and header[12:14] == b"BC":
                in_file.append(in_file[-1] + int.from_bytes(header[16:], "little") + 1)
                around_end = os.pread(file.fileno(), 4 + _HEADER_BYTES, max(in_file[-1] - 4, 0))
                in_content.append(in_content[-1] + int.from_bytes(around_end[:4], "little"))
                header = around_end[4:]
        return cls(in_file, in_content)


class SeekableContent:
    def __init__(self, path: Path, blocks: Blocks) -> None:
        self._path = path
        self._blocks = blocks
        self._open = ExitStack()
        self._content: IO[bytes] | None = None
        self._offset = 0

    def read(self, start: int, stop: int) -> bytes:
        block = bisect_right(self._blocks.in_content, start) - 1
        if self._content is None or not self._blocks.in_content[block] <= self._offset <= start:
            self._content, self._offset = self._open_at(block), self._blocks.in_content[block]
        if self._content.seekable():
            self._content.seek(start - self._offset, os.SEEK_CUR)
        else:
            for offset in range(self._offset, start, _SKIPPED_AT_ONCE):
                self._content.read(min(start - offset, _SKIPPED_AT_ONCE))
        self._offset = stop
        return self._content.read(stop - start)

    def _open_at(self, block: int) -> IO[bytes]:
        self.close()
        if block == 0:
            return self._open.enter_context(open_bytes(self._path))
        file = self._open.enter_context(self._path.open("rb"))
        file.seek(self._blocks.in_file[block])
        return cast(IO[bytes], self._open.enter_context(gzip.GzipFile(fileobj=file)))

    def close(self) -> None:
        self._content = None
        self._open.close()


class VcfRecords:
    def __init__(self, path: Path) -> None:
        self.path = path
        header = next((line for _, _, line in self._lines() if line and not line.startswith("##")), "")
        names = header.split("\t")
        if tuple(name.upper() for name in names[:8]) != _FIXED_COLUMNS[:8]:
            raise InputError(
                f"{path} is not a VCF or BCF file: it lacks the header line #CHROM POS ID ..., "
                "separated by tabs. Check that it is the right file, and whole."
            )
        self.samples = names[len(_FIXED_COLUMNS) :]
        self._from_version_4_4 = next(self._lines())[2] >= "##fileformat=VCFv4.4"
        self._starts = array("q")  # of each record in the content, and the end of the last
        self._blocks: Blocks | None = None
        self._stamp = _stamp(path)

    def _lines(self) -> Iterator[tuple[int, range, str]]:
        """Each line's number, bytes and text."""
        start = 0
        # Latin-1 has one character for each byte.
        with open_bytes(self.path) as content, io.TextIOWrapper(content, "latin-1", newline="") as file:
            for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
                if len(line) == _LONGEST_LINE:
                    raise InputError(
                        f"{self.path}, line {number} is longer than the limit of {_LONGEST_LINE:,} bytes. "
                        "Check that it is the right file; if so, convert it to BCF."
                    )
                text = line if line.isascii() else _decoded(line.encode("latin-1"))
                yield number, range(start, start := start + len(line)), text.rstrip()

    def all_sites(self) -> Iterator[tuple[Site, str]]:
        """Each with its FORMAT."""
        width, starts, end = len(_FIXED_COLUMNS) + len(self.samples), array("q"), 0
        for number, span, line in self._lines():
            if not line or line.startswith("#"):
                continue
            if (found := line.count("\t") + 1) != width:
                raise InputError(
                    f"{self.path}, line {number} has {counted(found, 'field')}, not {width:,}. "
                    "The file is cut off or damaged: copy or make it again."
                )
            starts.append(span.start)
            end = span.stop
            fields = line.split("\t", len(_FIXED_COLUMNS))
            yield _site(fields, f"{self.path}, line {number}"), fields[-2]
        starts.append(end)
        self._starts, self._blocks = starts, Blocks.of(self.path)

    def open(self) -> "_Reader":
        assert self._blocks is not None
        if _stamp(self.path) != self._stamp:
            raise InputError(f"{self.path} has changed since it was first read. Run the command again.")
        content = SeekableContent(self.path, self._blocks)
        return _Reader(content, self._starts, len(self.samples), self._from_version_4_4)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _decoded(line: bytes) -> str:
    return line.decode("utf-8-sig", "backslashreplace")


def _site(fields: list[str], place: str = "") -> Site:
    chrom, position, name, reference, alternatives = fields[:5]
    return Site(chrom, cells.position(position, place), name, alternatives, reference)


class _Reader:
    """htslib parses the calls under a header of ours, so what the file's own declares does not matter."""

    def __init__(
        self, content: SeekableContent, starts: "array[int]", n_samples: int, from_version_4_4: bool
    ) -> None:
        self._from_version_4_4 = from_version_4_4
        self._content = content
        self._starts = starts
        columns = "\t".join([*_FIXED_COLUMNS, *map(str, range(n_samples))])
        header = "\n".join(["##fileformat=VCFv4.2", *FORMAT_LINES, columns, ""])
        self._parser = Writer.from_string(os.devnull, header)

    def _line(self, number: int) -> str:
        lines = self._content.read(self._starts[number], self._starts[number + 1])
        return _decoded(lines.splitlines()[0]).rstrip()

    def site(self, number: int) -> Site:
        return _site(self._line(number).split("\t", 5))

    def record(self, number: int) -> Variant:
        line = self._line(number)
        if self._from_version_4_4:
            line = _LEADING_PHASE.sub("\t", line)
        try:
            return self._parser.variant_from_string(line)
        except Exception:
            raise BadCall("has a call that is not valid VCF. Correct it, or --exclude the variant") from None

    def close(self) -> None:
        self._content.close()
        self._parser.close()
