"""All of the user's genotype files. The variants of each are listed only once they are needed."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial

from hdherit.errors import InputError
from hdherit.inputs.chromosomes import (
    Karyotype,
    Kind,
    chromosome_order,
    plain_chromosome,
    possible_names,
)
from hdherit.inputs.genotypes.catalogue import Catalogue, Chromosome, VariantLists
from hdherit.inputs.genotypes.filesets import genotype_files, sample_places
from hdherit.inputs.genotypes.records import CallReader
from hdherit.inputs.genotypes.sites import GenotypeFile
from hdherit.inputs.study import Sources
from hdherit.inputs.tables.text import counted

logger = logging.getLogger(__name__)

_FIELD_MEANINGS = {"DS": "dosages from DS", "HDS": "dosages from HDS", "GT": "hard calls from GT"}


class GenotypeFiles:
    def __init__(self, sources: Sources) -> None:
        self.files = genotype_files(sources)
        self.reference = next(iter(self.files.values()))  # its samples are the genotyped ones
        possible = {other for name in sources.chromosomes for other in possible_names(name)}
        if possible & {"24", "26"}:  # chromosome 23 tells whether these are Y and MT
            possible.add("23")
        requested = [file for label, file in self.files.items() if plain_chromosome(label) in possible]
        self.requested = requested or list(self.files.values())
        self.counts: dict[str, int] = {}  # of the variants in the requested files
        self._sources = sources
        self._lists = VariantLists(sources.extract, sources.exclude)
        self.catalogue = Catalogue(self._lists)

    def read_requested(self) -> None:
        """List the variants of the files that --chr asks for."""
        if self.counts:
            return
        self._read(self.requested)
        self.counts = dict(self.catalogue.counts)
        if self._sources.extract and self.counts["variants_excluded"] == self.counts["variants_read"]:
            raise self._lists.nothing_extracted()
        if self.counts["variants_without_position"] == self.counts["variants_read"]:
            raise InputError(
                f"No variant that goes with {self.requested[0].paths[0]} has a position above 0. "
                "In a .bim, the position is the fourth of six columns."
            )
        if fields := sorted({name for file in self.requested for name in file.call_fields}):
            logger.info("Calls: %s.", ", ".join(_FIELD_MEANINGS[name] for name in fields))
        for path, matched in (
            (self._sources.extract, self._lists.n_extracted),
            (self._sources.exclude, self._lists.n_excluded),
        ):
            if path:
                level = logging.INFO if matched else logging.WARNING
                logger.log(level, "%s: matches %s of those read.", path, counted(matched, "variant"))
        # A list about other chromosomes is fine.
        self._read(file for file in self.files.values() if not self._lists.exclude_fits)
        if not self._lists.exclude_fits:
            raise self._lists.nothing_excluded()

    def _read(self, files: Iterable[GenotypeFile]) -> None:
        for file in files:
            if file not in self.catalogue.joined.files:
                self.catalogue.add(file)
        self._lists.release()

    def karyotype(self, of_genes: Iterable[str] = ()) -> Karyotype:
        by_label = dict.fromkeys(map(plain_chromosome, filter(None, self.files)), 0)
        return Karyotype(by_label | self.catalogue.lengths, of_genes)

    def autosomes(self) -> list[Chromosome]:
        """Of every file, in an order that does not depend on the files'."""
        self.read_requested()
        karyotype = self.karyotype()
        # A number can be told from an autosome's only by its positions.
        self._read(
            file
            for label, file in self.files.items()
            if plain_chromosome(label).isdecimal() or karyotype.kind(label) is Kind.AUTOSOME
        )
        return self.listed_autosomes()

    def x_chromosomes(self) -> list[Chromosome]:
        """X and its parts, from the files that have all the genotyped samples."""
        kind, everybody = self.karyotype().kind, set(self.reference.samples)
        of_x = [file for label, file in self.files.items() if label and kind(label) is Kind.X]
        if any(not everybody <= set(file.samples) for file in of_x):
            return []
        self._read(of_x)
        chromosomes = self.catalogue.chromosomes
        return [chromosomes[name] for name in sorted(chromosomes) if kind(name) is Kind.X]

    def autosome(self, name: str) -> Chromosome | None:
        """By its plain name. No file is read but its own."""
        if not name.isdecimal() and self.karyotype().kind(name) is not Kind.AUTOSOME:
            return None
        self._read(file for label, file in self.files.items() if plain_chromosome(label) == name)
        return self.catalogue.chromosomes.get(name) if self.karyotype().kind(name) is Kind.AUTOSOME else None

    def listed_autosomes(self) -> list[Chromosome]:
        """Of the files read so far."""
        karyotype, chromosomes = self.karyotype(), self.catalogue.chromosomes
        names = sorted(chromosomes, key=chromosome_order)
        return [chromosomes[name] for name in names if karyotype.kind(name) is Kind.AUTOSOME]

    def open(self, samples: Sequence[int]) -> CallReader:
        return CallReader(self.catalogue.joined, partial(sample_places, self.reference, samples=samples))
