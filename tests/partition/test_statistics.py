"""The pieces of a part against their formulas, and the whole against a known truth."""

import csv

import numpy as np
import pytest

from hdherit.analyses.partition.gene import draw
from hdherit.analyses.partition.own_ld import Scores
from hdherit.analyses.partition.shares import distance_rows
from hdherit.estimators.learned.features import GeneSite, distance_features
from tests.core.cohorts import Cohort
from tests.support import as_arguments, succeed


def test_a_sample_is_small_and_its_sums_are_unbiased():
    rng = np.random.default_rng(0)
    importance, values = rng.lognormal(0, 2, 200), rng.random(200)
    samples = [draw(importance, 20, rng) for _ in range(4000)]
    assert max(len(drawn) for drawn, _ in samples) <= 20
    sums = [weights @ (importance * values)[drawn] for drawn, weights in samples]
    assert np.mean(sums) == pytest.approx(importance @ values, rel=0.005)


@pytest.mark.parametrize("outside", [0, 25])
def test_scores_are_their_formula_with_noise_at_0_and_the_guess_at_1(outside):
    rng, k, m = np.random.default_rng(1), 30, 30 + outside
    snps = np.cumsum(rng.normal(size=(80, k)), axis=0)
    snps /= np.linalg.norm(snps, axis=1, keepdims=True)
    guess, y = rng.dirichlet(np.ones(80)), rng.normal(size=m)
    weights = guess[:, None] * np.column_stack([np.ones(80), rng.random(80) < 0.3])
    scores = Scores.of(np.float32(snps), np.float32(weights), m)

    X = np.pad(snps, ((0, 0), (0, outside)))
    W = np.linalg.inv(np.eye(m) + 7 * np.sqrt(m) * (X.T * guess) @ X)
    forms = [W @ (X.T * each) @ X @ W for each in weights.T]
    forms = np.array([form - np.trace(form) * W @ W / np.trace(W @ W) for form in forms])
    expected = forms @ y @ y / np.vdot(forms[0], (X.T * guess) @ X)
    assert scores.of_vectors(np.float32(y[None, :k]), y[k:] @ y[k:])[0] == pytest.approx(expected, rel=1e-3)
    assert guess @ scores.of_vectors(np.float32(snps))[:, 0] == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(
    ("strand", "names"),
    [
        (1, ["10-30 kb upstream", "0-10 kb upstream", "inside the gene", "100-300 kb downstream"]),
        (-1, ["10-30 kb downstream", "0-10 kb downstream", "inside the gene", "100-300 kb upstream"]),
        (0, ["10-30 kb either side", "0-10 kb either side", "inside the gene", "100-300 kb either side"]),
    ],
)
def test_distances_follow_the_strand(strand, names):
    positions = np.array([489_999, 490_000, 530_000, 700_000])
    sites = GeneSite(500_000, 550_000, strand).sites(positions)
    assert [[name for name, row in distance_rows().items() if row[site]] for site in sites] == [
        [n] for n in names
    ]
    mirrored = GeneSite(450_000, 500_000, -strand).sites(1_000_000 - positions)
    assert (distance_features()[mirrored] == distance_features()[sites]).all()


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Three causal SNPs a gene: near it, mostly upstream, and eight times as often in one set."""
    rng, folder, n, n_genes = np.random.default_rng(2), tmp_path_factory.mktemp("planted"), 300, 200
    offsets, rows, genes, values, truth = 2000 * np.arange(-30, 31), [], [], [], []
    enriched, sizes = rng.random((n_genes, 61)) < 0.15, rng.choice([1, 2, 8], (n_genes, 61))
    for gene in range(n_genes):
        # Blocks of near copies. The SNPs of the largest have the most LD.
        firsts = np.repeat(np.arange(61), sizes[gene])[:61]
        sizes[gene], blocks = sizes[gene][firsts], rng.binomial(2, 0.3, (61, n))[firsts]
        rows.append(np.where(rng.random((61, n)) < 0.1, rng.binomial(2, 0.3, (61, n)), blocks))
        strand, middle = rng.choice([1, -1]), 300_000 * (gene + 1)
        chances = 8.0 ** enriched[gene] * np.where(strand * offsets < 0, 3, 1) / (np.abs(offsets) + 5000)
        causal, effects = rng.choice(61, 3, p=chances / chances.sum()), rng.choice([1, -1], 3)
        values.append(0.5 * effects @ rows[-1][causal] + rng.normal(size=n))
        genes.append((f"gene{gene}", "1", middle, middle, "+" if strand > 0 else "-"))
        truth.append([enriched[gene][causal].mean(), np.mean(strand * offsets[causal] < 0)])
    positions = 300_000 * np.arange(1, n_genes + 1)[:, None] + offsets
    members = {
        "enriched": enriched,
        "near": np.tile(np.abs(offsets) < 15_000, (n_genes, 1)),
        "linked": sizes == 8,
    }
    lines = (f"1\t{at - 1}\t{at}\t{name}\n" for name, held in members.items() for at in positions[held])
    (folder / "sets.bed").write_text("".join(lines))
    variants, samples = [("1", int(at)) for at in positions.ravel()], [f"s{i:03}" for i in range(n)]
    cohort = Cohort(
        np.vstack(rows).T * 1.0, variants, genes, np.array(values), rng.normal(size=(n, 1)), samples
    )
    options = cohort.write(folder) | {"window": "60kb", "threads": 1, "kinship": "none", "genotype_pcs": 0}
    succeed("partition", *as_arguments(options), "--snp-sets", folder / "sets.bed", "--out", folder / "out")
    with (folder / "out" / "shares.tsv").open() as file:
        return (
            {row["name"]: row for row in csv.DictReader(file, delimiter="\t")},
            np.mean(truth, axis=0),
            enriched,
        )


def test_a_planted_enrichment_is_found_with_its_share(planted):
    rows, (share, upstream), enriched = planted
    row = {name: float(value) for name, value in rows["enriched"].items() if name[:2] in ("sn", "r2", "en")}
    assert row["snp_share"] == pytest.approx(enriched.mean(), abs=1e-6)
    assert abs(row["r2_share"] - share) < 3 * row["r2_share_se"] < 0.12
    assert 4 < row["enrichment_low"] < 8 < row["enrichment_high"] < 16
    found = sum(float(row["r2_share"]) for name, row in rows.items() if name.endswith("upstream"))
    assert found == pytest.approx(upstream, abs=0.08)


def test_sets_that_are_only_near_genes_or_in_high_ld_are_not_enriched(planted):
    rows = planted[0]
    assert float(rows["near"]["r2_share"]) > 1.5 * float(rows["near"]["snp_share"])
    for name in ("near", "linked"):
        assert 0.3 < float(rows[name]["enrichment_low"]) < 1 < float(rows[name]["enrichment_high"]) < 3
