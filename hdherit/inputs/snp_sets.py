"""Sets of SNPs, given as stretches of the genome in BED files, and the check of their genome build.

Promoters, exons, peaks and chromatin states begin and end where genes do. Between two builds, long
stretches of a chromosome move by one distance, so the sets then fit the genes best at that distance.
"""

import logging
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import pdtrc

from hdherit.arrays import Booleans, Integers
from hdherit.errors import InputError
from hdherit.inputs.chromosomes import ChromosomeNames, plain_chromosome
from hdherit.inputs.preparation.scores import evenly
from hdherit.inputs.study import Genes
from hdherit.inputs.tables.delimited import PREVIEW_ROWS, filled, separator_of, split
from hdherit.inputs.tables.text import Line, counted, examples, quoted, read_lines

log = logging.getLogger(__name__)

MOST_SETS = 200
# Beyond this, a file's fourth column labels its intervals (peak_1, peak_2, ...) and not its sets.
_MOST_NAMES = 100
_LAST_POSITION = 2**40
_STEP = 1000  # bases; all else is in steps
_FARTHEST, _PEAK_WIDTH = 3000, 50
_APART = 10  # nearer genes would count one interval twice
_MOST_CHROMOSOMES, _MOST_LANDMARKS = 5, 1000
_BY_CHANCE = 1e-6  # for one set and chromosome, at any distance


@dataclass(frozen=True)
class SnpSet:
    name: str
    # By plain chromosome name: start, end, start, end, ... as in BED, increasing and never touching.
    edges: dict[str, Integers]


