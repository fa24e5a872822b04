"""coloc.bf_bf on `export --format susie`, against coloc.susie on susieR's fit of the same simulated traits.

Each trait has one causal SNP. That of the GWAS is the same, another in LD with it, or any other, by turns.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from clients import GWAS_N, hdherit, read_study, rows_of, run, standardized, write

FLANK = 100_000
KINDS = ("shared", "in LD", "shared", "anywhere")
IN_R = """
suppressMessages({library(susieR); library(coloc)})
signals <- read.delim("signals/signals.tsv")
best <- function(found) if (is.null(found$summary)) NA else max(found$summary$PP.H4.abf)
for (gene in readLines("genes")) {
    snps <- read.delim(paste0(gene, ".z"), header = FALSE)
    values <- matrix(readBin(paste0(gene, ".bin"), "double", 1e8), ncol = nrow(snps) + 1)
    X <- values[, -1]
    colnames(X) <- snps[, 1]
    gwas <- susie_rss(setNames(snps[, 2], snps[, 1]), cor(X), n = GWAS_N)
    if (is.null(gwas$sets$cs)) next
    theirs <- best(coloc.susie(susie(X, values[, 1]), gwas))
    ours <- NA
    if (gene %in% signals$gene_id) {
        rows <- read.delim(file.path("signals", signals$file[match(gene, signals$gene_id)]))
        factors <- t(as.matrix(rows[startsWith(names(rows), "lbf_")]))
        colnames(factors) <- rows$snp
        trait <- gwas$lbf_variable[gwas$sets$cs_index, , drop = FALSE]
        ours <- best(coloc.bf_bf(cbind(factors, null = 0), cbind(trait, null = 0)))
    }
    cat(gene, ours, theirs, "\\n", file = "pp4", append = TRUE)
}
""".replace("GWAS_N", str(GWAS_N))


def simulate(work, bim, counts, samples, n_traits, seed):
    rng, positions, n = np.random.default_rng(seed), np.array([int(row[3]) for row in bim]), len(samples)
    traits = [["#chr", "start", "end", "gene_id", *samples]]
    for number, centre in enumerate(np.sort(rng.choice(positions, n_traits, replace=False))):
        rows = np.flatnonzero(np.abs(positions - centre) <= FLANK)
        snps, r2 = standardized(counts[rows]), rng.choice([0.1, 0.2, 0.35])
        causal = rng.integers(len(rows))
        y = np.sqrt(r2) * snps[causal] + np.sqrt(1 - r2) * rng.normal(size=n)
        linked = np.abs(np.abs(snps @ snps[causal]) / (n - 1) - rng.uniform(0.5, 0.95)).argmin()
        other = {"shared": causal, "in LD": linked, "anywhere": rng.integers(len(rows))}[KINDS[number % 4]]
        z = snps @ (rng.normal(size=n) + rng.uniform(6, 12) / np.sqrt(n) * snps[other]) / np.sqrt(n - 1)
        traits.append([22, centre - 1, centre, f"gene{number}", *y])
        write(work / f"gene{number}.z", zip((bim[row][1] for row in rows), z, strict=True))
        np.vstack([y, snps]).tofile(work / f"gene{number}.bin")
    write(work / "traits.bed", traits)
    write(work / "genes", [row[3:4] for row in traits[1:]])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bfile", type=Path, help="GEUVADIS chromosome 22")
    parser.add_argument("--rscript", default="Rscript", help="with susieR and coloc")
    parser.add_argument("--traits", type=int, default=120)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with TemporaryDirectory() as temporary:
        work = Path(temporary)
        simulate(work, *read_study(given.bfile), given.traits, given.seed)
        files = ["--bfile", given.bfile, "--expression", work / "traits.bed", "--window", FLANK]
        hdherit(
            "finemap", *files, "--normalize", "none", "--cv-max-p", 0, "--threads", 1, "--out", work / "fit"
        )
        hdherit("export", work / "fit", "--format", "susie", "--out", work / "signals")
        (work / "compare.R").write_text(IN_R)
        run(given.rscript, "compare.R", cwd=work)
        rows = [line.replace("NA", "nan").split() for line in (work / "pp4").read_text().splitlines()]
        print(f"{len(rows)} traits, and {len(rows_of(work / 'signals/signals.tsv'))} signals exported")
    kinds = np.array([KINDS[int(row[0].removeprefix("gene")) % 4] for row in rows])
    ours, theirs = np.array([row[1:] for row in rows], dtype=float).T
    print(f"No credible set: {np.isnan(ours).sum()} here, {np.isnan(theirs).sum()} in susieR; PP4 is then 0")
    ours, theirs = np.nan_to_num(ours), np.nan_to_num(theirs)
    for kind in dict.fromkeys(KINDS):
        own = kinds == kind
        close = np.sum(np.abs(ours - theirs)[own] <= 0.05)
        high = f"PP4 above 0.8 in {np.sum(ours[own] > 0.8)} here and {np.sum(theirs[own] > 0.8)} there"
        print(f"{kind}: within 0.05 in {close} of {own.sum()}; {high}")


if __name__ == "__main__":
    main()
