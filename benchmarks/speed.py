"""hdherit, the floor and other programs on GEUVADIS chromosome 22, in one run on one core.

    python benchmarks/speed.py FOLDER [--tensorqtl PYTHON] [--quasar PROGRAM]

FOLDER holds genotypes.{bed,bim,fam}, expression.bed.gz and covariates.txt.gz.
Needs Debian's plink1.9 and gemma.
"""

import argparse
import csv
import os
import re
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from measure import HDHERIT, floor_seconds, measure, verdict

from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources, Study
from hdherit.model.ranks import rank_normalize


def gemma_loop(sources: Sources, study: Study, rows: list[dict[str, str]], count: int, folder: Path) -> float:
    """CPU seconds for all genes, scaled from `count` evenly spaced ones."""
    fam_ids = [line.split()[1] for line in Path(f"{sources.bfile}.fam").read_text().splitlines()]
    order = [study.samples.index(sample) for sample in fam_ids]
    np.savetxt(folder / "covariates.txt", np.column_stack([np.ones(len(order)), study.covariates[order]]))
    seconds, differences = 0.0, []
    for gene in np.linspace(0, len(rows) - 1, count).astype(int):
        row = rows[gene]
        np.savetxt(folder / "trait.txt", rank_normalize(study.genes.values[gene, order]))
        window = ["--chr", 22, "--from-bp", row["window_start"], "--to-bp", row["window_end"], "--maf", 0.01]
        plink = ["plink1.9", "--bfile", sources.bfile, *window, "--threads", 1, "--memory", 500, "--silent"]
        seconds += measure(*plink, "--make-rel", "square", "--out", folder / "window").cpu
        inputs = ["-p", folder / "trait.txt", "-k", folder / "window.rel", "-c", folder / "covariates.txt"]
        seconds += measure("gemma", *inputs, "-vc", 2, "-silence", "-outdir", folder, "-o", "gene").cpu
        estimate = re.search(r"pve estimates\s*=\s*(\S+)", (folder / "gene.log.txt").read_text())
        differences.append(abs(float(estimate[1]) - float(row["r2_mle"])))
    print(f"GEMMA's estimates differ from r2_mle by a median of {np.nanmedian(differences):.4f}")
    return seconds * len(rows) / count


def write_for_qtl_mappers(sources: Sources, study: Study, folder: Path) -> None:
    """Ranked values and the covariates, for samples in the order of the .fam."""
    genes, samples = study.genes, pd.read_csv(f"{sources.bfile}.fam", sep=r"\s+", header=None)[1].tolist()
    places = {
        "#chr": genes.genotyped_chrom,
        "start": genes.end - 1,
        "end": genes.end,
        "phenotype_id": genes.ids,
    }
    values = pd.DataFrame(map(rank_normalize, genes.values), columns=study.samples)[samples]
    pd.DataFrame(places).join(values).to_csv(folder / "values.bed", sep="\t", index=False)
    covariates = pd.DataFrame(study.covariates, study.samples).loc[samples].add_prefix("c")
    covariates.to_csv(folder / "by_sample.tsv", sep="\t", index_label="sample_id")
    covariates.T.to_csv(folder / "by_covariate.tsv", sep="\t", index_label="id")


def agreement(name: str, table: Path, column: str, rows: list[dict[str, str]]) -> None:
    """Shows that the other program did the work."""
    ours = pd.DataFrame(rows).set_index("gene_id")["p_value"].astype(float)
    theirs = pd.read_csv(table, sep="\t", index_col=0)[column].dropna()
    correlation = ours.corr(theirs, "spearman")
    print(f"{name} tested {len(theirs)} genes, with a rank correlation of {correlation:.2f} to p_value")


def tensorqtl_seconds(python: Path, bfile: Path, folder: Path, rows: list[dict[str, str]]) -> float:
    """For a p-value of each gene, from 1,000 permutations."""
    inputs = [bfile, folder / "values.bed", "tensor", "--covariates", folder / "by_covariate.tsv"]
    cost = measure(python, "-m", "tensorqtl", *inputs, "--mode", "cis", "--permutations", 1000, "-o", folder)
    agreement("tensorQTL", folder / "tensor.cis_qtl.txt.gz", "pval_beta", rows)
    return cost.cpu


def quasar_seconds(program: Path, bfile: Path, folder: Path, rows: list[dict[str, str]]) -> float:
    inputs = ["--plink", bfile, "--bed", folder / "values.bed", "--cov", folder / "by_sample.tsv"]
    cost = measure(program, *inputs, "--mode", "cis", "--model", "lm", "--out", folder / "lm")
    agreement("quasar", folder / "lm-quasar-cis-region.txt", "pvalue", rows)
    return cost.cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--rounds", type=int, default=5, help="of hdherit and the floor in turn; medians count"
    )
    parser.add_argument("--gemma-genes", type=int, default=40)
    parser.add_argument("--tensorqtl", type=Path, help="a Python that has tensorQTL")
    parser.add_argument("--quasar", type=Path, help="the program of github.com/jeffreypullin/quasar")
    arguments = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    data = arguments.folder
    sources = Sources(
        bfile=data / "genotypes",
        expression=data / "expression.bed.gz",
        covariates=(data / "covariates.txt.gz",),
    )
    study = load_study(sources)
    sizes = (
        len(study.samples) - 1 - study.covariates.shape[1],
        sum(map(len, study.genotypes.positions.values())),
        len(study.genes.ids),
    )
    inputs = [
        "--bfile",
        sources.bfile,
        "--expression",
        sources.expression,
        "--covariates",
        *sources.covariates,
    ]
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "h2.tsv"
        costs, floors, untuned = [], [], []
        for _ in range(arguments.rounds):
            costs.append(measure(*HDHERIT, "run", *inputs, "--threads", 1, "--quiet", "--out", out))
            floors.append(floor_seconds(*sizes))
            untuned.append(floor_seconds(*sizes, tuned=False))
        with out.open() as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        peers = {"plink1.9 + GEMMA": gemma_loop(sources, study, rows, arguments.gemma_genes, Path(name))}
        if arguments.tensorqtl or arguments.quasar:
            write_for_qtl_mappers(sources, study, Path(name))
        if arguments.tensorqtl:
            peers["tensorQTL"] = tensorqtl_seconds(arguments.tensorqtl, sources.bfile, Path(name), rows)
        if arguments.quasar:
            peers["quasar"] = quasar_seconds(arguments.quasar, sources.bfile, Path(name), rows)
    ours, floor = median(cost.cpu for cost in costs), median(floors)
    print(f"CPU seconds: hdherit {ours:.2f}, floor {floor:.2f}")
    for peer, seconds in peers.items():
        print(f"{peer}: {seconds:.1f} CPU s, or {seconds / ours:.1f} times hdherit's")
    print(f"With LAPACK's own block size: floor {median(untuned):.2f}, ratio {ours / median(untuned):.2f}")
    met = [
        verdict("hdherit / floor", ours / floor, 3.5),
        verdict("GEMMA loop / hdherit", peers["plink1.9 + GEMMA"] / ours, 20, at_least=True),
        verdict("The fastest peer / hdherit", min(peers.values()) / ours, 10, at_least=True),
        verdict("Peak MB", max(cost.megabytes for cost in costs), 400),
    ]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
