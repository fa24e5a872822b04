"""Random tables read back exactly, and damaged files end in a result or a message."""

import copy
import dataclasses
import re

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hdherit import InputError
from tests.inputs import test_annotation, test_covariates
from tests.inputs.layouts import LAYOUTS, STYLES, save
from tests.inputs.tiny import all_calls

VALUES = st.floats(allow_infinity=False) | st.integers(-9, 9).map(float)


def names(pattern, count):
    return st.lists(
        st.from_regex(pattern, fullmatch=True), min_size=count, max_size=count, unique_by=str.lower
    )


@pytest.fixture(scope="module")
def small(original, tmp_path_factory):
    study = dataclasses.replace(copy.deepcopy(original), folder=tmp_path_factory.mktemp("small"))
    study.keep_variants(range(0, len(study.variants), 30))
    study.keep_samples(range(12))
    return study


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=25)
@given(
    data=st.data(),
    n_genes=st.integers(1, 5),
    n_samples=st.integers(3, 12),
    style=st.sampled_from(list(STYLES)),
)
def test_expression_reads_back(small, layout, data, n_genes, n_samples, style):
    study = copy.deepcopy(small)
    study.keep_samples(range(n_samples))
    study.samples = data.draw(names(r"[0-9]{1,3}|S[0-9][-._A-Z]{0,3}|NA", n_samples))
    gene_ids = data.draw(names(r"G[0-9][-_:a-zé]{0,4}", n_genes))
    study.genes = [[*gene[:3], name, gene[4]] for gene, name in zip(study.genes, gene_ids, strict=False)]
    study.values = data.draw(arrays(float, (n_genes, n_samples), elements=VALUES))
    assume(not np.isnan(study.values).all())
    files = LAYOUTS[layout](study)
    # Above two columns, a title cannot be told from R's header of one gene.
    assume(style != "title rows" or n_genes > 1)
    if (
        isinstance(files["expression"], list)
        and layout not in ("GCT", "ArrayExpress")
        and "upper" not in style
    ):
        files["expression"] = save(study.folder / "styled", files["expression"], style)
    loaded = study.load(**files, covariates=None, counts="no", missing="none")
    order = np.argsort(study.samples)
    assert (loaded.samples, loaded.genes.ids) == (sorted(study.samples), gene_ids)
    assert loaded.genes.start.tolist() == [gene[2] for gene in study.genes]
    np.testing.assert_array_equal(loaded.genes.values, study.values[:, order])
    np.testing.assert_array_equal(all_calls(loaded), study.calls[:, order])


@pytest.mark.parametrize("layout", test_covariates.LAYOUTS)
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), powers=st.tuples(*[st.integers(-6, 9)] * 3))
def test_covariates_read_back(small, layout, seed, powers):
    study, rng = copy.deepcopy(small), np.random.default_rng(seed)
    values = rng.normal(size=(3, 12)) * 10.0 ** np.array(powers)[:, None]
    study.covariates = dict(zip(study.covariates, values, strict=True))
    study.keep_samples(rng.permutation(12))
    loaded = study.load(covariates=test_covariates.LAYOUTS[layout](study))
    expected = (values.T - values.mean(1)) / values.std(1)
    found = loaded.covariates[:, np.argsort(loaded.covariates[0])]  # they are fitted in an order of their own
    np.testing.assert_allclose(found, expected[:, np.argsort(expected[0])], atol=1e-12)


def mutated(content, rng):
    """The content cut, with a field dropped or a word inserted; and which of these."""
    kind = rng.choice(["cut", "drop", "insert"])
    if kind == "cut":
        return content[: rng.integers(len(content))], kind
    fields = list(re.finditer(rb"[^\s,]+([\t ,]?)", content))
    field = fields[rng.integers(len(fields))]
    if kind == "drop":
        return content[: field.start()] + content[field.end() :], kind
    word = rng.choice([b"word", b"-1", b'"', b"#", b"1e99"])
    return content[: field.start()] + word + (field[1] or b"\t") + content[field.start() :], kind


def cells_of(study):
    return {
        (gene, sample): value
        for gene, row in zip(study.genes.ids, study.genes.values.tolist(), strict=True)
        for sample, value in zip(study.samples, row, strict=True)
    }


def assert_survives(study, files, path, tries=40):
    """Whatever still loads has not moved a value to another gene or sample."""
    rng, content = np.random.default_rng(7), path.read_bytes()
    expected, refusals = cells_of(study.load(**files)), []
    for _ in range(tries):
        changed, kind = mutated(content, rng)
        path.write_bytes(changed)
        try:
            loaded = study.load(**files)
            if loaded.genotypes.positions:
                all_calls(loaded)
        except InputError as error:
            refusals.append(str(error))
            continue
        found = cells_of(loaded)
        moved = [
            key
            for key in found.keys() & expected.keys()
            if found[key] != expected[key] and not np.isnan(found[key])
        ]
        assert len(moved) <= (kind == "cut"), changed  # a cut can shorten the last number
    assert all(str(study.folder) in message for message in refusals)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_mutated_expression(small, layout):
    files = small.files(**LAYOUTS[layout](small))
    assert_survives(small, files, files["expression"])


@pytest.mark.parametrize("form", test_annotation.FORMATS)
def test_mutated_annotation(small, form):
    genes = [[chrom, start, end + 5000, *rest] for chrom, start, end, *rest in small.genes]
    annotation = test_annotation.FORMATS[form](dataclasses.replace(small, genes=genes))
    files = small.files(expression=small.matrix_rows(), annotation=annotation)
    assert_survives(small, files, files["annotation"])


@pytest.mark.parametrize("layout", test_covariates.LAYOUTS)
def test_mutated_covariates(small, layout):
    files = small.files(covariates=test_covariates.LAYOUTS[layout](small))
    assert_survives(small, files, files["covariates"])


@pytest.mark.parametrize("option", ["keep", "remove", "genes", "extract", "id_map"])
def test_mutated_lists(small, option):
    pairs = [[name, name] for name in small.samples[:8]]
    rows = {"genes": small.gene_ids, "extract": [variant[1] for variant in small.variants]}.get(option, pairs)
    files = small.files(**{option: rows})
    assert_survives(small, files, files[option])


@pytest.mark.parametrize(
    ("form", "suffix"),
    [
        *[("bed", suffix) for suffix in ("bed", "bim", "fam")],
        *[("pgen", suffix) for suffix in ("pgen", "pvar", "psam")],
        *[("pgen zst", "pvar.zst"), ("vcf", "vcf"), ("vcf.gz tbi", "vcf.gz"), ("bcf", "bcf")],
        *[("vcf.gz tbi", "vcf.gz.tbi"), ("bcf csi", "bcf.csi")],
    ],
)
def test_mutated_genotypes(small, tmp_path, form, suffix):
    study = dataclasses.replace(small, folder=tmp_path)
    assert_survives(study, study.files(**study.genotypes(form)), tmp_path / f"calls.{suffix}")
