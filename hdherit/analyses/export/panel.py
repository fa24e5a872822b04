"""The genotypes from which `export` takes LD, and whether they are of the models' own population.

A study often uses only some of the people in its genotype files, such as the Europeans of 1000 Genomes. The
fit does not say who they were, but it has each SNP's standard deviation among them.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import chdtri

from hdherit.analyses.export.models import FinemapFolder, GeneModel
from hdherit.analyses.export.variants import KeyIndex, keys_of, signs, their_chromosomes
from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.genotypes.interface import GenotypeReader, Genotypes
from hdherit.inputs.tables.text import counted, examples

log = logging.getLogger(__name__)

_FEWEST_SAMPLES = 50
_BLOCK_VALUES = 2**21
_MOST_MODELS, _MOST_SAMPLES = 300, 2000
_STRETCH = 1_000_000  # the SNPs of one stretch count as one observation
_LEVEL = 0.001
_TOLERATED = 0.15  # relative difference in the SNPs' variances, beyond that of sampling


class ExportPanel:
    """Its variants in the models, or in their whole windows. Chromosomes go by the names that the fit has."""

    def __init__(self, genotypes: Genotypes, models: Sequence[GeneModel], whole_windows: bool) -> None:
        self._genotypes = genotypes
        _require_samples(len(genotypes.sample_ids), models)
        names = their_chromosomes(dict.fromkeys(model.chrom for model in models), genotypes.positions)
        self._names = {chrom: own[0] for chrom, own in names.items() if own}
        covered = {name: np.zeros(len(genotypes.positions[name]), bool) for name in self._names.values()}
        for model in models:
            if name := self._names.get(model.chrom):
                positions = genotypes.positions[name][inside := _inside(genotypes.positions[name], model)]
                covered[name][inside] |= whole_windows or np.isin(positions, [s.position for s in model.snps])
        indices = {name: np.flatnonzero(flags) for name, flags in covered.items()}
        tables = genotypes.table(indices)
        self._indices = {chrom: indices[name] for chrom, name in self._names.items()}
        self.variants: dict[str, pa.Table] = {
            chrom: tables[name].append_column(
                "position", pa.array(genotypes.positions[name][indices[name]], "int64")
            )
            for chrom, name in self._names.items()
        }
        self.keys = {chrom: keys_of(own) for chrom, own in self.variants.items()}
        self._lookups = {chrom: KeyIndex(keys) for chrom, keys in self.keys.items()}
        self._require_snps(models)

    @property
    def n_samples(self) -> int:
        return len(self._genotypes.sample_ids)

    @property
    def record(self) -> dict[str, Any]:
        files = {str(path): path.stat().st_size for path in self._genotypes.files}
        return {"file_sizes": files, "n_samples": self.n_samples}

    def window(self, model: GeneModel) -> Integers:
        """Rows of `variants`."""
        inside = _inside(self.variants[model.chrom]["position"].to_numpy(), model)
        return np.arange(inside.start, inside.stop)

    def find(self, model: GeneModel) -> tuple[Integers, Integers]:
        """The rows of the model's SNPs, and for each 1 if the genotypes count its effect allele, or −1."""
        rows = self._lookups[model.chrom].find(own := model.variants, self.variants[model.chrom])
        return rows, signs(own, self.variants[model.chrom].take(rows))

    def in_reading_order(self, models: Sequence[GeneModel]) -> list[GeneModel]:
        order = list(self._genotypes.positions)
        return sorted(
            models, key=lambda each: (order.index(self._names[each.chrom]), each.gene["window_start"])
        )

    @contextmanager
    def reading(
        self, wanted: Mapping[str, Integers], most_samples: int | None = None
    ) -> Iterator["ModelCalls"]:
        """`wanted` has every row that will be asked for, in increasing order."""
        n_samples = self.n_samples
        samples = np.linspace(0, n_samples - 1, min(n_samples, most_samples or n_samples)).round().astype(int)
        with closing(self._genotypes.open()) as reader:
            yield ModelCalls(self, reader, wanted, samples)

    def read(self, reader: GenotypeReader, chrom: str, rows: Integers) -> Iterator[Floats]:
        """The allele counts of each of these increasing rows."""
        indices, span = self._indices[chrom][rows], max(_BLOCK_VALUES // self.n_samples, 1)
        for block in np.split(indices, np.flatnonzero(np.diff(indices // span)) + 1) if len(rows) else ():
            yield from reader.read(self._names[chrom], int(block[0]), int(block[-1]) + 1)[block - block[0]]

    def covariances(self, models: Sequence[GeneModel]) -> dict[str, Floats]:
        """Of the effect alleles' counts, by the model's name."""
        return {
            model.name: counts @ counts.T / (counts.shape[1] - 1) for model, counts in self.counts(models)
        }

    def counts(
        self, models: Sequence[GeneModel], most_samples: int | None = None
    ) -> Iterator[tuple[GeneModel, Floats]]:
        """In reading order, each model with the centred counts of its effect alleles, SNPs × samples."""
        places, rows = {model.name: self.find(model) for model in models}, defaultdict(list)
        for model in models:
            rows[model.chrom].append(places[model.name][0])
        wanted = {chrom: np.unique(np.concatenate(own)) for chrom, own in rows.items()}
        with self.reading(wanted, most_samples) as calls:
            for model in self.in_reading_order(models):
                own, turned = places[model.name]
                yield model, centred(calls.of(model, own).astype(np.float64)) * turned[:, None]

    def _require_snps(self, models: Sequence[GeneModel]) -> None:
        absent: set[str] = set()
        for model in models:
            lookup = self._lookups.get(model.chrom, KeyIndex(np.empty(0, dtype=np.int64)))
            rows = lookup.rows(keys_of(model.variants))
            absent.update(snp.snp for snp, row in zip(model.snps, rows, strict=True) if row < 0)
        if absent:
            raise InputError(
                f"The genotypes lack {counted(len(absent), 'SNP')} of the models, or have them at another "
                f"position or with other alleles: {examples(sorted(absent))}. Give those that "
                "`hdherit finemap` read, or others on the same build that hold every SNP."
            )


class ModelCalls:
    """Reads the genotypes once, forwards, so models must come in the panel's reading order."""

    def __init__(
        self, panel: ExportPanel, reader: GenotypeReader, wanted: Mapping[str, Integers], samples: Integers
    ) -> None:
        self._panel, self._reader, self._wanted, self._samples = panel, reader, wanted, samples
        self._chrom, self._read_up_to = "", 0
        self._held: dict[int, Any] = {}

    def of(self, model: GeneModel, rows: Integers) -> Floats:
        """Rows of the model's window × samples, in single precision; NaN for a missing call."""
        if model.chrom != self._chrom:
            self._chrom, self._read_up_to, self._held = model.chrom, 0, {}
        first = int(self._panel.window(model)[0])
        stop = int(rows.max()) + 1
        wanted = self._wanted[model.chrom]
        self._held = {row: counts for row, counts in self._held.items() if row >= first}
        new = wanted[slice(*wanted.searchsorted([max(first, self._read_up_to), stop]))]
        for row, counts in zip(new.tolist(), self._panel.read(self._reader, model.chrom, new), strict=True):
            self._held[row] = counts[self._samples].astype(np.float32)
        self._read_up_to = max(self._read_up_to, stop)
        return np.array([self._held[row] for row in rows.tolist()])


def centred(counts: Floats) -> Floats:
    """A missing call is at the mean."""
    called = ~np.isnan(counts)
    means = np.nansum(counts, axis=1) / np.maximum(called.sum(axis=1), 1).astype(counts.dtype)
    return np.where(called, counts - means[:, None], 0)


def _inside(positions: Integers, model: GeneModel) -> slice:
    first, stop = positions.searchsorted([model.gene["window_start"], model.gene["window_end"] + 1]).tolist()
    return slice(first, stop)


def _require_samples(n_samples: int, models: Sequence[GeneModel]) -> None:
    """A study that is itself smaller may be its own reference."""
    needed = min(_FEWEST_SAMPLES, *(model.gene["n_samples"] for model in models))
    if n_samples < needed:
        raise InputError(
            f"The genotypes have {counted(n_samples, 'sample')}, which is too few to measure LD. Give at "
            f"least {needed}, and check --keep and --remove."
        )


def check_population(panel: ExportPanel, models: Sequence[GeneModel], fit: FinemapFolder) -> None:
    """Another population may be meant, to suit a GWAS, unless it is the rest of the fit's own files."""
    counts = fit.provenance["counts"]
    analysed = counts["samples_analysed"]
    if panel.n_samples == analysed or not (difference := _difference(panel, models, analysed)):
        return
    finding = (
        f"The {panel.n_samples:,} genotyped samples are not of the same population as the {analysed:,} that "
        f"`finemap` used: the SNPs' variances differ by about {difference:.0%}."
    )
    if panel.n_samples != counts.get("samples_genotyped"):
        log.warning(
            f"{finding} The export has their LD, which is right only if the GWAS is of people like them."
        )
        return
    inputs = fit.provenance.get("inputs", {})
    given = " ".join(f"--{name} {inputs[name]}" for name in ("keep", "remove") if inputs.get(name))
    raise InputError(
        f"{finding} Their LD would give wrong results. Choose the people with --keep or --remove"
        + (f"; `finemap` had {given}." if given else ".")
    )


def _difference(panel: ExportPanel, models: Sequence[GeneModel], analysed: int) -> float:
    """The root mean square relative difference in variance, or 0 if it is small or could be chance."""
    stretches: dict[tuple[str, int], list[tuple[float, float, float]]] = {}
    for model, counts in panel.counts(panel.in_reading_order(models)[:_MOST_MODELS], _MOST_SAMPLES):
        squares, fitted = counts**2, np.array([snp.sd for snp in model.snps]) ** 2
        own = squares.mean(axis=1)
        # A rare allele's squared count varies about as much as its variance, and the panel may lack it.
        spread = squares.var(axis=1) + np.maximum(fitted - own, 0)
        noise = spread * (1 / min(analysed, model.gene["n_samples"]) + 1 / counts.shape[1])
        sums = (np.mean((fitted - own) ** 2), noise.mean(), np.mean(((fitted + own) / 2) ** 2))
        stretches.setdefault((model.chrom, model.snps[0].position // _STRETCH), []).append(sums)
    observed, by_chance, size = np.sum([np.mean(each, axis=0) for each in stretches.values()], axis=0)
    if observed <= by_chance * chdtri(len(stretches), _LEVEL) / len(stretches):
        return 0.0
    difference = float(np.sqrt((observed - by_chance) / size))
    return difference if difference > _TOLERATED else 0.0
