"""The studies of the table. To add one, add a `Study` here."""

from dataclasses import dataclass, replace
from itertools import product

from verification.cohorts import COHORTS
from verification.effects import ORDINARY
from verification.nuisances import NUISANCES
from verification.statistics import STATISTICS
from verification.values import VALUES

FEW = 8


@dataclass(frozen=True)
class Study:
    """A table of traits on one cohort. Each kind of effect in it is a cell."""

    cohort: str = "real LD"
    values: str = "normal"
    nuisance: str = "none"
    table_size: int | None = None  # the traits are split into tables of this many, which are run apart
    command: str = "run"
    effects: tuple[str, ...] = ORDINARY
    traits: int = 400  # for each effect
    draws: int = 1  # whole tables, each with its own nuisance
    without: str | None = None  # a correction that is also run switched off
    may_stop: str | None = None  # words that name the cause, if the study cannot be analysed rightly

    def allows(self, stop: str) -> bool:
        return self.may_stop is not None and self.may_stop in stop

    @property
    def name(self) -> str:
        parts = [self.cohort, self.values if self.values != "normal" else None]
        parts += [self.nuisance if self.nuisance != "none" else None]
        parts += [self.effects[0] if len(self.effects) == 1 else None]
        parts += [self.table_size and f"{self.table_size} traits", self.without and f"without {self.without}"]
        return f"{self.command}: " + " + ".join(filter(None, parts))


@dataclass(frozen=True)
class Summarized(Study):
    """Summary statistics of the traits, beside a panel."""

    cohort: str = "a population"
    effects: tuple[str, ...] = tuple(kind for kind in ORDINARY if kind != "very strong SNP")
    traits: int = 300
    statistics: str = "linear"
    people: int = 20_000
    panel: int = 500
    own_ld: bool = False  # in place of the panel
    untyped: float = 0.0  # the share of the SNPs that the panel lacks
    prevalence: float | None = None  # of a disease, whose effects are a tenth of the usual
    case_share: float | None = None  # unless the study is a cohort
    inflation: float = 1.0

    @property
    def name(self) -> str:
        parts = [self.statistics, f"{self.people:,} people", self.own_ld and "own LD"]
        parts += [self.panel != Summarized.panel and f"a panel of {self.panel}"]
        parts += [self.untyped and "untyped SNPs", self.prevalence and f"prevalence {self.prevalence:g}"]
        parts += [
            self.case_share and f"cases {self.case_share:g}",
            self.inflation != 1 and f"inflation {self.inflation:g}",
        ]
        return f"{self.command} --sumstats: " + " + ".join(each for each in parts if isinstance(each, str))


# The options that switch each automatic correction off.
CORRECTIONS = {
    "fitted ranks": {"normalize": "rank"},
    "overall level": {"overall_level": "no"},
    "sample check": {"mismatched": "keep"},
    "sample weights": {"sample_weights": "none"},
    "genotype PCs": {"genotype_pcs": 0},
    "kinship": {"kinship": "none"},
    "equal noise": {"equalize_ancestries": "no", "equalize_sexes": "no"},
}

_SINGLE = [name for name in NUISANCES if " and " not in name]
# They can only stop, with these words, so they are crossed with nothing.
_UNCORRECTABLE = {"families in 2 Mb": "samples are related", "ancestries in 2 Mb": "follow the ancestry"}
_COHORTS = [name for name in COHORTS if name not in (*_UNCORRECTABLE, "a population")]
# Rounding is a check on the fitted ranks alone.
_VALUES = [name for name in VALUES if name != "rounded"]
_SHORT = ("none", "strong SNP")
_SLOW = ("20,000 samples", "1 Mb, 50 covariates", "repeated donors")


def _makes_sense(study: Study) -> bool:
    few, locus = study.table_size is not None, study.cohort == "one locus"
    senseless = [
        # No eQTLs could tell which samples are swapped.
        study.nuisance == "swaps" and (few or locus),
        # A hotspot's targets are many, and lie elsewhere.
        study.nuisance == "hotspot" and (few or locus),
        # Factors need a thousand traits in many places.
        study.nuisance == "hidden factors" and (few or locus or study.cohort in _SLOW),
        # A depth needs 100 genes, and shares have no loading.
        study.values == "counts" and few,
        study.values == "splicing" and study.nuisance == "loading",
    ]
    return not any(senseless)


