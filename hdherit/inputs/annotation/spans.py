"""Where a gene lies, and which columns of a table say so."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

from hdherit.errors import InputError
from hdherit.inputs.chromosomes import plain_chromosome
from hdherit.inputs.tables import cells

# Longer than any intron, so parts this far apart are copies of the gene.
_WIDEST_GAP = 2_000_000
# As UCSC, Ensembl, RefSeq and GenBank name alternative haplotypes, patches and unplaced sequence.
_SCAFFOLD = re.compile(
    r"_(alt|fix|random|hap\d+|patch)$|^(chr)?un|^(chr_)?(hschr|mmchr|[hm]g\d)|^chr_[hm]|^n[tw]_\d"
    r"|^(chr)?(gl|jh|k[binqvz]|m[lu])\d{6}",
    re.IGNORECASE,
)
_SYMBOL = r"(external)?genename|(gene|hgnc|mgi)?symbol"
# Headings in order of preference, as plain names: of BioMart, Matrix eQTL, GEUVADIS, Illumina and SeSAMe.
_HEADINGS = {
    "id": (
        r"phenotypeid|pid|targetid|probe(id)?|featureid|ilmnid",
        r"geneid|genestableid|ensemblgeneid",
        r"id",
        r"gene",
        f"name|{_SYMBOL}",
    ),
    "symbol": (_SYMBOL,),
    "symbol beside an id": ("name2", "gene", "name", "description"),
    # GFF's seqid is a chromosome, but SomaScan's SeqId, which has a chromosome beside it, is an aptamer.
    "chrom": (r"(gene|probe)?chr(om)?|chromosome(scaffold)?(name)?|seqnames?|contig|cpgchrm", r"seqid"),
    "start": (r"(gene|chrom|tx)?start(bp|pos|position)?|left|s1|cpgbeg",),
    "end": (r"(gene|chrom|tx)?(end|stop)(bp|pos|position)?|right|s2|cpgend",),
    "point": (
        r"(gene|phenotype|probe)?(coord(inate)?|pos|position|bp)|tss(pos|position)?|transcriptionstartsitetss",
        r"mapinfo",
    ),
    "strand": (r"strand|orientation",),
    "group": (r"gid|groupid|geneid|genesymbol|gene",),
}


class Span(NamedTuple):
    chrom: str
    start: int  # 1-based and inclusive
    end: int
    strand: int


def join_parts(parts: list[Span]) -> list[Span]:
    """A gene's transcripts and exons, joined where they lie together."""
    loci: list[Span] = []
    for part in sorted(parts):
        if loci and loci[-1].chrom == part.chrom and part.start - loci[-1].end <= _WIDEST_GAP:
            last = loci.pop()
            part = last._replace(
                end=max(last.end, part.end), strand=last.strand * (last.strand == part.strand)
            )
        loci.append(part)
    return loci


def main_copies(spans: list[Span]) -> list[Span]:
    """Copies on scaffolds give way, and so does that on Y of a pseudo-autosomal gene."""
    spans = [span for span in spans if not _SCAFFOLD.search(span.chrom)] or spans
    if len(spans) == 2 and {plain_chromosome(span.chrom) for span in spans} == {"X", "Y"}:
        return [span for span in spans if plain_chromosome(span.chrom) == "X"]
    return spans


class Phenotypes(NamedTuple):
    """The genes, isoforms or probes of a file, in its order."""

    ids: list[str]
    names: list[str | None]
    spans: list[Span | None]  # empty if the file has no positions
    groups: list[str] | None = None


def find_column(header: list[str], role: str, besides: int | None = None) -> int | None:
    return cells.find_heading(header, _HEADINGS[role], besides)


def find_symbol_column(header: list[str], id_column: int) -> int | None:
    named = find_column(header, "symbol")
    return find_column(header, "symbol beside an id", besides=id_column) if named is None else named


@dataclass(frozen=True)
class SpanColumns:
    chrom: int
    start: int
    end: int
    strand: int | None
    from_zero: bool

    def read(self, row: list[str], place: str) -> Span | None:
        """None where the position is missing."""
        if any(row[i] in cells.MISSING for i in (self.chrom, self.start, self.end)):
            return None
        strand = "." if self.strand is None else row[self.strand]
        if ";" in row[self.start]:
            return self._of_exons([row[self.chrom], row[self.start], row[self.end], strand], place)
        return self._span(row[self.chrom], row[self.start], row[self.end], strand, place)

    def _of_exons(self, lists: list[str], place: str) -> Span | None:
        """featureCounts lists each exon's chromosome, start, end and strand. None for a gene with copies."""
        chroms, starts, ends, strands = (cell.split(";") for cell in lists)
        chroms, strands = (each * len(starts) if len(each) == 1 else each for each in (chroms, strands))
        if not len(chroms) == len(starts) == len(ends) == len(strands):
            raise InputError(f"{place}: the lists of exons differ in length. Correct the line.")
        exons = list(map(self._span, chroms, starts, ends, strands, repeat(place)))
        copies = main_copies(join_parts(exons))
        return copies[0] if len(copies) == 1 else None

    def _span(self, chrom: str, first: str, last: str, strand: str, place: str) -> Span:
        start, end = cells.position(first, place), cells.position(last, place)
        if not 0 <= start <= end:
            raise InputError(
                f"{place}: the span {start} to {end} is negative or runs backwards. "
                "Give the lower position first on either strand, or NA if there is none."
            )
        chrom = unicodedata.normalize("NFKC", chrom)
        if "+" in chrom and cells.is_number(chrom):  # a spreadsheet's scientific format
            chrom = f"{float(chrom):g}"
        # Some pipelines write a single base in BED with start = end.
        return Span(chrom, max(1, min(start + self.from_zero, end)), max(1, end), cells.strand(strand, place))


def named_span_columns(header: list[str], from_zero: bool) -> SpanColumns | None:
    chrom, start, end, point, strand = (
        find_column(header, role) for role in ("chrom", "start", "end", "point", "strand")
    )
    if chrom is not None and start is not None and end is not None:
        is_bed = from_zero and (chrom, start, end) == (0, 1, 2)
        return SpanColumns(chrom, start, end, strand, is_bed or cells.plain_name(header[start]) == "cpgbeg")
    # A start alone is the position, unless the next column could be an end under an unknown heading.
    if point is None and start is not None and start + 1 in (len(header), strand, find_column(header, "id")):
        point = start
    if chrom is not None and point is not None:
        return SpanColumns(chrom, point, point, strand, from_zero=False)
    return None
