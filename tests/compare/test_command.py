"""hdherit compare, from files to files."""

import gzip
import shutil
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

from hdherit.results.files import read_results
from tests.compare import dense
from tests.compare.studies import FLANK, compared, read_rows, three_tissues
from tests.core.cohorts import assert_same_tables
from tests.support import SAMPLE, SAMPLE_FILES, refusal, succeed

LABELS = ("Liver", "Lung", "Whole_Blood")
RANKED = ("--normalize", "rank")
SAME, DIFFERENT = frozenset(("Liver", "Lung")), frozenset(("Liver", "Whole Blood"))


@pytest.fixture(scope="module")
def study():
    return three_tissues(missing_values=0.1)


@pytest.fixture(scope="module")
def whole(study, tmp_path_factory):
    """The arguments, the folder that they give, and its pairs."""
    folder = tmp_path_factory.mktemp("whole")
    arguments = study.write(folder)
    return arguments, folder / "out", compared(*arguments, out=folder / "out")


def genes_of(study, folder, *options):
    """Without pooling, which is the slower part here."""
    done = succeed(
        "compare", *study.write(folder), *options, "--threads", 1, "--chunk", "1/1", "--out", folder
    )
    return {row["gene_id"]: row for row in pq.read_table(folder / "1-of-1.parquet").to_pylist()}, done.stderr


def assert_dense(study, rows, flank=FLANK, kinship=None):
    for number, gene in enumerate(study.everyone.genes):
        dosages = study.everyone.window(gene, flank)[2]
        carriers = np.minimum((dosages > 0).sum(axis=0), (dosages < 2).sum(axis=0))
        snps = stats.zscore(dosages[:, (np.abs(dosages.mean(axis=0) - 1) <= 0.98) & (carriers >= 4)], ddof=1)
        has = [own for own in study.tissues.values() if number in own.genes]
        known = [(own, ~np.isnan(own.values[number])) for own in has]
        expected = dense.covariances(
            snps,
            [own.places[samples] for own, samples in known],
            [own.covariates[samples] for own, samples in known],
            [stats.norm.ppf((stats.rankdata(own.values[number, s]) - 0.5) / s.sum()) for own, s in known],
            kinship,
        )
        row = rows[gene[0]]
        assert row["n_snps"] == snps.shape[1]
        for a, b in combinations_with_replacement(range(3), 2):
            found = row[f"variance:{LABELS[a]}" if a == b else f"covariance:{LABELS[a]}:{LABELS[b]}"]
            assert found == (pytest.approx(expected[a, b], abs=1e-9) if b < len(has) else None)


@pytest.mark.parametrize("flank", [FLANK, 1500], ids=["fewer SNPs than donors", "more"])
def test_each_gene_matches_the_dense_version(study, tmp_path, monkeypatch, flank):
    monkeypatch.setattr("tests.compare.studies.FLANK", flank)
    assert_dense(study, genes_of(study, tmp_path, *RANKED)[0], flank)


def test_shared_and_separate_effects_are_told_apart(whole):
    _, out, pairs = whole
    first = ["tissue_a", "tissue_b", "n_genes", "n_shared_samples", "rg", "rg_se"]
    assert list(pairs[SAME])[:6] == first
    for pair, truth, sizes in ((SAME, 1, ["60", "0"]), (DIFFERENT, 0, ["50", "23"])):
        row = pairs[pair]
        assert (row["status"], [row[name] for name in first[2:4]]) == ("ok", sizes)
        assert truth - 0.5 < float(row["rg_low"]) < truth < float(row["rg_high"]) < truth + 0.5
    assert (out / "compare.pdf").read_bytes().startswith(b"%PDF")
    assert [row["n_genes"] for row in read_rows(out / "means.tsv")] == ["60", "60", "50"]


