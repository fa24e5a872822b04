"""The variants that a client will have: those of the study that are in every file of --match."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hdherit.analyses.export.models import SPLITS
from hdherit.analyses.export.target_file import read_target
from hdherit.analyses.export.variants import NAMING, KeyIndex, keys_of, their_chromosomes
from hdherit.arrays import Integers
from hdherit.errors import InputError
from hdherit.inputs.tables.text import examples, quoted

log = logging.getLogger(__name__)

# By chance, about 1% of a study's SNPs have a twin in a dense file of another build. Two different arrays
# of one build share over 10%.
_LEAST_SHARED = 0.04

ByChromosome = Mapping[str, pa.Table]


class Target:
    """IDs and alleles are those of the first file. Chromosomes go by the names that the fit has."""

    def __init__(self, paths: Sequence[Path], study: ByChromosome, client: str) -> None:
        """`study` has the variants of the genes' windows."""
        self._variants = _shared(paths[0], study, client)
        for path in paths[1:]:
            also = _shared(path, self._variants, client, gives_ids=False)
            self._variants = {
                chrom: own.filter(np.isin(keys_of(own), keys_of(also[chrom])))
                for chrom, own in self._variants.items()
                if chrom in also
            }
        self._indices = {chrom: KeyIndex(keys_of(own)) for chrom, own in self._variants.items()}

    def rows(self, chrom: str, keys: Integers) -> Integers:
        """Where each variant is, or −1."""
        return self._indices[chrom].rows(keys) if chrom in self._indices else np.full(len(keys), -1)

    def find(self, chrom: str, variants: pa.Table) -> Integers:
        """The same, for variants that may be indels."""
        return (
            self._indices[chrom].find(variants, self._variants[chrom])
            if self.has(chrom)
            else np.full(len(variants), -1)
        )

    def variants(self, chrom: str, rows: Integers) -> pa.Table:
        return self._variants[chrom].take(rows)

    def has(self, chrom: str) -> bool:
        return chrom in self._variants


def _shared(path: Path, known: ByChromosome, client: str, gives_ids: bool = True) -> dict[str, pa.Table]:
    """The file's own listing of those known variants that a client could find in it."""
    listed = read_target(path)
    if by_id := "position" not in listed.column_names:
        log.info(f"{path} has no positions, so its variants are matched by ID and alleles")
        placed = {chrom: _placed_by_id(listed, own, chrom) for chrom, own in known.items()}
    else:
        names = their_chromosomes(known, theirs := listed["chrom"].unique().to_pylist())
        if not any(names.values()):
            raise InputError(
                f"{path} has no variant on the genes' chromosomes: it has {examples(theirs)}, and the genes "
                f"are on {examples(known)}. For a file for each chromosome, write {{chrom}} in the name."
            )
        placed = {
            chrom: listed.filter(pc.is_in(listed["chrom"], pa.array(own)))
            for chrom, own in names.items()
            if own
        }
        _require_same_positions(path, placed, known)
    keys = {chrom: keys_of(own) for chrom, own in placed.items()}
    found = {chrom: np.isin(keys[chrom], keys_of(known[chrom])) for chrom in placed}
    n_found = sum(len(np.unique(keys[chrom][flags])) for chrom, flags in found.items())
    n_known = sum(len(known[chrom]) for chrom in placed)
    possible = min(n_known, sum(_count_nearby(own, known[chrom]) for chrom, own in placed.items()))
    if n_found <= _LEAST_SHARED * possible:
        cause = (
            "other IDs; add its chromosomes and positions" if by_id else "another genome build; lift it over"
        )
        raise InputError(
            f"Only {n_found:,} of the {n_known:,} variants near the genes are in {path} with the same "
            f"{'ID' if by_id else 'position'} and alleles. It probably has {cause}."
        )
    tested = {chrom: found[chrom] & own["tested"].to_numpy() for chrom, own in placed.items()}
    n_tested = sum(len(np.unique(keys[chrom][flags])) for chrom, flags in tested.items())
    if not n_tested:
        raise InputError(
            f"Every variant of {path} near the genes lacks its z, its effect or its standard error."
        )
    by_place = _named_by_place(listed, path, client, gives_ids)
    usable = {
        chrom: _with_own_ids(own, keys[chrom], tested[chrom], by_place) for chrom, own in placed.items()
    }
    n_usable = sum(len(np.unique(keys_of(own))) for own in usable.values())
    if not n_usable:
        raise InputError(
            f"No variant of {path} has an ID of its own, and the client finds variants by ID. Name them, "
            "for instance with plink2's --set-all-var-ids."
        )
    lacking = {"a result": n_found - n_tested, "an ID of their own": n_tested - n_usable}
    unused = " and ".join(f"{count:,} without {what}" for what, count in lacking.items() if count)
    log.info(
        f"{path} has {n_found:,} of the {n_known:,} variants near the genes"
        + f"; {unused} cannot be used" * bool(unused)
    )
    return {chrom: own for chrom, own in usable.items() if len(own)}


