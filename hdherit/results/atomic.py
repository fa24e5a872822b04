"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from pathlib import Path

from hdherit.errors import HdheritError, InputError

STDOUT = Path("-")
FIGURE_ENDINGS = (".png", ".pdf", ".svg")
STAGING = ".hdherit-new."  # starts the name of the folder in which an output folder's next files wait
UNFINISHED = "hdherit-{}.UNFINISHED"  # marks a job's files while they are put in place


def as_published(path: Path) -> Path:
    """The name by which the user will know a file."""
    return path.parent.parent / path.name if path.parent.name.startswith(STAGING) else path


def require_finished(file: Path) -> None:
    """Stop if the file is part of a set that is being put in place, or was when its job was killed."""
    for marker in file.parent.glob(UNFINISHED.format("*")):
        with suppress(FileNotFoundError):
            if file.name in marker.read_text(encoding="utf-8", errors="replace").splitlines():
                raise InputError(
                    f"{file.parent} is unfinished: hdherit is writing it, or was stopped while it did "
                    f"({marker.name}). Wait, or run the command that wrote it again."
                )


def file_checksum(path: Path, sync: bool = False) -> str:
    with path.open("rb") as file:
        if sync:
            os.fsync(file.fileno())
        return file_digest(file, "sha256").hexdigest()


@contextmanager
def explaining_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise HdheritError(
            f"Cannot write {as_published(path)}: {cause}. Check the disk's space, quota and permissions, and "
            "run the command again."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same ending, which becomes `path` if the block succeeds."""
    target = path.resolve()
    # A fixed name: whatever a killed run left there is replaced by the next.
    temporary = target.with_name(f".partial.{path.name}")
    try:
        with explaining_write_errors(path):
            yield temporary
            # Some file systems report a full disk only here.
            with temporary.open("rb") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)
