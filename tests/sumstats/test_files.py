"""Every format gives the answer of the samples, and a file that cannot is refused by its cause."""

import gzip
import json
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy import stats

import hdherit
from hdherit.inputs.sumstats import blocks, store
from hdherit.inputs.sumstats.plausibility import Freedom
from tests.sumstats.studies import genotypes, position, scan, write_genotypes, write_table
from tests.support import program

OTHER_STRAND = str.maketrans("ACGT", "TGCA")
FORMATS = {
    "catalogue": "molecular_trait_id=gene chromosome=chrom position=position ref=other_allele "
    "alt=effect_allele pvalue=p beta=beta se=se an=an",
    "gtex": "gene_id=gene variant_id=id pval_nominal=p slope=beta slope_se=se",
    "ssf": "chromosome=chrom base_pair_location=position effect_allele=effect_allele "
    "other_allele=other_allele beta=beta odds_ratio=none standard_error=se n=none",
    "regenie": "CHROM=chrom GENPOS=position ID=none ALLELE0=other_allele ALLELE1=effect_allele N=n TEST=test "
    "BETA=beta SE=se",
}


def in_format(rows, name):
    headings = dict(item.split("=") for item in FORMATS[name].split())
    extended = (
        row
        | {"an": 2 * row["n"], "none": "#NA", "test": "ADD"}
        | {"id": "chr{chrom}_{position}_{other_allele}_{effect_allele}_b38".format(**row)}
        for row in rows
        if "gene" in headings.values() or row["gene"] == "G1"
    )
    return [{heading: row[role] for heading, role in headings.items()} for row in extended]


def swapped(row):
    return row | {
        "effect_allele": row["other_allele"],
        "other_allele": row["effect_allele"],
        "beta": -row["beta"],
    }


def counts_of(table):
    return json.loads(table.schema.metadata[b"hdherit"])["counts"]


@pytest.fixture(scope="module")
def of_samples(study):
    return scan(study.of_samples())[0]


def assert_as_samples(row, of_samples):
    assert (row["status"], row["n_snps"], row["lead_snps"]) == ("ok", 300, of_samples["lead_snps"])
    for name in ("r2_mle", "r2_realized", "r2_for_mean", "r2_mm"):
        assert row[name] == pytest.approx(of_samples[name], abs=1e-6)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_answer_of_the_samples(study, of_samples, tmp_path, name):
    rows = in_format([swapped(row) if at % 3 == 0 else row for at, row in enumerate(study.rows)], name)
    path = write_table(tmp_path / "file.txt", rows, " " if name == "regenie" else "\t")
    assert_as_samples(scan(study.own(sumstats=path, genes=["G1"]))[0], of_samples)


def test_the_traits_unit_comes_from_the_standard_errors(study, of_samples):
    assert scan(study.own())[0]["sigma2"] == pytest.approx(of_samples["sigma2"], rel=1e-5)


def test_plink2s_own_file_with_its_covariates_rows(study, tmp_path):
    folder = study.folder
    options = [
        "--bfile",
        folder / "study",
        "--pheno",
        folder / "traits.tsv",
        "--covar",
        folder / "covariates.tsv",
    ]
    subprocess.run(
        [program("plink2"), *options, "--glm", "--out", tmp_path / "glm"], check=True, capture_output=True
    )
    table = hdherit.scan(**study.own(sumstats=tmp_path / "glm.G1.glm.linear", genes=["G1"]))
    assert counts_of(table)["rows_other_tests"] == 20 * 300
    assert table["r2_mle"][0].as_py() == pytest.approx(scan(study.own())[0]["r2_mle"], abs=1e-4)


def test_order_blocks_repeats_and_containers_change_nothing(study, tmp_path, monkeypatch):
    expected = scan(study.inputs())
    monkeypatch.setattr(store, "_AT_A_TIME", 100)
    monkeypatch.setattr(store, "_STRETCH_BITS", 5)
    monkeypatch.setattr(blocks, "_BLOCK_CHARACTERS", 3000)
    monkeypatch.setattr(blocks, "_BLOCK_ROWS", 70)
    rows = [study.rows[0], *np.random.default_rng(0).permutation(study.rows + study.rows[::7])]
    (tmp_path / "a.csv.gz").write_bytes(
        gzip.compress(write_table(tmp_path / "a.csv", rows, ",").read_bytes() + b"  \n")
    )
    for part, own in enumerate((rows[:350], rows[350:])):
        pyarrow.parquet.write_table(pa.Table.from_pylist(own), tmp_path / f"part{part}.parquet")
    for name in ("a.csv.gz", "part{chrom}.parquet"):
        assert scan(study.inputs(sumstats=tmp_path / name)) == expected


