"""The progress bar."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(total: int, unit: str, quiet: bool = False, initial: int = 0) -> Any:
    """A bar on stderr, drawn only on a terminal."""
    tqdm.monitor_interval = 0  # its thread would be running when the workers fork
    return tqdm(total=total, initial=initial, unit=unit, file=sys.stderr, disable=quiet or None, leave=False)
