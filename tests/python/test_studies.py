"""Whole studies from tables in memory, against the commands on files."""

import io
import json
import logging
import shutil
import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hdherit
from tests.support import SAMPLE_FILES, as_arguments, refusal, succeed

OPTIONS = {"bfile": SAMPLE_FILES["bfile"], "window": "30kb", "threads": 1}
BED = pd.read_csv(SAMPLE_FILES["expression"], sep="\t", float_precision="round_trip")
COVARIATES = pd.read_csv(SAMPLE_FILES["covariates"], sep="\t", index_col=0, float_precision="round_trip")
MATRIX = BED.set_index("gene").iloc[:, 5:]
ANNOTATION = pd.DataFrame(
    {
        "chrom": BED["#chr"],
        "start": BED["start"] + 1,
        "end": BED["end"],
        "gene_id": MATRIX.index,
        "strand": BED["strand"],
    }
)
PEOPLE = list(MATRIX.columns)


def shuffled(frame, seed=0):
    return frame.sample(frac=1, random_state=seed).sample(frac=1, random_state=seed + 1, axis=1)


def command(name, out, **options):
    succeed(name, *as_arguments(options), "--out", out)
    return out


def read(path):
    return pd.read_parquet(path) if str(path).endswith(".parquet") else pd.read_csv(path, sep="\t")


def assert_same(found, expected, key=None):
    """To the digits of a text file."""
    found, expected = (
        each if isinstance(each, pd.DataFrame) else each.to_pandas() for each in (found, expected)
    )
    if key:
        found, expected = (each.sort_values(key, ignore_index=True) for each in (found, expected))
    assert list(found) == list(expected)
    assert len(found) == len(expected) > 0
    for name in expected:
        if expected[name].dtype.kind in "fi" and name != "chrom":
            np.testing.assert_allclose(found[name].astype(float), expected[name], 1e-5, 1e-6, err_msg=name)
        else:
            assert (
                found[name].fillna("").astype(str).tolist() == expected[name].fillna("").astype(str).tolist()
            )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return command("run", tmp_path_factory.mktemp("run") / "h2.parquet", **SAMPLE_FILES | OPTIONS)


def anndata_of(matrix):
    return pytest.importorskip("anndata").AnnData(matrix.T)


