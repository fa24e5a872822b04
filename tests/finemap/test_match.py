"""`export --match`, and the files for colocalization."""

import csv
import gzip
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.special import softmax

import hdherit
from hdherit.analyses.export.fusion import _objects
from hdherit.analyses.export.matching import replace_lost
from hdherit.analyses.export.models import Filters, read_fit, read_models
from tests.core.cohorts import Cohort
from tests.finemap.test_export import exported, in_plink, matching, query, strong_cohort
from tests.support import ROOT, SAMPLE, as_arguments, program, refusal, succeed

OTHER_STRAND = str.maketrans("ACGT", "TGCA")
STUDY = SAMPLE / "genotypes"
# Prints what FUSION's colocalization reads: the sample size, and each SNP's z.
WINDOWS_IN_R = """
genes <- read.table("weights.pos", header = TRUE, as.is = TRUE)
for (row in seq_len(nrow(genes))) {
    load(genes$WGT[row])
    z <- if ("top1" %in% colnames(wgt.matrix)) wgt.matrix[, "top1"] else NA
    cat(paste(genes$ID[row], genes$CHR[row], genes$N[row], N.tot, snps[, 2], snps[, 5], z), sep = "\\n")
}
"""


def windows_in_r(folder):
    (script := folder.with_suffix(".R")).write_text(WINDOWS_IN_R)
    done = subprocess.run(
        [program("Rscript"), script], cwd=folder, capture_output=True, text=True, check=True
    )
    return [line.split() for line in done.stdout.splitlines()]


def write(path, rows, separator="\t"):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    return path


def table(path):
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def shows_strand(row):
    return len(row[4] + row[5]) == 2 and row[4].translate(OTHER_STRAND) != row[5]


@pytest.fixture(scope="module")
def thin(swapped, tmp_path_factory):
    """The .bim of a cohort with other IDs, in which a third of the SNPs are listed from the other strand."""
    prefix = tmp_path_factory.mktemp("thin") / "cohort"
    bim = [
        ["chr22", f"rs{i}", 0, row[3], *(a.translate(OTHER_STRAND) if i % 3 == 0 else a for a in row[4:])]
        for i, row in enumerate(swapped.bim)
    ]
    write(prefix.with_suffix(".bim"), bim)
    for ending in (".bed", ".fam"):
        shutil.copy(swapped.prefix.with_suffix(ending), prefix.with_suffix(ending))
    write(prefix.with_name("thin.bim"), bim[::4])
    return prefix, bim[::4]


