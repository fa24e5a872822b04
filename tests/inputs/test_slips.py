"""Files that another program has changed on the way, or that are not quite what the option expects."""

import numpy as np
import pytest

from hdherit import InputError
from hdherit.inputs.gene_sets import read_gene_sets
from hdherit.inputs.samples import r_name
from hdherit.inputs.tables.cells import refuse_thousands_points
from tests.inputs.tiny import N_SAMPLES, assert_same, run, transposed, write


def with_points(counts):
    return [f"{count:,}".replace(",", ".") for count in counts]


@pytest.mark.parametrize("resaved", [False, True])
def test_points_between_thousands(tiny, resaved):
    counts = with_points(np.random.default_rng(0).poisson(1000, N_SAMPLES))
    counts = list(map(float, counts)) if resaved else counts
    header, *rows = tiny.bed_rows()
    tiny.refuses("thousands separators", expression=[header, *([*row[:4], *counts] for row in rows)])
    tiny.refuses("thousands separators", "'cells'", covariates=[*tiny.covariate_rows(), ["cells", *counts]])


def test_three_decimals_are_not_thousands():
    rng = np.random.default_rng(0)
    levels = rng.lognormal(3, 2, (200, 50))
    for values in (np.log2(rng.poisson(levels) + 1), levels, 1 + levels % 900, rng.poisson(levels)):
        assert refuse_thousands_points(values.round(3), "", list(map(str, range(200)))) is None


AWKWARD = ["1001", "GTEX-1117F", "_a", "a b", "7-B", "D3", ".5x", "a+b"]


def test_names_are_those_that_r_makes(tmp_path):
    listed, out = write(tmp_path / "names", AWKWARD), tmp_path / "out"
    run("Rscript", "-e", f"writeLines(make.names(readLines('{listed}')), '{out}')")
    assert out.read_text().splitlines() == list(map(r_name, AWKWARD))


@pytest.mark.parametrize("through_map", [False, True])
def test_ids_that_r_renamed(tiny, clean, through_map):
    names = [(f"{1000 + i}", f"D{i}", f"GTEX-{i}")[i % 3] for i in range(N_SAMPLES)]
    files = {"id_map": transposed([names, tiny.samples])} if through_map else {}
    tiny.samples = tiny.samples if through_map else names
    expression, covariates = tiny.bed_rows(), tiny.covariate_rows()
    expression[0][4:] = covariates[0][1:] = list(map(r_name, names))
    assert_same(tiny.scan(expression=expression, covariates=covariates, **files), clean)


def test_the_numbers_that_r_gives_columns_are_not_samples(tiny):
    tiny.samples = [str(i + 1) for i in range(N_SAMPLES)]
    expression = tiny.matrix_rows()
    expression[0][1:] = [f"X{name}" for name in tiny.samples]
    tiny.refuses("no sample in common", expression=expression, annotation=tiny.annotation_rows())


@pytest.mark.parametrize(("genotyped", "spelled"), [("0{}", "{}"), ("A-{}", "A_{}"), ("{}", "{}.0")])
def test_some_ids_respelled(tiny, genotyped, spelled):
    tiny.samples[10:20] = [genotyped.format(100 + i) for i in range(10)]
    expression = tiny.bed_rows()
    expression[0][14:24] = [spelled.format(100 + i) for i in range(10)]
    tiny.refuses("spells 10 samples", repr(spelled.format(100)), "--id-map", expression=expression)


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_several_genes_on_a_line(tiny, separator):
    a, b, c, d = tiny.gene_ids[:4]

    def chosen(*rows):
        return tiny.load(genes=tiny.write("list", rows, separator=separator)).genes.ids

    assert chosen([a, b], [c, d]) == [a, b, c, d]
    assert chosen([a, 0.01], [c, 0.02]) == chosen(["gene", "partner"], [a, b], [c, d]) == [a, c]
    with pytest.raises(InputError, match="no gene 'TP53'"):
        chosen([a, b], [c, "TP53"])


@pytest.mark.parametrize("place", [1, 2, 5])
def test_ids_under_an_unknown_heading(tiny, clean, place):
    columns = transposed(tiny.annotation_rows())
    columns.insert(place, ["SeqRef", *tiny.gene_ids])
    columns[0][1:] = [f"other{i}" for i in range(len(tiny.genes))]
    for kept in (columns, columns[1:]):
        assert_same(tiny.scan(expression=tiny.matrix_rows(), annotation=transposed(kept)), clean)


def test_an_illumina_manifest(tiny, clean):
    manifest = [
        "Illumina, Inc.,,,,,",
        "[Heading],,,,,,",
        "Descriptor File Name,MethylationEPIC_v-1-0_B4.csv,,,,,",
        "Loci Count ,865918,,,,,",
        "[Assay],,,,,,",
        "IlmnID,Name,AddressA_ID,Genome_Build,CHR,MAPINFO,Strand",
        *(f"{name},{name},1234,37,{chrom},{end},R" for chrom, _, end, name, _ in tiny.genes),
        "rs1,rs1,99,,,,",
        "[Controls],,,,,,",
        "27630314,STAINING,Red,DNP (High),,,",
    ]
    assert_same(tiny.scan(expression=tiny.matrix_rows(), annotation=manifest), clean)


def test_many_rows_for_each_donor(tiny):
    cells = [["IND_ID", *tiny.gene_ids], *transposed(tiny.matrix_rows())[1:] * 3]
    assays = [["SampleID", "Assay", "NPX"], *([name, gene, 1.5] for name in tiny.samples for gene in "AB")]
    for rows in (cells, transposed(cells), assays):
        tiny.refuses("hdherit pseudobulk", "pivot", expression=rows, annotation=tiny.annotation_rows())


def test_other_files_as_expression(tiny):
    (cells := tiny.folder / "cells.h5ad").write_bytes(b"\x89HDF\r\n\x1a\n\0\0")
    tiny.refuses("hdherit pseudobulk", expression=cells)
    tiny.refuses("save it as .h5ad", expression=tiny.write("cells.rds", ["X"]))
    statistics = [["phenotype_id", "variant_id", "slope", "slope_se"], ["a", "rs1", 0.1, 0.2]]
    tiny.refuses("--sumstats", expression=statistics)


GENES = [f"G{i}" for i in range(30)]


def sets_of(path, rows):
    found = read_gene_sets(write(path, rows)).rows(GENES, [None] * len(GENES))
    return {name: members.tolist() for name, members in found.items()}


def test_gene_sets_without_a_description(tmp_path):
    rows = [["A", "G0", "G1"], ["B", "G2"], ["C", "about C", "G3"], ["G4_TARGETS", "G4", "G5"]]
    assert sets_of(tmp_path / "sets.gmt", rows) == {"A": [0, 1], "B": [2], "C": [3], "G4_TARGETS": [5]}


def test_a_score_is_cut_into_fifths(tmp_path):
    path = tmp_path / "scores.tsv"
    found = sets_of(path, [["gene", "pLI"], *([gene, i / 100] for i, gene in enumerate(GENES)), ["H", 9]])
    assert list(found.values()) == np.arange(30).reshape(5, 6).tolist()
    assert next(iter(found)) == "0 to 0.05"
    assert len(sets_of(path, [[gene, 1000 + 7 * i] for i, gene in enumerate(GENES)])) == 5
    assert len(sets_of(path, [[gene, i % 10] for i, gene in enumerate(GENES)])) == 10
    with pytest.raises(InputError, match="a set of its own"):
        sets_of(path, [[gene, f"about_{gene}"] for gene in GENES])
