import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hdherit import InputError
from hdherit.inputs.annotation.gene_ids import find_gene
from hdherit.inputs.tables.delimited import TextTable
from tests.inputs.layouts import LAYOUTS, STYLES, save
from tests.inputs.tiny import N_SAMPLES, assert_same, transposed


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tiny, clean, layout):
    rows = tiny.scan(**LAYOUTS[layout](tiny))
    assert [row["gene_id"] for row in rows] == tiny.gene_ids
    assert [row["window_start"] for row in rows] == [row["window_start"] for row in clean]
    assert_same(rows, clean)


@pytest.mark.parametrize("style", STYLES)
def test_ways_of_saving_a_table(tiny, clean, style):
    tables = {
        "expression": tiny.matrix_rows(),
        "annotation": tiny.annotation_rows(),
        "covariates": tiny.plink_covariate_rows(),
    }
    assert_same(
        tiny.scan(**{name: save(tiny.folder / name, rows, style) for name, rows in tables.items()}), clean
    )
    assert_same(tiny.scan(expression=save(tiny.folder / "bed", tiny.bed_rows(), style)), clean)


@pytest.mark.parametrize("separator", ["\t", " "])
def test_decimal_commas_without_semicolons_are_named(tiny, separator):
    for name, rows in (("expression", tiny.bed_rows()), ("covariates", transposed(tiny.covariate_rows()))):
        rows = [[str(cell).replace(".", ",") for cell in row] for row in rows]
        tiny.refuses(
            "saved, line 2", "decimal comma", **{name: tiny.write("saved", rows, separator=separator)}
        )


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf_16_is_named(tiny, encoding):
    path = tiny.write("saved", tiny.bed_rows())
    path.write_bytes(path.read_text().encode(encoding))
    tiny.refuses("saved", "UTF-16", "UTF-8", expression=path)


def test_a_title_that_could_be_a_header_is_named(tiny):
    rows = ["Genes of this study", *tiny.annotation_rows()]
    annotation = tiny.write("saved", rows, separator=" ")
    tiny.refuses("saved, line 1", "Genes", expression=tiny.matrix_rows(), annotation=annotation)


def test_cut_off_files_are_named(tiny):
    path = tiny.write("cut.bed.gz", tiny.bed_rows())
    path.write_bytes(path.read_bytes()[:-200])
    tiny.refuses("cut.bed.gz", "cut off", expression=path)
    files = LAYOUTS["GCT"](tiny)
    tiny.refuses("declares", **files | {"expression": files["expression"][:-1]})
    path = LAYOUTS["Parquet BED"](tiny)["expression"]
    path.write_bytes(path.read_bytes()[:-200])
    tiny.refuses(path.name, "cut off", expression=path)


@pytest.mark.parametrize("cell", ["high", "inf", "1_000", "1.2.3", "1e999"])
def test_a_word_among_numbers_is_named(tiny, cell):
    rows = tiny.bed_rows()
    rows[3][9] = cell
    tiny.refuses("expression.txt, line 4", tiny.samples[5], repr(cell), expression=rows)


def test_a_word_in_parquet_is_named(tiny):
    columns = {name: list(map(str, cells)) for name, *cells in transposed(tiny.bed_rows())}
    columns[tiny.samples[0]][2] = "high"
    pq.write_table(pa.table(columns), tiny.folder / "saved.parquet")
    tiny.refuses("row 3", tiny.samples[0], "'high'", expression=tiny.folder / "saved.parquet")


@pytest.mark.parametrize("end", ["\n", "\t\n"])
@pytest.mark.parametrize("line", [1, 3])
def test_a_lost_field_is_never_read_as_a_shift(tiny, end, line):
    rows = tiny.matrix_rows()
    del rows[line - 1][7]
    tiny.refuses(
        "saved", "field", expression=tiny.write("saved", rows, end=end), annotation=tiny.annotation_rows()
    )


def test_tables_that_lack_a_part(tiny):
    tiny.refuses("--annotation", expression=tiny.matrix_rows())
    tiny.refuses("no gene IDs", expression=[row[:3] + row[4:] for row in tiny.bed_rows()])
    tiny.refuses("no gene IDs", expression=[row[4:] for row in tiny.bed_rows()])
    tiny.refuses("no rows", expression=tiny.bed_rows()[:1])
    tiny.refuses("empty", expression=[])


@pytest.mark.parametrize("cell", ["NA", "nan", ""])
def test_a_gene_with_missing_values_uses_its_complete_samples(tiny, clean, cell):
    tiny.calls[tiny.near(1)[0]] = [1] * 3 + [0] * (N_SAMPLES - 4) + [1]  # three of its four carriers go
    rows, complete = tiny.bed_rows(), tiny.scan()
    rows[2][4] = rows[2][5] = rows[2][-1] = cell
    found = tiny.scan(expression=rows)
    assert found[1]["n_samples"] == N_SAMPLES - 3
    assert found[1]["n_snps"] < complete[1]["n_snps"]
    assert_same(found[2:], complete[2:])
    tiny.keep_samples(range(2, N_SAMPLES - 1))
    assert_same(found[1:2], tiny.scan()[1:2])


