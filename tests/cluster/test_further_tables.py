"""An estimator with a table of its own, through workers, checkpoints, chunks and `merge`."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from hdherit.columns import Column, FurtherTable, Unit
from hdherit.estimators.estimator import Estimator
from hdherit.inputs.sources import gather_sources
from hdherit.pipeline.chunks import Chunk
from hdherit.pipeline.options import resolve_options
from hdherit.pipeline.runner import scan_to_file
from hdherit.pipeline.scan import prepare_scan
from hdherit.results.files import read_results
from hdherit.results.folder import output_folder
from tests.core.cohorts import assert_same_tables, random_cohort
from tests.support import refusal, succeed

COHORT = random_cohort(4, missing_calls=0.02, missing_values=0.1)
SLOPES = FurtherTable("slopes", (Column("slope", "", unit=Unit.TRAIT), Column("sd", "")), by_variant=True)


def marginal_slopes(gene):
    window = gene.window
    per_sd = (gene.products / gene.design.squared_norms)[window.rows] / window.row_factors
    columns = {"slope": per_sd / window.variants.divisors, "sd": window.centred.std(axis=1, ddof=1)}
    return {"slopes": {"variant": window.variants.indices, **columns}}


def scan(tmp_path, name, chunk=None, threads=1, fit=marginal_slopes):
    sources, out = gather_sources(**COHORT.write(tmp_path / "in")), tmp_path / name
    estimator = Estimator("slopes", (), fit, (SLOPES,), reads_genotypes=True)
    options = resolve_options(window=300, normalize="none")
    with output_folder(out, "slopes") as folder:
        prepared = prepare_scan(sources, options, chunk, threads, own_estimator=lambda _: estimator)
        scan_to_file(prepared, sources, folder, True)
    return out


def test_tables_that_are_built_a_few_genes_at_a_time_are_the_same(tmp_path, monkeypatch):
    whole = scan(tmp_path, "whole")
    monkeypatch.setattr("hdherit.pipeline.tabulate._GENES_AT_A_TIME", 3)
    monkeypatch.setattr("hdherit.results.text._ROWS_AT_A_TIME", 2)
    found, expected = (read_results(each, True) for each in (scan(tmp_path, "parts"), whole))
    assert len(expected.table) > 3
    assert found.table.equals(expected.table)
    assert found.tables["slopes"].equals(expected.tables["slopes"])
    assert found.provenance["variants_in_windows"] == expected.provenance["variants_in_windows"]


def slopes_in(folder):
    return read_results(folder, further_tables=True).tables["slopes"]


def test_each_variant_has_its_own_row_whatever_it_was_merged_with(tmp_path):
    rows = slopes_in(scan(tmp_path, "whole")).to_pylist()
    assert len(rows) == sum(read_results(tmp_path / "whole").table["n_snps"].to_pylist())
    for row in rows[::7]:
        snp, values = int(row["snp"][3:]), COHORT.expression[int(row["gene_id"][4:])]
        seen = ~np.isnan(values)
        dosage = COHORT.dosages[seen, snp]
        dosage[np.isnan(dosage)] = np.nanmean(dosage)
        design = np.column_stack([dosage, np.ones(seen.sum()), COHORT.covariates[seen]])
        assert (row["chrom"], row["position"], row["effect_allele"]) == (*COHORT.variants[snp], "A")
        assert row["slope"] == pytest.approx(np.linalg.lstsq(design, values[seen], rcond=None)[0][0])
        assert row["sd"] == pytest.approx(dosage.std(ddof=1))


def test_threads_chunks_and_a_resumed_run_give_the_same_table(tmp_path):
    expected, calls = slopes_in(scan(tmp_path, "whole")), []
    assert_same_tables(slopes_in(scan(tmp_path, "threads", threads=2)), expected)
    parts = [scan(tmp_path, f"part{number}", Chunk(number, 15)) for number in range(15, 0, -1)]
    succeed("merge", *parts, "--out", tmp_path / "merged")
    assert_same_tables(slopes_in(tmp_path / "merged"), expected)

    def failing_once(gene):
        calls.append(gene)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return marginal_slopes(gene)

    with pytest.raises(KeyboardInterrupt):
        scan(tmp_path, "resumed", fit=failing_once)
    assert_same_tables(slopes_in(scan(tmp_path, "resumed", fit=failing_once)), expected)
    assert len(calls) == 13


def test_a_part_whose_table_was_edited_is_refused(tmp_path):
    parts = [scan(tmp_path, f"part{number}", Chunk(number, 2)) for number in (1, 2)]
    pq.write_table(pq.read_table(parts[0] / "slopes.parquet").slice(1), parts[0] / "slopes.parquet")
    assert "changed after" in refusal("merge", *parts, "--out", tmp_path / "merged")
