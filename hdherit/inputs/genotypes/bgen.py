"""BGEN files. The first pass notes where each variant starts, so no index is needed or trusted."""

import logging
import warnings
from array import array
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import combinations_with_replacement, islice
from pathlib import Path

import numpy as np
from bgen import BgenReader, BgenVar

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.genotypes.sites import Site, Sites, SplitAlleles
from hdherit.inputs.lists import read_rows
from hdherit.inputs.samples import SampleId
from hdherit.inputs.tables.cells import plain_name
from hdherit.inputs.tables.text import counted, damaged, first_bytes, quoted

_COLUMN_TYPES = {"0", "D", "C", "P", "B"}
_BATCH = 8192
_MAGIC = (b"bgen", bytes(4))
_NO_NAME = ("", ".", "NA")


def read_sample_file(path: Path) -> tuple[list[SampleId], list[str]]:
    """IDs and sexes. Two columns of IDs are the FID and the IID, as in PLINK."""
    rows = list(read_rows(path))
    is_types = (row.cells[0] == "0" and set(map(str.upper, row.cells)) <= _COLUMN_TYPES for row in rows)
    if not (types := next((place for place, found in enumerate(is_types) if found), 0)):
        raise InputError(
            f"{path} is not a .sample file: it lacks the two header lines, such as 'ID_1 ID_2 missing' and "
            "'0 0 0'. Give the file that came with the BGEN file."
        )
    header, rows = list(map(plain_name, rows[types - 1].cells)), rows[types + 1 :]
    for number, cells in rows:
        if len(cells) != len(header):
            raise InputError(
                f"{path}, line {number} has {counted(len(cells), 'field')}, but its header has "
                f"{len(header)}. Restore the file as it came with the BGEN file."
            )
    has_fid = header[1:2] in (["id2"], ["iid"])
    ids = [(row.cells[0] if has_fid else None, row.cells[has_fid]) for row in rows]
    return ids, [row.cells[header.index("sex")] for row in rows] if "sex" in header else []


def require_same_samples(
    ids: Sequence[SampleId], path: Path, n_samples: int, inside: Sequence[str], bgen: Path
) -> None:
    """The IDs `inside` the BGEN file may be absent or anonymous, but may not say that a line is elsewhere."""
    remedy = "Give the .sample file that came with it, unchanged, and choose samples with --keep."
    if len(ids) != n_samples:
        raise InputError(
            f"{path} lists {counted(len(ids), 'sample')}, but {bgen} has {n_samples:,}. {remedy}"
        )
    spellings = [{iid, f"{fid or iid}_{iid}", f"0_{iid}"} for fid, iid in ids]
    listed = set().union(*spellings)
    moved = [place for place, name in enumerate(inside) if name not in spellings[place]]
    if moved and not listed.isdisjoint(inside):
        raise InputError(
            f"{path} and {bgen} disagree on {counted(len(moved), 'sample')}: number {moved[0] + 1} is "
            f"{quoted(ids[moved[0]][1])} in the first and {quoted(inside[moved[0]])} in the second. {remedy}"
        )