def test_minus_nine_is_an_expression_value_where_rounding_could_give_it(tiny, log):
    tiny.values = tiny.values.round(1)
    tiny.values[0, 0] = -9
    assert tiny.scan()[0]["n_samples"] == N_SAMPLES
    assert tiny.load(**LAYOUTS["FID IID"](tiny)).genes.values[0, 0] == -9
    assert "-9 is read as a value" in log.text


def test_genes_without_an_estimate_keep_their_rows(tiny, clean):
    tiny.values[0], tiny.values[1] = 3.0, np.nan
    tiny.genes[2][1:3] = [9_000_000, 9_000_001]
    tiny.genes[3][:3] = ["NA", 0, 0]
    rows = tiny.scan()
    statuses = ["constant_expression", "too_few_samples", "no_variants", "no_position"]
    assert [(row["status"], row["r2_mle"]) for row in rows[:4]] == [(status, None) for status in statuses]
    assert_same(rows[4:], clean[4:])


def test_a_mostly_zero_gene_has_estimates_but_no_p_value(tiny):
    tiny.values[0, 4:] = 0
    row = tiny.scan()[0]
    assert (row["status"], row["p_value"], row["q_value"]) == ("mostly_tied", None, None)
    assert 0 <= row["r2_mle"] <= 1


def test_one_snp_and_expression_equal_to_it(tiny):
    snp = tiny.near(0)[3]
    tiny.values[0] = tiny.calls[snp]
    assert 0.9 < tiny.scan(normalize="none")[0]["r2_mle"] <= 1
    tiny.keep_variants([snp])
    row = tiny.scan(normalize="none")[0]
    assert row["n_snps"] == 1
    assert 0.9 < row["r2_mle"] <= 1


def test_null_genes_with_75_samples_and_13_covariates(tiny):
    rng = np.random.default_rng(4)
    tiny.covariates = {f"c{i}": rng.normal(size=N_SAMPLES) for i in range(13)}
    tiny.genes = [[*tiny.genes[i % 5][:3], f"null{i}", "+"] for i in range(200)]
    tiny.values = rng.normal(size=(200, N_SAMPLES))
    rows = tiny.scan()
    assert {row["status"] for row in rows} == {"ok"}
    assert np.mean([row["r2_mle"] == 0 for row in rows]) > 0.45


def test_unsorted_genes_and_two_with_one_start(tiny, clean):
    order = [3, 0, 4, 2, 1, 0]
    tiny.genes = [[*tiny.genes[gene][:3], f"gene{i}", "+"] for i, gene in enumerate(order)]
    tiny.values = tiny.values[order]
    assert_same(tiny.scan(), [clean[gene] for gene in order])


def test_a_gene_twice_is_named(tiny):
    tiny.genes[2][3] = tiny.gene_ids[0]
    tiny.refuses("expression.txt", tiny.gene_ids[0], "2 times")


def test_odd_gene_ids_stay_text(tiny):
    for gene, name in zip(tiny.genes, ["<script>x</script>", "=SUM(A1)", "../up", "NA", "007"], strict=False):
        gene[3] = name
    assert [row["gene_id"] for row in tiny.scan()] == tiny.gene_ids


def test_genes_keeps_the_order_of_the_expression_file(tiny, clean):
    wanted = ["gene_id", tiny.gene_ids[3].partition(".")[0], tiny.gene_ids[1], tiny.gene_ids[1]]
    assert_same(tiny.scan(genes=wanted), [clean[1], clean[3]])
    assert_same(tiny.scan(genes=[",".join(wanted[1:])]), [clean[1], clean[3]])
    typo = tiny.gene_ids[2].replace("ENSG0", "ENSGO")
    tiny.refuses("genes.txt", typo, f"nearest IDs are '{tiny.gene_ids[2]}'", genes=[typo])


def test_find_gene_overlooks_versions_only_where_that_is_safe():
    ids = ["ENSG01.14", "ENSG01.14_PAR_Y", "ENSG02", "AC004.1", "AL009.1", "AL009.2"]
    wanted = ["ENSG01", "ENSG01.15_2", "ENSG01_PAR_Y", "ENSG02.3", "AC004", "AL009.2"]
    assert [find_gene(ids, name) for name in wanted] == [0, 0, 1, 2, 3, 5]
    with pytest.raises(InputError, match=r"no gene 'AC004\.2'"):
        find_gene(ids, "AC004.2")
    with pytest.raises(InputError, match=r"could be 'AL009\.1', 'AL009\.2'"):
        find_gene(ids, "AL009")


def test_tabs_separate_a_table_whose_name_with_a_space_stands_beside_an_empty_last_cell(tmp_path):
    (tmp_path / "table.tsv").write_text("gene\ts1\ts2\nA\t1\t2\nB C\t3\t\n")
    assert [row.cells for row in TextTable(tmp_path / "table.tsv").rows()] == [
        ["A", "1", "2"],
        ["B C", "3", ""],
    ]
