"""Sets of SNPs from another genome build.

Promoters, exons, peaks and chromatin states begin and end where genes do. Between two builds, long
stretches of a chromosome move by one distance, so the sets then fit the genes best at that distance.
"""

from collections import Counter
from pathlib import Path

import numpy as np
from scipy.special import pdtrc

from hdherit.arrays import Integers
from hdherit.errors import InputError
from hdherit.inputs.preparation.scores import evenly
from hdherit.inputs.snp_sets import SnpSets
from hdherit.inputs.study import Genes
from hdherit.inputs.tables.text import quoted

_STEP = 1000  # bases; all else is in steps
_FARTHEST, _PEAK_WIDTH = 3000, 50
_APART = 10  # nearer genes would count one interval twice
_MOST_CHROMOSOMES, _MOST_LANDMARKS = 5, 1000
_BY_CHANCE = 1e-6  # for one set and chromosome, at any distance


def require_build_of_genes(source: Path, sets: SnpSets, genes: Genes) -> None:
    sizes = Counter(filter(None, genes.genotyped_chrom))
    names = sets.chromosomes(sizes)
    for chrom in sorted(filter(None, names), key=lambda each: (-sizes[each], each))[:_MOST_CHROMOSOMES]:
        own = np.array(genes.genotyped_chrom) == chrom
        ends = np.unique(np.r_[genes.start[own], genes.end[own]] // _STEP)
        landmarks = ends[np.diff(ends, prepend=-_APART) >= _APART]
        landmarks = landmarks[evenly(len(landmarks), _MOST_LANDMARKS)]
        for each in sets.sets:
            if names[chrom] in each.edges and (shift := _shift(landmarks, each.edges[names[chrom]] // _STEP)):
                raise InputError(
                    f"{source} is of another genome build than the genes: on chromosome {chrom}, the "
                    f"intervals of {quoted(each.name)} line up with the genes only when moved by "
                    f"{-shift:+,} kb. Lift the file over to the build of the genotypes and genes."
                )


def _shift(landmarks: Integers, edges: Integers) -> int | None:
    """From the genes to the edges, if one distance stands out and is not 0."""
    # A step either way counts too, and the first shift is at index 0.
    has_edge = np.zeros(landmarks[-1] + 2 * _FARTHEST + 1, np.uint8)
    near = np.concatenate([edges + _FARTHEST + step for step in (-1, 0, 1)])
    has_edge[near[near < len(has_edge)]] = 1
    hits = np.lib.stride_tricks.sliding_window_view(has_edge, 2 * _FARTHEST + 1)[landmarks].sum(axis=0)
    peaks = hits[1:].reshape(-1, _PEAK_WIDTH).max(axis=1)
    # What the higher peaks of chance reach, since genes and intervals both cluster.
    usual, shift = max(float(np.quantile(peaks, 0.9)), 1), int(hits.argmax()) - _FARTHEST
    if not hits.any() or pdtrc(hits.max() - 1, usual) * len(peaks) > _BY_CHANCE:
        return None
    # A set that was drawn at some distance from the genes is on both of their sides.
    rivals = np.abs(np.arange(-_FARTHEST, _FARTHEST + 1)[:, None] - [0, -shift]).min(axis=1) <= _PEAK_WIDTH
    return shift if hits[rivals].max() - usual < (hits.max() - usual) / 2 else None
