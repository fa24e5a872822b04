"""The CPU time of every command and function, on a small and a large study: docs/performance.md.

    python benchmarks/every_command.py BFILE [--against OTHER_CHECKOUT] [--only WORD ...]

The studies are mosaics of BFILE, a real PLINK fileset of one chromosome.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from typing import NamedTuple

import anndata
import numpy as np
import pandas as pd
from measure import HDHERIT, measure
from mosaic import read_donors, write_cohort
from scipy import sparse

import hdherit


class Size(NamedTuple):
    samples: int
    genes: int
    variants: int
    window: str
    snps: int  # in the one window of a function on arrays
    cells: int


# Above 4,000 samples, windows are streamed.
SIZES = {
    "Small": Size(250, 100, 30_000, "1Mb", 1000, 10_000),
    "Large": Size(6000, 12, 30_000, "250kb", 3000, 200_000),
}
GENOTYPES = "--bfile ../genotypes"
STUDY = f"{GENOTYPES} --expression ../expression.bed --covariates ../covariates.tsv"
STATISTICS = f"{GENOTYPES} --sumstats ../associations.parquet --annotation ../annotation.tsv"
SCAN = "--window {window} --threads 1 --quiet"
# Each has the commands that must come before it, and last the one that is timed.
RUN, FINEMAP = f"run {STUDY} {SCAN} --out h2.tsv", f"finemap {STUDY} {SCAN} --out mapped"
COMMANDS = {
    "--help": ["--help"],
    "run": [RUN],
    "run --sumstats": [f"run {STATISTICS} {SCAN} --out panel.tsv"],
    "run --ld in-sample": [
        f"run {STATISTICS} --covariates ../covariates.tsv --ld in-sample {SCAN} --out own.tsv"
    ],
    "merge": [
        *(f"run {STUDY} {SCAN} --chunk {part}/2 --out {part}.tsv" for part in (1, 2)),
        "merge 1.tsv 2.tsv --quiet --out merged.tsv",
    ],
    "summary": [RUN, "summary h2.tsv"],
    "report": [RUN, "report h2.tsv --quiet --out h2.html"],
    "finemap": [FINEMAP],
    "finemap --sumstats": [f"finemap {STATISTICS} {SCAN} --out panel"],
    "export": [FINEMAP, f"export mapped --format predictdb {GENOTYPES} --quiet --out weights"],
    "partition": [f"partition {STUDY} {SCAN} --out shares"],
    "partition --sumstats": [f"partition {STATISTICS} {SCAN} --out panel_shares"],
    "compare": [f"compare {GENOTYPES} --tissues ../tissues.tsv {SCAN} --out compared"],
    "effects": [f"effects {STUDY} --gene G3 {SCAN} --out effects.tsv"],
    "calibrate": [f"calibrate {STUDY} --r2 0.2 --causal 1 --draws 10 --windows 2 {SCAN} --out calibrated"],
    "kinship": [f"kinship {GENOTYPES} --quiet --out all.kinship"],
    "pseudobulk": ["pseudobulk ../cells.h5ad --donor donor --cell-type type --quiet --out summed"],
}
FUNCTIONS = {
    "fit(X, y)": "fit(X, y)",
    "finemap(X, y)": "finemap(X, y)",
    "effect_intervals(X, y)": "effect_intervals(X, y)",
    "fit_summary(z, n, X)": "fit_summary(z, len(y), X[:500])",
    "fit_summary(z, n, R=R)": "fit_summary(z, len(y), R=R, n_reference=len(X[:500]))",
    "scan(expression=table)": "scan(bfile='../genotypes', expression=table, window='{window}', threads=1)",
}
TIMED_CALL = """
import time, hdherit, numpy as np, pandas as pd
X, y, z, R = np.load("../window.npz").values()
table = pd.read_csv("../expression.bed", sep="\\t")
function, started = hdherit.{name}, time.process_time()
hdherit.{call}
print(time.process_time() - started)
"""


def write_inputs(bfile: Path, size: Size) -> None:
    rng = np.random.default_rng(0)
    write_cohort(bfile, Path(), size.samples, size.genes, size.variants, fewest_chromosomes=5)
    files = {"bfile": "genotypes", "expression": "expression.bed", "covariates": "covariates.tsv"}
    hdherit.scan(**files, window=size.window, normalize="rank", associations="associations.parquet")

    bed = pd.read_csv("expression.bed", sep="\t")
    places = {"gene_id": bed["gene_id"], "chrom": bed["#chr"], "start": bed["end"], "end": bed["end"]}
    pd.DataFrame(places).to_csv("annotation.tsv", sep="\t", index=False)
    bed.iloc[:, 4:] += rng.normal(size=(size.genes, size.samples)).round(5)
    bed.to_csv("noisier.bed", sep="\t", index=False)
    Path("tissues.tsv").write_text("tissue\texpression\nfirst\texpression.bed\nsecond\tnoisier.bed\n")

    X = read_donors(Path("genotypes"))[0][: size.snps].T.astype(float)
    X = X[:, X[:500].std(axis=0) > 0]
    y = 0.5 * X[:, X.var(axis=0).argmax()] + rng.normal(size=size.samples)
    r = np.array([np.corrcoef(snp, y)[0, 1] for snp in X.T])
    np.savez("window.npz", X, y, r * np.sqrt((len(y) - 2) / (1 - r**2)), np.corrcoef(X[:500].T))

    counts = sparse.random(size.cells, 2000, 0.03, "csr", np.float32, rng)
    counts.data = np.ceil(5 * counts.data)
    labels = {"donor": rng.integers(100, size=size.cells), "type": rng.integers(5, size=size.cells)}
    obs = pd.DataFrame(labels, np.arange(size.cells).astype(str)).astype(str)
    genes = pd.DataFrame(index=[f"G{number}" for number in range(counts.shape[1])])
    anndata.AnnData(counts, obs, genes).write_h5ad("cells.h5ad")


def cpu_seconds(name: str, size: Size, checkout: Path, done: set[str]) -> float:
    """In that checkout's own folder of results, where the commands that are `done` have run."""
    environment = ["env", f"PYTHONPATH={checkout}", "OPENBLAS_NUM_THREADS=1"]
    if name in FUNCTIONS:
        script = TIMED_CALL.format(
            name=name.partition("(")[0], call=FUNCTIONS[name].format(window=size.window)
        )
        return float(subprocess.check_output([*environment, sys.executable, "-c", script]))
    *before, timed = COMMANDS[name]
    for command in (*(each for each in before if each not in done), timed):
        cost = measure(*environment, *HDHERIT, *command.format(window=size.window).split())
        done.add(command)
    return cost.cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bfile", type=os.path.abspath)
    parser.add_argument("--against", type=os.path.abspath, help="another checkout, to time beside this one")
    parser.add_argument("--only", nargs="+", default=[""], help="the rows that have one of these words")
    given = parser.parse_args()
    names = [name for name in COMMANDS | FUNCTIONS if any(word in name for word in given.only)]
    checkouts = {"this": Path(hdherit.__file__).parents[1]} | (
        {"other": given.against} if given.against else {}
    )
    cells: dict[str, list[str]] = {name: [] for name in names}
    for size in SIZES.values():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(Path(given.bfile), size)
            done: dict[str, set[str]] = {label: set() for label in checkouts}
            for name in names:
                seconds = []
                for label, checkout in checkouts.items():
                    Path(label).mkdir(exist_ok=True)
                    # An older checkout may lack a function.
                    lacking = (SystemExit, subprocess.CalledProcessError) * (label == "other")
                    with chdir(label), suppress(*lacking):
                        seconds.append(cpu_seconds(name, size, checkout, done[label]))
                ratio = f" ({seconds[0] / seconds[1]:.2f})" if seconds[1:] else ""
                cells[name].append(f"{seconds[0]:.2f}{ratio}")
    print("CPU seconds" + ", and their ratio to the other checkout's" * bool(given.against) + "\n")
    for row in (["", *SIZES], ["---"] * 3, *([f"`{name}`", *own] for name, own in cells.items())):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
