"""The map from the expression's sample IDs to the genotypes': two columns, or a sample sheet."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from hdherit.errors import InputError
from hdherit.inputs.samples import GenotypedSamples, SampleId, are_column_numbers, by_r_name, r_name
from hdherit.inputs.tables.cells import find_heading
from hdherit.inputs.tables.delimited import Row, filled, first_lines, separator_of, split
from hdherit.inputs.tables.text import counted, examples, quoted, read_lines

# Headings in order of preference, as plain names. They cover the eQTL Catalogue and GTEx.
_EXPRESSION_HEADINGS = (r"(expression|rna(seq)?)(sample)?id", r"samp(le)?(id|name)?", r"library(id)?")
_GENOTYPE_HEADINGS = (
    r"genotype(sample)?id",
    r"iid|dnaid",
    r"(donor|subj(ect)?|individual|participant)(id)?",
)


def read_id_map(path: Path, genotyped: GenotypedSamples) -> dict[str, str]:
    """Expression ID to genotype ID. A header does no harm, since it matches no sample."""
    if not (pairs := list(_pairs(path))):
        raise InputError(f"{path} has no line with two IDs. Give the expression ID, then the genotype ID.")
    _require_right_order(path, [row.cells for row in pairs], genotyped)
    mapping: dict[str, str] = {}
    for number, (name, genotype_id) in pairs:
        if mapping.setdefault(name, genotype_id) != genotype_id:
            raise InputError(
                f"{path}, line {number} maps {quoted(name)} to {quoted(genotype_id)}, but an earlier line "
                f"maps it to {quoted(mapping[name])}. Keep one of them."
            )
    # R renames the IDs in the expression's header, but not those in the cells of this file.
    renamed = by_r_name(mapping)
    if are_column_numbers(renamed):
        return mapping
    return {new: mapping[old] for new, old in renamed.items() if not genotyped.has(new)} | mapping


def _pairs(path: Path) -> Iterator[Row]:
    separator = separator_of(first_lines(path))
    rows = (Row(line.number, filled(split(line, separator, path))) for line in read_lines(path))
    first = next((row for row in rows if len(row.cells) > 1), None)  # what comes before it is a title
    if first is None:
        return
    if columns := _sheet_columns(first.cells):
        for number, row in rows:
            if len(row) > len(first.cells):
                raise InputError(f"{path}, line {number} has more fields than its header. Correct the line.")
            if separator == " " and len(row) < len(first.cells):
                raise InputError(f"{path}, line {number} lacks a field. Write NA for a missing one.")
            if len(row) > max(columns) and all(pair := [row[column] for column in columns]):
                yield Row(number, pair)
        return
    for number, row in chain([first], rows):
        if len(row) != 2:
            raise InputError(
                f"{path}, line {number} has {counted(len(row), 'field')}. Each line of --id-map needs two: "
                "the expression ID, then the genotype ID. In a wider sheet, head those columns sample_id "
                "and genotype_id. Start a title with ##."
            )
        yield Row(number, row)


def _sheet_columns(header: list[str]) -> tuple[int, int] | None:
    """Of two columns, only a heading that says "genotype" overrides their order."""
    expression = find_heading(header, _EXPRESSION_HEADINGS)
    genotype = find_heading(header, _GENOTYPE_HEADINGS if len(header) > 2 else _GENOTYPE_HEADINGS[:1])
    return None if expression is None or genotype is None else (expression, genotype)


def _require_right_order(path: Path, pairs: list[list[str]], genotyped: GenotypedSamples) -> None:
    first, second = (genotyped.hits([(None, pair[side]) for pair in pairs], {}) for side in (0, 1))
    if first > 2 * second:
        raise InputError(
            f"{path} seems to have its columns swapped: the genotypes have {first:,} of its expression IDs, "
            f"and {second:,} of its genotype IDs ({examples(pair[1] for pair in pairs[-2:])}). "
            "Give the expression ID first, then the genotype ID."
        )


def match_expression(
    genotyped: GenotypedSamples, ids: Sequence[SampleId], path: Path, id_map: Mapping[str, str]
) -> tuple[GenotypedSamples, dict[int, int]]:
    """The samples to match other files to, and the place in `ids` of each that the expression has.

    Only the map makes repeats. An ID that is there twice, or beside one that is mapped to it, is a mistake.
    """
    firsts: dict[SampleId, int] = {}
    further: dict[int, int] = {}  # for a place, that of the donor's first sample
    seen: set[SampleId] = set()
    for place, (fid, iid) in enumerate(ids if id_map else ()):
        if iid in id_map and (fid, iid) in seen:
            raise InputError(f"{path} has sample {quoted(iid)} twice. Give each sample an ID of its own.")
        seen.add((fid, iid))
        # In PLINK's layout, an FID that only repeats the sample's ID names no family.
        if (
            iid in id_map
            and (first := firsts.setdefault((None if fid == iid else fid, id_map[iid]), place)) != place
        ):
            further[place] = first
    others = [place for place in range(len(ids)) if place not in further]
    found = genotyped.match([ids[place] for place in others], path, id_map)
    places = {donor: others[place] for donor, place in found.items()}
    donor_at = {place: donor for donor, place in places.items()}
    repeats = {place: donor_at[first] for place, first in further.items() if first in donor_at}
    if not repeats:
        return genotyped, places
    places.update(enumerate(repeats, len(genotyped.ids)))
    names = {sample: ids[place][1] for sample, place in places.items()}
    return _SamplesOfDonors(genotyped, list(repeats.values()), names), places


class _SamplesOfDonors(GenotypedSamples):
    """A donor's first sample has the donor's index, and further samples follow those of all the genotyped."""

    def __init__(self, genotyped: GenotypedSamples, further: Sequence[int], names: Mapping[int, str]) -> None:
        """`further` has the donor of each further sample, and `names` the expression's ID of every sample."""
        super().__init__(genotyped.ids, genotyped.origin)
        self._genotyped, self._donors = genotyped, [*range(len(genotyped.ids)), *further]
        self._samples = {r_name(name): sample for sample, name in names.items()}
        self._samples.update((name, sample) for sample, name in names.items())
        self.names = [names.get(sample) or genotyped.names[sample] for sample in range(len(self._donors))]
        self.allowed = genotyped.allowed | set(names)

    def donor(self, sample: int) -> int:
        return self._donors[sample]

    def match(self, ids: Sequence[SampleId], path: Path, id_map: Mapping[str, str]) -> dict[int, int]:
        """The file may have a line for each sample, or one for each donor that holds for all its samples."""
        samples = [self._samples.get(iid, self._samples.get(r_name(iid))) for _, iid in ids]
        as_donors = {index for each in self._respelled(ids) for index in self._candidates(each)}
        if len(set(samples) - {None}) <= len(as_donors.intersection(self._samples.values())):
            by_donor = self._genotyped.match(ids, path, {})
            return {sample: by_donor[donor] for sample, donor in enumerate(self._donors) if donor in by_donor}
        places: dict[int, int] = {}
        for place, sample in enumerate(samples):
            if sample is not None and places.setdefault(sample, place) != place:
                raise InputError(f"{path} has sample {quoted(ids[place][1])} twice. Keep one of them.")
        return places
