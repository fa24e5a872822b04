"""Bias and coverage of the total over regions: the figures in docs/regions.md.

    python benchmarks/regions_total.py DATA OUT

DATA holds geuvadis_chr22/. Needs msprime. Heritable traits have 5 or 500 causal SNPs, in turn.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import pgenlib
import pyarrow as pa
import pyarrow.parquet
from coalescent import simulate
from measure import HDHERIT, measure
from sumstats_studies import is_common, standardized

from hdherit.results.files import read_results
from hdherit.results.regions import totals

TOTALS, REGION = (0.0, 0.2), 1_500_000


def geuvadis(data: Path) -> tuple[np.ndarray, np.ndarray]:
    """Every third SNP."""
    prefix = data / "geuvadis_chr22" / "genotypes"
    positions = np.loadtxt(f"{prefix}.bim", usecols=3, dtype=np.int64)
    calls = np.empty((len(positions), 358), np.int8)
    with pgenlib.PgenReader(f"{prefix}.bed".encode(), raw_sample_ct=358) as reader:
        reader.read_range(0, len(positions), calls)
    kept = np.unique(positions, return_index=True)[1][::3]
    return positions[kept], calls[kept].clip(0)


def write_bed(prefix: Path, positions: np.ndarray, calls: np.ndarray) -> None:
    Path(f"{prefix}.fam").write_text("".join(f"0 S{each} 0 0 0 -9\n" for each in range(calls.shape[1])))
    Path(f"{prefix}.bim").write_text("".join(f"1\tv{at}\t0\t{at}\tG\tA\n" for at in positions))
    codes = np.pad(np.array([3, 2, 0], np.uint8)[calls], ((0, 0), (0, -calls.shape[1] % 4)))
    packed = codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
    Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())


def run(
    name: str, positions: np.ndarray, study: np.ndarray, panel: np.ndarray | None, given: argparse.Namespace
) -> None:
    """From samples, or from their statistics and a panel."""
    rng, out, kept = np.random.default_rng(given.seed), given.out, is_common(study)
    positions, snps, n = positions[kept], standardized(study[kept]), study.shape[1]
    shares = np.repeat(TOTALS, given.traits)
    effects = np.zeros((len(shares), len(snps)), np.float32)
    for number, row in enumerate(effects):
        count = (5, 500)[number % 2]
        row[rng.choice(len(snps), count, replace=False)] = rng.normal(size=count)
    traits = standardized(effects @ snps) * np.sqrt(shares)[:, None]
    traits += rng.normal(size=traits.shape) * np.sqrt(1 - shares)[:, None]
    names = [f"T{number}" for number in range(len(traits))]
    write_bed(out / "calls", positions, (study if panel is None else panel)[kept])
    ends = np.linspace(positions[0] - 1, positions[-1], round(np.ptp(positions) / given.region) + 1).astype(
        int
    )
    (out / "regions.bed").write_text("".join(f"1\t{start}\t{end}\n" for start, end in pairwise(ends)))
    if panel is None:
        rows = [["IID", *names], *([f"S{person}", *values] for person, values in enumerate(traits.T))]
        (out / "traits.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        source = [f"--expression={out}/traits.tsv"]
    else:
        r = (standardized(traits) @ snps.T / n).ravel()
        columns = {"gene": pa.DictionaryArray.from_arrays(np.repeat(np.arange(len(names)), len(snps)), names)}
        columns |= {"position": np.tile(positions, len(names)), "z": r * np.sqrt((n - 2) / (1 - r * r))}
        columns |= {
            role: pa.repeat(value, len(r))
            for role, value in (("chrom", "1"), ("effect_allele", "G"), ("other_allele", "A"))
        }
        pyarrow.parquet.write_table(pa.table(columns), out / "statistics.parquet")
        source = [f"--sumstats={out}/statistics.parquet", f"--n={n}", "--trait=quantitative"]
    options = f"--bfile={out}/calls", f"--regions={out}/regions.bed", "--threads=1", "--quiet"
    measure(*HDHERIT, "run", *options, *source, f"--out={out}/local.parquet")
    results = read_results(out / "local.parquet")
    found = {each.trait: each for each in totals(results)}
    values, errors = np.array([(found[each].value, found[each].se) for each in names]).T
    realized = np.nansum(results.table["r2_realized"].to_numpy().reshape(len(names), -1), axis=1)
    print(f"{name}: {len(ends) - 1} regions, leakage {results.provenance['options']['region_leakage']}")
    for share in TOTALS:
        own = shares == share
        print(
            f"  {share}: mean {values[own].mean():.4f} ± {values[own].std() / np.sqrt(own.sum()):.4f}, "
            f"SD {values[own].std():.4f}, SE {errors[own].mean():.4f}, "
            f"coverage {np.mean(np.abs(values - share)[own] <= 1.96 * errors[own]):.3f}; "
            f"sum of r2_realized {realized[own].mean():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--traits", type=int, default=100, help="for each total")
    parser.add_argument("--region", type=int, default=REGION, help="length in base pairs")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    positions, calls = simulate(5500, 12_000_000, given.seed)
    kept = np.unique(positions, return_index=True)[1][::3]
    positions, calls = positions[kept], calls[kept]
    run("Coalescent, 2,000 samples", positions, calls[:, :2000], None, given)
    run(
        "Coalescent, statistics of 5,000 and a panel of 500",
        positions,
        calls[:, :5000],
        calls[:, 5000:],
        given,
    )
    run("GEUVADIS chromosome 22, 358 samples", *geuvadis(given.data), None, given)