def test_a_user_can_pool_the_genes_to_the_same_numbers(whole):
    _, out, pairs = whole
    genes = pq.read_table(out / "genes.parquet").drop_columns("gene_name").drop_null()
    names = [
        "covariance:Liver:Whole_Blood",
        *(f"{q}:{t}" for q in ("variance", "r2_for_mean", "variance_left") for t in LABELS[::2]),
    ]
    covariance, variance_a, variance_b, a, b, left_a, left_b = (genes[name].to_numpy() for name in names)
    every = pq.read_table(out / "genes.parquet")

    def for_frequency(tissue):
        missed, rate = (np.nansum(every[f"rare_{name}:{tissue}"].to_numpy()) for name in ("missed", "rate"))
        return genes[f"rare_excess:{tissue}"].to_numpy() * missed / rate

    a, b = a + for_frequency(LABELS[0]), b + for_frequency(LABELS[2])
    expected = {
        "rg": covariance.sum() / np.sqrt(variance_a.sum() * variance_b.sum()),
        "r2_a": a.mean(),
        "r2_difference": np.mean(a - b),
        "of_total_difference": np.mean(a * left_a - b * left_b),
    }
    assert {name: float(pairs[DIFFERENT][name]) for name in expected} == pytest.approx(expected, rel=1e-6)


def test_threads_and_chunks_change_nothing(whole, tmp_path):
    arguments, out, pairs = whole
    for number in (1, 2, 3):
        succeed("compare", *arguments, "--chunk", f"{number}/3", "--threads", number, "--out", tmp_path)
    parts = sorted(tmp_path.glob("*.parquet"), reverse=True)
    assert "Missing 1 of the 3 chunks: 1/3" in refusal("compare", *parts[:2], "--out", tmp_path)
    assert "Give it alone" in refusal("compare", *parts, out / "genes.parquet", "--out", tmp_path)
    assert compared(*parts, out=tmp_path) == pairs
    assert_same_tables(*(pq.read_table(folder / "genes.parquet") for folder in (tmp_path, out)))

    succeed("compare", *arguments, "--chunk", "1/3", "--normalize", "none", "--out", tmp_path)
    assert "differ in: --normalize" in refusal("compare", *parts, "--out", tmp_path)


def test_the_order_of_tissues_changes_only_signs(study, whole, tmp_path):
    _, out, pairs = whole
    backwards = replace(study, tissues=dict(reversed(study.tissues.items())))
    for pair, row in compared(*backwards.write(tmp_path), out=tmp_path).items():
        assert [row[name] for name in ("rg", "rg_se", "r2_b")] == [
            pairs[pair][n] for n in ("rg", "rg_se", "r2_a")
        ]
        assert float(row["r2_difference"]) == -float(pairs[pair]["r2_difference"])
    assert (tmp_path / "compare.png").read_bytes() == (out / "compare.png").read_bytes()


def test_gene_sets_are_pooled_from_an_earlier_table(whole, tmp_path):
    _, out, pairs = whole
    lines = [f"ENSG{gene}\t{name}" for gene in range(60) for name in ("all", "odd" if gene % 2 else "even")]
    (tmp_path / "sets.txt").write_text("\n".join([*lines, "ENSG1\tlone"]))
    (tmp_path / "genes.parquet").write_bytes((out / "genes.parquet").read_bytes())
    assert compared(tmp_path / "genes.parquet", "--groups", tmp_path / "sets.txt", out=tmp_path) == pairs
    rows = {row["set"]: row for row in read_rows(tmp_path / "set_pairs.tsv") if row["tissue_b"] == "Lung"}
    assert pairs[SAME].items() < rows["all"].items()
    assert (rows["odd"]["n_genes"], rows["odd"]["rg_others"]) == ("30", rows["even"]["rg"])
    difference = float(rows["odd"]["rg"]) - float(rows["even"]["rg"])
    assert float(rows["odd"]["rg_difference"]) == pytest.approx(difference, abs=1e-6)
    assert (rows["lone"]["status"], rows["lone"]["rg"], rows["all"]["rg_difference"]) == (
        "too_few_genes",
        "NA",
        "NA",
    )
    assert "Gene sets" in (tmp_path / "compare.html").read_text()