def _named_by_place(listed: pa.Table, path: Path, client: str, gives_ids: bool) -> bool:
    """Whether a variant without an ID is called chrom:pos. Where others have IDs, only plink2 does so."""
    if client == "plink":
        return True
    if listed["snp"].null_count < len(listed) or (gives_ids and client == "fusion"):
        return False
    if gives_ids:
        log.warning(f"{path} has no IDs, so variants are called chrom:pos. Give the client those names too.")
    return True


def _placed_by_id(listed: pa.Table, known: pa.Table, chrom: str) -> pa.Table:
    places = pc.index_in(listed["snp"], known["snp"].combine_chunks(), skip_nulls=True)
    found = listed.append_column("position", known["position"].take(places)).filter(places.is_valid())
    return found.append_column("chrom", pa.repeat(chrom, len(found)))


def _require_same_positions(path: Path, placed: ByChromosome, known: ByChromosome) -> None:
    """Where the two share IDs, those tell one build from another exactly."""
    for chrom, own in placed.items():
        ours = known[chrom]["position"].take(pc.index_in(own["snp"], known[chrom]["snp"].combine_chunks()))
        both = own.append_column("ours", ours).filter(ours.is_valid())
        moved = both.filter(pc.not_equal(both["position"], both["ours"]))
        # Builds differ by a base or two in where they put an indel, and one ID may be misplaced.
        if len(moved) > max(len(both) / 2, 10):
            first = moved.slice(0, 1).to_pylist()[0]
            raise InputError(
                f"{path} is on another genome build than the study: {len(moved):,} of the {len(both):,} IDs "
                f"that they share on chromosome {chrom} have another position. {quoted(first['snp'])} is at "
                f"{first['position']} there, and at {first['ours']} in the study. Lift it over, or delete "
                "its column of positions to match by ID."
            )


def _count_nearby(listed: pa.Table, known: pa.Table, stretch: int = 10_000) -> int:
    return int(
        np.isin(listed["position"].to_numpy() // stretch, known["position"].to_numpy() // stretch).sum()
    )


def _with_own_ids(listed: pa.Table, keys: Integers, wanted: np.ndarray, by_place: bool) -> pa.Table:
    """A client would take the first variant with an ID, or stop, so an ID that names two names neither."""
    ids = listed["snp"]
    if by_place:
        ids = pc.coalesce(
            ids, pc.binary_join_element_wise(listed["chrom"], listed["position"].cast("string"), ":")
        )
    numbers = pc.index_in(ids, ids.unique()).to_numpy()
    first_key = keys[np.unique(numbers, return_index=True)[1]]
    shared = np.isin(numbers, numbers[keys != first_key[numbers]])
    plain = pc.invert(pc.match_substring_regex(ids, SPLITS)).fill_null(False).to_numpy()
    named = listed.drop_columns("snp").append_column("snp", ids)
    return named.filter(wanted & plain & ~shared).select([*NAMING, "chrom"]).combine_chunks()
