"""Several samples from one donor, through --id-map."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

import hdherit
from hdherit.estimators.fitting import fit_gene
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.registry import chosen_estimators
from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources
from hdherit.model.adjustment import adjust_for
from hdherit.model.trait import prepare_trait
from hdherit.relatedness.donors import same_donor
from hdherit.results.files import read_results
from hdherit.results.report.methods import _relatives
from hdherit.windows.window import window_of_predictors
from tests.core import dense
from tests.related import genomes
from tests.related.genomes import assert_size, column, decision, first_chromosome, scan
from tests.support import as_arguments, refusal, succeed

DONORS = np.repeat(np.arange(80), [1, 2, 3, 4] * 20)
NAMES = [f"pool{i:03}" for i in np.random.default_rng(0).permutation(len(DONORS))]


def with_donor_effect(rng, count):
    return rng.normal(size=(count, 80))[:, DONORS] + rng.normal(size=(count, len(DONORS)))


def write(folder, dosages, expression, p=None):
    """The donors' genotypes, and the samples' expression."""
    donors = first_chromosome(genomes.study(dosages, expression[:, :80]), p)
    samples = replace(first_chromosome(genomes.study(dosages[DONORS], expression), p), samples=NAMES)
    if p:
        samples = replace(samples, genes=[(name, "1", 10**6, 10**6, "+") for name, *_ in samples.genes])
    files = samples.write(folder / "samples") | {
        "bfile": donors.write(folder)["bfile"],
        "id_map": folder / "map.txt",
    }
    files["id_map"].write_text(
        "".join(f"{name} s{donor:03}\n" for name, donor in zip(NAMES, DONORS, strict=True))
    )
    return samples, files


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    rng = np.random.default_rng(1)
    dosages = genomes.unrelated(rng, 80)
    expression = with_donor_effect(rng, 3) + 1.5 * dosages[DONORS, 20]
    expression[1, ::5] = np.nan
    return write(tmp_path_factory.mktemp("donors"), dosages, expression, p=41)


@pytest.mark.parametrize("options", [{}, {"kinship": "none"}])
def test_the_fit_is_that_with_a_random_effect_for_the_donor(strangers, options):
    samples, files = strangers
    table = scan(files, **options)
    assert decision(table)["donors"] == 80
    assert "from 80 donors" in " ".join(_relatives({"cohort": decision(table)}))
    for row, gene, values in zip(table.to_pylist(), samples.genes, samples.expression, strict=True):
        kinship = (DONORS[:, None] == DONORS) * 1.0
        fit = hdherit.fit(samples.window(gene, 10**6)[2], values, normalize="fitted", kinship=kinship)
        for name in ("r2_mle", "se_re", "r2_background", "p_polygenic"):
            assert row[name] == pytest.approx(getattr(fit, name), abs=1e-5), name


def test_covariates_may_be_by_donor_or_by_sample(strangers, tmp_path):
    files = strangers[1]
    (tmp_path / "donors.txt").write_text("IID age\n" + "".join(f"s{i:03} {i + 0.5}\n" for i in range(1, 80)))
    (tmp_path / "samples.txt").write_text(
        "IID rin\n" + "".join(f"{name} {i + 0.5}\n" for i, name in enumerate(NAMES[:-1]))
    )
    study = load_study(Sources(**files | {"covariates": (tmp_path / "donors.txt", tmp_path / "samples.txt")}))
    places = np.array([NAMES.index(name) for name in study.samples])
    assert sorted(places) == list(range(1, len(NAMES) - 1))
    assert [iid for _, iid in study.genotypes.sample_ids] == [f"s{donor:03}" for donor in DONORS[places]]
    assert study.covariates.shape[1] == 2
    for expected in DONORS[places], places:
        assert max(np.corrcoef(found, expected)[0, 1] for found in study.covariates.T) == pytest.approx(1)
    np.testing.assert_allclose(study.genes.values, strangers[0].expression[:, places])


def test_removing_a_donor_removes_all_its_samples(strangers, tmp_path):
    (tmp_path / "remove.txt").write_text("s003\n")
    assert len(load_study(Sources(**strangers[1], remove=tmp_path / "remove.txt")).samples) == len(DONORS) - 4


def test_one_sample_under_two_ids_is_named(tmp_path):
    rng = np.random.default_rng(1)
    expression = with_donor_effect(rng, 8)
    expression[:, 2] = expression[:, 1]
    files = write(tmp_path, genomes.unrelated(rng, 80), expression, p=41)[1]
    message = refusal("run", *as_arguments(files), "--dry-run")
    assert all(words in message for words in (NAMES[1], NAMES[2], "entered twice"))


@pytest.mark.parametrize("related", [False, True])
def test_a_donor_effect_does_not_look_heritable(tmp_path, related):
    rng = np.random.default_rng(1)
    dosages = genomes.sibships(rng, 20) if related else genomes.unrelated(rng, 80)
    expression = with_donor_effect(rng, 200)
    expression[::2] += related * genomes.background_traits(rng, dosages, 100, 0.99)[:, DONORS]
    table = scan(write(tmp_path, dosages, expression)[1])
    assert decision(table)["relatives"] == related
    assert_size(column(table, "p_value"))
    assert np.mean(column(table, "p_polygenic")) == pytest.approx(0.5, abs=0.07)
    assert np.mean(column(table, "r2_background")[1::2]) == pytest.approx(0.47, abs=0.05)


def test_among_relatives_the_fit_is_reml_with_all_four_variances():
    """With equally many samples of each donor, where nothing is approximated."""
    rng, donors = np.random.default_rng(3), np.repeat(np.arange(120), 2)
    dosages = genomes.sibships(rng)
    kinship, snps = (
        genomes.kinship(dosages)[np.ix_(donors, donors)],
        dense.standardize(dosages[donors, :30])[0],
    )
    shared = 1.5 * rng.normal(size=120) + genomes.background_traits(rng, dosages, 1, 0.99)[0]
    values = shared[donors] + 0.2 * snps @ rng.normal(size=30) + rng.normal(size=240)
    adjustment = adjust_for(np.empty((240, 0)), kinship=kinship, repeats=same_donor(donors))
    window = window_of_predictors(snps.T.copy(), adjustment)
    row = fit_gene(window, prepare_trait(values, adjustment, "none"), chosen_estimators(), GeneContext()).row

    basis = np.linalg.svd(np.ones((240, 1)))[0][:, 1:]
    kernels = [
        basis.T @ each @ basis for each in (snps @ snps.T, kinship, donors[:, None] == donors, np.eye(240))
    ]
    kernels, y = np.array([each / each.diagonal().mean() for each in kernels]), values @ basis

    def deviance(variances):
        covariance = np.tensordot(variances, kernels, 1)
        return np.linalg.slogdet(covariance)[1] + y @ np.linalg.solve(covariance, y)

    best = minimize(deviance, np.ones(4), bounds=[(1e-6, None)] * 4).x
    assert best.min() > 0.2
    assert (row["r2_mle"], row["r2_background"]) == pytest.approx(
        (best[0] / best.sum(), best[1:3].sum() / best.sum()), abs=2e-3
    )


def test_finemap_and_compare_take_repeats(strangers, tmp_path):
    files = strangers[1]
    succeed("finemap", *as_arguments(files), "--threads", 1, "--out", tmp_path / "mapped")
    assert 0.2 < read_results(tmp_path / "mapped/genes.tsv").table["cv_r2"][0].as_py() < 0.5
    (tmp_path / "sheet.csv").write_text(
        f"tissue,expression\nA,{files['expression']}\nB,{files['expression']}\n"
    )
    arguments = ["--bfile", files["bfile"], "--id-map", files["id_map"], "--tissues", tmp_path / "sheet.csv"]
    assert (
        "of 80 donors"
        in succeed(
            "compare",
            *arguments,
            "--annotation",
            files["annotation"],
            "--threads",
            1,
            "--out",
            tmp_path / "c",
        ).stderr
    )