def test_pairs_that_would_be_noise_get_a_status_and_names_stay_text(study, tmp_path):
    liver, lung, blood = study.tissues.values()
    name = "<img src=x> $\\frac$ 肝"
    tissues = {
        name: liver,
        "noise": replace(lung, values=np.random.default_rng(0).normal(size=lung.values.shape)),
        "few": replace(blood, genes=blood.genes[:19], values=blood.values[:19]),
    }
    pairs = compared(*replace(study, tissues=tissues).write(tmp_path), out=tmp_path)
    weak, few = pairs[frozenset((name, "noise"))], pairs[frozenset((name, "few"))]
    assert (weak["status"], weak["rg"], weak["rg_se"]) == ("too_little_heritability", "NA", "NA")
    assert float(weak["r2_difference_low"]) > 0
    assert (weak["reason"], few["reason"]) == (
        "Too little heritability in noise",
        "Fewer than 20 genes in few",
    )
    assert (few["status"], few["n_genes"], few["rg"], few["r2_difference"]) == (
        "too_few_genes",
        "19",
        "NA",
        "NA",
    )
    page = (tmp_path / "compare.html").read_text()
    assert ("&lt;img src=x&gt;" in page, page.count("<img "), "://" in page) == (True, 1, False)


def test_genes_are_matched_across_versions_and_annotations(study, tmp_path):
    arguments = study.write(tmp_path)
    for name in ("expression.tsv", "genes.tsv"):
        path = tmp_path / "1" / name
        text = path.read_text().replace("ENSG5.1\t1\t510\t560", "ENSG5.1\t1\t520\t600")
        path.write_text(text.replace("ENSG6.1\t1\t", "ENSG6.1\t2\t").replace(".1\t", ".4\t"))
    done = succeed("compare", *arguments, "--threads", 1, "--chunk", "1/1", "--out", tmp_path)
    rows = {row["gene_id"]: row for row in pq.read_table(tmp_path / "1-of-1.parquet").to_pylist()}
    assert len(rows) == 60
    assert (rows["ENSG5.1"]["window_start"], rows["ENSG5.1"]["window_end"]) == (510 - FLANK, 600 + FLANK)
    assert (rows["ENSG6.1"]["status:Lung"], rows["ENSG6.1"]["variance:Liver"]) == ("positions_differ", None)
    assert "Left out 1 gene that the tissues place far apart ('ENSG6.1')" in done.stderr


def test_a_mostly_tied_gene_counts_only_in_its_other_tissues(study, tmp_path):
    liver = study.tissues["Liver"]
    values = liver.values.copy()
    values[1, 2:] = 0
    changed = replace(study, tissues=study.tissues | {"Liver": replace(liver, values=values)})
    row = genes_of(changed, tmp_path, "--prune", 0.5)[0]["ENSG1.1"]
    assert (row["status:Liver"], row["variance:Liver"], row["covariance:Liver:Lung"]) == (
        "mostly_tied",
        None,
        None,
    )
    assert isinstance(row["covariance:Lung:Whole_Blood"], float)
    assert 0 < row["n_snps"] < study.everyone.window(study.everyone.genes[1], FLANK)[2].shape[1] - 3


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("1/expression.tsv", lambda text: text + "ENSG99\t1\n", "Tissue 'Lung': "),
        ("2/covariates.tsv", lambda text: text.replace("s0", "x0"), "Tissue 'Whole Blood': "),
        (
            "1/genes.tsv",
            lambda text: text.replace("0\t", "00000\t"),
            "Tissue 'Lung': No gene has any variant",
        ),
        ("sheet.tsv", lambda text: text.replace("1/cov", "9/cov"), "for 'Lung'"),
        ("sheet.tsv", lambda text: text.partition("Lung")[0], "lists one tissue"),
    ],
)
def test_a_dry_run_names_the_tissue_at_fault(study, tmp_path, name, edit, message):
    arguments = study.write(tmp_path)
    (tmp_path / name).write_text(edit((tmp_path / name).read_text()))
    assert message in refusal("compare", *arguments, "--dry-run")


