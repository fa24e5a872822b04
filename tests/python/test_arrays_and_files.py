import numpy as np
import pytest

import hdherit
from tests.core.cohorts import random_cohort


@pytest.mark.parametrize("normalize", ["fitted", "rank"])
def test_fit_gives_what_scan_gives(tmp_path, normalize):
    cohort = random_cohort(2, n=80, missing_calls=0.02, missing_values=0.1)
    rows = hdherit.scan(
        **cohort.write(tmp_path), window=500, maf=0, geno=1, threads=1, normalize=normalize
    ).to_pylist()
    assert any(row["lead_snps"] for row in rows)
    for row, gene, values in zip(rows, cohort.genes, cohort.expression, strict=True):
        start, end, dosages = cohort.window(gene, 500)
        positions = [at for chrom, at in cohort.variants if chrom == gene[1] and start <= at <= end]
        found = hdherit.fit(
            dosages, values, cohort.covariates, normalize=normalize, positions=positions, gene_span=gene[2:4]
        ).columns()
        first = next(i for i, (chrom, at) in enumerate(cohort.variants) if chrom == gene[1] and at >= start)
        assert (",".join(f"snp{first + snp}" for snp in found.pop("lead_snps")) or None) == row["lead_snps"]
        assert found.pop("status") == row["status"]
        expected = {name: np.nan if row[name] is None else row[name] for name in found}
        assert found == pytest.approx(expected, rel=1e-8, abs=1e-10, nan_ok=True)


def test_fit_leaves_its_arguments_alone():
    cohort = random_cohort(0, missing_calls=0.1)
    arguments = [np.asfortranarray(cohort.dosages), cohort.expression[0], cohort.covariates]
    copies = [array.copy() for array in arguments]
    hdherit.fit(*arguments)
    for array, copy in zip(arguments, copies, strict=True):
        np.testing.assert_array_equal(array, copy)


def test_a_sample_with_a_missing_covariate_is_left_out():
    cohort = random_cohort(0)
    X, y, covariates = cohort.dosages, cohort.expression[0], cohort.covariates
    covariates[0, 1] = np.nan
    assert hdherit.fit(X, y, covariates) == hdherit.fit(X[1:], y[1:], covariates[1:])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": np.ones((5, 20))}, "X has 5 rows and y has 20"),
        ({"y": np.ones((20, 2))}, "one value for each sample"),
        ({"y": [np.inf] * 20}, "finite numbers"),
        ({"covariates": ["M"] * 20}, "numbers only"),
        ({"X": np.full((20, 3), -9), "scale": "hwe"}, "allele counts"),
        ({"level": 95}, "between 0 and 1"),
        ({"level": "0.9"}, "level must be a number"),
        ({"seed": 0.5}, "seed is a whole number"),
        ({"scale": ["hwe"]}, "scale is sample, hwe or none"),
        ({"also": 3}, "no estimator"),
        ({"also": "ridge"}, "no estimator"),
    ],
)
def test_fit_names_a_bad_argument(changes, message):
    with pytest.raises(hdherit.InputError, match=message):
        hdherit.fit(**{"X": np.eye(20)[:, :3], "y": np.arange(20)} | changes)


@pytest.mark.parametrize(
    ("n", "p", "status"), [(0, 3, "too_few_samples"), (1, 3, "too_few_samples"), (20, 0, "no_variants")]
)
def test_empty_arrays_get_a_status(n, p, status):
    assert hdherit.fit(np.ones((n, p)), np.arange(n)).status == status


@pytest.mark.parametrize(
    "wrong", [{"maf": "0.05"}, {"geno": [1]}, {"threads": "2"}, {"window": [5]}, {"seed": 1.5}, {"also": [1]}]
)
def test_scan_names_an_argument_of_the_wrong_type(tmp_path, wrong):
    with pytest.raises(hdherit.InputError, match=next(iter(wrong))):
        hdherit.scan(**random_cohort(0).write(tmp_path), **wrong)
