"""VCF and BCF files. htslib parses the calls of only the records that are asked for."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Protocol

from cyvcf2 import Variant

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.genotypes.bcf import BcfRecords
from hdherit.inputs.genotypes.sites import Site, Sites, SplitAlleles
from hdherit.inputs.genotypes.vcf_calls import NO_CALLS, BadCall, CallBlock, as_message, preferred_field
from hdherit.inputs.genotypes.vcf_text import VcfRecords
from hdherit.inputs.samples import SampleId
from hdherit.inputs.tables.text import open_bytes

_BATCH = 8192


class _OpenRecords(Protocol):
    def site(self, number: int) -> Site: ...

    def record(self, number: int) -> Variant: ...

    def close(self) -> None: ...


class VcfFile:
    sexes: Sequence[str] = ()

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path)
        self.paths: Sequence[Path] = (path,)
        self.call_fields: set[str] = set()
        self._alleles = SplitAlleles()
        with open_bytes(path) as content:
            is_bcf = content.read(4) == b"BCF\x02"
        self._records = BcfRecords(path) if is_bcf else VcfRecords(path)
        self.samples: Sequence[SampleId] = [(None, name) for name in self._records.samples]
        if not self.samples:
            raise InputError(
                f"{path} has no samples. Give the file with the genotypes, not only their sites."
            )

    def all_sites(self) -> Iterator[Sites]:
        return self._alleles.split(self._entries())

    def _entries(self) -> Iterator[Sites]:
        records, first = self._records.all_sites(), None
        while batch := list(islice(records, _BATCH)):
            sites, formats = zip(*batch, strict=True)
            first = first or sites[0]
            self.call_fields.update(filter(None, (preferred_field(each.split(":")) for each in set(formats))))
            yield Sites.of(sites)
        if first is None:
            raise InputError(f"{self.path} has no variants. Check that the file is whole.")
        if not self.call_fields:
            raise InputError(
                f"{self.path}: every variant, from {first.chrom}:{first.position} on, {NO_CALLS}."
            )

    def sites(self, records: Integers) -> list[Site]:
        with as_message(self.path), closing(self._records.open()) as file:
            return self._alleles.sites(records, lambda entries: list(map(file.site, entries.tolist())))

    def open(self, samples: Integers) -> "_Reader":
        with as_message(self.path):
            return _Reader(self.path, self._records.open(), self._alleles, samples, len(self.samples))


class _Reader:
    def __init__(
        self, path: Path, file: _OpenRecords, alleles: SplitAlleles, samples: Integers, n_in_file: int
    ) -> None:
        self._path = path
        self._alleles = alleles
        self._file = file
        # The alleles of a site share one entry, and going back to it could mean starting the file again.
        self._entry = lru_cache(maxsize=1)(file.record)
        self._n_samples = len(samples)
        self._samples = samples if len(samples) < n_in_file else slice(None)

    def read(self, records: Integers, may_be_haploid: bool = False) -> Floats:
        block = CallBlock(len(records), self._n_samples, self._samples, may_be_haploid)
        entries, alleles = self._alleles.locate(records)
        with as_message(self._path):
            for row, (number, allele) in enumerate(zip(entries.tolist(), alleles.tolist(), strict=True)):
                try:
                    block.add(row, self._entry(number), allele)
                except BadCall as fault:
                    site = self._file.site(number)
                    raise InputError(f"{self._path}: {site.chrom}:{site.position} {fault}.") from None
        return block.counts()

    def close(self) -> None:
        self._file.close()
