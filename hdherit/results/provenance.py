"""The record of how a table was made. Checkpoints and `merge` compare its `identity`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

FORMAT_VERSION = 4
STREAMED = "streamed"  # the key under which it names the tables that are never held whole


def identity(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """All that the numbers depend on, by a name for the user. Paths and threads are not part of it."""
    options = {f"--{name.replace('_', '-')}": value for name, value in provenance["options"].items()}
    return {"hdherit version": provenance["version"], **options, **provenance["digests"]}


def count_statuses(table: pa.Table) -> dict[str, int]:
    return dict(Counter(table["status"].to_pylist()).most_common())
