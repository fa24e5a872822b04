"""`run` and `finemap` at biobank scale, beside the floor and beside PLINK and susieR: docs/biobank.md.

    python benchmarks/biobank.py COHORT [--only speed peers growth wide] [--rscript PATH]

COHORT is the folder that coalescent.py writes. The peers need plink2, plink1.9, and R with susieR.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import HDHERIT, Cost, measure, verdict
from scipy.linalg import blas, lapack
from threadpoolctl import threadpool_limits

from hdherit.model.householder import DSYTRD_BLOCK

MIDDLE, FLANK, WIDE_FLANK = 2_500_000, 1_000_000, 2_360_000
SUSIE = """
given <- commandArgs(TRUE)
tests <- read.delim(given[1], check.names = FALSE)
p <- nrow(tests)
ld <- matrix(readBin(given[2], "double", p * p, size = 4), p)
z <- tests$T_STAT * ifelse(tests$A1 == tests$ALT, 1, -1)
fit <- susieR::susie_rss(z, ld, n = tests$OBS_CT[1], L = 10)
cat(length(fit$sets$cs), "sets by susieR\\n", file = stderr())
"""


def floor_seconds(n_samples: int, n_snps: int) -> float:
    """One dsyrk over all samples, scaled up from a tenth of them, and one dsytrd."""
    values = np.random.default_rng(0).normal(size=(n_snps, n_samples // 10))
    with threadpool_limits(1):
        started = time.process_time()
        gram = blas.dsyrk(1.0, values.T, trans=True, lower=True)
        middle = time.process_time()
        lapack.dsytrd(gram, lower=True, lwork=n_snps * DSYTRD_BLOCK, overwrite_a=True)
        products, form = 10 * (middle - started), time.process_time() - middle
    print(f"Floor for {n_snps:,} SNPs: {products:.1f} s for dsyrk and {form:.1f} s for dsytrd")
    return products + form


def hdherit(command: str, cohort: Path, work: Path, *options: object, genotypes: str = "calls") -> Cost:
    out = Path(tempfile.mkdtemp(dir=work)) / ("h2.tsv" if command == "run" else "mapped")
    inputs = ["--bfile" if genotypes == "calls" else "--pfile", cohort / genotypes]
    inputs += ["--expression", cohort / "protein.bed", "--covariates", cohort / "covariates.tsv"]
    cost = measure(*HDHERIT, command, *inputs, *options, "--threads", 1, "--quiet", "--out", out)
    print(
        f"{command} on {genotypes}", *options, f": {cost.cpu:.1f} CPU s, {cost.megabytes:.0f} MB", flush=True
    )
    return cost


def one_fit_by_peers(cohort: Path, work: Path, rscript: str) -> float:
    """CPU seconds for the tests, the LD and susie_rss, on the samples with a value."""
    header, values = (line.split("\t")[4:] for line in (cohort / "protein.bed").read_text().splitlines())
    kept = [row for row, value in enumerate(values) if value.lower() not in ("nan", "")]
    covariates = [line.split("\t") for line in (cohort / "covariates.tsv").read_text().splitlines()]
    (work / "keep").write_text("".join(f"0 {header[row]}\n" for row in kept))
    (work / "trait").write_text("FID IID y\n" + "".join(f"0 {header[row]} {values[row]}\n" for row in kept))
    rows = ["FID IID " + " ".join(each[0] for each in covariates[1:])]
    rows += ["0 " + " ".join(each[row + 1] for each in covariates) for row in kept]
    (work / "covariates").write_text("\n".join(rows) + "\n")
    (work / "susie.R").write_text(SUSIE)
    common = ["--bfile", cohort / "calls", "--keep", work / "keep", "--threads", 1, "--memory", 3000]
    common += ["--chr", 1, "--from-bp", MIDDLE - FLANK, "--to-bp", MIDDLE + FLANK, "--out", work / "peers"]
    steps = [
        ["plink2", *common, "--pheno", work / "trait", "--covar", work / "covariates", "--glm", "hide-covar"],
        ["plink1.9", *common, "--keep-allele-order", "--r", "square", "bin4"],
        [rscript, work / "susie.R", work / "peers.y.glm.linear", work / "peers.ld.bin"],
    ]
    costs = [measure(*step) for step in steps]
    print("plink2 --glm, plink1.9 --r, susie_rss:", *(f"{c.cpu:.1f} s, {c.megabytes:.0f} MB;" for c in costs))
    return sum(cost.cpu for cost in costs)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--only", nargs="+", default=["speed", "peers", "growth", "wide"])
    parser.add_argument("--rscript", default="Rscript")
    given = parser.parse_args()
    cohort, met = given.cohort, []
    samples, positions = (
        (cohort / "calls.fam").read_text().splitlines(),
        np.loadtxt(cohort / "calls.bim", usecols=3),
    )
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        if {"speed", "peers"} & set(given.only):
            mapped = hdherit("finemap", cohort, work)
        if "speed" in given.only:
            floor = floor_seconds(len(samples), int(np.sum(np.abs(positions - MIDDLE) <= FLANK)))
            for cost, most, gigabytes in (
                (mapped, 1.5, 3),
                (hdherit("run", cohort, work), 0.5, 2),
                (hdherit("run", cohort, work, genotypes="dosages"), 0.8, 2),
                (hdherit("finemap", cohort, work, genotypes="dosages"), 1.5, 3),
            ):
                met += [
                    verdict("Floors", cost.cpu / floor, most),
                    verdict("GB", cost.megabytes / 1000, gigabytes),
                ]
        if "peers" in given.only:
            # A fold has four fifths of the samples, and so takes at least that share of the time.
            six_fits = (1 + 5 * 0.8) * one_fit_by_peers(cohort, work, given.rscript)
            met.append(verdict("The peers' six fits over ours", six_fits / mapped.cpu, 2, at_least=True))
        if "growth" in given.only:
            keep = work / "tenth"
            keep.write_text(
                "".join(" ".join(line.split()[:2]) + "\n" for line in samples[: len(samples) // 10])
            )
            for command in ("run", "finemap"):
                hdherit(command, cohort, work, "--keep", keep)
        if "wide" in given.only:
            print(f"{np.sum(np.abs(positions - MIDDLE) <= WIDE_FLANK):,} SNPs")
            hdherit("run", cohort, work, "--window", WIDE_FLANK)
    return all(met)


if __name__ == "__main__":
    raise SystemExit(not main())
