"""The output folder of a command: one whole set of results, and no harm to any other file in it.

    with output_folder(out, "calibrate", ["calibration.tsv", ...], inputs) as folder:
        write_table(table, provenance, folder.new / "calibration.tsv")
        folder.publish()

A hidden record holds the checksum of each file that the job wrote. Only a file that still has that checksum
is ever replaced or deleted. The earlier set goes before any of the new one arrives, so the two never mix,
and meanwhile a visible marker says that the folder is unfinished.

Files that must not be shared go to `folder.private(names).new`, and from there to DIR.private.
"""

import errno
import fcntl
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from hdherit.errors import HdheritError, InputError
from hdherit.results.atomic import (
    STAGING,
    UNFINISHED,
    explaining_write_errors,
    file_checksum,
    write_whole,
)
from hdherit.results.protection import check_writable, is_among, record_file, written_by
from hdherit.results.provenance import PRIVATE_ENDING, private_folder

_FILE_ENDINGS = (".tsv", ".gz", ".parquet", ".html")
_MARKER_TEXT = "hdherit stopped while it put these files in place. Run the same command again."


class OutputFolder:
    path: Path
    job: str
    new: Path  # an empty folder, in which to write the new set

    def __init__(self, path: Path, job: str, inputs: Iterable[Path], stack: ExitStack) -> None:
        """The folder stays locked until `stack` is closed."""
        self.path, self.job, self.new = path, job, stack.enter_context(_staging(path, job))
        self._stack, self._marker = stack, path / UNFINISHED.format(job)
        self._inputs = [each for each in inputs if each.exists()]
        self._names: list[str] = []
        self._written = written_by(job, path)
        self._kept = {name for name in self._written if is_among(path / name, self._inputs)}
        self._private: OutputFolder | None = None

    def private(self, names: Iterable[str] = ()) -> "OutputFolder":
        """DIR.private, for files that give away people's values or names. It is published with this one."""
        if self._private is None:
            # A job of its own, since the user may have chosen that very name for other results.
            path, job = private_folder(self.path), self.job + PRIVATE_ENDING
            self._private = OutputFolder(path, job, self._inputs, self._stack)
            self._private.check_earlier_set()
        self._private.reserve(names)
        return self._private

    def reserve(self, names: Iterable[str]) -> None:
        """Refuse now, before the long work, if a file of one of these names could not be written."""
        for name in names:
            self._require_ours(name)
            check_writable(self.path / name, self._inputs, self.job)
            self._names.append(name)

    @property
    def reserved(self) -> list[Path]:
        """In either folder."""
        return [self.path / name for name in self._names] + (self._private.reserved if self._private else [])

    def check_earlier_set(self) -> None:
        """Refuse now if `publish` would: a changed file may neither be deleted nor stay beside a new set."""
        for name in self._written.keys() - self._kept - set(self._names):
            self._require_ours(name)

    def keep(self, names: Collection[str]) -> None:
        """Let these files of the earlier set be part of the new one. Input files always are."""
        self._kept.update(names)
        if self._private:
            self._private.keep(names)

    def holding(self, file: Path) -> "OutputFolder | None":
        """Which of the two folders a file that the user named is in. It is then part of that set."""
        folders = filter(None, (self, self._private))
        return next((each for each in folders if each.path.resolve() == file.parent.resolve()), None)

    def publish(self) -> None:
        """Replace the earlier set by the files in `new`."""
        with explaining_write_errors(self.path):
            changes = [(folder, *folder._changes()) for folder in filter(None, (self, self._private))]
            # The private set changes while the other is marked as unfinished.
            for folder, names, new in changes:
                folder._remove(names, new)
            for folder, names, new in reversed(changes):
                folder._put_in_place(names, new)

    def _changes(self) -> tuple[list[str], dict[str, str]]:
        """The names that go or arrive, with the main one first, and the checksums of the new files."""
        new = {file.name: file_checksum(file, sync=True) for file in sorted(self.new.iterdir())}
        earlier = [name for name in self._written if name in new or name not in self._kept]
        main = [name for name in self._names[:1] if name in new or name in earlier]
        names = list(dict.fromkeys([*main, *earlier, *new]))
        for name in names:
            self._require_ours(name, new.get(name))
            if is_among(self.path / name, self._inputs):
                check_writable(self.path / name, self._inputs)
        return names, new

    def _remove(self, names: list[str], new: dict[str, str]) -> None:
        either = {name: [*self._written.get(name, []), *filter(None, [new.get(name)])] for name in names}
        self._write_record(self._written | either)
        write_whole(self._marker, "\n".join([_MARKER_TEXT, *names, ""]).encode())
        # Other programs do not know the marker, so the main file goes first and arrives last.
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def _put_in_place(self, names: list[str], new: dict[str, str]) -> None:
        for name in reversed(names):
            if name in new:
                (self.new / name).replace(self.path / name)
        kept = {name: sums for name, sums in self._written.items() if name not in names}
        self._write_record(kept | {name: [checksum] for name, checksum in new.items()})
        self._marker.unlink()

    def _require_ours(self, name: str, replacement: str | None = None) -> None:
        file = self.path / name
        if not os.path.lexists(file):
            return
        plain = file.is_file() and not file.is_symlink()
        if plain and file_checksum(file) in (*self._written.get(name, ()), replacement):
            return
        if is_among(file, self._inputs):
            cause = "is one of the input files"
        elif file.is_symlink():
            cause = "is a link that hdherit did not make"
        elif name in self._written:
            cause = "was changed after hdherit wrote it"
        else:
            cause = "exists, and this hdherit command did not write it"
        raise InputError(f"{file} {cause}. It is left as it is: move it, or choose another folder.")

    def _write_record(self, files: dict[str, list[str]]) -> None:
        write_whole(
            record_file(self.path, self.job), (json.dumps({"files": files}, indent=0) + "\n").encode()
        )
        self._written = files


