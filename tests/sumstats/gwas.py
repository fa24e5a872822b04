"""One region of a large study, whose statistics can be written under any headings."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import stats

import hdherit
from tests.sumstats.studies import alleles, genotypes, position, trait, write_genotypes, write_table

N, P, CAUSAL = 8000, 150, 70


@cache
def people():
    return genotypes(np.random.default_rng(0), N, P)


def regression_of(X, y):
    """By name: what any format can hold of a linear regression."""
    n, x, y = len(y), X - X.mean(axis=0), y - y.mean()
    squares = (x * x).sum(axis=0)
    beta, r2 = y @ x / squares, (y @ x) ** 2 / squares / (y @ y)
    se, score_se = np.sqrt((1 - r2) * (y @ y) / (n - 2) / squares), np.sqrt(y @ y / (n - 1) / squares)
    # The normal quantile of the likelihood ratio test's p-value, which underflows.
    z = np.sign(beta) * np.sqrt(-n * np.log1p(-r2))
    found = {"beta": beta, "se": se, "score_se": score_se, "z": z, "z_se": beta / z, "f": X.mean(axis=0) / 2}
    log_p = -(stats.norm.logsf(np.abs(beta / se)) + np.log(2)) / np.log(10)
    return found | {"n": np.full(len(z), n), "p": 10**-log_p, "log_p": log_p}


@dataclass
class Gwas:
    folder: Path
    y: np.ndarray

    @classmethod
    def write(cls, folder, r2):
        write_genotypes(folder / "panel", genotypes(np.random.default_rng(1), 400, P))
        (folder / "r.bed").write_text(f"7\t0\t{position(P)}\n")
        return cls(folder, trait(np.random.default_rng(2), people(), r2, [CAUSAL]))

    def rows(self, headings, tests=None):
        """`headings` are HEADING=name, or HEADING=:text."""
        tests, rows = regression_of(people(), self.y) if tests is None else tests, []
        for snp in range(P):
            row = {name: values[snp] for name, values in tests.items()}
            row |= {"chrom": 7, "at": position(snp), "id": f"rs{snp}", "place": f"7:{position(snp)}"}
            row |= dict(zip(("effect", "other"), alleles(snp), strict=True))
            items = (item.split("=") for item in headings.split())
            rows.append({heading: name[1:] if name[0] == ":" else row[name] for heading, name in items})
        return rows

    def inputs(self, rows, **options):
        path = rows if isinstance(rows, Path) else write_table(self.folder / "gwas.tsv", rows)
        files = {"bfile": self.folder / "panel", "regions": self.folder / "r.bed", "sumstats": path}
        return files | {"threads": 1} | options

    def scan(self, rows, **options):
        return hdherit.scan(**self.inputs(rows, **options)).to_pylist()[0]


PLAIN = "chrom=chrom position=at effect_allele=effect other_allele=other beta=beta se=se n=n"
