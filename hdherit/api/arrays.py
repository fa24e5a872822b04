"""The arrays of one window, as the functions on arrays are given them. Labelled ones are matched by label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.tables.text import examples

_BY_POSITION = "To match them by position, give plain arrays, as from .to_numpy()."


@dataclass(frozen=True)
class CompleteSamples:
    """Copies, for the samples that have y and every covariate."""

    predictors: Floats  # predictors × samples
    values: Floats
    covariates: Floats
    kinship: Floats | None = None
    folds: Integers | None = None

    @classmethod
    def of(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        covariates: ArrayLike | None,
        kinship: ArrayLike | None = None,
        folds: ArrayLike | None = None,
    ) -> "CompleteSamples":
        given = matched(
            "sample",
            {"X": (X, [0]), "y": (y, [0]), "covariates": (covariates, [0]), "kinship": (kinship, [0, 1])}
            | {"folds": (folds, [0])},
            may_drop=True,
        )
        values = _as_columns("y", given["y"])
        if values.shape[1] != 1:
            raise InputError(f"y must be one value for each sample, and has shape {values.shape}.")
        predictors = _as_columns("X", given["X"])
        known = values[:, :0] if covariates is None else _as_columns("covariates", coded(given["covariates"]))
        for name, array in (("X", predictors), ("covariates", known)):
            if len(array) != len(values):
                raise InputError(
                    f"{name} has {len(array)} rows and y has {len(values)}. Give one row a sample."
                )
        kept = np.flatnonzero(~np.isnan(values[:, 0] + known.sum(axis=1)))
        return cls(
            predictors.T.take(kept, axis=1),
            values[kept, 0],
            known[kept],
            None if kinship is None else _kinship(given["kinship"], len(values), kept),
            None if folds is None else _folds(given["folds"], len(values), kept),
        )


def coded(covariates: Any) -> Any:
    """With indicators for each of pandas' categories, whose levels may be numbers."""
    if hasattr(covariates, "iloc") and covariates.ndim == 2:
        return np.column_stack(
            [np.empty((len(covariates), 0)), *(coded(each) for _, each in covariates.items())]
        )
    if not hasattr(getattr(covariates, "dtype", None), "categories"):
        return _as_columns("covariates", covariates) if hasattr(covariates, "iloc") else covariates
    codes = np.asarray(getattr(covariates, "cat", covariates).codes)[:, None]
    return np.where(codes < 0, np.nan, codes == np.unique(codes[codes >= 0]))


def _kinship(given: ArrayLike, n: int, kept: Integers) -> Floats:
    if (matrix := _as_columns("kinship", given)).shape != (n, n):
        raise InputError(
            f"kinship must be {n} × {n}, a row and a column for each sample, and is {matrix.shape}."
        )
    matrix = matrix[np.ix_(kept, kept)]
    if np.isnan(matrix).any() or not np.allclose(
        matrix, matrix.T, rtol=0, atol=1e-3 * np.abs(matrix).max(initial=0)
    ):
        raise InputError("kinship must be symmetric, with no missing value.")
    return np.asarray((matrix + matrix.T) / 2)


def _folds(given: ArrayLike, n: int, kept: Integers) -> Integers:
    if np.shape(given) != (n,):
        raise InputError("folds is True, False, or one label for each sample.")
    numbers = np.unique(np.asarray(given).astype(str), return_inverse=True)[1][kept].astype(np.int64)
    if len(set(numbers.tolist())) < 2:
        raise InputError("folds must have at least two different labels.")
    return numbers


def by_column(X: ArrayLike, **of_snps: Any) -> list[Any]:
    """Values for each SNP, in the order of the columns of X."""
    found = matched("SNP", {"X": (X, [1]), **{name: (each, [0]) for name, each in of_snps.items()}})
    return [found[name] for name in of_snps]


