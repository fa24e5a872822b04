"""The SNPs that the study has and the panel lacks. All that is known of them is their z and their place.

If one is causal, the panel's SNPs can only stand in for it, alone or as several seeming signals.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logsumexp

from hdherit.arrays import Booleans, Floats, Integers
from hdherit.estimators.reference.panel import Panel

_NEIGHBOURS = 50  # SNPs
_LOOSER = 0.8  # LD is looked for from this share of the correlation that is needed
_RARER = 2  # times, by the errors of the frequencies
FEWEST = 0.05  # of the people. In fewer, a strong z is as likely to be a fault of one cohort
_SURELY = 3  # standard errors


@dataclass(frozen=True)
class Absent:
    """The strongly associated ones."""

    z: Floats = field(default_factory=lambda: np.empty(0))
    prior: Floats = field(default_factory=lambda: np.empty(0))  # on the scale of the panel's SNPs'
    places: Integers = field(default_factory=lambda: np.empty(0, dtype=np.int64))  # among those, in order
    shares: Floats = field(default_factory=lambda: np.empty(0))  # of the study's people
    variances: Floats | float = np.nan  # of their calls, if the standard errors tell


class AbsentRivals:
    """For the effects that are found at the panel's SNPs, which have these z."""

    def __init__(self, absent: Absent, panel: Panel, z: Floats, frequencies: Floats) -> None:
        self._absent, self._panel, self._typed, self._frequencies = absent, panel, np.abs(z), frequencies
        # One that lacks some of the people counts with the least z that all of them would have given.
        in_all = np.abs(absent.z) / np.sqrt(absent.shares) - _SURELY * np.sqrt(1 / absent.shares - 1)
        self._z = np.maximum(np.abs(absent.z), in_all * (absent.shares > FEWEST))

    def chance(self, lead: int, prior: float, others: list[int], noise: float) -> float:
        """That the effect at this lead SNP is really at an absent one, or is a part of its shadow.

        `prior` is that of the SNPs which would do as well as the lead. `others` lead the other effects, which
        raise the variance of each z to `noise`.
        """
        own = self._typed[lead]
        logs = (self._z**2 - own**2) / (2 * noise)
        # One that may tag a stronger effect counts only if its z is so close as to be the lead's twin.
        is_explained = np.zeros(len(logs), dtype=bool)
        for other in others:
            is_explained |= (self._z < self._typed[other]) & self._may_be_linked(other)
        logs = np.where(is_explained, -np.abs(logs), logs)
        rivals = self._may_be_linked(lead)
        theirs = logsumexp(np.append((logs + np.log(self._absent.prior))[rivals], -np.inf))
        return float(expit(theirs - np.log(prior)))

    def _may_be_linked(self, snp: int) -> Booleans:
        """Whether each lies where this SNP has the LD that the ratio of their z would need."""
        r, own = np.abs(self._panel.correlations(snp)), self._typed[snp]
        needed = _LOOSER * np.minimum(self._z, own) / np.maximum(self._z, own)
        # The strongest LD at or beyond each place, on the side away from the SNP.
        beyond = np.concatenate([np.maximum.accumulate(r[:snp]), np.maximum.accumulate(r[snp:][::-1])[::-1]])
        places = self._absent.places
        nearer = snp + np.sign(places - snp) * np.maximum(np.abs(places - snp) - _NEIGHBOURS, 0)
        reached = beyond[nearer] >= needed
        if not len(self._frequencies):
            return np.asarray(reached)
        # A much rarer variant cannot be in close LD.
        f = self._frequencies[snp]
        return np.asarray(reached & ~(_RARER * self._absent.variances / (2 * f * (1 - f)) < needed**2))
