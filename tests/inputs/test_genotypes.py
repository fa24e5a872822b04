import gzip
import pickle

import numpy as np
import pytest

from hdherit import InputError
from hdherit.inputs.genotypes import plink_text
from tests.inputs.planted import N_SNPS, planted, scan
from tests.inputs.tiny import N_SAMPLES, VCF_HEADER, all_calls, assert_differ, assert_same, plink2, run

FORMS = ["bed", "pgen", "pgen zst", "vcf", "vcf.gz", "vcf.gz tbi", "vcf.gz csi", "bcf", "bcf csi"]


@pytest.mark.parametrize("form", FORMS)
def test_any_range_in_any_order_reads_back(tiny, form):
    rng = np.random.default_rng(2)
    tiny.calls[rng.random(tiny.calls.shape) < 0.03] = np.nan
    for variant in tiny.variants[:50]:
        variant[0] = "21"
    # Two at one position across a landmark, and a deletion that overlaps later positions.
    tiny.variants[178][2] = tiny.variants[177][2]
    tiny.variants[177][3:], tiny.variants[178][3:] = ["A", "C"], ["G", "T"]
    tiny.variants[170][4] = "A" * 200_000
    calls, kept = tiny.calls[:, 5:], tiny.samples[5:]
    tiny.keep_samples(rng.permutation(N_SAMPLES))
    genotypes = pickle.loads(pickle.dumps(tiny.load(**tiny.genotypes(form), keep=kept).genotypes))
    reader = genotypes.open()
    for start, stop in [(200, 260), (260, 261), (128, 300), (0, 0), *np.sort(rng.integers(0, 320, (8, 2)))]:
        block = reader.read("22", start, stop)
        assert block.flags.c_contiguous
        np.testing.assert_array_equal(block, calls[50 + start : 50 + stop])
        np.testing.assert_array_equal(reader.read("21", 40, 50), calls[40:50])
    reader.close()
    assert genotypes.positions["22"].tolist() == [variant[2] for variant in tiny.variants[50:]]
    for few in (False, True):
        tables = genotypes.table({"22": np.array([0, 250]), "21": np.array([7])}, few)
        named = [tuple(row.values()) for table in tables.values() for row in table.to_pylist()]
        assert named == [(tiny.variants[i][1], *tiny.variants[i][3:]) for i in (50, 300, 7)]


@pytest.mark.parametrize("form", ["pgen zst", "vcf", "vcf.gz tbi", "bcf"])
def test_every_format_gives_the_same_estimates_in_workers(tiny, clean, form):
    assert_same(tiny.scan(**tiny.genotypes(form), threads=2), clean)


def test_a_pandas_plink_array_reads_like_its_files(tiny, clean):
    """pandas-plink itself is an optional extra, so this array only has its shape and labels."""

    class Labels:
        def __init__(self, values):
            self.values = np.array(values)

    class Array(dict):
        dims = ("sample", "variant")
        data = (2 - tiny.calls).astype(np.float32)
        coords = property(dict.keys)

        def transpose(self, *dims):
            assert dims == ("variant", "sample")
            return self

    columns = dict(zip(("chrom", "snp", "pos", "a0", "a1"), zip(*tiny.variants, strict=True), strict=True))
    columns |= {"fid": tiny.families, "iid": tiny.samples}
    assert_same(tiny.scan(genotypes=Array({key: Labels(x) for key, x in columns.items()})), clean)
    tiny.refuses("read_plink1_bin", genotypes=tiny.calls)


def test_missing_calls_take_the_mean_within_geno(tiny):
    few, many = tiny.near(0)[:2]
    tiny.calls[few, :7] = tiny.calls[many, :8] = np.nan
    found = tiny.scan()
    tiny.calls[few, :7] = np.nanmean(tiny.calls[few])
    tiny.keep_variants([i for i in range(len(tiny.variants)) if i != many])
    assert_same(found, tiny.scan(**tiny.genotypes("vcf", tiny.vcf_rows("DS"))), tolerance=1e-5)