def matched(
    noun: str, given: Mapping[str, tuple[Any, Sequence[int]]], may_drop: bool = False
) -> dict[str, Any]:
    """Each array, with these of its axes in the order of the first array's IDs.

    With `may_drop`, only the IDs that all have are kept. pandas' row numbers are no IDs.
    """
    arrays = {name: _as_pandas(each) for name, (each, _) in given.items()}
    axes = {
        (name, axis): getattr(arrays[name], "axes", [None] * 2)[axis]
        for name, (_, own) in given.items()
        for axis in own
        if axis < _dimensions(arrays[name])
    }
    ids = {key: [str(each).strip() for each in index] for key, index in axes.items() if _has_ids(index)}
    for (name, _), own in ids.items():
        if repeated := [each for each, count in Counter(own).items() if count > 1]:
            raise InputError(f"{name} has the {noun} {examples(repeated)} more than once. {_BY_POSITION}")
    if not ids:
        return arrays
    ((first, _), order), *others = ids.items()
    plain = [key for key in axes if key not in ids]
    numbered = [name for name, axis in plain if axes[name, axis] is not None]
    if numbered and (shuffled := [key[0] for key in ids if _are_shuffled_numbers(axes[key])]):
        raise InputError(
            f"{numbered[0]} is numbered from 0, and {shuffled[0]} has numbers in another order. Give "
            f"both the same index, or their {noun} IDs as the index. {_BY_POSITION}"
        )
    if not (differing := [name for (name, _), own in others if own != order]):
        return arrays
    if plain:
        raise InputError(
            f"{first} and {differing[0]} differ in their {noun}s or in the order of them, and {plain[0][0]} "
            f"has no IDs to tell which it follows. Give it {noun} IDs too. {_BY_POSITION}"
        )
    for (name, _), own in others:
        order = _common(noun, first, order, name, own, may_drop)
    for (name, axis), own in ids.items():
        places = {each: place for place, each in enumerate(own)}
        arrays[name] = arrays[name].take([places[each] for each in order], axis=axis)
    return arrays


def _common(noun: str, first: str, order: list[str], name: str, own: list[str], may_drop: bool) -> list[str]:
    if not (common := set(order).intersection(own)):
        raise InputError(
            f"{first} and {name} have no {noun} in common: one has {examples(order[:2])}, and the other "
            f"{examples(own[:2])}. {_BY_POSITION}"
        )
    if not may_drop and (lacking := [each for each in order if each not in common]):
        raise InputError(f"{name} lacks the {noun} {examples(lacking)} of {first}.")
    return [each for each in order if each in common]


def _as_pandas(given: Any) -> Any:
    """pandas-plink gives an array of xarray, which keeps its labels in this way."""
    return given.to_pandas() if hasattr(given, "indexes") and given.ndim in (1, 2) else given


def _dimensions(given: Any) -> int:
    return 0 if given is None or np.isscalar(given) else int(getattr(given, "ndim", 2))


def _has_ids(index: Any) -> bool:
    return index is not None and (index.name is not None or list(index) != list(range(len(index))))


def _are_shuffled_numbers(index: Any) -> bool:
    """Another array that is numbered afresh may have been made before the rows moved, or after."""
    labels = list(index)
    are_numbers = index.name is None and all(isinstance(each, Integral) for each in labels)
    return are_numbers and labels != sorted(labels)


def positions_and_span(
    positions: ArrayLike | None, gene_span: ArrayLike | None, n_predictors: int
) -> tuple[Integers | None, tuple[int, int] | None]:
    if positions is None:
        if gene_span is not None:
            raise InputError("gene_span needs positions, one for each column of X.")
        return None, None
    places = _as_columns("positions", positions).ravel()
    if len(places) != n_predictors or np.isnan(places).any():
        raise InputError(f"positions must be {n_predictors} numbers, one for each column of X.")
    middle = (places.min() + places.max()) / 2 if len(places) else 0
    ends = _as_columns("gene_span", np.ravel(middle if gene_span is None else gene_span)).ravel()
    if len(ends) not in (1, 2) or not ends[0] <= ends[-1]:
        raise InputError("gene_span must be one position, or the gene's start and then its end.")
    return places.astype(np.int64), (int(ends[0]), int(ends[-1]))


def _as_columns(name: str, given: ArrayLike) -> Floats:
    try:
        given = given.astype(np.float64) if hasattr(given, "axes") else given  # type: ignore[union-attr]
        array = np.ma.asanyarray(given, dtype=np.float64).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}") from error
    if array.ndim not in (1, 2) or np.isinf(array).any():
        raise InputError(f"{name} must be a vector or matrix of finite numbers, with NaN for a missing one.")
    return np.asarray(array if array.ndim == 2 else array[:, None])
