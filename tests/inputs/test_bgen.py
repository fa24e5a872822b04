"""BGEN files that plink2 and the bgen package write, against the same dosages in other formats."""

import logging

import numpy as np
import pytest
from bgen import BgenWriter

from tests.inputs.tiny import N_SAMPLES, all_calls, assert_same, plink2
from tests.support import as_arguments, succeed


def exported(tiny, version="1.2", name="calls", rows=None, bits=16):
    pfile = tiny.genotypes("pgen", rows, name)["pfile"]
    plink2("--pfile", pfile, "--export", f"bgen-{version}", "ref-first", f"bits={bits}", "--out", pfile)
    return pfile.with_name(f"{name}.bgen")


def written(tiny, variants, samples, chrom="22"):
    """With an index. Each variant is its alleles, probabilities, ploidy and whether it is phased."""
    with BgenWriter(path := tiny.folder / "own22.bgen", N_SAMPLES, samples) as file:
        for i, (alleles, probabilities, ploidy, phased) in enumerate(variants):
            probabilities = np.resize(np.array(probabilities, float), (N_SAMPLES, len(probabilities[0])))
            ploidy = np.resize(np.array(ploidy, np.uint8), N_SAMPLES)
            file.add_variant(f"v{i}", "", chrom, 41_000_000 + i, alleles, probabilities, ploidy, phased, 16)
    return path


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_dosages_give_the_results_of_the_same_in_a_pgen(tiny, version):
    rng = np.random.default_rng(0)
    tiny.calls = np.abs(tiny.calls - rng.uniform(0, 0.4, tiny.calls.shape)).round(3)
    tiny.calls[rng.random(tiny.calls.shape) < 0.01] = np.nan
    bgen = exported(tiny, version, rows=tiny.vcf_rows("DS"))
    some = {"keep": tiny.samples[3:]}
    found, expected = tiny.load(bgen=bgen, **some), tiny.load(pfile=bgen.with_suffix(""), **some)
    np.testing.assert_allclose(all_calls(found), all_calls(expected), atol=5e-5)
    wanted = {"22": np.array([0, 7, 300])}
    assert found.genotypes.table(wanted, few=True) == expected.genotypes.table(wanted)
    assert_same(tiny.scan(bgen=bgen), tiny.scan(pfile=bgen.with_suffix("")), tolerance=1e-3)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("sample_file", ["beside", "elsewhere", "none"])
def test_hard_calls_stay_exact_with_or_without_a_sample_file(tiny, clean, sample_file, bits):
    files = {"bgen": exported(tiny, bits=bits)}
    if sample_file != "beside":
        moved = files["bgen"].with_suffix(".sample").rename(tiny.folder / "people")
        files |= {"sample": moved} if sample_file == "elsewhere" else {}
    np.testing.assert_array_equal(all_calls(tiny.load(**files)), tiny.calls)
    assert_same(tiny.scan(**files, threads=2), clean)


def test_phase_ploidy_and_several_alleles(tiny):
    nan = np.nan
    variants = [
        (["A", "C"], [[1, 0, 0.25, 0.75], [0, 1, 0, 1], [nan] * 4], [2], True),
        (["A", "C"], [[0.25, 0.75, nan], [0.5, 0.25, 0.25], [nan] * 3], [1, 2, 2], False),
        (["A", "C"], [[0.25, 0.75, nan, nan], [0, 1, 0.5, 0.5], [1, 0, 1, 0]], [1, 2, 2], True),
        # AA, AC, CC, AG, CG and GG.
        (["A", "C", "G"], [[0, 0, 1, 0, 0, 0], [0, 0, 0, 1, 0, 0], [0, 0, 0, 0, 0.5, 0.5]], [2], False),
    ]
    study = tiny.load(bgen=written(tiny, variants, tiny.samples))
    expected = [[0.75, 2, nan], [1.5, 0.75, nan], [1.5, 1.5, 0], [2, 0, 0.5], [0, 1, 1.5]]
    np.testing.assert_allclose(all_calls(study)[:, :3], expected, atol=1e-4)
    (last,) = study.genotypes.table({"22": np.array([4])}, few=True)["22"].to_pylist()
    assert tuple(last.values()) == ("v3", "G", "A")


def test_a_file_without_ids_or_chromosome_and_with_a_wrong_index(tiny):
    bgen = written(tiny, [(["A", "C"], np.eye(3), [2], False)], None, chrom="")
    bgen.with_name("own22.bgen.bgi").write_text("not an index")
    tiny.refuses("no sample IDs", "--sample", bgen=bgen)
    sample = tiny.write("people", [["ID", "sex"], [0, "D"], *([name, "F"] for name in tiny.samples)])
    tiny.refuses("{chrom}", bgen=bgen, sample=sample)
    study = tiny.load(bgen=tiny.folder / "own{chrom}.bgen", sample=sample)
    assert all_calls(study)[0, :3].tolist() == [0, 1, 2]
    assert set(study.genotypes.sex) == {2}


def test_a_cut_off_file_is_an_error(tiny):
    bgen = exported(tiny)
    whole = bgen.read_bytes()
    for size in (10, 30, 200, len(whole) // 2, len(whole) - 60, len(whole) - 1):
        bgen.write_bytes(whole[:size])
        tiny.refuses("calls.bgen", "cut off" if size > 20 else "not a BGEN", bgen=bgen)
    middle = len(whole) // 2
    bgen.write_bytes(whole[:middle] + bytes(300) + whole[middle + 300 :])
    tiny.refuses("damaged", bgen=bgen, window="9Mb")


def test_a_wrong_sample_file_is_an_error(tiny):
    bgen = exported(tiny)
    header, types, *lines = bgen.with_suffix(".sample").read_text().splitlines()
    tiny.refuses("lists 74 samples", "has 75", bgen=bgen, sample=[header, types, *lines[1:]])
    tiny.refuses("disagree on 74 samples", bgen=bgen, sample=[header, types, *lines[::-1]])
    tiny.refuses("not a .sample file", bgen=bgen, sample=tiny.fam_rows())
    tiny.refuses("--sample", "--bgen", sample=bgen.with_suffix(".sample"))
    tiny.refuses("Use --bgen", vcf=bgen)
    tiny.refuses("Use --bgen", pfile=bgen.rename(tiny.folder / "other.bgen").with_suffix(""))
    tiny.refuses("Use --vcf", bgen=tiny.folder / "calls.vcf")


def test_on_the_command_line(tiny):
    bgen = exported(tiny)
    files = as_arguments(tiny.files(bgen=bgen, sample=bgen.with_suffix(".sample")))
    assert "75 analysed" in succeed("run", *files, "--dry-run").stderr


def test_the_library_leaves_no_handler_that_would_repeat_the_log(tiny, monkeypatch):
    plink2("--bfile", tiny.bfile(), "--export", "bgen-1.2", "--out", tiny.folder / "calls")
    monkeypatch.setattr(logging.root, "handlers", [])
    tiny.scan(bgen=tiny.folder / "calls.bgen")
    assert not logging.root.handlers
