"""LeafCutter's tables."""

import numpy as np
import pytest
from scipy import stats

from hdherit.inputs.splicing import _fit, _quantiles, depth_free_shares
from hdherit.model.ranks import rank_normalize
from tests.inputs.tiny import N_SAMPLES, transposed


class Junctions:
    """Three introns at each gene."""

    def __init__(self, tiny, depths):
        rng = np.random.default_rng(0)
        self.samples = tiny.samples
        self.ids = [
            f"chr22:{gene[2] + 100 * k}:{gene[2] + 1000 + 300 * k}:clu_{i}_+"
            for i, gene in enumerate(tiny.genes)
            for k in range(3)
        ]
        totals = np.broadcast_to(depths, (len(tiny.genes), N_SAMPLES))
        usage = rng.dirichlet([9, 5, 2], totals.shape)
        self.reads = rng.multinomial(totals, usage).transpose(0, 2, 1).reshape(-1, N_SAMPLES)
        self.totals = np.repeat(totals, 3, axis=0)

    def ratios(self):
        rows = zip(self.ids, self.reads, self.totals, strict=True)
        lines = [[name, *map("{}/{}".format, reads, totals)] for name, reads, totals in rows]
        return [" ".join(line) for line in [["chrom", *self.samples], *lines]]

    def numerators(self):
        return [self.samples, *([name, *row] for name, row in zip(self.ids, self.reads, strict=True))]


def test_counts_become_shares_and_a_cluster_without_reads_is_missing(tiny):
    table = Junctions(tiny, np.append([0, 0], np.full(N_SAMPLES - 2, 40)))
    expected = np.where(table.totals > 0, table.reads / 40, np.nan)
    as_rows = transposed([["IID", *tiny.samples], *table.numerators()[1:]])
    for rows in (table.ratios(), table.numerators(), as_rows):
        for counts in ("auto", "yes"):
            np.testing.assert_array_equal(tiny.load(expression=rows, counts=counts).genes.values, expected)


def test_an_intron_alone_has_the_values_and_the_window_that_it_has_in_its_cluster(tiny):
    table = Junctions(tiny, np.random.default_rng(1).poisson(20, N_SAMPLES))
    whole = tiny.load(expression=table.ratios()).genes
    np.testing.assert_array_equal(np.sort(whole.values), np.sort(table.reads / table.totals))
    for rows in (table.ratios(), table.numerators()):
        alone = tiny.load(expression=rows, genes=(table.ids[4],)).genes
        np.testing.assert_array_equal(alone.values, whole.values[4:5])
        assert (alone.start[0], alone.end[0]) == (tiny.genes[1][2] + 1, tiny.genes[1][2] + 1600)
    chosen = tiny.scan(expression=table.numerators(), genes=("chr22:clu_1_+",))
    assert [(row["gene_id"], row["group_id"]) for row in chosen] == [
        (i, "chr22:clu_1_+") for i in table.ids[3:6]
    ]


def test_the_normalized_table_is_read_as_it_is(tiny):
    ids = Junctions(tiny, 1).ids
    values = np.random.default_rng(2).normal(size=(len(ids), N_SAMPLES))
    header = ["#Chr", "start", "end", "ID", *tiny.samples]
    rows = [[*name.split(":")[:3], name, *row] for name, row in zip(ids, values.tolist(), strict=True)]
    genes = tiny.load(expression=[header, *rows], phenotype_groups="auto").genes
    np.testing.assert_array_equal(genes.values, values)
    assert len(set(genes.groups)) == len(set(genes.start)) == len(set(genes.end)) == len(tiny.genes)
    # GTEx adds the gene to the ID, and gives its TSS.
    rows = [["22", 99, 100, f"{name}:ENSG1.2", *rest] for _, _, _, name, *rest in rows]
    at_tss = tiny.load(expression=[header, *rows], phenotype_groups="auto").genes
    assert (set(at_tss.start), at_tss.groups) == ({100}, genes.groups)


@pytest.mark.parametrize(
    ("cell", "words"), [("3-Oct", ("line 3", "dates")), ("11/10", ("11 of", "no count"))]
)
def test_a_cell_that_is_no_ratio(tiny, cell, words):
    lines = Junctions(tiny, 10).ratios()
    lines[2] = f"{lines[2].rpartition(' ')[0]} {cell}"
    tiny.refuses(*words, expression=lines)


def test_odd_ids_do_not_turn_introns_into_genes(tiny):
    table = Junctions(tiny, 10)
    table.ids[:3] = [name.replace("chr22", "HLA-A*01:01") for name in table.ids[:3]]
    table.ids[3:6] = [name.replace(":", ".") for name in table.ids[3:6]]
    np.testing.assert_array_equal(tiny.load(expression=table.numerators()).genes.values, table.reads / 10)
    table.ids[-1] = "Total"
    tiny.refuses("introns", "'Total'", expression=table.numerators())


@pytest.mark.parametrize(("a", "b"), [(0.5, 12), (20, 20), (300, 10)])
def test_quantiles_are_those_of_the_beta_binomial(a, b):
    rng = np.random.default_rng(3)
    totals = np.ceil(rng.lognormal(3.5, 1.3, 3000))
    reads, within = rng.binomial(totals.astype(int), rng.beta(a, b, 3000)).astype(float), rng.random(3000)
    mean, overdispersion = _fit(reads / totals, totals)
    assert (mean, overdispersion) == pytest.approx((a / (a + b), 1 / (1 + a + b)), rel=0.2)
    some = reads[:200], totals[:200], *(np.array([mean, 1 - mean]) * (1 / overdispersion - 1))
    expected = stats.betabinom.cdf(*some) - (1 - within[:200]) * stats.betabinom.pmf(*some)
    np.testing.assert_allclose(_quantiles(reads, totals, within)[:200], expected, atol=0.005)


def test_depth_alone_moves_plain_shares_but_not_these():
    rng = np.random.default_rng(4)
    genotypes = rng.binomial(2, 0.5, 20_000)
    totals = 1 + rng.poisson(5 * 2.0**genotypes)
    reads = rng.binomial(totals, rng.beta(1, 30, len(totals)))

    def z(shares):
        return abs(np.corrcoef(genotypes, rank_normalize(shares))[0, 1]) * np.sqrt(len(shares))

    assert z(reads / totals) > 8
    assert z(depth_free_shares(reads.astype(float), totals.astype(float), "intron")) < 3
