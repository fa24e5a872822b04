"""A paragraph for a paper's methods, from the record that the run kept of itself."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.inputs.tables.text import counted
from hdherit.results.files import Results
from hdherit.results.groups import group_methods
from hdherit.results.mean import mean_r2
from hdherit.results.report.notices import (
    Subject,
    change_since_run,
    has_introns,
    preparation_methods,
    row_noun,
)
from hdherit.results.report.sumstats import region_methods, sumstats_methods, uses_reference
from hdherit.results.rows import numbers, ok_rows
from hdherit.results.summary import interval_name, records_control

Record = Mapping[str, Any]

_ANCHORS = {"gene": "the gene", "tss": "the transcription start site", "midpoint": "the gene's midpoint"}
_SCALES = {"sample": "their standard deviation", "hwe": "√(2f(1 − f)), where f is the allele frequency"}


def methods_paragraph(results: Results) -> str:
    run = results.provenance
    if not {"version", "options", "counts", "statuses"} <= run.keys():
        return "The methods cannot be written without the run's provenance."
    subject = Subject.of(results)
    of_samples = chain(_study(run, subject), describe_samples(run, subject.row))
    sentences = [
        *(sumstats_methods(run) if "sumstats" in run["options"] else of_samples),
        *describe_variants(run, results.table),
        *_prior(run),
        *_estimates(run),
        *_tests(run, subject.row),
        *group_methods(results),
        *(region_methods(run) if "regions" in run["counts"] else _mean(results)),
        *_fine_mapping(run),
    ]
    return " ".join(sentences)


def describe_samples(run: Record, row: str = "gene") -> Iterator[str]:
    """What was done to the values, and about covariates and relatives."""
    return chain(_expression(run, "trait" if row == "region" else row), _covariates(run), _relatives(run))


def distance(bases: int) -> str:
    """In the largest unit that loses nothing."""
    for unit, size in (("Mb", 10**6), ("kb", 1000)):
        if bases >= size and bases % (size // 100) == 0:
            return f"{bases / size:,g} {unit}"
    return f"{bases:,} bp"


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _study(run: Record, subject: Subject) -> Iterator[str]:
    counts, statuses = run["counts"], run["statuses"]
    kind = subject.row
    estimated = statuses.get("ok", 0) + statuses.get("mostly_tied", 0)
    genes, total = counted(estimated, kind), sum(statuses.values())
    variants = "a region's" if kind == "region" else "cis"
    aim = (
        f"As a negative control, the share of {subject.variance} explained by distant variants (r²)"
        if records_control(run)
        else f"The share of {subject.variance} explained by {variants} variants (r²)"
    )
    yield (
        f"{aim} was estimated with hdherit {run['version']} for "
        f"{genes if estimated == total else f'{estimated:,} of {total:,} {kind}s'}, "
        f"in {counted(counts['samples_analysed'], 'sample')}."
    )
    if incomplete := counts.get("genes_with_missing_values"):
        traits = counted(incomplete, "trait" if kind == "region" else kind)
        yield f"For {traits}, samples without a value were left out."
    if tied := statuses.get("mostly_tied"):
        yield f"No interval or test is given for {counted(tied, kind)} with one value in most samples."


def _expression(run: Record, row: str) -> Iterator[str]:
    if run.get("preparation", {}).get("depth"):
        yield (
            "Read counts were converted to counts per million, with library sizes scaled by the trimmed mean "
            "of M-values (TMM; Robinson and Oshlack 2010)."
        )
    if run["options"]["normalize"] == "fitted":
        yield (
            f"Each {row}'s values were rank-normalized to the quantiles of a linear model with normal noise, "
            "the covariates and any lead SNPs, and r² is on that scale. For tests, that model had no SNP."
        )
    elif run["options"]["normalize"] == "rank":
        yield f"Each {row}'s values were rank-normalized (inverse normal transform), and r² is on that scale."
    else:
        yield "The values were not rank-normalized."
    yield from preparation_methods(run.get("preparation", {}))


def _supplied_covariates(run: Record) -> list[str]:
    counts, preparation = run["counts"], run.get("preparation", {})
    given, dropped = counts["covariates_read"], counts.get("covariates_redundant", 0)
    if dropped and preparation.get("categorical"):
        # What was dropped may be only a level of a category.
        return [
            f"the supplied covariates (of which {counted(dropped, 'redundant column')} had to be dropped)"
        ]
    remark = f" ({dropped:,} more being redundant)" if dropped else ""
    return [counted(given - dropped, "supplied covariate") + remark] if given > dropped else []


def covariates_of(run: Record) -> str:
    """What one study was adjusted for; empty if nothing."""
    terms = _supplied_covariates(run)
    if ancestry := run.get("cohort", {}).get("genotype_pcs"):
        source = "" if run["cohort"].get("whole_genome", True) else " (from the genotyped part of the genome)"
        terms.append(counted(ancestry, "genotype principal component") + source)
    factors = run.get("preparation", {}).get("expression_pcs")
    if factors and factors["number"]:
        rule = "" if factors["rule"] == "given" else f", their number chosen by {factors['rule']}"
        components = counted(factors["number"], "expression principal component")
        terms.append(f"{components} (from {counted(factors['genes'], 'gene')}{rule})")
    if (level := run.get("preparation", {}).get("overall_level") or {}).get("adjusted"):
        terms.append("each sample's overall level" + " at other loci" * level.get("from_other_loci", False))
    return listed(terms) if terms else ""


def _covariates(run: Record) -> Iterator[str]:
    if terms := covariates_of(run):
        yield f"The model was adjusted for {terms}, and r² is a share of the variance left."
    else:
        yield "No covariates were fitted."


def _relatives(run: Record) -> Iterator[str]:
    cohort = run.get("cohort", {})
    if cohort.get("relatives", cohort.get("background")):
        kinship = (
            "a supplied kinship matrix"
            if cohort["source"] == "file"
            else f"the kinship at {counted(cohort['markers'], 'SNP')}"
        )
        if pairs := cohort.get("related_pairs"):
            kinship += f", which links {counted(pairs, 'pair')} of relatives in families,"
        yield (
            f"Relatedness was modelled by a random effect with {kinship} as its covariance, whose variance "
            "counts in the denominator of r²."
        )
    elif cohort.get("checked"):
        yield "Kinship between the samples was too small to move the estimates, and was not modelled."
    else:
        yield f"The {'donors' if cohort.get('donors') else 'samples'} were taken to be unrelated."
    if donors := cohort.get("donors"):
        yield (
            f"The samples came from {counted(donors, 'donor')}. What a donor's samples share was modelled "
            "by a random effect, whose variance counts in the denominator of r²."
        )
    if cohort.get("sexes_equalized"):
        yield "For genes on chromosome X, the two sexes' residuals were given the same mean and variance."
    if cohort.get("ancestries_equalized"):
        yield "Each gene's noise was scaled to the same variance in every ancestry."


def describe_variants(run: Record, genes: pa.Table) -> Iterator[str]:
    options, lists = run["options"], run.get("inputs", {})
    flank = f"{distance(options['window'])} on each side of {_anchor(run, genes)}"
    if records_control(run):
        yield f"In place of its own window ({flank}), each gene was given one far away from it."
    elif "regions" not in run["counts"]:
        yield f"The cis window reached {flank}."
    conditions = []
    if options["maf"]:
        conditions.append(f"a minor allele frequency of at least {_percent(options['maf'])}")
    if carriers := options.get("least_carriers"):
        conditions.append(f"at least {carriers} carriers of that allele")
    if options["geno"] < 1:
        missing = f"at most {_percent(options['geno'])}" if options["geno"] else "no"
        conditions.append(f"{missing} missing calls")
    kept = f"Variants with {listed(conditions)}" if conditions else "All polymorphic variants"
    yield f"{kept} were used{', within a supplied selection' if {'extract', 'exclude'} & set(lists) else ''}."
    if prune := options["prune"]:
        limit = "2√(log n / n), for n samples" if prune == "paper" else f"{prune:g}"
        yield (
            f"They were pruned in random order (seed {options['seed']}), so that no two had an absolute "
            f"correlation above {limit}."
        )
    scale = _SCALES[options["scale"]]
    yield f"Any missing calls took the mean, and genotypes were centred and divided by {scale}."


def _anchor(run: Record, genes: pa.Table) -> str:
    options = run["options"]
    widest = np.nanmax(numbers(genes, "window_end") - numbers(genes, "window_start"), initial=-1)
    if options["anchor"] == "gene" and widest == 2 * options["window"]:
        return "the one position given for each gene (usually its transcription start site)"
    if options["anchor"] == "gene" and has_introns(genes) and not run.get("inputs", {}).get("annotation"):
        return "the intron's cluster, which stands for the gene"
    return _ANCHORS[options["anchor"]]


def _estimates(run: Record) -> Iterator[str]:
    yield (
        f"The realized r² and its {interval_name(run).removesuffix('s')} are the posterior median and "
        "equal-tailed interval under a Bayesian model with lead variants and a polygenic term."
    )
    if run.get("format_version") != 1 and "sumstats" not in run["options"]:
        yield "The interval was widened where the residuals were not Gaussian."
    if not uses_reference(run):
        yield "r² was also estimated by restricted maximum likelihood (Dicker and Erdogdu 2016)."


def _tests(run: Record, row: str) -> Iterator[str]:
    if not run["statuses"].get("ok"):
        return
    if run.get("format_version") == 1:
        yield "The hypothesis r² = 0 was tested with an exact variance-component test."
    else:
        weights = "the prior" if run["options"].get("prior") else "1 / (distance to the gene + 20 kb)"
        weighted = "" if "regions" in run["counts"] else f", weighted by {weights},"
        # A background's variance is estimated and then taken as known.
        is_exact = not uses_reference(run) and not run.get("cohort", {}).get("background")
        yield (
            f"To test r² = 0, each variant's regression p-value{weighted} was combined 3:1 with that of "
            f"{'an exact' if is_exact else 'a'} variance-component test by the Cauchy rule (Liu "
            "and Xie 2020), with a size correction set by simulation."
        )
    if "chunk" not in run:
        tested = counted(run["statuses"]["ok"], f"tested {row}")
        yield f"The false discovery rate was controlled over the {tested} (Benjamini and Hochberg 1995)."


def _prior(run: Record) -> Iterator[str]:
    if run["options"].get("prior"):
        yield (
            "Each variant's prior probability of being causal was learned across genes by hdherit partition, "
            "without the gene's own part of the genome; 10% of the prior was spread evenly over the window."
        )


def _fine_mapping(run: Record) -> Iterator[str]:
    if run.get("command") == "finemap":
        accuracy = ", and the weights' accuracy from five-fold cross-validation"
        found = "Weights" if run["options"].get("prune") else "95% credible sets and weights"
        prior = (
            "the learned prior"
            if run["options"].get("prior")
            else "the same prior for every variant"
            if "regions" in run["counts"]
            else "a prior on distance"
        )
        of_samples = "sumstats" not in run["options"]
        yield (
            f"{found} came from a sum of up to ten single effects (Wang et al. 2020) beside a polygenic "
            f"term, with {prior}{accuracy * of_samples}."
        )
        if of_samples:
            yield "For fine-mapping, any missing call was predicted from a variant in LD with it."


def _mean(results: Results) -> Iterator[str]:
    mean = mean_r2(results.table)
    if mean.r2.se > 0:
        estimates = (
            "method-of-moments estimates (Dicker 2014), corrected for sample size"
            if results.provenance.get("format_version") == 1
            else "moment estimates from the variance that a ridge regression explains"
        )
        yield (
            f"The mean r² over {row_noun(results.table)}s is that of untruncated {estimates}. Its standard "
            f"error is from a jackknife over {mean.n_blocks} blocks of the genome, with allowances for the "
            "frequency and LD of causal variants."
        )
    if change_since_run(results):
        left = counted(ok_rows(results.table).num_rows, "tested gene")
        yield f"[The table was changed after the run, and the summary is of {left}. Say how.]"
