"""The same 4,000 people, analysed as a small study and as a large one.

python benchmarks/size_limits.py FOLDER
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa

import hdherit
from verification import cohorts
from verification.traits import draw_traits

N, KINDS = 4000, ("none", "weak SNP", "several SNPs", "polygenic")


def with_pairs(rng, strangers, n_pairs, twins):
    """The last people become sibs or twins of the first."""
    haplotypes, families = strangers.calls.copy(), np.arange(N)
    families[-n_pairs:] = np.arange(n_pairs)
    differs = (not twins) & cohorts._strands(rng, strangers, 2 * n_pairs).astype(bool)
    own = haplotypes[:, -2 * n_pairs :]
    own[:] = np.where(differs, own, haplotypes[:, : 2 * n_pairs])
    return replace(cohorts._paired(replace(strangers, calls=haplotypes)), families=families)


def genome(rng, people):
    """Chromosome 1 has the genes, in 40 pieces with LD. The others have 29,400 SNPs without."""
    pieces = cohorts._haplotypes(rng, people, [("1", piece * 5 * 10**6) for piece in range(40)], 200_000)
    chrom, position = np.arange(2, 23).repeat(1400).astype(str), np.tile(np.arange(1, 1401) * 10**5, 21)
    usual, parts = rng.uniform(0.05, 0.5, (len(chrom), 1)), []
    for count in people.values():
        own = rng.beta(7 * usual, 7 * (1 - usual)) if len(people) > 1 else usual
        parts.append((rng.random((len(chrom), 2 * count), dtype=np.float32) < own).astype(np.int8))
    return cohorts.Cohort(
        np.vstack([pieces.calls, np.hstack(parts)]),
        np.append(pieces.chrom, chrom),
        np.append(pieces.position, position),
    )


def studies(rng):
    strangers = genome(rng, {"B": N})
    yield "strangers", cohorts._paired(strangers)
    yield "20 pairs of twins", with_pairs(rng, strangers, 20, twins=True)
    yield "600 pairs of sibs", with_pairs(rng, strangers, 600, twins=False)
    second = (np.arange(N) >= 3400)[:, None] * 1.0
    two = cohorts._paired(genome(rng, {"A": 3400, "B": 600}))
    yield "two hidden ancestries", replace(two, hidden_ancestry=second)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    given.folder.mkdir(exist_ok=True)
    logging.getLogger("hdherit").setLevel(logging.ERROR)
    rng, prefix = np.random.default_rng(given.seed), given.folder / "genotypes"
    print("Differences in standard errors: the root mean square over genes, and the largest")
    for name, cohort in studies(rng):
        traits = draw_traits(
            rng, cohort, list(KINDS * 10), rng.choice(np.flatnonzero(cohort.chrom == "1"), 10 * len(KINDS))
        )
        replace(
            cohort,
            calls=np.where(
                rng.random(cohort.calls.shape, dtype=np.float32) < 0.01, np.int8(-9), cohort.calls
            ),
        ).write(prefix)
        places = {"chr": cohort.chrom[traits.sites], "start": cohort.position[traits.sites]}
        columns = places | {"end": places["start"] + 1, "gene_id": traits.ids}
        expression = pa.table(columns | dict(zip(cohort.names, traits.latent.T, strict=True)))
        found = []
        for limit in (N, N - 1):
            with (
                patch("hdherit.pipeline.fitting.STREAMED_ABOVE", limit),
                patch("hdherit.pipeline.fitting._STREAMED_UNRELATED_ABOVE", limit),
                patch("hdherit.model.families.LARGEST_DENSE", limit),
            ):
                found.append(
                    hdherit.scan(pfile=prefix, expression=expression, window=cohort.flank, threads=1)
                )
        small, large = ({name: table[name].to_numpy() for name in table.column_names} for table in found)
        errors = {
            "r2_realized": small["ci_realized_length"] / 3.92,
            "r2_mle": small["se_re"],
            "r2_for_mean": np.tile(
                (small["r2_for_mean"] - traits.true_r2()).reshape(-1, len(KINDS)).std(axis=0), 10
            ),
        }
        moved = {column: (large[column] - small[column]) / se for column, se in errors.items()}
        cells = (
            f"{column} {np.sqrt(np.mean(each**2)):.3f}, {np.abs(each).max():.3f}"
            for column, each in moved.items()
        )
        print(f"{name}: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
