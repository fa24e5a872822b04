"""`finemap` as one more estimator of a scan."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.estimators.estimator import Estimates, Estimator
from hdherit.estimators.finemap.columns import GENE_COLUMNS, LOG_BAYES_FACTORS, SNPS, WINDOWS
from hdherit.estimators.finemap.cross_validation import Folds, assign_folds, relatives_apart
from hdherit.estimators.finemap.gene import FineMapper, Mapper
from hdherit.estimators.gene import Gene
from hdherit.estimators.reference.analysis import PanelGene
from hdherit.estimators.reference.finemap import PanelMapper
from hdherit.inputs.genotypes.interface import Genotypes, Screened
from hdherit.inputs.tables.text import counted
from hdherit.model.status import Status
from hdherit.relatedness.cohort import Cohort

log = logging.getLogger(__name__)

CV_MAX_P = 0.1

_SAME_ON_BOTH_STRANDS = ("AT", "TA", "CG", "GC")
# The distinct SNPs, and in single precision their copy, a fold's rotation and its squares; the folds' bases.
# With missing calls, also the window as read, filled in and adjusted.
_WINDOW_COPIES = 10
# In single precision: each fold's Gram matrix, the SNPs, their kernel and its decomposition.
_SNP_MATRICES = 5
_TABLE_BYTES = 45_000


# The alleles of one site usually share an ID, so a sparse model takes them only where it must.
def split_sites(screened: Mapping[str, Screened], positions: Mapping[str, Integers]) -> dict[str, Booleans]:
    """The variants with fit alleles that share their position with another."""
    found = {}
    for chrom, own in screened.items():
        same = np.diff(positions[chrom]) == 0
        found[chrom] = own.alleles_pass & (np.append(same, False) | np.append(False, same))
    return found


def needed_alleles(credible_set: Floats, allowed: Booleans, split: Booleans) -> Booleans:
    """Those of split sites in a credible set that has no other variant that the model may use."""
    return np.asarray(split & ~np.isnan(credible_set) & ~np.isin(credible_set, credible_set[allowed]))


def finemap_estimator(cohort: Cohort, seed: int, cv_max_p: float) -> Estimator:
    genotypes = cohort.study.genotypes
    screened = genotypes.screen(is_strand_safe)
    strand_safe, split = _fit_for_clients(screened), split_sites(screened, genotypes.positions)
    folds = assign_folds(len(cohort.study.samples), cohort.kinship, seed)
    if cohort.kinship is not None and (apart := relatives_apart(folds, cohort.kinship)):
        log.warning(
            f"Cross-validation: some families are larger than a fold, so {counted(apart, 'related pair')} "
            "had to be split, the most distant first. Accuracy in strangers may be lower than cv_r2."
        )
    return Estimator(
        "finemap",
        GENE_COLUMNS,
        _Fit(genotypes, strand_safe, split, Folds(folds), cv_max_p),
        (SNPS, WINDOWS),
        settings={"cv_max_p": cv_max_p},
        needs=("p_value",),
        revises=("lead_snps",),
        takes_a_panel=True,
        reads_genotypes=True,
        folds=folds,
        window_copies=_WINDOW_COPIES,
        # The folds' directions, with and without any background.
        sample_matrices=2 if cohort.kinship is None else 4,
        snp_matrices=_SNP_MATRICES,
        table_bytes=_TABLE_BYTES,
    )


def _fit_for_clients(screened: Mapping[str, Screened]) -> dict[str, Booleans]:
    """What a sparse model may use. Clients match by ID, so one is needed where most variants have it."""
    return {
        chrom: found.alleles_pass & (found.has_own_id | (2 * found.has_own_id.sum() < len(found.has_own_id)))
        for chrom, found in screened.items()
    }


@lru_cache(maxsize=1024)
def is_strand_safe(first: str, second: str) -> bool:
    """FUSION drops indels and A/T and C/G SNPs, and other clients may take the wrong allele of those."""
    alleles = (first + second).upper()
    return (
        len(first) == len(second) == 1
        and alleles.isalnum()
        and not (alleles in _SAME_ON_BOTH_STRANDS or {"I", "D"} & set(alleles))
    )


@dataclass(frozen=True)
class _Fit:
    genotypes: Genotypes
    strand_safe: Mapping[str, Booleans]
    split: Mapping[str, Booleans]
    folds: Folds
    cv_max_p: float

    def _mapper(self, gene: Gene | PanelGene, safe: Booleans) -> Mapper:
        return (
            PanelMapper(gene, safe) if isinstance(gene, PanelGene) else FineMapper(gene, safe, self.genotypes)
        )

    def __call__(self, gene: Gene | PanelGene, p_value: float) -> Estimates:
        # No transform makes a mostly tied trait Gaussian, and one rare carrier would get a credible set.
        if gene.status is not Status.OK:
            return {}
        variants, context = gene.variants, gene.context
        assert context.chrom is not None
        safe, split = (flags[context.chrom][variants.indices] for flags in (self.strand_safe, self.split))
        mapper = self._mapper(gene, safe)
        if (needed := needed_alleles(mapper.credible_set, safe, split)).any():
            mapper = self._mapper(gene, safe | needed)
        z = mapper.z
        snps = {
            "variant": variants.indices,
            "pip": mapper.pip,
            "credible_set": mapper.credible_set,
            "weight": mapper.weights,
            "twas_weight": mapper.twas_weights,
            "z": np.where(mapper.shareable, z, np.nan),
            "sd": variants.sd,
        }
        listed = mapper.listed
        found: dict[str, object] = {
            "n_credible_sets": len(mapper.model.sets) if mapper.locates else None,
            "finemap_converged": int(mapper.model.posterior.converged),
            SNPS.name: {name: values[listed] for name, values in snps.items()},
        }
        if (leads := mapper.leads) is not None:
            found["lead_snps"] = leads
        if mapper.model.sets or not p_value > self.cv_max_p:  # no other gene can be exported
            factors = zip(LOG_BAYES_FACTORS, mapper.log_bayes_factors.astype(np.float32), strict=False)
            window = {"variant": variants.indices.astype(np.int32), "z": z.astype(np.float32)}
            found[WINDOWS.name] = window | {column.name: values for column, values in factors}
        if p_value > self.cv_max_p:
            return found
        return found | mapper.cross_validate(self.folds.among(context.samples))
