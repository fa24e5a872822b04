"""One or several genotype files of any format, seen as sorted variants and aligned samples."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from hdherit.arrays import Floats, Integers
from hdherit.inputs.chromosomes import ChromosomeNames, Kind
from hdherit.inputs.genotypes.catalogue import Chromosome, joined
from hdherit.inputs.genotypes.filesets import sample_places
from hdherit.inputs.genotypes.genome import GenotypeFiles
from hdherit.inputs.genotypes.interface import Genotypes, Markers, Screened
from hdherit.inputs.genotypes.markers import called_samples, thinned
from hdherit.inputs.genotypes.records import Records, as_array, records_at
from hdherit.inputs.genotypes.sites import Sites
from hdherit.inputs.samples import GenotypedSamples, SampleId
from hdherit.inputs.study import Sources
from hdherit.inputs.tables.text import counted, examples, remarks_on

_SCHEMA = pa.schema(dict.fromkeys(("snp", "effect_allele", "other_allele"), pa.string()))
_SEX_CODES = {"1": 1, "M": 1, "MALE": 1, "2": 2, "F": 2, "FEMALE": 2}
logger = logging.getLogger(__name__)


# Arrow columns take a tenth of the memory of Python objects.
def _batches(listed: Iterable[Sites], records: Integers) -> Iterator[pa.RecordBatch]:
    first = 0
    for sites in listed:
        begin, end = records.searchsorted([first, first + len(sites)])
        if rows := (records[begin:end] - first).tolist():
            ids = _picked(sites.ids, rows)
            for place in [place for place, name in enumerate(ids) if name == "."]:
                row = rows[place]
                ids[place] = f"{sites.chrom_names[sites.chrom_codes[row]]}:{sites.positions[row]}"
            alleles = _picked(sites.counted_alleles, rows), _picked(sites.other_alleles, rows)
            yield pa.record_batch([ids, *alleles], schema=_SCHEMA)
        if end == len(records):
            return
        first += len(sites)


def _picked(column: Sequence[str], rows: list[int]) -> list[str]:
    texts = list(column)
    return [texts[row] for row in rows]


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

    def table(self, wanted: Mapping[str, Integers], few: bool = False) -> dict[str, pa.Table]:
        own = {chrom: records_at(self.records[chrom], indices) for chrom, indices in wanted.items()}
        every = np.sort(np.concatenate([np.empty(0, dtype=np.int64), *own.values()]))
        batches = [
            batch
            for file, inside in self.genome.catalogue.joined.split(every)
            for batch in (
                _batches([Sites.of(file.sites(inside))], np.arange(len(inside)))
                if few
                else _batches(file.all_sites(), inside)
            )
        ]
        table = pa.Table.from_batches(batches, _SCHEMA).combine_chunks()
        del batches
        return {chrom: _rows(table, every.searchsorted(each)) for chrom, each in own.items()}


def _rows(table: pa.Table, places: Integers) -> pa.Table:
    """They are usually one run, which needs no copy, nor the 30 ms in which Arrow imports its functions."""
    is_run = (np.diff(places) == 1).all()
    return table.slice(int(places[:1].sum()), len(places)) if is_run else table.take(places)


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


def load_genotypes_alone(sources: Sources) -> Genotypes:
    """For a command without expression: every sample that has calls, sorted by ID as in a study."""
    genome = GenotypeFiles(sources)
    genotyped = GenotypedSamples(genome.reference.samples, genome.reference.name)
    genotyped.restrict(sources.keep, sources.remove)
    samples = sorted(called_samples(genome, genotyped.allowed), key=genotyped.names.__getitem__)
    uncalled = [genotyped.names[sample] for sample in sorted(genotyped.allowed.difference(samples))]
    logger.info(
        "Samples: %s, of %s genotyped.%s",
        f"{len(samples):,}",
        f"{len(genotyped.ids):,}",
        f" Dropped {len(uncalled):,} with nearly no genotype calls ({examples(uncalled)})."
        if uncalled
        else "",
    )
    return load_genotypes(sources, genome, samples, set(), {})[0]


def load_genotypes(
    sources: Sources,
    genome: GenotypeFiles,
    samples: Sequence[int],
    gene_chromosomes: set[str],
    counts: dict[str, int],
) -> tuple[FileGenotypes, dict[str, str | None]]:
    """The genotypes, and their name for each gene chromosome that --chr allows."""
    for file in genome.requested:
        sample_places(genome.reference, file, samples)
    genome.read_requested()
    names = ChromosomeNames(gene_chromosomes, [*genome.catalogue.lengths, *filter(None, genome.files)])
    allowed = {names.requested(name) for name in sources.chromosomes}
    if None in allowed:
        unknown = [name for name in sources.chromosomes if names.requested(name) is None]
        logger.warning("--chr: no gene or variant is on %s.", examples(unknown))
    parts: dict[str, list[Chromosome]] = defaultdict(list)
    for name, chrom in genome.catalogue.chromosomes.items():
        if not allowed or names.key(name) in allowed:
            parts[names.key(name)].append(chrom)
    chosen = {key: joined(own) if len(own) > 1 else own[0] for key, own in parts.items()}
    counts.update(genome.counts, variants_usable=sum(len(chrom.positions) for chrom in chosen.values()))
    _log_variants(counts, len(chosen))
    keys = {
        name: chosen[key].name if key in chosen else None
        for name in gene_chromosomes
        if (key := names.key(name)) in allowed or not allowed
    }
    karyotype = genome.karyotype(gene_chromosomes)
    genotypes = FileGenotypes(
        positions={chrom.name: chrom.positions for chrom in chosen.values()},
        records={chrom.name: chrom.records for chrom in chosen.values()},
        kinds={chrom.name: karyotype.kind(key) for key, chrom in chosen.items()},
        genome=genome,
        samples=samples,
    )
    return genotypes, keys


def _log_variants(counts: dict[str, int], n_chromosomes: int) -> None:
    logger.info(
        "Variants: %s on %s, of %s read.%s",
        f"{counts['variants_usable']:,}",
        counted(n_chromosomes, "chromosome"),
        f"{counts['variants_read']:,}",
        remarks_on(
            counts,
            variants_excluded="left out by --extract or --exclude",
            variants_without_position="without a position",
        ),
    )
