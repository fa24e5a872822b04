"""Genotype files and lists as other programs write them: the same result, or a message with the cause."""

import re
import shlex

import numpy as np
import pyarrow as pa
import pytest

from hdherit import InputError
from hdherit.inputs.genotypes import vcf_text
from tests.inputs.test_genotypes import one_record
from tests.inputs.tiny import N_SAMPLES, all_calls, assert_same, plink2, run, transposed


def assert_reads(tiny, files, expected=None):
    np.testing.assert_allclose(all_calls(tiny.load(**files)), tiny.calls if expected is None else expected)


@pytest.mark.parametrize(
    "header", ["V1 V2 V3 V4 V5 V6", "0 1 2 3 4 5", "family person father mother sex trait", "#Fam Id P M S Y"]
)
def test_a_header_in_a_fam_is_a_message(tiny, header):
    bfile = tiny.bfile()
    tiny.write("genotypes.fam", [header, *tiny.fam_rows()])
    tiny.refuses("genotypes.fam", "header", bfile=bfile)


def test_a_fam_with_plinks_headings_or_odd_codes_for_sex_is_read(tiny):
    bfile = tiny.bfile()
    odd = [[*row[:4], "x" if i % 9 == 0 else 1, -9] for i, row in enumerate(tiny.fam_rows())]
    for rows in (["FID IID PAT MAT SEX PHENO", *tiny.fam_rows()], odd):
        tiny.write("genotypes.fam", rows)
        assert_reads(tiny, {"bfile": bfile})


@pytest.mark.parametrize(
    "lines", [["22\t41000000\t42000000\tregion"], ["chr22:41000000-42000000"], ["22_41000000_A_G_b37"]]
)
def test_exclude_with_ids_of_another_form_is_a_message(tiny, lines):
    for number, variant in enumerate(tiny.variants):
        variant[1] = f"rs{number}"
    tiny.refuses("exclude.txt", "another form", "'rs0'", exclude=lines)


def test_exclude_about_other_chromosomes_is_fine_and_matches_are_counted(tiny, log):
    for variant in tiny.variants:
        variant[1] = f"chr22_{variant[2]}_{variant[3]}_{variant[4]}_b37"
    assert_reads(tiny, {"exclude": ["chrX_1000_CAT_C_b37"]})
    assert "exclude.txt: matches 0 variants" in log.text
    assert_reads(tiny, {"exclude": ["rs1", tiny.variants[0][1]]}, tiny.calls[1:])
    assert "exclude.txt: matches 1 variant " in log.text
    tiny.bfile("chr22")
    tiny.name_chromosomes("3", "22")
    tiny.variants[0][1] = "rs1"
    tiny.bfile("chr3")
    assert_reads(tiny, {"bfile": tiny.folder / "chr{chrom}", "chromosomes": 22, "exclude": ["rs1"]})


@pytest.mark.parametrize(
    "rename", [lambda s: f"{s}-liver", lambda s: s[2:], lambda s: s.replace("HG00", "HG")]
)
def test_remove_with_ids_of_another_form_is_a_message(tiny, rename):
    names = [rename(name) for name in tiny.samples[:3]]
    tiny.refuses("remove.txt", names[0], tiny.samples[0], remove=names)


@pytest.mark.parametrize("lines", [["HG09999"], [], ["#IID"]])
def test_remove_about_other_samples_is_fine(tiny, lines):
    assert tiny.load(remove=lines).samples == tiny.samples


@pytest.mark.parametrize("option", ["keep", "remove"])
@pytest.mark.parametrize(
    "layout",
    [
        lambda ids: [" ".join(ids[:5]), " ".join(ids[5:10])],
        lambda ids: [ids[:2], ids[2:4]],
        lambda ids: [ids[0], ids[1], ",".join(ids[2:4])],
        lambda ids: [["HG09999", *ids[:5]]],
        lambda ids: [" ".join(ids[:3]).lower(), ids[4].lower()],
    ],
)
def test_several_samples_on_a_line_are_a_message(tiny, option, layout):
    tiny.refuses(f"{option}.txt, line", "several samples", **{option: layout(tiny.samples)})


