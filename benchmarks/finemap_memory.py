"""The memory that `hdherit finemap` needs for a tissue of the size of GTEx's largest.

    python benchmarks/finemap_memory.py BFILE

BFILE is as for scale.py. Fitting all the genes takes hours, so the two peaks are measured apart: workers
on one chunk of the tissue, and the writing of the whole tissue's tables, from made-up rows.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measure import HDHERIT, measure, verdict
from mosaic import write_cohort
from scale import GENES, SAMPLES, VARIANTS

from hdherit.estimators.finemap.columns import SNPS
from hdherit.estimators.finemap.estimator import CV_MAX_P, finemap_estimator
from hdherit.estimators.fitting import GeneFit
from hdherit.inputs.sources import gather_sources
from hdherit.model.filters import OUTCOMES
from hdherit.pipeline.fitting import GeneResult
from hdherit.pipeline.options import ScanOptions
from hdherit.pipeline.scan import prepare_scan
from hdherit.pipeline.tabulate import tabulate
from hdherit.results.files import write_results

CHUNKS = 400
ROWS_A_GENE = 120


def write_made_up_tables(folder):
    """The rows are spread over each window, so genes share fewer variants than real ones do."""
    files = {"bfile": "genotypes", "expression": "expression.bed", "covariates": "covariates.tsv"}
    sources = gather_sources(**{option: folder / name for option, name in files.items()})
    estimator = partial(finemap_estimator, seed=0, cv_max_p=CV_MAX_P)
    scan, rng = (
        prepare_scan(sources, ScanOptions(), threads=2, own_estimator=estimator),
        np.random.default_rng(0),
    )
    results = []
    for each in sorted(scan.work.ranges):
        rows = {column.name: rng.random(ROWS_A_GENE) for column in SNPS.columns}
        rows |= {"variant": np.sort(rng.integers(each.first, each.stop, ROWS_A_GENE))}
        rows |= {"credible_set": np.ones(ROWS_A_GENE)}
        results.append(
            GeneResult(each.gene, GeneFit({"status": "ok"}, {SNPS.name: rows}), (0,) * len(OUTCOMES))
        )
    write_results(tabulate(scan, results, {}), folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bfile", type=Path)
    parser.add_argument("--tables-in", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.tables_in:
        return write_made_up_tables(given.tables_in)
    with tempfile.TemporaryDirectory() as name:
        inputs = write_cohort(given.bfile, Path(name), SAMPLES, GENES, VARIANTS)
        chunk = ["--chunk", f"{CHUNKS // 2}/{CHUNKS}", "--threads", 2, "--out", Path(name, "chunk")]
        costs = {
            f"Two workers, 1/{CHUNKS} of the genes": measure(*HDHERIT, "finemap", *inputs, *chunk),
            "The tables": measure(sys.executable, __file__, given.bfile, "--tables-in", name),
        }
    print(*(f"{stage}: {cost.cpu:.0f} CPU s" for stage, cost in costs.items()), sep="\n")
    return (
        sum(not verdict(f"{stage}, peak GB", cost.megabytes / 1000, 2) for stage, cost in costs.items()) > 0
    )


if __name__ == "__main__":
    sys.exit(main())
