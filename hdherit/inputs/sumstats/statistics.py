"""One pass over the summary statistics: what is matched is stored, and what is dropped is counted."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import sqrt

import numpy as np

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.errors import InputError
from hdherit.inputs.allele_pairs import Match
from hdherit.inputs.chromosomes import plain_chromosome
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.study import Sources
from hdherit.inputs.sumstats.matching import VariantIndex
from hdherit.inputs.sumstats.plausibility import Covariates, Freedom, Plausibility
from hdherit.inputs.sumstats.rounding import Roundings
from hdherit.inputs.sumstats.rows import Rows, SumstatsFiles
from hdherit.inputs.sumstats.store import RECORD, Records, StatisticStore
from hdherit.inputs.tables.text import counted, examples, remarks_on

log = logging.getLogger(__name__)

# A variant that the genotypes lack is remembered from this |z|, since it may be the cause of a signal.
STRONG = 3.0
_IF_VAST = 2.0  # or from this |z| and log odds: Firth's test of an allele that no case has stays below 3
SURE = 4.0  # from this one, chance is unlikely to have given it
# With more than this share of SNPs on the other strand, the A/T and C/G ones could be on either.
_MIXED_STRANDS = 0.02
_FEWEST_FOUND, _SAME_BUILD, _MOST_CONFLICTS = 0.01, 0.5, 0.1
_LOG_VARIANCES = np.arange(-30, 30, 0.01)
_FEWEST_LEAST, _SHARE_LEAST = 8, 0.001
_COARSEST = 0.1  # standard errors that are rounded by more than this share would pass for missing cohorts
_AUTOSOMES = {str(number) for number in range(1, 20)}  # some programs call a mouse's X 20
_LONGEST_CHROMOSOME = 2**32
_DROPPED = {
    "without_statistic": "without a statistic, a position or a sample size",
    "other_tests": "of other tests than ADD",
    "not_genotyped": "of variants that the genotypes lack",
    "other_alleles": "with other alleles than the genotypes",
    "ambiguous": "of A/T and C/G SNPs, whose strand is unknown",
    "repeated": "repeated",
    "conflicting": "repeated with another value",
}


@dataclass
class Traits:
    """In the order of the file. One without a column of genes has one trait, named after it."""

    numbers: dict[str, int] = field(default_factory=dict)
    groups: list[str] = field(default_factory=list)
    # Their first and last positions, and their first and last variants of the genotypes.
    extents: Integers = field(default_factory=lambda: np.empty((4, 0), dtype=np.int64))

    @property
    def n_variants(self) -> int:
        """Within each one's extent, together."""
        return int(np.sum(self.extents[3] - self.extents[2] + 1))

    def of(self, rows: Rows, usable: Booleans, variants: Integers, unnamed: str) -> Integers:
        places = (
            np.zeros(int(usable.sum()), dtype=np.int64) if rows.genes is None else rows.genes.places[usable]
        )
        names = [unnamed] if rows.genes is None else rows.genes.values
        numbers, firsts = np.zeros(len(names), dtype=np.int64), np.full(len(names), len(places))
        np.minimum.at(firsts, places, np.arange(len(places)))
        groups = rows.groups and rows.groups.places[usable]
        for first in np.sort(firsts[firsts < len(places)]).tolist():
            name = names[places[first]]
            if name not in self.numbers:
                self.numbers[name] = len(self.numbers)
                self.groups.append(rows.groups.values[groups[first]] if rows.groups else "")  # type: ignore[index]
            numbers[places[first]] = self.numbers[name]
        new = len(self.numbers) - self.extents.shape[1]
        self.extents = np.hstack([self.extents, np.repeat([[_LONGEST_CHROMOSOME], [0]] * 2, new, axis=1)])
        traits = numbers[places]
        for first, values in (0, rows.position[usable].astype(np.int64)), (2, variants):
            np.minimum.at(self.extents[first], traits, values)
            np.maximum.at(self.extents[first + 1], traits, values)
        return traits