@pytest.mark.parametrize("form", ["bed", "vcf"])
def test_parents_and_families_named_after_a_member_are_not_several_samples(tiny, form):
    first, second, child = tiny.samples[:3]
    tiny.families = [first] * 3 + tiny.samples[3:]
    files = tiny.genotypes(form)
    for lines in ([[first, child, first, second, 1, -9]], ["FID IID", [first, child]]):
        assert set(tiny.samples) - set(tiny.load(**files, remove=lines).samples) == {child}


@pytest.mark.parametrize("family", ["{}", "0"])
def test_ids_that_plink_joined_in_a_vcf(tiny, clean, family):
    tiny.families = [family.format(name) for name in tiny.samples]
    options = ("--keep-allele-order", "--recode", "vcf", "--memory", 64, "--threads", 1)
    run("plink1.9", "--bfile", tiny.bfile(), *options, "--out", tiny.folder / "joined")
    vcf = tiny.folder / "joined.vcf"
    assert f"{tiny.families[0]}_{tiny.samples[0]}" in vcf.read_text()
    assert_same(tiny.scan(vcf=vcf), clean)
    assert len(tiny.load(vcf=vcf, remove=tiny.samples[:2]).samples) == N_SAMPLES - 2
    tiny.samples = [f"{fid}_{iid}" for fid, iid in zip(tiny.families, tiny.samples, strict=True)]
    assert_same(tiny.scan(vcf=vcf), clean)


def test_fid_and_iid_find_their_joined_name(tiny, clean):
    tiny.families = [f"family{i // 3}" for i in range(N_SAMPLES)]
    covariates = tiny.plink_covariate_rows()
    tiny.samples = [f"{fid}_{iid}" for fid, iid in zip(tiny.families, tiny.samples, strict=True)]
    assert_same(tiny.scan(**tiny.genotypes("vcf"), covariates=covariates), clean)


@pytest.mark.parametrize("form", ["vcf", "bcf csi"])
@pytest.mark.parametrize("fields", ["HDS", "GT:HDS"])
def test_haplotype_dosages(tiny, log, form, fields):
    rows = tiny.vcf_rows()
    halves = np.random.default_rng(0).integers(0, 9, (*tiny.calls.shape, 2)) / 8
    for row, own in zip(rows[-len(halves) :], halves.tolist(), strict=True):
        calls = [
            f"{call}:" * ("GT" in fields) + f"{a},{b}" for call, (a, b) in zip(row[9:], own, strict=True)
        ]
        row[8:] = [fields, *calls]
    assert_reads(tiny, tiny.genotypes(form, rows), halves.sum(axis=2))
    assert "Calls: dosages from HDS." in log.text


@pytest.mark.parametrize("name", ["X", "23", "NC_000023.11"])
@pytest.mark.parametrize(
    "calls", [("DS:HDS", "0.75:0.75", "0.75:0.5,0.25"), ("GT:DS", "1:0.75", "0/1:0.75")], ids=["HDS", "GT"]
)
def test_one_haplotype_on_x_counts_double(tiny, name, calls):
    tiny.name_chromosomes(name, "X")
    files = tiny.genotypes("vcf", one_record(tiny, "C", *calls))
    assert all_calls(tiny.load(**files))[0, :2].tolist() == [1.5, 0.75]


def test_a_vcf_without_usable_calls_is_refused_on_loading(tiny):
    with pytest.raises(InputError, match="neither GT, DS nor HDS"):
        tiny.load(**tiny.genotypes("vcf", one_record(tiny, "C", "GP", "0,1,0")))


def test_the_leading_phase_mark_of_vcf_4_4(tiny):
    rows = ["##fileformat=VCFv4.4", *tiny.vcf_rows()[1:]]
    for row in rows[-len(tiny.variants) :]:
        row[9:] = [call[1] + call for call in row[9:]]
    assert_reads(tiny, tiny.genotypes("vcf", rows))


@pytest.mark.parametrize("form", ["vcf", "vcf.gz tbi", "bcf", "bcf csi"])
def test_an_index_does_not_change_what_is_accepted(tiny, form):
    """Position 0, and DS declared as integers."""
    tiny.variants[0][2] = 0
    tiny.calls[5, :3] = np.nan
    rows = [row.replace("Float", "Integer") if isinstance(row, str) else row for row in tiny.vcf_rows("DS")]
    for row in rows[-len(tiny.variants) :]:
        row[9:] = [call if call == "." else int(call) for call in row[9:]]
    assert_reads(tiny, tiny.genotypes(form, rows), tiny.calls[1:])


