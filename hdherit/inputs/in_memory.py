"""Tables in memory wait in a private folder, so that the readers of files serve them too."""

import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hdherit.errors import HdheritError

_PREFIX = "hdherit-tables-"


@contextmanager
def folder_for_tables() -> Iterator[Path]:
    """A file in it has the name of its argument, by which errors and the log then call it."""
    logger = logging.getLogger("hdherit")
    logger.handlers.insert(0, renaming := _Renaming())
    try:
        with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder:
            yield Path(folder)
    except HdheritError as error:
        error.args = tuple(map(as_given, error.args))
        raise
    finally:
        logger.removeHandler(renaming)


class _Renaming(logging.Handler):
    """A logger's own filters would miss the records of the loggers below it."""

    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = as_given(record.getMessage()), None


def as_given(text: object) -> str:
    """A path or a message, with each such file called by its argument."""
    folder = re.escape(str(Path(tempfile.tempdir or "", _PREFIX)))
    return re.sub(rf"{folder}\w+/([\w-]+)(\.tsv|\.parquet|\.gmt)?", r"<\1 in memory>", str(text))
