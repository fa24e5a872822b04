"""Local ancestry, relatives and colonies, where only a stretch of the genome is given."""

from dataclasses import replace

import numpy as np
import pytest

from tests.core.cohorts import Cohort
from tests.related import genomes
from tests.related.genomes import UNCORRECTED, column, decision, scan
from tests.support import as_arguments, refusal, succeed

N, P, SPACING = 400, 400, 25_000  # 10 Mb


def written(folder, dosages, traits, covariates=None, spacing=SPACING):
    """The genes are at SNPs 30, 200 and 370 in turn."""
    cohort = genomes.study(dosages, traits, 3, covariates)
    places = (at // 2 * spacing // SPACING for _, _, at, *_ in cohort.genes)
    genes = [(name, chrom, at, at, "+") for (name, chrom, *_), at in zip(cohort.genes, places, strict=True)]
    return replace(cohort, genes=genes, variants=[("1", spacing * (1 + i)) for i in range(P)]).write(folder)


def dry_run(*study):
    return "run", *as_arguments(written(*study)), "--dry-run"


def with_qtls(rng, dosages, count=60):
    snps = dosages[:, np.resize([30, 200, 370], count)].T
    return 0.65 * snps / snps.std(axis=1, keepdims=True) + rng.normal(size=snps.shape)


def mosaics(rng, draw, switches):
    """People × 2 × SNPs. `draw` gives each person's labels for that many segments of each copy."""
    segments = np.cumsum(rng.random((N, 2, P)) < switches / P, axis=2)
    return np.take_along_axis(draw(segments.max() + 1), segments, axis=2)


@pytest.fixture(scope="module")
def admixed():
    rng = np.random.default_rng(0)
    shares, frequencies = rng.beta(2, 6, (N, 1)), rng.beta(3, 3, (2, P))
    frequencies[:, [30, 200, 370]] = [[0.1], [0.9]]
    local = mosaics(rng, lambda count: (rng.random((N, 2, count)) < shares[:, None]) * 1, 0.7)
    return (rng.random(local.shape) < frequencies[local, np.arange(P)]).sum(axis=1) * 1.0, shares


def test_local_ancestry_is_left_in_the_windows(admixed, tmp_path):
    dosages, shares = admixed
    files = written(tmp_path, dosages, with_qtls(np.random.default_rng(1), dosages) + 3 * shares.T, shares)
    table = scan(files, equalize_ancestries=False)
    assert not decision(table)["genotype_pcs"]
    assert column(table, "r2_realized") == pytest.approx(column(scan(files, **UNCORRECTED), "r2_realized"))


def test_traits_that_follow_global_ancestry_need_it_from_elsewhere(admixed, tmp_path):
    (dosages, shares), rng = admixed, np.random.default_rng(2)
    traits = rng.normal(size=(60, N))
    succeed(*dry_run(tmp_path, dosages, traits))
    command = dry_run(tmp_path, dosages, traits + 3 * shares.T)
    assert "genome-wide PCs" in refusal(*command)
    succeed(*command, "--genotype-pcs", 0)


def test_inbred_lines_along_a_cline_keep_their_component(tmp_path):
    rng = np.random.default_rng(3)
    lines = 2.0 * (rng.random((N, P)) < rng.dirichlet([1, 1], N) @ rng.beta(1, 1, (2, P)))
    lines[rng.random(lines.shape) < 0.03] = 1  # errors
    assert decision(scan(written(tmp_path, lines, rng.normal(size=(1, N)))))["genotype_pcs"] == 1


@pytest.mark.parametrize("spacing", [SPACING, SPACING // 10])
def test_sibs_stop_the_run_only_if_their_traits_are_alike(tmp_path, spacing):
    rng = np.random.default_rng(4)
    dosages = genomes.sibships(rng, N // 2, 2)[:, :P]
    if spacing < SPACING:
        dosages[:, 1::2] = dosages[:, ::2]  # a short file must be dense
    traits = with_qtls(rng, dosages)
    assert (
        "The traits show no relatives" in succeed(*dry_run(tmp_path, dosages, traits, None, spacing)).stderr
    )
    traits += 0.7 * rng.normal(size=(60, N // 2)).repeat(2, axis=1)
    command = dry_run(tmp_path, dosages, traits, None, spacing)
    assert "samples are related" in refusal(*command)
    succeed(*command, "--kinship", "none")


def test_strangers_who_share_a_haplotype_and_its_qtl_are_no_relatives(tmp_path):
    rng = np.random.default_rng(5)
    strands = genomes.haplotypes(rng, N)[:, :, :P]
    strands[1::2, 0] = strands[::2, 0]
    dosages = strands.sum(axis=1)
    succeed(*dry_run(tmp_path, dosages, with_qtls(rng, dosages, 1) + 3 * (dosages[:, 30] == 1)))
    succeed(*dry_run(tmp_path, dosages, dosages[:, :40].T + rng.normal(size=(40, N))))


def test_strangers_who_share_untyped_causal_snps_in_a_sparse_file_are_no_relatives(tmp_path, monkeypatch):
    """Each haplotype comes from one of 30 founders, and has an effect that the 12 SNPs hardly tell."""
    rng = np.random.default_rng(8)
    founders = rng.integers(30, size=(2, 2000))
    dosages = (rng.random((30, 12)) < 0.5)[founders].sum(axis=0) * 1.0
    traits = 0.4 * rng.normal(size=(60, 30))[:, founders].sum(axis=1) + rng.normal(size=(60, 2000))
    genes = [(f"g{number}", "1", 5, 6, "+") for number in range(60)]
    places, samples = [("1", 1 + 1000 * i) for i in range(12)], [f"s{i}" for i in range(2000)]
    files = Cohort(dosages, places, genes, traits, np.empty((2000, 0)), samples).write(tmp_path)
    command = "run", *as_arguments(files), "--dry-run"
    succeed(*command)
    for name in ("_DENSE", "_FEWEST_DENSE_SNPS"):
        monkeypatch.setattr(f"hdherit.relatedness.decision.{name}", 0)
    assert "samples are related" in refusal(*command)


def test_a_colony_keeps_its_haplotypes_and_stops_if_its_traits_have_a_background(tmp_path):
    rng = np.random.default_rng(6)
    founders, family = rng.random((3, P)) < 0.5, np.arange(N) // 10
    founders[:, [30, 200, 370]] = np.arange(3)[:, None] < 1
    parents = mosaics(rng, lambda count: rng.integers(3, size=(N, 2, count)), 0.3)
    inherited = parents[2 * family[:, None] + np.arange(2), rng.integers(2, size=(N, 2))]
    dosages = founders[inherited, np.arange(P)].sum(axis=1) * 1.0
    traits = with_qtls(rng, dosages)
    assert not decision(scan(written(tmp_path, dosages, traits)))["genotype_pcs"]
    background = 0.7 * rng.normal(size=(60, N // 10))[:, family]
    assert "samples are related" in refusal(*dry_run(tmp_path, dosages, traits + background))


def test_separate_populations_keep_their_component_whatever_their_heterozygosity(tmp_path):
    rng = np.random.default_rng(7)
    dosages = 2.0 * (rng.random((N, P)) < rng.beta(2, 2, (2, P)).repeat([80, N - 80], axis=0))
    dosages[rng.random((N, P)) < 0.45] = 1
    assert decision(scan(written(tmp_path, dosages, rng.normal(size=(1, N)))))["genotype_pcs"] == 1


@pytest.mark.parametrize("n_traits", [1, 20])
def test_populations_in_one_megabase_stop_the_run_only_if_the_traits_follow_them(tmp_path, n_traits):
    rng, second = np.random.default_rng(9), np.arange(N) >= N // 2
    dosages, traits = genomes.two_populations(rng, N // 2)[:, :P], rng.normal(size=(n_traits, N))
    traits -= np.outer(traits @ (second - 0.5), second - 0.5) * 4 / N
    succeed(*dry_run(tmp_path, dosages, traits, None, SPACING // 10))
    traits += rng.choice([-1, 1], (n_traits, 1)) * second
    succeed(*dry_run(tmp_path, dosages, traits, second[:, None] * 1.0, SPACING // 10))
    command = dry_run(tmp_path, dosages, traits, None, SPACING // 10)
    assert "ancestry of several populations" in refusal(*command)
    succeed(*command, "--genotype-pcs", 0)


def test_one_population_may_follow_the_first_component_of_a_short_file(tmp_path):
    rng = np.random.default_rng(10)
    dosages = genomes.unrelated(rng, N)[:, :P]
    dosages[:, :100] = dosages[:, [30]]
    succeed(*dry_run(tmp_path, dosages, dosages[:, 30] + rng.normal(size=(20, N)), None, SPACING // 10))
