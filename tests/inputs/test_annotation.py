import numpy as np
import pytest

from tests.inputs.tiny import assert_differ, assert_same


@pytest.fixture
def spanned(tiny):
    """Genes 80 kb long on alternate strands, each starting where the clean file's does."""
    for i, gene in enumerate(tiny.genes):
        gene[4] = "+-"[i % 2]
        gene[1:3] = [gene[1], gene[2] + 80_000] if gene[4] == "+" else [gene[1] - 80_000, gene[2]]
    return tiny


def features(tiny, *kinds):
    """A line of GTF or GFF3 for each gene and each (feature, bases left off each end, attributes)."""
    return [
        [chrom, "test", kind, start + 1 + left, end - right, ".", strand, ".", text.format(id=name, i=i)]
        for i, (chrom, start, end, name, strand) in enumerate(tiny.genes)
        for kind, (left, right), text in kinds
    ]


def gtf(tiny):
    gene = 'gene_id "{id}"; havana_gene_id "x"; gene_name "SYMBOL{i}";'
    part = gene + ' transcript_id "ENST{i}.2";'
    kinds = [("gene", (0, 0), gene), ("transcript", (50, 50), part), ("exon", (50, 900), part)]
    return ["##provider: GENCODE", "#!genome-build GRCh37", *features(tiny, *kinds)]


def gff3(tiny):
    gene = ("gene", (0, 0), "ID=gene:{id};Name=SYMBOL{i};description=a%3Bb gene")
    transcript = ("mRNA", (50, 50), "ID=transcript:ENST{i}.2;Parent=gene:{id}")
    exon = ("exon", (50, 900), "Parent=transcript:ENST{i}.2")
    whole = ["22", "test", "chromosome", 1, 51_000_000, ".", ".", ".", "ID=chromosome:22"]
    return [
        "##gff-version 3",
        whole,
        "###",
        *features(tiny, transcript, gene, exon),
        "##FASTA",
        ">22",
        "ACGT",
    ]


def biomart(tiny):
    header = ["Strand", "Gene stable ID", "Gene start (bp)", "Gene end (bp)", "Chromosome/scaffold name"]
    return [
        header,
        *([f"{s}1", name, a, b, chrom] for name, chrom, a, b, s in tiny.annotation_rows()[1:] * 2),
    ]


FORMATS = {
    "table": lambda tiny: tiny.annotation_rows(),
    "BioMart": biomart,
    "BED": lambda tiny: ['track name="genes"', *([*gene[:4], 0, gene[4]] for gene in tiny.genes)],
    "BED with a header": lambda tiny: [["#chrom", "start", "end", "name", "strand"], *tiny.genes],
    "GTF": gtf,
    "GTF of exons": lambda tiny: features(
        tiny, ("exon", (0, 900), 'gene_id "{id}";'), ("exon", (900, 0), 'gene_id "{id}";')
    ),
    "GFF3": gff3,
}


@pytest.mark.parametrize("form", FORMATS)
def test_formats_give_spans_and_strands(spanned, clean, form):
    files = {
        "expression": spanned.matrix_rows(),
        "annotation": spanned.write("genes.gz", FORMATS[form](spanned)),
    }
    genes = spanned.load(**files).genes
    assert list(zip(genes.start - 1, genes.end, strict=True)) == [tuple(gene[1:3]) for gene in spanned.genes]
    assert_same(spanned.scan(**files, anchor="tss"), clean)


def test_annotation_overrides_the_positions_of_a_bed(spanned, original, clean):
    found = spanned.scan(expression=original.bed_rows(), annotation=gtf(spanned))
    assert_same(found, spanned.scan())
    assert_differ(found, clean)


def test_tss_needs_a_strand(spanned):
    spanned.refuses("strand", spanned.gene_ids[0], anchor="tss")


@pytest.mark.parametrize("make", [gtf, gff3])
@pytest.mark.parametrize("name", ["ENST{i}", "SYMBOL{i}", "22:100:200:clu_{i}:{id}"])
def test_phenotypes_find_their_gene_by_another_name(tiny, clean, make, name):
    annotation = make(tiny)
    for i, gene in enumerate(tiny.genes):
        gene[3] = name.format(i=i, id=gene[3])
    assert_same(tiny.scan(expression=tiny.matrix_rows(), annotation=annotation), clean)


def test_a_table_also_answers_to_its_symbols(tiny, clean):
    symbols = ["symbol", *(f"S{i}" for i in range(len(tiny.genes)))]
    annotation = [[*row, symbol] for row, symbol in zip(tiny.annotation_rows(), symbols, strict=True)]
    expression = [[symbol, *row[1:]] for row, symbol in zip(tiny.matrix_rows(), symbols, strict=True)]
    assert_same(tiny.scan(expression=expression, annotation=annotation), clean)


def test_many_isoforms_share_their_genes_window(tiny, clean):
    header, *rows = tiny.matrix_rows()
    isoforms = [[f"isoform{copy}.{row[0]}", *row] for row in rows for copy in range(3)]
    found = tiny.scan(expression=[["transcript_id", *header], *isoforms], annotation=tiny.annotation_rows())
    assert_same(found, [row for row in clean for _ in range(3)])


@pytest.mark.parametrize("bare", ["expression", "annotation"])
def test_versions_in_one_file_only(tiny, clean, bare):
    files = {"expression": tiny.matrix_rows(), "annotation": tiny.annotation_rows()}
    files["annotation"].append([f"{tiny.gene_ids[0]}_PAR_Y", "Y", 5, 9, "+"])
    for row in files[bare][1 : 1 + len(tiny.genes)]:
        row[0] = row[0].partition(".")[0]
    assert_same(tiny.scan(**files), clean)


