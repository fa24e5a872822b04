"""The mean over genes, its standard error, and gene sets."""

import csv
import io

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from hdherit.results.jackknife import genome_blocks
from hdherit.results.mean import mean_r2, set_means
from tests.report.tables import gene, saved, table_of, whole_genome
from tests.support import ROOT, refusal, succeed


def along_a_chromosome(r2, spacing=100_000):
    """Genes with these unbiased estimates, in 100 samples."""
    return [
        gene(
            f"ENSG{i}.2",
            0.5,
            r2_for_mean=value,
            window_start=1 + i * spacing,
            window_end=2_000_001 + i * spacing,
        )
        for i, value in enumerate(r2)
    ]


def printed(*arguments):
    return list(csv.DictReader(io.StringIO(succeed("summary", *arguments, "--tsv").stdout), delimiter="\t"))


def test_equal_blocks_give_the_t_interval_of_their_means_with_an_allowance_for_ld():
    r2 = np.random.default_rng(0).normal(0.1, 0.1, 200)
    mean = mean_r2(table_of([*along_a_chromosome(r2), gene("tied", 1.0, "mostly_tied")]), 0.9)
    se = np.hypot(stats.sem(r2.reshape(10, 20).mean(axis=1)), 0.02 * np.sqrt(2) * r2.mean())
    assert (mean.n_genes, mean.n_blocks, mean.of_total) == (200, 10, None)
    assert (mean.r2.low, mean.r2.high) == pytest.approx(stats.t.interval(0.9, 9, r2.mean(), se))
    assert (mean.r2.value, mean.r2.p_value) == pytest.approx((r2.mean(), 2 * stats.t.sf(r2.mean() / se, 9)))


def test_every_form_gives_the_same_standard_error(tmp_path):
    """Here the blocks agree, so the allowance is all of it."""
    path = saved([row | {"n_samples": 800} for row in along_a_chromosome([0.5] * 100)], tmp_path / "h2.tsv")
    assert printed(path)[-1]["r2_mean_se"] == "0.010000"
    assert "0.500 (SE 0.010)" in succeed("summary", path).stdout


def test_the_share_of_the_total_weights_each_gene_by_its_own_variance_left():
    table = pa.Table.from_pylist(
        [
            row | {"variance_left": left}
            for row, left in zip(along_a_chromosome([0.4, 0]), (0.5, 1), strict=True)
        ]
    )
    assert mean_r2(table).of_total.value == pytest.approx(0.1)


def test_the_interval_covers_although_neighbours_are_correlated():
    rng = np.random.default_rng(1)
    table = table_of(along_a_chromosome(np.zeros(400)))
    covered, naive = [], []
    for _ in range(300):
        r2 = np.convolve(rng.normal(size=405), np.ones(6), "valid")
        mean = mean_r2(
            table.set_column(table.column_names.index("r2_for_mean"), "r2_for_mean", pa.array(r2))
        ).r2
        covered.append(mean.low < 0 < mean.high)
        naive.append(abs(r2.mean()) < 1.96 * r2.std() / 20)
    assert np.mean(naive) < 0.7 < 0.9 < np.mean(covered) < 0.98


def test_blocks_are_runs_of_neighbours_whatever_the_order_of_the_rows():
    table = table_of(whole_genome(3000))
    blocks = genome_blocks(table)
    assert np.bincount(blocks).tolist() == [15] * 200
    places = [(row["chrom"][3:].zfill(2), row["window_start"]) for row in table.to_pylist()]
    in_order = sorted(range(3000), key=places.__getitem__)
    assert (np.diff(blocks[in_order]) >= 0).all()
    assert genome_blocks(table.take(in_order)).tolist() == blocks[in_order].tolist()


def test_phenotypes_of_one_place_are_one_block():
    mean = mean_r2(table_of(along_a_chromosome([0.1, 0.2] * 20, spacing=0)))
    assert (mean.n_blocks, mean.r2.value) == (1, pytest.approx(0.15))
    assert np.isnan(mean.r2.se)