def test_a_snp_constant_among_the_analysed_samples_is_dropped(tiny):
    constant = tiny.near(0)[0]
    tiny.calls[constant] = [0] * 10 + [1] * (N_SAMPLES - 10)
    found = tiny.scan(remove=tiny.samples[:10], maf=0)
    tiny.keep_variants([i for i in range(len(tiny.variants)) if i != constant])
    assert_same(found, tiny.scan(remove=tiny.samples[:10], maf=0))


@pytest.mark.parametrize("name", [".", "rs1"])
def test_variant_ids_absent_or_repeated(tiny, clean, name):
    places = {variant[1]: f"22:{variant[2]}" if name == "." else name for variant in tiny.variants}
    for variant in tiny.variants:
        variant[1] = name
    rows = tiny.scan()
    assert_same(rows, clean)
    assert rows[0]["lead_snps"].split(",") == [places[lead] for lead in clean[0]["lead_snps"].split(",")]


@pytest.mark.parametrize("form", ["bed", "vcf", "bcf"])
def test_unsorted_variants_with_ties_take_one_order(tiny, form, monkeypatch):
    monkeypatch.setattr(plink_text, "_BATCH_CHARACTERS", 500)
    for i in range(0, 300, 3):
        tiny.variants[i + 1][2] = tiny.variants[i][2]
    order = sorted(
        range(len(tiny.calls)),
        key=lambda i: (tiny.variants[i][2], sorted(tiny.variants[i][3:]), tiny.variants[i][1]),
    )
    expected, results = tiny.calls[order], tiny.scan()
    np.testing.assert_array_equal(all_calls(tiny.load()), expected)
    tiny.keep_variants(np.random.default_rng(3).permutation(len(order)))
    files = tiny.genotypes(form)
    np.testing.assert_array_equal(all_calls(tiny.load(**files)), expected)
    assert_same(tiny.scan(**files), results)


@pytest.mark.parametrize(("separator", "end"), [(" ", "\n"), ("  \t", " \n\n"), ("\t", "\t\r\n")])
def test_spacing_of_bim_and_fam_and_na_phenotypes(tiny, clean, separator, end):
    bfile = tiny.bfile()
    tiny.write("genotypes.bim", tiny.bim_rows(), separator=separator, end=end)
    tiny.write("genotypes.fam", [[*row[:5], "NA"] for row in tiny.fam_rows()], separator=separator, end=end)
    assert_same(tiny.scan(bfile=f"{bfile}.bed"), clean)


def test_positions_below_one_are_in_no_window(tiny):
    tiny.variants[5][2], tiny.variants[9][2] = 0, -tiny.variants[9][2]
    found = tiny.scan(window="100Mb")
    assert tiny.load().counts["variants_without_position"] == 2
    tiny.keep_variants([i for i in range(len(tiny.variants)) if i not in (5, 9)])
    assert_same(found, tiny.scan(window="100Mb"))


@pytest.mark.parametrize("form", ["bed", "pgen", "vcf.gz tbi"])
def test_extract_and_exclude(tiny, clean, form):
    names = [variant[1] for variant in tiny.variants]
    tiny.variants[4][1], names[4] = ".", f"22:{tiny.variants[4][2]}"
    files = tiny.genotypes(form) | {"extract": names[::2], "exclude": [" ".join(names[::3])]}
    study, found = tiny.load(**files), tiny.scan(**files)
    tiny.keep_variants([i for i in range(len(names)) if i % 2 == 0 and i % 3])
    np.testing.assert_array_equal(all_calls(study), tiny.calls)
    assert_same(found, tiny.scan())
    assert_differ(found, clean)
    tiny.refuses("--extract", "'rs0'", tiny.variants[0][1], extract=["rs0"])