class BgenFile:
    call_fields = ()

    def __init__(self, path: Path, sample_file: Path | None, chrom: str) -> None:
        """`chrom` is what the file's name says, for variants that do not say it themselves."""
        if first_bytes(path, 20)[16:] not in _MAGIC:
            raise InputError(f"{path} is not a BGEN file. Check that it is the right file, and whole.")
        self._path, self._chrom = path, chrom
        with _opened(path) as file:
            n_samples, inside = file.header.nsamples, file.samples if file.header.has_sample_ids else []
        if sample_file is None and path.with_suffix(".sample").is_file():
            sample_file = path.with_suffix(".sample")
        self.samples: Sequence[SampleId] = [(None, name) for name in inside]
        self.sexes: Sequence[str] = ()
        if sample_file:
            self.samples, self.sexes = read_sample_file(sample_file)
            require_same_samples(self.samples, sample_file, n_samples, inside, path)
        elif not inside:
            raise InputError(f"{path} holds no sample IDs. Give its .sample file with --sample.")
        self.name = str(sample_file or path)
        self.paths: Sequence[Path] = (path, sample_file) if sample_file else (path,)
        self._alleles = SplitAlleles()
        self._starts = array("q")

    def all_sites(self) -> Iterator[Sites]:
        return self._alleles.split(self._entries())

    def _entries(self) -> Iterator[Sites]:
        starts, end = array("q"), 0
        with _opened(self._path) as file:
            expected = file.header.nvariants
            while batch := list(islice(file, _BATCH)):
                starts.extend(variant.fileoffset for variant in batch)
                end = batch[-1].next_variant_offset
                yield Sites.of(list(map(self._site, batch)))
        if not starts:
            raise InputError(f"{self._path} has no variants. Check that the file is whole.")
        if len(starts) != expected or end != self._path.stat().st_size:
            raise damaged(self._path, f"it does not end after the {expected:,} variants that it declares")
        self._starts = starts

    def _site(self, variant: BgenVar) -> Site:
        chrom = self._chrom if variant.chrom in _NO_NAME else variant.chrom
        if not chrom:
            raise InputError(
                f"{self._path} does not name the chromosome of its variants. Write {{chrom}} in the path, "
                "where the file's name has the chromosome."
            )
        name = next((name for name in (variant.rsid, variant.varid) if name not in _NO_NAME), ".")
        first, *others = variant.alleles
        return Site(chrom, variant.pos, name, ",".join(others) or ".", first)

    def sites(self, records: Integers) -> list[Site]:
        with closing(self.open(records[:0])) as reader, _as_error(self._path):
            return self._alleles.sites(
                records, lambda entries: [self._site(reader.variant(entry)) for entry in entries.tolist()]
            )

    def open(self, samples: Integers) -> "_Reader":
        chosen = samples if len(samples) < len(self.samples) else slice(None)
        with _as_error(self._path):
            return _Reader(self._path, self._starts, self._alleles, chosen, len(samples))


@contextmanager
def _as_error(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, IndexError, RuntimeError, OverflowError) as error:
        raise damaged(path, error) from None


def _open(path: Path) -> BgenReader:
    # The library logs to the root logger. Python would give that a handler, which repeats all our lines.
    logging.root.addHandler(placeholder := logging.NullHandler())
    try:
        return BgenReader(path.absolute(), delay_parsing=True)
    finally:
        logging.root.removeHandler(placeholder)


@contextmanager
def _opened(path: Path) -> Iterator[BgenReader]:
    with _as_error(path), closing(_open(path)) as file:
        yield file


class _Reader:
    def __init__(
        self,
        path: Path,
        starts: "array[int]",
        alleles: SplitAlleles,
        samples: Integers | slice,
        n_samples: int,
    ) -> None:
        self._path, self._starts, self._alleles = path, starts, alleles
        self._samples, self._n_samples = samples, n_samples
        self._file = _open(path)
        # The library's own lookup trusts the index, or parses and holds every variant. The recipe by which
        # it pickles a variant gives the one at any offset.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            self._handle, _, *self._layout = next(self._file).__reduce__()[1]

    def variant(self, entry: int) -> BgenVar:
        return BgenVar(self._handle, self._starts[entry], *self._layout)

    def read(self, records: Integers, may_be_haploid: bool = False) -> Floats:
        counts = np.empty((len(records), self._n_samples))
        with _as_error(self._path):
            for row, entry, allele in zip(counts, *self._alleles.locate(records), strict=True):
                row[:] = self._dosages(self.variant(entry), allele)[self._samples]
        return counts

    def _dosages(self, variant: BgenVar, allele: int) -> Floats:
        """From 0 to 2: a haploid call counts double, as in PLINK."""
        ploidy, n_alleles = variant.ploidy, len(variant.alleles)
        if ploidy.max() > 2:
            raise InputError(
                f"{self._path}: {variant.chrom}:{variant.pos} has polyploid calls. --exclude it."
            )
        if n_alleles == 2 and ploidy.min() == 2 and not variant.is_phased:
            return np.asarray(variant.alt_dosage)
        probabilities, dosages = variant.probabilities, np.full(len(ploidy), np.nan)
        for copies in {1, 2}.intersection(np.unique(ploidy).tolist()):
            held = _copies_held(allele, n_alleles, copies, variant.is_phased)
            dosages[ploidy == copies] = probabilities[ploidy == copies, : len(held)] @ held * (2 / copies)
        return dosages

    def close(self) -> None:
        self._file.close()


@cache
def _copies_held(allele: int, n_alleles: int, ploidy: int, phased: bool) -> Floats:
    """The copies of an allele in each outcome that a sample has a probability for, in BGEN's order."""
    if phased:
        return np.tile(np.eye(n_alleles)[allele], ploidy)
    genotypes = sorted(combinations_with_replacement(range(n_alleles), ploidy), key=lambda each: each[::-1])
    return np.array([genotype.count(allele) for genotype in genotypes], dtype=np.float64)