@pytest.fixture(scope="module")
def expected(fitted, thin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("matched")
    exported(fitted.folder, "plink", folder, *matching(thin[0].with_name("thin")))
    return folder


def test_the_matched_models_predict_in_the_target_as_well_as_is_reported(fitted, sample, thin, tmp_path):
    expected = tmp_path / "strict"
    models = exported(
        fitted.folder, "plink", expected, *matching(thin[0].with_name("thin")), "--min-kept", 0.85
    )
    left_out = table(expected / "left_out.tsv")
    assert {row["ID"] for row in table(expected / "chr22.score.gz")} <= {row[1] for row in thin[1]}
    found, kept = in_plink(expected / "chr22.score.gz", thin[0], len(models), tmp_path), []
    for model in models:
        own = [row for row in fitted.snps if row["gene_id"] == model["gene_id"]]
        before = sum(row["twas_weight"] * sample.dosages[:, sample.column[row["snp"]]] for row in own)
        after = found[model["model_id"]]
        kept.append(np.corrcoef(before, after)[0, 1] ** 2)
        assert kept[-1] == pytest.approx(float(model["variance_kept"]), abs=0.05)
        assert np.polyfit(after, before, 1)[0] == pytest.approx(1, abs=0.03)
    assert np.median(kept) > 0.9
    assert (
        max(float(row["variance_kept"]) for row in left_out)
        < 0.85
        <= min(float(row["variance_kept"]) for row in models)
    )
    assert min(kept) >= 0.8
    assert len(models) + len(left_out) == len(exported(fitted.folder, "plink", tmp_path / "all"))


def test_unrelated_snps_keep_nothing_however_many_there_are():
    rng = np.random.default_rng(0)
    snps, staying, lost = rng.normal(size=(3000, 60)), rng.normal(size=60), 3 * rng.normal(size=60)
    assert replace_lost(snps, staying, lost)[1] < np.corrcoef(staying, staying + lost)[0, 1] ** 2 + 0.03


LAYOUTS = {
    "pvar": lambda bim: (
        [["##source=x"], ["#CHROM", "POS", "ID", "REF", "ALT"]]
        + [[22, row[3], row[1], row[5], row[4]] for row in bim]
    ),
    "csv": lambda bim: (
        [["My GWAS"], ["rsid", "Chromosome", "base_pair_location", "effect_allele", "other_allele"]]
        + [[row[1], "22.0", f"{row[3]}.0", row[4].lower(), row[5].lower()] for row in bim[::-1] * 2]
        + [["rs0x", "NA", "NA", "A", "C"]]
    ),
    "txt": lambda bim: (
        [['"SNP"', '"CHR"', '"BP"', '"A1"', '"A2"']]
        + [[f'"{number}"', f'"{row[1]}"', 22, *row[3:]] for number, row in enumerate(bim)]
    ),
}


@pytest.mark.parametrize(("layout", "separator"), [("pvar", "\t"), ("csv", ","), ("txt", " ")])
def test_every_kind_of_target_gives_the_same_models(fitted, thin, expected, tmp_path, layout, separator):
    write(tmp_path / f"target.22.{layout}", LAYOUTS[layout](thin[1]), separator)
    target = tmp_path / f"target.{{chrom}}.{layout}"
    found = exported(fitted.folder, "plink", tmp_path / "out", "--bfile", STUDY, "--match", target)
    assert found == table(expected / "models.tsv")


def test_a_second_file_without_positions_narrows_the_first(fitted, thin, expected, tmp_path):
    gwas = write(tmp_path / "gwas", [["SNP", "A1", "A2", "Z"], *([row[1], *row[4:], 0] for row in thin[1])])
    assert exported(fitted.folder, "plink", tmp_path / "out", *matching(thin[0]), "--match", gwas) == table(
        expected / "models.tsv"
    )


def test_an_id_that_names_two_variants_of_the_target_gets_no_weight(fitted, thin, expected, tmp_path):
    used = table(expected / "chr22.score.gz")[0]["ID"]
    write(tmp_path / "t.bim", [["chr22", used, 0, 1, "A", "C"], *thin[1]])
    exported(fitted.folder, "plink", tmp_path / "out", *matching(tmp_path / "t"))
    assert used not in {row["ID"] for row in table(tmp_path / "out/chr22.score.gz")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: [*row[:3], int(row[3]) + 4321, *row[4:]], "is on another genome build"),
        (lambda row: [row[0], f"x{row[1]}", 0, int(row[3]) + 4321, *row[4:]], "another genome build"),
        (lambda row: [row[0], f"x{row[1]}", 0, int(row[3]) + 10**8, *row[4:]], "another genome build"),
        (lambda row: ["21", *row[1:]], "no variant on the genes' chromosomes"),
        (lambda row: [row[0], ".", *row[2:]], "an ID of its own"),
        (lambda row: row[:2], "not a list of variants"),
    ],
)
def test_a_target_that_does_not_fit_is_refused(fitted, sample, tmp_path, change, message):
    write(tmp_path / "t.bim", map(change, sample.bim))
    options = [*matching(tmp_path / "t"), "--out", tmp_path / "out"]
    assert message in refusal("export", fitted.folder, "--format", "fusion", *options)


