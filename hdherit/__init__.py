"""Cis-heritability of gene expression: `scan` on files; `fit`, `finemap` and `effect_intervals` on arrays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hdherit.errors import HdheritError, InputError

if TYPE_CHECKING:
    from hdherit.analyses.effects.battey_reid import effect_intervals
    from hdherit.api.fine_mapping import finemap
    from hdherit.api.heritability import fit, scan
    from hdherit.api.summary_statistics import fit_summary
    from hdherit.results.groups import group_table

__version__ = "0.4.0"
__all__ = [
    "HdheritError",
    "InputError",
    "effect_intervals",
    "finemap",
    "fit",
    "fit_summary",
    "group_table",
    "scan",
]

# Loaded on first use, so that the command line can limit BLAS threads before numpy starts them.
_HOMES = {
    "finemap": "hdherit.api.fine_mapping",
    "fit": "hdherit.api.heritability",
    "group_table": "hdherit.results.groups",
    "fit_summary": "hdherit.api.summary_statistics",
    "scan": "hdherit.api.heritability",
    "effect_intervals": "hdherit.analyses.effects.battey_reid",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hdherit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
