"""Does loading grow linearly with the size of the files?

    python benchmarks/loading.py

Loads synthetic files at a tenth of the size and at the full size, each in a new process, and prints
CPU seconds and peak memory beyond those of a trivial study. It needs 1 GB of temporary disk space.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources

CHROMOSOMES = 20
# Genes, samples, variants.
TRIVIAL = (20, 8, 200)
CASES = {
    "Expression": ((6_000, 1_000, 200), (60_000, 1_000, 200)),
    ".bim": ((20, 8, 1_000_000), (20, 8, 10_000_000)),
    "GTEx tissue": ((2_000, 838, 600_000), (20_000, 838, 6_000_000)),
}


def write_study(folder: Path, n_genes: int, n_samples: int, n_variants: int) -> Sources:
    rng = np.random.default_rng(0)
    samples = [f"GTEX-{i:04d}" for i in range(n_samples)]
    (folder / "calls.fam").write_text("".join(f"0 {name} 0 0 0 -9\n" for name in samples))
    with (folder / "calls.bim").open("w") as bim:
        for chrom in range(1, CHROMOSOMES + 1):
            # One variant in a hundred shares its position, as split multi-allelic sites do.
            positions = 1 + np.cumsum(rng.integers(0, 100, n_variants // CHROMOSOMES))
            bim.writelines(f"{chrom}\tchr{chrom}_{at}_A_G_b38\t0\t{at}\tG\tA\n" for at in positions.tolist())
    with (folder / "calls.bed").open("wb") as bed:  # loading reads no calls, so the file is sparse
        bed.write(b"\x6c\x1b\x01")
        bed.truncate(3 + n_variants * ((n_samples + 3) // 4))
    rows = ["\t".join(f"{value:.6g}" for value in row) for row in rng.normal(size=(100, n_samples))]
    with (folder / "expression.bed").open("w") as table:
        table.write("\t".join(["#chr", "start", "end", "gene_id", *samples]) + "\n")
        for gene in range(n_genes):
            table.write(
                f"chr{1 + gene % CHROMOSOMES}\t{gene}\t{gene + 1}\tENSG{gene:011d}\t{rows[gene % 100]}\n"
            )
    return Sources(bfile=folder / "calls", expression=folder / "expression.bed")


def load(sources: Sources) -> tuple[float, float]:
    start = time.process_time()
    load_study(sources)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def measure(size: tuple[int, int, int]) -> tuple[float, float]:
    """CPU seconds and peak MB. Writing has its own process, since a child inherits its parent's peak."""
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        return pool.submit(load, pool.submit(write_study, Path(folder), *size).result()).result()


def main() -> None:
    base = np.array(measure(TRIVIAL))
    print(f"A trivial study: {base[0]:.2f} s, {base[1]:.0f} MB\n")
    print(
        "| Case | Genes × samples, variants | CPU s | MB | At a tenth: CPU s | MB | Growth: time | Memory |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for name, sizes in CASES.items():
        tenth, full = (np.array(measure(size)) - base for size in sizes)
        size = "{:,} × {:,}, {:,}".format(*sizes[1])
        figures = "{:.1f} | {:.0f} | {:.2f} | {:.0f} | {:.1f} × | {:.1f} ×".format(
            *full, *tenth, *(full / tenth)
        )
        print(f"| {name} | {size} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
