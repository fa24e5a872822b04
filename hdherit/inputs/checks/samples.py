"""One pass over some genes and the SNPs around them, and what it shows of the samples and the build."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.checks.identity import (
    MOST_MISMATCHED,
    LeadTraits,
    WorstThird,
    find_mismatches,
    unlike_the_rest,
    worst_third,
)
from hdherit.inputs.checks.leads import FAR, BestSnps, best_snps, find_shift
from hdherit.inputs.cohort import MatchedSamples
from hdherit.inputs.gene_map import GeneMap, centre
from hdherit.inputs.preparation.hidden_factors import count_factors, leading
from hdherit.inputs.preparation.scores import informative, normal_scores, panel_size, unit_residuals
from hdherit.inputs.tables.text import quoted
from hdherit.model.adjustment import covariate_basis
from hdherit.model.trait import MIN_DIMENSIONS

_MOST_LEADS, _IN_LD = 200, 0.2
_MOST_CANDIDATES = 50_000
# Chance gives signs in about 1 gene of 500.
_GENES_TO_TELL, _ALMOST_NONE = 30, 0.01
_USUAL_VARIANCE = 1.2  # of a sample, relative to the typical one
_GENES_PER_FACTOR = 10
_OFF = "To go on without this check, give --mismatched keep."


@dataclass(frozen=True)
class Findings:
    mismatched: list[int] = field(default_factory=list)  # places in the cohort
    account: dict[str, Any] | None = None  # for the provenance; None if nothing could be checked
    peak_bytes: int = 0


class SampleCheck:
    def __init__(self, gene_map: GeneMap, genotyped_names: Sequence[str], n_samples: int, path: Path) -> None:
        self._map, self._names, self._path = gene_map, genotyped_names, path
        self._probed = gene_map.genotyped_genes(panel_size(n_samples), FAR)
        self.genes = np.array([gene for _, genes in self._probed for gene in genes], dtype=np.int64)

    def __call__(self, values: Floats, cohort: MatchedSamples, covariates: Floats) -> Findings:
        """`values` are those of `genes`."""
        usable = informative(values)
        if not usable.any() or len(cohort.samples) - 1 - covariates.shape[1] < 2 * MIN_DIMENSIONS:
            return Findings()
        kept, values = self.genes[usable], values[usable]
        probed = [(chrom, own) for chrom, genes in self._probed if len(own := genes[np.isin(genes, kept)])]
        sex = self._map.sex_on(probed[0][0], cohort.samples)
        covariates = np.column_stack([covariates, sex])
        traits, features = _without_factors(scores := normal_scores(values), covariates)
        best = best_snps(self._map, probed, traits, cohort.samples)
        people = self._candidates(cohort)
        own = people.searchsorted(cohort.samples)
        leads, calls = self._independent_leads(best, people, own)
        self._require_one_build(best, leads)

        signs, almost_none = best.shows_signs, max(_ALMOST_NONE * len(values), 1)
        can_tell, given = len(values) >= _GENES_TO_TELL, covariate_basis(covariates)
        # A SNP that moves all the phenotypes of a locus is among the factors that were removed.
        if can_tell and signs.sum() <= almost_none and features.shape[1] > covariates.shape[1]:
            signs = best_snps(self._map, probed, unit_residuals(scores, given), cohort.samples).shows_signs
        n_signs = int(signs.sum())
        views = [_of_leads(leads, traits, values, features)]
        # A sample under a wrong ID may have another's covariates too, which would hide what it shows.
        if cohort.covariates.size:
            traits, features = _without_factors(scores, sex)
            views.append(_of_leads(leads, traits, values, features))
        unlike = unlike_the_rest(views, calls[:, own])
        mismatches = find_mismatches(views, calls, own, unlike) if len(leads) else []
        named = [
            {
                "sample": cohort.names[each.sample],
                "best_match": self._names[people[each.best_match]],
                "match_is_clear": each.is_clear,
            }
            for each in mismatches
        ]
        self._require_few(named, len(own))
        trusted = ~unlike & ~np.isin(np.arange(len(own)), [each.sample for each in mismatches])
        self._require_effects_in_all(worst_third(views[0], calls[:, own], trusted), len(leads))
        account = {
            "genes": len(values),
            "genes_with_signs": n_signs,
            "almost_nothing_heritable": can_tell and n_signs <= almost_none,
            "snps": len(leads),
            "mismatched": named,
        }
        return Findings([each.sample for each in mismatches], account, 5 * values.nbytes + 8 * calls.nbytes)

    def _candidates(self, cohort: MatchedSamples) -> Integers:
        """Those whose genotypes a sample may have: everybody in the files, where that is cheap."""
        genome = self._map.genome
        alike = all(file.samples == genome.reference.samples for file in genome.files.values())
        everybody = alike and len(self._names) <= _MOST_CANDIDATES
        return np.arange(len(self._names)) if everybody else np.unique(cohort.samples)

    def _independent_leads(self, best: BestSnps, people: Integers, own: Integers) -> tuple[Integers, Floats]:
        """The strongest leads that are not in LD with a stronger one, and these people's hard calls."""
        leads = np.flatnonzero(best.is_lead)
        leads = leads[np.argsort(-best.chi2[leads], kind="stable")][: 2 * _MOST_LEADS]
        calls = np.empty((len(leads), len(people)))
        for code in np.unique(best.codes[leads]):
            on_it = best.codes[leads] == code
            variants, row = np.unique(best.variants[leads[on_it]], return_inverse=True)
            calls[on_it] = self._map.calls(best.chromosomes[code], variants, people.tolist())[row]
        # Rounding to even gives the same call whichever allele is counted.
        calls.round(out=calls)
        centre(snps := calls[:, own])
        snps /= np.maximum(np.linalg.norm(snps, axis=1, keepdims=True), 1e-6)
        linked = (snps @ snps.T) ** 2 > _IN_LD
        linked &= best.codes[leads] == best.codes[leads, None]
        taken: list[int] = []
        for lead in np.flatnonzero(linked.diagonal()).tolist():
            if len(taken) < _MOST_LEADS and not linked[lead, taken].any():
                taken.append(lead)
        return leads[taken], calls[taken]

    def _require_one_build(self, best: BestSnps, leads: Integers) -> None:
        """Builds differ by another distance on each chromosome."""
        parts = [
            (f"chromosome {c.name}", leads[best.codes[leads] == i]) for i, c in enumerate(best.chromosomes)
        ]
        for where, own in [*parts, ("the genome", leads)]:
            if len(own) and (shift := find_shift(best.offsets[:, own])):
                side = "after" if shift.distance > 0 else "before"
                raise InputError(
                    f"The genes of {self._path} and the genotypes seem to be in different genome builds. On "
                    f"{where}, {shift.n_shifted} of {shift.n_leads} strong eQTLs lie about "
                    f"{abs(shift.distance) / 1e6:.1f} Mb {side} their gene, and {shift.n_in_place} beside "
                    f"it. Give the genes' positions in the build of the genotypes, with --annotation. {_OFF}"
                )

    def _require_few(self, named: list[dict[str, Any]], n_samples: int) -> None:
        if len(named) > MOST_MISMATCHED * n_samples:
            shown = sorted(named, key=lambda each: not each["match_is_clear"])[:5]
            pairs = ", ".join(f"{quoted(each['sample'])} fits {quoted(each['best_match'])}" for each in shown)
            raise InputError(
                f"The expression of at least {len(named):,} of {n_samples:,} samples in {self._path} "
                f"contradicts their genotypes, so the IDs seem to be mismatched: {pairs}, and so on. Check "
                f"the order of the columns, and any --id-map. {_OFF}"
            )

    def _require_effects_in_all(self, worst: WorstThird | None, n_leads: int) -> None:
        if worst and worst.seems_mismatched:
            raise InputError(
                f"Many IDs in {self._path} seem to be mismatched: {n_leads} strong eQTLs come from a part of "
                f"the samples, and a third of the samples show only {max(worst.effect, 0):.0%} of their "
                "effects. Check the order of the columns and of the genotypes, and any --id-map. If those "
                f"samples are of another condition, give it as a covariate. {_OFF}"
            )


