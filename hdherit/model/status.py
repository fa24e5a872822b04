"""What became of a gene."""

from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    MOSTLY_TIED = "mostly_tied"
    NO_POSITION = "no_position"
    CHROMOSOME_NOT_GENOTYPED = "chromosome_not_genotyped"
    TOO_FEW_SAMPLES = "too_few_samples"
    CONSTANT_EXPRESSION = "constant_expression"
    NO_VARIANTS = "no_variants"
    NOT_IDENTIFIABLE = "not_identifiable"
    LD_MISMATCH = "ld_mismatch"
    IMPOSSIBLE_STATISTIC = "impossible_statistic"

    @property
    def has_estimate(self) -> bool:
        return self in (Status.OK, Status.MOSTLY_TIED)
