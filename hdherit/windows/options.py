"""The options that decide which variants a window holds, and on what scale."""

from dataclasses import dataclass
from typing import Literal

Anchor = Literal["gene", "tss", "midpoint"]
Scale = Literal["sample", "hwe", "none"]


@dataclass(frozen=True)
class WindowOptions:
    window: int = 1_000_000
    anchor: Anchor = "gene"
    maf: float = 0.01
    geno: float = 0.1
    scale: Scale = "sample"
    prune: float | Literal["paper"] | None = None
    seed: int = 0
    least_carriers: int = 0  # of the minor allele
