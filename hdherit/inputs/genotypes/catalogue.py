"""One pass over the variants of the genotype files: which are usable, and in what order."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hdherit.arrays import Booleans, Integers
from hdherit.errors import InputError
from hdherit.inputs.chromosomes import plain_chromosome
from hdherit.inputs.genotypes.records import JoinedFiles, Records, as_array, compact, records_at
from hdherit.inputs.genotypes.sites import GenotypeFile, Site, Sites
from hdherit.inputs.lists import read_variant_ids
from hdherit.inputs.tables.text import examples, quoted

_NUMBER_OR_CHROMOSOME = re.compile(r"\d+|(?:^|(?<=^chr))(?:[XYZWM]|MT|XY)(?=[:_])", re.MULTILINE)
_ALLELE = re.compile(r"(?<=[:_/,])[ACGT]+(?![a-z])")


def _forms(ids: Iterable[str]) -> set[str]:
    """rs12 and rs345 have one form, and so have 1:100:A:G and X:2000:C:CT."""
    return set(_ALLELE.sub("A", _NUMBER_OR_CHROMOSOME.sub("0", "\n".join(ids))).split("\n"))


class VariantLists:
    def __init__(self, extract: Path | None, exclude: Path | None) -> None:
        self._extract_path, self._exclude_path = extract, exclude
        self.n_extracted = self.n_excluded = 0
        self._first_ids: list[str] = []
        self.exclude_fits = not self._exclude  # some variant has an ID of a form that the list has

    @cached_property
    def _extract(self) -> set[str] | None:
        return read_variant_ids(self._extract_path) if self._extract_path else None

    @cached_property
    def _exclude(self) -> set[str]:
        return read_variant_ids(self._exclude_path) if self._exclude_path else set()

    @cached_property
    def _forms_to_exclude(self) -> set[str]:
        return _forms(self._exclude)

    def release(self) -> None:
        """Millions of IDs take more memory than the scan. They are read again if another file needs them."""
        for name in ("_extract", "_exclude", "_forms_to_exclude"):
            vars(self).pop(name, None)

    def allow(self, batch: Sites) -> Booleans:
        allowed = np.ones(len(batch), dtype=bool)
        if self._extract is None and not self._exclude:
            return allowed
        # Results name a variant without an ID by its place, so lists can too.
        ids = [name if name != "." else "{}:{}".format(*batch.site(i)) for i, name in enumerate(batch.ids)]
        self._first_ids = self._first_ids or ids[:3]
        if self._extract is not None:
            allowed = np.fromiter(map(self._extract.__contains__, ids), bool, len(ids))
            self.n_extracted += int(allowed.sum())
        if self._exclude:
            listed = np.fromiter(map(self._exclude.__contains__, ids), bool, len(ids))
            self.n_excluded += int(listed.sum())
            self.exclude_fits = self.exclude_fits or self.n_excluded > 0 or self._shares_a_form(ids)
            allowed &= ~listed
        return allowed

    def _shares_a_form(self, ids: list[str]) -> bool:
        return not self._forms_to_exclude.isdisjoint(_forms(ids))

    def nothing_extracted(self) -> InputError:
        sides = self._both_sides(self._extract or ())
        return InputError(f"No variant is left after --extract {self._extract_path}. {sides}")

    def nothing_excluded(self) -> InputError:
        return InputError(
            f"--exclude {self._exclude_path} matches no variant, and its IDs have another form. "
            f"{self._both_sides(self._exclude)}"
        )

    def _both_sides(self, listed: Iterable[str]) -> str:
        return (
            f"It has {examples(sorted(listed)[:3]) or 'no IDs'}; the genotypes have "
            f"{examples(self._first_ids)}. List variant IDs as the genotypes have them; for ranges, "
            "`plink2 --extract range FILE --write-snplist` writes the IDs."
        )


@dataclass(frozen=True)
class Chromosome:
    """Usable variants, or a run of them."""

    name: str  # as the file spells it
    positions: Integers
    records: Records


def joined(parts: Sequence[Chromosome]) -> Chromosome:
    """Sorted by position, under the name of the first."""
    positions = np.concatenate([part.positions for part in parts])
    order = np.argsort(positions, kind="stable")
    records = np.concatenate([as_array(part.records) for part in parts])
    return Chromosome(parts[0].name, positions[order], compact(records[order]))


class Catalogue:
    """Chromosomes go by their plain names, in the order in which they were met."""

    def __init__(self, lists: VariantLists) -> None:
        self.counts: Counter[str] = Counter()
        self.joined = JoinedFiles()
        self.chromosomes: dict[str, Chromosome] = {}
        self.lengths: dict[str, int] = {}  # the last position, whether or not that variant is usable
        self._lists = lists
        self._file_of: dict[str, GenotypeFile] = {}

    def add(self, file: GenotypeFile) -> None:
        runs: dict[str, list[Chromosome]] = defaultdict(list)
        # Sort keys of neighbours at one position, which spare a sorted file a second pass.
        tie_keys: dict[int, str] = {}
        first = self.joined.starts[-1]
        for batch in file.all_sites():
            usable = self._usable(batch)
            for code, name in enumerate(batch.chrom_names):
                plain, own = self._claim(name, file), batch.chrom_codes == code
                self.lengths[plain] = max(self.lengths.get(plain, 0), int(batch.positions[own].max()))
                if len(rows := np.flatnonzero(usable & own)):
                    positions = batch.positions[rows]
                    runs[plain].append(Chromosome(name, positions, compact(rows + first)))
                    may_tie = _tied(positions)
                    may_tie[[0, -1]] = True
                    tie_keys.update((first + i, _tie_key(batch.site(i))) for i in rows[may_tie].tolist())
            first += len(batch)
        self.joined.files.append(file)
        self.joined.starts.append(first)
        self._break_ties({plain: joined(runs.pop(plain)) for plain in list(runs)}, tie_keys)

    def _claim(self, name: str, file: GenotypeFile) -> str:
        plain = plain_chromosome(name)
        if (other := self._file_of.setdefault(plain, file)) is not file:
            raise InputError(
                f"Chromosome {quoted(name)} is in both {other.paths[0]} and {file.paths[0]}. "
                "Write the path so that {chrom} matches one file for each chromosome."
            )
        return plain

    def _usable(self, batch: Sites) -> Booleans:
        listed = self._lists.allow(batch)
        usable = listed & (batch.positions > 0)
        self.counts["variants_excluded"] += int((~listed).sum())
        self.counts["variants_without_position"] += int(listed.sum() - usable.sum())
        self.counts["variants_read"] += len(batch)
        return usable

    def _break_ties(self, chromosomes: dict[str, Chromosome], tie_keys: dict[int, str]) -> None:
        tied = {plain: np.flatnonzero(_tied(chrom.positions)) for plain, chrom in chromosomes.items()}
        records = {plain: records_at(chromosomes[plain].records, at).tolist() for plain, at in tied.items()}
        unseen = [record for own in records.values() for record in own if record not in tie_keys]
        for record, site in self.joined.sites(np.array(unseen, dtype=np.int64)).items():
            tie_keys[record] = _tie_key(site)
        for plain, chrom in chromosomes.items():
            ordered, own = as_array(chrom.records), records[plain]
            keys = zip(chrom.positions[tied[plain]].tolist(), map(tie_keys.get, own), own, strict=True)
            ordered[tied[plain]] = [record for _, _, record in sorted(keys)]
            self.chromosomes[plain] = Chromosome(chrom.name, chrom.positions, compact(ordered))


def _tied(positions: Integers) -> Booleans:
    same = positions[1:] == positions[:-1]
    tied: Booleans = np.append(same, False) | np.append(False, same)
    return tied


def _tie_key(site: Site) -> str:
    return "\t".join([*sorted((site.counted_allele, site.other_allele)), site.id])
