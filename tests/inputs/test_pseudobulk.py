"""`hdherit pseudobulk`, against sums by pandas."""

import resource

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from hdherit.inputs import single_cells
from hdherit.inputs.tissue_sheet import read_tissues
from tests.support import hdherit, refusal, succeed

COLUMNS = ("--donor", "person", "--cell-type", "kind")


@pytest.fixture
def cells():
    rng, n = np.random.default_rng(0), 900
    kinds = rng.choice(["CD4+ T", "CD4- T", "../B/plasma", "#b plasma"], n).astype(object)
    kinds[:3] = "rare"
    people = rng.integers(100, 125, n).astype(float)
    people[5] = np.nan
    obs = pd.DataFrame({"person": people, "kind": kinds}, index=[f"c{i}" for i in range(n)])
    var = pd.DataFrame({"gene_ids": [f"ENSG{i}" for i in range(40)]}, index=[f"S{i}" for i in range(40)])
    return anndata.AnnData(rng.poisson(0.4, (n, 40)).astype(np.float32), obs=obs, var=var)


def arguments(cells, folder, *options):
    cells.write_h5ad(folder / "cells.h5ad")
    return "pseudobulk", folder / "cells.h5ad", *options, "--out", folder / "out"


def assert_sums(folder, counts, obs):
    expected = pd.DataFrame(counts).groupby([obs.kind.astype(str).values, obs.person.values]).sum()
    tissues = read_tissues(folder / "out" / "tissues.tsv")
    for tissue, kind in zip(tissues, sorted(set(obs.kind) - {"rare"}), strict=True):
        assert tissue.files["expression"].parent == folder / "out"
        table = pd.read_csv(tissue.files["expression"], sep="\t", index_col=["gene_id", "gene_symbol"])
        assert table.index[7] == ("ENSG7", "S7")
        assert list(table.columns) == [f"{person:.0f}" for person in expected.loc[kind].index]
        np.testing.assert_array_equal(table.T, expected.loc[kind])


