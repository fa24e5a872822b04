"""Every estimator, by the module that defines its `ESTIMATOR`. A new one needs a line here, and no more.

All of them are imported to learn their columns, so each imports any heavy library inside its functions.
"""

from collections.abc import Iterable
from importlib import import_module

from hdherit.errors import InputError
from hdherit.estimators.estimator import Estimator
from hdherit.stats.lasso import require_lasso


def _estimators(*modules: str) -> dict[str, Estimator]:
    found = [import_module(f"hdherit.estimators.{module}").ESTIMATOR for module in modules]
    return {estimator.name: estimator for estimator in found}


DEFAULT = _estimators("tests.combined", "realized.posterior", "reml", "moments", "for_mean", "rare_snps")
FURTHER = _estimators(
    "comparison.eigenprism",
    "comparison.ols",
    "comparison.amp",
    "comparison.scaled_lasso",
    "comparison.rcv_lasso",
    "rstar",
    "unconstrained",
)


def check_estimators(names: Iterable[str]) -> tuple[str, ...]:
    """The values of --also without repeats, once each is known to exist and to be installed."""
    chosen = sorted({name.strip().lower().replace("_", "-") for name in names} - {""})
    for name in chosen:
        if name not in FURTHER:
            raise InputError(f"--also has no estimator '{name}'. Choose from: {', '.join(sorted(FURTHER))}.")
        if FURTHER[name].needs_lasso:
            require_lasso(name)
    return tuple(chosen)


def chosen_estimators(also: Iterable[str] = ()) -> tuple[Estimator, ...]:
    """The default estimators and these further ones, in the order of their columns."""
    names = set(also)
    return (*DEFAULT.values(), *(estimator for name, estimator in FURTHER.items() if name in names))
