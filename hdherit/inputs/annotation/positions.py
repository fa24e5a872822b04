"""Gene positions from a table, BED, GTF or GFF3 file, and looking phenotypes up in them."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from urllib.parse import unquote

from hdherit.errors import InputError
from hdherit.inputs.annotation.gene_ids import (
    GeneFinder,
    OtherNames,
    as_seq_id,
    remedy_for_repeat,
    warn_of_dates,
    without_version,
)
from hdherit.inputs.annotation.spans import (
    Phenotypes,
    Span,
    SpanColumns,
    find_column,
    find_symbol_column,
    join_parts,
    main_copies,
    named_span_columns,
)
from hdherit.inputs.tables import cells
from hdherit.inputs.tables.cells import is_position
from hdherit.inputs.tables.delimited import Row, TextTable
from hdherit.inputs.tables.text import counted, examples, quoted, read_lines

_COLUMNS = SpanColumns(chrom=0, start=3, end=4, strand=6, from_zero=False)
_GTF_ATTRIBUTE = re.compile(r'(?:^|;)\s*(gene_id|gene_name|gene|transcript_id) +"?([^";]+)')
_GFF_ATTRIBUTE = re.compile(r"(?:^|;)\s*(ID|Parent|Name|gene_id|gene_name|transcript_id)=([^;]+)")
_ENSEMBL_PREFIX = re.compile(r"^(gene|transcript):")
logger = logging.getLogger(__name__)

# OSCA's .opi has no header.
_OSCA_HEADER = ["chrom", "probe_id", "position", "gene", "strand"]


def is_gff(path: Path) -> bool:
    fields = next((line.text.split("\t") for line in read_lines(path) if _is_feature(line.text)), [])
    return len(fields) > 8 and all(map(is_position, fields[3:5])) and fields[6] in ("+", "-", ".", "?")


def _is_feature(text: str) -> bool:
    return not text.startswith(("#", "track ", "browser "))


def read_gff(path: Path, other_names: OtherNames) -> Iterator[tuple[str, Span]]:
    """Each gene's ID and span. Its symbol and transcript IDs are added to `other_names`."""
    declared: set[str] = set()
    # A GTF from UCSC or StringTie has no gene lines, so a gene spans its parts.
    parts: dict[str, list[Span]] = {}
    gene_of: dict[str, str] = {}
    children: list[tuple[str, list[str | None]]] = []
    transcript = "\n"  # the latest, as its attribute; at first, what no line holds
    for number, text in read_lines(path):
        if text.startswith(">"):  # GFF3 may end with sequences
            break
        if not _is_feature(text):
            continue
        fields, place = text.split("\t"), f"{path}, line {number}"
        if len(fields) < 9:
            raise InputError(
                f"{place} has {counted(len(fields), 'field')}, but GTF and GFF3 have 9, separated by tabs. "
                "Correct the line; the file may also be cut off."
            )
        kind = fields[2].lower()
        # An immune receptor's segment is a gene in some releases, and a gene's transcript in others.
        is_segment = kind.endswith("gene_segment")
        is_gene = (
            kind.endswith("gene") or (is_segment and "Parent=" not in fields[8]) or "ID=gene:" in fields[8]
        )
        if not (is_gene or is_segment or kind == "exon" or kind.endswith(("transcript", "rna"))):
            continue
        # Most lines are exons, which say nothing new in GFF3 or after their transcript's own line.
        if kind == "exon" and ("gene_id " not in fields[8] or transcript in fields[8]):
            continue
        if attributes := dict(_GTF_ATTRIBUTE.findall(fields[8])):
            gene = attributes.get("gene_id", "")
            name = attributes.get("gene_name") or attributes.get("gene")
            names = [attributes.get("transcript_id")]
            if kind == "transcript":
                transcript = f'transcript_id "{names[0]}"'
        else:
            attributes = {key: unquote(value.strip()) for key, value in _GFF_ATTRIBUTE.findall(fields[8])}
            own = _ENSEMBL_PREFIX.sub("", attributes.get("ID", ""))
            if not is_gene:
                names = [own, attributes.get("transcript_id")]
                children.append((attributes.get("Parent", ""), names))
                continue
            gene = gene_of[attributes.get("ID", "")] = own or attributes.get("gene_id", "")
            name = attributes.get("gene_name") or attributes.get("Name")
            names = [attributes.get("gene_id"), attributes.get("Name")]
        if not gene:  # as for some RNAs in NCBI's files
            continue
        other_names.add(gene, names, name)
        if (is_gene or gene not in declared) and (span := _COLUMNS.read(fields, place)):
            if is_gene:
                declared.add(gene)
                yield gene, span
            else:
                parts.setdefault(gene, []).append(span)
    yield from ((gene, span) for gene in parts if gene not in declared for span in join_parts(parts[gene]))
    for parent, transcript_names in children:
        if parent in gene_of:
            other_names.add(gene_of[parent], transcript_names)