def test_a_set_against_the_others_matches_a_plain_jackknife():
    rng = np.random.default_rng(2)
    r2, member = rng.normal(0.1, 0.1, 200), rng.random(200) < 0.3
    table = table_of([gene("tied", 1.0, "mostly_tied"), *along_a_chromosome(r2)])
    sets = {"set": np.flatnonzero([True, *member]), "cluster": np.arange(1, 30), "none": np.array([0])}
    found, cluster, empty = set_means(table, sets, 0.95)

    def difference(kept):
        return r2[kept & member].mean() - r2[kept & ~member].mean()

    whole = difference(np.ones(200, bool))
    without = np.array([difference(np.arange(200) // 20 != block) for block in range(10)])
    assert (found.mean.n_genes, found.mean.r2.value) == (member.sum(), pytest.approx(r2[member].mean()))
    assert (found.others.value, found.difference.value) == pytest.approx((r2[~member].mean(), whole))
    assert found.difference.se == pytest.approx(np.sqrt(0.9 * np.sum((without - whole) ** 2)))
    assert np.isnan([cluster.difference.se, cluster.q_value, empty.mean.r2.value]).all()
    assert found.q_value == found.difference.p_value


def test_the_mean_is_the_last_row_for_a_file_in_format_1():
    path = ROOT / "tests/cli/format_1/h2.tsv"
    with path.open() as file:
        genes = [row for row in csv.DictReader(file, delimiter="\t") if row["status"] == "ok"]
    r2 = [float(row["r2_mm"]) * (1 + 3 / int(row["n_samples"])) for row in genes]
    rows = printed(path)
    assert [row["method"] for row in rows[:4]] == ["realized", "fe", "re", "mm"]
    assert (rows[-1]["method"], list(rows[-1])[-1]) == ("mean", "r2_mean_se")
    assert float(rows[-1]["r2_mean"]) == pytest.approx(np.mean(r2), abs=1e-6)


@pytest.fixture
def results(tmp_path):
    return saved(along_a_chromosome(np.arange(100) % 4 / 10), tmp_path / "h2.parquet")


PAIRS = [(f"ENSG{i}", name) for name, first in (("high", 3), ("low set", 0)) for i in range(first, 100, 4)]
GMT = "".join(
    f"{name}\t\t" + "\t".join(g for g, n in PAIRS if n == name) + "\tabsent\n" for name in ("high", "low set")
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("sets.tsv", "".join(f"{gene}\t{name}\n" for gene, name in PAIRS * 2)),
        (
            "sets.csv",
            "My sets\ngene,set\nENSG1,NA\n" + "".join(f"{gene}.7,{name}\r\n" for gene, name in PAIRS),
        ),
        ("swapped.txt", "term;gene\n" + "".join(f"{name};{gene}\n" for gene, name in PAIRS)),
        ("wide.tsv", "Source\tSet\tGene ID\n" + "".join(f"x\t{name}\t{gene}\n" for gene, name in PAIRS)),
        ("sets.GMT", GMT),
    ],
)
def test_gene_sets_as_users_have_them(results, name, text):
    results.with_name(name).write_text(text)
    rows = printed(results, "--groups", results.with_name(name))
    found = [
        [row[column] for column in ("set", "n_genes", "r2_mean", "r2_others", "difference")] for row in rows
    ]
    assert found == [["high", "25", "0.3", "0.1", "0.2"], ["low set", "25", "0", "0.2", "-0.2"]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("sets.txt", GMT, "must end in .gmt"),
        ("sets.txt", "ENSG1\nENSG2\n", "lists no gene set"),
        ("sets.txt", "TP53\ta\nMYC\ta\n", "They have no gene names"),
        ("sets.gmt", GMT + GMT, "lines 1 and 3 both name the set 'high'"),
    ],
)
def test_gene_sets_that_cannot_be_used_get_a_message(results, name, text, message):
    results.with_name(name).write_text(text)
    assert message in refusal("summary", results, "--groups", results.with_name(name))


def test_files_side_by_side_also_over_their_common_genes(results):
    other = saved(along_a_chromosome([0.5] * 2), results.with_name("other.parquet"))
    header, first, second = succeed("summary", results, other).stdout.splitlines()[:3]
    assert header.endswith("Over 2 common genes")
    assert (" 0.150 (SE " in first, first.endswith("0.050 (SE NA)"), " 0.500 " in second) == (True,) * 3
    means = [(row["file"], row["r2_mean"]) for row in printed(results, other) if row["method"] == "mean"]
    assert means == [(str(results), "0.150000"), (str(other), "0.500000")]
    assert "given twice" in refusal("summary", results, results)


def test_a_control_is_marked_in_every_form(results):
    provenance = {"options": {"negative_control": True}}
    control = saved(along_a_chromosome([0.0] * 8), results.with_name("far.tsv"), provenance=provenance)
    assert succeed("summary", control).stdout.startswith("NEGATIVE CONTROL")
    assert "far.tsv (NEGATIVE CONTROL)" in succeed("summary", results, control).stdout
    bare = results.with_name("bare.tsv")
    bare.write_text(control.read_text().replace("\n", "\t2\n").replace("\t2\n", "\tcontrol_chrom\n", 1))
    assert succeed("summary", bare).stdout.startswith("NEGATIVE CONTROL")
    assert "CONTROL" not in succeed("summary", results).stdout
    assert [row["negative_control"] for row in printed(results, control)][::5] == ["FALSE", "TRUE"]


def test_gene_names_are_shown_and_select_sets(tmp_path):
    named = zip(along_a_chromosome([0.4, 0.2, 0.0]), ("NOC2L", "TP53", None), strict=True)
    path = saved(
        [row | {"gene_name": name, "variance_left": 0.5} for row, name in named], tmp_path / "h2.tsv"
    )
    (tmp_path / "sets.txt").write_text("Noc2l\ta\nENSG1\ta\n")
    lines = [
        line.split()
        for line in succeed("summary", path, "--groups", tmp_path / "sets.txt").stdout.splitlines()
    ]
    starts = [line[:2] for line in lines]
    assert ["NOC2L", "ENSG0.2"] in starts
    assert ["Of", "the", "total", "variance", "0.100"] in [line[:5] for line in lines]
    assert lines[-1][:3] == ["a", "2", "0.300"]
    assert [(row["method"], row["r2_mean"]) for row in printed(path)][-2] == ("mean_of_total", "0.100000")


@pytest.mark.parametrize("n_samples", [200, 20_000])
def test_with_a_reference_panel_the_error_includes_what_absent_snps_take(n_samples):
    r2 = np.random.default_rng(0).normal(0.2, 0.1, 200)
    own_ld = table_of([row | {"n_samples": n_samples} for row in along_a_chromosome(r2)])
    own_ld = own_ld.append_column("ld_mismatch", pa.array(np.ones(200)))
    place = own_ld.column_names.index("r2_mle")
    plain = mean_r2(own_ld).r2
    found = mean_r2(own_ld.set_column(place, "r2_mle", pa.nulls(200, pa.float64()))).r2
    assert plain.high - plain.value == pytest.approx(plain.value - plain.low)
    assert found.value == plain.value
    null_sd = np.sqrt(np.mean(r2[r2 < 0] ** 2))
    assert found.se == pytest.approx(np.linalg.norm([plain.se, 0.03 * r2.mean(), 0.05 * null_sd]))
