"""Summary statistics of GEUVADIS against its samples: agreement, time and memory.

    python benchmarks/sumstats_geuvadis.py DATA OUT

DATA holds geuvadis_chr22/. The figures are in docs/summary-statistics.md.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from measure import HDHERIT, measure, verdict

from hdherit.results.files import read_results


def sets_by_gene(folder: Path) -> dict[str, set[frozenset[str]]]:
    members = defaultdict(lambda: defaultdict(set))
    for row in pyarrow.parquet.read_table(folder / "snps.parquet").to_pylist():
        if row["credible_set"]:
            members[row["gene_id"]][row["credible_set"]].add(row["snp"])
    return {gene: set(map(frozenset, sets.values())) for gene, sets in members.items()}


def repeated(path: Path, times: int) -> Path:
    """The same rows again under other genes' names."""
    out, source = path.with_name(f"times{times}.parquet"), pyarrow.parquet.ParquetFile(path)
    with pyarrow.parquet.ParquetWriter(out, source.schema_arrow) as writer:
        for copy in range(times):
            for batch in source.iter_batches(500_000):
                table = pa.table(batch)
                ids = pc.binary_join_element_wise(f"copy{copy}", table["phenotype_id"], ":")
                writer.write_table(table.set_column(0, table.schema.field(0), ids))
    return out


def main(data: Path, out: Path, parts: list[str], chosen: Path | None) -> None:
    out.mkdir(parents=True, exist_ok=True)
    data, tests = data / "geuvadis_chr22", out / "associations.parquet"
    common = f"--bfile={data}/genotypes", "--threads=1", "--quiet"
    covariates, genes = f"--covariates={data}/covariates.txt.gz", f"--annotation={data}/expression.bed.gz"
    sources = {
        # Statistics cannot be ranked again around a lead SNP, as the default would do.
        "samples": (f"--expression={data}/expression.bed.gz", covariates, "--normalize=rank"),
        "in-sample": (f"--sumstats={tests}", genes, covariates, "--ld=in-sample"),
        "reference": (f"--sumstats={tests}", genes),
    }
    if not tests.exists():
        measure(
            *HDHERIT, "run", *common, *sources["samples"], f"--associations={tests}", f"--out={out}/first.tsv"
        )
    if "run" in parts:
        costs = {
            name: measure(*HDHERIT, "run", *common, *own, f"--out={out}/{name}.parquet")
            for name, own in sources.items()
        }
        print({name: f"{cost.cpu:.1f} s, {cost.megabytes:.0f} MB" for name, cost in costs.items()})
        for name in ("in-sample", "reference"):
            verdict(f"Time over that of samples, {name}", costs[name].cpu / costs["samples"].cpu, 3)
        first, second = (
            read_results(out / f"{name}.parquet").table.sort_by("gene_id")
            for name in ("samples", "in-sample")
        )
        print(
            "Largest difference in r2_mle: "
            f"{np.abs(first['r2_mle'].to_numpy() - second['r2_mle'].to_numpy()).max():.1e}"
        )
    if "sets" in parts:
        common += (f"--genes={chosen}",) if chosen else ()
        for name in ("samples", "in-sample"):
            measure(*HDHERIT, "finemap", *common, *sources[name], "--cv-max-p=0", f"--out={out}/{name}")
        first, second = sets_by_gene(out / "samples"), sets_by_gene(out / "in-sample")
        differing = sum(first.get(gene) != second.get(gene) for gene in {*first, *second})
        print(f"Genes whose sets differ: {differing}, of {len({*first, *second})} with any")
    for times in (1, 4) if "memory" in parts else ():
        path = repeated(tests, times)
        cost = measure(*HDHERIT, "run", *common, f"--sumstats={path}", genes, "--dry-run")
        rows = pyarrow.parquet.read_metadata(path).num_rows
        print(f"Reading {rows:,} rows: {cost.cpu:.1f} s, {cost.megabytes:.0f} MB")
        path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--parts", nargs="+", default=["run", "sets", "memory"])
    parser.add_argument("--genes", type=Path, help="compare the sets of these genes only")
    given = parser.parse_args()
    main(given.data, given.out, given.parts, given.genes)