def _pairs() -> list[Study]:
    """Every pair of a cohort, a kind of values, a nuisance and a size of table, with the others plain."""
    kinds = {"cohort": _COHORTS, "values": _VALUES, "nuisance": _SINGLE, "table_size": (None, FEW)}
    studies = []
    for levels in product(*kinds.values()):
        study = Study(**dict(zip(kinds, levels, strict=True)))  # type: ignore[arg-type]
        changed = sum(getattr(study, kind) != getattr(Study(), kind) for kind in kinds)
        if changed <= 2 and _makes_sense(study):
            # Each effect already meets these kinds in the studies that change one thing.
            is_costly = changed == 2 and (
                study.table_size or study.cohort in _SLOW or study.nuisance == "missing values"
            )
            studies.append(replace(study, effects=_SHORT) if is_costly else study)
    return [_as_large_as_allowed(_with_any_stop(study)) for study in studies]


def _with_any_stop(study: Study) -> Study:
    """At one locus, loading cannot be told from what the phenotypes share by nature."""
    shared = study.cohort == "one locus" and study.nuisance == "loading"
    return replace(study, may_stop="one locus") if shared else study


def _as_large_as_allowed(study: Study) -> Study:
    """Each table of 20,000 samples takes seconds to check, so two minutes allow only some.

    The genes at a hotspot share one SNP. In 50 samples its LD moves them all by .05, so many are drawn.
    """
    if (study.cohort, study.nuisance) == ("50 samples", "hotspot"):
        return replace(study, traits=50, draws=32)
    return replace(study, traits=96) if study.table_size and study.cohort == "20,000 samples" else study


def _other_commands() -> list[Study]:
    """On each cohort, kind of values and nuisance."""
    singles = [Study(cohort) for cohort in _COHORTS if cohort != "one locus"]
    singles += [Study(values=values) for values in _VALUES if values != "normal"]
    singles += [
        Study(nuisance=nuisance) for nuisance in _SINGLE if nuisance not in ("none", "hidden factors")
    ]
    sparse = ("strong SNP", "very strong SNP", "rare SNP", "several SNPs")
    return [
        *(replace(study, command="finemap", effects=sparse, traits=50) for study in singles),
        *(replace(study, command=name, traits=80) for name in ("compare", "partition") for study in singles),
    ]


def _corrections_not_needed() -> list[Study]:
    plain = ("real LD", "50 samples", "one locus", "whole genome", "a cross", "X")
    structured = ("two ancestries", "admixed")  # whose ancestry is a covariate
    unneeded = {
        "fitted ranks": [Study(each, effects=("none", "weak SNP", "polygenic")) for each in plain[:4]],
        "overall level": [*map(Study, plain), Study(table_size=FEW), Study(table_size=2, effects=_SHORT)],
        "sample check": [*map(Study, plain + structured), Study(nuisance="second condition")],
        "sample weights": [Study(values="counts"), Study("whole genome", "counts")],
        "genotype PCs": [*map(Study, plain + structured), Study("families")],
        "kinship": [*map(Study, plain + structured)],
        "equal noise": [*map(Study, (*structured, "hidden ancestries", "X"))],
    }
    return [
        replace(study, without=correction, traits=min(study.traits, 200))
        for correction, studies in unneeded.items()
        for study in studies
    ]


