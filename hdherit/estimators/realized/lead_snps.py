"""Forward selection of the SNPs that may carry a gene's signal on their own."""

from dataclasses import dataclass
from math import log, pi, sqrt

import numpy as np

from hdherit.arrays import Floats
from hdherit.estimators.prior import SnpWeights
from hdherit.model.design import SnpSpan
from hdherit.model.priors import PRIORS
from hdherit.model.stepwise import Stepwise
from hdherit.windows.window import Window

MOST_LEADS = 16
# The search ends at a SNP whose Bayes factor, averaged over the window, is below this.
WORTH_GOING_ON = 1.5
# With a Bayes factor above this, a SNP is clearly associated.
CLEAR_SUPPORT = 20
_TIED = 1e-9
_DEPENDENT = 1e-6


@dataclass(frozen=True)
class Leads:
    """The candidates in order. Each stands for all the SNPs that could have taken its place."""

    snps: tuple[int, ...]  # rows of the design
    variants: tuple[int, ...]  # for each, the index of the variant that is likeliest to have its effect
    directions: Floats  # orthonormal rows: what each adds to those before, in the span's coordinates
    lengths: Floats  # squared length of that addition, for a SNP of unit variance
    log_shares: Floats  # log of the window's mean likelihood over the candidate's
    log_supports: Floats  # log Bayes factor by least squares, averaged over the window
    winners_curse: Floats  # the candidate's χ² less the likelihood-weighted mean χ² of the window
    n_clear: int  # the first so many are clearly associated
    # What the clear ones explain by least squares, in the span's coordinates, and X' of that.
    clear_signal: Floats
    clear_products: Floats

    @property
    def supported(self) -> list[int]:
        """The rows of the first, and of any others that are likelier to have an effect than not."""
        return list(self.snps[: max(int(np.count_nonzero(self.log_supports > log(WORTH_GOING_ON))), 1)])


def log_bayes_factor(
    explained: Floats | float, information: Floats | float, dimensions: Floats | float
) -> Floats:
    """For one SNP that explains this share of a residual, by Laplace's method under the Cauchy prior."""
    squared_scale = 1 + PRIORS.lead_scale**2 * information
    chi_square = dimensions * explained / (1 - explained)
    prior_density = np.sqrt(squared_scale) / (pi * (squared_scale + chi_square))
    return np.asarray(np.log(sqrt(2 * pi) * prior_density) - dimensions / 2 * np.log1p(-explained))


def select_leads(
    window: Window, span: SnpSpan, prior: SnpWeights, products: Floats, total: float, y_in_span: Floats
) -> Leads:
    """Select by least squares, which costs one pass over the window for each step after X'y.

    The order only proposes models; their weights come from the mixed model.
    """
    design = span.design
    m, norms, copies = design.dimensions, design.squared_norms, design.copies
    selection = Stepwise(span.snps, products, norms, most := min(MOST_LEADS, m // 4))
    floor = _DEPENDENT * np.maximum(norms, copies * (norms.sum() / design.n_snps))
    residual = total
    mass_prior, log_prior = _row_priors(window, prior)
    likeliest: list[int] = []
    evidence: list[tuple[float, ...]] = []
    n_clear, beyond_clear = 0, products
    for step in range(most):
        # A SNP that the covariates or earlier leads explain can add nothing.
        merits = gains = selection.gains(usable := selection.remaining > floor)
        if log_prior is not None:
            # The posterior odds, and 0 for a SNP that can add nothing.
            left = np.maximum(1 - gains / residual, 1e-12)
            merits = (log_prior - (m - step) / 2 * np.log(left)) * usable
        best = int((merits >= merits.max() * (1 - _TIED) if gains.max() > 1e-20 * total else usable).argmax())
        if not usable[best]:
            break
        gain = min(float(gains[best]), residual * (1 - 1e-12))
        # Each SNP's likelihood-ratio χ² falls short of the best one's by this much.
        least_ratio = 1.0 if log_prior is None else 1e-12
        deficits = (m - step) * np.log(np.maximum((residual - gains) / (residual - gain), least_ratio))
        likelihoods = mass_prior * np.exp(-0.5 * np.minimum(deficits, 100.0))
        mass = float(likelihoods.sum())
        log_share = log(mass / design.n_snps)
        length = m * float(selection.remaining[best] / norms[best])

        selection.choose(best)
        likeliest.append(_likeliest_variant(window, prior, likelihoods / mass_prior))
        support = log_share + float(log_bayes_factor(gain / residual, length, m - step))
        evidence.append((length, log_share, support, max(float(likelihoods @ deficits) / mass, 0.0)))

        residual -= gain
        if support < log(WORTH_GOING_ON):
            break
        selection.take_out()
        if n_clear == step and support > log(CLEAR_SUPPORT):
            n_clear, beyond_clear = step + 1, selection.products
        if residual < 1e-10 * total:
            break
    lengths, log_shares, log_supports, curses = np.array(evidence).T
    directions = np.column_stack([selection.directions, np.zeros(len(lengths))])
    return Leads(
        tuple(selection.chosen),
        tuple(likeliest),
        directions,
        lengths,
        log_shares,
        log_supports,
        curses,
        n_clear,
        (directions[:n_clear] @ y_in_span) @ directions[:n_clear],
        products - beyond_clear,
    )


def _row_priors(window: Window, prior: SnpWeights) -> tuple[Floats, Floats | None]:
    """For each row: its variants' prior, of mean 1 a variant, and 1 + the log odds of its likeliest one."""
    if (weights := prior.leads) is None:
        return window.design.copies, None
    largest = np.zeros(len(window.design.copies))
    np.maximum.at(largest, window.rows, weights)
    summed = np.bincount(window.rows, weights).astype(np.float64, copy=False)
    return summed * len(weights), 1 + np.log(largest / weights.min())


def _likeliest_variant(window: Window, prior: SnpWeights, likelihoods: Floats) -> int:
    """By fine-mapping's prior, so that both name the same SNP; of equals, the first."""
    chances = prior.fine_mapping * likelihoods[window.rows]
    return int(window.variants.indices[(chances >= chances.max() * (1 - 1e-6)).argmax()])
