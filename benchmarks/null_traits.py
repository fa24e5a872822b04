"""The size of the test on traits that have no cis effect."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hdherit.estimators.fitting import fit_gene
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.registry import DEFAULT
from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources
from hdherit.model.trait import prepare_trait
from hdherit.pipeline.options import ScanOptions
from hdherit.pipeline.resources import allowed_memory
from hdherit.relatedness.cohort import Cohort, cohort_of
from hdherit.windows.locus import read_locus

LEVELS = (0.05, 0.001)


def load_cohort(sources: Sources, options: ScanOptions) -> Cohort:
    """Without expression, every sample counts for every gene."""
    study = load_study(sources)
    if not sources.expression:
        study = replace(study, genes=replace(study.genes, values=np.zeros(study.genes.values.shape)))
    return cohort_of(study, options, allowed_memory(), options.window)


def null_p_values(
    cohort: Cohort, options: ScanOptions, genes: Sequence[int], count: int, draw: Callable[[int], np.ndarray]
) -> np.ndarray:
    """Traits × (p_value, p_polygenic), for about `count` calls of `draw(gene)`, spread over the genes."""
    found = []
    for gene in genes:
        locus = read_locus(cohort, int(gene), options)
        for _ in range(-(-count // len(genes))):
            trait = prepare_trait(draw(gene), locus.adjustment, options.normalize, locus.nuisances)
            row = fit_gene(locus.window, trait, [DEFAULT["test"]], GeneContext(span=locus.span)).row
            if "p_value" in row:
                found.append((row["p_value"], row["p_polygenic"]))
    return np.array(found)