@dataclass(frozen=True)
class SnpSets:
    """A position's pattern says which of the sets hold it. Pattern 0 is none of them."""

    sets: tuple[SnpSet, ...] = ()

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.sets]

    @property
    def members(self) -> Booleans:
        """Patterns × sets."""
        return self._segments[0]

    def patterns(self, chrom: str | None, positions: Integers) -> Integers:
        """`chrom` is a plain name of the sets, and positions count from 1."""
        if chrom not in self._segments[1]:
            return np.zeros(len(positions), dtype=np.int64)
        edges, patterns = self._segments[1][chrom]
        return patterns[edges.searchsorted(positions)]

    @cached_property
    def _segments(self) -> tuple[Booleans, dict[str | None, tuple[Integers, Integers]]]:
        """The patterns, and for each chromosome the edges of all sets and the pattern before each."""
        width, nowhere = len(self.sets) // 8 + 1, np.empty(0, dtype=np.int64)
        edges, bits = {}, [np.zeros((1, width), np.uint8)]
        for chrom in sorted({chrom for each in self.sets for chrom in each.edges}):
            own = [each.edges.get(chrom, nowhere) for each in self.sets]
            edges[chrom] = np.unique(np.concatenate(own))
            changes = np.zeros((len(edges[chrom]) + 1, width), np.uint8)
            for number, each in enumerate(own):
                changes[edges[chrom].searchsorted(each) + 1, number // 8] |= 128 >> number % 8
            bits.append(np.bitwise_xor.accumulate(changes))
        distinct, patterns = np.unique(np.concatenate(bits).view(f"V{width}").ravel(), return_inverse=True)
        members = np.unpackbits(distinct.view(np.uint8).reshape(-1, width), axis=1, count=len(self.sets))
        by_chrom = np.split(patterns, np.cumsum([len(each) for each in bits]))[1:-1]
        return members.astype(bool), dict(zip(edges, zip(edges.values(), by_chrom, strict=True), strict=True))

    def chromosomes(self, genotyped: Collection[str]) -> dict[str | None, str]:
        """For each genotyped chromosome that has intervals, its name among the sets."""
        own = sorted({chrom for each in self.sets for chrom in each.edges})
        names = ChromosomeNames(own, genotyped)
        by_key = {names.key(chrom): chrom for chrom in reversed(own)}
        return {chrom: by_key[names.key(chrom)] for chrom in genotyped if names.key(chrom) in by_key}

    def record(self) -> list[dict[str, Any]]:
        """For JSON. Each edge is given as its distance from the one before, which halves the text."""
        return [
            {"name": each.name, "steps": {c: np.diff(e, prepend=0).tolist() for c, e in each.edges.items()}}
            for each in self.sets
        ]

    @classmethod
    def of_record(cls, record: Sequence[dict[str, Any]]) -> "SnpSets":
        return cls(
            tuple(
                SnpSet(each["name"], {c: np.cumsum(s, dtype=np.int64) for c, s in each["steps"].items()})
                for each in record
            )
        )


def read_snp_sets(paths: Sequence[Path]) -> list[tuple[Path, SnpSet]]:
    """Each set with its file. A name that several files use is put after the name of its file."""
    found = [(path, each) for path in paths for each in _read_bed(path)]
    if len(found) > MOST_SETS:
        raise InputError(f"--snp-sets gives {len(found):,} sets, and the limit is {MOST_SETS}. Give fewer.")
    uses, taken = Counter(each.name for _, each in found), Counter[str]()
    for place, (path, each) in enumerate(found):
        name = each.name if uses[each.name] == 1 or each.name == _stem(path) else f"{_stem(path)}:{each.name}"
        taken[name] += 1
        found[place] = path, SnpSet(name if taken[name] == 1 else f"{name} ({taken[name]})", each.edges)
    return found


def require_shared_chromosomes(source: Path, sets: SnpSets, genes: Genes) -> None:
    """Sets on none of the genes' chromosomes are a mistake, and on only some of them they may be."""
    with_genes = list(dict.fromkeys(filter(None, genes.genotyped_chrom)))
    if with_genes and not sets.chromosomes(with_genes):
        own = (chrom for each in sets.sets for chrom in each.edges)
        raise InputError(
            f"The intervals of {source} are on other chromosomes ({examples(own)}) than the genes and their "
            f"SNPs ({examples(with_genes)}). Check the names, and that the file covers these chromosomes."
        )
    warn_of_bare_chromosomes(source, sets, genes)


def warn_of_bare_chromosomes(source: Path, sets: SnpSets, genes: Genes) -> None:
    with_genes = dict.fromkeys(filter(None, genes.genotyped_chrom))
    shared = sets.chromosomes(with_genes)
    if others := [chrom for chrom in with_genes if chrom not in shared]:
        log.warning(f"{source} has no interval on chromosome {examples(others)}; its sets hold no SNP there.")


def _read_bed(path: Path) -> list[SnpSet]:
    if {".bedgraph", ".bdg", ".bg"} & {suffix.lower() for suffix in path.suffixes}:
        raise InputError(
            f"{path} is a bedGraph, whose fourth column is a signal and not the name of a set. Keep the "
            "intervals above a threshold, and give their first three columns as a .bed file."
        )
    names: dict[str, int] = {}
    by_chrom: dict[str, array[int]] = defaultdict(lambda: array("q"))
    for chrom, start, end, name in bed_intervals(path):
        number = names.setdefault(name, len(names)) if len(names) <= _MOST_NAMES else 0
        by_chrom[chrom].extend((start, end, number))
    if not names:
        raise InputError(
            f"{path} has no interval. A BED file has a chromosome, a start and an end on each line."
        )
    if whole := len(names) > _MOST_NAMES:
        log.warning(
            f"{path} has over {_MOST_NAMES} names in column 4, so the whole file is taken as one set."
        )
        names = {"": 0}
    parts = defaultdict(list)
    for chrom, values in by_chrom.items():
        parts[plain_chromosome(chrom)].append(np.array(values).reshape(-1, 3))
    rows = {chrom: np.concatenate(each) for chrom, each in sorted(parts.items())}
    sets = []
    for name, number in sorted(names.items(), key=lambda item: _in_natural_order(item[0])):
        own = {chrom: each if whole else each[each[:, 2] == number] for chrom, each in rows.items()}
        sets.append(SnpSet(name or _stem(path), {c: _merged(each) for c, each in own.items() if len(each)}))
    log.info(f"{path}: {counted(sum(map(len, rows.values())), 'interval')} in {counted(len(sets), 'set')}")
    return sets


def bed_intervals(path: Path) -> Iterator[tuple[str, int, int, str]]:
    started, separator = False, separator_of(list(islice(_data_lines(path), PREVIEW_ROWS)))
    for line in _data_lines(path):
        number, cells = line.number, filled(split(line, separator, path))
        try:
            # R writes 100000 as 1e+05.
            start, end = float(cells[1]), float(cells[2])
        except (IndexError, ValueError):
            is_heading = not started and not any(cell[:1].isdigit() for cell in cells[1:3])
            if is_heading or not cells:
                continue
            start = end = -1.0
        if not (start.is_integer() and end.is_integer() and 0 <= start < end < _LAST_POSITION):
            raise InputError(
                f"{path}, line {number} is not an interval: {quoted(' '.join(cells[:3]))}. A BED file has a "
                "chromosome, a start counted from 0 and a greater end; the SNP at 100 is 99 to 100."
            )
        started = True
        name = "" if cells[3:4] in ([], ["."]) else " ".join(cells[3].split())
        yield cells[0], int(start), int(end), name


def _data_lines(path: Path) -> Iterator[Line]:
    """The others have spaces in any file, so they must not decide its separator: names have spaces too."""
    remarks = ("#", "track", "browser")
    return (line for line in read_lines(path) if not line.text.lstrip(' \t"').startswith(remarks))


def _merged(intervals: Integers) -> Integers:
    order = np.argsort(intervals[:, 0])
    starts, ends = intervals[order, 0], np.maximum.accumulate(intervals[order, 1])
    gap = starts[1:] > ends[:-1]
    return np.column_stack([starts[np.append(True, gap)], ends[np.append(gap, True)]]).ravel()


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz").removesuffix(".zst")).stem


def _in_natural_order(name: str) -> tuple[str, str]:
    """2_Weak_Promoter comes before 10_Txn_Elongation."""
    rest = name.lstrip("0123456789")
    return name[: len(name) - len(rest)].zfill(20), rest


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
