import numpy as np
import pytest

from tests.inputs.tiny import N_SAMPLES, assert_differ, assert_same, transposed


def by_sample(tiny, heading="sample"):
    return transposed([[heading, *tiny.samples], *tiny.covariate_rows()[1:]])


def spaced(rows):
    return [" ".join(map(str, row)) for row in rows]


LAYOUTS = {
    "FID IID": lambda tiny: tiny.plink_covariate_rows(),
    "#FID IID": lambda tiny: [["#FID", "IID", *tiny.covariates], *tiny.plink_covariate_rows()[1:]],
    "#IID": lambda tiny: by_sample(tiny, "#IID"),
    "eigenvec": lambda tiny: spaced([0, *row] for row in by_sample(tiny)[1:]),
    "no header, a stranger first": lambda tiny: [["a", "b", 1, 2, 3], *tiny.plink_covariate_rows()[1:]],
    "no header, no FID": lambda tiny: by_sample(tiny)[1:],
    "GTEx": lambda tiny: [["", *tiny.samples], *tiny.covariate_rows()[1:]],
    "no names": lambda tiny: [row[1:] for row in tiny.covariate_rows()],
    "samples as rows": by_sample,
    "ID second": lambda tiny: [[row[1], row[0], *row[2:]] for row in by_sample(tiny, "line")],
    "ID last": lambda tiny: [[*row[1:], row[0]] for row in by_sample(tiny, "Sample ID")],
    "R row names": lambda tiny: spaced([list(tiny.covariates), *by_sample(tiny)[1:]]),
    "R row numbers": lambda tiny: [[i or "", *row] for i, row in enumerate(tiny.plink_covariate_rows())],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tiny, clean, layout):
    assert_same(tiny.scan(covariates=LAYOUTS[layout](tiny)), clean)


def test_several_files_are_joined(tiny, clean):
    first = tiny.write("first", tiny.covariate_rows()[:3])
    second = tiny.write("second", [[*row[:2], row[4]] for row in tiny.plink_covariate_rows()[:0:-1]])
    assert_same(tiny.scan(covariates=(first, second)), clean)
    assert_differ(tiny.scan(covariates=first), clean)


@pytest.mark.parametrize(
    ("layout", "cell"), [("FID IID", "-9"), ("#IID", "-9.00"), ("eigenvec", "-9"), ("GTEx", "NA")]
)
def test_a_missing_covariate_drops_its_sample(tiny, log, layout, cell):
    tiny.covariates["pc2"] = tiny.covariates["pc2"].astype(str)
    tiny.covariates["pc2"][:2] = cell
    found = tiny.scan(covariates=LAYOUTS[layout](tiny))
    assert "2 missing a value of" in log.text
    tiny.keep_samples(range(2, N_SAMPLES))
    assert_same(found, tiny.scan())


def test_minus_nine_is_a_value_outside_plink_layouts(tiny):
    tiny.covariates["pc1"] = tiny.covariates["pc1"].round(1)
    tiny.covariates["pc1"][0] = -9
    assert len(tiny.load().samples) == len(tiny.load(covariates=by_sample(tiny)).samples) == N_SAMPLES


def test_redundant_covariates_are_named_and_scales_do_not_matter(tiny, clean, log):
    a, b, c = tiny.covariates.values()
    tiny.covariates = {
        "small": a * 1e-6, "large": b * 1e9, "far": c + 1e6, "again": a, "flat": np.full(N_SAMPLES, 0.1),
        "zero": 0 * a, "sum": a + 2 * b - c, "site": np.array(["Geneva"] * N_SAMPLES),
    }  # fmt: skip
    assert_same(tiny.scan(), clean)
    assert "'again', 'flat', 'zero', 'sum', 'site'" in log.text


@pytest.mark.parametrize("layout", ["GTEx", "FID IID", "eigenvec"])
def test_text_is_coded_as_categories(tiny, clean, layout):
    rng = np.random.default_rng(5)
    sex, batch = rng.choice(["M", "F"], N_SAMPLES), rng.choice(["1_2", "b", "c", "7"], N_SAMPLES)
    numeric = dict(tiny.covariates)
    tiny.covariates |= {"sex": sex, "batch": batch}
    found = tiny.scan(covariates=LAYOUTS[layout](tiny))
    tiny.covariates = numeric | {"male": 1.0 * (sex == "M")} | {x: 1.0 * (batch == x) for x in "bc7"}
    assert_same(found, tiny.scan())
    assert_differ(found, clean)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([*range(N_SAMPLES - 1), "unknown"], ["line 76", "'extra'", "'unknown'"]),
        ([1.5, 2.5, *["low"] * (N_SAMPLES - 2)], ["line 4", "'low'"]),
        ([f"tube{i}" for i in range(N_SAMPLES)], ["'extra'", "too many for categories"]),
        (["male", "Male", *["female"] * (N_SAMPLES - 2)], ["'Male'", "'male'"]),
        (["Kiel.", "Bonn", *["Kiel"] * (N_SAMPLES - 2)], ["'Kiel.'", "one way"]),
        (["Gene\u0300ve", "Bonn", *["Gen\u00e8ve"] * (N_SAMPLES - 2)], ["same characters"]),
        (["NA"] * N_SAMPLES, ["'extra'", "missing for every sample"]),
    ],
)
def test_a_column_that_is_neither_numbers_nor_categories(tiny, cells, words):
    tiny.covariates["extra"] = np.array(list(map(str, cells)))
    tiny.refuses("covariates.txt", *words, covariates=by_sample(tiny))


@pytest.mark.parametrize("layout", ["FID IID", "no header, no FID", "samples as rows", "GTEx"])
def test_a_field_lost_from_the_first_line_is_named_or_harmless(tiny, clean, layout):
    rows = LAYOUTS[layout](tiny)
    del rows[0][0 if layout == "GTEx" else 2]
    if layout == "GTEx":
        assert_same(tiny.scan(covariates=rows), clean)
    else:
        tiny.refuses("covariates.txt", "field", covariates=rows)


def test_a_snp_among_the_covariates_is_adjusted_for(tiny, clean):
    lead = [variant[1] for variant in tiny.variants].index(clean[0]["lead_snps"].split(",")[0])
    tiny.covariates["snp"] = tiny.calls[lead]
    row = tiny.scan()[0]
    assert row["status"] == "ok"
    assert row["p_value"] > 100 * clean[0]["p_value"]
    tiny.keep_variants([lead])
    assert tiny.scan()[0]["status"] == "not_identifiable"


def test_the_gene_itself_among_the_covariates(tiny):
    tiny.covariates["gene"] = tiny.values[0]
    assert [row["status"] for row in tiny.scan(normalize="none")[:2]] == ["constant_expression", "ok"]


def test_more_covariates_than_samples(tiny):
    rng = np.random.default_rng(6)
    tiny.covariates = {f"c{i}": rng.normal(size=N_SAMPLES) for i in range(N_SAMPLES + 5)}
    tiny.refuses("0 dimensions", "fewer covariates")