@pytest.mark.parametrize(
    ("suffix", "change", "words"),
    [
        ("bed", lambda content: content[:-1], ["genotypes.bed", "bytes"]),
        ("bed", lambda content: content + content[-19:], ["genotypes.bed", "bytes"]),
        ("bed", lambda content: b"chr" + content[3:], ["genotypes.bed", "magic"]),
        ("bed", lambda content: b"", ["genotypes.bed", "magic"]),
        ("bim", lambda content: content.partition(b"\n")[2], ["genotypes.bim", "bytes"]),
        ("bim", lambda content: content[:-3], ["genotypes.bim, line 370", "5 fields"]),
        (
            "bim",
            lambda content: content.replace(b"\t0\t", b"\t0\tx", 1),
            ["genotypes.bim, line 1", "position"],
        ),
        ("fam", lambda content: content * 2, ["genotypes.fam"]),
        ("fam", lambda content: content.partition(b"\n")[2], ["genotypes.fam", "more samples"]),
        ("fam", lambda content: content[8:], ["genotypes.fam, line 1", "5 fields"]),
    ],
)
def test_a_broken_fileset_is_named(tiny, suffix, change, words):
    path = tiny.bfile().with_suffix(f".{suffix}")
    path.write_bytes(change(path.read_bytes()))
    tiny.refuses(*words, bfile=path.with_suffix(""))


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("pgen", "pgen"),
        ("pgen", "pvar"),
        ("pgen zst", "pvar.zst"),
        ("vcf", "vcf"),
        ("vcf.gz", "vcf.gz"),
        ("bcf", "bcf"),
    ],
)
def test_a_cut_off_file_is_named_before_the_scan(tiny, form, name):
    files, path = tiny.genotypes(form), tiny.folder / f"calls.{name}"
    path.write_bytes(path.read_bytes()[:-28])
    with pytest.raises(ValueError, match=path.name):
        tiny.load(**files)


def test_the_genotype_option_is_checked(tiny):
    bfile = tiny.bfile()
    tiny.refuses("exactly one", bfile=bfile, pfile=bfile)
    tiny.refuses("exactly one", bfile=None)
    tiny.refuses("Use --bfile", pfile=bfile)
    tiny.refuses("absent.bed", "does not exist", bfile=tiny.folder / "absent")
    tiny.refuses("not a regular file", vcf=tiny.folder)
    tiny.refuses("genotypes.bim", "not a VCF", vcf=f"{bfile}.bim")


@pytest.mark.parametrize("form", ["pgen", "vcf", "bcf", "bcf csi"])
def test_each_alternative_allele_is_a_variant_as_bcftools_splits_it(tiny, form):
    rows = tiny.vcf_rows()
    spellings = {"0/0": ["0/0", "0/0", "./."], "0|1": ["0|1", "2|0", "0/3"], "1/1": ["1|2", "2/2", "3|1"]}
    for row in rows[-len(tiny.variants) :: 2]:
        row[4] += ",AAG,AAC"
        row[9:] = [spellings[call][i % 3 if i < 9 else i % 2] for i, call in enumerate(row[9:])]
    files, split = tiny.genotypes(form, rows), tiny.folder / "split.vcf"
    run("bcftools", "norm", "-m-", "-o", split, tiny.folder / "calls.vcf")
    found, expected = tiny.load(**files), tiny.load(vcf=split)
    assert len(all_calls(found)) > len(tiny.calls)
    np.testing.assert_array_equal(all_calls(found), all_calls(expected))
    some = {"22": np.arange(1, len(all_calls(found)), 3)}
    assert found.genotypes.table(some, few=True) == expected.genotypes.table(some)
    assert_same(tiny.scan(**files), tiny.scan(vcf=split))


