"""Forward selection of lead SNPs, in which each must stand out from the panel's error on those before."""

from dataclasses import dataclass
from math import log

import numpy as np

from hdherit.arrays import Floats, Integers
from hdherit.estimators.realized.lead_snps import MOST_LEADS, WORTH_GOING_ON, log_bayes_factor
from hdherit.estimators.reference.panel import Panel
from hdherit.model.stepwise import Stepwise

# A lead keeps at least this share of its variance beside the earlier ones.
_LEAST_OWN_VARIANCE = 0.05
_DISCOUNT = 2.0  # standard deviations
_KNOWN_VARIANCE = 1e9  # degrees of freedom


@dataclass(frozen=True)
class ReferenceLeads:
    """The candidates in order."""

    snps: Integers
    factor: Floats  # Cholesky's, of their correlations
    effects: Floats  # what each adds to those before, as a z-score
    variances: Floats  # of that z-score, if there is no effect
    log_shares: Floats  # log of the window's mean likelihood over the candidate's
    log_supports: Floats  # log Bayes factor, averaged over the window
    winners_curse: Floats  # the candidate's χ² less the likelihood-weighted mean χ² of the window
    residual: Floats  # z, less the fit of all but the last, which is too weak to count


def lead_log_bayes_factor(chi_square: Floats | float, information: Floats | float) -> Floats:
    return log_bayes_factor(chi_square / _KNOWN_VARIANCE, information, _KNOWN_VARIANCE)


def select_leads(
    panel: Panel, z: Floats, noise: Floats, prior: Floats, dimensions: float, mismatch: float = 1.0
) -> ReferenceLeads:
    """`noise` is the variance that each z has of its own, from the people whom it lacks."""
    m, most = dimensions, min(MOST_LEADS, int(dimensions) // 4, panel.size // 4)
    selection = Stepwise(panel.snps, z, np.ones(len(z)), most)
    errors, noise, log_prior, explained = np.zeros(len(z)), noise.copy(), np.log(prior), 0.0
    found: list[tuple[float, ...]] = []
    residual, remaining = z, selection.remaining
    for _ in range(most):
        usable = remaining > _LEAST_OWN_VARIANCE
        if not usable.any():
            break
        variances = np.where(usable, remaining * max(1 - explained / m, 0.05) + errors, np.inf)
        # A z with noise of its own is weaker evidence, but if it is large it is still the better lead.
        # Not so in close LD with an earlier one, where that noise would pass for two opposite effects.
        least = np.maximum(np.abs(residual) - _DISCOUNT * np.sqrt(noise), 0)
        chi_squares = np.maximum(residual**2 / (variances + noise), least**2 / np.maximum(variances, 1))
        variances = np.where(chi_squares > 0, residual**2 / np.maximum(chi_squares, 1e-300), variances)
        logs = chi_squares / 2 + log_prior
        best = int(np.where(usable, logs, -np.inf).argmax())
        likelihoods = np.exp(np.maximum(logs - logs[best], -50))
        mass, own = float(likelihoods.sum()), float(remaining[best])
        log_share = log(mass) + float(log_prior[best])
        support = log_share + float(lead_log_bayes_factor(chi_squares[best], m * own**2 / variances[best]))
        curse = float(chi_squares[best] - likelihoods @ chi_squares / mass)
        effect, overlaps = selection.choose(best), selection.take_out()
        found.append((effect, variances[best] / own, log_share, support, curse))
        if support < log(WORTH_GOING_ON):
            break
        residual = selection.products
        noise += overlaps**2 * (noise[best] / own)
        explained += effect**2
        weights = np.zeros(len(z))
        weights[selection.chosen] = np.linalg.solve(selection.factor.T, [each[0] for each in found])
        seen, unseen = panel.correlation_errors(weights)
        errors = seen * (1 / m + mismatch / panel.size) + unseen * mismatch / panel.size
    effects, variances, log_shares, supports, curses = np.array(found).T
    snps, factor = np.array(selection.chosen), np.tril(selection.factor)
    return ReferenceLeads(snps, factor, effects, variances, log_shares, supports, curses, residual)
