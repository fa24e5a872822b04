"""The path for biobanks, on small studies, against the dense formulas and the path by samples."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import hdherit
from hdherit.estimators.finemap import cross_validation
from hdherit.estimators.finemap.cross_validation import Folds
from hdherit.estimators.finemap.gene import FineMapper
from hdherit.estimators.fitting import fit_gene
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext, by_distance
from hdherit.estimators.registry import chosen_estimators
from hdherit.model import design, factor
from hdherit.model.adjustment import adjust_for
from hdherit.model.mixing import Mixing
from hdherit.model.trait import prepare_trait
from hdherit.pipeline import fitting, memory
from hdherit.results.files import read_results
from hdherit.windows.plan import WindowOptions
from hdherit.windows.prepare import Dosages
from hdherit.windows.streamed import products
from hdherit.windows.streamed.calls import CallStore
from hdherit.windows.streamed.products import SharedGram
from hdherit.windows.streamed.window import StreamedSamples, mixed_window, streamed_window
from hdherit.windows.window import build_window
from tests.core.cohorts import assert_same_tables, linked_dosages, random_cohort
from tests.core.test_against_dense import scan_and_compare
from tests.support import as_arguments, refusal, succeed

OPTIONS = WindowOptions()


class ArrayReader:
    def __init__(self, values):
        self.values = values

    def read(self, chrom, start, stop):
        return self.values[start:stop].copy()


def stored(values):
    positions = {"1": np.arange(len(values))}
    return CallStore(ArrayReader(values), positions, OPTIONS, 0).read("1", 0, len(values))[0]


def study(kind="calls", n=600, p=150):
    """Variants × samples, a trait with gaps, and covariates of which one is a batch of three samples."""
    rng = np.random.default_rng(1)
    values = linked_dosages(rng, n, p).T.copy()
    trait = 0.6 * values[40] - 0.5 * values[90] + 0.03 * rng.normal(size=p) @ values + rng.standard_t(5, n)
    if kind == "dosages":
        values[100:] = np.round(values[100:] * 0.9 + 0.2 * rng.random((p - 100, n)), 3)
    trait[20:][rng.random(n - 20) < 0.1] = np.nan
    covariates = np.column_stack([rng.normal(size=(n, 3)), np.isin(np.arange(n), [0, 5, 10])])
    if kind == "gaps":
        values[rng.random(values.shape) < 0.03] = np.nan
    return values, trait, covariates


def both_windows(values, trait, covariates):
    present, calls = ~np.isnan(trait), stored(values)
    adjustment = adjust_for(covariates[present])
    folds = (np.cumsum(present) - 1) % 5
    streamed = streamed_window(
        calls, 1000 * calls.indices, present, covariates[present], adjustment, OPTIONS, folds=folds
    )
    assert isinstance(streamed.by_sample, StreamedSamples)
    dosages = Dosages(values[:, present].copy(), 0, 1000 * np.arange(len(values)))
    return streamed, build_window(dosages, adjustment, OPTIONS), trait[present]


def assert_same_fit(streamed, dense, values, tolerance, context=None):
    context, results = context or GeneContext(span=(50_000, 60_000)), []
    for window in (streamed, dense):
        trait = prepare_trait(values, window.adjustment, "none")
        mapper = FineMapper(model_gene(window, trait, context))
        accuracy = mapper.cross_validate(Folds(np.arange(len(values)) % 5))
        results.append((fit_gene(window, trait, chosen_estimators(["rstar"]), context).row, mapper, accuracy))
    (row, mapper, accuracy), (expected_row, expected_mapper, expected_accuracy) = results
    for name, value in expected_row.items():
        if name.startswith("p_"):
            assert np.log(row[name]) == pytest.approx(np.log(value), rel=tolerance), name
        elif isinstance(value, float):
            assert row[name] == pytest.approx(value, rel=tolerance, nan_ok=True), name
        else:
            assert row[name] == value, name
    assert mapper.pip == pytest.approx(expected_mapper.pip, abs=max(1e-3, 3 * tolerance))
    assert mapper.weights == pytest.approx(expected_mapper.weights, abs=max(1e-4, tolerance))
    for name, value in expected_accuracy.items():
        assert np.log(accuracy[name]) == pytest.approx(np.log(value), rel=0.01), name


@pytest.mark.parametrize("n", [1, 63, 64, 2041])
@pytest.mark.parametrize("count", [401, 7])
def test_packed_products_are_exact_even_at_their_limits(n, count):
    values = np.random.default_rng(n).integers(3, size=(401, n + 2)).astype(float)
    values[::3, 2:], values[1::5, 2:], values[:, :2] = 2, 0, (0, 1)
    order = np.random.default_rng(0).permutation(401)
    found = products.last_rows(stored(values), np.ones(401), np.arange(2, n + 2), order, count)
    counted = values[order, 2:] - 1
    assert (np.tril(found - (counted @ counted.T)[-count:], 401 - count) == 0).all()


def test_packed_products_are_exact_over_several_parts_of_the_samples():
    values = np.tile([[2.0], [0], [2], [2], [0], [2], [2]], 140_000)
    values[:, 0] = 1
    found = products.gram(stored(values), np.ones(7), np.arange(140_000))
    assert (np.tril(found - (values - 1) @ (values - 1).T) == 0).all()


@pytest.mark.parametrize("kind", ["calls", "dosages"])
def test_the_shared_gram_matrix_is_right_after_any_moves(kind):
    values, trait, _ = study(kind, p=400)
    calls, shared, rng = stored(values), SharedGram(), np.random.default_rng(0)
    for first, stop in [(0, 90), (20, 100), (30, 300), (50, 320), (40, 90), (40, 90), (300, 390)]:
        wanted = calls.only(first + np.flatnonzero(rng.random(stop - first) < 0.95))
        present, own = rng.permutation(~np.isnan(trait)), values[wanted.indices]
        centres = products.centres_of(wanted, own.mean(axis=1))
        counted = own[:, present] - centres[:, None]
        found = shared.of(wanted, centres, present, next_share=1)
        assert np.abs(np.tril(found - counted @ counted.T)).max() <= (0 if wanted.are_whole else 0.01)


def test_the_shared_gram_matrix_is_made_anew_for_variants_whose_centres_change():
    values, *_ = study()
    calls, shared, everyone = stored(values), SharedGram(), np.ones(values.shape[1], dtype=bool)
    own = values[calls.indices]
    for centres in np.ones(len(own)), (np.arange(len(own)) % 10 > 0) * 1.0:
        counted = own - centres[:, None]
        assert not np.tril(shared.of(calls, centres, everyone, next_share=1) - counted @ counted.T).any()


@pytest.mark.parametrize(("kind", "tolerance"), [("calls", 1e-8), ("dosages", 2e-4)])
def test_estimates_sets_and_cross_validation_are_those_of_the_samples(kind, tolerance):
    assert_same_fit(*both_windows(*study(kind)), tolerance)


def test_a_weighted_kernel_too():
    def prior(window, context):
        return replace(weights := by_distance(window, context), kernel=weights.fine_mapping)

    assert_same_fit(*both_windows(*study()), 1e-8, GeneContext(span=(0, 10), prior=prior))


def pairs_among(n):
    pairs = sparse.kron(sparse.eye_array(50), np.array([[1, 1], [1, -1]]) / np.sqrt(2))
    # The two of a pair share a fold.
    places = np.arange(100).reshape(-1, 2, 5).transpose(0, 2, 1).ravel()
    return sparse.csr_array(pairs @ sparse.eye_array(n).tocsr()[places])


def test_filling_gaps_in_families_keeps_the_traits_coordinates():
    streamed, _, values = both_windows(*study("gaps"))
    window = mixed_window(streamed, Mixing(pairs_among(len(values)), np.tile([1.6, 0.4], 50)))
    gene = model_gene(window, prepare_trait(values, window.adjustment, "none"), GeneContext())
    snps = window.adjustment.apply(window.with_gaps_filled().centred)
    r = snps @ gene.response / np.linalg.norm(snps, axis=1) / np.linalg.norm(gene.response)
    assert FineMapper(gene).z == pytest.approx(r * np.sqrt((len(gene.response) - 1) / (1 - r**2)), abs=1e-3)


def test_families_are_divided_out_as_by_samples():
    values, trait, covariates = study()
    streamed, _, kept = both_windows(values, trait, covariates)
    rotation = pairs_among(len(kept))
    streamed = mixed_window(streamed, Mixing(rotation, np.tile([1.6, 0.4], 50)))
    dosages = Dosages(values[:, ~np.isnan(trait)].copy(), 0, 1000 * np.arange(len(values)))
    dense = build_window(dosages, streamed.adjustment, OPTIONS)
    rows = [
        fit_gene(each, prepare_trait(kept, each.adjustment, "none"), chosen_estimators(), GeneContext()).row
        for each in (streamed, dense)
    ]
    for name in ("r2_mle", "se_re", "ci_realized_low", "r2_for_mean", "lrt"):
        assert rows[0][name] == pytest.approx(rows[1][name], rel=1e-4)
    covariance = np.eye(len(kept)) + (rotation.T * np.tile([0.6, -0.6], 50) @ rotation).toarray()
    known = np.column_stack([np.ones(len(kept)), covariates[~np.isnan(trait)]])
    inverse = np.linalg.inv(covariance)
    projection = inverse - inverse @ known @ np.linalg.solve(known.T @ inverse @ known, known.T @ inverse)
    assert np.sum(streamed.adjustment.apply(kept) ** 2) == pytest.approx(kept @ projection @ kept)
    p_values = []
    for window in (streamed, streamed, dense):  # the second time, no fold's Gram matrix is left
        gene = model_gene(window, prepare_trait(kept, window.adjustment, "none"), GeneContext())
        p_values.append(FineMapper(gene).cross_validate(Folds(np.arange(len(kept)) % 5))["cv_p_value"])
    assert np.log(p_values) == pytest.approx(np.log(p_values[-1]), rel=0.005)


def test_missing_calls_are_filtered_as_by_samples_and_filled_from_proxies():
    streamed, dense, values = both_windows(*study("gaps"))
    assert streamed.variants.indices.tolist() == dense.variants.indices.tolist()
    rows = [
        fit_gene(each, prepare_trait(values, each.adjustment, "none"), chosen_estimators(), GeneContext()).row
        for each in (streamed, dense)
    ]
    assert rows[0]["r2_mle"] == pytest.approx(rows[1]["r2_mle"], abs=0.01 * rows[1]["se_re"])
    truth = both_windows(*study())[1]
    known = truth.centred[truth.variants.indices.searchsorted(dense.variants.indices)]
    errors = [
        np.mean((w.centred - known) ** 2)
        for w in (streamed.with_gaps_filled(), dense.with_gaps_filled(), dense)
    ]
    assert errors[0] < 1.1 * errors[1] < 0.8 * errors[2]


def test_gaps_that_a_copy_can_fill_leave_it_a_copy():
    values, trait, covariates = study()
    values[41] = 2 - values[40]
    values[40, ::12] = values[41, 5::15] = np.nan
    streamed = both_windows(values, trait, covariates)[0]
    places = streamed.variants.indices.searchsorted([40, 41])
    assert len(set(streamed.rows[places])) == 2
    assert len(set(streamed.with_gaps_filled().rows[places])) == 1


def test_a_kernel_turned_in_blocks_gives_nearly_the_same(monkeypatch):
    genotypes, trait, covariates = study(n=2000)
    # As in a large study, the variants of the later block nearly repeat others.
    near_copies = np.where(np.random.default_rng(0).random((100, 2000)) < 0.02, 1, genotypes[:100])
    streamed, _, values = both_windows(np.vstack([genotypes, near_copies]), trait, covariates)
    gene = model_gene(streamed, prepare_trait(values, streamed.adjustment, "none"), GeneContext())
    folds = Folds(np.arange(len(values)) % 5)
    exact = FineMapper(gene)
    pip, accuracy = exact.pip, exact.cross_validate(folds)
    monkeypatch.setattr(cross_validation, "FOLD_BLOCK", 32)
    monkeypatch.setattr("hdherit.estimators.finemap.data.BLOCK", 150)
    rough = FineMapper(gene)
    assert 0 < abs(rough.cross_validate(folds)["cv_r2"] - accuracy["cv_r2"]) < 0.003
    assert 0 < np.abs(rough.pip - pip).max() < 0.05
    assert np.corrcoef(rough.posterior_mean, exact.posterior_mean)[0, 1] > 0.9999


@pytest.mark.parametrize(("n", "window"), [(150, 0), (150, 300), (150, 5000), (40, 5000)])
@pytest.mark.parametrize("options", [{}, {"scale": "hwe", "maf": 0.1}])
def test_a_scan_matches_the_dense_formulas(tmp_path, monkeypatch, n, window, options):
    monkeypatch.setattr(fitting, "STREAMED_ABOVE", 0)
    cohort = random_cohort(3, n, 200 if n < 100 else 140, 8, missing_values=0.15)
    cohort.expression[1, 12:] = cohort.expression[2] = np.nan
    scan_and_compare(cohort, tmp_path, window, **options)


def test_threads_and_the_path_change_no_result(tmp_path, monkeypatch):
    files = random_cohort(5, 300, 600, 14, missing_values=0.1).write(tmp_path)
    expected = hdherit.scan(**files, window=700, maf=0.05, threads=1)
    monkeypatch.setattr(fitting, "STREAMED_ABOVE", 0)
    monkeypatch.setattr(fitting, "SlidingWindows", None)
    for threads in (1, 2):
        found = hdherit.scan(**files, window=700, maf=0.05, threads=threads)
        assert_same_tables(found, expected, 1e-8)


@pytest.mark.parametrize(
    ("command", "missing_values", "limit", "is_streamed"),
    [
        ("run", 0, "ALONE", False),
        ("run", 0.1, "ALONE", True),
        ("finemap", 0, "ALONE", True),
        ("run", 0, "UNRELATED", True),
    ],
)
def test_unrelated_samples_are_streamed_in_a_smaller_study_whatever_a_genes_neighbours(
    tmp_path, monkeypatch, command, missing_values, limit, is_streamed
):
    cohort = random_cohort(5, 300, 400, 6, missing_calls=0.002)
    cohort.expression[np.random.default_rng(0).random(cohort.expression.shape) < missing_values] = np.nan
    scan = {"run": hdherit.scan, "finemap": lambda **given: hdherit.finemap_scan(**given)["genes"]}[command]
    options = cohort.write(tmp_path) | {"window": 3000, "maf": 0.05}
    dense = scan(**options, threads=1)
    monkeypatch.setattr(fitting, f"_STREAMED_{limit}_ABOVE", 299)
    monkeypatch.setattr(fitting, "SlidingWindows" if is_streamed else "StreamedWindows", None)
    found = scan(**options, threads=1)
    moved = np.subtract(found["r2_mle"], dense["r2_mle"]) / dense["se_re"].to_numpy()
    assert np.abs(moved).max() < 0.01
    assert_same_tables(scan(**options, threads=2), found, 1e-9)


def test_a_kernel_in_single_precision_moves_no_estimate_by_a_thousandth_of_its_error(monkeypatch):
    monkeypatch.setattr(design, "SINGLE_PRECISION_ABOVE", 10)
    monkeypatch.setattr(factor, "_BAND", 16)
    streamed, dense, values = both_windows(*study())
    assert streamed.covariance.form.reflectors.vectors.dtype == np.float32
    assert_same_fit(streamed, dense, values, 1e-5)


def test_fine_mapping_that_runs_out_of_sweeps_says_so_in_its_row(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "STREAMED_ABOVE", 0)
    files = random_cohort(5, 300, 200, 4, missing_calls=0.01, missing_values=0.1).write(tmp_path)
    for sweeps, expected in ((100, 1), (1, 0)):
        monkeypatch.setattr("hdherit.estimators.finemap.susie._MOST_SWEEPS", sweeps)
        out = tmp_path / str(sweeps)
        succeed("finemap", *as_arguments(files), "--window", 300, "--threads", 1, "--out", out)
        table = read_results(out).table
        assert set(table["finemap_converged"].to_pylist()) == {expected}
        assert table["cv_r2"].null_count < len(table)


def test_short_memory_counts_the_variants_that_pass_and_a_refusal_names_its_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "STREAMED_ABOVE", 0)
    monkeypatch.setattr(memory, "STREAMED_ABOVE", 0)
    cohort = random_cohort(5, 400, 4000, 2)
    cohort.dosages[1:, 100:] = 0  # rare variants, as in sequence data
    given = [
        "run",
        *as_arguments(cohort.write(tmp_path)),
        "--threads",
        1,
        "--dry-run",
        "--out",
        tmp_path / "o.tsv",
    ]

    def printed(*options):
        return int(re.search(r"at most about (\d+) MB", succeed(*given, *options).stderr)[1])

    at_most = printed()
    assert printed("--memory", f"{at_most - 5}M") < at_most - 50
    assert "do without --prune" in refusal(*given, "--prune", 0.9, "--memory", "230M")
