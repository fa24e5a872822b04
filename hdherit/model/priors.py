"""What is assumed of a gene's effects before its trait is seen. The provenance of every result keeps it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Priors:
    # Which SNP. Its weight halves at this many base pairs from the gene's span.
    halving_distance: int = 20_000
    # The share of fine-mapping's prior that is spread evenly, so that a distant signal can still be found.
    flat_share: float = 0.25

    # The realized r². These are the weights of a polygenic term alone, and of one or more lead SNPs.
    polygenic: float = 0.43
    leads: float = 0.5
    # The weight of r² = 0, over that of a polygenic term within one standard error of 0.
    null_ratio: float = 1.5
    one_more_lead: float = 0.5
    only_leads: float = 0.2
    # The density of a positive polygenic share falls as this power of it.
    polygenic_decay: float = 0.3
    # The scale of the Cauchy prior on a lead SNP's effect, in residual SDs per SD of genotype.
    lead_scale: float = 0.25
    # With a learned prior, the chance that the polygenic term ignores it.
    even_kernel: float = 0.1

    # Fine-mapping. The equally likely variances of a standardized SNP's effect, as shares of the trait's.
    effect_variances: tuple[float, ...] = (0.04, 0.12, 0.4)
    # So are the polygenic term's ratios η to the noise: the least, the largest, and their number.
    polygenic_ratios: tuple[float, float, int] = (0.001, 20, 30)
    # η leaves a typical SNP a tenth of the smallest single effect. A larger one would pass for it.
    largest_ratio_per_snp: float = 0.003
    # With a reference panel, the variances of an effect's z run from the first of these to a share of m.
    least_z_variance: float = 8.0
    largest_z_share: float = 0.4

    # Summary statistics. The relative variances τ of the cohorts' effects, and the chance of each.
    cohort_variances: tuple[float, ...] = (0.005, 0.02, 0.06, 0.18)
    cohort_chances: tuple[float, ...] = (0.45, 0.35, 0.15, 0.05)
    # The t distribution of a lead's correlation with a liability, for an allele that hardly any case has.
    liability_scale: float = 0.08
    liability_freedom: int = 4


PRIORS = Priors()