@dataclass(frozen=True)
class Statistics:
    traits: Traits
    counts: Mapping[str, int]  # of rows
    covariates: Covariates | None
    store: StatisticStore
    offsets: Mapping[str, int]  # the number of each chromosome's first variant
    unusable: Booleans | None  # by variant
    n: float  # of the whole study
    case_share: float | None  # if the rows count their cases
    largest_r2: float  # as z² / n
    has_errors: bool  # standard errors
    has_one_sign: bool
    variance_in_everyone: float | None  # of a file's only trait, were it in Hardy-Weinberg proportions

    def read(self, trait: int, chrom: str, first: int, stop: int) -> Records:
        """For a chromosome's variants first to stop − 1, and the strong absent ones next to those."""
        offset = self.offsets[chrom]
        records = self.store.read(trait, offset + first, offset + stop + 1)
        matched = records["absent_at"] == 0
        kept = ~np.isnan(records["z"]) & ((records["variant"] < offset + stop) | ~matched)
        if self.unusable is not None:
            kept &= ~(matched & self.unusable[records["variant"]])
        usable: Records = records[kept]
        usable["variant"] -= offset
        usable["n"][np.isnan(usable["n"])] = self.n
        return usable


class LeastVariance:
    """The trait's, from the least standard errors: those of SNPs with everyone and a frequency of ½."""

    def __init__(self) -> None:
        self._counts, self._sizes = np.zeros(len(_LOG_VARIANCES) + 1), set[float]()

    def add(self, rows: Rows, sizes: Floats) -> None:
        names = map(plain_chromosome, rows.chrom.values)
        used = (rows.chrom.mapped([name in _AUTOSOMES for name in names]) > 0) & rows.additive & (rows.se > 0)
        implied = rows.se[used] ** 2 * (sizes + rows.z**2)[used] / 2
        places = _LOG_VARIANCES.searchsorted(np.log(implied))
        self._counts += np.bincount(places, minlength=len(self._counts))
        self._sizes.update(np.unique(sizes[used])[[0, -1]] if used.any() else ())

    def of_one_size(self, roundings: Roundings) -> float | None:
        """At most, given chance and rounding. None if the rows have their own sizes, which say enough."""
        place = self._counts.cumsum().searchsorted(max(_FEWEST_LEAST, _SHARE_LEAST * self._counts.sum()))
        if len(self._sizes) != 1 or place >= len(_LOG_VARIANCES):
            return None
        variance, n = float(np.exp(_LOG_VARIANCES[place])), max(self._sizes)
        se = np.sqrt([2 * variance / n])
        error = float((roundings.se.errors(se) / se)[0])
        return variance * (1 + 3 / sqrt(n)) * (1 + error) ** 2 if error < _COARSEST else None


