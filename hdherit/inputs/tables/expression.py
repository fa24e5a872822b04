"""Expression tables in their several layouts."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.annotation.gene_ids import remedy_for_repeat, symbol, warn_of_dates
from hdherit.inputs.annotation.spans import (
    Span,
    SpanColumns,
    find_column,
    find_symbol_column,
    named_span_columns,
)
from hdherit.inputs.samples import GenotypedSamples, SampleId
from hdherit.inputs.splicing import Introns, are_numerators, are_ratios, to_shares, with_totals
from hdherit.inputs.tables import cells
from hdherit.inputs.tables.cells import find_heading, refuse_thousands_points
from hdherit.inputs.tables.delimited import InputTable, TextTable
from hdherit.inputs.tables.id_map import match_expression
from hdherit.inputs.tables.missing_codes import MissingCodes
from hdherit.inputs.tables.orientation import SampleColumns, SampleRows, locate_samples
from hdherit.inputs.tables.text import examples, first_bytes, quoted

_PSEUDOBULK = "`hdherit pseudobulk FILE.h5ad --donor COLUMN --cell-type COLUMN --out DIR`"
_OTHER_CELL_FILES = {".rds", ".rdata", ".loom", ".h5seurat", ".mtx", ".zarr"}
_EFFECT = r"beta|slope|z(score)?"
_ITS_ERROR = r"se|standarderror|slopese|p(val(ue)?)?(nominal)?|log10p"
logger = logging.getLogger(__name__)

_BYTES_PER_GENE = 1500  # its labels, in this table and in the annotation


def refuse_single_cells(path: Path) -> None:
    if _OTHER_CELL_FILES.intersection(suffix.lower() for suffix in path.suffixes[-2:]):
        raise InputError(
            f"{path} is not a text or Parquet table. Write it as one, with gene IDs and sample IDs. If it "
            f"holds single cells, save it as .h5ad and sum them by donor with {_PSEUDOBULK}."
        )
    if first_bytes(path, 4) == b"\x89HDF":
        raise InputError(
            f"{path} is an HDF5 file, such as an .h5ad of single cells. Sum the cells by donor with "
            f"{_PSEUDOBULK}, and give one of its tables as --expression."
        )


def refuse_summary_statistics(path: Path, header: Sequence[str]) -> None:
    if all(find_heading(header, [heading]) is not None for heading in (_EFFECT, _ITS_ERROR)):
        raise InputError(
            f"{path} has summary statistics, not a value for each sample. Give it as --sumstats, in place "
            "of --expression."
        )


def refuse_long_table(path: Path, ids: Sequence[SampleId]) -> None:
    """A few repeats are a slip, and get their own error when the samples are matched."""
    repeats = Counter(ids)
    if len(ids) >= 2 * len(repeats):
        (_, name), count = repeats.most_common(1)[0]
        raise InputError(
            f"{path} has its samples many times over: {quoted(name)} {count:,} times. If these are single "
            f"cells, sum them by donor, as {_PSEUDOBULK} does. If there is a line for each sample and gene "
            "or assay, pivot the table to a column for each gene. If they are repeated samples of a donor, "
            "give each its own ID, and name the donors in --id-map."
        )


class Expression:
    """Labels are read at once; values only for the genes and samples that are asked for."""

    def __init__(
        self,
        path: Path,
        genotyped: GenotypedSamples,
        id_map: Mapping[str, str],
        missing: MissingCodes,
        with_positions: bool,
    ) -> None:
        self.path = path
        self._missing = missing
        self._table = _open_table(path)
        try:
            self._layout = locate_samples(self._table, genotyped, id_map)
        except InputError:
            refuse_summary_statistics(path, self._table.header)
            raise
        refuse_long_table(path, self._layout.ids)
        self.ids: list[str] = []
        self.names: list[str | None] = []
        self.groups: list[str] = []  # the gene of an isoform or junction, where a column gives it
        self.spans: list[Span | None] = []
        self._ids_are_genes = False
        if isinstance(self._layout, SampleColumns):
            self._read_labels(self._layout, with_positions)
        else:
            self._read_header(self._layout)
        self._introns = Introns.named(self.ids, path)
        self.are_shares = self._introns is not None
        self._has_ratios = self.are_shares and are_ratios(self._first_cells())
        self.has_intron_reads = self._has_ratios or (self.are_shares and are_numerators(self._first_cells()))
        if self._introns and with_positions:
            self.spans = self._introns.cluster_spans(self.spans)
        if self.has_intron_reads:
            logger.info("%s has LeafCutter's counts. Each becomes a share of its cluster's reads.", path)
        if with_positions and not self.spans:
            raise InputError(
                f"{path} gives no gene positions: its header starts {examples(self._table.header[:4], 4)}. "
                "Add --annotation, or use a phenotype BED (#chr, start, end, gene ID, samples)."
            )
        for name, count in Counter(self.ids).items():
            if count > 1:
                raise InputError(f"{path} has gene {quoted(name)} {count} times. {remedy_for_repeat(name)}")
        warn_of_dates(path, [*self.ids, *filter(None, self.names)])
        self.names = list(map(symbol, self.names))
        self.reading_bytes = _BYTES_PER_GENE * len(self.ids) + self._table.reading_bytes
        self.n_samples = len(self._layout.ids)
        self.samples, self.places = match_expression(genotyped, self._layout.ids, path, id_map)

    @property
    def own_groups(self) -> list[str]:
        """As the table gives them, with a missing value for none. Genes that share a symbol are no group."""
        if self._introns and not set(self.groups).difference(cells.MISSING):
            return self._introns.clusters
        return [""] * len(self.ids) if self._ids_are_genes else self.groups

    def _first_cells(self) -> list[str]:
        layout, width = self._layout, len(self._table.header)
        columns = range(layout.first, width) if isinstance(layout, SampleColumns) else layout.value_columns
        return [row.cells[column] for row in self._table.preview for column in columns]

    def _read_labels(self, layout: SampleColumns, with_positions: bool) -> None:
        header = self._table.header[layout.label : layout.first]
        preview = [row.cells[layout.label : layout.first] for row in self._table.preview]
        name, group, columns = _label_columns(header, preview)
        if name >= len(header):
            raise InputError(
                f"{self.path} has no gene IDs before its first sample. Put them in column 1, "
                "or in column 4 of a phenotype BED."
            )
        symbols = find_symbol_column(header, name)
        self._ids_are_genes = "gene" in cells.plain_name(header[name]) and (
            group is None or cells.plain_name(header[group]) not in ("gid", "groupid")
        )
        for number, row in self._table.labels(layout.first):
            row, place = row[layout.label :], f"{self.path}, line {number}"
            if not row[name]:
                raise InputError(f"{place} has no gene ID. Add it, or delete the line.")
            self.ids.append(row[name])
            self.names.append(None if symbols is None else row[symbols])
            self.groups.append("" if group is None else row[group])
            if with_positions and columns:
                self.spans.append(columns.read(row, place))

    def _read_header(self, layout: SampleRows) -> None:
        self.ids = [self._table.header[column] for column in layout.value_columns]
        self.names = [None] * len(self.ids)
        self.groups = [""] * len(self.ids)
        if layout.first_row or not all(self.ids):
            raise InputError(
                f"{self.path} has a sample on each line, so its first line must name every gene."
            )

    def values(self, genes: Sequence[int], samples: Sequence[int]) -> Floats:
        """Genes × samples, each in any order. `samples` are keys of `places`."""
        places = [self.places[sample] for sample in samples]
        if self._introns and self.has_intron_reads:
            return self._shares(self._introns, genes, places)
        return self._numbers(genes, places)

    def _shares(self, introns: Introns, rows: Sequence[int], places: Sequence[int]) -> Floats:
        table, layout, where = self._table, self._layout, f"{self.path}: intron"
        if not self._has_ratios:
            values, totals = with_totals(introns, rows, partial(self._numbers, places=places))
            for i, row in enumerate(rows):
                values[i] = to_shares(values[i], totals(i), self.ids[row], where)
        elif isinstance(table, TextTable) and isinstance(layout, SampleColumns):
            values, columns = np.empty((len(rows), len(places))), [layout.first + place for place in places]
            for i, (reads, total) in table.ratios(rows, columns, self._missing.words):
                values[i] = to_shares(reads, total, self.ids[rows[i]], where)
        else:
            raise InputError(
                f"{self.path} has cells such as 3/10, which are read only from text with an intron on each "
                "line. Give the file as LeafCutter wrote it."
            )
        return values

    def _numbers(self, genes: Sequence[int], places: Sequence[int]) -> Floats:
        words = self._missing.words
        if isinstance(self._layout, SampleColumns):
            values = self._table.numbers(genes, [self._layout.first + place for place in places], words)
        else:
            columns = [self._layout.value_columns[gene] for gene in genes]
            values = self._table.numbers(places, columns, words, transposed=True)
        self._missing.blank(values)
        for check in (self._missing.require_named, refuse_thousands_points):
            check(values, f"{self.path}: gene", [self.ids[gene] for gene in genes])
        is_plink = isinstance(self._layout, SampleRows) and self._layout.plink_style
        if is_plink and not self._missing.given and any(-9 in gene for gene in values):
            logger.warning(
                "%s: -9 is read as a value, unlike in PLINK. Give --missing -9 if it is missing.", self.path
            )
        return values


def _open_table(path: Path) -> InputTable:
    refuse_single_cells(path)
    if first_bytes(path, 4) != b"PAR1":
        return TextTable(path)
    from hdherit.inputs.tables.parquet import ParquetTable

    return ParquetTable(path)


def _label_columns(header: list[str], preview: list[list[str]]) -> tuple[int, int | None, SpanColumns | None]:
    """Which of the columns before the samples hold the ID, its gene and its position."""
    named = named_span_columns(header, from_zero=True)
    starts_as_bed = (
        len(header) > 2
        and (header[0].startswith("#") or find_column(header, "chrom") == 0)
        and all(cells.is_position(cell) for cell in preview[0][1:3])
    )
    if not (named.from_zero if named else starts_as_bed):
        name = 0 if named is None or named.chrom else find_column(header, "id") or len(header)
        if name == find_column(header, "symbol"):  # symbols repeat, so an ID beside them comes first
            name = find_column(header, "id") or 0
        return name, find_column(header, "group", besides=name), named
    # QTLtools puts the strand in column 6, under any heading.
    strand = find_column(header, "strand")
    if strand is None and len(header) > 5 and all(row[5] in ("+", "-", ".") for row in preview):
        strand = 5
    return 3, find_column(header, "group", besides=3), SpanColumns(0, 1, 2, strand, from_zero=True)
