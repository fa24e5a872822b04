"""Makes the table in hdherit/estimators/tests/combined.py, and checks the present one against it.

    python benchmarks/size_table.py TEST_DATA

It simulates null traits on GEUVADIS genes below 34 Mb. significance.py measures the size on the others.
"""

import argparse
from pathlib import Path

import numpy as np
from measure import verdict
from null_traits import load_cohort

from hdherit.estimators.gene import Gene
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.tests.combined import NOMINAL, cauchy_p_value, size_corrected
from hdherit.estimators.tests.polygenic import polygenic_p_value
from hdherit.inputs.study import Sources
from hdherit.model.trait import prepare_trait
from hdherit.pipeline.options import ScanOptions
from hdherit.windows.locus import read_locus

LAST_POSITION = 34_000_000
# Their windows hold about 8 and 70 independent SNPs, which are the table's two columns.
FLANKS = (100_000, 1_000_000)


def null_traits(folder: Path, flank: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Traits × (the Cauchy rule's p-value, the same corrected, the window's independent SNPs)."""
    options = ScanOptions(window=flank)
    cohort = load_cohort(
        Sources(bfile=folder / "genotypes", expression=folder / "expression.bed.gz"), options
    )
    genes = np.flatnonzero(cohort.study.genes.end < LAST_POSITION)[::4]
    found = []
    for locus in (read_locus(cohort, int(gene), options) for gene in genes):
        for values in rng.normal(size=(-(-count // len(genes)), len(locus.values))):
            trait = prepare_trait(values, locus.adjustment, options.normalize)
            if isinstance(gene := model_gene(locus.window, trait, GeneContext(span=locus.span)), Gene):
                nominal = cauchy_p_value(gene, polygenic_p_value(gene.covariance, gene.y))
                snps = gene.covariance.independent_snps
                found.append((nominal, size_corrected(nominal, snps), snps))
    return np.array(found)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("test_data", type=Path)
    parser.add_argument("--traits", type=int, default=65_000, help="for each column of the table")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    folder = arguments.test_data / "data" / "geuvadis_chr22"
    columns = [null_traits(folder, flank, arguments.traits, rng) for flank in FLANKS]

    print(f"Median independent SNPs: {', '.join(f'{np.median(each[:, 2]):.0f}' for each in columns)}")
    # The rule is exact at both ends, so those rows are 1.
    levels = NOMINAL[1:-1]
    for level in levels:
        print(
            f"    {level}: ({', '.join(f'{np.mean(each[:, 0] <= level) / level:.3f}' for each in columns)}),"
        )
    errors = [
        (np.mean(each[:, 1] <= level) - level) / np.sqrt(level * (1 - level) / len(each))
        for each in columns
        for level in levels
        if level <= 0.1
    ]
    return verdict("With the present table, the largest excess up to 0.1, in standard errors", max(errors), 3)


if __name__ == "__main__":
    raise SystemExit(not main())