def test_mistakes_are_refused_before_the_work(study, whole, tmp_path):
    arguments, genes = study.write(tmp_path), whole[1] / "genes.parquet"
    (tmp_path / "pairs.tsv").write_text("TP53\tset\n")
    (tmp_path / "few.keep").write_text("\n".join(study.everyone.samples[::4]))
    refused = {
        "one of the input files": [*arguments, "--groups", tmp_path / "pairs.tsv", "--out", tmp_path],
        "No gene of": [*arguments, "--groups", tmp_path / "pairs.tsv", "--dry-run"],
        "Tissue 'Lung': Only 8 dimensions": [*arguments, "--keep", tmp_path / "few.keep", "--dry-run"],
        "names a folder": [*arguments, "--out", tmp_path / "rg.tsv"],
        "needs about": [*arguments, "--memory", "100M", "--dry-run"],
        "use `hdherit summary`": [tmp_path / "pairs.tsv", "--out", tmp_path / "out"],
        "Give either --window": [genes, "--window", "1kb", "--out", tmp_path / "out"],
    }
    for message, given in refused.items():
        assert message in refusal("compare", *given)
    assert (
        "60 genes would be fitted"
        in succeed("compare", *arguments, "--dry-run", "--out", tmp_path / "out").stderr
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("streamed_above", [0, 4000])
def test_a_kinship_file_is_taken_out_as_in_the_dense_version(study, tmp_path, monkeypatch, streamed_above):
    monkeypatch.setattr("hdherit.pipeline.fitting.STREAMED_ABOVE", streamed_above)
    samples = study.everyone.samples
    families = np.arange(len(samples)) % 30
    kinship = (np.equal.outer(families, families) + np.eye(len(samples))) / 2
    lines = [["id", *samples], *([name, *row] for name, row in zip(samples, kinship, strict=True))]
    (tmp_path / "kinship.tsv").write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    rows, _ = genes_of(study, tmp_path, "--kinship", tmp_path / "kinship.tsv", "--genotype-pcs", 0, *RANKED)
    assert_dense(study, rows, kinship=kinship)


def test_a_tissue_has_the_variances_that_run_gives_it_and_an_rg_of_1_with_itself(tmp_path, monkeypatch):
    """On X, where both give the sexes one mean and variance, and fit a gene like XIST in females alone."""
    for ending in ("bed", "bim", "fam"):
        shutil.copy(SAMPLE / f"genotypes.{ending}", tmp_path / f"g.{ending}")
    bim, fam = (np.loadtxt(tmp_path / f"g.{ending}", str) for ending in ("bim", "fam"))
    bim[:, 0], fam[:, 4] = "X", 1 + np.arange(len(fam)) % 2
    for ending, rows in (("bim", bim), ("fam", fam)):
        np.savetxt(tmp_path / f"g.{ending}", rows, "%s")
    text = gzip.decompress(SAMPLE_FILES["expression"].read_bytes()).decode().replace("chr22", "chrX")
    expression = np.array([line.split() for line in text.splitlines()])
    expression[30, np.isin(expression[0], fam[::2, 1])] = "0"
    np.savetxt(tmp_path / "e.bed", expression, "%s", "\t")
    (tmp_path / "sheet.csv").write_text("tissue,expression\nA,e.bed\nB,e.bed\n")
    common = ["--bfile", tmp_path / "g", "--covariates", SAMPLE_FILES["covariates"], "--window", "100kb"]
    common += RANKED
    (pair,) = compared(*common, "--tissues", tmp_path / "sheet.csv", out=tmp_path).values()
    assert (float(pair["rg"]), float(pair["r2_difference"])) == pytest.approx((1, 0), abs=1e-9)

    # The covariances have no lead SNPs to even out the noise around, and are shares of the evened variance.
    monkeypatch.setattr("hdherit.estimators.gene.Gene.r2_factor", 1.0)
    monkeypatch.setattr("hdherit.estimators.modelling.with_leads", lambda trait, *_: trait)
    succeed(
        "run", *common, "--expression", tmp_path / "e.bed", "--threads", 1, "--out", tmp_path / "h2.parquet"
    )
    alone, both = (pq.read_table(tmp_path / f"{name}.parquet").sort_by("gene_id") for name in ("h2", "genes"))
    m = np.array(alone["n_samples"]) - 54
    assert sorted(set(m + 54)) == [len(fam) // 2, len(fam)]
    differences = np.abs(both["variance:A"] - np.array(alone["r2_mm"]) * (m + 1) * (m + 2) / m**2)
    # For that gene, run filters and scales the SNPs in females, and compare in all the donors.
    assert (differences < np.where(m == m.max(), 1e-9, 0.02)).all()
    np.testing.assert_allclose(both["variance_left:A"], alone["variance_left"])
    assert read_results(tmp_path / "h2.parquet").provenance["cohort"]["sexes_equalized"]


def test_a_named_covariate_need_only_be_in_one_tissue(study, tmp_path):
    arguments = ["compare", *study.write(tmp_path), "--dry-run", "--numeric"]
    assert "would be fitted" in succeed(*arguments, "c2").stderr
    assert "there is no covariate 'c3'" in refusal(*arguments, "c3")


def test_each_tissue_gets_the_hidden_factors_that_run_gives_it(tmp_path):
    arguments = three_tissues(n_genes=1200, snps_per_gene=2).write(tmp_path)
    common = ["--expression-pcs", 2, "--threads", 1, "--chunk", "1/100"]
    succeed("compare", *arguments, *common, "--out", tmp_path / "out")
    own = {"expression": "expression", "covariates": "covariates", "annotation": "genes"}
    files = [f"--{option}={tmp_path}/2/{name}.tsv" for option, name in own.items()]
    succeed("run", *arguments[:2], *files, *common, "--out", tmp_path / "h2.tsv")
    written = (tmp_path / "out.private" / "Whole_Blood.factors.tsv").read_text()
    assert written == (tmp_path / "h2.tsv.factors.tsv").read_text()
    assert len(written.splitlines()) == 46
    assert not list(tmp_path.glob("out/*.factors.tsv"))
    succeed("compare", *arguments, *common[2:], "--out", tmp_path / "out")
    assert not list(tmp_path.glob("out*/*.factors.tsv"))


def test_a_tissues_mean_is_that_of_summary(whole, tmp_path):
    arguments, out, _ = whole
    own = {"expression": "expression", "covariates": "covariates", "annotation": "genes"}
    files = [f"--{option}={out.parent}/2/{name}.tsv" for option, name in own.items()]
    succeed(
        "run", *arguments[:2], *files, "--window", FLANK, "--threads", 1, "--out", tmp_path / "h2.parquet"
    )
    (tmp_path / "summary.tsv").write_text(succeed("summary", tmp_path / "h2.parquet", "--tsv").stdout)
    *_, of_total, mean = read_rows(tmp_path / "summary.tsv")
    found = read_rows(out / "means.tsv")[2]
    assert [
        float(found[name]) for name in ("r2_mean", "r2_mean_se", "of_total", "of_total_se")
    ] == pytest.approx(
        [float(row[name]) for row in (mean, of_total) for name in ("r2_mean", "r2_mean_se")], abs=1e-6
    )


def test_tissues_with_no_gene_in_common_are_refused_with_an_id_of_each(study, tmp_path):
    arguments = study.write(tmp_path)
    for path in (tmp_path / "1" / "expression.tsv", tmp_path / "1" / "genes.tsv"):
        path.write_text(path.read_text().replace("ENSG", "SYM"))
    message = refusal("compare", *arguments, "--out", tmp_path / "out")
    assert all(
        text in message for text in ("'Liver'", "'ENSG0.1'", "'Lung'", "'SYM0.1'", "no gene ID in common")
    )


def test_cell_types_that_differ_only_in_signs_are_kept_apart(study, tmp_path):
    names = ["CD14+", "CD14-", "CD4+ T"]
    tissues = replace(study, tissues=dict(zip(names, study.tissues.values(), strict=True)))
    row = genes_of(tissues, tmp_path)[0]["ENSG1.1"]
    assert {"covariance:CD14pos:CD14neg", "covariance:CD14neg:CD4_T"} < row.keys()