@pytest.mark.parametrize("form", ["pgen", "vcf", "vcf.gz tbi", "bcf"])
@pytest.mark.parametrize("with_calls", [False, True])
def test_dosages_win_over_hard_calls(tiny, form, with_calls):
    hard, clean = tiny.vcf_rows(), tiny.scan(maf=0)
    # Shrinking towards 1 changes no standardized genotype, and quarters are exact in a .pgen.
    tiny.calls = 0.5 + tiny.calls / 2
    rows = tiny.vcf_rows("DS")
    for row, calls in list(zip(rows, hard, strict=True))[-len(tiny.variants) :] if with_calls else ():
        row[8:] = [f"{call}:{dosage}" for call, dosage in zip(calls[8:], row[8:], strict=True)]
    files = tiny.genotypes(form, rows)
    np.testing.assert_array_equal(all_calls(tiny.load(**files)), tiny.calls)
    assert_same(tiny.scan(**files, maf=0), clean)


def one_record(tiny, alternatives, fields, *calls):
    rows = tiny.vcf_rows()[: 1 - len(tiny.variants)]
    rows[-1][4], rows[-1][8:] = alternatives, [fields, *calls, *[calls[0]] * (N_SAMPLES - len(calls))]
    return rows


@pytest.mark.parametrize("form", ["vcf", "bcf"])
@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (("C", "GT", "./1", ".", "1", "0", "1|."), [np.nan, np.nan, 2, 0, np.nan]),
        (("C", "GT", "1", "0", "."), [2, 0, np.nan]),
        (("C", "GT:DS", "1:0.75", "0/1:.", "1/1", "./.:0.5", ".:0.5"), [1.5, 1, 2, 0.5, 0.5]),
        (("C,G", "DS", "0.5,1", ".", "0,0.25"), [[0.5, np.nan, 0], [1, np.nan, 0.25]]),
        (("C,G", "GT:DS", "0/2:.", "1/1:."), [[0, 2], [1, 0]]),
        (
            ("C", "GT:HDS", "0|1:0.25,1", "1:0.75", "0|1:.", "1|1:0.5,.", ".:0.5,0.25"),
            [1.25, 1.5, 1, 2, 0.75],
        ),
        (("C", "GT:DS:HDS", "0|1:0.5:0.25,1", "0|1:.:0.25,1"), [0.5, 1.25]),
        (("C", "HDS", "0.25,1", ".", "0.5,."), [1.25, np.nan, np.nan]),
        (("C,G", "GT:HDS", "0|2:0.25,0,0,1", "2:0.25,0.5"), [[0.25, 0.5], [1, 1]]),
    ],
)
def test_vcf_calls(tiny, form, record, expected):
    study = tiny.load(**tiny.genotypes(form, one_record(tiny, *record)))
    expected = np.atleast_2d(expected)
    np.testing.assert_array_equal(all_calls(study)[:, : expected.shape[1]], expected)


def test_pgen_and_vcf_agree_on_haploid_dosages(tiny):
    tiny.name_chromosomes("X", "X")
    rows = one_record(tiny, "C", "GT:DS", "1:0.75", "0/1:0.75", "1/1:.", "./1:.")
    from_pgen, from_vcf = (all_calls(tiny.load(**tiny.genotypes(form, rows))) for form in ("pgen", "vcf"))
    np.testing.assert_array_equal(from_vcf, from_pgen)


@pytest.mark.parametrize(
    ("fields", "call", "cause"),
    [
        ("DS", "-1", "outside 0 to 2"),
        ("GT", "0/1/1", "polyploid"),
        ("DP", "9", "neither"),
        ("GT", "x", "not valid"),
    ],
)
def test_unusable_calls_are_named(tiny, fields, call, cause):
    files = tiny.genotypes("vcf", one_record(tiny, "C", fields, call))
    tiny.refuses("calls.vcf", f"22:{tiny.variants[0][2]}", cause, window="9Mb", **files)


def test_records_that_are_not_needed_are_not_parsed(tiny, clean):
    rows = tiny.vcf_rows()
    rows[-len(tiny.variants)][9] = "x"
    unchecked = {"kinship": "none", "genotype_pcs": 0, "mismatched": "keep"}
    assert_same(tiny.scan(**tiny.genotypes("vcf", rows), **unchecked), clean)


