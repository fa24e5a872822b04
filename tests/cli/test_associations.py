"""`--associations`, against plink2 and dense regressions, and through chunks, resuming and `merge`."""

import subprocess

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import optimize, stats

import hdherit
from hdherit.pipeline.checkpoint import FinishedGenes
from tests.core.cohorts import Cohort, random_cohort
from tests.finemap.families import sibships
from tests.support import as_arguments, program, refusal, succeed

COHORT = random_cohort(4, n=60, missing_values=0.1)
NUMBERS = ("af", "pval_nominal", "slope", "slope_se")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return COHORT.write(tmp_path_factory.mktemp("in"))


@pytest.fixture(scope="module")
def arguments(files):
    return [*as_arguments(files), "--window", 300, "--normalize", "none", "--threads", 1]


@pytest.fixture(scope="module")
def whole(arguments, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    succeed("run", *arguments, "--out", folder / "h2.tsv", "--associations", folder / "all.parquet")
    return pq.read_table(folder / "all.parquet")


def assert_same(path, expected):
    found = pq.read_table(path)
    assert found.drop_columns(list(NUMBERS)).equals(expected.drop_columns(list(NUMBERS)))
    for name in NUMBERS:
        assert found[name].to_numpy() == pytest.approx(expected[name].to_numpy(), rel=1e-6, abs=0)


def test_every_snp_of_every_window_has_the_test_of_plink2(files, whole, tmp_path):
    for name, labels, values in (
        ("traits", [gene[0] for gene in COHORT.genes], COHORT.expression.T),
        ("covariates", ["a", "b"], COHORT.covariates),
    ):
        rows = [["#FID", "IID", *labels], *([s, s, *r] for s, r in zip(COHORT.samples, values, strict=True))]
        (tmp_path / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    command = [program("plink2"), "--bfile", files["bfile"], "--pheno", "traits", "--covar", "covariates"]
    command += ["--glm", "omit-ref", "hide-covar", "cols=a1freq,nobs,beta,se,p", "--threads", "1"]
    subprocess.run([*command, "--memory", "640"], cwd=tmp_path, check=True, capture_output=True)
    assert " ".join(whole.column_names) == (
        "phenotype_id variant_id start_distance af pval_nominal slope slope_se "
        "chrom position effect_allele other_allele n"
    )
    for name, chrom, start, end, _ in COHORT.genes:
        header, *lines = map(str.split, (tmp_path / f"plink2.{name}.glm.linear").read_text().splitlines())
        theirs = {line[0]: dict(zip(header, line, strict=True)) for line in lines}
        calls = COHORT.dosages[~np.isnan(COHORT.expression[[gene[0] for gene in COHORT.genes].index(name)])]
        carriers = np.minimum((calls > 0).sum(axis=0), (calls < 2).sum(axis=0))
        ours = [row for row in whole.to_pylist() if row["phenotype_id"] == name]
        assert [row["variant_id"] for row in ours] == [
            snp
            for snp, (on, at), count in zip(theirs, COHORT.variants, carriers, strict=True)
            if on == chrom and start - 300 <= at <= end + 300 and count >= 4
        ]
        for row in ours:
            line = theirs[row["variant_id"]]
            expected = [float(line[column]) for column in ("A1_FREQ", "P", "BETA", "SE")]
            assert [row[column] for column in NUMBERS] == pytest.approx(expected, rel=1e-5, abs=0)
            assert (row["effect_allele"], row["n"]) == (line["A1"], int(line["OBS_CT"]))
            assert (row["chrom"], start + row["start_distance"]) == COHORT.variants[
                int(row["variant_id"][3:])
            ]


def test_with_a_background_the_test_is_that_of_generalized_least_squares(tmp_path):
    X, kinship, (y,) = sibships(np.random.default_rng(0), 1, n_snps=20)
    y, samples = y + 0.5 * X[:, 7], [f"s{i:03}" for i in range(len(X))]
    places, genes = [("1", at) for at in range(1, 21)], [("gene", "1", 5, 6, "+")]
    files = Cohort(X, places, genes, y[None], np.empty((len(X), 0)), samples).write(tmp_path)
    rows = [["id", *samples], *([name, *row] for name, row in zip(samples, kinship, strict=True))]
    (tmp_path / "k.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    options = {"kinship": tmp_path / "k.tsv", "genotype_pcs": 0, "normalize": "none", "threads": 1}
    hdherit.scan(**files, **options, associations=tmp_path / "tests.parquet")

    contrasts = np.linalg.svd(np.ones((len(X), 1)))[0][:, 1:]
    values, vectors = np.linalg.eigh(contrasts.T @ kinship @ contrasts)
    rotated = np.column_stack([y, X]).T @ contrasts @ vectors

    def deviance(share):
        variances = 1 - share + share * values
        return np.log(variances).sum() + len(values) * np.log((rotated[0] ** 2 / variances).sum())

    share = optimize.minimize_scalar(deviance, bounds=(0, 1), options={"xatol": 1e-9}).x
    trait, *snps = rotated / np.sqrt(1 - share + share * values)
    for row, snp in zip(pq.read_table(tmp_path / "tests.parquet").to_pylist(), snps, strict=True):
        (slope,), (left,), *_ = np.linalg.lstsq(snp[:, None], trait, rcond=None)
        error = np.sqrt(left / (len(X) - 2) / (snp @ snp))
        expected = slope, error, 2 * stats.t.sf(abs(slope / error), len(X) - 2)
        assert (row["slope"], row["slope_se"], row["pval_nominal"]) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(
    ("command", "out", "joined"),
    [
        ("run", "h2.tsv", "h2.tsv.associations.parquet"),
        ("finemap", "fit", "fit.private/associations.parquet"),
    ],
)
def test_chunks_that_name_one_file_are_joined_by_merge(arguments, whole, tmp_path, command, out, joined):
    parts, given = [tmp_path / f"{number}{out}" for number in (1, 2, 3)], tmp_path / "tests.parquet"
    for number, part in enumerate(parts, 1):
        succeed(command, *arguments, "--chunk", f"{number}/3", "--associations", given, "--out", part)
    succeed("merge", *parts[::-1], "--out", tmp_path / out)
    assert_same(tmp_path / joined, whole)
    succeed("merge", *parts, "--associations", given, "--out", tmp_path / out)
    assert_same(given, whole)

    (tmp_path / "tests.1-of-3.parquet").replace(tmp_path / "tests.2-of-3.parquet")
    assert "is missing" in refusal("merge", *parts, "--out", tmp_path / out)
    assert "from different runs" in refusal("merge", *parts[1:], parts[0], "--out", tmp_path / out)
    succeed(command, *arguments, "--chunk", "1/3", "--out", parts[0])
    assert "--associations" in refusal("merge", *parts, "--out", tmp_path / out)


@pytest.mark.parametrize("at_first", [True, False])
def test_a_resumed_run_has_every_gene(arguments, whole, tmp_path, monkeypatch, at_first):
    command, keep = ["run", *arguments, "--out", tmp_path / "h2.tsv"], FinishedGenes.__setitem__
    tests = ["--associations", tmp_path / "tests.parquet"]

    def stop_after_five(self, gene, result):
        keep(self, gene, result)
        if len(self) == 5:
            raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(FinishedGenes, "__setitem__", stop_after_five)
        refusal(*command, *tests * at_first)
    assert ("Resuming: 5" in succeed(*command, *tests).stderr) == at_first
    assert_same(tests[1], whole)


def test_no_other_file_is_replaced(arguments, tmp_path):
    (tmp_path / "mine.parquet").write_text("mine")
    for command, out, name, message in [
        ("run", "h2.tsv", "mine.parquet", "left as it is"),
        ("run", "h2.tsv", "tests.tsv", "must end in .parquet"),
        ("run", "h2.parquet", "h2.parquet", "a file of its own"),
        ("finemap", "fit", "fit/snps.parquet", "a file of its own"),
        ("finemap", "fit", "fit.private/windows.parquet", "a file of its own"),
    ]:
        assert message in refusal(
            command, *arguments, "--out", tmp_path / out, "--associations", tmp_path / name
        )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
