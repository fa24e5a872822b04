"""The cost of `partition` with 20 sets, and of `--prior`, beside `run`: see docs/methods-partition.md.

    python benchmarks/partition_speed.py BFILE [--samples 838] [--genes 100] [--pooled 20000]

BFILE is a real PLINK fileset of one chromosome, whose mosaics make the cohort. Times leave out start-up.
Pooling takes copies of the genes' parts, each on a chromosome of its own, in a process of its own.
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from mosaic import write_cohort

from hdherit.analyses.partition.parts import read_parts, write_parts
from hdherit.cli import main as command

N_SETS, VARIANTS_PER_GENE = 20, 300


def seconds(*arguments: object) -> float:
    started = time.process_time()
    command([*map(str, arguments), "--quiet", "--threads", "1"], standalone_mode=False)
    return time.process_time() - started


def write_sets(cohort: Path, out: Path) -> None:
    """They overlap at random, and each holds about 5% of the SNPs."""
    rng, last = np.random.default_rng(0), np.loadtxt(cohort / "genotypes.bim", usecols=3).max()
    starts = rng.integers(last, size=(N_SETS, int(last) // 40_000))
    out.write_text("".join(f"1\t{at}\t{at + 2000}\tset{n}\n" for n, each in enumerate(starts) for at in each))


def copy_parts(source: Path, n_genes: int, out: Path) -> None:
    parts = read_parts([source])
    table, chrom = parts.table, parts.table.column_names.index("chrom")
    names = range(1, 1 + n_genes // table.num_rows)
    copies = pa.concat_tables(table.set_column(chrom, "chrom", pa.repeat(str(n), len(table))) for n in names)
    write_parts(
        replace(parts, table=copies, provenance=parts.provenance | {"chunk": {"number": 1, "of": 1}}), out
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bfile", type=Path)
    for name, default in (("samples", 838), ("genes", 100), ("pooled", 20_000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        study = write_cohort(given.bfile, folder, given.samples, given.genes, VARIANTS_PER_GENE * given.genes)
        study += ["--kinship", "none", "--genotype-pcs", "0"]
        write_sets(folder, folder / "sets.bed")
        parts = seconds(
            "partition", *study, "--snp-sets", folder / "sets.bed", "--chunk", "1/1", "--out", folder
        )
        run = seconds("run", *study, "--out", folder / "h2.tsv")
        print(f"run: {run:.1f} CPU s; the parts take {parts / run:.2f} times that", flush=True)

        copy_parts(folder / "part-1-of-1.parquet", given.pooled, folder / "copies.parquet")
        pool = ["partition", "--pool", folder / "copies.parquet", "--out", folder / "pooled"]
        usage = os.wait4(subprocess.Popen([sys.executable, "-m", "hdherit", *pool]).pid, 0)[2]
        share = usage.ru_utime / given.pooled / (run / given.genes)
        print(f"pooling: {usage.ru_utime:.0f} CPU s, {share:.2f} times run; {usage.ru_maxrss / 1024:.0f} MB")
        prior = seconds(
            "run", *study, "--prior", folder / "pooled" / "prior.json", "--out", folder / "h2.tsv"
        )
        print(f"run --prior: {prior / run:.2f} times run")


if __name__ == "__main__":
    main()