def test_a_gene_on_x_and_y_is_analysed_on_x(tiny, clean):
    tiny.name_chromosomes("X", "X")
    header, *rows = tiny.annotation_rows()
    on_y = [[row[0], "Y", 5, 9, "+"] for row in rows]
    assert_same(tiny.scan(expression=tiny.matrix_rows(), annotation=[header, *on_y, *rows]), clean)


def test_an_id_that_could_be_two_genes_has_no_position(tiny, log):
    annotation = [*tiny.annotation_rows(), ["AC004.1", "22", 5, 9, "+"], ["AC004.2", "22", 50, 90, "+"]]
    tiny.genes[0][3] = "AC004"
    assert tiny.scan(expression=tiny.matrix_rows(), annotation=annotation)[0]["status"] == "no_position"
    assert "'AC004'" in log.text


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (["{}", "22", 5, 9, "+"], ["twice", "22:5-9"]),
        (["new", "22", 9, 5, "-"], ["line 8", "backwards"]),
        (["new", "22", "4.1E+07", "4.2E+07", "-"], ["line 8", "'4.1E+07'"]),
        (["new", "22", 5, 9, "up"], ["line 8", "strand"]),
    ],
)
def test_faults_in_an_annotation_are_named(tiny, row, words):
    annotation = [*tiny.annotation_rows(), [row[0].format(tiny.gene_ids[0]), *row[1:]]]
    tiny.refuses("annotation.txt", *words, expression=tiny.matrix_rows(), annotation=annotation)


def test_an_annotation_of_other_genes_or_without_a_header(tiny):
    expression, rows = tiny.matrix_rows(), tiny.annotation_rows()
    tiny.refuses(
        "'TP53'", tiny.gene_ids[0], expression=expression, annotation=[rows[0], ["TP53", *rows[1][1:]]]
    )
    tiny.refuses("gene_id, chrom, start, end", expression=expression, annotation=rows[1:])
    tiny.refuses("line 6", "9", expression=expression, annotation=[*gtf(tiny)[:5], ["22", "test", "gene"]])


def test_without_expression_every_annotated_gene_is_there(tiny):
    study = tiny.load(expression=None, annotation=gtf(tiny), remove=tiny.samples[:1])
    assert (study.genes.ids, study.samples) == (tiny.gene_ids, tiny.samples[1:])
    assert study.genes.values.shape == (len(tiny.genes), len(study.samples))
    assert np.isnan(study.genes.values).all()


def test_copies_of_a_gene_in_a_gtf_are_not_joined(tiny, clean, log):
    def exon(gene, chrom="chr22", shift=0):
        attributes = f'gene_id "{gene[3]}"; transcript_id "{gene[3]}_{shift}";'
        return [chrom, "refGene", "exon", gene[1] + 1 + shift, gene[2] + shift, ".", gene[4], ".", attributes]

    copies = [exon(tiny.genes[0], shift=-20_000_000), exon(tiny.genes[1], "chr22_KI270879v1_alt")]
    found = tiny.scan(expression=tiny.matrix_rows(), annotation=[*map(exon, tiny.genes), *copies])
    assert found[0]["status"] == "no_position"
    assert tiny.gene_ids[0] in log.text
    assert_same(found[1:], clean[1:])


def test_symbols_beside_ids(tiny, clean):
    header, *rows = tiny.matrix_rows()
    repeated = [["symbol", *header], *(["A", *row] for row in rows)]
    assert_same(tiny.scan(expression=repeated, annotation=tiny.annotation_rows()), clean)
    biomart = [
        ["ensembl_gene_id", "hgnc_symbol", "chromosome_name", "start_position", "end_position", "strand"]
    ]
    biomart += [[f"other{i}", *row] for i, row in enumerate(tiny.annotation_rows()[1:])]
    assert_same(tiny.scan(expression=tiny.matrix_rows(), annotation=biomart), clean)


def test_sesames_manifest_counts_from_zero(tiny, clean):
    manifest = [
        ["CpG_chrm", "CpG_beg", "CpG_end", "probe_strand", "address_A", "Probe_ID"],
        *([f"chr{chrom}", start, end, "-", 1234, name] for chrom, start, end, name, _ in tiny.genes),
        ["NA", "NA", "NA", "*", 99, "cg_unmapped"],
    ]
    files = {"expression": tiny.matrix_rows(), "annotation": manifest}
    assert_same(tiny.scan(**files), clean)
    assert tiny.load(**files).genes.start.tolist() == [gene[1] + 1 for gene in tiny.genes]


@pytest.mark.parametrize("spelling", ["10000-{}", "seq.10000.{}", "X10000.{}", "10000_{}_3"])
@pytest.mark.parametrize("symbol", ["gene", "Target"])
def test_somascans_seq_id_is_no_chromosome(tiny, clean, spelling, symbol):
    rows = [[f"10000-{i}", "TP53", gene[0], gene[2]] for i, gene in enumerate(tiny.genes)]
    for i, gene in enumerate(tiny.genes):
        gene[3] = spelling.format(i)
    annotation = [["SeqId", symbol, "chr", "TSS"], *rows]
    assert_same(tiny.scan(expression=tiny.matrix_rows(), annotation=annotation), clean)


def test_seqid_alone_is_the_chromosome(tiny, clean):
    annotation = [["gene_id", "seqid", "start", "end", "strand"], *tiny.annotation_rows()[1:]]
    assert_same(tiny.scan(expression=tiny.matrix_rows(), annotation=annotation), clean)
