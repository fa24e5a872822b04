"""The chance that an effect lies in the window at all, where LD runs far past it, as in a cross.

The window's best proxy of a distant QTL would otherwise seem to be the cause. So the SNPs beyond the
window compete for the effect, each with the prior of the window's least likely SNP.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from hdherit.arrays import Floats, Integers, Singles
from hdherit.estimators.finemap.posterior import PURITY, Posterior
from hdherit.estimators.finemap.regression import Rotated
from hdherit.estimators.gene import Gene
from hdherit.estimators.prior import GeneContext
from hdherit.inputs.genotypes.interface import GenotypeReader, Genotypes
from hdherit.model.adjustment import Adjustment, covariate_basis
from hdherit.model.filters import filter_variants

# A stretch of SNPs is in LD with a lead if their mean r² with it is this far above chance.
_IN_LD = 0.03
# LD that ends sooner than this is within the usual window, and --window says where the causes are.
_LONG_LD = 1_000_000
# Stretches double in length. From a long one, only so many runs of neighbouring SNPs are read.
_RUN, _MOST_RUNS = 32, 8
# The log likelihood ratio from which a lead and its best rival each count as an effect beside the other.
_BOTH_NEEDED = 12
_CERTAIN = 30  # log odds; others divide by the chance, so it stays above 0


@dataclass(frozen=True)
class Rivals:
    snps: Floats  # SNPs × m, adjusted
    positions: Integers
    counts: Floats  # how many SNPs of the file each stands for

    @classmethod
    def joined(cls, parts: list["Rivals"]) -> "Rivals":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Flanks:
    """The SNPs on each side of a window."""

    genotypes: Genotypes
    context: GeneContext
    adjustment: Adjustment
    indices: Integers  # of the window's variants

    def rivals(self, reader: GenotypeReader, lead: Rivals) -> Rivals | None:
        """The lead first. None if its LD is no longer than usual."""
        rivals = Rivals.joined([lead, *self._outwards(reader, lead.snps[0])])
        far = np.abs(rivals.positions - lead.positions) >= _LONG_LD
        return rivals if (_squared_correlations(rivals.snps, lead.snps[0])[far] > PURITY**2).any() else None

    def _outwards(self, reader: GenotypeReader, lead: Floats) -> Iterator[Rivals]:
        """Stretch by stretch on each side of the window, until one is not in LD with the lead."""
        indices = self.indices
        for side in (range(indices[0] - 1, -1, -1), range(indices[-1] + 1, len(self._positions))):
            done = 0
            while stretch := side[done : 2 * done + _RUN]:
                first, length = min(stretch[0], stretch[-1]), len(stretch)
                step = max(-(-length // _MOST_RUNS), _RUN)
                starts = range(0, length, step)
                runs = [self.read(reader, first + at, min(_RUN, length - at), step / _RUN) for at in starts]
                yield (rivals := Rivals.joined(runs))
                if len(rivals.snps) and not _in_ld(rivals.snps, lead, len(lead)):
                    break
                done += length

    def read(self, reader: GenotypeReader, first: int, count: int, stands_for: float = 1.0) -> Rivals:
        context = self.context
        dosages = reader.read(context.chrom or "", first, first + count)
        dosages = dosages if context.samples is None else np.compress(context.samples, dosages, axis=1)
        varying = filter_variants(dosages, min_maf=0, max_missing=1)
        positions = self._positions[first : first + count][varying.kept]
        return Rivals(self.adjustment.apply(varying.centred), positions, np.full(len(positions), stands_for))

    @property
    def _positions(self) -> Integers:
        return self.genotypes.positions[self.context.chrom or ""]


@dataclass(frozen=True)
class BeyondWindow:
    genotypes: Genotypes
    gene: Gene
    rows: Integers  # for each of the window's variants, its distinct SNP

    def chances_inside(self, posterior: Posterior, data: Rotated) -> Floats:
        """For each effect. The genotypes are read again only for one in LD with an end of the window."""
        chances, leads = np.ones(len(posterior.places)), posterior.places.argmax(axis=1)
        present = np.flatnonzero(posterior.places.sum(axis=1) > 0.5)
        reaching = [
            effect
            for effect in present
            if reaches_an_end(data.snps, self.rows, leads[effect], data.dimensions)
        ]
        if not reaching:
            return chances
        indices, least_prior = self.gene.window.variants.indices, (data.prior / np.bincount(self.rows)).min()
        flanks = Flanks(self.genotypes, self.gene.context, self.gene.adjustment, indices)
        with closing(self.genotypes.open()) as reader:
            read = {
                each: flanks.read(reader, indices[(self.rows == leads[each]).argmax()], 1) for each in present
            }
            for effect in reaching:
                lead, places = read[effect], posterior.places[effect]
                if rivals := flanks.rivals(reader, lead):
                    others = [each.snps[0] for each in read.values() if each is not lead]
                    # The lead's posterior over its prior is its likelihood over the whole window's.
                    over_window = places.max() / places.sum() / data.prior[leads[effect]]
                    log_odds = np.log(least_prior * over_window) + self._log_evidence(rivals, others)
                    chances[effect] = expit(-min(log_odds, _CERTAIN))
        return chances

    def _log_evidence(self, rivals: Rivals, others: list[Floats]) -> float:
        """Log of the rivals' summed likelihood over that of the first, which is the lead."""
        response, snps = self.gene.response, rivals.snps
        logs = _log_likelihoods(snps, response, others)
        best = 1 + int(logs[1:].argmax())
        beside_best = _log_likelihoods(snps, response, [*others, snps[best]])
        if min(beside_best[0], beside_best[0] + logs[best] - logs[0]) > _BOTH_NEEDED:
            logs = beside_best
        return float(logsumexp(logs[1:] - logs[0], b=rivals.counts[1:]))


def reaches_an_end(snps: Singles, rows: Integers, lead: int, dimensions: int) -> bool:
    """`rows` are those of the window's variants, in order."""
    own = snps[lead].astype(np.float64)
    return any(_in_ld(snps[end].astype(np.float64), own, dimensions) for end in (rows[:_RUN], rows[-_RUN:]))


def _log_likelihoods(snps: Floats, response: Floats, given: list[Floats]) -> Floats:
    """What each SNP adds by least squares to those that are given."""
    basis = covariate_basis(np.reshape(given, (-1, len(response))).T, intercept=False)
    response, snps = (each - (each @ basis) @ basis.T for each in (response, snps))
    return np.asarray(-(len(response) - len(given)) / 2 * np.log1p(-_squared_correlations(snps, response)))


def _in_ld(snps: Floats, lead: Floats, dimensions: int) -> bool:
    return bool(_squared_correlations(snps, lead).mean() > _IN_LD + 1 / dimensions)


def _squared_correlations(rows: Floats, vector: Floats) -> Floats:
    """Of residuals, so without centring. A row of which nothing is left has none."""
    squares = np.einsum("ij,ij->i", rows, rows) * (vector @ vector)
    return np.asarray((rows @ vector) ** 2 / (squares + 1e-9 * squares.max() + 1e-30))