def _without_factors(scores: Floats, covariates: Floats) -> tuple[Floats, Floats]:
    """The residuals, and samples × all that was removed.

    What many genes share, such as a batch or ancestry, would count against an unusual sample at each lead.
    """
    basis = covariate_basis(covariates)
    left = unit_residuals(scores, basis)
    dimensions = len(basis) - basis.shape[1]
    if most := min(len(left) // _GENES_PER_FACTOR, dimensions // 4):
        by_sample = len(basis) <= len(left)
        shares, vectors = leading(left.T @ left if by_sample else left @ left.T, most)
        vectors = vectors[:, : count_factors(shares, len(left), dimensions)]
        covariates = np.column_stack([covariates, vectors if by_sample else left.T @ vectors])
    return unit_residuals(left, covariate_basis(covariates)), covariates


def _of_leads(leads: Integers, traits: Floats, values: Floats, features: Floats) -> LeadTraits:
    """A sample that is noisy or has many zeros shows little of any SNP, and so contradicts none."""
    known, basis = ~np.isnan(values), covariate_basis(features)
    counts, freedom = known.sum(axis=0), np.maximum(1 - np.sum(basis**2, axis=1), 1e-3)

    def relative(totals: Floats) -> Floats:
        """The mean over genes, relative to the typical sample's, and shrunk towards it."""
        typical = max(float(np.median((totals / np.maximum(counts, 1))[counts > 0])), 1e-12)
        return np.asarray((totals / typical + _GENES_TO_TELL) / (counts + _GENES_TO_TELL))

    variances = relative(np.sum(known * traits**2, axis=0) / freedom)
    detected = relative(np.sum(values > np.fmin.reduce(values, axis=1, keepdims=True), axis=0))
    # One that is far out makes a factor of its own, which takes both its noise and its signal.
    left = np.minimum(detected, _USUAL_VARIANCE * freedom / np.median(freedom))
    least = (np.minimum(_USUAL_VARIANCE / variances, 1) * np.minimum(left, 1)) ** 2
    return LeadTraits(
        traits[leads] / np.sqrt(variances),
        known[leads],
        basis,
        features,
        least,
        np.minimum(variances**-0.5, 1),
    )
