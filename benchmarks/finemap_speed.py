"""The CPU time of `hdherit finemap` over that of `hdherit run`, and beside susieR and glmnet.

Those two are timed on a few evenly spaced genes, for the six fits that cross-validation and the final
weights take, with glmnet set as FUSION sets it. Exits with 1 if the ratio passes 25.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from effects_coverage import spaced_loci
from measure import HDHERIT, measure, verdict

from hdherit.analyses.export.models import Filters
from hdherit.estimators.finemap.estimator import CV_MAX_P
from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources
from hdherit.model.ranks import rank_normalize
from hdherit.results.files import read_results

OTHERS = """
y <- readBin("trait", "double", file.size("trait") / 8)
X <- matrix(readBin("snps", "double", file.size("snps") / 8), nrow = length(y))
invisible(lapply(c("susieR", "glmnet"), loadNamespace))
seconds <- function(fit) sum(system.time(for (fold in 0:5) {
    training <- seq_along(y) %% 5 != fold
    fit(X[training, ], y[training])
})[1:2])
cat(seconds(function(X, y) susieR::susie(X, y, L = 10)),
    seconds(function(X, y) glmnet::cv.glmnet(X, y, alpha = 0.5, nfolds = 5, standardize = FALSE)))
"""


def seconds_in_r(locus, folder):
    (locus.window.centred / locus.window.variants.sd[:, None]).tofile(folder / "snps")
    locus.adjustment.residuals(locus.adjustment.apply(rank_normalize(locus.values))).tofile(folder / "trait")
    (folder / "time.R").write_text(OTHERS)
    done = subprocess.run(["Rscript", "time.R"], cwd=folder, capture_output=True, text=True, check=True)
    return [float(word) for word in done.stdout.split()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("bfile", "expression", "covariates"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--genes-in-r", type=int, default=3)
    given = parser.parse_args()
    study = load_study(
        Sources(bfile=given.bfile, expression=given.expression, covariates=(given.covariates,))
    )
    n_genes = len(study.genes.ids)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        common = ["--bfile", given.bfile, "--expression", given.expression, "--covariates", given.covariates]
        common += ["--threads", 1, "--quiet", "--out"]
        costs = {
            "run": measure(*HDHERIT, "run", *common, folder / "h2.tsv"),
            "finemap": measure(*HDHERIT, "finemap", *common, folder / "default"),
            "finemap --cv-max-p 1": measure(*HDHERIT, "finemap", *common, folder / "all", "--cv-max-p", 1),
        }
        for command, cost in costs.items():
            print(f"{command}: {cost.cpu:.1f} s, {cost.cpu / n_genes:.4f} a gene, {cost.megabytes:.0f} MB")
        size = (folder / "default" / "snps.parquet").stat().st_size
        print(f"snps.parquet: {size / n_genes:,.0f} bytes a gene")
        genes = read_results(folder / "all").table.to_pylist()
        predicted = (gene for gene in genes if (gene["twas_cv_r2"] or 0) >= Filters.min_r2)
        passing = [
            gene["p_value"] > CV_MAX_P for gene in predicted if gene["twas_cv_p_value"] <= Filters.max_p
        ]
        print(f"Export's filters pass {len(passing)} genes, of which the default skips {sum(passing)}")
        in_r = [seconds_in_r(locus, folder) for locus in spaced_loci(study, given.genes_in_r, 1_000_000)]
    for method, seconds in zip(("susieR", "glmnet"), zip(*in_r, strict=True), strict=False):
        print(f"{method}: {sum(seconds) / len(seconds):.2f} s a gene, on {len(seconds)} genes")
    run = costs.pop("run").cpu
    return sum(not verdict(f"{command} / run", cost.cpu / run, 25) for command, cost in costs.items()) > 0


if __name__ == "__main__":
    sys.exit(main())
