"""`hdherit.fit_summary`: one window's summary statistics, as arrays."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh, qr

from hdherit.api.arrays import coded, matched, positions_and_span
from hdherit.arguments import check_whole_number, one_of
from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.estimators.fit import Fit
from hdherit.estimators.in_sample import fit_statistics
from hdherit.estimators.intervals import check_level
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.reference.analysis import (
    PanelGene,
    ReferenceAnalysis,
    estimate_independence,
    estimate_overlap,
)
from hdherit.estimators.reference.gene import FEWEST_PEOPLE, ReferenceGene
from hdherit.estimators.reference.panel import SMALLEST_PANEL, Panel, unit_rows
from hdherit.estimators.registry import chosen_estimators
from hdherit.model.adjustment import adjust_for
from hdherit.model.marginal import Marginal, Statistic
from hdherit.model.status import Status
from hdherit.model.trait import MIN_DIMENSIONS
from hdherit.windows.window import Window, window_of_gram, window_of_predictors

_ROUNDING = 1e-3  # of a correlation matrix's entries
_BAND, _SPARE_COLUMNS = 64, 32
_LEFT_BY_ROUND = (0.01, 0.1, 1)  # the root of the summed squares of the eigenvalues that are left out


def fit_summary(
    z: ArrayLike,
    n: ArrayLike,
    X: ArrayLike | None = None,
    *,
    R: ArrayLike | None = None,
    n_reference: int | None = None,
    ld: str = "reference",
    covariates: ArrayLike | int = 0,
    level: float = 0.95,
    positions: ArrayLike | None = None,
    gene_span: tuple[int, int] | int | None = None,
) -> Fit:
    """Estimate r² from the summary statistics of one window.

    The result is that of `fit`, with `ld_mismatch` in `extra`. Its `lead_snps` are places in z. pandas
    objects are matched by the IDs of the SNPs, and X may then have further ones.

    Parameters:
        z: Each SNP's beta / se. A SNP whose z is NaN is left out.
        n: The study's sample size: one number, or one for each SNP.
        X: Genotypes for the LD, as people × SNPs with NaN for a missing call. They count the allele of z.
        R: The correlation matrix of such genotypes, in place of X.
        n_reference: The number of the panel's people, which R needs.
        ld: "reference" if X or R is a panel's, or "in-sample" if it is the study's own.
        covariates: The number that the study fitted. With the study's own X, give them as people ×
            covariates. The study's own R must be adjusted for them already.
        level: The confidence level.
        positions: Each SNP's, as in `fit`.
        gene_span: As in `fit`.

    Example:
        >>> panel = np.random.default_rng(1).binomial(2, 0.3, size=(500, 50))
        >>> z = np.random.default_rng(2).normal(size=50) + 12 * (np.arange(50) == 7)
        >>> hdherit.fit_summary(z, 2000, panel).lead_snps
        (7,)
    """
    check_level(level)
    of_snps = {"z": (z, [0]), "n": (n, [0]), "X": (X, [1]), "R": (R, [0, 1]), "positions": (positions, [0])}
    z, n, X, R, positions = matched("SNP", of_snps).values()
    X, covariates = matched("sample", {"X": (X, [0]), "covariates": (covariates, [0])}).values()
    covariates = coded(covariates)
    t, sizes = _numbers("z", z, 1), _numbers("n", np.atleast_1d(n), 1)
    if len(sizes) not in (1, len(t)) or not (sizes > 0).all() or not np.isfinite(sizes).all():
        raise InputError("n is the study's sample size: one positive number, or one for each value of z.")
    if (X is None) == (R is None):
        raise InputError("Give the LD as either genotypes X or a correlation matrix R.")
    in_sample = one_of(("reference", "in-sample"), "ld", ld or "reference") == "in-sample"
    known = None if np.ndim(covariates) == 0 else _numbers("covariates", covariates, 2)
    if known is None:
        check_whole_number("covariates", covariates, least=0)
    if (known is not None) != (in_sample and X is not None) and (known is not None or covariates):
        raise InputError("covariates is an array with the study's own X, and otherwise the number of them.")
    places, span = positions_and_span(positions, gene_span, len(t))
    context, sizes = GeneContext(level, span=span), np.broadcast_to(sizes, t.shape)
    dimensions: Floats = sizes - 1 - (int(np.asarray(covariates)) if known is None else known.shape[1])
    usable = np.isfinite(t) & (dimensions >= FEWEST_PEOPLE * np.median(dimensions))
    n_samples = round(float(sizes.max()))
    if dimensions.max() < MIN_DIMENSIONS:
        return Fit(n_samples, int(usable.sum()), Status.TOO_FEW_SAMPLES)

    if X is not None:
        window = _window_of_genotypes(_numbers("X", X, 2), len(t), known, places)
    elif in_sample:
        m = round(float(dimensions.max()))
        window = window_of_gram(m * _correlations(R, len(t)), m, positions=places)
    else:
        people = _stand_in_people(_correlations(R, len(t)), n_reference)
        window = window_of_predictors(
            people, adjust_for(people.T[:, :0], intercept=False), "sample", places, False
        )
    if in_sample and X is not None and window.adjustment.n_samples != n_samples:
        raise InputError(
            f"With ld='in-sample', X has the study's {n_samples:,} people, not {len(np.asarray(X)):,}."
        )
    window = window.only(np.flatnonzero(usable[window.variants.indices]))
    kept, counts = window.variants.indices, {"n_samples": n_samples, "n_snps": len(window.variants)}
    if not len(kept):
        return Fit.of(counts | {"status": Status.NO_VARIANTS})
    if not in_sample:
        return Fit.of(counts | _with_reference(window, t[kept], dimensions[kept], context))
    unknown = np.full(len(kept), np.nan)
    return Fit.of(counts | fit_statistics(window, t[kept], unknown, context, chosen_estimators()).row)


def _with_reference(window: Window, t: Floats, dimensions: Floats, context: GeneContext) -> dict[str, object]:
    if window.design.dimensions + 1 < SMALLEST_PANEL:
        raise InputError(f"A reference needs at least {SMALLEST_PANEL} people, and some hundreds are better.")
    panel = Panel.of(unit_rows(window.design.snps, window.rows, window.variants.sign))
    gene = ReferenceGene.of(panel, t, dimensions, context.prior(window, context))
    overlap = estimate_overlap(leftovers := [ReferenceAnalysis(gene).leftover])
    gene = replace(gene, overlap=overlap, independence=estimate_independence(leftovers, overlap))
    tests = Marginal(Statistic.WALD.correlations(t, dimensions), dimensions)
    return PanelGene(ReferenceAnalysis(gene), window.variants, tests, context).fit().row


def _numbers(name: str, given: object, dimensions: int) -> Floats:
    try:
        values = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers.") from None
    if values.ndim != dimensions or not values.size or np.isinf(values).any():
        raise InputError(f"{name} must be a {'vector' if dimensions == 1 else 'matrix'} of finite numbers.")
    return values


def _window_of_genotypes(
    genotypes: Floats, n_snps: int, covariates: Floats | None, places: Integers | None
) -> Window:
    known = genotypes[:, :0] if covariates is None else covariates
    if genotypes.shape[1] != n_snps or len(known) != len(genotypes) or np.isnan(known).any():
        raise InputError(
            f"X is people × SNPs, with a column for each of the {n_snps:,} values of z, and any covariates "
            f"have a complete row for each person. X has the shape {genotypes.shape}."
        )
    return window_of_predictors(np.array(genotypes.T, order="C"), adjust_for(known), "sample", places)


def _correlations(given: object, n_snps: int) -> Floats:
    matrix = _numbers("R", given, 2)
    is_square = matrix.shape == (n_snps, n_snps)
    if not (is_square and _is_symmetric(matrix) and np.allclose(matrix.diagonal(), 1, atol=_ROUNDING)):
        raise InputError(
            f"R must be a symmetric {n_snps:,} × {n_snps:,} matrix with 1 on its diagonal, and no NaN."
        )
    if n_snps > 20 and matrix.min() >= 0:
        raise InputError(
            "R has no negative entry, so it seems to hold r². Give the correlations with their signs."
        )
    return matrix


def _is_symmetric(matrix: Floats) -> bool:
    """A band at a time, as the whole transpose is slow to read."""
    bands = ((slice(at, at + _BAND), slice(at, None)) for at in range(0, len(matrix), _BAND))
    return all(np.abs(matrix[rest, band] - matrix[band, rest].T).max() <= _ROUNDING for band, rest in bands)


def _leading_spectrum(matrix: Floats, rank: int) -> tuple[Floats, Floats]:
    """As `eigh`, but without the eigenvalues beyond this rank if they are only rounding.

    Random combinations of the columns span the others. With rounding, that takes a few rounds.
    """
    if 2 * (width := rank + _SPARE_COLUMNS) < len(matrix):
        probes = np.random.default_rng(0).standard_normal((len(matrix), width), np.float32)
        products, total = (matrix.astype(np.float32) @ probes).astype(np.float64), np.vdot(matrix, matrix)
        for most_left in _LEFT_BY_ROUND:
            products = matrix @ (basis := qr(products, mode="economic", check_finite=False)[0])
            if total - np.vdot(products, products) < most_left**2:
                eigenvalues, vectors = eigh(basis.T @ products, driver="evd")
                return eigenvalues, basis @ vectors
    eigenvalues, vectors = eigh(matrix, driver="evd")
    return eigenvalues, vectors


def _stand_in_people(correlations: Floats, size: int | None) -> Floats:
    """SNPs × one fewer than the panel's people, with these correlations. No person is unusual."""
    if size is None:
        raise InputError("With R from a reference, give the number of its people as n_reference.")
    check_whole_number("n_reference", size, least=SMALLEST_PANEL)
    rank = min(size - 1, len(correlations))
    eigenvalues, vectors = _leading_spectrum(correlations, rank)
    if np.abs(eigenvalues[:-rank]).sum() - eigenvalues[-rank:].clip(max=0).sum() > 0.02 * len(correlations):
        raise InputError(
            f"R is not the correlation matrix of {size:,} people. Give it without any shrinkage."
        )
    rotation = qr(np.random.default_rng(0).normal(size=(size - 1, rank)), mode="economic")[0]
    # LAPACK's signs are arbitrary, and would give other people.
    lengths = np.copysign(np.sqrt(eigenvalues.clip(0)), vectors.sum(axis=0))
    return np.asarray((vectors[:, -rank:] * lengths[-rank:]) @ rotation.T)
