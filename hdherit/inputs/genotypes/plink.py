"""PLINK 1 and PLINK 2 filesets, through PLINK's own reader."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pgenlib

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.genotypes.plink_text import read_samples, read_variants
from hdherit.inputs.genotypes.sites import Site, Sites, SplitAlleles, pick_sites
from hdherit.inputs.samples import SampleId
from hdherit.inputs.tables.text import counted, damaged, first_bytes

BFILE = (".bed", ".bim", ".fam")
PFILE = (".pgen", ".pvar", ".psam")
_MAGIC = b"\x6c\x1b"
_VARIANT_MAJOR_BED = _MAGIC + b"\x01"


def fileset_prefix(path: Path, suffixes: Sequence[str]) -> str:
    """Users give the prefix, as PLINK wants, or let the shell complete one of the files."""
    if Path(f"{path}{suffixes[0]}").exists():
        return str(path)
    name = str(path).removesuffix(".zst")
    return next((name.removesuffix(end) for end in (*suffixes, ".") if name.endswith(end)), str(path))


class PlinkFile:
    call_fields = ()

    def __init__(self, prefix: str, suffixes: Sequence[str]) -> None:
        calls, variants, samples = (Path(prefix + suffix) for suffix in suffixes)
        if not variants.exists() and Path(f"{variants}.zst").exists():
            variants = Path(f"{variants}.zst")
        for option, other in (("--bfile", BFILE), ("--pfile", PFILE)):
            if not calls.exists() and Path(prefix + other[0]).exists():
                raise InputError(f"{calls} does not exist, but {prefix}{other[0]} does. Use {option}.")
        start = first_bytes(calls, 3)
        self._is_bed = start == _VARIANT_MAJOR_BED
        if not (self._is_bed or (suffixes == PFILE and start.startswith(_MAGIC))):
            raise InputError(
                f"{calls} does not start with the magic bytes of a PLINK {suffixes[0]} file. "
                "Check that it is the genotype file, or write it again with a current PLINK."
            )
        self.name = str(samples)
        self.paths: Sequence[Path] = (calls, variants, samples)
        self.samples: Sequence[SampleId]
        self.sexes: Sequence[str]
        self.samples, self.sexes = read_samples(samples)
        self._n_variants = 0
        self._alleles = SplitAlleles()

    def all_sites(self) -> Iterator[Sites]:
        # A .bed has no room for a third allele.
        yield from self._entries() if self._is_bed else self._alleles.split(self._entries())
        self._check_calls()

    def _entries(self) -> Iterator[Sites]:
        count = 0
        for batch in read_variants(self.paths[1]):
            count += len(batch)
            yield batch
        self._n_variants = count  # only now, since a later pass may stop early

    def _check_calls(self) -> None:
        calls, variants, samples = self.paths
        if not self._n_variants:
            raise InputError(f"{variants} lists no variants. Check that the file is whole.")
        size = calls.stat().st_size
        expected = 3 + self._n_variants * ((len(self.samples) + 3) // 4)
        if self._is_bed and size != expected:
            raise InputError(
                f"{calls} has {size:,} bytes, but {counted(self._n_variants, 'variant')} in {variants} and "
                f"{counted(len(self.samples), 'sample')} in {samples} need {expected:,}. One of the three is "
                "cut off, edited or from another fileset: make them again together."
            )
        if self._is_bed:
            self._check_padding()
        # A cut-off .pgen opens, and fails only when its end is read.
        with closing(self.open(np.arange(len(self.samples)))) as reader:
            reader.read_entries(np.array([self._n_variants - 1]))

    def _check_padding(self) -> None:
        """A .fam that lost a few lines can still fit the bytes, but then calls show in the spare bits."""
        calls, _, samples = self.paths
        width, used = (len(self.samples) + 3) // 4, len(self.samples) % 4
        spare = set()
        with calls.open("rb", buffering=0) as file:
            for record in range(0, self._n_variants, 1 + self._n_variants // 200) if used else ():
                file.seek(len(_VARIANT_MAJOR_BED) + (record + 1) * width - 1)
                spare.add(file.read(1)[0] >> 2 * used)
        if len(spare) > 1:
            raise InputError(
                f"{calls} has calls for more samples than the {len(self.samples):,} in {samples}. "
                "Restore that file as PLINK wrote it, and leave samples out with --remove."
            )

    def sites(self, records: Integers) -> list[Site]:
        read_entries = partial(pick_sites, read_variants(self.paths[1]))
        return self._alleles.sites(records, read_entries) if self._alleles else read_entries(records)

    def open(self, samples: Integers) -> "_Reader":
        offsets = self._alleles.allele_offsets(self._n_variants).astype(np.uintp) if self._alleles else None
        calls, variants, sample_file = self.paths
        try:
            reader = pgenlib.PgenReader(
                os.fsencode(calls),
                raw_sample_ct=len(self.samples),
                variant_ct=self._n_variants,
                sample_subset=samples.astype(np.uint32) if len(samples) < len(self.samples) else None,
                allele_idx_offsets=offsets,
            )
        except RuntimeError as error:
            raise InputError(
                f"{calls} is damaged, or does not go with {variants} and {sample_file} "
                f"({str(error).strip()}). Make the three again together."
            ) from None
        return _Reader(reader, calls, len(samples), self._alleles)


class _Reader:
    def __init__(self, reader: pgenlib.PgenReader, path: Path, n_samples: int, alleles: SplitAlleles) -> None:
        self._reader = reader
        self._path = path
        self._n_samples = n_samples
        self._alleles = alleles

    def read(self, records: Integers, may_be_haploid: bool = False) -> Floats:
        entries, numbers = self._alleles.locate(records)
        counts = self.read_entries(entries)
        for number in np.unique(numbers[numbers > 1]).tolist() if self._alleles else ():
            counts[numbers == number] = self.read_entries(entries[numbers == number], number)
        return counts

    def read_entries(self, entries: Integers, allele: int = 1) -> Floats:
        counts = np.empty((len(entries), self._n_samples))
        try:
            self._reader.read_dosages_list(entries.astype(np.uint32), counts, allele_idx=allele)
        except RuntimeError as error:
            raise damaged(self._path, error) from None
        if counts.min() < 0:
            np.putmask(counts, counts < 0, np.nan)
        return counts

    def close(self) -> None:
        self._reader.close()