def _summary_statistics() -> list[Study]:
    sparse = ("weak SNP", "strong SNP", "rare SNP", "several SNPs")
    sizes = [Summarized(people=people, untyped=0.1) for people in (200, 1000, 20_000, 500_000)]
    kinds = [
        Summarized(statistics=kind, traits=200)
        for kind in STATISTICS
        if "logistic" not in kind and kind != "linear"
    ]
    disease = Summarized(
        effects=(*Summarized.effects, "rare risk allele", "rare protective allele"), traits=200
    )
    diseases = [
        replace(disease, statistics=kind, people=people, prevalence=prevalence, case_share=share)
        for kind, people, prevalence, share in (
            ("logistic", 200_000, 0.01, None),
            ("logistic", 20_000, 0.01, 0.5),
            ("logistic", 20_000, 0.3, 0.5),
            ("logistic score", 50_000, 0.05, None),
            ("logistic score", 20_000, 0.3, None),
            ("logistic likelihood ratio", 200_000, 0.01, None),
            ("logistic likelihood ratio", 20_000, 0.01, 0.5),
        )
    ]
    return [
        *sizes,
        *(Summarized(people=people, panel=100) for people in (200, 20_000)),
        *kinds,
        *(Summarized(statistics=kind, people=1000, own_ld=True, traits=100) for kind in ("linear", "score")),
        *diseases,
        *(
            Summarized(
                command="regions", statistics="score", effects=("polygenic",), traits=100, inflation=each
            )
            for each in (0.85, 1, 1.3)
        ),
        *(
            Summarized(statistics=kind, effects=("none",), traits=1500, prevalence=0.0099)
            for kind in ("logistic", "logistic score")
        ),
        *(
            replace(each, command="finemap", effects=sparse, traits=100)
            for each in (*sizes, *kinds[2:], *diseases[::5])
        ),
    ]


def _with_possible_effects(study: Study) -> Study:
    """A cross has no rare SNPs."""
    possible = (kind for kind in study.effects if (study.cohort, kind) != ("a cross", "rare SNP"))
    return replace(study, effects=tuple(possible))


_LISTED = [
    *_pairs(),
    Study(nuisance="loading", table_size=2, effects=_SHORT, may_stop="one locus"),
    Study("whole genome", nuisance="loading", table_size=20, effects=_SHORT),
    Study(nuisance="loading and gaps", table_size=20, effects=_SHORT),
    *(
        Study(cohort, values, "loading and hotspot", effects=_SHORT, traits=traits, draws=draws)
        for cohort, values, traits, draws in (
            ("50 samples", "normal", 30, 32),
            ("real LD", "skewed", 30, 32),
            ("whole genome", "normal", 150, 8),
            ("a cross", "normal", 100, 8),
        )
    ),
    Study("two ancestries", "counts", "unequal noise"),
    *(Study(values=each, effects=("separating SNP",)) for each in ("normal", "skewed", "betas")),
    *(Study(each, effects=("separating SNP",)) for each in ("50 samples", "families", "1 Mb, 50 covariates")),
    Study(values="rounded", effects=(*ORDINARY, "separating SNP")),
    *(Study(cohort, may_stop=words) for cohort, words in _UNCORRECTABLE.items()),
    *_corrections_not_needed(),
    *_other_commands(),
    Study("whole genome", command="regions", traits=12),
    Study("20,000 samples", command="regions", traits=20),
    *_summary_statistics(),
]
FULL = list(map(_with_possible_effects, _LISTED))

QUICK = [
    Study(values="skewed"),
    Study(values="splicing", effects=_SHORT),
    Study(nuisance="loading", table_size=FEW, effects=_SHORT),
    Study(nuisance="second condition", effects=_SHORT),
    Study(nuisance="swaps", effects=_SHORT),
    Study("50 samples", "betas"),
    Study("two ancestries", nuisance="unequal noise"),
    Study("two ancestries", "counts", "unequal noise", effects=_SHORT),
    Study("admixed", nuisance="missing values", effects=_SHORT),
    Study("families", effects=("none", "very strong SNP")),
    Study("a cross", nuisance="loading", effects=_SHORT),
    Study("X", nuisance="hotspot", effects=_SHORT),
    Study(nuisance="loading and hotspot", effects=_SHORT, traits=50, draws=8),
    Study("X", without="equal noise", effects=("weak SNP", "strong SNP"), traits=200),
    Study(command="finemap", effects=("strong SNP", "several SNPs"), traits=50),
    Study(command="compare", traits=80),
    Study(command="partition", traits=80),
    Summarized(statistics="meta-analysed", effects=("none", "rare SNP"), traits=100),
    Summarized(
        statistics="logistic", effects=("none", "strong SNP"), traits=100, prevalence=0.05, case_share=0.5
    ),
]