@pytest.mark.parametrize("name", ["calls.vcf", "calls.vcf.gz", "calls.vcf.zst"])
def test_a_vcf_reads_backwards_past_accents_comments_and_blank_lines(tiny, name):
    rows = tiny.vcf_rows()
    rows[0], rows[-300][7] = "\ufeff" + rows[0], "SITE=Genève"
    rows[-200:-200] = ["", "# a note"]
    path = tiny.write(name, rows, end="\r\n")
    if path.suffix == ".zst":
        path.write_bytes(pa.compress(path.read_bytes(), "zstd", asbytes=True))
    reader = tiny.load(vcf=path).genotypes.open()
    for start, stop in [(300, 370), (60, 200), (0, 3)]:
        np.testing.assert_array_equal(reader.read("22", start, stop), tiny.calls[start:stop])
    reader.close()


def test_a_bgzipped_vcf_is_entered_at_the_block_that_is_needed(tiny, monkeypatch):
    reader = tiny.load(**tiny.genotypes("vcf.gz")).genotypes.open()
    monkeypatch.delattr(vcf_text, "open_bytes")
    for start in (360, 300):
        np.testing.assert_array_equal(reader.read("22", start, start + 5), tiny.calls[start : start + 5])
    reader.close()


def test_a_vcf_that_changes_during_a_run_is_a_message(tiny):
    study = tiny.load(**tiny.genotypes("vcf"))
    tiny.write("calls.vcf", tiny.vcf_rows()[1:])
    with pytest.raises(InputError, match="has changed"):
        all_calls(study)


def converted_as_advised(tiny, **files):
    """The calls after running the plink2 command in the message."""
    with pytest.raises(InputError) as caught:
        tiny.load(**files)
    plink2(*shlex.split(re.search(r"`plink2 (.*?)`", str(caught.value))[1]))
    calls = all_calls(tiny.load(pfile=tiny.folder / "converted"))
    # Either allele may be the counted one.
    return str(caught.value), np.where((calls == tiny.calls).all(axis=1, keepdims=True), calls, 2 - calls)


@pytest.mark.parametrize(
    ("export", "option", "name", "words"),
    [
        ("ped", "bfile", "my data", "text fileset"),
        ("tped", "bfile", "my data.tped", "text fileset"),
    ],
)
def test_other_formats_are_named_with_a_command_that_converts_them(
    tiny, monkeypatch, export, option, name, words
):
    monkeypatch.chdir(tiny.folder)
    plink2("--bfile", tiny.bfile(), "--export", *export.split(), "--out", "my data")
    message, calls = converted_as_advised(tiny, **{option: tiny.folder / name})
    assert words in message
    np.testing.assert_array_equal(calls, tiny.calls)


@pytest.mark.parametrize("option", ["bfile", "vcf"])
def test_a_text_matrix_of_counts_is_named(tiny, monkeypatch, option):
    monkeypatch.chdir(tiny.folder)
    pairs = list(zip(tiny.variants, tiny.calls.astype(int).tolist(), strict=True))
    rows = [["id", *tiny.samples], *([variant[1], *calls] for variant, calls in pairs)]
    tiny.write(
        "FILE", [[chrom, position, name, *alleles, *c] for (chrom, name, position, *alleles), c in pairs]
    )
    tiny.write("FAM", tiny.fam_rows())
    for layout in (rows, transposed(rows)):
        message, calls = converted_as_advised(tiny, **{option: tiny.write("SNP.txt", layout)})
        assert "SNP.txt is a text matrix" in message
        np.testing.assert_array_equal(calls, tiny.calls)


def test_the_wrong_genotype_option_is_named(tiny):
    tiny.refuses("Use --vcf", bfile=tiny.genotypes("vcf")["vcf"])
    tiny.refuses("Use --bfile", vcf=tiny.bfile().with_suffix(".bed"))


@pytest.mark.parametrize(("form", "name", "size"), [("bed", "calls.bim", 25), ("vcf", "calls.vcf", 101)])
def test_a_line_past_the_limit_is_refused(tiny, form, name, size):
    files, path = tiny.genotypes(form), tiny.folder / name
    with path.open("ab") as file:
        file.truncate(size * 10**6)
    tiny.refuses(name, "longer than the limit", **files)