def test_fusion_gets_the_z_of_every_snp_that_its_reference_has(fitted, sample, swapped, thin, tmp_path):
    options = *matching(thin[0].with_name("thin")), "--window-statistics"
    # Fitted ranks would give fine-mapping other values than the associations.
    (tmp_path / "genes.txt").write_text("\n".join(list(fitted.genes)[::3]))
    arguments = *fitted.arguments, "--normalize", "rank", "--genes", tmp_path / "genes.txt"
    succeed("finemap", *arguments, "--out", tmp_path / "fit")
    models = exported(tmp_path / "fit", "fusion", tmp_path / "out", *options)
    succeed("run", *arguments, "--associations", tmp_path / "a.parquet", "--out", tmp_path / "h2.tsv")
    listed, genes, wanted = {row[1]: row for row in thin[1]}, {model["gene_id"] for model in models}, {}
    for row in pq.read_table(tmp_path / "a.parquet").to_pylist():
        column = sample.column[row["variant_id"]]
        if row["phenotype_id"] in genes and (site := listed.get(f"rs{column}")) and shows_strand(site):
            sign = 1 if swapped.bim[column][4] == row["effect_allele"] else -1
            wanted[row["phenotype_id"], site[1], site[4]] = sign * row["slope"] / row["slope_se"]
    rows = windows_in_r(tmp_path / "out")
    assert {(gene, snp, allele): float(z) for gene, *_, snp, allele, z in rows} == pytest.approx(
        wanted, abs=1e-5
    )
    assert {tuple(row[1:4]) for row in rows} == {("22", "358", "358")}


def test_fusion_gets_x_as_23_and_no_z_from_a_pruned_window(tmp_path):
    cohort = strong_cohort(["gene"])
    files = cohort.write(tmp_path)
    bim = [line.split() for line in (tmp_path / "g.bim").read_text().splitlines()]
    for name, chrom in (("g.bim", "X"), ("reference.bim", "23")):
        write(tmp_path / name, [[chrom if row[0] == "1" else row[0], *row[1:]] for row in bim])
    (tmp_path / "genes.tsv").write_text("gene_id\tchrom\tstart\tend\ngene\tX\t500\t510\n")
    options = ["--prune", 0.9, "--equalize-sexes", "no", "--window", 200, "--out", tmp_path / "fit"]
    succeed("finemap", *as_arguments(files), *options)
    target = matching(tmp_path / "reference", files["bfile"])
    exported(tmp_path / "fit", "fusion", tmp_path / "out", *target, "--window-statistics")
    assert {(*row[1:4], row[-1]) for row in windows_in_r(tmp_path / "out")} == {("23", "NA", "NA", "NA")}


def test_a_folder_of_format_2_has_whole_windows_but_nothing_to_colocalize(sample, tmp_path):
    old = ROOT / "tests" / "cli" / "format_2" / "finemap"
    models = exported(old, "fusion", tmp_path / "out", *matching(STUDY), "--window-statistics")
    rows, genes = windows_in_r(tmp_path / "out"), {gene["gene_id"]: gene for gene in table(old / "genes.tsv")}
    assert {(*row[2:4], row[-1]) for row in rows} == {("NA", "NA", "NA")}
    for gene in (genes[model["gene_id"]] for model in models):
        inside = [
            row for row in sample.bim if int(gene["window_start"]) <= int(row[3]) <= int(gene["window_end"])
        ]
        assert [row[4] for row in rows if row[0] == gene["gene_id"]] == [
            r[1] for r in filter(shows_strand, inside)
        ]
    assert "kept no Bayes factors" in refusal("export", old, "--format", "susie", "--out", tmp_path / "susie")


def test_each_signal_has_its_bayes_factor_at_every_snp(fitted, sample, thin, tmp_path):
    succeed("export", fitted.folder, "--format", "susie", "--out", tmp_path / "own")
    target = thin[0].with_name("thin.bim")
    succeed("export", fitted.folder, "--format", "susie", "--match", target, "--out", tmp_path / "matched")
    signals = table(tmp_path / "own/signals.tsv")
    assert len(signals) == sum(gene["n_credible_sets"] or 0 for gene in fitted.genes.values()) > 20
    for signal, matched in zip(signals, table(tmp_path / "matched/signals.tsv"), strict=True):
        rows, gene = table(tmp_path / "own" / signal["file"]), signal["gene_id"]
        assert len(rows) == fitted.genes[gene]["n_snps"]
        chances = softmax([float(row[signal["signal"]]) for row in rows])
        number = int(signal["signal"].removeprefix("lbf_"))
        members = {
            row["snp"] for row in fitted.snps if (row["gene_id"], row["credible_set"]) == (gene, number)
        }
        assert chances @ [row["snp"] in members for row in rows] > 0.8
        columns = np.array([sample.column[row["snp"]] for row in rows])
        names = [row["snp"] for row in table(tmp_path / "matched" / matched["file"])]
        assert {name for name in names if name.startswith("rs")} <= {f"rs{column}" for column in columns}
        assert {f"rs{c}" for c in columns if c % 4 == 0 and shows_strand(sample.bim[c])} <= set(names)
        assert len(set(names)) == len(rows)
        assert float(matched["share_matched"]) == pytest.approx(
            chances @ np.char.startswith(names, "rs"), abs=1e-4
        )


