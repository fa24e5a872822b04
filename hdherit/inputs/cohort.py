"""The samples that are analysed, and an account of those that are not."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.samples import GenotypedSamples
from hdherit.inputs.study import Sources
from hdherit.inputs.tables.covariates import Covariate, code_covariates, read_covariates, recognize_codes
from hdherit.inputs.tables.expression import Expression
from hdherit.inputs.tables.text import counted, examples

# Beyond this, one sample's rounding error would outweigh another's value.
_WIDEST_RANGE = 1e8
logger = logging.getLogger(__name__)


def read_weights(
    path: Path,
    genotyped: GenotypedSamples,
    id_map: Mapping[str, str],
    sources: Sources,
    needed: Collection[int],
) -> dict[int, float]:
    """The weights of those needed samples whose weight is above 0."""
    _, columns = read_covariates(path, genotyped, id_map, replace(sources, categorical=(), missing=("none",)))
    numeric = [column for column in columns if not column.is_categorical]
    if len(numeric) != 1:
        raise InputError(
            f"--sample-weights takes sample IDs and one column of numbers, and {path} has "
            f"{examples(column.name for column in columns) or 'none'} beside its IDs."
        )
    given = numeric[0].values
    weights = {sample: float(given[sample]) for sample in sorted(needed) if sample in given}
    for fault, samples in (
        ("no weight", [sample for sample in sorted(needed) if sample not in weights]),
        ("a negative weight", [sample for sample, weight in weights.items() if weight < 0]),
    ):
        if samples:
            raise InputError(
                f"{path} has {fault} for {counted(len(samples), 'sample')}: "
                f"{examples(genotyped.names[sample] for sample in samples)}. A weight is the inverse of a "
                "sample's noise variance, in any unit, and 0 leaves the sample out."
            )
    weights = {sample: weight for sample, weight in weights.items() if weight > 0}
    if weights and max(weights.values()) > _WIDEST_RANGE * min(weights.values()):
        raise InputError(
            f"The weights in {path} run from {min(weights.values()):g} to {max(weights.values()):g}, which "
            "is too wide a range to fit. Give 0 to the samples that should not count."
        )
    return weights


@dataclass(frozen=True)
class MatchedSamples:
    samples: list[int]  # among the genotyped, sorted by ID; a donor is there once for each sample
    in_expression: list[int]  # the same, as `Expression.values` takes them
    names: list[str]
    covariates: Floats  # samples × columns
    covariate_names: list[str]
    categorical: list[str]  # those that are coded as categories
    weights: Floats | None = None  # from a file

    def without(self, places: Sequence[int]) -> "MatchedSamples":
        kept = np.delete(np.arange(len(self.samples)), places)
        covariates = self.covariates[kept]
        return replace(
            self,
            samples=[self.samples[place] for place in kept],
            in_expression=[self.in_expression[place] for place in kept],
            names=[self.names[place] for place in kept],
            covariates=covariates[:, np.ptp(covariates, axis=0) > 0],
            weights=None if self.weights is None else self.weights[kept],
        )


def assemble_cohort(
    sources: Sources,
    genotyped: GenotypedSamples,
    expression: Expression | None,
    id_map: Mapping[str, str],
    with_calls: Callable[[set[int]], set[int]],
    counts: dict[str, int],
) -> MatchedSamples:
    """The samples that every file has, sorted by ID, and their covariates. Adds to `counts`."""
    genotyped = expression.samples if expression else genotyped
    shared = set(genotyped.allowed)
    counts["samples_genotyped"] = len(genotyped.ids)
    dropped: list[str] = []

    def narrow(to: set[int], count: str, reason: str) -> None:
        lost = [genotyped.names[sample] for sample in sorted(shared - to)]
        counts[count] = counts.get(count, 0) + len(lost)
        shared.intersection_update(to)
        if not shared:
            raise InputError(
                f"No sample is left: the last {len(lost):,} ({examples(lost)}) are {reason}. "
                "Check that the files, and any --keep, --remove or --id-map, are about the same people."
            )
        if lost:
            dropped.append(f"{len(lost):,} {reason} ({examples(lost, limit=2)})")

    counts["samples_excluded"] = len(genotyped.names) - len(shared)
    if counts["samples_excluded"]:
        dropped.append(f"{counts['samples_excluded']:,} by --keep or --remove")
    if expression:
        counts["samples_in_expression"] = expression.n_samples
        narrow(set(expression.places), "samples_without_expression", f"not in {expression.path}")
    covariates: list[Covariate] = []
    for path in sources.covariates:
        present, columns = read_covariates(path, genotyped, id_map, sources)
        narrow(present, "samples_without_covariates", f"not in {path}")
        covariates += columns
    if covariates:
        gappy = [covariate.name for covariate in covariates if not shared <= covariate.values.keys()]
        complete = shared.intersection(*(covariate.values for covariate in covariates))
        narrow(complete, "samples_with_missing_covariates", f"missing a value of {examples(gappy)}")
    called = with_calls(set(map(genotyped.donor, shared)))
    narrow(
        {sample for sample in shared if genotyped.donor(sample) in called},
        "samples_without_calls",
        "with nearly no genotype calls",
    )
    weights = None
    if isinstance(sources.sample_weights, Path):
        weights = read_weights(sources.sample_weights, genotyped, id_map, sources, shared)
        narrow(set(weights), "samples_without_weight", f"given a weight of 0 in {sources.sample_weights}")
    counts["samples_analysed"] = len(shared)
    logger.info(
        "Samples: %s analysed, of %s genotyped%s.%s",
        f"{len(shared):,}",
        f"{len(genotyped.ids):,}",
        f" and {expression.n_samples:,} with expression" if expression else "",
        f" Dropped {'; '.join(dropped)}." if dropped else "",
    )
    samples = sorted(shared, key=genotyped.names.__getitem__)
    covariates = [recognize_codes(covariate, samples, sources) for covariate in covariates]
    design, counts["covariates_redundant"] = code_covariates(covariates, samples)
    counts["covariates_read"] = len(covariates)
    if covariates:
        names = examples((covariate.name for covariate in covariates), limit=2)
        logger.info("Covariates: %s, fitted as %s.", names, counted(design.shape[1], "column"))
    categorical = [covariate.name for covariate in covariates if covariate.is_categorical]
    return MatchedSamples(
        list(map(genotyped.donor, samples)),
        samples,
        [genotyped.names[sample] for sample in samples],
        design,
        [each.name for each in covariates],
        categorical,
        None if weights is None else np.array([weights[sample] for sample in samples]),
    )