def read_statistics(
    files: SumstatsFiles, genotypes: Genotypes, sources: Sources, n: int | None
) -> Statistics:
    """`n` is the sample size of the rows that have none."""
    columns, in_sample = files.layout.columns, sources.ld == "in-sample"
    index = VariantIndex(
        genotypes, with_ids="test" in columns or columns.keys() >= {"variant", "effect_allele"}
    )
    store, traits, freedom, plausibility = StatisticStore(), Traits(), Freedom(), Plausibility(files)
    ambiguous, counts, kinds = index.ambiguous, Counter[str](), np.zeros(len(Match), dtype=np.int64)
    keep_absent, first = not (in_sample or sources.extract or sources.exclude), None
    least = LeastVariance()
    for rows in map(index.located, files):
        first, additive = first or rows, rows.additive
        sizes = np.where(np.isnan(rows.n) & ~rows.has_usual_n, np.nan if n is None else n, rows.n)
        placed = (rows.position > 0) & (rows.position < _LONGEST_CHROMOSOME)
        has_statistic = additive & ~np.isnan(rows.z)
        usable = has_statistic & placed & ((sizes > 0) & (sizes < np.inf) | rows.has_usual_n)
        unknown_id = has_statistic & ~placed & (rows.ids is not None)
        z, matches = rows.z[usable], index.find(rows, usable)
        found = matches.kinds < Match.OTHER_ALLELES
        kinds += np.bincount(matches.kinds, minlength=len(Match))
        counts.update(
            read=len(usable),
            other_tests=_count(~additive),
            without_statistic=_count(additive & ~usable & ~unknown_id),
            unknown_id=_count(unknown_id),
            without_size=_count(has_statistic & placed & np.isnan(sizes)),
            infinite=_count(np.isinf(z)),
            showing_strand=_count(found & matches.shows_strand),
            ambiguous=_count(found & ambiguous[matches.variants]),
        )
        least.add(rows, sizes)
        freedom.add(z, rows.p[usable], sizes[usable])
        plausibility.add(rows, usable, sizes)
        is_strong = np.abs(z) > STRONG
        if files.trait == "binary":
            is_strong |= (
                rows.minor_protects[usable]
                & (np.abs(z) > _IF_VAST)
                & (np.abs(z * rows.se[usable]) > _IF_VAST)
            )
        absent = ~found & (matches.kinds < Match.NO_CHROMOSOME) & is_strong & keep_absent
        swapped = (matches.kinds == Match.SWAPPED) | (matches.kinds == Match.OTHER_STRAND_SWAPPED)
        values = (
            *(matches.variants, np.where(found, 0, rows.position[usable]), np.where(swapped, -z, z)),
            *(rows.se[usable], sizes[usable], rows.frequency[usable], swapped & matches.is_indel),
            rows.minor_protects[usable],
        )
        numbers = traits.of(rows, usable, matches.variants, files.path.name.split(".")[0])
        store.add(numbers[found | absent], _records(values, found | absent))
    store.finish()

    if counts["without_size"] and not plausibility.largest_n and n is None:
        raise no_sample_size(files)
    if first and 2 * counts["unknown_id"] > counts["read"] and not kinds[: Match.OTHER_ALLELES].any():
        raise _unknown_ids(files, first, index)
    plausibility.require_rows()
    plausibility.require_agreement()
    plausibility.require_sizes(sources.n, freedom)
    if not in_sample:
        plausibility.require_marginal((index.named(list(plausibility.tests)) >= 0).tolist())
    assert first
    _check_matches(files, kinds, store, first, genotypes, index)
    plausibility.require_all_pairs(
        len(traits.numbers), kinds[: Match.OTHER_ALLELES].sum() / traits.n_variants
    )
    account, mixed = _account(files, counts, kinds, store)
    return Statistics(
        *(traits, account, freedom.covariates(), store, index.offsets, ambiguous if mixed else None),
        *(plausibility.largest_n or n or 0, plausibility.case_share, plausibility.largest_r2),
        *(2 * plausibility.counts["with_se"] > plausibility.counts["usable"], plausibility.has_one_sign),
        least.of_one_size(files.roundings) if len(traits.numbers) == 1 else None,
    )


def _account(
    files: SumstatsFiles, counts: Mapping[str, int], kinds: Integers, store: StatisticStore
) -> tuple[dict[str, int], bool]:
    """What became of the rows, and whether their strands are mixed."""
    turned = int(kinds[Match.OTHER_STRAND] + kinds[Match.OTHER_STRAND_SWAPPED])
    mixed = turned > _MIXED_STRANDS * counts["showing_strand"]
    account = {name: counts[name] for name in ("read", "without_statistic", "other_tests")} | {
        "not_genotyped": int(kinds[Match.NO_VARIANT :].sum()) + counts["unknown_id"],
        "other_alleles": int(kinds[Match.OTHER_ALLELES]),
        "ambiguous": counts["ambiguous"] * mixed,
        "repeated": store.repeats,
        "conflicting": store.conflicts,
    }
    account["used"] = max(account["read"] - sum(account[name] for name in _DROPPED), 0)
    account |= {
        "swapped": int(kinds[Match.SWAPPED] + kinds[Match.OTHER_STRAND_SWAPPED]),
        "other_strand": turned,
    }
    dropped = " Dropped" * (account["used"] < account["read"]) + remarks_on(account, **_DROPPED)
    log.info(
        f"Summary statistics: {account['used']:,} rows used, of {account['read']:,} in the format of "
        f"{files.layout.format.name}; {account['swapped']:,} count the other allele, and {turned:,} are on "
        f"the other strand.{dropped}"
    )
    if counts["infinite"]:
        log.warning(
            f"{counted(counts['infinite'], 'row')} with an infinite z, or with plink2's SEPARATION, will "
            "leave the genes there without an estimate. For plink2, run --glm again without no-firth."
        )
    return account, mixed