def test_the_python_result_has_a_bayes_factor_for_each_column():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (400, 600)).astype(float)
    X[:, 3], X[8:, 9] = 1, X[8:, 7]
    y = 0.6 * X[:, 7] + rng.normal(size=400)
    found = hdherit.finemap(X, y, folds=False)
    (logs,) = found.log_bayes_factors
    assert logs[3] == 0
    assert softmax(logs)[[7, 9]] == pytest.approx(found.pip[[7, 9]], abs=0.01)
    # Wakefield's formula, which has no polygenic term to take a little of the evidence.
    r2 = np.corrcoef(X[:, 7], y)[0, 1] ** 2
    ratios = np.array([0.04, 0.12, 0.4]) * 399 / (1 - r2)
    factors = np.exp(399 * r2 / (1 - r2) / 2 * ratios / (1 + ratios)) / np.sqrt(1 + ratios)
    assert logs[7] == pytest.approx(np.log(factors.mean()), rel=0.1)


def test_a_fit_of_summary_statistics_exports_without_an_accuracy(fitted, sample, thin, expected, tmp_path):
    succeed("run", *fitted.arguments, "--associations", tmp_path / "a.parquet", "--out", tmp_path / "h2.tsv")
    files = [
        "--bfile",
        STUDY,
        "--covariates",
        SAMPLE / "covariates.tsv",
        "--annotation",
        SAMPLE / "expression.bed.gz",
    ]
    options = ["--sumstats", tmp_path / "a.parquet", "--ld", "in-sample", "--window", "50kb", "--threads", 1]
    succeed("finemap", *files, *options, "--out", tmp_path / "fit")
    for client in ("predictdb", "fusion", "plink"):
        options = [*matching(thin[0].with_name("thin")), *["--window-statistics"] * (client == "fusion")]
        models = exported(tmp_path / "fit", client, tmp_path / client, *options)
    assert {model["twas_cv_r2"] for model in models} == {"NA"}
    assert {row[2] for row in windows_in_r(tmp_path / "fusion")} == {"358"}
    found = in_plink(tmp_path / "plink/chr22.score.gz", thin[0], len(models), tmp_path)
    on_samples = in_plink(expected / "chr22.score.gz", thin[0], len(table(expected / "models.tsv")), tmp_path)
    for gene, predicted in on_samples.items():
        assert np.corrcoef(found[gene], predicted)[0, 1] > 0.99


def weighted_in(fitted, target, out):
    exported(fitted.folder, "predictdb", out, "--bfile", STUDY, "--match", target)
    return query(out, "SELECT gene, rsid, weight FROM weights ORDER BY gene, rsid")


