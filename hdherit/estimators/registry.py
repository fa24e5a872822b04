"""Every estimator, by the module that defines its `ESTIMATOR`. A new one needs a line here, and no more.

All of them are imported to learn their columns, so each imports any heavy library inside its functions.
"""

from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module

from hdherit.errors import InputError
from hdherit.estimators.estimator import Estimator
from hdherit.stats.lasso import require_lasso


class _ByName(Mapping[str, Estimator]):
    """Each is imported when it is first used, so that a command can name them without loading them."""

    def __init__(self, modules: Mapping[str, str]) -> None:
        self._modules = modules

    def __getitem__(self, name: str) -> Estimator:
        estimator: Estimator = import_module(f"hdherit.estimators.{self._modules[name]}").ESTIMATOR
        assert estimator.name == name
        return estimator

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)


DEFAULT = _ByName(
    {
        "test": "tests.combined",
        "realized": "realized.posterior",
        "reml": "reml",
        "moments": "moments",
        "for-mean": "for_mean",
        "rare-snps": "rare_snps",
    }
)
FURTHER = _ByName(
    {
        "eigenprism": "comparison.eigenprism",
        "ols": "comparison.ols",
        "amp": "comparison.amp",
        "scaled-lasso": "comparison.scaled_lasso",
        "rcv-lasso": "comparison.rcv_lasso",
        "rstar": "rstar",
        "unconstrained": "unconstrained",
    }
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
    return (*DEFAULT.values(), *(FURTHER[name] for name in FURTHER if name in names))
