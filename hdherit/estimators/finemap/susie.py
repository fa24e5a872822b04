"""The fit of a sum of single effects (Wang et al. 2020): one loop for samples and for a reference panel.

Each effect in turn is fitted to what the others leave. Effects are added until one is weak.
"""

from dataclasses import dataclass
from math import inf, log
from typing import Protocol, TypeVar

from scipy.special import expit

MOST_EFFECTS = 10
# Bayes factors against no effect. Only an effect that is taken as present can have a credible set.
WEAK_UP_TO = 1
PRESENT_FROM = 4

_MOST_SWEEPS = 100
_TOLERANCE = 0.01  # of a sweep's squared change in the fitted values, in noise variances


@dataclass(frozen=True)
class EffectEvidence:
    """Whether an effect is there."""

    log_bayes_factor: float

    @property
    def is_weak(self) -> bool:
        return self.log_bayes_factor <= log(WEAK_UP_TO)

    @property
    def chance(self) -> float:
        """That the effect is there at all, from even odds."""
        return 1.0 if self.log_bayes_factor >= log(PRESENT_FROM) else float(expit(self.log_bayes_factor))


AnyEffect = TypeVar("AnyEffect", bound=EffectEvidence)


class NoiseModel(Protocol[AnyEffect]):
    """How an effect is fitted beside the others, given what else is in the data."""

    def further(self, effects: list[AnyEffect]) -> AnyEffect: ...

    def refitted(self, effects: list[AnyEffect], index: int) -> tuple[AnyEffect, float]:
        """With its squared change, in noise variances."""

    def update(self, effects: list[AnyEffect]) -> None:
        """After each sweep."""


def fit_effects(model: NoiseModel[AnyEffect]) -> tuple[list[AnyEffect], bool]:
    """The effects, and whether they have converged."""
    effects: list[AnyEffect] = []
    for _ in range(_MOST_SWEEPS):
        moved = 0.0
        for index in range(len(effects)):
            effects[index], change = model.refitted(effects, index)
            moved += change
        while len(effects) < MOST_EFFECTS and not any(effect.is_weak for effect in effects):
            effects.append(model.further(effects))
            moved = inf
        model.update(effects)
        if moved < _TOLERANCE:
            return effects, True
    return effects, False
