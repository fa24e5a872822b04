"""BED files, as users have them."""

import gzip
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from hdherit.errors import InputError
from hdherit.inputs.snp_sets import SnpSets, read_snp_sets, require_build_of_genes
from tests.support import refusal, succeed


def sets_in(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.bed").write_text(text)
    return SnpSets(tuple(each for _, each in read_snp_sets([folder / f"{name}.bed" for name in texts])))


def held(sets, chrom, positions):
    return sets.members[sets.patterns(chrom, np.array(positions))]


def test_membership_is_that_of_a_plain_search_also_after_json(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        (rng.integers(1, 3), s, s + rng.integers(1, 9), rng.integers(11)) for s in rng.integers(300, size=400)
    ]
    sets = sets_in(tmp_path, states="".join("chr{}\t{}\t{}\t{}\n".format(*row) for row in rows))
    assert sets.names == list(map(str, range(11)))
    for chrom in (1, 2, 3):
        expected = [
            [
                any((c, k) == (chrom, name) and start < at <= end for c, start, end, k in rows)
                for name in range(11)
            ]
            for at in range(1, 320)
        ]
        for each in (sets, SnpSets.of_record(sets.record())):
            assert held(each, str(chrom), range(1, 320)).tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "track name=peaks\nbrowser hide all\n#chrom\tstart\tend\n1\t99\t100000\t.\t0\t+\n",
        "chrom,start,end\r\nCHR1,99,1e+05\r\n\r\n",
        "chr1 99 500\n1 400 100000\n",
        "".join(f"chr1\t99\t100000\tpeak_{i}\n" for i in range(150)),
    ],
)
def test_one_set_in_other_layouts(tmp_path, text):
    sets = sets_in(tmp_path, peaks=text)
    assert sets.names == ["peaks"]
    assert held(sets, "1", [99, 100, 100_000, 100_001])[:, 0].tolist() == [False, True, True, False]


def test_names_are_distinct_and_chromosomes_match_under_other_names(tmp_path):
    assert sets_in(tmp_path, a="1\t0\t9\tenhancer", b="1\t5\t9\tenhancer").names == [
        "a:enhancer",
        "b:enhancer",
    ]
    (path := tmp_path / "x.bed.gz").write_bytes(gzip.compress(b"chrX\t0\t9\nchr1\t0\t9\n"))
    sets = SnpSets(tuple(each for _, each in read_snp_sets([path, path])))
    assert sets.names == ["x", "x (2)"]
    assert sets.chromosomes(["1", "2", "23"]) == {"1": "1", "23": "X"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chrom\tstart\tend\n", "has no interval"),
        ("rs1\nrs2\n", "has no interval"),
        ("1\t5\t9\n1\t100\t100\n", "line 2 is not an interval"),
        ("1\t5\t9\n1\t9\n", "line 2 is not an interval"),
        ("1\t5.5\t9\n", "line 1 is not an interval"),
    ],
)
def test_what_is_no_bed_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        sets_in(tmp_path, bad=text)


def test_names_keep_their_spaces_below_a_long_preamble(tmp_path):
    preamble = 'browser hide all\ntrack name="two states"\n' + "# a remark\n" * 300
    sets = sets_in(tmp_path, states=preamble + "1\t0\t9\tActive TSS\n\t\t\n1\t9\t20\tActive enhancer\n")
    assert sets.names == ["Active TSS", "Active enhancer"]


def test_a_signal_is_not_taken_for_names(tmp_path):
    (path := tmp_path / "signal.bedGraph").write_text("1\t0\t9\t3.5\n1\t9\t20\t0\n")
    with pytest.raises(InputError, match="is a bedGraph"):
        read_snp_sets([path])


def test_blanks_in_a_name_make_no_second_set(tmp_path):
    names = ["Weak Enhancer", "Weak\u00a0Enhancer", "Weak  Enhancer"]
    sets = sets_in(tmp_path, states="".join(f"1\t{i}\t{i + 1}\t{name}\n" for i, name in enumerate(names)))
    assert sets.names == names[:1]


@pytest.mark.parametrize(("shifts", "refused"), [([0], False), ([396_000], True), ([-9e5, 9e5], False)])
def test_sets_that_fit_the_genes_only_when_moved_are_of_another_build(tmp_path, shifts, refused):
    rng = np.random.default_rng(0)
    starts = rng.integers(2_000_000, 30_000_000, 300)
    genes = SimpleNamespace(genotyped_chrom=["1"] * 300, start=starts, end=starts)
    places = np.r_[np.add.outer(shifts, starts[::2]).ravel(), rng.integers(10**6, 30_000_000, 500)]
    sets = sets_in(tmp_path, peaks="".join(f"chr1\t{at - 700:.0f}\t{at + 400:.0f}\n" for at in places))
    with pytest.raises(InputError, match=r"another genome build.*-39\d kb") if refused else nullcontext():
        require_build_of_genes(tmp_path, sets, genes)
    require_build_of_genes(tmp_path, sets_in(tmp_path, far="1\t90000000\t90000009\n"), genes)


def test_real_states_of_another_build_stop_partition(test_data, tmp_path):
    study = test_data / "data" / "geuvadis_chr22"
    with gzip.open(test_data / "data" / "annotations_chr22" / "gm12878_states.bed.gz", "rt") as file:
        rows = [line.split() for line in file]
    command = ["partition", "--bfile", study / "genotypes", "--expression", study / "expression.bed.gz"]
    command += ["--mismatched", "keep", "--kinship", "none", "--snp-sets", tmp_path / "s.bed", "--dry-run"]
    for shift, run in (0, succeed), (396_000, refusal):
        lines = [f"{c}\t{int(start) - shift}\t{int(end) - shift}\t{name}\n" for c, start, end, name in rows]
        (tmp_path / "s.bed").write_text("".join(lines))
        outcome = run(*command)
    assert "another genome build" in outcome
