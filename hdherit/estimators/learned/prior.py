"""The file `prior.json`, and the weights that it gives a gene's SNPs.

A gene must not be judged by a prior that it helped to make. So the genes that the prior was learned from
are split into folds along the genome, and a gene takes the coefficients fitted without its own fold.
"""

import json
import logging
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.estimators.learned.features import FREQUENCY, SETS, Annotator, place_features
from hdherit.estimators.prior import GeneContext, SnpPrior, SnpWeights, by_distance
from hdherit.inputs.chromosomes import plain_chromosome
from hdherit.inputs.snp_sets import SnpSets, warn_of_bare_chromosomes
from hdherit.inputs.study import Genes, Study
from hdherit.inputs.tables.text import counted, open_bytes
from hdherit.windows.window import Window

log = logging.getLogger(__name__)

# Spread evenly over the window, so that a causal SNP that defies the prior can still be found.
EVEN_SHARE = 0.1
# More SNPs than this with weights of their own shorten no interval.
_HEAVY_IN_KERNEL = 400
_FORMAT = "hdherit prior 1"
# Annotations of one build may start a gene this far apart.
_SAME_PLACE = 20_000

PriorOfGene = Callable[[str], SnpPrior]  # by its ID


@dataclass(frozen=True)
class LearnedPrior:
    sets: SnpSets
    coefficients: Floats  # θ without each fold, and last from all genes; no rows if nothing was learned
    folds: dict[
        str, list[list[int]]
    ]  # by plain chromosome name: the position at which each starts, and its row
    landmarks: dict[str, int]  # the positions of some genes, by which another build shows

    @property
    def is_default(self) -> bool:
        """Whether there were too few genes to learn from."""
        return not len(self.coefficients)

    def text(self, about: dict[str, Any]) -> str:
        """JSON, with one item on a line and the long ones last."""
        items = {"format": _FORMAT, **about, "coefficients": self.coefficients.tolist(), "folds": self.folds}
        items |= {"landmarks": self.landmarks, "sets": self.sets.record()}
        lines = (f'"{name}":{json.dumps(value, separators=(",", ":"))}' for name, value in items.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def read(cls, path: Path) -> "LearnedPrior":
        try:
            with open_bytes(path) as file:
                items = json.load(file)
            sets = SnpSets.of_record(items["sets"])
            coefficients = np.array(items["coefficients"], float).reshape(-1, FREQUENCY.stop + len(sets.sets))
            rows = [row for starts in items["folds"].values() for _, row in starts]
            if items["format"] == _FORMAT and np.isfinite(coefficients[rows]).all():
                return cls(sets, coefficients, items["folds"], dict(items["landmarks"]))
        except (ValueError, KeyError, TypeError, IndexError, AttributeError):
            pass
        raise InputError(
            f"{path} is not a whole prior.json from `hdherit partition`. Give that file as it is."
        )

    def weights(self, annotator: Annotator, gene_id: str, window: Window, context: GeneContext) -> SnpWeights:
        starts, site = self.folds.get(plain_chromosome(context.chrom or "")), annotator.genes[gene_id]
        place = max(bisect_right(starts or [], site.middle, key=lambda each: each[0]) - 1, 0)
        coefficients = self.coefficients[starts[place][1] if starts else -1]
        variants = annotator.annotate(gene_id, context.chrom, window.variants)
        logs = (place_features() @ coefficients[: FREQUENCY.stop])[variants.places]
        patterns, of_variant = np.unique(variants.patterns, return_inverse=True)
        logs += (self.sets.members[patterns] @ coefficients[SETS])[of_variant]
        learned = np.exp(np.maximum(logs - logs.max(), -15))
        learned /= learned.sum()
        weights = EVEN_SHARE / len(learned) + (1 - EVEN_SHARE) * learned
        # The realized r² tries an even kernel too, so this one needs no even part.
        return SnpWeights(weights, weights, weights, _evened_below_the_top(learned))


def _evened_below_the_top(weights: Floats) -> Floats:
    """The kernel is then the window's own, which neighbours share, plus a part of low rank."""
    if len(weights) <= _HEAVY_IN_KERNEL:
        return weights
    light = weights <= np.partition(weights, -_HEAVY_IN_KERNEL)[-_HEAVY_IN_KERNEL]
    return np.where(light, weights[light].mean(), weights)


def default_prior(_: str) -> SnpPrior:
    return by_distance


def prior_of_genes(path: Path | None, study: Study, genes: Genes | None = None) -> PriorOfGene:
    """What `--prior` gives. `genes` has their true places, if those of the study were moved."""
    if path is None:
        return default_prior
    prior = LearnedPrior.read(path)
    if prior.is_default:
        log.warning(f"{path} had too few heritable genes to learn from, so SNPs are weighted as by default.")
        return default_prior
    if prior.sets.sets:
        warn_of_bare_chromosomes(path, prior.sets, study.genes)
        _require_same_build(path, prior.landmarks, genes or study.genes)
    log.info(f"Prior: learned from distance, frequency and {counted(len(prior.sets.sets), 'set')} of SNPs")
    return partial(partial, prior.weights, Annotator.of(prior.sets, study))


def _require_same_build(path: Path, landmarks: dict[str, int], genes: Genes) -> None:
    moved = [
        not start - _SAME_PLACE <= landmarks[gene] <= end + _SAME_PLACE
        for gene, start, end in zip(map(landmark_name, genes.ids), genes.start, genes.end, strict=True)
        if gene in landmarks and end
    ]
    if len(moved) >= 10 and 2 * sum(moved) > len(moved):
        raise InputError(
            f"{sum(moved):,} of {len(moved):,} genes lie elsewhere than when {path} was learned, so its sets "
            "are of another genome build. Run `hdherit partition` on this study, with sets of its build."
        )


def landmark_name(gene_id: str) -> str:
    """Without the version of an Ensembl ID, which changes with the build."""
    return gene_id.partition(".")[0] if gene_id.startswith("ENS") else gene_id