def test_a_vcf_with_plain_gzip_crlf_and_no_format_lines(tiny, clean):
    path = tiny.write("calls.vcf.gz", tiny.vcf_rows("DS")[len(VCF_HEADER) :], end="\r\n")
    assert gzip.decompress(path.read_bytes()).startswith(b"##contig")
    assert_same(tiny.scan(vcf=path), clean)


def test_a_stale_index_is_not_trusted(tiny):
    for variant in tiny.variants[:150]:
        variant[0] = "21"
    for form in ("vcf.gz tbi", "bcf csi"):
        tiny.genotypes(form)
    tiny.keep_variants(range(60, len(tiny.variants)))
    tiny.refuses("calls", "index", **tiny.genotypes("bcf"))
    np.testing.assert_array_equal(all_calls(tiny.load(**tiny.genotypes("vcf.gz"))), tiny.calls)


def test_psam_with_and_without_fid(tiny, clean):
    files = tiny.genotypes("pgen")
    assert (tiny.folder / "calls.psam").read_text().startswith("#IID")
    assert_same(tiny.scan(**files), clean)
    plink2("--bfile", tiny.bfile(), "--make-pgen", "--out", tiny.folder / "calls")
    assert (tiny.folder / "calls.psam").read_text().startswith("#FID")
    assert_same(tiny.scan(**files), clean)


@pytest.mark.parametrize(
    ("chrom", "expected"),
    [*((name, 1.25) for name in ("X", "23", "chr24", "NC_000023.11", "Z")), ("22", 0.625), ("27", 0.625)],
)
def test_the_dosage_of_a_missing_haploid_call_counts_double(tiny, chrom, expected):
    tiny.name_chromosomes(chrom, chrom)
    rows = one_record(tiny, "C", "GT:DS", ".:0.625", "./.:0.625")
    assert all_calls(tiny.load(**tiny.genotypes("vcf", rows)))[0, :2].tolist() == [expected, 0.625]


def test_dosages_declared_as_text_are_a_message_only_in_a_bcf(tiny):
    rows = [row.replace("Float", "String") if isinstance(row, str) else row for row in tiny.vcf_rows("DS")]
    tiny.refuses("Type=Float", **tiny.genotypes("bcf", rows))
    np.testing.assert_array_equal(all_calls(tiny.load(**tiny.genotypes("vcf.gz csi", rows))), tiny.calls)


def test_with_chr_the_other_files_are_read_only_for_kinship(tiny, clean):
    tiny.bfile("chr22")
    tiny.bfile("chr3").with_suffix(".bim").unlink()
    options = {"bfile": tiny.folder / "chr{chrom}", "chr": "20-22"}
    assert_same(tiny.scan(**options, kinship="none", genotype_pcs=0), clean)
    with pytest.raises(InputError, match=r"chr3\.bim"):
        tiny.scan(**options)


@pytest.mark.parametrize("form", ["bed", "pgen", "vcf.gz tbi"])
def test_variants_by_their_alleles(tiny, form):
    study = tiny.load(**tiny.genotypes(form), exclude=[tiny.variants[0][1]])
    found = study.genotypes.screen(lambda counted, other: (counted, other) == ("A", "G"))
    assert found["22"].alleles_pass.tolist() == [variant[3:] == ["A", "G"] for variant in tiny.variants[1:]]
    np.testing.assert_array_equal(all_calls(study), tiny.calls[1:])


def test_the_default_filter_needs_four_carriers_and_a_given_frequency_does_not(tmp_path):
    study = planted(tmp_path, n_genes=2, n_samples=50)
    study.calls[:N_SNPS] = np.arange(50) < np.array([[3], [3], [4], [20]])
    study.calls[0] *= 2
    assert scan(study, "n_snps", genes=["g0"]).tolist() == [2]
    assert scan(study, "n_snps", genes=["g0"], maf=0.01).tolist() == [4]
