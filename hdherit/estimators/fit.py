"""One gene's row as an object, which is what `hdherit.fit` returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from math import nan
from typing import Any

from hdherit.estimators.fitting import fit_gene
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.registry import chosen_estimators
from hdherit.model.status import Status
from hdherit.model.trait import Trait
from hdherit.windows.window import Window


@dataclass(frozen=True)
class Fit:
    """One gene's results, named as the columns of the result table are. NaN means no value."""

    n_samples: int
    n_snps: int
    status: Status
    r2_realized: float = nan
    ci_realized_low: float = nan
    ci_realized_high: float = nan
    ci_realized_length: float = nan
    lead_snps: tuple[int, ...] = ()  # indices among the SNPs given
    r2_mle: float = nan
    se_fe: float = nan
    ci_fe_low: float = nan
    ci_fe_high: float = nan
    ci_fe_length: float = nan
    se_re: float = nan
    ci_re_low: float = nan
    ci_re_high: float = nan
    ci_re_length: float = nan
    r2_mm: float = nan
    se_mm: float = nan
    ci_mm_low: float = nan
    ci_mm_high: float = nan
    ci_mm_length: float = nan
    sigma2: float = nan
    eta2: float = nan
    lrt: float = nan
    p_value: float = nan
    p_polygenic: float = nan
    r2_background: float = nan
    variance_left: float = nan
    r2_for_mean: float = nan
    rare_excess: float = nan
    rare_rate: float = nan
    rare_missed: float = nan
    extra: Mapping[str, float] = field(default_factory=dict)  # the columns that `also` adds

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Fit":
        own = {each.name for each in fields(cls)}
        extra = {name: value for name, value in row.items() if name not in own}
        return cls(**{name: value for name, value in row.items() if name in own}, extra=extra)

    def columns(self) -> dict[str, Any]:
        """All values by column name."""
        return {name: value for name, value in vars(self).items() if name != "extra"} | dict(self.extra)


def fit_trait(window: Window, trait: Trait, context: GeneContext, also: Iterable[str] = ()) -> Fit:
    """The default estimators, and these further ones."""
    estimators = chosen_estimators(also)
    absent = {column.name: nan for each in estimators for column in each.columns if column.kind == "number"}
    return Fit.of(absent | fit_gene(window, trait, estimators, context).row)
