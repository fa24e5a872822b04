"""What a learned prior gains on real genes, and whether it keeps size and coverage: see docs/partition.md.

    python benchmarks/partition_prior.py DATA real PRIOR [--every 1]
    python benchmarks/partition_prior.py DATA simulated PRIOR [--genes 20] [--draws 10]

DATA holds geuvadis_chr22/, and PRIOR is the prior.json that `hdherit partition` learned there. `real` runs
`run` on all genes and `finemap` on the heritable ones, with and without it. `simulated` draws causal SNPs
from the prior, or evenly from the window. A trait with "all" causal SNPs has effects of those variances.
"""

import argparse
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq
from effects_coverage import show, spaced_loci

import hdherit
from hdherit.cli import main as command
from hdherit.estimators.finemap.gene import FineMapper
from hdherit.estimators.learned.prior import prior_of_genes
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.registry import DEFAULT
from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources
from hdherit.model.trait import prepare_trait
from hdherit.results.files import read_results
from hdherit.results.rows import numbers, significant


def real(files: dict[str, Path], prior: Path, every: int, folder: Path) -> None:
    rows, sizes, genes = [], [], folder / "genes.txt"
    for name, given in (("default", None), ("learned", prior)):
        started = time.process_time()
        table = hdherit.scan(**files, prior=given, threads=1)
        seconds, heritable = time.process_time() - started, significant(table)
        if given is None:
            genes.write_text("\n".join(table["gene_id"].filter(heritable).to_pylist()[::every]))
        options = (
            files | {"genes": genes, "threads": 1, "out": folder / name} | ({"prior": given} if given else {})
        )
        command(["finemap", "--quiet", *(f"--{k}={v}" for k, v in options.items())], standalone_mode=False)
        snps = pq.read_table(folder / name / "snps.parquet").drop_null().to_pylist()
        sets = defaultdict(int)
        for snp in snps:
            sets[snp["gene_id"], snp["credible_set"]] += 1
        sizes.append(sets)
        accuracy = np.nan_to_num(numbers(read_results(folder / name).table, "cv_r2")).mean()
        figures = numbers(table, "ci_realized_length").mean(), accuracy, np.mean(list(sets.values())), seconds
        certain = sum(snp["pip"] > 0.9 for snp in snps)
        rows.append([name, heritable.sum(), len(sets), certain, *(f"{each:.4g}" for each in figures)])
    # Weak signals gain sets, so compare also the genes that have equally many.
    counts = [defaultdict(int) for _ in sizes]
    for count, sets in zip(counts, sizes, strict=True):
        for gene, _ in sets:
            count[gene] += 1
    for row, sets in zip(rows, sizes, strict=True):
        row.append(
            f"{np.mean([n for (gene, _), n in sets.items() if counts[0][gene] == counts[1][gene]]):.1f}"
        )
    header = (
        "Prior",
        "Heritable",
        "Sets",
        "pip > .9",
        "Interval",
        "cv_r2",
        "Set size",
        "CPU s of run",
        "Same sets",
    )
    show(header, rows)


def simulated(files: dict[str, Path], prior: Path, n_genes: int, draws: int, with_sets: bool) -> None:
    study = load_study(Sources(**files | {"covariates": (files["covariates"],)}))
    priors, rng, found = prior_of_genes(prior, study), np.random.default_rng(0), defaultdict(list)
    for locus in spaced_loci(study, n_genes, 1_000_000):
        window, m = locus.window, locus.adjustment.dimensions
        context = GeneContext(chrom=locus.chrom, span=locus.span, prior=priors(locus.gene_id))
        weights, snps = context.prior(window, context), window.centred / window.variants.sd[:, None]
        places = {"prior": weights.test, "even": np.full(len(snps), 1 / len(snps))}

        def gene_of(values, locus=locus, context=context):
            return model_gene(locus.window, prepare_trait(values, locus.adjustment, "none"), context)

        for _ in range(10 * draws):
            found["size"].append(
                DEFAULT["test"].fit(gene_of(rng.normal(size=snps.shape[1])))["p_value"] <= 0.05
            )
        scenarios = [("prior", 1, 0.0), *product(places, (1, 3, "all"), (0.05, 0.3))]
        for (place, count, r2), _ in product(scenarios, range(draws)):
            causal = np.arange(len(snps)) if count == "all" else rng.choice(len(snps), count, p=places[place])
            sizes = np.sqrt(places[place]) if count == "all" else 1
            genetic = (sizes * rng.normal(size=len(causal))) @ snps[causal]
            genetic *= np.sqrt(r2 / (1 - r2) * m / np.sum(locus.adjustment.apply(genetic) ** 2))
            gene = gene_of(genetic + rng.normal(size=len(genetic)))
            row = DEFAULT["realized"].fit(gene)
            found["interval", place, count, r2].append(
                row["ci_realized_low"] <= r2 <= row["ci_realized_high"]
            )
            if count != "all" and r2 and with_sets:
                numbers_of_sets = FineMapper(gene).credible_set
                each_set = np.unique(numbers_of_sets[~np.isnan(numbers_of_sets)])
                found["sets", place, count, r2] += [number in numbers_of_sets[causal] for number in each_set]
    show(
        ("What", "Count", "Share"), ((key, len(each), f"{np.mean(each):.3f}") for key, each in found.items())
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("traits", choices=["real", "simulated"])
    parser.add_argument("prior", type=Path)
    parser.add_argument("--every", type=int, default=1, help="Fine-map every so many heritable genes.")
    parser.add_argument("--genes", type=int, default=20)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--no-sets", action="store_true", help="Leave out fine-mapping, which takes longest.")
    given = parser.parse_args()
    names = {"bfile": "genotypes", "expression": "expression.bed.gz", "covariates": "covariates.txt.gz"}
    files = {option: given.data / "geuvadis_chr22" / name for option, name in names.items()}
    if given.traits == "simulated":
        simulated(files, given.prior, given.genes, given.draws, not given.no_sets)
    else:
        with TemporaryDirectory() as folder:
            real(files, given.prior, given.every, Path(folder))


if __name__ == "__main__":
    main()
