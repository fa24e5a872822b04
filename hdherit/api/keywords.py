"""The keywords that the functions for whole studies share. They are the commands' options, and their help.

None stands for the default, which is named after the help.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypedDict, get_type_hints

from hdherit.arguments import check_flag, check_whole_number, flag
from hdherit.errors import UsageError
from hdherit.estimators.registry import FURTHER
from hdherit.inputs.sources import gather_sources, input_files
from hdherit.inputs.study import Sources
from hdherit.inputs.sumstats.layout import ROLES
from hdherit.pipeline.chunks import Chunk
from hdherit.pipeline.options import LEAST_CARRIERS, ScanOptions, resolve_options
from hdherit.pipeline.resources import parse_memory

AnyPath = str | PathLike[str]
TableOrPath = Any  # see `api/tables.py`
Names = str | Sequence[str] | None
Switch = str | bool | None

_DEFAULTS = ScanOptions()


class GenotypeKeywords(TypedDict, total=False):
    bfile: Annotated[
        AnyPath | None, "PLINK 1 fileset. Here and in the next three, {chrom} stands for each chromosome."
    ]
    pfile: Annotated[AnyPath | None, "PLINK 2 fileset; dosages are used if present."]
    vcf: Annotated[AnyPath | None, "VCF or BCF with GT or DS."]
    bgen: Annotated[AnyPath | None, "BGEN 1.2 or 1.3."]
    sample: Annotated[
        AnyPath | None, "The .sample file of --bgen, if it is not beside it under the same name."
    ]
    keep: Annotated[TableOrPath, "Use only these samples."]
    remove: Annotated[TableOrPath, "Leave out these samples."]


class StudyKeywords(GenotypeKeywords, total=False):
    annotation: Annotated[
        TableOrPath, "Gene positions: a table (gene_id chrom start end [strand]), BED, GTF or GFF3."
    ]
    covariates: Annotated[TableOrPath, "Covariates, in either orientation; may be repeated."]
    extract: Annotated[TableOrPath, "Use only these variants."]
    exclude: Annotated[TableOrPath, "Leave out these variants."]
    id_map: Annotated[
        TableOrPath,
        "The expression's sample IDs, then the genotypes'; or a sheet with sample_id and genotype_id.",
    ]
    counts: Annotated[
        Switch, "Whether the expression is read counts, to be corrected for depth by TMM.", "auto"
    ]
    expression_pcs: Annotated[
        int | str | None,
        "Hidden factors to add to the covariates, from the whole expression table.",
        0,
    ]
    overall_level: Annotated[Switch, "Adjust for the level that all of a sample's values share.", "auto"]
    sample_weights: Annotated[
        TableOrPath,
        "Inverse noise variances; auto acts on counts whose depth calls for it.",
        "auto",
    ]
    mismatched: Annotated[
        str | None,
        "Samples whose expression contradicts their genotypes; keep turns this check, and that of the "
        "genome build, off.  [default: drop]",
    ]
    categorical: Annotated[Names, "Covariates to fit as categories, such as batch,site."]
    numeric: Annotated[Names, "Covariates to fit as numbers, although they look like codes."]
    missing: Annotated[
        str | float | Sequence[str | float] | None,
        "What marks a missing value in expression and covariates, such as -9; or none.",
    ]
    genes: Annotated[AnyPath | Iterable[str] | None, "Use only these genes."]
    chr: Annotated[str | int | Sequence[str | int] | None, "Use only these chromosomes: 1-22,X."]

    window: Annotated[int | str | None, "Flank on each side: 500000, 500kb, 1Mb or 1e6.", "1Mb"]
    anchor: Annotated[str | None, "What the flanks start from.", _DEFAULTS.anchor]
    maf: Annotated[
        float | None,
        "Keep variants with at least this minor allele frequency.",
        f"{_DEFAULTS.maf}, and {LEAST_CARRIERS} carriers",
    ]
    geno: Annotated[float | None, "Keep variants with at most this missing rate.", _DEFAULTS.geno]
    scale: Annotated[str | None, "Divide genotypes by their SD, or as GCTA does.", _DEFAULTS.scale]
    normalize: Annotated[
        str | None,
        "Rank the values to the fitted model's quantiles, to normal ones, or not at all.",
        _DEFAULTS.normalize,
    ]
    prune: Annotated[float | str | None, "Prune SNPs at this absolute correlation, or 'paper'.", "off"]
    kinship: Annotated[
        TableOrPath,
        "Genome-wide background for relatives: fitted if the genotypes call for it, never, or from a file.  "
        "[default: auto]",
    ]
    genotype_pcs: Annotated[
        int | str | None, "Ancestry components to add; auto adds those that stand out.", "auto"
    ]
    equalize_sexes: Annotated[Switch, "On X, give the trait one mean and noise in both sexes.", "yes"]
    equalize_ancestries: Annotated[Switch, "Give the trait the same noise in every ancestry.", "yes"]
    seed: Annotated[int | None, "Seed of every random choice.", _DEFAULTS.seed]
    preset: Annotated[str | None, "The preprocessing of Dicker and Erdogdu; options override it."]
    level: Annotated[float | None, "Confidence level.", _DEFAULTS.level]

    threads: Annotated[int | None, "Worker processes.", "the CPUs that this job may use"]
    memory: Annotated[str | None, "Memory to fit in, such as 4G.", "what this job may use"]
    chunk: Annotated[str | None, "Fit part J of K, counted from 1, for `hdherit merge`."]
    dry_run: Annotated[bool, "Say what is read and what the run needs, and fit nothing."]
    progress: Annotated[bool, "Show a progress bar."]


class TraitKeywords(StudyKeywords, total=False):
    sumstats: Annotated[
        TableOrPath,
        "Every SNP's statistic, as text or Parquet. The genotypes give the LD, and --annotation the genes.",
    ]
    sumstats_columns: Annotated[Names, f"For an unknown format: {', '.join(ROLES)}."]
    ld: Annotated[
        str | None,
        "Whether the genotypes and --covariates are a reference panel's or the study's own.",
        "reference",
    ]
    n: Annotated[int | None, "The sample size, where the file has none."]
    trait: Annotated[str | None, "The kind of trait, where the file does not show it."]
    cases: Annotated[int | None, "How many of the people are cases, where the file does not say."]
    prevalence: Annotated[float | None, "The share of cases in the population, for r² of the liability."]
    trait_sd: Annotated[
        float | None,
        "The trait's SD after covariates, in the unit of beta. A mixed model's statistics need it.",
    ]
    statistic: Annotated[str | None, "What z, or beta / se, is.", "that of the format, or else wald"]


class GeneKeywords(TraitKeywords, total=False):
    phenotype_groups: Annotated[
        TableOrPath,
        "Also test groups of phenotypes: LeafCutter's clusters, a gene's transcripts, or the groups in a "
        "file's second column.  [default: auto]",
    ]
    regions: Annotated[TableOrPath, "Fit each trait in each of these regions, in place of cis windows."]
    prior: Annotated[AnyPath | None, "Weight SNPs by the prior.json of `hdherit partition`."]
    also: Annotated[Names, f"Further estimators, separated by commas: {', '.join(sorted(FURTHER))}."]
    associations: Annotated[
        AnyPath | None,
        "Also write every SNP's own test, as .parquet. It is private: it gives back each person's values.",
    ]


class ScanKeywords(GeneKeywords, total=False):
    negative_control: Annotated[bool, "Give each gene a window far away, and check the p-values."]


MEANINGS: dict[str, str] = {
    name: "  ".join([hint.__metadata__[0], *(f"[default: {each}]" for each in hint.__metadata__[1:])])
    for name, hint in get_type_hints(ScanKeywords, include_extras=True).items()
}


def given_in(keywords: Mapping[str, object]) -> list[str]:
    """The command line gives an empty tuple for an option that may be repeated."""
    absent = [name for name, value in keywords.items() if isinstance(value, tuple) and not value]
    return [
        name for name, value in keywords.items() if not (value is None or value is False or name in absent)
    ]


def sources_of(keywords: Mapping[str, Any]) -> Sources:
    own = {field.name: keywords[field.name] for field in fields(Sources) if field.name in keywords}
    return gather_sources(preset=keywords.get("preset"), chromosomes=keywords.get("chr"), **own)


def options_of(keywords: Mapping[str, Any]) -> ScanOptions:
    own = {field.name: keywords.get(field.name) for field in fields(ScanOptions)}
    return resolve_options(keywords.get("preset"), **own)


def refuse_keywords_for_fitting(keywords: Mapping[str, object], allowed: Sequence[str], parts: str) -> None:
    """Pooling would ignore them. `parts` says how the function takes those."""
    if unused := [name for name in given_in(keywords) if name not in (*allowed, "threads", "progress")]:
        raise UsageError(f"Give either {flag(unused[0])}, to fit genes, or {parts}.")


@dataclass(frozen=True)
class Request:
    """The keywords of a study, parsed."""

    sources: Sources
    options: ScanOptions
    chunk: Chunk | None
    threads: int | None
    memory: int | None
    dry_run: bool
    quiet: bool

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Request":
        chunk, memory = keywords.get("chunk"), keywords.get("memory")
        if (threads := keywords.get("threads")) is not None:
            check_whole_number("threads", threads, least=1)
        return cls(
            sources_of(keywords),
            options_of(keywords),
            None if chunk is None else Chunk.parse(str(chunk)),
            threads,
            None if memory is None else parse_memory(str(memory)),
            check_flag("dry_run", keywords.get("dry_run")),
            not check_flag("progress", keywords.get("progress")),
        )

    @cached_property
    def inputs(self) -> list[Path]:
        return input_files(self.sources, self.options)
