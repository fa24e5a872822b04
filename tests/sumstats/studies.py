"""A small study with LD, its statistics in each format, and panels for it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats

import hdherit

PAIRS = [("A", "G"), ("C", "T"), ("G", "T"), ("A", "T"), ("C", "A"), ("AT", "A"), ("G", "C")]


def genotypes(rng, n_people, n_snps=300, population=0, rarity=0.4):
    """People × SNPs. Each haplotype is a Gaussian chain cut at the SNPs' frequencies."""
    own = np.random.default_rng(population)
    links = np.where(own.random(n_snps) < 0.06, 0.3, 0.99) * own.choice([-1, 1], n_snps)
    cuts = np.abs(own.normal(0, rarity, n_snps))
    chain = rng.normal(size=(n_snps, 2 * n_people))
    for snp in range(1, n_snps):
        chain[snp] = links[snp] * chain[snp - 1] + np.sqrt(1 - links[snp] ** 2) * chain[snp]
    alleles = (chain > cuts[:, None]).astype(float)
    return (alleles[:, ::2] + alleles[:, 1::2]).T


def trait(rng, X, r2, causal):
    genetic = X[:, causal] @ rng.choice([-1, 1], len(causal))
    return genetic * np.sqrt(r2) / genetic.std() + rng.normal(size=len(X)) * np.sqrt(1 - r2)


def regress(X, y, covariates=None):
    """Slopes, standard errors and p-values by least squares."""
    known = np.column_stack([np.ones(len(y)), *([] if covariates is None else [covariates])])
    X, y = (each - known @ np.linalg.lstsq(known, each, rcond=None)[0] for each in (X, y))
    freedom, squares = len(y) - known.shape[1] - 1, (X * X).sum(axis=0)
    beta = y @ X / squares
    se = np.sqrt((y @ y / squares - beta**2) / freedom)
    return beta, se, 2 * stats.t.sf(np.abs(beta / se), freedom)


def t_statistics(X, y):
    beta, se, _ = regress(X, y)
    return beta / se


def write_table(path, rows, separator="\t"):
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    path.write_text("".join(separator.join(map(str, line)) + "\n" for line in lines))
    return path


def write_genotypes(prefix, X, place=None):
    Path(f"{prefix}.fam").write_text("".join(f"0 S{each} 0 0 0 -9\n" for each in range(len(X))))
    sites = (
        f"7\trs{snp}\t0\t{(place or position)(snp)}\t{alleles(snp)[0]}\t{alleles(snp)[1]}\n"
        for snp in range(X.shape[1])
    )
    Path(f"{prefix}.bim").write_text("".join(sites))
    codes = np.pad(np.array([3, 2, 0], np.uint8)[X.T.astype(int)], ((0, 0), (0, -len(X) % 4)))
    packed = codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
    Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    return prefix


def position(snp):
    return 5_000_000 + 1000 * snp


def alleles(snp):
    """The counted one, and the other."""
    return PAIRS[snp % len(PAIRS)]


@dataclass
class Study:
    folder: Path
    X: np.ndarray
    covariates: np.ndarray
    traits: dict
    rows: list  # in the roles of --sumstats-columns

    CAUSAL = (50, 200)

    @classmethod
    def write(cls, folder, n=400):
        rng = np.random.default_rng(1)
        X, covariates = genotypes(rng, n), rng.normal(size=(n, 20))
        traits = {"G1": trait(rng, X, 0.4, list(cls.CAUSAL)), "G2": rng.normal(size=n)}
        traits = {name: 3 * y + covariates[:, 0] for name, y in traits.items()}
        write_genotypes(folder / "study", X)
        write_genotypes(folder / "panel", genotypes(rng, 200))
        for name, columns in (
            ("covariates", {f"c{at}": c for at, c in enumerate(covariates.T)}),
            ("traits", traits),
        ):
            people = [{"IID": f"S{at}"} | {key: each[at] for key, each in columns.items()} for at in range(n)]
            write_table(folder / f"{name}.tsv", people)
        genes = [
            {"gene_id": name, "chrom": 7, "start": position(150), "end": position(150)} for name in traits
        ]
        write_table(folder / "genes.tsv", genes)
        rows = [
            {"gene": name, "chrom": 7, "position": position(snp), "effect_allele": alleles(snp)[0]}
            | {"other_allele": alleles(snp)[1], "beta": beta, "se": se, "n": n, "p": p}
            for name, y in traits.items()
            for snp, (beta, se, p) in enumerate(zip(*regress(X, y, covariates), strict=True))
        ]
        write_table(folder / "sumstats.tsv", rows)
        return cls(folder, X, covariates, traits, rows)

    def inputs(self, **changes):
        """For `hdherit.scan`, with the panel."""
        given = {"bfile": self.folder / "panel", "sumstats": self.folder / "sumstats.tsv"}
        given |= {"annotation": self.folder / "genes.tsv", "threads": 1} | changes
        return {name: value for name, value in given.items() if value is not None}

    def own(self, **changes):
        """With the study's own LD."""
        own = {
            "bfile": self.folder / "study",
            "covariates": self.folder / "covariates.tsv",
            "ld": "in-sample",
        }
        return self.inputs(**own | changes)

    def of_samples(self, **changes):
        samples = {
            "expression": self.folder / "traits.tsv",
            "normalize": "none",
            "sumstats": None,
            "ld": None,
        }
        return self.own(**samples | changes)


def scan(inputs):
    return hdherit.scan(**inputs).to_pylist()
