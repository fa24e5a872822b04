"""The genes of all the tissues as one list, with one window each."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdherit.arrays import Booleans, Integers
from hdherit.inputs.annotation.gene_ids import without_version
from hdherit.inputs.study import Genes
from hdherit.inputs.tables.text import counted, examples
from hdherit.windows.plan import WindowOptions, anchors

log = logging.getLogger(__name__)

ABSENT = -1


@dataclass(frozen=True)
class MatchedGenes:
    genes: Genes  # without values; each spans what its window's flanks start from
    rows: Integers  # genes × tissues: the gene's place among the tissue's own, or ABSENT
    positions_differ: Booleans  # so much that there is no one window


class _Place(NamedTuple):
    genotyped_chrom: str | None
    chrom: str
    start: int
    end: int


def match_genes(tissues: Sequence[Genes], options: WindowOptions) -> MatchedGenes:
    """Nothing here depends on the order of the tissues."""
    rows = _match_ids([own.ids for own in tissues])
    spans = [anchors(own, options) for own in tissues]
    ids, names, windows, widened, differ = [], [], [], [], []
    for own_rows in rows.tolist():
        found = [(tissues[t], row, spans[t]) for t, row in enumerate(own_rows) if row != ABSENT]
        ids.append(min(own.ids[row] for own, row, _ in found))
        names.append(min(filter(None, (own.names[row] for own, row, _ in found)), default=None))
        places = {
            _Place(own.genotyped_chrom[row], chrom, int(starts[row]), int(ends[row]))
            for own, row, (starts, ends) in found
            if (chrom := own.chrom[row])
        }
        covering = _covering(places, options.window)
        differ.append(bool(places) and covering is None)
        if covering and len({place[2:] for place in places}) > 1:
            widened.append(ids[-1])
        windows.append(covering or _Place(None, "", 0, 0))
    _log_positions(widened, [gene for gene, differs in zip(ids, differ, strict=True) if differs])
    start, end = np.array([window[2:] for window in windows], dtype=np.int64).reshape(-1, 2).T
    genes = Genes(
        ids=ids,
        names=names,
        chrom=[window.chrom or None for window in windows],
        genotyped_chrom=[window.genotyped_chrom for window in windows],
        start=start,
        end=end,
        strand=np.zeros_like(start),
        values=np.empty((len(ids), 0)),
    )
    return MatchedGenes(genes, rows, np.array(differ, dtype=bool))


def _match_ids(tissues: Sequence[Sequence[str]]) -> Integers:
    """Versions are ignored, unless they are all that tells two of a tissue's genes apart."""
    stems = [list(map(without_version, ids)) for ids in tissues]
    ambiguous = {stem for own in stems for stem, count in Counter(own).items() if count > 1}
    rows: dict[str, list[int]] = defaultdict(lambda: [ABSENT] * len(tissues))
    for tissue, (ids, own) in enumerate(zip(tissues, stems, strict=True)):
        for row, (gene, stem) in enumerate(zip(ids, own, strict=True)):
            rows[gene if stem in ambiguous else stem][tissue] = row
    return np.array([rows[gene] for gene in sorted(rows)], dtype=np.int64).reshape(-1, len(tissues))


def _covering(places: set[_Place], flank: int) -> _Place | None:
    """None without a place, or if one of them is outside another's window."""
    if len({place.genotyped_chrom for place in places}) != 1:
        return None
    genotyped, chroms, starts, ends = zip(*places, strict=True)
    if max(starts) - min(ends) > flank:
        return None
    return _Place(genotyped[0], min(chroms), min(starts), max(ends))


def _log_positions(widened: Sequence[str], unplaced: Sequence[str]) -> None:
    if widened:
        log.info(
            f"The tissues' positions differ a little for {counted(len(widened), 'gene')} "
            f"({examples(widened)}); each window covers them all."
        )
    if unplaced:
        log.warning(
            f"Left out {counted(len(unplaced), 'gene')} that the tissues place far apart "
            f"({examples(unplaced)}). If their genome builds differ, give all of them one --annotation in "
            "the build of the genotypes."
        )
