"""The exported files, as their clients read them, against predictions made directly."""

import csv
import gzip
import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.stats import false_discovery_control

from hdherit import finemap
from hdherit.analyses.export.predictdb import write_predictdb
from tests.core.cohorts import random_cohort
from tests.support import SAMPLE, as_arguments, program, refusal, succeed

# What FUSION.assoc_test.R asks of the files, applied to people in place of z scores.
PREDICT_IN_R = """
options(warn = 2)
folder <- commandArgs(TRUE)[1]
bim <- read.table(commandArgs(TRUE)[2], as.is = TRUE)
counts <- matrix(readBin(commandArgs(TRUE)[3], "double", 1e7), ncol = nrow(bim), byrow = TRUE)
genes <- read.table(file.path(folder, "weights.pos"), header = TRUE, as.is = TRUE)
for (row in seq_len(nrow(genes))) {
    load(file.path(folder, genes$WGT[row]))
    stopifnot(is.data.frame(snps), identical(rownames(wgt.matrix), snps[, 2]))
    stopifnot(all(snps[, 1] == genes$CHR[row]))
    best <- which.min(apply(cv.performance["pval", , drop = FALSE], 2, min, na.rm = TRUE))
    at <- match(snps[, 2], bim[, 2])
    stopifnot(colnames(wgt.matrix)[best] == "hdherit", snps[, 4] == bim[at, 4])
    stopifnot(identical(N.tot, as.numeric(genes$N[row])))
    weights <- wgt.matrix[, best] * ifelse(snps[, 5] == bim[at, 5], 1, -1)
    facts <- c(cv.performance[, best], hsq, hsq.pv, genes$P0[row])
    cat(genes$ID[row], format(c(facts, scale(counts[, at]) %*% weights), digits = 10), "\\n")
}
"""


