"""VCF records to counts of non-reference alleles, from 0 to 2."""

from collections.abc import Sequence

import numpy as np
from cyvcf2 import Variant

from hdherit.arrays import Floats, Integers

# How cyvcf2 writes "." and the second allele of a haploid call.
_MISSING, _ABSENT = -1, -2
_ROUNDING = 0.01


class BadCall(Exception):
    """What is wrong with a record, and the remedy."""


def allele_counts(record: Variant, samples: Integers | slice, out: Floats) -> None:
    """DS where a sample has it, else GT. A haploid call counts double, as in PLINK."""
    fields: Sequence[str] = record.FORMAT
    if "GT" not in fields and "DS" not in fields:
        raise BadCall("has neither GT nor DS. Add one of them, or --exclude the variant")
    out[:] = np.nan
    haploid = None
    if "GT" in fields:
        alleles = record.genotype.array()[samples, :-1]  # the last column is the phase
        if alleles.shape[1] > 2 and (alleles[:, 2:] != _ABSENT).any():
            raise BadCall("has calls with more than two alleles. Only haploid and diploid calls are read")
        first, second = alleles[:, 0], alleles[:, min(1, alleles.shape[1] - 1)]
        if alleles.shape[1] == 1 or alleles.min() < 0:
            haploid = (second == _ABSENT) | (alleles.shape[1] == 1)
            second = np.where(haploid, first, second)
            np.add(
                first > 0, second > 0, out=out, dtype=np.float64, where=np.minimum(first, second) > _MISSING
            )
            haploid &= first != _MISSING
        else:
            np.add(first > 0, second > 0, out=out, dtype=np.float64)
    if "DS" in fields:
        each = record.format("DS", float)[samples]
        # Shorter lists are padded with NaN, so only the first value says that a sample has none.
        present = ~np.isnan(each[:, 0])
        dosages = np.where(np.isnan(each), 0, each).astype(np.float64).sum(axis=1)
        if haploid is not None:
            dosages[haploid] *= 2
        if dosages.min() < -_ROUNDING or dosages.max() > 2 + _ROUNDING:
            raise BadCall(
                "has a DS outside 0 to 2 (0 to 1 for a haploid call). Write a missing dosage as a full stop"
            )
        np.copyto(out, dosages.clip(0, 2), where=present)
