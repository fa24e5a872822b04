"""Decides what a study's samples need beyond the user's covariates, and says so.

The decision rests on the genotypes of all the files and the covariates alone, so it is the same for
every gene, chromosome and chunk. Expression can only stop the run.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.chromosomes import Kind
from hdherit.inputs.study import KinshipFinder, Study
from hdherit.inputs.tables.text import counted
from hdherit.model import families
from hdherit.model.adjustment import Adjustment, adjust_for
from hdherit.model.families import Kinship, Sparse, among, pairs_of
from hdherit.model.nuisances import NoiseGroups, Nuisances, weighting_for
from hdherit.model.trait import require_dimensions
from hdherit.relatedness.ancestry import ancestry_axes
from hdherit.relatedness.decision import CorrectionOptions, Decider, Decision
from hdherit.relatedness.donors import (
    donors_of,
    first_samples,
    name_identical,
    of_donors,
    refuse_copies,
    same_donor,
)
from hdherit.relatedness.evidence import (
    ENOUGH_GENOME,
    Listed,
    bytes_needed,
    load_kinship,
    measure_whole,
    require_memory,
)
from hdherit.relatedness.kernels import LARGEST_IDLE_SHIFT, USUAL_FLANK, HalvesBySample
from hdherit.relatedness.sexes import in_the_expressing_sex, males_of

log = logging.getLogger(__name__)

_ROUGH_BACKGROUND = 0.2  # a standard error
_FEWEST_OF_A_SEX = 5


@dataclass(frozen=True)
class Cohort:
    as_read: Study
    components: Floats  # samples × genotype PCs
    kinship: "Kinship | None"  # samples × samples, if a background is fitted
    males: Booleans | None  # if the sexes are equalized on X
    record: Mapping[str, Any]  # the decision, for the provenance
    files: Sequence[Path] = ()
    peak_bytes: int = 0  # while it was made
    donors: Integers | None = None  # each sample's, if some have several
    repeats: "Sparse | None" = None  # marks the samples of one donor, if `kinship` has relatives besides
    ancestries: Floats | None = None  # samples × axes, if noise is equalized along them

    @cached_property
    def study(self) -> Study:
        """With the components among the covariates, and each gene on X in the sexes that express it."""
        study = self.as_read
        genes = study.genes if self.males is None else in_the_expressing_sex(study, self.males)
        return replace(study, genes=genes, covariates=np.column_stack([study.covariates, self.components]))

    def adjustment(self, samples: Booleans | None = None) -> Adjustment:
        """For these samples, or for all."""
        if samples is None or samples.all():
            return self._for_all
        kernels = (among(each, samples) for each in self._kernels)
        return adjust_for(self.study.covariates[samples], True, *kernels)

    @cached_property
    def _for_all(self) -> Adjustment:
        return adjust_for(self.study.covariates, True, *self._kernels)

    @property
    def _kernels(self) -> list[Kinship]:
        return [each for each in (self.kinship, self.repeats) if each is not None]

    def nuisances(self, gene: int, samples: Booleans) -> Nuisances:
        """What `prepare_trait` needs for this gene in these samples."""
        study, chrom = self.study, self.study.genes.genotyped_chrom[gene]
        on_x = self.males is not None and chrom is not None and study.genotypes.kinds[chrom] is Kind.X
        shared = self._nuisances_of_all[on_x] if samples.all() else self._nuisances(on_x, samples)
        level = None if study.level is None else study.level.for_gene(gene, samples)
        snp = study.shared_snp(gene, samples)
        return replace(shared, level=level, shared_snp=snp) if level or snp else shared

    @cached_property
    def _nuisances_of_all(self) -> list[Nuisances]:
        return [self._nuisances(on_x, np.ones(len(self.components), dtype=bool)) for on_x in (False, True)]

    def _nuisances(self, on_x: bool, samples: Booleans) -> Nuisances:
        columns = [] if self.ancestries is None else list(self.ancestries[samples].T)
        if on_x and self.males is not None and _has_both_sexes(self.males[samples]):
            columns.append(self.males[samples] * 1.0)
        groups = NoiseGroups(np.column_stack(columns)) if columns and samples.any() else None
        weighting = weighting_for(self.study.weights, self.study.covariates, samples)
        return Nuisances(groups, weighting, reads_per_unit=self.study.reads_per_unit)


def cohort_of(study: Study, options: CorrectionOptions, memory: int, flank: int = USUAL_FLANK) -> Cohort:
    """`memory` is the bytes that may be used, and `flank` the --window that the shift is for."""
    cohort, decision, identical = _decide(study, options, memory, flank)
    refuse_copies(study, identical)
    if cohort.donors is not None:
        refuse_copies(study, pairs_of(same_donor(cohort.donors))[0])
    added = f" Added {counted(count, 'genotype PC')}." if (count := cohort.components.shape[1]) else ""
    pairs = f" {name_identical(study.samples, identical, 2)}." if len(identical) else ""
    if pairs and decision.kinship is None:
        pairs += " They are twins, repeats, or sibs who share this part of the genome, and too few to matter."
    log.info(f"Kinship: {_account(decision, options)}.{added}{pairs}")
    if (error := _background_error(cohort.kinship)) > _ROUGH_BACKGROUND:
        log.info(
            f"With so few relatives, r2_background has a standard error of up to {min(error, 0.5):.1f}. "
            "It corrects each gene for them, but do not report it."
        )
    if cohort.donors is not None:
        log.info(
            f"Donors: the {len(study.samples):,} samples are from {cohort.record['donors']:,}. What a "
            "donor's samples share beyond the window is fitted as background."
        )
    if cohort.males is not None:
        log.info(
            f"Chromosome X: its genes are given the same mean and noise in the {cohort.males.sum():,} "
            f"males and the {(~cohort.males).sum():,} females."
        )
    reads_the_genome = options.kinship != "none" or options.genotype_pcs != 0
    return _with_ancestries(cohort) if options.equalize_ancestries and reads_the_genome else cohort


def kinship_finder(options: CorrectionOptions, memory: int, flank: int) -> KinshipFinder:
    """For the hidden factors, which are found before the cohort is and must not be its families."""

    def find(study: Study) -> Floats | None:
        kinship = _decide(study, options, memory, flank)[0].kinship
        if kinship is None or isinstance(kinship, np.ndarray):
            return kinship
        # In a large cohort, no small family is enough of the variance to be a factor.
        return None if kinship.shape[0] > families.LARGEST_DENSE else np.asarray(kinship.toarray())

    return find


def _decide(
    study: Study, options: CorrectionOptions, memory: int, flank: int
) -> tuple[Cohort, Decision, Integers]:
    """With the decision among the donors, and the pairs of their samples that have identical genotypes."""
    require_dimensions(adjust_for(study.covariates))
    donors, repeats, genes = donors_of(study.genotypes), None, study.genes
    if donors is None:
        decision = Decider(
            study.samples, study.genotypes, study.covariates, options, memory, flank, genes
        ).decide()
        components, kinship, identical = decision.components, decision.kinship, decision.identical_pairs
    else:
        firsts, covariates = first_samples(donors), of_donors(study.covariates, donors)
        require_dimensions(adjust_for(covariates))
        genotypes = study.genotypes.of_samples(firsts)
        genes = replace(genes, values=genes.values[:, firsts]) if genes.values.size else genes
        names = [iid for _, iid in genotypes.sample_ids]
        decision = Decider(names, genotypes, covariates, options, memory, flank, genes).decide()
        components, identical = decision.components[donors], firsts[decision.identical_pairs]
        kinship = same_donor(donors)
        if decision.kinship is not None:
            if isinstance(decision.kinship, np.ndarray):
                require_memory(len(donors), memory, "use fewer samples of each donor")
            kinship, repeats = among(decision.kinship, donors), kinship
    males = _males(study) if options.equalize_sexes else None
    record = {
        "background": kinship is not None,
        "source": "file" if decision.files else "genotypes" if decision.markers else None,
        "markers": decision.markers,
        "checked": decision.shift is not None,
        "shift": None if decision.shift is None else round(decision.shift, 3),
        "genotype_pcs": components.shape[1],
        "whole_genome": decision.from_whole_genome,
        "relatives": decision.kinship is not None,
        "related_pairs": _n_pairs(decision),
        "identical_pairs": len(identical),
        "donors": None if donors is None else int(donors.max()) + 1,
        "sexes_equalized": males is not None,
    }
    peak_bytes = max(
        decision.peak_bytes, bytes_needed(len(kinship)) if isinstance(kinship, np.ndarray) else 0
    )
    cohort = Cohort(study, components, kinship, males, record, decision.files, peak_bytes, donors, repeats)
    return cohort, decision, identical


def _males(study: Study) -> Booleans | None:
    has_x = any(
        chrom and study.genotypes.kinds[chrom] is Kind.X for chrom in set(study.genes.genotyped_chrom)
    )
    males = males_of(study.genotypes) if has_x else None
    return males if males is not None and _has_both_sexes(males) else None


def _has_both_sexes(males: Booleans) -> bool:
    return bool(min(males.sum(), (~males).sum()) >= _FEWEST_OF_A_SEX)


def _with_ancestries(cohort: Cohort) -> Cohort:
    study = cohort.as_read
    axes = ancestry_axes(study.genotypes, np.column_stack([study.covariates, cohort.components]))
    if count := axes.shape[1]:
        log.info(f"Ancestry: each gene's noise is equalized along {counted(count, 'direction')} of it.")
    return replace(cohort, ancestries=axes, record={**cohort.record, "ancestries_equalized": count})


def _n_pairs(decision: Decision) -> int | None:
    """Of relatives, if they are fitted as families."""
    kinship = decision.kinship
    return None if kinship is None or isinstance(kinship, np.ndarray) else len(pairs_of(kinship)[0])


def _background_error(kinship: "Kinship | None") -> float:
    """The standard error of the background's share in families, where that share is 0."""
    if kinship is None or isinstance(kinship, np.ndarray):
        return 0.0
    correlations = pairs_of(kinship)[1]
    return float(correlations @ correlations) ** -0.5 if correlations.any() else 0.0