@pytest.mark.parametrize("storage", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_sums_in_many_blocks_and_passes(cells, tmp_path, monkeypatch, storage):
    monkeypatch.setattr(single_cells, "VALUES_IN_A_BLOCK", 2000)
    monkeypatch.setattr("hdherit.pseudobulk.tables.SUMS_BYTES", 4 * 40 * 80)
    counts, cells.X = cells.X, storage(cells.X)
    log = succeed(*arguments(cells, tmp_path, *COLUMNS)).stderr
    assert "'rare' (3 donors)" in log
    assert "1 cell without a donor" in log
    assert_sums(tmp_path, counts, cells.obs)
    listed = pd.read_csv(tmp_path / "out" / "cells.tsv", sep="\t")
    assert (listed.n_cells.sum(), listed.n_reads.sum()) == (896, np.delete(counts, [0, 1, 2, 5], 0).sum())


@pytest.mark.parametrize("place", ["counts", "raw", "raw, with more genes"])
def test_raw_counts_are_found_beside_normalized_values(cells, tmp_path, place):
    counts = cells.X.copy()
    if place != "counts":
        cells.raw = cells.copy()
    if place != "raw":
        cells.layers["counts"] = counts
    cells.X, cells.layers["ambiguous"] = np.log1p(counts), counts + 1
    succeed(*arguments(cells[:, :20].copy() if "more" in place else cells, tmp_path, *COLUMNS))
    assert_sums(tmp_path, counts, cells.obs)


def test_raw_is_preferred_to_other_whole_numbers_in_x(cells, tmp_path):
    counts, cells.raw = cells.X.copy(), cells.copy()
    cells.X = np.minimum(counts, 1)
    succeed(*arguments(cells, tmp_path, *COLUMNS))
    assert_sums(tmp_path, counts, cells.obs)


def test_antibodies_are_left_out(cells, tmp_path):
    is_gene = ~np.isin(np.arange(40), [12, 39])
    cells.var["feature_types"] = np.where(is_gene, "Gene Expression", "Antibody Capture")
    assert "2 features" in succeed(*arguments(cells, tmp_path, *COLUMNS)).stderr
    assert_sums(tmp_path, cells.X[:, is_gene], cells.obs)
    reads = pd.read_csv(tmp_path / "out" / "cells.tsv", sep="\t").n_reads.sum()
    assert reads == np.delete(cells.X[:, is_gene], [0, 1, 2, 5], 0).sum()

    cells.var["feature_types"] = np.where(is_gene, "protein_coding", "lncRNA")
    succeed(*arguments(cells, tmp_path, *COLUMNS))
    assert_sums(tmp_path, cells.X, cells.obs)


def test_a_gene_without_an_id_keeps_its_name(cells, tmp_path):
    cells.var["gene_ids"] = pd.Categorical([None, None, *cells.var.gene_ids[2:]])
    succeed(*arguments(cells, tmp_path, "--donor", "person"))
    table = pd.read_csv(tmp_path / "out" / "all.counts.tsv", sep="\t")
    assert list(table.gene_id[:3]) == ["S0", "S1", "ENSG2"]


def test_estimated_counts_are_summed_when_named(cells, tmp_path):
    cells.layers["soup"] = cells.X * 0.75
    succeed(*arguments(cells, tmp_path, *COLUMNS, "--layer", "soup"))
    assert_sums(tmp_path, cells.layers["soup"], cells.obs)


def test_few_cells_and_one_type(cells, tmp_path):
    succeed(*arguments(cells, tmp_path, "--donor", "person", "--min-cells", 36, "--min-donors", 2))
    enough = cells.obs.person.value_counts().sort_index().loc[lambda n: n >= 36].index
    header = (tmp_path / "out" / "all.counts.tsv").read_text().partition("\n")[0]
    assert header.split("\t")[2:] == [f"{person:.0f}" for person in enough]


def test_errors_list_what_is_there(cells, tmp_path, monkeypatch):
    def error(*options):
        return refusal(*arguments(cells, tmp_path, *options))

    assert "no column 'donor'. They have 'person', 'kind'" in error("--donor", "donor")
    assert "'CD4+ T' (25 donors)" in error(*COLUMNS, "--min-donors", 30)
    cells.layers["scaled"] = cells.X - 1
    assert "It has 'scaled', 'X'" in error(*COLUMNS, "--layer", "counts")
    assert "negative" in error(*COLUMNS, "--layer", "scaled")
    monkeypatch.setattr(single_cells, "_VALUES_INSPECTED", 100)
    cells.X[-1, 0] = 0.5
    assert "has fractions in 'X'" in error(*COLUMNS)
    cells.X = np.log1p(cells.X)
    assert all(words in error(*COLUMNS) for words in ("normalized", "It has 'scaled', 'X'"))

    command, file = arguments(cells, tmp_path, *COLUMNS), tmp_path / "cells.h5ad"
    file.write_bytes(file.read_bytes()[:20_000])
    assert "cut off" in refusal(*command)
    file.write_text("gene\tcell\n")
    assert "not an .h5ad file" in refusal(*command)
    assert not (tmp_path / "out").exists()


def test_half_precision(cells, tmp_path):
    counts, cells.X = cells.X, cells.X.astype(np.float16)
    succeed(*arguments(cells, tmp_path, *COLUMNS))
    assert_sums(tmp_path, counts, cells.obs)


@pytest.mark.parametrize(
    ("column", "step", "first"),
    [("features", 1, "S0"), ("gene_name", 3, "S0"), ("gene_name", 9000, "0"), ("colour", 1, None)],
)
def test_row_numbers_are_no_gene_ids_but_entrez_ids_are(cells, tmp_path, column, step, first):
    cells.var = pd.DataFrame({column: cells.var_names}, index=[str(step * i) for i in range(40)])
    command = arguments(cells, tmp_path, "--donor", "person")
    if first is None:
        assert all(words in refusal(*command) for words in ("numbers the genes", "'colour'"))
    else:
        succeed(*command)
        assert (tmp_path / "out" / "all.counts.tsv").read_text().splitlines()[1].split()[0] == first


@pytest.mark.parametrize("storage", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_a_gene_that_some_of_a_donors_cells_lack_is_missing(cells, tmp_path, storage):
    counts = cells.X.copy()
    counts[np.flatnonzero(cells.obs.person == 101)[:9], 3] = np.nan
    cells.X = storage(counts)
    assert "no value for 1 gene" in succeed(*arguments(cells, tmp_path, "--donor", "person")).stderr
    table = pd.read_csv(tmp_path / "out" / "all.counts.tsv", sep="\t", index_col=[0, 1])
    expected = pd.DataFrame(counts).groupby(cells.obs.person.values).sum()
    expected.loc[101, 3] = np.nan
    np.testing.assert_array_equal(table.T, expected)


def test_a_file_that_another_program_has_open(cells, tmp_path):
    command = arguments(cells, tmp_path, *COLUMNS)
    with h5py.File(tmp_path / "cells.h5ad", "r+"):
        assert "open for writing in another program" in hdherit(*command).stderr


def test_a_full_disk_names_the_file(cells, tmp_path):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = hdherit(*arguments(cells, tmp_path, "--donor", "person"), preexec_fn=small_files)
    assert f"Cannot write {tmp_path / 'out' / 'all.counts.tsv'}" in done.stderr
