"""Whether a file's columns can be what their headings say. Each check is of the whole file.

The p-values also show how many covariates a study fitted, which no format states.
r² is a share of what the covariates leave. Taking 60 of them as none in 300 people lowers it by a fifth.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from hdherit.arrays import Booleans, Floats
from hdherit.errors import InputError
from hdherit.inputs.sumstats.rows import Rows, SumstatsFiles
from hdherit.inputs.tables.text import counted, examples, quoted

_ROWS_A_DECADE, _FEWEST = 8, 5
# Only between these does a p-value depend clearly on the degrees of freedom, and keep its digits.
_LARGEST_P, _SMALLEST_P = 0.1, 1e-35
_MOST_FREEDOM = 1e8
_AGREEMENT = 0.02  # of n
# A row is strong from p = 0.001, and weak from p = 0.1. No kind of test turns one into the other.
_STRONG_Z, _STRONG_P, _WEAK_Z, _WEAK_P = 3.3, 1e-3, 1.6, 0.1
_ROWS_TO_TELL, _SIGNS_TO_TELL = 5, 20
# Without any effect, two in three |z| are below 1.
_FEWEST_WEAK, _ROWS_TO_JUDGE = 0.02, 10
# The root mean square of what rounding does to z. A reference panel tolerates .07 by itself.
_MOST_ROUNDING = 0.1
# A z above the first is refused if rounding may have changed it by more than the second, as a share.
_LEADING_Z, _MOST_BLUR = 25, 0.1
_FEWEST_PEOPLE, _SAME_SIZE = 10, 0.05
_FITTED_WITH_ADD = re.compile(r"DOMDEV$|GENO_2DF$|ADDx")
_LIKE_A_VARIANT = re.compile(r"rs\d+(_\w+)?|(chr)?\w{1,2}[:_]\d{4,}([:_].*)?")
_MOST_TESTS = 1000


@dataclass(frozen=True)
class Covariates:
    count: int
    spread: float  # the interquartile range among the rows
    freedom: float  # what the test has left


class Freedom:
    """Keeps a few rows for each power of ten of p. Only a t test gives the same answer at all of them."""

    def __init__(self) -> None:
        self._rows = np.empty((3, 0))

    def add(self, t: Floats, p: Floats, n: Floats) -> None:
        telling = (p > _SMALLEST_P) & (p < _LARGEST_P) & (n > 0)
        rows = np.hstack([self._rows, [t[telling], p[telling], n[telling]]])
        distinct, firsts = np.unique(rows[1], return_index=True)
        decades = np.floor(np.log10(distinct))
        self._rows = rows[:, firsts[np.arange(len(firsts)) - decades.searchsorted(decades) < _ROWS_A_DECADE]]

    def covariates(self) -> Covariates | None:
        """None if the p-values are missing, too coarse, or not those of a t test."""
        if len(low := self._freedom()) < _FEWEST:
            return None
        n = self._rows[2]
        spread = _spread(counts := n - 2 - low)
        if np.median(low) > _MOST_FREEDOM / 2 or spread > max(_AGREEMENT * np.median(np.minimum(n, low)), 1):
            return None
        # Rounding matters least where p is smallest.
        return Covariates(
            round(float(np.median(counts[: len(counts) // 2 + 1]))), spread, float(np.median(low))
        )

    def contradicts_sizes(self) -> bool:
        """Whether every test has the same degrees of freedom, although the rows' n differ widely."""
        if len(freedom := self._freedom()) < _FEWEST or (usual := np.median(freedom)) > _MOST_FREEDOM / 2:
            return False
        return bool(10 * _spread(freedom) < 10 * _AGREEMENT * usual < _spread(self._rows[2]))

    def _freedom(self) -> Floats:
        t, p, _ = self._rows
        low, high = np.ones(len(t)), np.full(len(t), _MOST_FREEDOM)
        for _ in range(50):
            middle = np.sqrt(low * high)
            too_few = 2 * stdtr(middle, -np.abs(t)) > p
            low, high = np.where(too_few, middle, low), np.where(too_few, high, middle)
        return low


