"""Time and memory for very many small windows, as with methylation: the figures in docs/inputs.md.

    python benchmarks/many_phenotypes.py TEST_DATA [--cpgs 20000] [--against OTHER_CHECKOUT]

The CpGs lie in islands along chromosome 22 of GEUVADIS, and a fifth of them follow the nearest SNP.
"""

import argparse
import os
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from measure import HDHERIT, measure, verdict

from hdherit.inputs.genotypes.aligned import load_genotypes_alone
from hdherit.inputs.study import Sources

ARRAY = 850_000


def write_cpgs(bfile: Path, count: int, out: Path) -> None:
    rng, genotypes = np.random.default_rng(0), load_genotypes_alone(Sources(bfile))
    snps = genotypes.positions["22"]
    islands = rng.choice(snps, count // 3)
    places = np.sort(rng.choice(islands, count) + rng.integers(-1000, 1000, count))
    with closing(genotypes.open()) as reader, out.open("w") as file:
        print("#chr", "start", "end", "probe", *(iid for _, iid in genotypes.sample_ids), sep="\t", file=file)
        for number, place in enumerate(places.tolist()):
            snp = min(int(snps.searchsorted(place)), len(snps) - 1)
            calls = np.nan_to_num(reader.read("22", snp, snp + 1)[0])
            logits = rng.normal(0, 2) + rng.normal(0, 0.4, len(calls)) + 0.3 * calls * (rng.random() < 0.2)
            betas = (1 / (1 + np.exp(-logits))).round(4).tolist()
            print(22, place - 1, place, f"cg{number}", *betas, sep="\t", file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("test_data", type=Path)
    parser.add_argument("--cpgs", type=int, default=20_000)
    parser.add_argument("--against", type=Path, help="another checkout of hdherit, to time beside this one")
    given = parser.parse_args()
    bfile = given.test_data.resolve() / "data" / "geuvadis_chr22" / "genotypes"
    against = given.against and given.against.resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run = [*HDHERIT, "run", "--bfile", bfile, "--expression", "cpgs.bed", "--window", "25kb"]
        run += ["--threads", 1, "--quiet", "--out"]
        costs = {}
        for count in (given.cpgs // 2, given.cpgs):
            write_cpgs(bfile, count, Path("cpgs.bed"))
            costs[count] = cost = measure(*run, f"{count}.tsv")
            print(f"{count:,} CpGs: {cost.cpu:.1f} CPU s, {cost.megabytes:.0f} MB")
        if against:
            other = measure("env", f"PYTHONPATH={against}", *run, "other.tsv")
            print(f"The other: {other.cpu:.1f} s, {other.megabytes:.0f} MB; ratio {cost.cpu / other.cpu:.2f}")
    (few, smaller), (many, larger) = costs.items()
    each = (larger.megabytes - smaller.megabytes) / (many - few)
    in_all = larger.megabytes + each * (ARRAY - many)
    print(f"{1000 * each:.1f} kB a CpG, and so {in_all / 1000:.1f} GB for {ARRAY:,}")
    raise SystemExit(not verdict("CPU ms a CpG", 1000 * larger.cpu / many, 2.5))


if __name__ == "__main__":
    main()