def test_named_columns(study, of_samples, tmp_path):
    rows = [{f"my_{role}": value for role, value in row.items()} for row in study.rows]
    path, named = write_table(tmp_path / "a.tsv", rows), [f"{role}=my_{role}" for role in study.rows[0]]
    assert_as_samples(scan(study.own(sumstats=path, sumstats_columns=named))[0], of_samples)


def test_what_is_dropped_is_counted_by_its_cause(study, tmp_path):
    rows = [dict(row) for row in study.rows[:300]]
    for row in rows[::2]:
        if len(row["effect_allele"]) == 1:
            row |= {name: row[name].translate(OTHER_STRAND) for name in ("effect_allele", "other_allele")}
    rows[1]["beta"], rows[8]["position"], rows[15]["effect_allele"] = "NA", 5_008_001, "CCC"
    rows += [rows[22], rows[29] | {"beta": 9}]
    table = hdherit.scan(**study.own(sumstats=write_table(tmp_path / "a.tsv", rows)))
    expected = {
        "without_statistic": 1,
        "not_genotyped": 1,
        "other_alleles": 1,
        "repeated": 2,
        "conflicting": 1,
    }
    expected |= {"ambiguous": 85, "used": 211}
    assert {name: counts_of(table)[f"rows_{name}"] for name in expected} == expected
    assert (table["n_snps"][0].as_py(), table["status"][0].as_py()) == (211, "ok")


def test_the_studys_covariates_are_counted_from_its_p_values(study, tmp_path):
    rows = [row | {"p": f"{row['p']:.6g}", "se": f"{row['se']:.6g}"} for row in study.rows]
    table = hdherit.scan(**study.inputs(sumstats=write_table(tmp_path / "a.tsv", rows)))
    assert json.loads(table.schema.metadata[b"hdherit"])["options"]["study_covariates"] == 20
    fewer = [row | {"p": "NA", "n": 380} for row in rows]
    without = scan(study.inputs(sumstats=write_table(tmp_path / "b.tsv", fewer), trait="quantitative"))
    assert table["r2_realized"][0].as_py() == without[0]["r2_realized"]


