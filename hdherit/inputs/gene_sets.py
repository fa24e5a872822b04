"""Sets of genes: two columns, a gene and its set or score, or a GMT file."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from hdherit.arrays import Integers
from hdherit.errors import InputError
from hdherit.inputs.annotation.gene_ids import GeneFinder
from hdherit.inputs.lists import read_rows
from hdherit.inputs.tables.cells import MISSING, is_fraction, is_number, plain_name
from hdherit.inputs.tables.delimited import filled, split, with_decimal_point
from hdherit.inputs.tables.text import counted, examples, read_lines

log = logging.getLogger(__name__)

Lookup = Callable[[str], list[int]]

# Of the two columns, in a table that may have others.
_HEADINGS = (("geneid", "gene", "genename", "genesymbol", "symbol"), ("set", "geneset", "group", "gsname"))
_SCORE_BINS = 5


@dataclass(frozen=True)
class GeneSets:
    path: Path
    pairs: list[tuple[str, str]]  # a gene and its set; in a file of two columns, perhaps the other way round
    described: list[tuple[str, str]] = field(default_factory=list)  # a GMT line's second field, and its set

    def rows(self, ids: Sequence[str], names: Sequence[str | None]) -> dict[str, Integers]:
        """The indices of each set's genes, which may be given by ID or by name."""
        find = _lookup(ids, names)
        if _is_gmt(self.path):
            # Some files have no descriptions. That of TP53_TARGETS may well be TP53.
            firsts = [(cell, name) for cell, name in self.described if cell not in re.split(r"[\s_]", name)]
            pairs = [*self.pairs, *((gene, name) for gene, name in firsts if find(gene))]
        else:
            pairs = _binned(_genes_first(self.pairs, find), find, self.path)
        members: dict[str, set[int]] = defaultdict(set)
        for gene, name in pairs:
            members[name].update(find(gene))
        listed = dict.fromkeys(gene for gene, _ in pairs)
        found = sum(bool(find(gene)) for gene in listed)
        if not found:
            hint = "" if any(names) else " They have no gene names; an --annotation with names adds those."
            raise InputError(
                f"No gene of {self.path} ({examples(listed)}) is among the results, whose IDs are like "
                f"{examples(ids[:2])}.{hint}"
            )
        log.info(f"{self.path}: {counted(len(members), 'set')}; found {found:,} of {len(listed):,} genes.")
        return {name: np.array(sorted(genes), dtype=np.int64) for name, genes in members.items()}


def read_gene_sets(path: Path) -> GeneSets:
    pairs, described = _read_gmt(path) if _is_gmt(path) else (_read_two_columns(path), [])
    if not pairs:
        raise InputError(
            f"{path} lists no gene set. Write a gene and its set on each line, or give a GMT file with tabs "
            "between a set's name, its description and its genes."
        )
    return GeneSets(path, pairs, described)


def _is_gmt(path: Path) -> bool:
    return ".gmt" in map(str.lower, path.suffixes)


def _read_gmt(path: Path) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    pairs, described = [], []
    lines: dict[str, int] = {}
    for line in read_lines(path):
        name, *rest = filled(split(line, "\t", path))
        name = " ".join(name.split())
        if rest[1:] and lines.setdefault(name, line.number) != line.number:
            raise InputError(
                f"{path}: lines {lines[name]} and {line.number} both name the set {examples([name])}. "
                "Rename or remove one."
            )
        pairs += [(gene, name) for gene in rest[1:] if gene]
        described += [(cell, name) for cell in rest[:1] if cell]
    return pairs, described


def _read_two_columns(path: Path) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []
    columns = None
    for number, cells in read_rows(path):
        if not pairs and not columns and (columns := _named_columns(cells)):
            continue
        if len(cells) > 2 and not columns:
            raise InputError(
                f"{path}, line {number} has {len(cells)} fields. Give two columns, a gene and its set, or "
                "head them gene and set. The name of a GMT file must end in .gmt."
            )
        gene, name = (cells[column] if column < len(cells) else "" for column in columns or (0, 1))
        # Otherwise a title, or a gene in no set.
        if gene not in MISSING and name not in MISSING:
            pairs.append((gene, " ".join(name.split())))
    return pairs


def _named_columns(cells: list[str]) -> list[int] | None:
    headings = list(map(plain_name, cells))
    found = [[headings.index(name) for name in names if name in headings] for names in _HEADINGS]
    return [places[0] for places in found] if all(found) else None


def _genes_first(pairs: list[tuple[str, str]], find: Lookup) -> list[tuple[str, str]]:
    """The genes are in the column with more known ones. A header names neither a gene nor a set."""
    first, second = (sum(bool(find(cell)) for cell in set(column)) for column in zip(*pairs, strict=True))
    pairs = [(gene, name) for name, gene in pairs] if second > first else pairs
    gene, name = pairs[0]
    is_header = len(pairs) > 1 and not find(gene) and Counter(other for _, other in pairs)[name] == 1
    return pairs[1:] if is_header else pairs


def _binned(pairs: list[tuple[str, str]], find: Lookup, path: Path) -> list[tuple[str, str]]:
    """A score becomes sets of about equally many of the results' genes. Numbered modules stay as they are."""
    labels = Counter(with_decimal_point(name) for _, name in pairs)
    mostly_single = 2 * len(labels) > len(pairs)
    if len(labels) <= _SCORE_BINS or not (mostly_single or any(map(is_fraction, labels))):
        return pairs
    if not all(map(is_number, labels)):
        if len(labels) < len(pairs):
            return pairs
        raise InputError(
            f"{path} would give each gene a set of its own ({examples(labels)}). Write a gene and its set, "
            "or a gene and a plain number, on each line."
        )
    scored = sorted((float(with_decimal_point(name)), gene) for gene, name in pairs if find(gene))
    if not scored:
        return pairs
    scores = np.array([score for score, _ in scored])
    # Equal scores stay together.
    bins = scores.searchsorted(scores) * _SCORE_BINS // len(scores)
    names = {each: "{:.15g} to {:.15g}".format(*scores[bins == each][[0, -1]]) for each in set(bins.tolist())}
    log.info(f"{path} has a score for each gene, which is cut into {counted(len(names), 'set')}.")
    return [(gene, names[each]) for (_, gene), each in zip(scored, bins.tolist(), strict=True)]


def _lookup(ids: Sequence[str], names: Sequence[str | None]) -> Lookup:
    finder = GeneFinder(ids, names)
    return cache(lambda gene: finder.candidates(gene) or finder.named(gene))