LAYOUTS = {
    "a BED": lambda: {"expression": shuffled(BED), "covariates": shuffled(COVARIATES)},
    "tensorQTL's": lambda: {
        "expression": shuffled(MATRIX),
        "annotation": shuffled(ANNOTATION.set_index("gene_id")),
        "covariates": shuffled(COVARIATES.T),
    },
    "samples as rows, with a column of IDs": lambda: {
        "expression": shuffled(MATRIX.T.reset_index(names="IID")),
        "annotation": shuffled(ANNOTATION),
        "covariates": [shuffled(COVARIATES.T.iloc[:, 1:].reset_index(names="IID")), COVARIATES.iloc[0]],
    },
    "Arrow": lambda: {
        "expression": pa.Table.from_pandas(shuffled(MATRIX)),
        "annotation": pa.table(shuffled(ANNOTATION).to_dict("list")),
        "covariates": pa.table(shuffled(COVARIATES.reset_index()).to_dict("list")),
    },
    "AnnData": lambda: {
        "expression": anndata_of(shuffled(MATRIX)),
        "annotation": ANNOTATION,
        "covariates": SAMPLE_FILES["covariates"],
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tables_in_any_order_give_the_numbers_of_run(run, layout, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    table = hdherit.scan(**OPTIONS, **LAYOUTS[layout]())
    assert_same(table, read(run), "gene_id")
    assert json.loads(table.schema.metadata[b"hdherit"])["inputs"]["expression"] == "<expression in memory>"
    assert list(tmp_path.iterdir()) == []


def test_lists_maps_weights_categories_and_a_kinship_give_the_numbers_of_their_files(tmp_path):
    rng, names = np.random.default_rng(0), {f"rna{at}": each for at, each in enumerate(PEOPLE)}
    batch = pd.DataFrame({"lane": rng.integers(10, 14, len(PEOPLE)) * 1.5}, PEOPLE)
    family = np.arange(len(PEOPLE)) // 2
    tables = {
        "expression": MATRIX.set_axis(list(names), axis=1),
        "annotation": ANNOTATION.set_index("gene_id"),
        "sample_weights": pd.Series(rng.uniform(0.5, 2, len(PEOPLE)), PEOPLE, name="weight"),
        "kinship": pd.DataFrame(((family == family[:, None]) + np.eye(len(PEOPLE))) / 2, PEOPLE, PEOPLE),
    }
    snps = pd.read_csv(f"{OPTIONS['bfile']}.bim", sep=r"\s+", header=None)[1]
    lists = {"id_map": pd.DataFrame(names.items()), "remove": pd.Series(PEOPLE[:30]), "exclude": snps[::2]}
    for name, table in (tables | lists | {"covariates": batch}).items():
        table.to_csv(tmp_path / name, sep="\t", header=name not in lists, index=name not in lists)
    files = {name: tmp_path / name for name in (*tables, *lists, "covariates")}
    expected = read(command("run", tmp_path / "h2.parquet", **OPTIONS, **files, categorical="lane"))
    tables |= {"kinship": shuffled(tables["kinship"]), "covariates": batch.astype("category")}
    assert_same(
        hdherit.scan(**OPTIONS, **tables, id_map=names, remove=set(PEOPLE[:30]), exclude=snps[::2]), expected
    )


@pytest.mark.parametrize(
    "expression",
    [BED.rename(columns={PEOPLE[1]: PEOPLE[0]}), BED.rename(columns={each: f"x{each}y" for each in PEOPLE})],
    ids=["repeated", "no overlap"],
)
def test_wrong_ids_raise_the_commands_error_under_the_arguments_name(expression, tmp_path):
    expression.to_csv(file := tmp_path / "e.bed", sep="\t", index=False)
    shown = refusal("run", *as_arguments(OPTIONS), "--expression", file, "--dry-run").strip()
    with pytest.raises(hdherit.InputError) as raised:
        hdherit.scan(**OPTIONS, expression=expression)
    if "twice" in shown or "times" in shown:  # Parquet tells of a repeated column before any matching
        assert f"<expression in memory> has two columns named '{PEOPLE[0]}'" in str(raised.value)
    else:
        assert str(raised.value) == shown.replace(str(file), "<expression in memory>")


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    """The same study with the sample IDs 1, 2, 3 and so on, and genes that are numbered too."""
    prefix, ids = tmp_path_factory.mktemp("numbered") / "g", np.arange(1, len(PEOPLE) + 1)
    for ending in ("bed", "bim"):
        shutil.copy(f"{OPTIONS['bfile']}.{ending}", f"{prefix}.{ending}")
    prefix.with_suffix(".fam").write_text("".join(f"{each} {each} 0 0 0 -9\n" for each in ids))
    genes = np.arange(len(MATRIX)) + 5001
    return OPTIONS | {
        "bfile": prefix,
        "expression": pd.DataFrame(MATRIX.to_numpy(), genes, ids),
        "annotation": ANNOTATION.assign(gene_id=genes).sort_values("start", ascending=False),
        "covariates": pd.DataFrame(COVARIATES.T.to_numpy(), pd.Index(ids, name="IID")),
    }


def test_row_numbers_that_sorting_left_behind_are_no_ids(run, numbered):
    expression, covariates = numbered["expression"], numbered["covariates"]
    for moved in (
        {},
        {"expression": expression.rename_axis("gene_id").reset_index().sort_values(1)},
        {"covariates": covariates.reset_index().sort_values(0)},
    ):
        found = hdherit.scan(**numbered | moved).to_pandas().sort_values("gene_id")
        np.testing.assert_allclose(
            found["r2_realized"], read(run).set_index("gene_id")["r2_realized"][MATRIX.index], atol=1e-4
        )


def test_default_numbers_are_not_matched_with_numbered_samples(numbered):
    expression, covariates = numbered["expression"], numbered["covariates"]
    for wrong, cause in (
        ({"covariates": covariates.reset_index(drop=True).sort_values(0)}, "may be mere row numbers"),
        ({"expression": expression.rename_axis("entrez").reset_index().sort_values(1)}, "no column of IDs"),
        ({"expression": pd.DataFrame(expression.to_numpy(), expression.index)}, "column 357"),
        (
            {"expression": anndata_of(MATRIX.set_axis(list(map(str, range(len(PEOPLE)))), axis=1))},
            "mere row numbers",
        ),
    ):
        with pytest.raises(hdherit.InputError, match=cause):
            hdherit.scan(**numbered | wrong)


def test_the_log_calls_a_table_by_its_argument(caplog):
    with caplog.at_level(logging.INFO, "hdherit"):
        hdherit.scan(**OPTIONS, expression=BED, covariates=COVARIATES.iloc[:, 5:], dry_run=True)
    assert "5 not in <covariates in memory>" in caplog.text


@pytest.mark.parametrize("flag", ["dry_run", "progress", "negative_control"])
def test_a_word_is_not_taken_for_true(flag):
    with pytest.raises(hdherit.InputError, match=f"{flag} is True or False, not 'no'"):
        hdherit.scan(**OPTIONS, expression=BED, **{flag: "no"})


def test_words_may_be_in_any_letter_case_as_in_the_commands():
    words = {"preset": "paper", "anchor": "tss", "scale": "hwe", "normalize": "rank"}
    lower, upper = (
        hdherit.scan(**OPTIONS, expression=BED, **{name: case(word) for name, word in words.items()})
        for case in (str.lower, str.upper)
    )
    assert upper.equals(lower)
    assert not upper.equals(hdherit.scan(**OPTIONS, expression=BED, preset="paper"))


def test_an_array_without_ids_and_a_mask_are_refused():
    with pytest.raises(hdherit.InputError, match=r"expression takes the path of a file, or a table.*ndarray"):
        hdherit.scan(**OPTIONS, expression=MATRIX.to_numpy())
    with pytest.raises(hdherit.InputError, match="keep takes IDs, not True and False"):
        hdherit.scan(**OPTIONS, expression=BED, keep=COVARIATES.iloc[0] > 0)


def test_summary_and_report_take_what_scan_returned(run, tmp_path):
    table, sets = (
        hdherit.scan(**SAMPLE_FILES | OPTIONS),
        {"NA": MATRIX.index[1::2], "even": MATRIX.index[::2]},
    )
    expected = read(io.StringIO(succeed("summary", run, "--tsv").stdout))
    for given in run, table, shuffled(table.to_pandas()):
        assert_same(hdherit.summary(given), expected)
    assert set(hdherit.summary({"file": run, "table": table})["file"].to_pylist()) == {"file", "table"}
    (file := tmp_path / "sets.gmt").write_text(
        "".join("\t".join([n, "-", *own]) + "\n" for n, own in sets.items())
    )
    expected = read(io.StringIO(succeed("summary", run, "--groups", file, "--tsv").stdout)).fillna(
        {"set": "NA"}
    )
    assert_same(hdherit.summary(table, groups=sets), expected)
    page = hdherit.report(table, out=tmp_path / "h2.html")
    assert page == (tmp_path / "h2.html").read_text()
    assert MATRIX.index[0] in page
    assert "has been changed" not in page
    assert "has been changed" in hdherit.report(table.slice(1))


def test_finemap_scan_and_export_give_the_commands_files(tmp_path):
    theirs = command("finemap", tmp_path / "theirs", **SAMPLE_FILES | OPTIONS)
    tables = {
        "expression": BED.sample(frac=1, axis=1, random_state=0),
        "covariates": COVARIATES[PEOPLE[::-1]],
    }
    for out in None, tmp_path / "ours":
        found = hdherit.finemap_scan(**OPTIONS, **tables, out=out)
        assert_same(found["genes"], read(theirs / "genes.tsv"))
        assert_same(found["snps"], read(theirs / "snps.parquet"))
    lead = found["snps"].to_pandas().dropna(subset="credible_set").sort_values("pip")["snp"].iloc[-2]
    assert lead in hdherit.report(found)
    limits = {"format": "predictdb", "bfile": OPTIONS["bfile"], "min_r2": 0.1}
    succeed("export", theirs, *as_arguments(limits), "--out", tmp_path / "a")
    hdherit.export(tmp_path / "ours", **limits, out=tmp_path / "b")
    assert_same(read(tmp_path / "b" / "weights.txt.gz"), read(tmp_path / "a" / "weights.txt.gz"))


def test_partition_gives_the_commands_tables_whole_and_from_chunks(tmp_path):
    starts = BED["start"].to_numpy()
    sets = pd.DataFrame({"chrom": 22, "start": starts - 5000, "end": starts + 5000, "name": "promoter"})
    sets.to_csv(bed := tmp_path / "sets.bed", sep="\t", header=False, index=False)
    theirs = command("partition", tmp_path / "theirs", **SAMPLE_FILES | OPTIONS, snp_sets=bed)
    given = OPTIONS | {"expression": BED, "covariates": COVARIATES, "snp_sets": shuffled(sets)}
    assert [hdherit.partition(**given, chunk=f"{at}/2", out=tmp_path / "parts") for at in (1, 2)] == [{}, {}]
    for found in hdherit.partition(**given), hdherit.partition(pool=tmp_path / "parts"):
        assert "promoter" in found["shares"]["name"].to_pylist()
        for name in ("shares", "mean"):
            assert_same(found[name], read(theirs / f"{name}.tsv"))


def test_compare_gives_the_commands_tables(tmp_path):
    noisy = MATRIX + np.random.default_rng(0).normal(0, 0.5, MATRIX.shape)
    tissues = {"blood, whole": MATRIX.iloc[:, :300], "skin": noisy.iloc[:, 100:]}
    for name, table in {"a": tissues["blood, whole"], "b": tissues["skin"], "c": COVARIATES}.items():
        table.to_csv(tmp_path / name, sep="\t")
    ANNOTATION.to_csv(annotation := tmp_path / "genes.tsv", sep="\t", index=False)
    (sheet := tmp_path / "sheet").write_text(
        "tissue\texpression\tcovariates\nblood, whole\ta\tNA\nskin\tb\tc\n"
    )
    theirs = command("compare", tmp_path / "theirs", **OPTIONS, tissues=sheet, annotation=annotation)
    tissues["skin"] = {"expression": shuffled(tissues["skin"]), "covariates": COVARIATES.T}
    ours = hdherit.compare(**OPTIONS, tissues=tissues, annotation=ANNOTATION)
    for found in ours, hdherit.compare(theirs / "genes.parquet"):
        for name, ending in ("pairs", "tsv"), ("means", "tsv"), ("genes", "parquet"):
            assert_same(found[name], read(theirs / f"{name}.{ending}"))


def test_summary_statistics_and_regions_in_memory(tmp_path):
    hdherit.scan(
        **SAMPLE_FILES | OPTIONS, genes=MATRIX.index[:3], associations=(file := tmp_path / "a.parquet")
    )
    regions = pd.DataFrame({"chrom": "22", "start": BED["start"][:2] - 20_000, "end": BED["start"][:2]})
    regions.to_csv(bed := tmp_path / "regions.bed", sep="\t", header=False, index=False)
    options = {"bfile": OPTIONS["bfile"], "threads": 1}
    expected = read(command("run", tmp_path / "h2.parquet", **options, sumstats=file, regions=bed))
    found = hdherit.scan(**options, sumstats=shuffled(read(file)), regions=shuffled(regions))
    assert_same(found, expected, "gene_id")
    with pytest.raises(hdherit.InputError, match="needs the run's provenance"):
        hdherit.summary(found.to_pandas())
