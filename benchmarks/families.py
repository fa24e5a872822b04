"""What sparse families cost among 30,000 people: see docs/methods-relatives.md.

The cohorts are written to FOLDER once, and take 1 GB. Needs msprime.
"""

import argparse
from pathlib import Path

import numpy as np
from coalescent import MUTATION_RATE, N_COVARIATES
from measure import HDHERIT, measure, verdict
from mosaic import write_rows

N, SIBS, TWINS, BACKGROUND = 30_000, 3_000, 50, 0.4
OTHER_CHROMOSOMES, SEGMENTS, SNPS_A_SEGMENT = 20, 3, 1_000
NAMES = [f"S{index:05}" for index in range(N)]
# Person i and person i + PAIRS are sibs, or for the last TWINS of them twins.
PAIRS = SIBS + TWINS


def inherited(rng, related: bool) -> np.ndarray:
    """For a stretch without crossovers: 2 × people, which of the founders' haplotypes each carries."""
    carried = np.arange(2 * N).reshape(2, N)
    if related:
        shared = (rng.random((2, PAIRS)) < 0.5) | (np.arange(PAIRS) >= SIBS)
        carried[:, PAIRS : 2 * PAIRS] = np.where(shared, carried[:, :PAIRS], carried[:, PAIRS : 2 * PAIRS])
    return carried


def coalescent_window() -> tuple[np.ndarray, np.ndarray]:
    """Positions in 2 Mb, and variants × haplotypes."""
    import msprime

    trees = msprime.sim_ancestry(
        N, population_size=10_000, sequence_length=2e6, recombination_rate=1e-8, random_seed=1
    )
    trees = msprime.sim_mutations(trees, MUTATION_RATE, model=msprime.BinaryMutationModel(), random_seed=1)
    counts = [
        (site.id, tree.num_samples(site.mutations[0].node)) for tree in trees.trees() for site in tree.sites()
    ]
    trees = trees.delete_sites([site for site, count in counts if not 0.01 <= count / (2 * N) <= 0.99])
    haplotypes = np.array([variant.genotypes.astype(np.uint8) for variant in trees.variants(copy=False)])
    return trees.sites_position.astype(np.int64) + 1, haplotypes


def packed(haplotypes: np.ndarray, carried: np.ndarray) -> bytes:
    first, second = (haplotypes.take(each, axis=1) for each in carried)
    words = ((first | second) << 1 | first & second).view("<u4")
    return (words | words >> 6 | words >> 12 | words >> 18).astype(np.uint8).tobytes()


def null_trait(rng, related: bool = True) -> np.ndarray:
    """Its background follows the pedigree, and not the kinship that hdherit estimates."""
    background, shared = rng.normal(size=N), related * np.where(np.arange(PAIRS) < SIBS, 0.5, 1)
    background[PAIRS : 2 * PAIRS] *= np.sqrt(1 - shared**2)
    background[PAIRS : 2 * PAIRS] += shared * background[:PAIRS]
    return np.sqrt(BACKGROUND) * background + np.sqrt(1 - BACKGROUND) * rng.normal(size=N)


def write_cohorts(folder: Path) -> None:
    """The window is chromosome 1, and every 25th of its SNPs makes chromosome 2. The rest have no LD."""
    rng, (positions, window) = np.random.default_rng(1), coalescent_window()
    places = [*((1, at) for at in positions), *((2, at) for at in positions[::25])]
    places += [
        (3 + chrom, 30_000 * (1 + at))
        for chrom in range(OTHER_CHROMOSOMES)
        for at in range(SEGMENTS * SNPS_A_SEGMENT)
    ]
    founders = np.array(
        [rng.random(2 * N) < each for each in rng.uniform(0.02, 0.5, SNPS_A_SEGMENT)], np.uint8
    )
    write_rows(
        folder / "covariates.tsv",
        {"id": [f"c{i}" for i in range(N_COVARIATES)]},
        NAMES,
        rng.normal(size=(N_COVARIATES, N)),
    )
    for name, related in (("strangers", False), ("families", True)):
        (folder / f"{name}.fam").write_text("".join(f"0 {each} 0 0 0 -9\n" for each in NAMES))
        (folder / f"{name}.bim").write_text("".join(f"{c} v{c}_{at} 0 {at} A G\n" for c, at in places))
        carried = inherited(rng, related)
        with (folder / f"{name}.bed").open("wb") as bed:
            bed.write(b"\x6c\x1b\x01" + packed(window, carried))
            for block in (window[::25], *[founders] * (OTHER_CHROMOSOMES * SEGMENTS)):
                bed.write(packed(block, rng.permutation(2 * N)[inherited(rng, related)]))
        genetic = rng.normal(size=3) @ window[rng.choice(len(window), 3)][:, carried].sum(axis=1)
        values = np.sqrt(0.1) * genetic / genetic.std() + np.sqrt(0.9) * null_trait(rng, related)
        labels = {"#chr": [1], "start": [10**6 - 1], "end": [10**6], "gene_id": ["protein"]}
        write_rows(
            folder / f"{name}.protein.bed", labels, NAMES, np.where(rng.random(N) < 0.1, np.nan, values)[None]
        )


def cost(folder: Path) -> bool:
    costs = []
    for name in ("strangers", "families"):
        files = ["--bfile", folder / name, "--expression", folder / f"{name}.protein.bed"]
        files += ["--covariates", folder / "covariates.tsv", "--out", folder / f"{name}.tsv"]
        costs.append(measure(*HDHERIT, "run", *files, "--threads", 1))
        print(f"{name}: {costs[-1]}")
    met = verdict("Time with families over that without", costs[1].cpu / costs[0].cpu, 2)
    return verdict("Memory with families, GB", costs[1].megabytes / 1000, 4) and met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "families.protein.bed").exists():
        write_cohorts(folder)
    raise SystemExit(not cost(folder))


if __name__ == "__main__":
    main()
