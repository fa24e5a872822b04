"""The exported files in FUSION and S-PrediXcan themselves, on a mock GWAS.

Each result is compared with the same computed here from the whole window.
"""

import argparse
import csv
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pgenlib
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.special import logsumexp

GWAS_N = 100_000
OTHER_STRAND = str.maketrans("ACGT", "TGCA")


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    if done.returncode:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}\n{done.stdout}\n{done.stderr}")
    return done.stdout + done.stderr


def hdherit(*arguments):
    return run(sys.executable, "-m", "hdherit", *arguments)


def rows_of(path, delimiter="\t"):
    with path.open() as file:
        rows = csv.DictReader(file, delimiter=delimiter)
        return [{name: cell.strip() for name, cell in row.items()} for row in rows]


def write(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def read_study(prefix):
    """The rows of the .bim, the counts (SNPs × samples) and the samples."""
    bim = [line.split() for line in Path(f"{prefix}.bim").read_text().splitlines()]
    samples = [line.split()[1] for line in Path(f"{prefix}.fam").read_text().splitlines()]
    counts = np.empty((len(bim), len(samples)), np.int8)
    pgenlib.PgenReader(f"{prefix}.bed".encode(), len(samples)).read_range(0, len(bim), counts)
    return bim, counts, samples


@dataclass
class Reference:
    """Every few SNPs of the study under new IDs; half have their alleles swapped, and some their strand."""

    prefix: Path
    bim: list
    counts: np.ndarray  # SNPs × samples, of the allele in column 5
    study_rows: np.ndarray
    signs: np.ndarray  # against the study's counted allele
    z: np.ndarray  # of the GWAS

    @classmethod
    def write(cls, prefix, chrom, bim, counts, z, every):
        rng, rows = np.random.default_rng(1), np.arange(0, len(bim), every)
        signs, own = rng.choice([1, -1], len(rows)), []
        for row, sign in zip(rows, signs, strict=True):
            alleles = bim[row][4:][::sign]
            if len("".join(alleles)) == 2 and not ambiguous(alleles) and rng.random() < 0.1:
                alleles = [allele.translate(OTHER_STRAND) for allele in alleles]
            own.append([chrom, f"rs{row}", 0, bim[row][3], *alleles])
        counts, z = 1 + signs[:, None] * (counts[rows] - 1), signs * z[rows]
        codes = np.pad(np.array([3, 2, 0])[counts], ((0, 0), (0, -counts.shape[1] % 4)))
        packed = (codes.reshape(len(codes), -1, 4) @ [1, 4, 16, 64]).astype(np.uint8)
        Path(f"{prefix}{chrom}.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
        write(Path(f"{prefix}{chrom}.bim"), own)
        write(Path(f"{prefix}{chrom}.fam"), [[i, i, 0, 0, 0, -9] for i in range(counts.shape[1])])
        gwas = [[row[1], row[0], *row[3:], value] for row, value in zip(own, z, strict=True)]
        write(Path(f"{prefix}gwas"), [["SNP", "CHR", "POS", "A1", "A2", "Z"], *gwas])
        return cls(prefix, own, counts, rows, signs, z)


def ambiguous(alleles):
    return alleles[0].translate(OTHER_STRAND) == alleles[1]


def standardized(counts):
    return (counts - counts.mean(axis=1, keepdims=True)) / counts.std(axis=1, ddof=1, keepdims=True)


def mock_gwas(bim, counts, fit):
    """A causal SNP about every 2 Mb: by turns a gene's likeliest, and another near it in partial LD."""
    rng, snps = np.random.default_rng(0), standardized(counts)
    number, n = {row[1]: i for i, row in enumerate(bim)}, counts.shape[1]
    likely = pq.read_table(fit / "snps.parquet").filter(pc.field("pip") > 0.2).sort_by("position").to_pylist()
    trait, last, turn = rng.normal(size=n), 0, 0
    for row in likely:
        if row["position"] > last + 2e6:
            causal, last, turn = number[row["snp"]], row["position"], turn + 1
            if turn % 2:
                near = np.arange(max(causal - 300, 0), min(causal + 300, len(bim)))
                causal = near[np.abs(np.abs(snps[near] @ snps[causal]) / n - 0.6).argmin()]
            trait += 8 / np.sqrt(n) * snps[causal]
    return snps @ trait / np.sqrt(n - 1)


def coloc_pp4(z_eqtl, n, z_gwas):
    """coloc.abf's, with its default priors."""
    logs = []
    for z, size in ((z_eqtl, n), (z_gwas, GWAS_N)):
        shrinkage = 0.15**2 / (0.15**2 + 1 / size)
        logs.append((np.log1p(-shrinkage) + shrinkage * z**2) / 2)
    first, second, both = logsumexp(logs[0]), logsumexp(logs[1]), logsumexp(logs[0] + logs[1])
    apart = first + second + np.log1p(-min(np.exp(both - first - second), 1 - 1e-16))
    terms = np.array([0, first, second, apart, both]) + np.log([1, 1e-4, 1e-4, 1e-8, 1e-5])
    return np.exp(terms[4] - logsumexp(terms))


def scores(folder, reference):
    """Each gene's weights for the reference's standardized genotypes, from the files for plink2."""
    lines = run("gzip", "-dc", *folder.glob("*.score.gz")).splitlines()
    genes, place = lines[0].split()[2:], {row[1]: i for i, row in enumerate(reference.bim)}
    weights = np.zeros((len(reference.bim), len(genes)))
    for name, allele, *values in map(str.split, lines[1:]):
        weights[place[name]] = np.array(values, float) * (
            1 if reference.bim[place[name]][4] == allele else -1
        )
    return dict(zip(genes, weights.T * reference.counts.std(axis=1, ddof=1), strict=True))


def twas_z(weights, snps, z):
    return weights @ z / (weights @ snps).std(axis=-1, ddof=1)


def try_fusion(given, work, reference, weights, tests, label, *options):
    chrom, out = reference.bim[0][0], work / f"{label}.tsv"
    shared = ["--sumstats", f"{reference.prefix}gwas", "--ref_ld_chr", reference.prefix, "--chr", chrom]
    files = ["--weights", work / label / "weights.pos", "--weights_dir", work / label, "--out", out]
    coloc = ["--coloc_P", 1, "--GWASN", GWAS_N]
    log = run(given.rscript, "FUSION.assoc_test.R", *shared, *files, *coloc, *options, cwd=given.fusion)
    snps, rng, found = standardized(reference.counts), np.random.default_rng(0), rows_of(out)
    place = {
        row: i
        for i, (row, site) in enumerate(zip(reference.study_rows, reference.bim, strict=True))
        if len("".join(site[4:])) == 2 and not ambiguous(site[4:])
    }
    gaps = {
        name: [] for name in ("TWAS.Z", "BEST.GWAS.Z", "EQTL.Z", "COLOC.PP4", "PERM.PV", "weights dropped")
    }
    for row in found:
        own = [(place[at], t) for at, t in tests[row["ID"]] if at in place]
        rows, t = np.array([at for at, _ in own]), np.array([t for _, t in own])
        t, z, model = t * reference.signs[rows], reference.z[rows], weights[row["ID"]][rows]
        expected = {"TWAS.Z": twas_z(model, snps[rows], z), "COLOC.PP4": coloc_pp4(t, tests["n"], z)}
        expected |= {"BEST.GWAS.Z": np.abs(z).max(), "EQTL.Z": np.abs(t).max()}
        for name, value in expected.items():
            if row[name] != "NA":
                gaps[name].append(abs(abs(float(row[name])) - abs(value)))
        assert float(row["TWAS.Z"]) * expected["TWAS.Z"] >= 0
        gaps["weights dropped"].append(np.count_nonzero(weights[row["ID"]]) - int(row["NWGT"]))
        if draws := int(float(row.get("PERM.N", 0))):
            shuffled = twas_z(rng.permuted(np.tile(model, (2000, 1)), axis=1), snps[rows], z)
            p = (1 + np.sum(shuffled**2 > expected["TWAS.Z"] ** 2)) / 2002
            gaps["PERM.PV"].append(
                abs(float(row["PERM.PV"]) - p) / np.sqrt(p * (1 - p) * (1 / draws + 1 / 2000))
            )
    print(
        f"FUSION, {label}: {len(found)} genes, {log.count('WARNING')} warnings. Largest gaps (PERM in SEs):"
    )
    print(
        "   ", "; ".join(f"{name} {max(own, default=np.nan):.3g} in {len(own)}" for name, own in gaps.items())
    )
    print("    PP4 above 0.8 in", sum(float(row["COLOC.PP4"].replace("NA", "0")) > 0.8 for row in found))
    return shared, out


def post_process(given, shared, results, *variants):
    for options in variants:
        command = [*shared, "--input", results, "--out", f"{results}.post", "--minp_input", 0.001, *options]
        run(given.rscript, "FUSION.post_process.R", *command, cwd=given.fusion)
        print(f"    FUSION.post_process.R {' '.join(options)} finished")


def try_predixcan(given, work, reference, weights):
    folder, snps = work / "predictdb", standardized(reference.counts)
    header, *rows = map(str.split, Path(f"{reference.prefix}gwas").read_text().splitlines())
    write(work / "by_place", [header, *([f"{r[1]}_{r[2]}_{r[4]}_{r[3]}", *r[1:]] for r in rows)])
    columns = ["--snp_column", "SNP", "--effect_allele_column", "A1", "--non_effect_allele_column", "A2"]
    by_id = ["--gwas_file", f"{reference.prefix}gwas", "--covariance", folder / "covariances.txt.gz"]
    by_place = ["--gwas_file", work / "by_place", "--covariance", folder / "weights.txt.gz"]
    by_place += ["--model_db_snp_key", "varID", "--keep_non_rsid"]
    for label, options in {
        "plain": [*by_id, "--additional_output"],
        "--stream_covariance": [*by_id, "--stream_covariance"],
        "by varID": by_place,
        "by varID, streamed": [*by_place, "--stream_covariance"],
    }.items():
        options += [
            *columns,
            "--zscore_column",
            "Z",
            "--throw",
            "--overwrite",
            "--output_file",
            work / "x.csv",
        ]
        run(
            given.python,
            given.metaxcan / "software/SPrediXcan.py",
            "--model_db_path",
            folder / "weights.db",
            *options,
        )
        found = rows_of(work / "x.csv", ",")
        gap = max(abs(float(r["zscore"]) - twas_z(weights[r["gene"]], snps, reference.z)) for r in found)
        dropped = sum(int(r["n_snps_in_model"]) - int(r["n_snps_used"]) for r in found)
        print(f"S-PrediXcan, {label}: {len(found)} of {len(weights)} genes; z to {gap:.1g}; {dropped} lost")


def variance_kept(work, study, bim, counts, reference):
    """With proxies chosen in half of the people, and scored in the other half."""
    people = [line.split()[:2] for line in Path(f"{study}.fam").read_text().splitlines()]
    write(work / "half", people[::2])
    whole = Reference(work, bim, counts, None, None, None)
    hdherit("export", work / "fit", "--format", "plink", "--out", work / "unmatched")
    before = scores(work / "unmatched", whole)
    for label, options in (("all", []), ("half", ["--keep", work / "half"])):
        match = ["--bfile", study, "--match", f"{reference.prefix}22.bim", "--min-kept", 0, *options]
        hdherit("export", work / "fit", "--format", "plink", *match, "--out", work / "kept")
        reported = [float(row["variance_kept"]) for row in rows_of(work / "kept/models.tsv")]
        print(
            f"Kept, LD from {label}: reported median {np.median(reported):.3f}, mean {np.mean(reported):.3f}"
        )
    ours, theirs = standardized(counts)[:, 1::2], standardized(reference.counts)[:, 1::2]
    after = scores(work / "kept", reference)
    seen = [np.corrcoef(before[gene] @ ours, own @ theirs)[0, 1] ** 2 for gene, own in after.items()]
    print(
        f"    in the other half: median {np.median(seen):.3f}, mean {np.mean(seen):.3f}, {len(seen)} models"
    )


def marginal_tests(path, bim):
    number, tests = {row[1]: i for i, row in enumerate(bim)}, {}
    table = pq.read_table(path).to_pydict()
    for gene, snp, slope, error in zip(
        *map(table.get, ("phenotype_id", "variant_id", "slope", "slope_se")), strict=True
    ):
        tests.setdefault(gene, []).append((number[snp], slope / error))
    return tests | {"n": table["n"][0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of GEUVADIS chromosome 22")
    parser.add_argument("--fusion", type=Path, required=True, help="a checkout of gusevlab/fusion_twas")
    parser.add_argument("--metaxcan", type=Path, required=True, help="a checkout of hakyimlab/MetaXcan")
    parser.add_argument("--rscript", default="Rscript", help="with coloc, optparse and here")
    parser.add_argument("--python", default="python", help="with numpy 1.26 and pandas, for S-PrediXcan")
    parser.add_argument("--every", type=int, default=4, help="take one gene in so many")
    given = parser.parse_args()
    study = given.data.resolve() / "genotypes"
    bim, counts, _ = read_study(study)
    header, *genes = map(str.split, run("gzip", "-dc", given.data / "expression.bed.gz").splitlines())
    with TemporaryDirectory() as temporary:
        work, genes = Path(temporary), genes[1 :: given.every]

        def fit(name, genotypes, rows):
            write(work / "expression.bed", [header, *rows])
            files = [
                "--expression",
                work / "expression.bed",
                "--covariates",
                given.data / "covariates.txt.gz",
            ]
            options = ["--associations", work / "tests.parquet", "--equalize-sexes", "no", "--threads", 1]
            hdherit("finemap", "--bfile", genotypes, *files, *options, "--out", work / name)
            return marginal_tests(work / "tests.parquet", bim)

        def export(name, genotypes, reference, label, *options):
            match = [
                "--bfile",
                genotypes,
                "--match",
                f"{reference.prefix}{reference.bim[0][0]}.bim",
                *options,
            ]
            for client, out in (("plink", "plink"), ("predictdb", "predictdb"), ("fusion", label)):
                every_z = ["--window-statistics"] if client == "fusion" else []
                hdherit("export", work / name, "--format", client, *match, *every_z, "--out", work / out)
            return scores(work / "plink", reference)

        tests = fit("fit", study, genes)
        z = mock_gwas(bim, counts, work / "fit")
        thin = Reference.write(work / "thin.", 22, bim, counts, z, every=7)
        variance_kept(work, study, bim, counts, thin)
        weights = export("fit", study, thin, "one_in_7")
        try_predixcan(given, work, thin, weights)
        options = ["--perm", 500, "--perm_minp", 0.001, "--caviar"]
        found = try_fusion(given, work, thin, weights, tests, "one_in_7", *options)
        plots = ["--plot", "--plot_individual", "--plot_legend", "all", "--save_loci", "--report"]
        post_process(
            given,
            *found,
            [],
            [*plots, "--plot_eqtl"],
            ["--plot", "--plot_scatter"],
            ["--ldsc"],
            ["--omnibus"],
        )

        # On its own, since FUSION.post_process.R cannot read the empty cells that this option leaves.
        try_fusion(given, work, thin, weights, tests, "one_in_7", "--coloc_susie_P", 1e-9)
        signals = rows_of(work / "one_in_7.tsv.coloc.susie.summary")
        print(f"    --coloc_susie_P tested {len(signals)} pairs of signals")

        write(work / "some", [[gene] for gene in list(weights)[::5]])
        dense = Reference.write(work / "dense.", 22, bim, counts, z, every=1)
        try_fusion(
            given, work, dense, export("fit", study, dense, "dense", "--genes", work / "some"), tests, "dense"
        )

        for ending in ("bed", "fam"):
            (work / f"x.{ending}").write_bytes(Path(f"{study}.{ending}").read_bytes())
        write(work / "x.bim", [["X", *row[1:]] for row in bim])
        tests = fit("on_x", work / "x", [["chrX", *row[1:]] for row in genes if row[3] in list(weights)[::3]])
        thin = Reference.write(work / "thin.", 23, bim, counts, z, every=7)
        found = try_fusion(given, work, thin, export("on_x", work / "x", thin, "X"), tests, "X", *options[:4])
        post_process(given, *found, [])


if __name__ == "__main__":
    main()
