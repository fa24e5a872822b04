"""Whole public data sets, as they are distributed."""

import csv
import tarfile
from pathlib import Path

import numpy as np
import pytest

import hdherit
from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources
from tests.inputs.tiny import plink2, run

EXAMPLES = Path("/usr/share/doc/qtltools/examples/examples.tar.xz")
SHIPPED = {
    "vcf": "genotypes.chr22.vcf.gz",
    "expression": "genes.50percent.chr22.bed.gz",
    "covariates": "genes.covariates.pc50.txt.gz",
}


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    if not EXAMPLES.exists():
        pytest.skip("Debian's qtltools-example is not installed")
    folder = tmp_path_factory.mktemp("qtltools")
    with tarfile.open(EXAMPLES) as archive:
        for member in archive:
            if member.isfile():
                (folder / Path(member.name).name).write_bytes(archive.extractfile(member).read())
    return {option: folder / name for option, name in SHIPPED.items()}


def test_the_qtltools_example_runs_as_shipped_and_in_every_format(shipped, test_data, tmp_path):
    """One gene in twenty, along the whole chromosome. benchmarks/formats.py compares all of them."""
    with (test_data / "expected" / "geuvadis_defaults.tsv").open() as file:
        expected = list(csv.DictReader(file, delimiter="\t"))[::20]
    (tmp_path / "genes").write_text("\n".join(row["gene_id"] for row in expected))
    options = shipped | {"genes": tmp_path / "genes", "threads": 1, "normalize": "rank"}
    table = hdherit.scan(**options)
    assert table["n_snps"].to_pylist() == [int(row["n_snps"]) for row in expected]
    assert table["r2_mle"].to_pylist() == pytest.approx([float(row["r2_mle"]) for row in expected], abs=1e-5)
    vcf = options.pop("vcf")
    plink2("--vcf", vcf, "--make-pgen", "--out", tmp_path / "calls")
    run("bcftools", "view", "-Ob1", "-o", tmp_path / "calls.bcf", vcf)
    bfile = test_data / "data" / "geuvadis_chr22" / "genotypes"
    for genotypes in ({"bfile": bfile}, {"pfile": tmp_path / "calls"}, {"vcf": tmp_path / "calls.bcf"}):
        assert hdherit.scan(**options, **genotypes).to_pylist() == table.to_pylist()


def test_hapmap_matrix_with_its_annotation(test_data):
    folder = test_data / "data" / "hapmap3_chr1"
    files = {
        "expression": "expression.tsv.gz",
        "annotation": "genes.tsv",
        "keep": "CHB.keep",
        "bfile": "genotypes",
    }
    study = load_study(Sources(**{option: folder / name for option, name in files.items()}))
    assert study.genes.values.shape == (2010, 79)
    assert np.count_nonzero(study.genes.start) == 1924
    assert len(study.genotypes.positions["1"]) == 22_116
