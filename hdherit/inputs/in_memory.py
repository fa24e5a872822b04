"""Tables in memory wait in a private folder, so that the readers of files serve them too."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PREFIX = "hdherit-tables-"


@contextmanager
def folder_for_tables() -> Iterator[Path]:
    """A file in it has the name of its argument."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder:
        yield Path(folder)


def as_given(text: object) -> str:
    """A path or a message, with each such file called by its argument."""
    folder = re.escape(str(Path(tempfile.tempdir or "", _PREFIX)))
    return re.sub(rf"{folder}\w+/([\w-]+)(\.tsv|\.parquet)?", r"<\1 in memory>", str(text))
