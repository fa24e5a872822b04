"""One or several genotype files of any format, seen as sorted variants and aligned samples."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from hdherit.arrays import Floats, Integers
from hdherit.inputs.chromosomes import Kind
from hdherit.inputs.genotypes.genome import GenotypeFiles
from hdherit.inputs.genotypes.interface import Markers, Screened, Variant
from hdherit.inputs.genotypes.markers import thinned
from hdherit.inputs.genotypes.records import Records, as_array
from hdherit.inputs.genotypes.sites import Site
from hdherit.inputs.genotypes.variant_table import variant_tables
from hdherit.inputs.samples import GenotypedSamples, SampleId

_SEX_CODES = {"1": 1, "M": 1, "MALE": 1, "2": 2, "F": 2, "FEMALE": 2}


@dataclass(frozen=True)
class FileGenotypes:
    positions: Mapping[str, Integers]
    records: Mapping[str, Records]
    kinds: Mapping[str, Kind]
    genome: GenotypeFiles
    samples: Sequence[int]  # the analysed ones, among those of the genome's reference file

    @property
    def files(self) -> Sequence[Path]:
        return [path for file in self.genome.requested for path in file.paths]

    @cached_property
    def sample_ids(self) -> Sequence[SampleId]:
        return [self.genome.reference.samples[sample] for sample in self.samples]

    @cached_property
    def sex(self) -> Integers:
        # Where there is a file for each chromosome, often only that of X records it.
        known = {
            sample: _SEX_CODES[sex.upper()]
            for file in self.genome.files.values()
            for sample, sex in zip(file.samples, file.sexes, strict=False)
            if sex.upper() in _SEX_CODES
        }
        return np.array([known.get(sample, 0) for sample in self.sample_ids], dtype=np.int64)

    def is_x(self, chrom: str) -> bool:
        return self.kinds[chrom] is Kind.X

    def markers(self, count: int) -> Markers:
        return thinned(self.genome, self.genome.autosomes(), self.samples, count)

    def of_samples(self, places: Integers) -> "FileGenotypes":
        return replace(self, samples=[self.samples[place] for place in places.tolist()])

    def find_samples(self, ids: Sequence[SampleId], path: Path) -> Integers:
        genotyped = GenotypedSamples(self.genome.reference.samples, self.genome.reference.name)
        genotyped.allowed = set(self.samples)
        return np.array(genotyped.find(self.samples, ids, path), dtype=np.int64)

    def screen(self, test: Callable[[str, str], bool]) -> dict[str, Screened]:
        passed, named = [], []
        # The requested files come first in the numbering.
        for batch in (batch for file in self.genome.requested for batch in file.all_sites()):
            counts = Counter(ids := list(batch.ids))
            passed.append(
                np.fromiter(map(test, batch.counted_alleles, batch.other_alleles), bool, len(batch))
            )
            named.append(np.fromiter((each != "." and counts[each] == 1 for each in ids), bool, len(batch)))
        flags = np.array([np.concatenate(passed), np.concatenate(named)])
        return {chrom: Screened(*flags[:, as_array(records)]) for chrom, records in self.records.items()}

    def open(self) -> "_Reader":
        return _Reader(self)

    def describe(self, wanted: Mapping[str, Integers]) -> dict[str, list[Variant]]:
        records = {chrom: [int(self.records[chrom][i]) for i in indices] for chrom, indices in wanted.items()}
        every = np.array([record for own in records.values() for record in own], np.int64)
        sites = self.genome.catalogue.joined.sites(every)
        return {chrom: [_variant(sites[record]) for record in own] for chrom, own in records.items()}

    def table(self, wanted: Mapping[str, Integers]) -> dict[str, pa.Table]:
        return variant_tables(self.genome.catalogue.joined, self.records, wanted)


def _variant(site: Site) -> Variant:
    name = f"{site.chrom}:{site.position}" if site.id == "." else site.id
    return Variant(name, site.position, site.counted_allele, site.other_allele)


class _Reader:
    def __init__(self, genotypes: FileGenotypes) -> None:
        self._genotypes = genotypes
        self._calls = genotypes.genome.open(genotypes.samples)

    def read(self, chrom: str, start: int, stop: int) -> Floats:
        records = as_array(self._genotypes.records[chrom][start:stop])
        if not len(records):
            return np.empty((0, len(self._genotypes.samples)))
        return self._calls.read(records, self._genotypes.kinds[chrom] in (Kind.X, Kind.HAPLOID))

    def close(self) -> None:
        self._calls.close()