def without(role):
    return lambda rows: [{name: value for name, value in row.items() if name != role} for row in rows]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: [row | {"position": row["position"] + 137} for row in rows], "different genome builds"),
        (
            lambda rows: [row | {"position": row["position"] + 3000} for row in rows],
            "on different builds",
        ),
        (lambda rows: [row | {"chrom": 8} for row in rows], "other chromosomes"),
        (without("n"), "does not give the sample size"),
        (lambda rows: [row | {"n": "NA"} for row in rows], "does not give the sample size"),
        (lambda rows: [row | {"n": 100} for row in rows], "300 more samples|280 more samples"),
        (lambda rows: [row | {"n": 3} for row in rows], "'n' of .* is not the sample size"),
        (lambda rows: [row | {"n": 100 + at} for at, row in enumerate(rows)], "same degrees of freedom"),
        (lambda rows: [row | {"ac": 801} for row in in_format(rows, "catalogue")], "'ac' exceeds 'an'"),
        (lambda rows: [row | {"beta": abs(row["beta"])} for row in rows], "signs seem to be lost"),
        (lambda rows: [row | {"beta": round(row["beta"], 0), "p": "NA"} for row in rows], "so few digits"),
        (lambda rows: [row | {"other_allele": "NA"} for row in rows], "but only 0 have its alleles"),
        (lambda rows: [row | {"beta": "NA"} for row in rows], "column 'beta' or its errors are empty"),
        (lambda rows: [row | {"TEST": "DOM"} for row in in_format(rows, "regenie")], "Its tests are 'DOM'"),
        (lambda rows: [row for row in rows if row["p"] < 0.05], "only significant pairs"),
        (lambda rows: [row | {"beta": np.exp(row["beta"])} for row in rows], "contradict each other"),
        (lambda rows: [row | {"se": 10} for row in rows], "contradict each other"),
        (without("gene"), "several different statistics"),
        (without("other_allele"), "only the effect allele"),
        (lambda rows: [*rows, rows[0] | {"beta": "high"}], "'high' in its column 'beta'"),
        (lambda rows: [*rows, {"gene": "G1", "chrom": 7}], "does not fit its headings"),
        (lambda rows: [row | {"variant_id": "rs1"} for row in in_format(rows, "gtex")], "sample size"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_by_its_cause(study, tmp_path, change, cause):
    with pytest.raises(hdherit.InputError, match=cause):
        scan(study.inputs(sumstats=write_table(tmp_path / "a.tsv", change(study.rows))))


@pytest.mark.parametrize(("modifier", "test"), [("genotypic", "DOMDEV"), ("interaction", "ADDxc0")])
def test_plink2s_models_with_further_terms_of_the_snp_are_refused(study, tmp_path, modifier, test):
    folder = study.folder
    command = [program("plink2"), "--bfile", folder / "study", "--pheno", folder / "traits.tsv"]
    command += ["--covar", folder / "covariates.tsv", "--covar-name", "c0", "--glm", modifier]
    subprocess.run([*command, "--out", tmp_path / "glm"], check=True, capture_output=True)
    with pytest.raises(hdherit.InputError, match=f"the test '{test}'"):
        scan(study.inputs(sumstats=tmp_path / "glm.G1.glm.linear"))


def test_a_sample_size_that_the_p_values_show_too_large_is_named(study, tmp_path, caplog):
    expected = scan(study.inputs())[0]["r2_realized"]
    assert "too large" not in caplog.text
    path = write_table(tmp_path / "a.tsv", without("n")(study.rows))
    assert scan(study.inputs(sumstats=path, n=800))[0]["r2_realized"] == expected
    assert "378 degrees of freedom" in caplog.text


def test_ids_without_alleles_are_refused(study, tmp_path):
    rows = [row | {"variant_id": f"rs{at}"} for at, row in enumerate(in_format(study.rows, "gtex"))]
    with pytest.raises(hdherit.InputError, match="'rs0', which do not say"):
        scan(study.inputs(sumstats=write_table(tmp_path / "a.tsv", rows), n=400))


@pytest.mark.parametrize("shift", [0, 10_000])
def test_an_annotation_from_another_build_is_refused(study, tmp_path, shift):
    middles = range(5_040_000, 5_280_000, 30_000)
    rows = [
        row | {"gene": f"at{at}"}
        for at in middles
        for row in study.rows[300:]
        if abs(row["position"] - at) <= 30_000
    ]
    genes = [{"gene_id": f"at{at}", "chrom": 7, "start": at + shift, "end": at + shift} for at in middles]
    inputs = study.inputs(
        sumstats=write_table(tmp_path / "a.tsv", rows), annotation=write_table(tmp_path / "g.tsv", genes)
    )
    if shift:
        with pytest.raises(hdherit.InputError, match="median of 10,000 bp"):
            scan(inputs)
    else:
        assert [row["n_snps"] for row in scan(inputs)] == [61] * 8


def test_in_sample_refuses_what_cannot_be_the_studys(study, tmp_path):
    rng = np.random.default_rng(5)
    others = [{"IID": f"S{at}"} | {f"c{c}": rng.normal() for c in range(20)} for at in range(400)]
    for changes, cause in (
        ({"bfile": study.folder / "panel"}, "of 400 people, and the genotypes of 200"),
        ({"covariates": None}, "20 covariates, and 0 are given"),
        ({"covariates": write_table(tmp_path / "c.tsv", others)}, "no trait gives these statistics"),
        ({"bfile": write_genotypes(tmp_path / "g", genotypes(rng, 400))}, "no trait gives these statistics"),
    ):
        with pytest.raises(hdherit.InputError, match=cause):
            scan(study.own(**changes))


@pytest.mark.parametrize(
    "option",
    [{"prune": 0.5}, {"expression_pcs": 2}, {"negative_control": True}, {"also": "ols"}, {"scale": "hwe"}],
)
def test_options_that_need_samples_are_refused(study, option):
    with pytest.raises(hdherit.InputError, match=f"--{next(iter(option)).replace('_', '-')} needs"):
        scan(study.inputs(**option))


def test_a_panel_of_two_ancestries_is_refused_until_one_is_chosen(study, tmp_path):
    rng = np.random.default_rng(0)
    frequencies = np.repeat(np.clip(rng.normal(0.4, 0.2, (2, 3000)), 0.05, 0.95), 100, axis=0)
    X = np.hstack([genotypes(rng, 200), rng.binomial(2, frequencies)])
    panel = write_genotypes(tmp_path / "g", X, lambda snp: position(snp if snp < 300 else 100 * snp))
    with pytest.raises(hdherit.InputError, match="mix ancestries"):
        scan(study.inputs(bfile=panel))
    (tmp_path / "keep.txt").write_text("".join(f"S{each}\n" for each in range(100)))
    for choice in ({"keep": tmp_path / "keep.txt"}, {"genotype_pcs": 0}):
        assert scan(study.inputs(bfile=panel, **choice))[0]["status"] == "ok"


@pytest.mark.parametrize("inflation", [1.0, 1.05])
def test_p_values_that_are_not_a_t_tests_say_nothing_of_covariates(inflation):
    t, freedom = np.linspace(0, 15, 20_000), Freedom()
    freedom.add(t, 2 * stats.norm.sf(t / np.sqrt(inflation)), np.full(len(t), 30_000))
    assert freedom.covariates() is None
