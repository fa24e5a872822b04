"""The genotyped samples, and matching other files' IDs to them."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path

from hdherit.errors import InputError
from hdherit.inputs.lists import ListedSample, read_sample_list
from hdherit.inputs.tables.text import counted, examples, quoted

logger = logging.getLogger(__name__)

SampleId = tuple[str | None, str]  # FID, where the file has one, and IID


def r_name(name: str) -> str:
    """As `read.table` and `data.frame` rewrite a heading: 1001 becomes X1001, and GTEX-1117F GTEX.1117F."""
    if name.isalnum():
        return name if name[0].isalpha() else f"X{name}"
    prefix = "" if re.match(r"[^\W\d_]|\.(?!\d)", name) else "X"
    return prefix + re.sub(r"[^\w.]", ".", name)


def by_r_name(names: Collection[str]) -> dict[str, str]:
    """The names that R would change, by what it makes of them, wherever that leaves no doubt."""
    bearers = defaultdict(list)
    for name in names:
        if (new := r_name(name)) != name:
            bearers[new].append(name)
    return {new: old[0] for new, old in bearers.items() if len(old) == 1 and new not in names}


def are_column_numbers(names: Iterable[str]) -> bool:
    """R calls columns without a name X1, X2 and so on. They are not the samples 1, 2 and so on."""
    numbered = {name for name in names if re.fullmatch(r"X\d+", name)}
    return len(numbered) > 1 and numbered == {f"X{i + 1}" for i in range(len(numbered))}


def skeleton(name: str) -> tuple[str, ...]:
    """What is left of an ID whatever its punctuation, leading zeros, letter case, or X in front."""
    parts = re.findall(r"\d+|[^\W\d_]+", re.sub(r"^X(?=\d)|\.0$", "", name).lower())
    return tuple(part.lstrip("0") for part in parts)


class GenotypedSamples:
    """A sample is known by its index here. IDs are text, and FID counts only where an IID repeats."""

    def __init__(self, ids: Sequence[SampleId], origin: str) -> None:
        self.ids = ids
        self.origin = origin
        self.allowed = set(range(len(ids)))
        repeats = Counter(iid for _, iid in ids)
        self.names = [iid if repeats[iid] == 1 or fid is None else f"{fid}_{iid}" for fid, iid in ids]
        self._named: dict[str, list[int]] = defaultdict(list)
        for index, ((_, iid), name) in enumerate(zip(ids, self.names, strict=True)):
            for key in {iid, name}:
                self._named[key].append(index)
        for index, iid in enumerate(_undoubled([iid for _, iid in ids])):
            self._named[iid].append(index)
        self._in_lower_case: dict[str, list[str]] = defaultdict(list)
        for name in self._named:
            self._in_lower_case[name.lower()].append(name)
        self._by_r_name = by_r_name(self._named)
        self._changed_by_r = set(self._by_r_name.values())

    def _before_r(self, ids: Sequence[SampleId]) -> Sequence[SampleId]:
        """R renames every ID that it dislikes, so a file that still has one did not pass through it."""
        names = [iid for _, iid in ids]
        if self._by_r_name.keys().isdisjoint(names):
            return ids
        if not self._changed_by_r.isdisjoint(names) or are_column_numbers(names):
            return ids
        return [(fid, self._by_r_name.get(iid, iid)) for fid, iid in ids]

    def _respelled(self, ids: Sequence[SampleId]) -> Sequence[SampleId]:
        """Letter case is overlooked only in a file that has no exact match: `a1` and `A1` may be two."""
        ids = self._before_r(ids)
        if any(iid in self._named for _, iid in ids):
            return ids
        joined = [(fid, f"{fid}_{iid}") for fid, iid in ids if fid is not None]
        if len(joined) == len(ids) and any(name in self._named for _, name in joined):
            return joined  # as PLINK names the samples of a VCF that it writes
        spellings = (self._in_lower_case.get(iid.lower(), []) for _, iid in ids)
        return [
            (fid, names[0] if len(names) == 1 else iid)
            for (fid, iid), names in zip(ids, spellings, strict=True)
        ]

    def _candidates(self, sample: SampleId, fid_counts: bool = False) -> list[int]:
        fid, iid = sample
        found = self._named.get(iid, [])
        if fid is not None and (fid_counts or len(found) > 1):
            return [index for index in found if self.ids[index][0] == fid]
        return found

    def donor(self, sample: int) -> int:
        """Whose genotypes a sample has."""
        return sample

    def has(self, name: str) -> bool:
        return name in self._named

    def hits(self, ids: Iterable[SampleId], id_map: Mapping[str, str]) -> int:
        """How many genotyped samples these IDs could name, as they are or through the map."""
        keys = set(ids)
        keys.update([(fid, id_map[iid]) for fid, iid in keys if iid in id_map])
        return len({index for key in self._respelled(list(keys)) for index in self._candidates(key)})

    def restrict(self, keep: Path | None, remove: Path | None) -> None:
        if keep:
            self.allowed &= self._listed(keep, required=True)
        if remove:
            self.allowed -= self._listed(remove, required=False)
        if not self.allowed:
            raise InputError(f"No sample of {self.origin} is left after removing those in {remove}.")

    def _listed(self, path: Path, required: bool) -> set[int]:
        lines = read_sample_list(path)
        self._refuse_several_on_a_line(lines, path)
        ids = self._respelled([line.id for line in lines])
        repeated = _in_several_families(ids)
        found = [self._candidates(sample, sample[1] in repeated) for sample in ids]
        listed = {index for candidates in found for index in candidates}
        if not listed and self.hits([(None, fid) for fid, _ in ids if fid], {}):
            raise InputError(
                f"{path} has sample IDs in its first column, but the second is read as the ID (FID IID). "
                "Keep the first column alone, or add a header that names it IID."
            )
        if not listed and (required or self._written_otherwise([iid for _, iid in ids])):
            raise InputError(
                f"{path} names no sample of {self.origin}. "
                f"It has {examples(iid for _, iid in ids) or 'no IDs'}; "
                f"the genotypes have {examples(self.names)}. List genotype IDs, one a line."
            )
        unknown = [iid for (_, iid), candidates in zip(ids, found, strict=True) if not candidates]
        if unknown:
            logger.warning(
                "%s: %s not in the genotypes: %s.", path, counted(len(unknown), "ID"), examples(unknown)
            )
        return listed

    def _refuse_several_on_a_line(self, lines: Sequence[ListedSample], path: Path) -> None:
        families = {(fid, iid) for fid, iid in self.ids if fid not in (None, iid)}
        if any(line.id in families for line in lines):
            return  # the columns are FID and IID
        for line in lines:
            if len(several := self._samples_on(line)) > 1:
                raise InputError(
                    f"{path}, line {line.line} names several samples: {examples(several)}. Write one sample "
                    "a line; or, if the columns are FID and IID, add a header that says so."
                )

    def _samples_on(self, line: ListedSample) -> list[str]:
        """Those that a line names, other than as parents or by chance."""
        (fid, iid), words = line.id, [word.lower() for word in line.words]
        if fid == iid or (fid is None and iid in self._named):
            return []
        known = [word in self._in_lower_case for word in words]
        is_pedigree = len(words) == 6 and words[4] in ("0", "1", "2") and not all(known)
        # After an FID, numbers may be codes that equal the IDs of numbered samples.
        if is_pedigree or (not any(known[:1]) and all(map(str.isdecimal, compress(words, known)))):
            return []
        return list(dict.fromkeys(compress(line.words, known)))

    def _written_otherwise(self, names: Sequence[str]) -> bool:
        """Whether IDs that match nothing look like another kind of ID, not like other samples."""
        if not names:
            return False
        misspelled = not set(map(_bare, names)).isdisjoint(map(_bare, self._named))
        return misspelled or set(map(_form, names)).isdisjoint(map(_form, self._named))

    def match(self, ids: Sequence[SampleId], path: Path, id_map: Mapping[str, str]) -> dict[int, int]:
        """For each allowed sample that the file has, its place in `ids`."""
        mapped = self._respelled([(fid, id_map.get(iid, iid)) for fid, iid in ids])
        repeated = _in_several_families(mapped)
        places: dict[int, int] = {}
        for place, sample in enumerate(mapped):
            found = [i for i in self._candidates(sample, sample[1] in repeated) if i in self.allowed]
            if len(found) > 1:
                raise self._ambiguous(sample[1], found, path)
            if found and places.setdefault(found[0], place) != place:
                both = dict.fromkeys((ids[places[found[0]]][1], ids[place][1]))
                through = f" (as {' and '.join(map(quoted, both))})" if len(both) > 1 else ""
                repeats = ", or list both in --id-map if they are two samples of one donor" if through else ""
                raise InputError(
                    f"{path} has sample {quoted(sample[1])} twice{through}. Keep one of them{repeats}."
                )
        self._refuse_respelled([iid for _, iid in mapped], places.keys(), path)
        return places

    def _refuse_respelled(self, names: Sequence[str], matched: Iterable[int], path: Path) -> None:
        """A spreadsheet takes the zero from 0123 and leaves 1234, so only part of a study would match."""
        strangers = {skeleton(name): name for name in names if name not in self._named}
        unmatched = sorted(self.allowed.difference(matched)) if strangers else []
        if alike := [self.names[i] for i in unmatched if skeleton(self.names[i]) in strangers]:
            raise InputError(
                f"{path} spells {counted(len(alike), 'sample')} differently from {self.origin}: "
                f"{quoted(strangers[skeleton(alike[0])])} for {quoted(alike[0])}. Restore the IDs, which R "
                "or a spreadsheet may have changed, or give --id-map. If they are others, --remove them."
            )

    def find(self, samples: Sequence[int], ids: Sequence[SampleId], path: Path) -> list[int]:
        """The places in `ids` of samples that the file must have."""
        places = self.match(ids, path, {})
        if absent := [self.names[sample] for sample in samples if sample not in places]:
            raise InputError(
                f"{path} lacks {len(absent):,} of the {counted(len(samples), 'sample')} analysed: "
                f"{examples(absent)}. It has {examples(iid for _, iid in ids)}. Make it again with the "
                f"samples of {self.origin} under the same IDs, or leave those out with --remove."
            )
        return [places[sample] for sample in samples]

    def _ambiguous(self, iid: str, found: list[int], path: Path) -> InputError:
        families = {self.ids[index][0] for index in found}
        if len(families) < len(found):
            return InputError(f"{self.origin} has sample {quoted(iid)} twice. Rename one, or --remove it.")
        return InputError(
            f"Sample {quoted(iid)} of {path} is in {len(found)} families of {self.origin}. Choose one with "
            f"--keep or --remove (FID IID), or write the ID as FID_IID: {quoted(self.names[found[0]])}."
        )

    def unmatched(self, path: Path, seen: str) -> InputError:
        return InputError(
            f"{path} and {self.origin} have no sample in common. The genotypes have "
            f"{examples(self.names[i] for i in sorted(self.allowed))}; {seen}. IDs must match exactly: "
            "if they are the same people under other names, give --id-map, a file with the expression ID "
            "and then the genotype ID on each line."
        )


def _in_several_families(ids: Iterable[SampleId]) -> set[str]:
    return {iid for iid, families in Counter(iid for _, iid in set(ids)).items() if families > 1}


def _undoubled(names: Sequence[str]) -> list[str]:
    """The IIDs, if all the names are A_A or 0_A, as in a VCF that PLINK wrote."""
    if not all("_" in name for name in names):
        return []
    matches = [re.fullmatch(r"(.+)_\1|0_(.+)", name) for name in names]
    return [match[1] or match[2] for match in matches if match] if all(matches) else []


def _bare(name: str) -> str:
    """Without punctuation and leading zeros."""
    return re.sub(r"(?<!\d)0+(?=\d)|[\W_]", "", name.lower())


def _form(name: str) -> str:
    """HG00096 and HG00731 have one form; NA12878 and HG00096-liver have others."""
    return re.sub(r"(?<=[^a-z])[a-z]+", "a", re.sub(r"\d+", "0", name.lower()))