def test_rows_of_a_gwas_without_a_result_or_an_id_are_as_if_absent(fitted, sample, tmp_path):
    header, rows = ["SNP", "CHR", "POS", "A1", "A2", "odds_ratio", "BETA", "SE"], []
    gaps = [{6: "NA"}, {7: "nan"}, {6: "", 7: ""}, {0: "."}, {0: "NA"}]
    for i, site in enumerate(sample.bim):
        row = [f"rs{i}", 22, *site[3:], "NA", "-.1", "2e-2"]
        rows.append([gaps[i // 2 % 5].get(place, cell) if i % 2 else cell for place, cell in enumerate(row)])
    found = weighted_in(fitted, write(tmp_path / "gaps", [header, *rows]), tmp_path / "a")
    assert found == weighted_in(fitted, write(tmp_path / "whole", [header, *rows[::2]]), tmp_path / "b")
    done = succeed(
        "export", fitted.folder, "--format", "susie", "--match", tmp_path / "gaps", "--out", tmp_path / "a"
    )
    assert "replaced the predictdb export" in done.stderr
    for signal in table(tmp_path / "a/signals.tsv"):
        names = [row["snp"] for row in table(tmp_path / "a" / signal["file"])]
        assert all(name.count(":") == 3 or int(name.removeprefix("rs")) % 2 == 0 for name in names)


@pytest.mark.parametrize("form", ["22:{3}:{5}:{4}", "chr22_{3}_{4}_{5}_b37"])
def test_an_id_can_stand_for_the_place_and_the_alleles(fitted, thin, expected, tmp_path, form):
    names = {row[1]: form.format(*row) for row in thin[1]}
    rows = [["variant", "minor_allele", "beta"], *([name, "A", 1] for name in names.values()), ["x", "A", 1]]
    options = ["--bfile", STUDY, "--match", write(tmp_path / "gwas", rows)]
    assert exported(fitted.folder, "plink", tmp_path / "out", *options) == table(expected / "models.tsv")
    found, wanted = (table(folder / "chr22.score.gz") for folder in (tmp_path / "out", expected))
    for row, same in zip(found, wanted, strict=True):
        assert row.pop("ID") == names[same.pop("ID")]
        sign = 1 if row.pop("A1") == same.pop("A1") else -1
        assert [sign * float(cell) for cell in row.values()] == [float(cell) for cell in same.values()]


def test_a_gwas_without_any_id_gets_names_and_says_so(fitted, sample, tmp_path):
    gwas = write(tmp_path / "gwas", [["CHR", "POS", "A1", "A2"], *([22, *row[3:]] for row in sample.bim)])
    done = succeed("export", fitted.folder, "--format", "susie", "--match", gwas, "--out", tmp_path / "out")
    assert "variants are called chrom:pos" in done.stderr
    assert min(float(row["share_matched"]) for row in table(tmp_path / "out/signals.tsv")) > 0.99


def test_ld_is_not_taken_from_another_ancestry_in_the_same_files(tmp_path):
    rng, n_genes = np.random.default_rng(0), 12
    shared = rng.uniform(0.1, 0.9, 10 * n_genes)
    frequencies = np.repeat(rng.beta(6 * shared, 6 * (1 - shared), (2, len(shared))), [200, 600], axis=0)
    dosages = rng.binomial(2, frequencies).astype(float)
    names = [f"s{i:03}" for i in range(800)]
    cohort = Cohort(
        dosages,
        [("1", (i // 10 + 1) * 10**6 + i) for i in range(len(shared))],
        [(f"g{i}", "1", (i + 1) * 10**6, (i + 1) * 10**6 + 200, "+") for i in range(n_genes)],
        dosages[:, 3::10].T + dosages[:, 6::10].T + 0.5 * rng.normal(size=(n_genes, 800)),
        np.empty((800, 0)),
        names,
    )
    files = cohort.write(tmp_path)
    options = [
        *as_arguments(files),
        "--window",
        1000,
        "--kinship",
        "none",
        "--genotype-pcs",
        0,
        "--threads",
        1,
    ]
    for name, kept in (("one", names[:200]), ("both", names[::4])):
        keep = write(tmp_path / f"{name}.txt", zip(kept, kept, strict=True))
        succeed("finemap", *options, "--keep", keep, "--out", tmp_path / name)
    rest = ["--format", "predictdb", "--out", tmp_path / "out", "--bfile"]
    message = refusal("export", tmp_path / "one", *rest, files["bfile"])
    assert "not of the same population" in message
    assert f"--keep {tmp_path / 'one.txt'}" in message
    succeed("export", tmp_path / "one", *rest, files["bfile"], "--keep", tmp_path / "one.txt")
    assert "population" not in succeed("export", tmp_path / "both", *rest, files["bfile"]).stderr
    other = replace(cohort, dosages=dosages[200:], expression=cohort.expression[:, 200:], samples=names[200:])
    panel = other.write(tmp_path / "other")["bfile"]
    assert "not of the same population" in succeed("export", tmp_path / "one", *rest, panel).stderr


def test_fusion_gets_the_realized_heritability_where_a_reference_gives_no_other(fitted):
    fit = read_fit(fitted.folder)
    model = read_models(fit, fit.genes, Filters())[0]
    model = replace(model, gene={**model.gene, "r2_mle": None, "se_re": None})
    assert _objects(model, model.variants, None)["hsq"].values[0] == model.gene["r2_realized"]
