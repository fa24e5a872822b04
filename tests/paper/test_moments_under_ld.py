import numpy as np
import pytest
from scipy.linalg import toeplitz

import hdherit

N, DRAWS = 200, 800


@pytest.mark.parametrize(("p", "correlation", "r2"), [(100, 0.5, 0.5), (400, 0.5, 0.5), (400, 0.9, 0.2)])
def test_the_moment_standard_error_matches_the_spread_under_correlated_predictors(p, correlation, r2):
    """Fresh AR(1) predictors each time, and a fixed β that favours no direction of their covariance."""
    rng = np.random.default_rng(0)
    variances, directions = np.linalg.eigh(toeplitz(correlation ** np.arange(p)))
    root = directions * np.sqrt(variances)
    beta = directions @ rng.choice([-1, 1], p) * np.sqrt(r2 / p)
    fits = []
    for _ in range(DRAWS):
        design = rng.standard_normal((N, p)) @ root.T
        trait = design @ beta + rng.normal(scale=np.sqrt(1 - r2), size=N)
        fits.append(hdherit.fit(design, trait, intercept=False, scale="none"))
    estimates, errors = np.array([(fit.r2_mm, fit.se_mm) for fit in fits]).T
    spread, reported = estimates.std(ddof=1), np.sqrt(np.mean(errors**2))
    print(f"mean {estimates.mean():.3f}, SD {spread:.4f}, SE {reported:.4f}")
    assert reported == pytest.approx(spread, rel=0.1)  # four times the Monte Carlo error of an SD
    assert estimates.mean() == pytest.approx(r2, abs=0.03)
