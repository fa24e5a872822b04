"""The confidence set of SNP models for one gene."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdherit.analyses.effects.battey_reid import unexplained
from hdherit.analyses.effects.model_sets import FEWEST_DIMENSIONS, ModelSet, confidence_set
from hdherit.analyses.effects.window import NamedLocus, first_equal
from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.estimators.gene import Gene
from hdherit.model.adjustment import covariate_basis
from hdherit.seeding import labelled_rng
from hdherit.windows.locus import Locus


@dataclass(frozen=True)
class SnpModels:
    found: ModelSet
    rows: Integers  # the SNP behind each of the set's column numbers
    representatives: Integers  # for each SNP, the first that is identical to it

    def model_columns(self, window: NamedLocus) -> dict[str, Any]:
        candidates = self.found.candidates.tolist()
        ids = {column: _list_item(window.variants[self.rows[column]].id) for column in candidates}
        models = self.found.models
        return {
            "gene_id": [window.locus.gene_id] * len(models),
            "n_snps": [len(model) for model in models],
            "snps": [",".join(ids[column] for column in model) or None for model in models],
            "p_value": self.found.p_values,
        }

    def snp_columns(self, window: NamedLocus) -> dict[str, Any]:
        shares = dict(zip(self.rows[self.found.candidates].tolist(), self.found.shares(), strict=True))
        firsts, absent = self.representatives.tolist(), 0.0 if self.found.models else np.nan
        return {
            "model_snp": [window.variants[first].id if first in shares else None for first in firsts],
            "model_share": [shares.get(first, absent) for first in firsts],
        }


def snp_models(locus: Locus, gene: Gene, seed: int) -> SnpModels:
    if locus.adjustment.dimensions < FEWEST_DIMENSIONS:
        raise InputError(
            f"--model-set needs {FEWEST_DIMENSIONS} samples beyond the intercept and covariates, and gene "
            f"{locus.gene_id} has {locus.adjustment.dimensions}. Use fewer covariates, or leave it out."
        )
    basis = covariate_basis(locus.covariates)
    centred = locus.window.centred
    # Back among the samples, with any background still divided out, so that the noise is independent.
    residuals, response = map(locus.adjustment.residuals, (gene.adjustment.apply(centred), gene.response))
    representatives = first_equal(_same_sign(centred))
    rows = np.flatnonzero((representatives == np.arange(len(centred))) & unexplained(centred, residuals))
    rng = labelled_rng(seed, f"model set of {locus.gene_id}")
    return SnpModels(confidence_set(residuals[rows].T, response, basis, rng), rows, representatives)


def _list_item(snp: str) -> str:
    """As in a CSV file, since an ID such as 1:100:A,G would otherwise read as two SNPs."""
    return '"' + snp.replace('"', '""') + '"' if "," in snp else snp


def _same_sign(centred: Floats) -> Floats:
    """Two SNPs are identical whichever of their alleles is counted."""
    first_away_from_mean = (np.abs(centred) > 1e-6).argmax(axis=1)
    return np.asarray(centred * np.sign(centred[np.arange(len(centred)), first_away_from_mean])[:, None])