class Annotation:
    def __init__(self, path: Path, id_column: int | None = None) -> None:
        self.path = path
        self._id_column = id_column
        other_names = OtherNames()
        self._spans: dict[str, dict[Span, None]] = defaultdict(dict)  # each once, in order
        self._is_gff = is_gff(path)
        genes = read_gff(path, other_names) if self._is_gff else _read_table(path, other_names, id_column)
        for name, span in genes:
            self._spans[name][span] = None
        if not self._spans:
            raise InputError(f"{path} gives no gene a position. Check that it is the right file, and whole.")
        self.ids = list(self._spans)
        warn_of_dates(path, [*self.ids, *other_names.bearers])
        self._finder = GeneFinder(self.ids)
        self._alias_finder = GeneFinder(list(other_names.bearers))
        self._bearers = list(other_names.bearers.values())
        self._symbols = other_names.symbols

    def own_genes(self) -> Phenotypes:
        """Every gene. One in several places has no span, since nobody asked for it by name."""
        spans = [places[0] if len(places := self._places([gene])) == 1 else None for gene in self.ids]
        return Phenotypes(self.ids, [self._symbols.get(gene) for gene in self.ids], spans)

    def locate(self, phenotypes: Phenotypes, groups: Sequence[str], source: Path) -> Phenotypes:
        """Each phenotype's span: its own, else its group's, else that of the gene that ends its ID."""
        found: list[Span | None] = []
        ids, symbols, unclear = phenotypes.ids, [], []
        for name, own_symbol, group in zip(ids, phenotypes.names, groups, strict=True):
            ending = name.rpartition(":")[2]
            keys = filter(None, (name, group, "" if ending.isdigit() else ending))
            genes = next(filter(None, map(self._genes_named, keys)), [])
            places = self._places(genes)
            # In a table that is a slip, but UCSC's GTFs list every copy of a gene under one name.
            if len(places) > 1 and len(genes) == 1 and not self._is_gff:
                where = " and ".join(f"{span.chrom}:{span.start}-{span.end}" for span in places[:2])
                remedy = remedy_for_repeat(genes[0])
                raise InputError(f"{self.path} has gene {quoted(genes[0])} twice, at {where}. {remedy}")
            if len(places) > 1:
                unclear.append(name)
            found.append(places[0] if len(places) == 1 else None)
            known = {self._symbols.get(gene) for gene in genes}
            symbols.append((known.pop() if len(known) == 1 else None) or own_symbol)
        if unclear:
            logger.warning(
                "%s: %s could each be at several places, and so have no position: %s.",
                self.path,
                counted(len(unclear), "ID"),
                examples(unclear),
            )
        if not any(found):
            if (column := self._column_with({*ids, *groups} - {""})) is not None:
                return Annotation(self.path, column).locate(phenotypes, groups, source)
            raise InputError(
                f"{self.path} has none of the genes in {source}. It has {examples(self.ids[:3])}; the "
                f"expression has {examples(ids[:3])}. Use an annotation with the same kind of ID."
            )
        return Phenotypes(ids, symbols, found)

    def _column_with(self, ids: set[str]) -> int | None:
        """The column that holds the expression's IDs under a heading that says nothing."""
        if self._is_gff or self._id_column is not None:
            return None
        table, wanted = TextTable(self.path), set(map(_plain_id, ids))
        held: dict[int, set[str]] = defaultdict(set)
        for row in table.rows():
            for column, cell in enumerate(map(_plain_id, row.cells)):
                if cell in wanted:
                    held[column].add(cell)
        best = max(held, key=lambda column: len(held[column]), default=None)
        # Numbered genes turn up by chance in a column of lengths or the like.
        if best is None or (all(map(str.isdigit, held[best])) and 2 * len(held[best]) <= len(wanted)):
            return None
        logger.info("%s: took the column %s for the IDs.", self.path, quoted(table.header[best]))
        return best

    def _genes_named(self, key: str) -> list[str]:
        if found := self._finder.candidates(key):
            return [self.ids[index] for index in found]
        bearers = {gene for index in self._alias_finder.candidates(key) for gene in self._bearers[index]}
        return sorted(bearers & self._spans.keys())

    def _places(self, genes: list[str]) -> list[Span]:
        return main_copies(list(dict.fromkeys(span for gene in genes for span in self._spans[gene])))


def _plain_id(name: str) -> str:
    return as_seq_id(name) or without_version(name)


def _starts_as_osca(row: list[str], named_so: bool) -> bool:
    """Chromosome, probe, position, gene and strand. With a number for the probe, that is also a BED."""
    fits = len(row) == 5 and cells.is_position(row[2]) and cells.is_strand(row[4])
    return fits and (named_so or not (cells.is_position(row[1]) or cells.is_position(row[3])))


def _read_table(path: Path, other_names: OtherNames, id_column: int | None) -> Iterator[tuple[str, Span]]:
    table = TextTable(path)
    header, rows = table.header, table.rows()
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if _starts_as_osca(header, ".opi" in suffixes):
        header, rows = _OSCA_HEADER, chain([Row(table.header_line, header)], rows)
    named_bed = ".bed" in suffixes
    columns = named_span_columns(header, from_zero=named_bed or header[0].startswith("#"))
    name = 3
    if columns:
        named = find_column(header, "id")
        placing = (columns.chrom, columns.start, columns.end, columns.strand)
        name = named if named is not None else next(i for i in count() if i not in placing)
    elif (
        len(header) > 3
        and all(map(cells.is_position, header[1:3]))
        and (named_bed or not header[3].isdigit())
    ):
        columns = SpanColumns(0, 1, 2, 5 if len(header) > 5 else None, from_zero=True)
        rows = chain([Row(table.header_line, header)], rows)
    name = name if id_column is None else id_column
    if columns is None or name >= len(header) or name in (columns.chrom, columns.start, columns.end):
        raise InputError(
            f"{path}, line {table.header_line} ({examples(header, limit=5)}) is not the start of an "
            "annotation. Give a table with the header gene_id, chrom, start, end and optionally strand "
            "(or position in place of start and end), a BED with names, a GTF or a GFF3 file."
        )
    symbol = find_symbol_column(header, name)
    other_ids = [i for i, cell in enumerate(header) if i != name and find_column([cell], "id") == 0]
    for number, row in rows:
        if (span := columns.read(row, f"{path}, line {number}")) and row[name]:
            other_names.add(row[name], [row[i] for i in other_ids], None if symbol is None else row[symbol])
            yield row[name], span
