"""Decides on genotype PCs and a background, for people who each have their own genotypes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.study import Genes
from hdherit.model import families
from hdherit.model.adjustment import adjust_for
from hdherit.model.families import Kinship, pairs_of
from hdherit.model.trait import MIN_DIMENSIONS
from hdherit.relatedness import ancestry
from hdherit.relatedness.ancestry import count_genome_wide, z_of_populations
from hdherit.relatedness.donors import name_identical
from hdherit.relatedness.evidence import (
    Evidence,
    Listed,
    fewer_snps,
    load_kinship,
    measure,
    measure_whole,
    require_memory,
)
from hdherit.relatedness.families import as_if_unlinked, find_families, sharing_in, towards_families
from hdherit.relatedness.genome import FEWEST_TO_CORRECT, Extent, MarkerGenome, short_genome
from hdherit.relatedness.kernels import (
    LARGEST_IDLE_SHIFT,
    HalvesBySample,
    HalvesBySnp,
    Sharing,
    matters,
    shift,
)
from hdherit.relatedness.pairs import IDENTICAL
from hdherit.relatedness.resemblance import Resemblance, far_shift, some_traits

# The limit of the shift that the traits show, of which a background is only a part.
_OF_TRAITS = LARGEST_IDLE_SHIFT / 2
# A causal SNP may follow ancestry this many times as closely as the average SNP does.
_MOST_DIFFERENTIATED = 20
# Ten times the LD of a human population between the halves of a file is that of a colony or a cross.
_COLONY = 10
# In a sparser short file, strangers who share a haplotype are as alike in its untyped variants as sibs are.
_DENSE, _FEWEST_DENSE_SNPS = 0.45, 50
# A z at 0.0001. Faulty calls can give it too, so below twice that a QTL may be what the traits follow.
_LIKELY_POPULATIONS = 3.72
# Once the genotypes show populations, a trait that follows them this clearly would look heritable.
_AS_A_TEST_WOULD = 0.05


@dataclass(frozen=True)
class CorrectionOptions:
    kinship: Literal["auto", "none"] | Path = "auto"
    genotype_pcs: Literal["auto"] | int = "auto"
    equalize_sexes: bool = True
    equalize_ancestries: bool = True

    @property
    def files(self) -> list[Path]:
        return [self.kinship] if isinstance(self.kinship, Path) else []


@dataclass(frozen=True)
class Decision:
    components: Floats  # people × genotype PCs
    kinship: "Kinship | None" = None  # people × people, if a background is fitted
    identical_pairs: Integers = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))
    shift: float | None = None  # if relatives were looked for
    could_miss_some: bool = False  # relatives, whose shift would be above the limit
    rules_out_relatives: bool = False  # from the genotypes alone, with no allowance for LD
    traits_checked: bool = False  # for relatives, of whom they show none that matter
    markers: int | None = None  # the SNPs that it rests on
    from_whole_genome: bool = False  # of the components
    files: Sequence[Path] = ()
    peak_bytes: int = 0  # while it was made
    # Components that both halves of a part of the genome show, and that are not fitted.
    local_ancestry: Floats = field(default_factory=lambda: np.empty((0, 0)))
    haplotypes: Floats = field(default_factory=lambda: np.empty((0, 0)))


@dataclass(frozen=True)
class Decider:
    names: Sequence[str]
    genotypes: Genotypes
    covariates: Floats
    options: CorrectionOptions
    memory: int  # the bytes that may be used
    flank: int  # the --window that the shift is for
    genes: Genes  # whose values can only stop the run

    def decide(self) -> Decision:
        if not isinstance(self.options.kinship, Path):
            evidence = self._measured(for_kinship=self.options.kinship == "auto")
        elif isinstance(read := load_kinship(self.options.kinship, self.genotypes, self.memory), Listed):
            return self._from_list(read)
        else:
            evidence = read
        decision = self._ancestry(evidence)
        if evidence is None:
            return self._in_a_short_file(decision)
        if evidence.is_given and self.options.genotype_pcs == "auto" and not decision.components.size:
            # The matrix may have been freed of ancestry, as PC-Relate's is.
            own = self._ancestry(measured := self._measured(for_kinship=False))
            own = self._sharpened(own, measured) if measured else own
            peak = own.peak_bytes + decision.peak_bytes
            decision = replace(
                decision, components=own.components, from_whole_genome=own.from_whole_genome, peak_bytes=peak
            )
        if evidence.extent is not Extent.REGION and self.options.kinship != "none":
            decision = self._with_relatives(decision, evidence)
        in_doubt = self.options.kinship == "auto" and not decision.rules_out_relatives
        return self._sharpened(self._with_traits(decision, evidence, for_kinship=in_doubt), evidence)

    def _sharpened(self, decision: Decision, evidence: Evidence) -> Decision:
        if not isinstance(evidence.halves, HalvesBySnp):
            return decision
        return replace(
            decision, components=ancestry.sharpened(decision.components, self.covariates, self.genotypes)
        )

    def _measured(self, for_kinship: bool) -> Evidence | None:
        return measure(self.genotypes, self.memory) if for_kinship or self.options.genotype_pcs else None

    def _from_list(self, listed: Listed) -> Decision:
        """A list of relatives holds no ancestry, which must come from beside it or from the genotypes."""
        identical, wanted = pairs_of(listed.kinship, IDENTICAL)[0], self.options.genotype_pcs
        if listed.ancestry is None:
            decision, is_fitted = self._ancestry(evidence := self._measured(for_kinship=False)), True
            if evidence:
                decision = self._sharpened(self._with_traits(decision, evidence, for_kinship=False), evidence)
        else:
            sharing = sharing_in(listed.kinship)
            components = listed.ancestry.components(wanted, listed.files[0])
            found = shift(sharing, self.flank)
            decision = Decision(
                components, shift=found, markers=listed.ancestry.markers, from_whole_genome=True
            )
            is_fitted = matters(sharing, self.flank) or len(identical) > 0
        kinship = listed.kinship if is_fitted and len(pairs_of(listed.kinship)[0]) else None
        return replace(decision, kinship=kinship, identical_pairs=identical, files=listed.files)

    def _ancestry(self, evidence: Evidence | None) -> Decision:
        if evidence and not evidence.is_whole and self.options.genotype_pcs == "auto":
            decision = self._ancestry_in_a_part(evidence)
        else:
            decision = Decision(self._components(evidence))
        if evidence is None:
            return decision
        return replace(
            decision,
            markers=None if evidence.is_given else sum(evidence.halves.counts),
            from_whole_genome=evidence.is_whole,
            files=evidence.files,
            peak_bytes=evidence.peak_bytes,
        )

    def _ancestry_in_a_part(self, evidence: Evidence) -> Decision:
        def leave_ld(components: Floats) -> bool:
            return evidence.ld_between_halves > 0 and matters(self._sharing(evidence, components), self.flank)

        found, haplotypes = ancestry.replicated_components(evidence.halves, self.covariates, leave_ld)
        count = found.shape[1] and count_genome_wide(found, self.covariates, self.genotypes, evidence.halves)
        if count and self._is_a_colony(evidence, found[:, :count]):
            return Decision(found[:, :0], haplotypes=np.column_stack([found, haplotypes]))
        return Decision(found[:, :count], local_ancestry=found[:, count:], haplotypes=haplotypes)

    def _components(self, evidence: Evidence | None) -> Floats:
        wanted, covariates, none = self.options.genotype_pcs, self.covariates, self.covariates[:, :0]
        if wanted not in (0, "auto") and (evidence is None or evidence.extent is Extent.REGION):
            raise InputError(
                f"--genotype-pcs {wanted} needs more of the genome; components from so little would take cis "
                "signal with them. Give a whole chromosome, or a --kinship file made from the whole genome."
            )
        if wanted == 0 or evidence is None:
            return none
        if wanted == "auto":
            return ancestry.outstanding_components(evidence.halves, covariates)
        if wanted > (most := min(adjust_for(covariates).dimensions - MIN_DIMENSIONS, FEWEST_TO_CORRECT)):
            raise InputError(
                f"--genotype-pcs can be at most {most} with these samples and covariates, not {wanted}."
            )
        return ancestry.leading_components(evidence.halves, covariates, wanted)

    def _sharing(self, evidence: Evidence, components: Floats) -> Sharing:
        halves = evidence.halves
        measure_sharing = (
            halves.sharing_between_samples if isinstance(halves, HalvesBySnp) else halves.sharing
        )
        return measure_sharing(self._with_components(evidence, components))

    def _with_components(self, evidence: Evidence, components: Floats) -> Floats:
        if not evidence.is_whole:
            components = ancestry.seen_by_each_half(evidence.halves, components)
        return np.column_stack([self.covariates, components])

    def _sharing_beyond_ld(self, evidence: Evidence, components: Floats) -> Sharing:
        sharing = self._sharing(evidence, components)
        if evidence.ld_between_halves:  # too short to measure how it falls with distance
            from_ld = sharing.dimensions * evidence.ld_between_halves
            return replace(sharing, variance=sharing.variance - from_ld)
        if not evidence.is_whole and matters(sharing, self.flank) and (genome := fewer_snps(self.genotypes)):
            return as_if_unlinked(sharing, genome, self._with_components(evidence, components))
        return sharing

    def _with_relatives(self, decision: Decision, evidence: Evidence) -> Decision:
        halves = evidence.halves
        identical = decision.identical_pairs if evidence.ld_between_halves else halves.identical_pairs()
        decision = replace(decision, identical_pairs=identical)
        if not evidence.is_given:
            explained = np.column_stack([decision.components, *decision.local_ancestry.T])
            sharing = self._sharing_beyond_ld(evidence, explained)
            at_most = replace(sharing, variance=max(sharing.variance, 0.0) + 2 * sharing.further_error)
            could_miss_some = shift(at_most, self.flank) > LARGEST_IDLE_SHIFT
            decision = replace(decision, shift=shift(sharing, self.flank), could_miss_some=could_miss_some)
            if not (evidence.ld_between_halves or sharing.further_error):
                at_most = replace(sharing, variance=sharing.variance + 2 * sharing.standard_error)
                decision = replace(
                    decision, rules_out_relatives=shift(at_most, self.flank) < LARGEST_IDLE_SHIFT
                )
            # Some sibs have the same two copies of a chromosome, and a large cohort has many sibs.
            are_twins = len(identical) and (evidence.is_whole or len(self.names) <= families.LARGEST_DENSE)
            if not matters(sharing, self.flank) and not are_twins:
                return decision
        covariates = np.column_stack([self.covariates, decision.components])
        if isinstance(halves, HalvesBySample) and evidence.is_given:
            return replace(decision, kinship=halves.kinship())
        if isinstance(halves, HalvesBySample) and evidence.is_whole:
            return replace(
                decision, kinship=towards_families(halves.kinship(), covariates, sharing, self.flank)
            )
        if evidence.is_whole and isinstance(halves, HalvesBySnp):
            if (close := find_families(halves, covariates, sharing, identical, self.flank)) is not None:
                return replace(decision, kinship=close)
            remedy = (
                "give more --genotype-pcs, or the close relatives as pairs with --kinship FILE. That matrix "
                "is needed because the samples share more than ancestry and small families explain"
            )
            require_memory(len(self.names), self.memory, remedy)
            if dense := measure_whole(self.genotypes):
                found = Evidence(dense, Extent.WHOLE)
                return replace(
                    decision, kinship=dense.kinship(), markers=sum(dense.counts), peak_bytes=found.peak_bytes
                )
        raise self._too_little_genome(decision)

    def _with_traits(self, decision: Decision, evidence: Evidence, for_kinship: bool) -> Decision:
        """Stops if the traits follow relatives or ancestry that a part of the genome left uncorrected."""
        unfitted = [*decision.local_ancestry.T, *decision.haplotypes.T]
        if evidence.is_whole or not self.genes.values.size or not (for_kinship or unfitted):
            return decision
        covariates, kernel = np.column_stack([self.covariates, decision.components]), evidence.halves
        _, traits = some_traits(self.genes.values, covariates)
        if not len(traits) or not (genome := fewer_snps(self.genotypes)):
            return decision
        kernel = kernel if isinstance(kernel, HalvesBySnp) else HalvesBySnp.of(genome, len(self.names))
        seen = Resemblance(traits, covariates, kernel, self.genotypes)
        if for_kinship and (found := self._shift_of_traits(seen, genome, evidence, decision.components)):
            raise self._too_little_genome(replace(decision, shift=found), "The traits show that the")
        in_doubt = decision.local_ancestry.size and not ancestry.hold_ancestry(self.covariates, kernel)
        allowed = 1 if in_doubt else _MOST_DIFFERENTIATED
        if (
            unfitted
            and seen.follows(unfitted[0], allowed)
            and seen.without_qtls.follows(unfitted[0], allowed)
        ):
            raise _uncorrected_ancestry("admixed or related samples")
        held = 0 if kernel is evidence.halves else kernel.snps.nbytes + 3 * 8 * len(kernel.snps) ** 2
        return replace(decision, traits_checked=for_kinship, peak_bytes=decision.peak_bytes + held)

    def _in_a_short_file(self, decision: Decision) -> Decision:
        """Nothing can be corrected there, so this stops if the traits follow ancestry or relatives."""
        for_kinship, for_ancestry = self.options.kinship == "auto", self.options.genotype_pcs == "auto"
        if not (for_kinship or for_ancestry) or not self.genes.values.size:
            return decision
        if not len(self.genotypes.markers(1)):
            return decision
        _, traits = some_traits(self.genes.values, self.covariates)
        kernel = HalvesBySnp.of(short_genome(self.genotypes), len(self.names))
        seen = Resemblance(traits, self.covariates, kernel, self.genotypes)
        if not len(traits) or len(kernel.snps) < _FEWEST_DENSE_SNPS:
            return decision
        if for_ancestry:
            first = ancestry.leading_components(kernel, self.covariates, 1)
            if (z := z_of_populations(first, self.covariates, self.genotypes)) > _LIKELY_POPULATIONS:
                judged = seen if z > 2 * _LIKELY_POPULATIONS else seen.without_qtls
                if judged.follows(first[:, 0], 0, _AS_A_TEST_WOULD):
                    # So short a file can show a few large families in the same way.
                    raise _uncorrected_ancestry("several populations, or else the samples are related")
        if not for_kinship or seen.tagging < _DENSE:
            return decision
        if matters(sharing := seen.without_qtls.of_closest_pairs(seen.untyped_r2), self.flank):
            found = replace(decision, shift=shift(sharing, self.flank))
            raise self._too_little_genome(found, "The traits show that the")
        return replace(decision, traits_checked=True, peak_bytes=3 * kernel.snps.nbytes)

    def _shift_of_traits(
        self, seen: Resemblance, genome: MarkerGenome, evidence: Evidence, components: Floats
    ) -> float:
        """0 unless it matters."""
        if self._is_a_colony(evidence, components):
            found = far_shift(self.genes, seen.covariates, genome, self.flank)
            return found if found > _OF_TRAITS else 0.0
        if not matters(seen.of_closest_pairs(), self.flank, _OF_TRAITS):
            return 0.0
        sharing = seen.without_qtls.of_closest_pairs()
        return shift(sharing, self.flank) if matters(sharing, self.flank, _OF_TRAITS) else 0.0

    def _is_a_colony(self, evidence: Evidence, components: Floats) -> bool:
        if not evidence.ld_between_halves:
            return False
        sharing = self._sharing(evidence, components)
        return sharing.variance > _COLONY * sharing.dimensions * evidence.ld_between_halves

    def _too_little_genome(self, decision: Decision, opening: str = "The") -> InputError:
        finding = f"{opening} samples are related (shift {decision.shift:.2f} at this --window)"
        remedy = "relatives"
        if len(decision.identical_pairs) and len(self.names) <= families.LARGEST_DENSE:
            finding, remedy = name_identical(self.names, decision.identical_pairs), "one of each pair"
        return InputError(
            f"{finding}. That would make genes look heritable, and these genotypes hold too little of the "
            "genome to correct it. Give --kinship FILE, made by `hdherit kinship` from the whole genome, or "
            f"leave out {remedy} with --remove. To go on uncorrected, give --kinship none."
        )


def _uncorrected_ancestry(whose: str) -> InputError:
    return InputError(
        f"The traits follow the ancestry of {whose}, and these genotypes hold too little of the genome to "
        "correct it: their PCs would take local ancestry, and cis effects with it. Give genome-wide PCs as "
        "covariates, or --kinship FILE, made by `hdherit kinship` from the whole genome. If the covariates "
        "hold such PCs already, give --genotype-pcs 0."
    )