def _spread(values: Floats) -> float:
    return float(np.ptp(np.quantile(values, [0.25, 0.75])))


class Plausibility:
    def __init__(self, files: SumstatsFiles) -> None:
        self._files, self._path, self.counts = files, files.path, Counter[str]()
        self.tests: dict[str, None] = {}  # those other than the SNP's own
        self.largest_n = self.largest_r2 = self._total_n = self._case_shares = self._rounding = 0.0

    def add(self, rows: Rows, usable: Booleans, sizes: Floats) -> None:
        if rows.tests is not None and len(self.tests) < _MOST_TESTS:
            others = np.unique(rows.tests.places[~rows.additive])[:_MOST_TESTS].tolist()
            self.tests |= dict.fromkeys(rows.tests.values[place] for place in others)
            if joint := [test for test in self.tests if _FITTED_WITH_ADD.match(test)]:
                raise InputError(
                    f"{self._path} has the test {quoted(joint[0])}, so its ADD rows are not each SNP's own "
                    "effect. Run --glm again without 'genotypic' or 'interaction'."
                )
        z, p, own_n = rows.z[usable], rows.p[usable], rows.n[usable & (rows.n > 0)]
        by_z, by_p = (np.abs(z) > _STRONG_Z) & np.isfinite(p), p < _STRONG_P
        shares, moderate = (rows.cases / sizes)[usable & (rows.cases > 0)], np.abs(z) < _STRONG_Z
        flags = {
            "usable": usable,
            "with_statistic": rows.additive & ~np.isnan(rows.z),
            "with_n": usable & (rows.n > 0),
            "with_cases": shares > 0,
            "with_se": rows.se[usable] > 0,
            "strong": by_z | by_p,
            "contradicted": by_z & (p > _WEAK_P) | by_p & (np.abs(z) < _WEAK_Z),
            "blurred": (np.abs(z) > _LEADING_Z)
            & np.isfinite(z)
            & (rows.z_errors[usable] > _MOST_BLUR * np.abs(z)),
            "weak": np.abs(z) < 1,
            "moderate": moderate,
            "positive": z > 0,
            "negative": z < 0,
        }
        self.counts.update(
            {name: int(np.count_nonzero(each)) for name, each in flags.items()}, read=len(usable)
        )
        self.largest_n, self._total_n = own_n.max(initial=self.largest_n), self._total_n + own_n.sum()
        self.largest_r2 = float(np.fmax.reduce(z**2 / sizes[usable], initial=self.largest_r2))
        self._case_shares += float(np.nansum(shares))
        self._rounding += float(np.sum(np.fmin(rows.z_errors[usable][moderate], 1) ** 2)) / 3

    @property
    def case_share(self) -> float | None:
        return self._case_shares / self.counts["with_cases"] if self.counts["with_cases"] else None

    @property
    def has_one_sign(self) -> bool:
        """Which is right only if each effect allele was chosen for it."""
        fewer, more = sorted(self.counts[name] for name in ("positive", "negative"))
        return not fewer and more >= _SIGNS_TO_TELL

    def require_rows(self) -> None:
        counts = self.counts
        if counts["usable"]:
            return
        cause = "Check that it is the right file, and whole"
        if self.tests and not counts["with_statistic"]:
            cause = f"Its tests are {examples(self.tests)}, and the SNP's own is called ADD"
        elif counts["with_statistic"]:
            cause = "Those with a statistic lack a position or a sample size"
        elif counts["read"]:
            cause = (
                f"Its column {self._files.layout.heading('beta', 'odds_ratio', 'z')} or its errors are empty"
            )
        raise InputError(
            f"{self._path} has no row with a position and a statistic of an additive test, among its "
            f"{counted(counts['read'], 'row')}. {cause}."
        )

    def require_agreement(self) -> None:
        counts = self.counts
        if counts["contradicted"] >= _ROWS_TO_TELL and 2 * counts["contradicted"] > counts["strong"]:
            raise InputError(
                f"In {self._path}, z (or beta / se) and the p-value contradict each other in "
                f"{counts['contradicted']:,} of the {counts['strong']:,} rows where either is strong. Check "
                "that each column is what its heading or --sumstats-columns says: beta is not an odds ratio, "
                "z is not an effect, and p is neither a logarithm nor adjusted."
            )
        if (error := (self._rounding / max(counts["moderate"], 1)) ** 0.5) > _MOST_ROUNDING:
            raise InputError(
                f"The numbers in {self._path} are rounded to so few digits that each z is uncertain by "
                f"{error:.2f}, which would pass for heritability. Give a file with more digits."
            )
        if counts["blurred"]:
            raise InputError(
                f"In {counted(counts['blurred'], 'row')} among the strongest of {self._path}, rounding "
                f"leaves z uncertain by over {_MOST_BLUR:.0%}, and no p-value makes up for that. Give a file "
                "with more digits, or with the logarithm of p."
            )

    def require_sizes(self, stated: int | None, freedom: Freedom) -> None:
        """`stated` is --n."""
        if not (count := self.counts["with_n"]):
            return
        heading = self._files.layout.heading("n", "alleles_called", "cases")
        remedy = "--sumstats-columns n=none leaves the column unread"
        if self.largest_n < _FEWEST_PEOPLE:
            raise InputError(
                f"The column {heading} of {self._path} is at most {self.largest_n:g}, so it is not the "
                f"sample size. Give that with --n; {remedy}."
            )
        if freedom.contradicts_sizes():
            raise InputError(
                f"The column {heading} of {self._path} differs widely between its rows, but their p-values "
                "all have the same degrees of freedom. So it is not the sample size. Give that with --n; "
                f"{remedy}."
            )
        mean = self._total_n / count
        if stated and not (1 - _SAME_SIZE) * mean <= stated <= (1 + _SAME_SIZE) * self.largest_n:
            raise InputError(
                f"--n is {stated:,}, but the column {heading} of {self._path} gives a sample size of up to "
                f"{self.largest_n:,.0f}. Leave out --n if the file is right; otherwise {remedy}."
            )

    def require_all_pairs(self, n_traits: int, coverage: float) -> None:
        """`coverage` is the share of the genotypes' variants that have a row, between each trait's ends.

        A strong signal in a block of LD leaves few weak rows too, but it leaves no gaps.
        """
        weak, usable = self.counts["weak"], self.counts["usable"]
        is_whole = (n_traits == 1 and weak) or (coverage > 0.8 and usable >= _ROWS_TO_TELL * n_traits)
        if weak < _FEWEST_WEAK * usable and (usable >= _ROWS_TO_JUDGE or not weak) and not is_whole:
            raise InputError(
                f"{self._path} seems to hold only significant pairs: {weak:,} of its {usable:,} rows have "
                "|z| below 1, where a whole file has about half. Heritability needs every SNP of a window. "
                "Download the file of all pairs (in GTEx 'allpairs', in the eQTL Catalogue 'all.tsv.gz', in "
                "eQTLGen the full cis-eQTL file), or give SMR --query 1."
            )

    def require_marginal(self, among_variants: Sequence[bool]) -> None:
        """Given whether each of `tests` is the ID of a variant. plink2 names --condition's covariates so."""
        for test, is_variant in zip(self.tests, among_variants, strict=True):
            if is_variant or _LIKE_A_VARIANT.fullmatch(test):
                raise InputError(
                    f"{self._path} has the variant {quoted(test)} among its covariates, so each SNP's effect "
                    "is conditional on it and does not follow the panel's LD. Run --glm again without "
                    "--condition."
                )