def kinship_to_simulate(cohort: Cohort, options: CorrectionOptions, memory: int) -> Kinship:
    """The kinship of the samples, whether or not a background is fitted."""
    if cohort.kinship is not None:
        return cohort.kinship
    genotypes = cohort.study.genotypes
    read = load_kinship(options.files[0], genotypes, memory) if options.files else None
    if isinstance(read, Listed):
        return read.kinship
    require_memory(len(cohort.study.samples), memory, "leave out --background")
    if not isinstance(halves := read.halves if read else measure_whole(genotypes), HalvesBySample):
        raise InputError(f"--background needs {ENOUGH_GENOME}, or --kinship FILE.")
    return halves.kinship()


def _account(decision: Decision, options: CorrectionOptions) -> str:
    advice = "If there may be any, give --kinship FILE from `hdherit kinship`"
    if decision.traits_checked:
        advice = f"The traits show no relatives that matter. {advice}"
    verdict = "no background is needed" if decision.kinship is None else "a background is fitted"
    if n_pairs := _n_pairs(decision):
        verdict += f" for {counted(n_pairs, 'pair')} of relatives"
    if options.kinship == "none":
        return "not checked or fitted"
    if decision.shift is None and decision.files:
        return f"{verdict}, from {options.kinship}"
    if decision.shift is None:
        advice += "" if decision.markers else ". If ancestry may vary, give genome-wide PCs as covariates"
        unseen = "relatives or repeats" if decision.markers else "relatives, repeats or ancestry"
        return f"the genotypes hold too little of the genome to check for {unseen}. {advice}"
    found = f"shift {decision.shift:.2f} on {decision.markers:,} SNPs"
    if decision.kinship is None and decision.could_miss_some:
        return f"no relatives show beyond chance, but a few could be missed ({found}). {advice}"
    return f"{verdict} ({found}; the limit is {LARGEST_IDLE_SHIFT})"
