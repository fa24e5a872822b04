"""What the rest of the program sees of the genotype files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.inputs.chromosomes import Kind
from hdherit.inputs.samples import SampleId


@dataclass(frozen=True)
class Screened:
    alleles_pass: Booleans
    has_own_id: Booleans  # one that the variants near it in the file do not have


class GenotypeReader(Protocol):
    def read(self, chrom: str, start: int, stop: int) -> Floats:
        """Allele counts of variants start to stop − 1: a new C-ordered variants × samples array.

        Missing calls are NaN. Reading onwards is cheap in every format; going back may mean
        starting the file again.
        """

    def close(self) -> None: ...


class Markers(Protocol):
    """Autosomal variants spread over the genome, by chromosome and position. None is filtered."""

    @property
    def chromosomes(self) -> Sequence[str]:
        """Those with a marker, 2 before 10. One that is in `Genotypes.positions` has the same name here."""

    @property
    def chrom_codes(self) -> Integers:
        """Each marker's place in `chromosomes`."""

    @property
    def positions(self) -> Integers: ...

    def __len__(self) -> int: ...

    def blocks(self, size: int | None = None) -> Iterator[Floats]:
        """Allele counts of `size` markers at a time (by default 32 MB): markers × samples, NaN if missing.

        Each call reads the files again. Which allele is counted depends on the format.
        """

    def subset(self, indices: Integers) -> "Markers":
        """The markers at these increasing indices."""


class Genotypes(Protocol):
    """Picklable, and holds no open file: each process opens its own reader."""

    @property
    def positions(self) -> Mapping[str, Integers]:
        """Positions of the usable variants, by chromosome in file order.

        A variant's index is its place in this array, which is sorted by position, then by the
        alphabetically ordered pair of alleles, then by ID.
        """

    @property
    def files(self) -> Sequence[Path]:
        """Every file that the genotypes come from."""

    @property
    def sample_ids(self) -> Sequence[SampleId]:
        """Of the analysed samples, as the genotype files have them."""

    @property
    def sex(self) -> Integers:
        """Of the analysed samples, as the .fam or .psam records it: 1 male, 2 female, 0 unknown."""

    @property
    def kinds(self) -> Mapping[str, Kind]:
        """Of each key of `positions`. X includes its pseudo-autosomal parts, and Z."""

    def markers(self, count: int) -> Markers:
        """`count` variants, or all if there are fewer, evenly thinned over the autosomes of every file.

        They depend on --extract and --exclude, but not on --chr or the genes.
        """

    def of_samples(self, places: Integers) -> "Genotypes":
        """For the analysed samples at these places."""

    def find_samples(self, ids: Sequence[SampleId], path: Path) -> Integers:
        """The place of each analysed sample among the IDs of a file, which must have each of them once."""

    def screen(self, test: Callable[[str, str], bool]) -> dict[str, Screened]:
        """For each variant of `positions`, with a test of its counted and other allele. This is one pass."""

    def open(self) -> GenotypeReader: ...

    def table(self, wanted: Mapping[str, Integers], few: bool = False) -> dict[str, pa.Table]:
        """The columns `snp`, `effect_allele` and `other_allele` of the variants at these increasing indices.

        IDs are not kept in memory, so this is one pass, unless the format can seek a `few`. "." is chrom:pos.
        """
