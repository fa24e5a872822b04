"""Print Table 1 of Dicker and Erdogdu beside ours, given one result file for each pruning seed."""

import sys
from pathlib import Path

import numpy as np

from hdherit.results.files import read_results
from hdherit.results.summary import Summary, summarize
from hdherit.results.text import decimal

# Mean and SD over the paper's 100 genes.
PUBLISHED = {
    "ci_fe_length": (0.43, 0.13),
    "ci_re_length": (0.47, 0.14),
    "ci_mm_length": (0.45, 0.26),
    "r2_mle": (0.21, 0.21),
    "r2_mm": (0.22, 0.23),
}
COLUMNS = (*PUBLISHED, "r2_realized", "ci_realized_length")


def line(column: str, summaries: list[Summary]) -> list[str]:
    spreads = [
        next(
            row.estimate if row.method.estimate == column else row.length
            for row in summary.methods
            if column in (row.method.estimate, row.method.length)
        )
        for summary in summaries
    ]
    means, sds = np.array([(spread.mean, spread.sd) for spread in spreads]).T
    ours = [decimal(value, 4) for value in (means.mean(), sds.mean(), means.min(), means.max())]
    published = [decimal(value, 2) for value in PUBLISHED.get(column, (None, None))]
    return [column, *published, *ours, str(min(spread.count for spread in spreads))]


if __name__ == "__main__":
    by_seed = [summarize(read_results(Path(name)).table) for name in sys.argv[1:]]
    print("quantity\tpublished_mean\tpublished_sd\tmean\tsd\tlowest_mean\thighest_mean\tn_genes")
    for quantity in COLUMNS:
        print(*line(quantity, by_seed), sep="\t")
