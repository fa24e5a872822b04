"""Needs the pandas-plink extra, so it is collected only when named, as `make test-pandas-plink` does."""

import numpy as np
import pytest
from pandas_plink import read_plink1_bin

import hdherit
from tests.core import dense
from tests.core.cohorts import assert_same_tables, random_cohort
from tests.core.test_against_dense import PLAIN, assert_matches
from tests.support import SAMPLE_FILES

# pandas-plink itself uses deprecated parts of its dependencies.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.mark.parametrize("threads", [1, 2])
def test_the_array_gives_the_same_table_as_the_files(threads):
    others = {name: SAMPLE_FILES[name] for name in ("expression", "covariates")} | {"window": "100kb"}
    genotypes = read_plink1_bin(f"{SAMPLE_FILES['bfile']}.bed", verbose=False)
    expected = hdherit.scan(bfile=SAMPLE_FILES["bfile"], **others, threads=1)
    assert_same_tables(hdherit.scan(genotypes, **others, threads=threads), expected)


def test_missing_calls_as_an_independent_reader_sees_them(tmp_path):
    cohort = random_cohort(0, missing_calls=0.05)
    files = cohort.write(tmp_path)
    genotypes = read_plink1_bin(str(tmp_path / "g.bed"), verbose=False)
    rows = hdherit.scan(**files, **PLAIN, threads=1).to_pylist()
    for row, values in zip(rows, cohort.expression, strict=True):
        dosages = genotypes.values[:, genotypes.chrom.values == row["chrom"]].astype(np.float64)
        assert_matches(row, dense.gene(dosages, values, cohort.covariates))
