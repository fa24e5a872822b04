"""The Python interface: `scan` on files and `fit` on arrays."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from hdherit.arguments import check_whole_number, complete_kinship, complete_samples, positions_and_span
from hdherit.errors import InputError
from hdherit.estimators.fit import Fit, fit_trait
from hdherit.estimators.gene import GeneContext
from hdherit.estimators.intervals import check_level
from hdherit.model.adjustment import adjust_for
from hdherit.model.trait import NORMALIZATIONS, Normalization, prepare_trait
from hdherit.pipeline.options import check_choice, parse_also, resolve_options
from hdherit.windows.options import Scale
from hdherit.windows.window import window_of_predictors

if TYPE_CHECKING:
    import pyarrow as pa

AnyPath = str | PathLike[str]


def scan(
    genotypes: Any = None,
    expression: AnyPath | None = None,
    *,
    bfile: AnyPath | None = None,
    pfile: AnyPath | None = None,
    vcf: AnyPath | None = None,
    bgen: AnyPath | None = None,
    sample: AnyPath | None = None,
    sumstats: AnyPath | None = None,
    sumstats_columns: str | Sequence[str] | None = None,
    ld: str | None = None,
    n: int | None = None,
    trait: str | None = None,
    cases: int | None = None,
    prevalence: float | None = None,
    trait_sd: float | None = None,
    statistic: str | None = None,
    annotation: AnyPath | None = None,
    regions: AnyPath | None = None,
    covariates: AnyPath | Sequence[AnyPath] | None = None,
    keep: AnyPath | None = None,
    remove: AnyPath | None = None,
    extract: AnyPath | None = None,
    exclude: AnyPath | None = None,
    id_map: AnyPath | None = None,
    genes: AnyPath | Iterable[str] | None = None,
    chr: str | int | Sequence[str | int] | None = None,
    counts: str | bool | None = None,
    expression_pcs: int | str | None = None,
    overall_level: str | bool | None = None,
    sample_weights: AnyPath | None = None,
    phenotype_groups: AnyPath | None = None,
    mismatched: str | None = None,
    categorical: str | Sequence[str] | None = None,
    numeric: str | Sequence[str] | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    window: int | str | None = None,
    anchor: str | None = None,
    maf: float | None = None,
    geno: float | None = None,
    scale: str | None = None,
    normalize: str | None = None,
    prune: float | str | None = None,
    kinship: str | AnyPath | None = None,
    genotype_pcs: int | str | None = None,
    equalize_sexes: bool | str | None = None,
    equalize_ancestries: bool | str | None = None,
    seed: int | None = None,
    preset: str | None = None,
    also: str | Sequence[str] | None = None,
    level: float | None = None,
    negative_control: bool = False,
    prior: AnyPath | None = None,
    associations: AnyPath | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> "pa.Table":
    """Estimate r² for every gene, as `hdherit run` does.

    The keywords are that command's options, and None means its default. `genotypes` takes the
    array that `pandas_plink.read_plink1_bin` returns, in place of `bfile`, `pfile`, `vcf` or `bgen`.
    The provenance is JSON under the key `hdherit` of the table's schema metadata.
    """
    from hdherit.inputs.paths import input_files
    from hdherit.inputs.sources import gather_sources
    from hdherit.pipeline.runner import scan_in_memory
    from hdherit.pipeline.scan import prepare_scan
    from hdherit.results.files import with_provenance
    from hdherit.results.streamed import associations_file

    if isinstance(genotypes, str | PathLike):
        raise InputError(f"Name the format of {Path(genotypes)}: give it as bfile=, pfile=, vcf= or bgen=.")
    sources = gather_sources(
        genotypes=genotypes, bfile=bfile, pfile=pfile, vcf=vcf, bgen=bgen, sample=sample,
        expression=expression, annotation=annotation, regions=regions,
        sumstats=sumstats, sumstats_columns=sumstats_columns, ld=ld, n=n, trait=trait, cases=cases,
        prevalence=prevalence, trait_sd=trait_sd, statistic=statistic,
        covariates=covariates, keep=keep, remove=remove, extract=extract, exclude=exclude, id_map=id_map,
        genes=genes, chromosomes=chr, counts=counts, expression_pcs=expression_pcs, categorical=categorical,
        numeric=numeric, missing=missing, overall_level=overall_level, sample_weights=sample_weights,
        mismatched=mismatched, preset=preset, phenotype_groups=phenotype_groups,
    )  # fmt: skip
    options = resolve_options(
        preset, window=window, anchor=anchor, maf=maf, geno=geno, scale=scale, normalize=normalize,
        prune=prune, seed=seed, also=also, level=level, kinship=kinship, genotype_pcs=genotype_pcs,
        equalize_sexes=equalize_sexes, equalize_ancestries=equalize_ancestries,
        negative_control=negative_control, prior=prior,
    )  # fmt: skip
    tests = associations_file(
        None if associations is None else Path(associations), input_files(sources, options)
    )
    prepared = prepare_scan(sources, options, threads=threads, associations=tests)
    results = scan_in_memory(prepared, sources, quiet=not progress)
    return with_provenance(results.table, results.provenance)


def fit(
    X: ArrayLike,
    y: ArrayLike,
    covariates: ArrayLike | None = None,
    intercept: bool = True,
    *,
    scale: Scale = "sample",
    normalize: Normalization = "none",
    level: float = 0.95,
    also: str | Sequence[str] = (),
    seed: int = 0,
    kinship: ArrayLike | None = None,
    positions: ArrayLike | None = None,
    gene_span: tuple[int, int] | int | None = None,
) -> Fit:
    """Estimate the share of y's variance that the columns of X (samples × predictors) explain.

    The model is y = covariates·γ + Xβ + ε with Gaussian ε. NaN in X takes the column's mean, and
    constant columns go; a sample with NaN in y or a covariate is left out. Columns are divided by
    their standard deviation (`scale="sample"`), by √(2f(1 − f)) (`"hwe"`, for allele counts), or
    left as they are (`"none"`). Unlike `scan`, this filters nothing by frequency and takes y as it
    is unless `normalize` is "fitted" or "rank". `lead_snps` in the result are column indices of X.

    `kinship` (samples × samples) adds a genome-wide background. With the columns' `positions`, the
    test gives more weight to SNPs near `gene_span`: the gene's start and end, or one position, and by
    default the middle of the positions. Without them, all SNPs have the same weight.
    """
    check_choice("scale", scale, ("sample", "hwe", "none"))
    check_choice("normalize", normalize, NORMALIZATIONS)
    check_level(level)
    check_whole_number("seed", seed, least=0)
    estimators = parse_also(also)
    predictors, values, known = complete_samples(X, y, covariates)
    if scale == "hwe" and ((predictors < 0) | (predictors > 2)).any():
        raise InputError("scale='hwe' needs allele counts from 0 to 2 in X, with NaN for a missing call.")

    places, span = positions_and_span(positions, gene_span, len(predictors))
    adjustment = adjust_for(known, intercept, complete_kinship(kinship, y, covariates))
    window = window_of_predictors(predictors, adjustment, scale, places, centre=intercept)
    trait = prepare_trait(values, adjustment, normalize)
    return fit_trait(window, trait, GeneContext(level, seed, span=span), estimators)