@contextmanager
def output_folder(
    path: Path, job: str, names: Sequence[str] = (), inputs: Iterable[Path] = ()
) -> Iterator[OutputFolder]:
    """Lock `path` for the job, and reserve `names`, of which the first is the set's main file.

    `job` is a command's name, with any chunk. Different jobs may share a folder, each with its own set.
    """
    check_folder_name(path)
    with ExitStack() as stack:
        folder = OutputFolder(path, job, inputs, stack)
        folder.reserve(names)
        folder.check_earlier_set()
        if written_by(job + PRIVATE_ENDING, private_folder(path)):
            folder.private()  # whose earlier set goes with this one's
        yield folder


@contextmanager
def _staging(path: Path, job: str) -> Iterator[Path]:
    with _removed_if_unused(path), locked(path, path / f".hdherit-{job}.lock"):
        prefix = f"{STAGING}{job}."
        with explaining_write_errors(path):
            for left in path.glob(f"{prefix}*"):  # by a job that was killed
                shutil.rmtree(left, ignore_errors=True)
            new = Path(mkdtemp(prefix=prefix, dir=path))
        try:
            yield new
        finally:
            shutil.rmtree(new, ignore_errors=True)


@contextmanager
def publishing(path: Path, job: str, names: Sequence[str]) -> Iterator[list[Path]]:
    """For a job with a fixed list of files: yield where to write each, and publish if the block succeeds."""
    with output_folder(path, job, names) as folder:
        yield [folder.new / name for name in names]
        folder.publish()


def check_folder_name(path: Path) -> None:
    if str(path) == "-" or path.is_file() or (path.suffix.lower() in _FILE_ENDINGS and not path.is_dir()):
        raise InputError(f"--out names a folder here, since there are several files, and not '{path}'.")


@contextmanager
def _removed_if_unused(folder: Path) -> Iterator[None]:
    made = not folder.exists()
    try:
        yield
    finally:
        if made:
            with suppress(OSError):
                folder.rmdir()  # only if nothing was written


@contextmanager
def locked(target: Path, lock: Path | None = None) -> Iterator[None]:
    """The system releases the lock when its process ends, so a kill leaves nothing to clear by hand."""
    lock = lock or target.with_name(f".hdherit-{target.name}.lock")
    with explaining_write_errors(target):
        while True:
            lock.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            try:
                lock_file(descriptor, target)
            except HdheritError:
                os.close(descriptor)
                raise
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), lock.stat()):
                    break
            os.close(descriptor)  # its holder has just finished, and removed it
    try:
        yield
    finally:
        with suppress(OSError):
            lock.unlink()
        os.close(descriptor)


def lock_file(descriptor: int, target: Path) -> None:
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Any other error means a file system without locks, as some on clusters are.
        if error.errno in (errno.EACCES, errno.EAGAIN):
            raise HdheritError(
                f"Another hdherit is writing {target}. Wait for it, or give each job its own --out."
            ) from error
