"""Small random studies, as arrays and as files."""

from dataclasses import dataclass, replace

import numpy as np

from tests.support import SAMPLE


@dataclass(frozen=True)
class Cohort:
    dosages: np.ndarray  # samples × variants
    variants: list  # (chrom, position), sorted
    genes: list  # (id, chrom, start, end, strand), 1-based; chrom None for no position
    expression: np.ndarray  # genes × samples
    covariates: np.ndarray
    samples: list

    def write(self, folder):
        """Write the files, the .bed byte by byte, and return the keywords for `scan`."""
        folder.mkdir(exist_ok=True, parents=True)
        codes = np.select([self.dosages.T == 2, self.dosages.T == 1, self.dosages.T == 0], [0, 2, 3], 1)
        codes = np.pad(codes, ((0, 0), (0, -len(self.samples) % 4))).reshape(len(codes), -1, 4)
        (folder / "g.bed").write_bytes(b"\x6c\x1b\x01" + (codes @ [1, 4, 16, 64]).astype(np.uint8).tobytes())
        tables = {
            "g.bim": [(c, f"snp{i}", 0, at, "A", "G") for i, (c, at) in enumerate(self.variants)],
            "g.fam": [(name, name, 0, 0, 0, -9) for name in self.samples],
            "genes.tsv": [("gene_id", "chrom", "start", "end", "strand"), *(g for g in self.genes if g[1])],
            "expression.tsv": [
                ("gene_id", *self.samples),
                *((gene[0], *row) for gene, row in zip(self.genes, self.expression.tolist(), strict=True)),
            ],
            "covariates.tsv": [
                ("id", *self.samples),
                *((f"c{i}", *row) for i, row in enumerate(self.covariates.T.tolist())),
            ],
        }
        for name, rows in tables.items():
            (folder / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        files = {
            "bfile": folder / "g",
            "expression": folder / "expression.tsv",
            "annotation": folder / "genes.tsv",
        }
        return files | ({"covariates": folder / "covariates.tsv"} if self.covariates.size else {})

    def window(self, gene, flank, anchor="gene"):
        _, chrom, start, end, strand = gene
        tss, middle = start if strand == "+" else end, (start + end) // 2
        left, right = {"gene": (start, end), "tss": (tss, tss), "midpoint": (middle, middle)}[anchor]
        inside = [c == chrom and left - flank <= at <= right + flank for c, at in self.variants]
        return max(left - flank, 1), right + flank, self.dosages[:, inside]

    def reordered(self, order):
        """The same people under names that sort in another order."""
        return replace(self, samples=[self.samples[place] for place in order])


def linked_dosages(rng, n, p):
    """Each haplotype mostly copies its previous allele, so that some neighbours are in perfect LD."""
    haplotypes = np.empty((p, 2, n))
    for snp in range(p):
        fresh = rng.random((2, n)) < rng.uniform(0.02, 0.5)
        copies = rng.random((2, n)) < (rng.choice([0, 0.8, 1], p=[0.4, 0.5, 0.1]) if snp else 0)
        haplotypes[snp] = np.where(copies, haplotypes[snp - 1], fresh)
    return haplotypes.sum(axis=1).T


def random_cohort(seed, n=40, p=200, n_genes=12, n_covariates=2, missing_calls=0.0, missing_values=0.0):
    """Variants about 10 bp apart on two chromosomes; genes of every length, so that windows nest."""
    rng = np.random.default_rng(seed)
    dosages = linked_dosages(rng, n, p)
    variants = [
        (chrom, 10 * (i + 1)) for chrom, count in (("1", p - p // 4), ("2", p // 4)) for i in range(count)
    ]
    covariates = rng.normal(size=(n, n_covariates))
    genes, expression = [], []
    for gene in range(n_genes):
        snp = int(rng.integers(p))
        chrom, position = variants[snp]
        start = position + int(rng.choice([0, 0, 3]))
        genes.append(
            (f"gene{gene}", chrom, start, start + int(rng.choice([0, 10, 95, 600])), rng.choice(["+", "-"]))
        )
        near = dosages[:, max(snp - 3, 0) : snp + 3]
        values = near @ rng.normal(size=near.shape[1]) * rng.choice([0, 0.5, 3]) + covariates.sum(axis=1)
        values += rng.normal(size=n)
        if gene % 3 == 0:
            values[rng.random(n) < missing_values] = np.nan
        expression.append(values)
    dosages[rng.random(dosages.shape) < missing_calls] = np.nan
    return Cohort(dosages, variants, genes, np.array(expression), covariates, [f"s{i:03}" for i in range(n)])


def read_bed(prefix=SAMPLE / "genotypes"):
    """Samples × variants and the positions, decoded without pgenlib."""
    n = len(prefix.with_suffix(".fam").read_text().splitlines())
    packed = np.fromfile(prefix.with_suffix(".bed"), dtype=np.uint8, offset=3).reshape(-1, (n + 3) // 4, 1)
    codes = (packed >> np.array([0, 2, 4, 6], dtype=np.uint8) & 3).reshape(len(packed), -1)[:, :n]
    return np.array([2, np.nan, 1, 0])[codes].T, np.loadtxt(prefix.with_suffix(".bim"), usecols=3)


def assert_same_tables(found, expected, tolerance=1e-9):
    assert found.schema.equals(expected.schema)
    assert len(found) == len(expected)
    for name in found.column_names:
        if found[name].type == "double":
            ours, theirs = (np.array(table[name].to_pylist(), dtype=float) for table in (found, expected))
            floor = 0 if name in ("p_value", "q_value") else tolerance
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=floor, err_msg=name)
        else:
            assert found[name].to_pylist() == expected[name].to_pylist(), name
