"""Cis-heritability of gene expression.

For whole studies: `scan`, `finemap_scan`, `partition`, `compare`, `summary`, `report` and `export`.
For one window, as arrays: `fit`, `finemap`, `fit_summary` and `effect_intervals`.
"""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

from hdherit.errors import HdheritError, InputError

if TYPE_CHECKING:
    from hdherit.api.one_window import effect_intervals, finemap, fit
    from hdherit.api.pooled import compare, partition
    from hdherit.api.results import export, report, summary
    from hdherit.api.scans import finemap_scan, scan
    from hdherit.api.summary_statistics import fit_summary
    from hdherit.results.groups import group_table

__version__ = "0.4.0"
__all__ = [
    "HdheritError",
    "InputError",
    "compare",
    "effect_intervals",
    "export",
    "finemap",
    "finemap_scan",
    "fit",
    "fit_summary",
    "group_table",
    "partition",
    "report",
    "scan",
    "summary",
]

# Loaded on first use, so that the command line can limit BLAS threads before numpy starts them.
_HOMES = {
    "api.one_window": ("effect_intervals", "finemap", "fit"),
    "api.pooled": ("compare", "partition"),
    "api.results": ("export", "report", "summary"),
    "api.scans": ("finemap_scan", "scan"),
    "api.summary_statistics": ("fit_summary",),
    "results.groups": ("group_table",),
}

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"hdherit.{home}"), name)
    raise AttributeError(f"module 'hdherit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
