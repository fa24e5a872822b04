"""What is known of a SNP before the trait is seen: where it lies from the gene, its frequency and its sets.

A SNP's weight is exp(θ′a), where a holds its features. Distance enters through three curves that are
linear between knots: upstream of the gene's start, downstream of its start, and beyond its end. Positions
are rounded to a few hundred sites, so that the features of any SNP can be looked up in a table.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import block_diag

from hdherit.arrays import Floats, Integers
from hdherit.inputs.snp_sets import SnpSets
from hdherit.inputs.study import Study
from hdherit.model.priors import PRIORS
from hdherit.windows.variants import Variants

KNOTS = np.array([0, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6])
# Each bin includes its upper edge.
FREQUENCY_EDGES = np.array([0.01, 0.025, 0.05, 0.1, 0.2])
N_FREQUENCIES = len(FREQUENCY_EDGES) + 1
DISTANCE = slice(0, 3 * len(KNOTS))
FREQUENCY = slice(DISTANCE.stop, DISTANCE.stop + N_FREQUENCIES)
SETS = slice(FREQUENCY.stop, None)
SIDES = ("upstream", "inside", "either side", "downstream")

_STEPS_PER_KNOT = 4
_N_STEPS = _STEPS_PER_KNOT * (len(KNOTS) - 1)
_STEP_KNOTS = np.arange(len(KNOTS)) * _STEPS_PER_KNOT
# Evenly spaced in the logarithm of the distance plus this. The last step has no end.
_OFFSET = 1000
_STEP_EDGES = np.round(np.exp(np.interp(range(1, _N_STEPS), _STEP_KNOTS, np.log(KNOTS + _OFFSET))) - _OFFSET)
# Prior SDs of log weights: from one knot to the next, for one curve apart from the others, and of the rest.
_SLOPE_SD, _SIDE_SD, _FREQUENCY_SD, _SET_SD = 1.0, 0.5, 2.5, 1.5


@dataclass(frozen=True)
class GeneSite:
    start: int
    end: int
    strand: int  # 1, −1, or 0 if unknown

    @property
    def middle(self) -> int:
        return (self.start + self.end) // 2

    def distances(self, positions: Integers) -> tuple[Integers, Integers]:
        """From the gene's span, and from where it starts; without a strand, that is its nearer end."""
        left, right = positions - self.start, positions - self.end
        ends = {1: left, -1: right, 0: np.minimum(np.abs(left), np.abs(right))}
        return np.maximum(np.maximum(-left, right), 0), np.abs(ends[self.strand])

    def sites(self, positions: Integers) -> Integers:
        """Each position's row in `distance_features`."""
        from_span, from_start = self.distances(positions)
        inside = (from_span == 0) & (self.start < self.end)
        upstream = positions < self.start if self.strand > 0 else positions > self.end
        beyond = 2 if self.strand == 0 else np.where(upstream, 0, 3 + _STEP_EDGES.searchsorted(from_span))
        return np.asarray(np.where(inside, 1, beyond) * _N_STEPS + _STEP_EDGES.searchsorted(from_start))


@dataclass(frozen=True)
class Annotated:
    """The variants of one window."""

    places: Integers  # rows of `place_features`: a site and a frequency bin
    patterns: Integers  # of the sets


@dataclass(frozen=True)
class Annotator:
    sets: SnpSets
    genes: dict[str, GeneSite]  # by ID
    chromosomes: dict[str | None, str]  # from the genotypes' names to those of the sets

    @classmethod
    def of(cls, sets: SnpSets, study: Study) -> "Annotator":
        genes = study.genes
        sites = map(GeneSite, genes.start.tolist(), genes.end.tolist(), genes.strand.tolist())
        sets.members  # noqa: B018  Once, before the workers fork.
        return cls(
            sets, dict(zip(genes.ids, sites, strict=True)), sets.chromosomes(study.genotypes.positions)
        )

    def annotate(self, gene_id: str, chrom: str | None, variants: Variants) -> Annotated:
        # Rounding must not decide the bin of a frequency that lies on an edge.
        bins = FREQUENCY_EDGES.searchsorted(np.minimum(variants.mean, 2 - variants.mean) / 2 - 1e-9)
        places = self.genes[gene_id].sites(variants.positions) * N_FREQUENCIES + bins
        return Annotated(places, self.sets.patterns(self.chromosomes.get(chrom), variants.positions))


@cache
def distance_features() -> Floats:
    """Sites × the knots of the three curves. Without a strand, a SNP is half upstream and half downstream."""
    middles = np.arange(_N_STEPS) + 0.5
    near = np.column_stack([np.interp(middles, _STEP_KNOTS, each) for each in np.eye(len(KNOTS))])
    none = np.zeros_like(near)
    downstream = [np.hstack([none, near, none + past_end]) for past_end in near]
    return np.vstack(
        [np.hstack([near, none, none]), np.hstack([none, near, none]), np.tile(near, 3) / 2, *downstream]
    )


@cache
def place_features() -> Floats:
    sites = distance_features()
    return np.hstack(
        [np.repeat(sites, N_FREQUENCIES, axis=0), np.tile(np.eye(N_FREQUENCIES), (len(sites), 1))]
    )


@cache
def site_descriptions() -> tuple[Integers, Floats]:
    """For each site, its place in SIDES and the distance from the gene's span that it lies beyond."""
    group, step = np.divmod(np.arange(len(distance_features())), _N_STEPS)
    beyond = np.append(0, _STEP_EDGES)[np.where(group < 3, step, group - 3)]
    return np.minimum(group, 3), beyond * (group != 1)


def expected_coefficients(n_sets: int) -> Floats:
    """Before any gene is seen: the default weights by distance, and no part for frequency or sets."""
    curve = -np.log1p(KNOTS / PRIORS.halving_distance)
    return np.concatenate([curve, curve, np.zeros(len(KNOTS) + N_FREQUENCIES + n_sets)])


def coefficient_precision(n_sets: int) -> Floats:
    """Γ⁻¹, for how far θ may be from a first guess. Curves are random walks, mostly shared by the sides."""
    walk = 1.0 + np.minimum.outer(*[np.arange(len(KNOTS))] * 2)
    curves = np.kron(_SLOPE_SD**2 * np.outer([1, 1, 0], [1, 1, 0]) + _SIDE_SD**2 * np.eye(3), walk)
    others = _FREQUENCY_SD**2 * np.eye(N_FREQUENCIES), _SET_SD**2 * np.eye(n_sets)
    return np.asarray(np.linalg.inv(block_diag(curves, *others)), dtype=np.float64)
