import pickle

import numpy as np
import pytest

from hdherit.inputs.chromosomes import Karyotype, Kind
from hdherit.inputs.genotypes import plink
from hdherit.inputs.genotypes.aligned import load_genotypes_alone
from hdherit.inputs.sources import gather_sources
from tests.inputs.tiny import N_SAMPLES

CHROMOSOMES = {"10": range(120), "X": range(120, 150), "2": range(150, 260), "22": range(260, 370)}
AUTOSOMAL = [*CHROMOSOMES["2"], *CHROMOSOMES["10"], *CHROMOSOMES["22"]]


def spread(tiny):
    for name, indices in CHROMOSOMES.items():
        for index in indices:
            tiny.variants[index][0] = name


def by_chromosome(tiny, form):
    """One file for each chromosome, each with its samples in another order."""
    variants, calls, samples = tiny.variants, tiny.calls, tiny.samples
    for seed, (name, indices) in enumerate(CHROMOSOMES.items()):
        order = np.random.default_rng(seed).permutation(N_SAMPLES)
        tiny.variants, tiny.calls = [variants[i] for i in indices], calls[list(indices)][:, order]
        tiny.samples = tiny.families = [samples[i] for i in order]
        ((option, path),) = tiny.genotypes(form, name=f"chr{name}").items()
    tiny.variants, tiny.calls, tiny.samples, tiny.families = variants, calls, samples, samples
    return {option: path.with_name(path.name.replace("22", "{chrom}"))}


def assert_markers(markers, tiny, indices):
    assert [markers.chromosomes[code] for code in markers.chrom_codes] == [
        tiny.variants[i][0] for i in indices
    ]
    assert markers.positions.tolist() == [tiny.variants[i][2] for i in indices]
    for size in (7, None):
        np.testing.assert_array_equal(np.concatenate(list(markers.blocks(size))), tiny.calls[indices])


@pytest.mark.parametrize("form", ["bed", "pgen", "vcf", "vcf.gz tbi", "bcf", "bcf csi"])
@pytest.mark.parametrize("split", [False, True])
def test_markers_are_the_same_in_every_format_and_under_chr(tiny, form, split):
    spread(tiny)
    tiny.calls[np.random.default_rng(0).random(tiny.calls.shape) < 0.02] = np.nan
    files = by_chromosome(tiny, form) if split else tiny.genotypes(form)
    for chromosomes in (None, "22", "X"):
        genotypes = pickle.loads(pickle.dumps(tiny.load(**files, chromosomes=chromosomes).genotypes))
        assert_markers(genotypes.markers(20), tiny, AUTOSOMAL[8::17])
        assert list(genotypes.positions) == [chromosomes] or chromosomes is None
    markers = genotypes.markers(1000)
    assert len(markers) == 340
    assert_markers(markers.subset(np.arange(5, 340, 50)), tiny, AUTOSOMAL[5::50])


def test_markers_follow_the_lists_of_variants_and_samples(tiny):
    spread(tiny)
    names = [variant[1] for variant in tiny.variants]
    study = tiny.load(extract=names[::2], exclude=names[::3], remove=tiny.samples[:5], chromosomes=22)
    tiny.keep_samples(range(5, N_SAMPLES))
    assert_markers(study.genotypes.markers(1000), tiny, [i for i in AUTOSOMAL if i % 2 == 0 and i % 3])


def test_markers_need_no_second_pass_over_the_bim(tiny, monkeypatch):
    spread(tiny)
    genotypes = tiny.load(chromosomes=22).genotypes
    monkeypatch.delattr(plink, "read_variants")
    assert_markers(genotypes.markers(20), tiny, AUTOSOMAL[8::17])


def test_without_autosomes_there_are_no_markers(tiny):
    tiny.name_chromosomes("23", "X")
    genotypes = tiny.load().genotypes
    assert genotypes.kinds["23"] is Kind.X
    assert (len(genotypes.markers(100)), list(genotypes.markers(100).blocks())) == (0, [])


def numbered(autosomes, **others):
    """Last positions: long and then short autosomes, and other chromosomes in Mb, with n23 for 23."""
    lengths = {str(number): 150 if number < 10 else 50 for number in range(1, autosomes + 1)}
    lengths |= {name.removeprefix("n"): length for name, length in others.items()}
    return {name: int(length * 10**6) for name, length in lengths.items()}


@pytest.mark.parametrize(
    ("lengths", "x", "others"),
    [
        (numbered(22, n23=155, n24=28, n25=155, n26=0.016), "23 25", "24 26"),
        (numbered(22, n23=40), "23", ""),
        (numbered(22, n26=0.016, n0=1), "", "26 0"),
        (numbered(22, X=155, Y=28, PAR1=2, XY=155, MT=0.016, X_RANDOM=1), "X PAR1 XY X_RANDOM", "Y MT"),
        (numbered(19, n20=170, n21=90), "20", "21"),
        (numbered(18, n19=125), "19", ""),
        (numbered(29), "", ""),
        (numbered(29, n30=139, n31=40, n33=0.016), "30", "31 33"),
        (numbered(26), "", ""),
        (numbered(26, n27=135), "27", ""),
        (numbered(24, X=140), "X", ""),
        (numbered(28, Z=82, W=7), "Z", "W"),
        (dict.fromkeys(["NC_000001.11", "NC_000023.11", "NC_012920.1"], 1), "NC_000023.11", "NC_012920.1"),
        (dict.fromkeys(["IX", "X", "XI", "MITO"], 1), "", "MITO"),
        (dict.fromkeys(["2L", "3R", "X", "SCAFFOLD_7"], 1), "X", ""),
    ],
)
def test_autosomes_of_several_species(lengths, x, others):
    kinds = {name: Karyotype(lengths).kind(name) for name in lengths}
    assert {name for name in kinds if kinds[name] is Kind.X} == set(x.split())
    assert {name for name in kinds if kinds[name] is not Kind.AUTOSOME} == {*x.split(), *others.split()}


def test_23_is_an_autosome_where_the_genes_have_x_too(tiny):
    tiny.name_chromosomes("23", "23")
    assert tiny.load().genotypes.kinds["23"] is Kind.X
    tiny.genes[0][0] = "X"
    assert tiny.load().genotypes.kinds["23"] is not Kind.X


def test_recorded_sex_follows_the_analysed_samples(tiny):
    expected = dict(zip(tiny.samples, np.arange(N_SAMPLES) % 3, strict=True))
    tiny.keep_samples(range(N_SAMPLES)[::-1])
    assert not tiny.load(**tiny.genotypes("vcf")).genotypes.sex.any()
    pfile, bfile = tiny.genotypes("pgen"), tiny.genotypes("bed")
    tiny.write("calls.fam", [[name, name, 0, 0, expected[name], -9] for name in tiny.samples])
    tiny.write(
        "calls.psam", ["#IID SEX", *([name, ["NA", "M", "f"][expected[name]]] for name in tiny.samples)]
    )
    for files in (pfile, bfile):
        study = tiny.load(**files, remove=tiny.samples[:4])
        assert study.genotypes.sex.tolist() == [expected[name] for name in study.samples]


def test_genotypes_alone_are_those_of_a_study(tiny):
    tiny.keep_samples(range(N_SAMPLES)[::-1])
    alone, in_study = load_genotypes_alone(gather_sources(bfile=tiny.bfile())), tiny.load().genotypes
    assert alone.sample_ids == in_study.sample_ids
    np.testing.assert_array_equal(next(alone.markers(50).blocks()), next(in_study.markers(50).blocks()))