def _count(flags: Booleans) -> int:
    return int(np.count_nonzero(flags))


def _records(values: tuple[Integers | Floats | Booleans, ...], kept: Booleans) -> Records:
    records = np.empty(_count(kept), RECORD)
    for name, own in zip(RECORD.names or (), values, strict=True):
        records[name] = own[kept]
    return records


def no_sample_size(files: SumstatsFiles) -> InputError:
    return InputError(
        f"{files.path} does not give the sample size. Give the number of people with both genotypes and the "
        "trait with --n, or name its column with --sumstats-columns n=HEADING."
    )


def _unknown_ids(files: SumstatsFiles, first: Rows, index: VariantIndex) -> InputError:
    assert first.ids
    return InputError(
        f"{files.path} names its variants only by IDs such as {examples(first.ids.values[:3])}, and the "
        "genotypes have none of them, but IDs such as "
        f"{examples(each['snp'] for each in index.examples)}. Give genotypes with the same IDs, or add "
        "columns of chromosomes and positions."
    )


def _check_matches(
    files: SumstatsFiles,
    kinds: Integers,
    store: StatisticStore,
    first: Rows,
    genotypes: Genotypes,
    index: VariantIndex,
) -> None:
    found, at_variants, among = (
        int(kinds[:end].sum()) for end in (Match.OTHER_ALLELES, Match.NO_VARIANT, Match.OUTSIDE)
    )
    if not kinds[: Match.NO_CHROMOSOME].any():
        raise InputError(
            f"{files.path} is on other chromosomes ({examples(filter(None, first.chrom.values[:5]))}) than "
            f"the genotypes ({examples(genotypes.positions)}). Give genotypes for those, or check --chr."
        )
    possible = min(among, sum(map(len, genotypes.positions.values())))
    if 2 * found < at_variants and at_variants > _SAME_BUILD * possible:
        alleles = zip(
            *(
                [each.values[at] for at in each.places[:3]]
                for each in (first.effect_allele, first.other_allele)
            ),
            strict=True,
        )
        theirs = (f"{each['effect_allele']}/{each['other_allele']}" for each in index.examples)
        raise InputError(
            f"{at_variants:,} rows of {files.path} are at the position of a variant of the genotypes, but "
            f"only {found:,} have its alleles. The file's are like {examples(map('/'.join, alleles))}, and "
            f"the genotypes' like {examples(theirs)}. Both need both alleles, as bases; or their positions "
            "are on different builds after all."
        )
    if found <= _FEWEST_FOUND * possible or 2 * found < at_variants:
        raise InputError(
            f"{files.path} and the genotypes seem to be on different genome builds. Of its {among:,} rows in "
            f"the stretches that the genotypes cover, {at_variants:,} are at a variant's position, and "
            f"{found:,} have its alleles too. Give genotypes on the build of the statistics, or lift one of "
            "them over."
        )
    if store.conflicts > _MOST_CONFLICTS * (found - store.repeats):
        raise InputError(
            f"{files.path} gives {counted(store.conflicts, 'variant')} several different statistics for one "
            "trait. If it holds several genes, name their column with --sumstats-columns gene=HEADING; if "
            "several tissues or models, keep the rows of one."
        )
