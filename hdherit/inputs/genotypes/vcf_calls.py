"""VCF records to counts of one alternative allele, from 0 to 2."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from cyvcf2 import Variant
from cyvcf2.cyvcf2 import set_htslib_log_level

from hdherit.arrays import Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.tables.text import damaged

FORMAT_LINES = (
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">',
    '##FORMAT=<ID=HDS,Number=.,Type=Float,Description="Dosage of each haplotype">',
)
NO_CALLS = "has neither GT, DS nor HDS. Add one of them; `plink2 --vcf FILE dosage=GP` converts probabilities"

# How cyvcf2 writes "." and the second allele of a haploid call.
_MISSING, _ABSENT = -1, -2
_ROUNDING = 0.01
_LAST_MISSING_INTEGER = -(2**31) + 7  # BCF keeps those up to here for its own use


class BadCall(Exception):
    """What is wrong with a record, and the remedy."""


@contextmanager
def as_message(path: Path) -> Iterator[None]:
    set_htslib_log_level(0)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # cyvcf2 raises nothing narrower
        raise damaged(path, " ".join(str(error)[:150].split())) from None


def preferred_field(fields: Collection[str]) -> str | None:
    """Without GT, only HDS shows which calls are haploid."""
    order = ("DS", "HDS", "GT") if "GT" in fields else ("HDS", "DS")
    return next((name for name in order if name in fields), None)


class CallBlock:
    """Gathers the calls of some records, so that the arithmetic is done once for all of them."""

    def __init__(
        self, n_records: int, n_samples: int, samples: Integers | slice, may_be_haploid: bool
    ) -> None:
        self._may_be_haploid = may_be_haploid
        self._samples = samples
        self._first = np.full((n_records, n_samples), _MISSING, dtype=np.int16)
        self._second = np.full_like(self._first, _ABSENT)
        self._counted = np.ones((n_records, 1), dtype=np.int16)
        self._dosages: dict[int, Floats] = {}

    def add(self, row: int, record: Variant, allele: int) -> None:
        """`allele` is 1 for the first alternative."""
        self._counted[row] = allele
        fields = record.FORMAT
        if "GT" in fields:
            alleles = record.genotype.array()[self._samples]
            ploidy = alleles.shape[1] - 1  # the last column is the phase
            if ploidy > 2 and (alleles[:, 2:-1] != _ABSENT).any():
                raise BadCall("has polyploid calls. Give dosages from 0 to 2 as DS alone, or --exclude it")
            self._first[row] = alleles[:, 0]
            if ploidy > 1:
                self._second[row] = alleles[:, 1]
        if (field := preferred_field(fields)) is None:
            raise BadCall(NO_CALLS)
        if field != "GT":
            dosage = self._dosage(field, row, record)
            if "DS" in fields and "HDS" in fields and (gaps := np.isnan(dosage)).any():
                dosage[gaps] = self._dosage("DS" if field == "HDS" else "HDS", row, record)[gaps]
            self._dosages[row] = dosage

    def _dosage(self, field: str, row: int, record: Variant) -> Floats:
        values = self._numbers(field, record)
        n_alternatives = max(len(record.ALT), 1)
        if values.shape[1] % n_alternatives and not np.isnan(values).all():
            raise BadCall(f"lacks a {field} for each of its alternative alleles. Split it, or --exclude it")
        # HDS has a value for each alternative allele on each haplotype.
        own = values[:, min(self._counted[row, 0], values.shape[1]) - 1 :: n_alternatives]
        dosage: Floats = own[:, 0] + np.nansum(own[:, 1:], axis=1)
        single = self._second[row] == _ABSENT
        haploid = single & (self._first[row] != _MISSING)
        # A GT of "." is a missing haploid call where there can be such calls, and otherwise just missing.
        if self._may_be_haploid and (field == "HDS" or "GT" in record.FORMAT):
            haploid = single
        if field == "HDS":
            one_haplotype = (~np.isnan(own)).sum(axis=1) <= 1
            dosage[one_haplotype & ~haploid] = np.nan
            haploid &= one_haplotype
        dosage[haploid] *= 2
        if (np.abs(dosage - 1) > 1 + _ROUNDING).any():
            raise BadCall(
                f"has a {field} outside 0 to 2 in sum (0 to 1 for a haploid call). "
                "Write a missing dosage as a full stop"
            )
        return dosage

    def _numbers(self, field: str, record: Variant) -> Floats:
        if (given := record.format(field, float)) is not None:
            with np.errstate(invalid="ignore"):  # htslib marks a missing value with a signalling NaN
                numbers: Floats = given[self._samples].astype(np.float64)
            return numbers
        if (given := record.format(field, int)) is None:
            raise BadCall(f"has a {field} that is not numeric. Declare it with Type=Float in the header")
        whole = given[self._samples]
        return np.where(whole > _LAST_MISSING_INTEGER, whole, np.nan)

    def counts(self) -> Floats:
        """The dosage where a sample has one, else GT. A haploid call counts double, as in PLINK."""
        first = self._first
        second = np.where(self._second == _ABSENT, first, self._second)
        counts: Floats = np.add(first == self._counted, second == self._counted, dtype=np.int8).astype(
            np.float64
        )
        counts[np.minimum(first, second) < 0] = np.nan
        for row, dosage in self._dosages.items():
            np.copyto(counts[row], dosage.clip(0, 2), where=~np.isnan(dosage))
        return counts
