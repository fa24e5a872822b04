"""A gene with a reference panel, as a scan's estimators see it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdherit.columns import Column
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.finemap.beyond_window import Flanks
from hdherit.estimators.fitting import GeneFit, run_estimators
from hdherit.estimators.gene import GeneData
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.reference.analysis import ReferenceAnalysis
from hdherit.model.marginal import Marginal
from hdherit.model.status import Status
from hdherit.windows.variants import Variants

SUMMARY_COLUMNS = (
    Column("ld_mismatch", "How badly the LD fits the statistics; about 1 or less if it fits, and at most 3"),
    Column("n_snps_mended", "Variants whose z contradicted their neighbours' and was corrected", "integer"),
)


@dataclass(frozen=True)
class PanelGene(GeneData):
    analysis: ReferenceAnalysis
    snps: Variants  # the panel's, with its frequencies
    tests: Marginal  # as they were published
    context: GeneContext
    unit: float = 1.0  # the trait's SD
    flanks: Flanks | None = None

    @property
    def variants(self) -> Variants:
        return self.snps

    @property
    def marginal(self) -> Marginal:
        """With any wrong sign mended."""
        r = self.tests.correlations
        return Marginal(np.where(self.analysis.gene.reconciled.flipped, -r, r), self.tests.dimensions)

    def fit(self, estimators: Sequence[Estimator] = ()) -> GeneFit:
        """The columns of `run`, and those of the further estimators that take a panel."""
        row = self.analysis.row(self.context.level)
        if row["status"] is not Status.OK:
            return GeneFit(row)
        row["lead_snps"] = tuple(self.variants.indices[list(row["lead_snps"])].tolist())
        return run_estimators(self, [each for each in estimators if each.takes_a_panel], row)
