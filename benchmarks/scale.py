"""Time and memory at the size of a GTEx tissue, and with 20,000 samples.

    python benchmarks/scale.py BFILE

BFILE is the GEUVADIS chromosome 22 fileset, from which mosaic.py builds the cohorts. It takes two idle cores
for about a quarter of an hour, and 2 GB of temporary disk space.
"""

import argparse
import tempfile
from pathlib import Path

from measure import HDHERIT, Cost, floor_seconds, measure, verdict
from mosaic import N_COVARIATES, write_cohort

SAMPLES, GENES, VARIANTS = 838, 20_000, 6_000_000
FLOOR_SHARE = 0.02


def run(name: str, inputs: list[str], threads: int, folder: Path) -> Cost:
    cost = measure(*HDHERIT, "run", *inputs, "--threads", threads, "--quiet", "--out", folder / "h2.parquet")
    print(
        f"{name}, --threads {threads}: {cost.cpu:.1f} CPU s, {cost.elapsed:.1f} s elapsed, "
        f"{cost.megabytes:.0f} MB"
    )
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bfile", type=Path)
    bfile = parser.parse_args().bfile
    floor_sizes = SAMPLES - 1 - N_COVARIATES, VARIANTS, GENES, FLOOR_SHARE
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = write_cohort(bfile, folder, SAMPLES, GENES // 10, VARIANTS // 10)
        one, two = (run("A tenth of the tissue", inputs, threads, folder) for threads in (1, 2))
        inputs = write_cohort(bfile, folder, SAMPLES, GENES, VARIANTS)
        before = floor_seconds(*floor_sizes)
        whole = run("The tissue", inputs, 2, folder)
        floor = (before + floor_seconds(*floor_sizes)) / 2
        print(f"Floor: {floor:.0f} CPU s")
        inputs = write_cohort(bfile, folder, 20_000, 100, 30_000)
        biobank = run("20,000 samples, 100 genes", [*inputs, "--window=450kb"], 2, folder)
    met = [
        verdict("Tissue / floor", whole.cpu / floor, 2),
        verdict("Tissue, peak GB", whole.megabytes / 1000, 2),
        verdict("One thread / two, elapsed", one.elapsed / two.elapsed, 1.7, at_least=True),
        verdict("Tissue / a tenth, CPU", whole.cpu / two.cpu, 11),
        verdict("20,000 samples, peak GB", biobank.megabytes / 1000, 4),
    ]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
