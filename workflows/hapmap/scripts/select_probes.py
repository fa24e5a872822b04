"""Print the best probe of each of the genes with the strongest cis association, the strongest first.

A probe's score is its largest single-SNP r² within 1 Mb of the gene's midpoint, on rank-normalized
expression and SNPs with a minor allele frequency of at least 5%.
"""

import argparse
import csv
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from hdherit.errors import HdheritError, InputError
from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources, Study
from hdherit.model.filters import filter_variants
from hdherit.model.ranks import rank_normalize
from hdherit.pipeline.options import ScanOptions
from hdherit.windows.plan import plan_windows

OPTIONS = ScanOptions(window=1_000_000, anchor="midpoint", maf=0.05)


def best_single_snp_r2(study: Study) -> dict[str, float]:
    scores = {}
    with closing(study.genotypes.open()) as reader:
        for window in plan_windows(study, OPTIONS).ranges:
            probe, values = study.genes.ids[window.gene], study.genes.values[window.gene]
            samples = ~np.isnan(values)
            if window.chrom is None or not window.n_variants or len(np.unique(values[samples])) < 2:
                continue
            dosages = reader.read(window.chrom, window.first, window.stop)
            snps = filter_variants(dosages[:, samples], OPTIONS.maf, OPTIONS.geno).centred
            if len(snps):
                trait = rank_normalize(values[samples])
                trait -= trait.mean()
                scores[probe] = float(np.max((snps @ trait) ** 2 / np.sum(snps**2, axis=1)) / (trait @ trait))
    return scores


def read_symbols(annotation: Path) -> dict[str, str]:
    with annotation.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
        if not {"gene_id", "symbol"} <= set(rows.fieldnames):
            raise InputError(f"{annotation} must be tab-separated, with the columns gene_id and symbol.")
        return {row["gene_id"]: row["symbol"] for row in rows if row["symbol"] not in (None, "", "NA")}


def select(sources: Sources, symbols: dict[str, str], count: int) -> list[str]:
    scores = best_single_snp_r2(load_study(sources))
    best_of_gene: dict[str, str] = {}
    for probe in sorted(scores, key=lambda probe: (-scores[probe], probe)):
        best_of_gene.setdefault(symbols.get(probe, probe), probe)
    if len(best_of_gene) < count:
        raise InputError(
            f"Only {len(best_of_gene)} genes have a SNP in their window. Lower n_genes from {count}."
        )
    return list(best_of_gene.values())[:count]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("bfile", "expression", "annotation", "keep"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--count", type=int, required=True)
    files = vars(parser.parse_args())
    n_genes = files.pop("count")
    try:
        print(*select(Sources(**files), read_symbols(files["annotation"]), n_genes), sep="\n")
    except HdheritError as error:
        sys.exit(f"Error: {error}")
