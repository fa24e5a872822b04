"""One gene read on its own, for the commands that look at one gene at a time."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.model.adjustment import Adjustment
from hdherit.model.nuisances import Nuisances
from hdherit.model.trait import Normalization, Trait, prepare_trait
from hdherit.relatedness.cohort import Cohort
from hdherit.windows.plan import WindowOptions, plan_windows, unplaced_status
from hdherit.windows.prepare import Dosages
from hdherit.windows.window import Window, build_window


@dataclass(frozen=True)
class Locus:
    """One gene on the samples that have a value for it."""

    gene_id: str
    chrom: str  # the key in Genotypes.positions
    gene_span: tuple[int, int]
    span: tuple[int, int]  # the same, or the point that --anchor chooses
    window_start: int
    window_end: int
    window: Window
    values: Floats  # as read; `trait` normalizes and adjusts them
    covariates: Floats  # with any genotype PCs
    nuisances: Nuisances

    @property
    def adjustment(self) -> Adjustment:
        return self.window.adjustment

    def trait(self, normalize: Normalization) -> Trait:
        return prepare_trait(self.values, self.adjustment, normalize, self.nuisances)


def read_locus(cohort: Cohort, gene: int, options: WindowOptions) -> Locus:
    study = cohort.study
    plan, genes = plan_windows(study, options), study.genes
    chrom, first, stop = next(each.variants for each in plan.ranges if each.gene == gene)
    if chrom is None:
        raise InputError(
            f"Gene {genes.ids[gene]} has no window: its status is {unplaced_status(genes, gene)}."
        )
    samples = ~np.isnan(genes.values[gene])
    with closing(study.genotypes.open()) as reader:
        values = np.compress(samples, reader.read(chrom, first, stop), axis=1)
    dosages = Dosages(values, first, study.genotypes.positions[chrom][first:stop])
    return Locus(
        genes.ids[gene],
        chrom,
        (int(genes.start[gene]), int(genes.end[gene])),
        plan.spans[gene],
        int(plan.starts[gene]),
        int(plan.ends[gene]),
        build_window(dosages, cohort.adjustment(samples), options, genes.ids[gene]),
        genes.values[gene, samples],
        study.covariates[samples],
        cohort.nuisances(gene, samples),
    )