def exported(source, client, out, *arguments):
    succeed("export", source, "--format", client, "--out", out, *arguments)
    with (out / "models.tsv").open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def in_r(folder, bim, dosages, scratch):
    (scratch / "predict.R").write_text(PREDICT_IN_R)
    dosages.astype(float).tofile(scratch / "counts")
    command = [program("Rscript"), scratch / "predict.R", folder, bim, scratch / "counts"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return {name: np.array(values, dtype=float) for name, *values in map(str.split, lines)}


def in_plink(scores, prefix, n_genes, scratch):
    command = [program("plink2"), "--bfile", prefix, "--score", scores, "header-read", "cols=scoresums"]
    command += ["--score-col-nums", f"3-{n_genes + 2}", "--threads", "1", "--memory", "640", "--out", "p"]
    subprocess.run(command, cwd=scratch, capture_output=True, check=True)
    header, *rows = (line.split() for line in (scratch / "p.sscore").read_text().splitlines())
    values = np.array([row[1:] for row in rows], dtype=float).T
    return dict(zip((name.removesuffix("_SUM") for name in header[1:]), values, strict=True))


def query(folder, statement):
    with closing(sqlite3.connect(folder / "weights.db")) as database:
        return database.execute(statement).fetchall()


@pytest.fixture(scope="module")
def direct(fitted, sample):
    """The prediction of each gene that passes the default filters."""
    passing = [
        name
        for name, gene in fitted.genes.items()
        if (gene["twas_cv_r2"] or 0) >= 0.01 and gene["twas_cv_p_value"] <= 0.05
    ]
    assert 20 < len(passing) < 60
    predictions = {name: np.zeros(len(sample.dosages)) for name in passing}
    for row in fitted.snps:
        if row["gene_id"] in predictions:
            assert row["effect_allele"] == sample.bim[sample.column[row["snp"]]][4]
            predictions[row["gene_id"]] += row["twas_weight"] * sample.dosages[:, sample.column[row["snp"]]]
    return predictions


def matching(prefix, study=SAMPLE / "genotypes"):
    return "--bfile", study, "--match", f"{prefix}.bim"


def test_r_loads_the_fusion_files_and_predicts_alike(fitted, direct, swapped, tmp_path):
    exported(fitted.folder, "fusion", tmp_path / "out", *matching(swapped.prefix))
    found = in_r(tmp_path / "out", swapped.prefix.with_suffix(".bim"), swapped.dosages, tmp_path)
    assert list(found) == list(direct)
    for name, values in found.items():
        facts = [
            fitted.genes[name][c] for c in ("twas_cv_r2", "twas_cv_p_value", "r2_mle", "se_re", "p_value")
        ]
        assert values[:6] == pytest.approx([*facts, fitted.genes[name]["gene_start"]], rel=1e-6, abs=0)
        assert values[6:] == pytest.approx(direct[name] - direct[name].mean(), abs=1e-7)


def test_plink2_scores_alike(fitted, direct, swapped, tmp_path):
    models = exported(fitted.folder, "plink", tmp_path / "out")
    assert {model["file"] for model in models} == {"chr22.score.gz"}
    found = in_plink(tmp_path / "out" / "chr22.score.gz", swapped.prefix, len(models), tmp_path)
    assert list(found) == list(direct)
    for model in models:
        assert found[model["model_id"]] == pytest.approx(direct[model["gene_id"]], abs=1e-4)
        assert float(model["twas_cv_r2"]) == fitted.genes[model["gene_id"]]["twas_cv_r2"]


def test_predictdb_predicts_alike_and_its_covariances_give_the_variance(
    fitted, direct, sample, swapped, tmp_path
):
    exported(fitted.folder, "predictdb", tmp_path, "--bfile", swapped.prefix)
    predictions, weights = dict.fromkeys(direct, 0), {}
    for gene, snp, _, other, effect, weight in query(tmp_path, "SELECT * FROM weights"):
        column = sample.column[snp]
        assert {effect, other} == set(swapped.bim[column][4:]) not in ({"A", "T"}, {"C", "G"})
        assert len(effect + other) == 2
        counts = swapped.dosages[:, column]
        predictions[gene] += weight * (counts if swapped.bim[column][4] == effect else 2 - counts)
        weights[gene, snp] = weight
    header, *rows = map(
        str.split, gzip.decompress((tmp_path / "covariances.txt.gz").read_bytes()).decode().splitlines()
    )
    assert header == ["GENE", "RSID1", "RSID2", "VALUE"]
    # S-PrediXcan streams the genes in this order, and by varID it needs the second file.
    in_order = [gene for gene, _ in query(tmp_path, "SELECT gene, gene_type FROM extra ORDER BY gene")]
    assert list(dict.fromkeys(row[0] for row in rows)) == in_order
    by_place = dict(query(tmp_path, "SELECT rsid, varID FROM weights"))
    assert gzip.decompress((tmp_path / "weights.txt.gz").read_bytes()).decode().splitlines()[1:] == [
        f"{gene} {by_place[first]} {by_place[second]} {value}" for gene, first, second, value in rows
    ]
    variances = dict.fromkeys(direct, 0)
    for gene, first, second, value in rows:
        variances[gene] += (
            (1 + (first != second)) * weights[gene, first] * weights[gene, second] * float(value)
        )
    for name, expected in direct.items():
        assert predictions[name] == pytest.approx(expected)
        assert variances[name] == pytest.approx(expected.var(ddof=1), rel=1e-5)

    tested = {name: gene for name, gene in fitted.genes.items() if gene["n_credible_sets"] is not None}
    p_values = [gene["twas_cv_p_value"] or 1 for gene in tested.values()]
    q_values = dict(zip(tested, false_discovery_control(p_values), strict=True))
    columns = "gene, `n.snps.in.model`, `pred.perf.R2`, `pred.perf.pval`, `pred.perf.qval`"
    for name, *facts in query(tmp_path, f"SELECT {columns} FROM extra"):
        gene, size = tested[name], sum(each == name for each, _ in weights)
        assert facts == pytest.approx([size, gene["twas_cv_r2"], gene["twas_cv_p_value"], q_values[name]])


def test_predictdb_takes_no_lock(tmp_path):
    """A lock that is held elsewhere fails as one does on a file system without locks."""
    with closing(sqlite3.connect(tmp_path / "weights.db", isolation_level=None)) as holder:
        holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        write_predictdb([], tmp_path, {})
    assert query(tmp_path, "SELECT * FROM weights") == []


def test_the_filters_choose_the_genes_and_an_export_replaces_an_earlier_one(fitted, tmp_path):
    own = matching(SAMPLE / "genotypes")
    everything = exported(fitted.folder, "fusion", tmp_path, *own, "--min-r2", 0, "--max-p", 1)
    assert len(everything) == sum(bool(gene["twas_cv_r2"]) for gene in fitted.genes.values())
    best = exported(fitted.folder, "fusion", tmp_path, *own, "--min-r2", 0.3)
    expected = [model["gene_id"] for model in everything if float(model["twas_cv_r2"]) >= 0.3]
    assert [model["gene_id"] for model in best] == expected
    assert len(list(tmp_path.glob("*.RDat"))) == len(best)

    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "None of the 65 genes" in refusal(
        "export", fitted.folder, "--format", "plink", "--min-r2", 1, "--out", tmp_path
    )
    before[tmp_path / "chr22.score.gz"] = b"mine"
    (tmp_path / "chr22.score.gz").write_text("mine")
    assert "did not write" in refusal("export", fitted.folder, "--format", "plink", "--out", tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_choosing_genes_changes_no_model_and_no_q_value(fitted, tmp_path):
    last = exported(fitted.folder, "plink", tmp_path / "whole")[-1]
    (tmp_path / "genes.txt").write_text(last["gene_id"].partition(".")[0])
    assert exported(fitted.folder, "plink", tmp_path / "one", "--genes", tmp_path / "genes.txt") == [last]


def test_genotypes_without_ld_are_no_reference(fitted, sample, tmp_path):
    (tmp_path / "one.txt").write_text("HG00096\n")
    command = ["export", fitted.folder, "--format", "predictdb", "--out", tmp_path / "out", "--bfile"]
    assert "too few to measure LD" in refusal(*command, SAMPLE / "genotypes", "--keep", tmp_path / "one.txt")
    for ending in ("bim", "fam"):
        shutil.copy(SAMPLE / f"genotypes.{ending}", tmp_path / f"flat.{ending}")
    (tmp_path / "flat.bed").write_bytes(b"\x6c\x1b\x01" + bytes(90 * len(sample.bim)))
    assert "does not vary" in refusal(*command, tmp_path / "flat")
    succeed(*command, SAMPLE / "genotypes", "--remove", tmp_path / "one.txt")
    assert json.loads((tmp_path / "out/export.json").read_text())["genotypes"]["n_samples"] == 357


def strong_cohort(names):
    cohort = random_cohort(0, n=80, n_genes=len(names), missing_calls=0.02)
    genes = [(name, "1", 500, 510, "+") for name in names]
    signal = np.nan_to_num(cohort.dosages[:, 45:55], nan=1).sum(axis=1)
    return replace(cohort, genes=genes, expression=signal + 0.1 * cohort.expression)


def test_gene_ids_never_become_paths_or_sql_and_every_client_reads_them(tmp_path):
    names = ["../up", "a'); DROP TABLE extra; --", "two words", "two_words", "a#1", "007", "Sépt/9"]
    cohort = strong_cohort(names)
    files = cohort.write(tmp_path / "in")
    succeed("finemap", *as_arguments(files), "--window", 200, "--threads", 1, "--out", tmp_path / "fit")
    folders = {client: tmp_path / "out" / client for client in ("fusion", "plink", "predictdb")}
    models = exported(tmp_path / "fit", "predictdb", folders["predictdb"], "--bfile", files["bfile"])
    ids = [model["model_id"] for model in models]
    assert [model["gene_id"] for model in models] == names
    assert ids == [
        "../up",
        "a_);_DROP_TABLE_extra;_--",
        "two_words_",
        "two_words",
        "a_1",
        "gene_007",
        "Sépt/9",
    ]
    assert [name for (name,) in query(folders["predictdb"], "SELECT gene FROM extra")] == ids
    exported(tmp_path / "fit", "plink", folders["plink"])
    exported(tmp_path / "fit", "fusion", folders["fusion"], *matching(files["bfile"], files["bfile"]))
    assert list(in_plink(folders["plink"] / "chr1.score.gz", files["bfile"], len(ids), tmp_path)) == ids
    assert len(in_r(folders["fusion"], tmp_path / "in" / "g.bim", cohort.dosages, tmp_path)) == len(ids)
    assert {path.parent for path in (tmp_path / "out").rglob("*") if path.is_file()} == set(folders.values())


def test_lower_case_alleles_and_a_pangenome_contig_are_written_as_the_clients_need_them(tmp_path):
    cohort, contig = strong_cohort(["gene"]), "hg2#1#c"
    files = replace(cohort, genes=[("gene", contig, 500, 510, "+")]).write(tmp_path)
    bim = [line.split() for line in (tmp_path / "g.bim").read_text().splitlines()]
    (tmp_path / "g.bim").write_text("".join(" ".join([contig, *row[1:4], "a", "g\n"]) for row in bim))
    succeed("finemap", *as_arguments(files), "--window", 200, "--threads", 1, "--out", tmp_path / "fit")
    exported(tmp_path / "fit", "predictdb", tmp_path / "db", "--bfile", files["bfile"])
    assert set(query(tmp_path / "db", "SELECT eff_allele, ref_allele FROM weights")) == {("A", "G")}
    exported(tmp_path / "fit", "fusion", tmp_path / "fusion", *matching(files["bfile"], files["bfile"]))
    # R would take the rest of the line for a comment.
    (tmp_path / "r.bim").write_text((tmp_path / "g.bim").read_text().replace("#", "_"))
    assert list(in_r(tmp_path / "fusion", tmp_path / "r.bim", cohort.dosages, tmp_path)) == ["gene"]


def test_a_model_whose_snps_share_an_id_is_not_exported(tmp_path):
    files = strong_cohort(["gene"]).write(tmp_path)
    bim = [line.split() for line in (tmp_path / "g.bim").read_text().splitlines()]
    (tmp_path / "g.bim").write_text("".join(" ".join([row[0], "same", *row[2:]]) + "\n" for row in bim))
    succeed("finemap", *as_arguments(files), "--window", 200, "--out", tmp_path / "fit")
    assert "an ID names several" in refusal(
        "export", tmp_path / "fit", "--format", "plink", "--out", tmp_path / "o"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--format", "predictdb"), "needs genotypes"),
        (("--format", "plink", "--bfile", "x"), "Leave out --bfile"),
        (("--format", "fusion"), "needs --match"),
        (("--format", "susie", "--match", SAMPLE / "genotypes"), "genotypes.bim."),
        (("--format", "fusion", "--match", "x.bim"), "--match needs genotypes"),
        (("--format", "plink", "--window-statistics"), "is for --format fusion"),
        (("--format", "plink", "--min-kept", "0.5"), "needs --match"),
        (("--format", "susie", "--min-r2", "0.5"), "every credible set"),
        (("--format", "plink", "--max-p", "5"), "--max-p is a number from 0 to 1"),
        (("--format", "plink", "--min-r2", "nan"), "--min-r2 is a number from 0 to 1"),
    ],
)
def test_bad_options_are_refused(fitted, tmp_path, arguments, message):
    assert message in refusal("export", fitted.folder, *arguments, "--out", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_wrong_files_are_refused(fitted, tmp_path):
    def message(source, *arguments, out=tmp_path / "out"):
        return refusal("export", source, *(arguments or ("--format", "plink")), "--out", out)

    assert "has no genes.tsv" in message(tmp_path)
    for out in (fitted.folder / "genes.tsv", "-"):
        assert "names a folder" in message(fitted.folder, out=out)
    other = strong_cohort(["gene"]).write(tmp_path / "other")
    assert "The genotypes lack" in message(fitted.folder, "--format", "predictdb", "--bfile", other["bfile"])
    succeed("finemap", *fitted.arguments, "--chunk", "1/30", "--out", tmp_path / "part")
    assert "hdherit merge" in message(tmp_path / "part")

    copy = shutil.copytree(fitted.folder, tmp_path / "copy")
    shutil.copy(tmp_path / "part" / "snps.parquet", copy)
    assert "are from different runs" in message(copy)
    (copy / "snps.parquet").write_text("damaged")
    assert "Cannot read" in message(copy)
    shutil.copy(fitted.folder / "snps.parquet", copy)
    shutil.copytree(tmp_path / "part.private", tmp_path / "copy.private")
    assert "are from different runs" in message(copy, "--format", "susie")
    shutil.copy(tmp_path / "part" / "genes.tsv", copy)
    assert "from another run" in message(copy)
    for text, cause in (("[]", "not the JSON record"), ('{"cut', "not the JSON record"), ("{}", "is not as")):
        (copy / "genes.tsv.json").write_text(text)
        assert cause in message(copy)
    (copy / "genes.tsv.json").unlink()
    assert "has no genes.tsv.json" in message(copy)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", [".", "twice"])
def test_the_sparse_model_avoids_variants_without_an_id_of_their_own(tmp_path, name):
    files = strong_cohort(["gene"]).write(tmp_path)

    def model():
        succeed("finemap", *as_arguments(files), "--window", 200, "--out", tmp_path / "fit")
        snps = pq.read_table(tmp_path / "fit" / "snps.parquet").to_pylist()
        return sorted((-abs(row["twas_weight"]), row["position"]) for row in snps if row["twas_weight"])

    strongest = model()[0][1]
    bim = [line.split() for line in (tmp_path / "g.bim").read_text().splitlines()]
    for row in (bim[-1], *(row for row in bim if int(row[3]) == strongest)):
        row[1] = name
    (tmp_path / "g.bim").write_text("".join(" ".join(row) + "\n" for row in bim))
    assert strongest not in [position for _, position in model()] != []


@pytest.mark.parametrize("client", [("fusion", *matching(SAMPLE / "genotypes")), ("plink",)])
def test_an_export_of_no_gene_is_refused_unless_allowed(fitted, tmp_path, client):
    arguments = ["export", fitted.folder, "--format", *client, "--min-r2", 1, "--out", tmp_path]
    assert "None of the" in refusal(*arguments)
    assert "None of the" in succeed(*arguments, "--allow-empty").stderr
    assert len((tmp_path / "models.tsv").read_text().splitlines()) == 1


def test_pruned_windows_get_weights_but_no_probabilities(tmp_path):
    files = [*as_arguments(strong_cohort(["gene"]).write(tmp_path)), "--window", 200, "--prune", 0.9]
    assert "no pip" in succeed("finemap", *files, "--out", tmp_path / "fit").stderr
    one = ["--gene", "gene", "--plot", tmp_path / "locus.png", "--out", tmp_path / "snps.parquet"]
    assert "no pip" in succeed("effects", *files, *one).stderr
    for path in (tmp_path / "fit" / "snps.parquet", tmp_path / "snps.parquet"):
        snps = pq.read_table(path)
        assert snps["pip"].null_count == snps["credible_set"].null_count == len(snps) > 0
    succeed("export", tmp_path / "fit", "--format", "plink", "--out", tmp_path / "scores")


def test_missing_calls_are_filled_alike_in_a_scan_and_on_arrays(tmp_path):
    cohort = strong_cohort(["gene"])
    dosages = np.where(np.random.default_rng(0).random(cohort.dosages.shape) < 0.03, np.nan, cohort.dosages)
    files = as_arguments(replace(cohort, dosages=dosages).write(tmp_path))
    succeed("finemap", *files, "--maf", 0, "--geno", 1, "--out", tmp_path / "fit")
    positions = [position for chrom, position in cohort.variants if chrom == cohort.genes[0][1]]
    span, y, dosages = cohort.genes[0][2:4], cohort.expression[0], dosages[:, : len(positions)]
    found = finemap(dosages, y, cohort.covariates, positions=positions, gene_span=span, normalize="fitted")
    snps = pq.read_table(tmp_path / "fit" / "snps.parquet").to_pydict()
    assert snps["pip"] == pytest.approx(found.pip[np.searchsorted(positions, snps["position"])], abs=1e-4)


def write_vcf(path, samples, sites):
    """`sites` has each record's position, ID, ALT and two haplotypes."""
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]
    rows = [
        ["chr1", str(at), name, "A", alt, ".", ".", ".", "GT", *(f"{a}/{b}" for a, b in calls.astype(int))]
        for at, name, alt, calls in sites
    ]
    start = '##fileformat=VCFv4.2\n##contig=<ID=chr1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    path.write_text(start + "".join("\t".join(row) + "\n" for row in [header, *rows]))


def fitted_on_vcf(tmp_path, sites, trait):
    samples = [f"s{i:03}" for i in range(len(trait))]
    write_vcf(tmp_path / "g.vcf", samples, sites)
    rows = [["#chr", "start", "end", "gene_id", *samples], ["chr1", 99, 100, "gene", *trait]]
    (tmp_path / "t.bed").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    succeed(
        "finemap", "--vcf", tmp_path / "g.vcf", "--expression", tmp_path / "t.bed", "--out", tmp_path / "fit"
    )
    return tmp_path / "fit"


def test_the_alleles_of_a_site_with_one_id_get_a_model(tmp_path):
    rng = np.random.default_rng(0)
    drawn = rng.choice(3, (200, 2))
    sites = [(at, f"rs{at}", "C", rng.random((200, 2)) < 0.3) for at in range(1, 30)]
    sites += [(50, "rs50", base, drawn == number) for number, base in ((1, "C"), (2, "G"))]
    fit = fitted_on_vcf(tmp_path, sites, (drawn == 1).sum(1) - (drawn == 2).sum(1) + rng.normal(size=200))
    (model,) = exported(fit, "plink", tmp_path / "scores")
    assert float(model["twas_cv_r2"]) > 0.4
    lines = gzip.decompress((tmp_path / "scores/chr1.score.gz").read_bytes()).decode().splitlines()
    weights = {allele: float(weight) for name, allele, weight in map(str.split, lines) if name == "rs50"}
    assert weights["G"] < 0 < weights["C"]
    exported(fit, "predictdb", tmp_path / "db", "--vcf", tmp_path / "g.vcf")
    assert {("chr1:50:A:C",), ("chr1:50:A:G",)} <= set(query(tmp_path / "db", "SELECT rsid FROM weights"))


def test_the_logged_options_let_plink2_score_a_vcf_without_ids(tmp_path):
    rng = np.random.default_rng(0)
    sites = [(at, ".", "C", rng.random((200, 2)) < 0.3) for at in range(1, 30)]
    causal = sites[7][3].sum(axis=1)
    fit = fitted_on_vcf(tmp_path, sites, causal + 0.5 * rng.normal(size=200))
    log = succeed("export", fit, "--format", "plink", "--out", tmp_path / "out").stderr
    command = [program("plink2"), "--vcf", "g.vcf", "--score", "out/chr1.score.gz", "header-read"]
    command += [*re.search("chr1.score.gz: (.*)", log)[1].split(), "--threads", "1", "--memory", "640"]
    assert (
        "skipped"
        not in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    )
    assert np.corrcoef(np.loadtxt(tmp_path / "plink2.sscore", usecols=-1), causal)[0, 1] > 0.99
