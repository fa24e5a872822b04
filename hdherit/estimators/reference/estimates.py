"""A gene with a reference panel, as a scan's estimators see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdherit.arrays import Booleans
from hdherit.estimators.estimator import Estimates
from hdherit.estimators.finemap.beyond_window import Flanks
from hdherit.estimators.finemap.columns import LOG_BAYES_FACTORS, SNPS, WINDOWS
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.reference.analysis import ReferenceAnalysis
from hdherit.estimators.reference.finemap import ReferenceMapper
from hdherit.model.marginal import Marginal
from hdherit.windows.variants import Variants


@dataclass(frozen=True)
class WithReference:
    analysis: ReferenceAnalysis
    variants: Variants  # the panel's SNPs, with the panel's frequencies
    context: GeneContext
    marginal: Marginal  # for the allele that the panel counts, with any wrong sign mended
    unit: float  # the trait's SD
    row: Mapping[str, Any]  # what `run` would write
    flanks: Flanks


def fine_map(gene: WithReference, strand_safe: Mapping[str, Booleans], max_p: float) -> Estimates:
    """What `finemap` adds. `strand_safe` is by chromosome, and a gene above `max_p` cannot be exported."""
    variants = gene.variants
    mapper = ReferenceMapper(
        gene.analysis, strand_safe[gene.context.chrom or ""][variants.indices], gene.flanks
    )
    model, per_allele = mapper.model, gene.unit / variants.sd
    posterior, t = model.posterior, gene.marginal.t
    snps = {
        "variant": variants.indices,
        "pip": posterior.pip,
        "credible_set": mapper.credible_set,
        "weight": model.weights * per_allele + 0.0,  # adding 0 turns −0 into 0
        "twas_weight": model.twas_weights * per_allele + 0.0,
        "z": t,
        "sd": variants.sd,
    }
    found: dict[str, object] = {
        "n_credible_sets": len(model.sets),
        "finemap_converged": int(posterior.converged),
        SNPS.name: {name: values[model.listed] for name, values in snps.items()},
    }
    if model.sets:
        found["lead_snps"] = tuple(
            int(variants.indices[each[posterior.pip[each].argmax()]]) for each in model.sets
        )
    if model.sets or gene.row["p_value"] <= max_p:
        effects = [int(posterior.places[:, members].sum(axis=1).argmax()) for members in model.sets]
        factors = zip(
            LOG_BAYES_FACTORS, posterior.log_bayes_factors[effects].astype(np.float32), strict=False
        )
        window = {"variant": variants.indices.astype(np.int32), "z": t.astype(np.float32)}
        found[WINDOWS.name] = window | {column.name: values for column, values in factors}
    return found
