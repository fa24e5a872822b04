"""The model behind the realized r², twice, slowly, and with no code from the package.

`closed_form` follows docs/methods.md with dense matrices. `sampled` makes none of its approximations.
Both take X (m × p) and y after covariates.
"""

import numpy as np
from scipy import optimize, special, stats

POLYGENIC, LEADS, NULL_RATIO, ONE_MORE, ONLY_LEADS, DECAY, EFFECT = 0.43, 0.5, 1.5, 0.5, 0.2, 0.3, 0.25
INFLATION = 1.15


def _kernel(X):
    return X @ X.T / np.mean(X**2) / X.shape[1]


def _unit(X):
    """A SNP among the covariates stays 0."""
    sds = np.sqrt(np.mean(X**2, axis=0))
    return X / np.where(sds > 1e-8, sds, np.inf)


def _prior_at_zero(K):
    null_se = min(np.sqrt(2 / (len(K) * np.linalg.eigvalsh(K).var())), 1)
    return NULL_RATIO * POLYGENIC * null_se ** (1 - DECAY)


def _log_bayes_factor(t2, information, freedom):
    width = 1 + EFFECT**2 * information
    return freedom / 2 * np.log1p(t2) + np.log(np.sqrt(2 * width / np.pi) / (width + freedom * t2))


def _forward_selection(unit, y):
    """Each candidate, the log of the window's mean likelihood over its own, its curse and its support."""
    m, leads = len(y), []
    while len(leads) < min(16, m // 4):
        chosen = unit[:, [lead[0] for lead in leads]]
        left = np.eye(m) - chosen @ np.linalg.pinv(chosen)
        x, r = left @ unit, left @ y
        lengths = (x**2).sum(axis=0)
        gains = np.where(lengths > 1e-6 * m, (r @ x) ** 2 / np.maximum(lengths, 1e-30), 0)
        best = np.flatnonzero(gains >= gains.max() * (1 - 1e-9))[0]
        deficits = (m - len(leads)) * np.log((r @ r - gains) / (r @ r - gains[best]))
        likelihoods = np.exp(-deficits / 2)
        share = np.log(likelihoods.mean())
        support = share + _log_bayes_factor(
            gains[best] / (r @ r - gains[best]), lengths[best], m - len(leads)
        )
        leads.append((best, share, np.average(deficits, weights=likelihoods), support))
        if support < np.log(1.5):
            break
    return leads


def _models(K, unit, y, leads, h):
    """Log evidence, and the mean and variance of ‖g‖²/σ², for 0, 1, 2, ... leads."""
    m = len(y)
    P = np.linalg.inv((1 - h) * np.eye(m) + h * K)
    evidence, taken_off = (np.linalg.slogdet(P)[1] - m * np.log(y @ P @ y)) / 2, 0.0
    for k in range(len(leads) + 1):
        if k:
            snp, share, curse, _ = leads[k - 1]
            x = unit[:, snp]
            information, gain = x @ P @ x, (x @ P @ y) ** 2 / (x @ P @ x)
            t2 = gain / (y @ P @ y - gain)
            P = P - np.outer(P @ x, P @ x) / information
            evidence += _log_bayes_factor(t2, information, m - k + 1) + share
            chi2 = (m - k) * t2
            taken_off += min(4 * chi2 / (1 + EFFECT**2 * information + chi2) + curse, chi2)
        H = np.eye(m) - (1 - h) * P
        precision = (m - k) / ((1 - h) * (y @ P @ y))
        signal = max(y @ H @ H @ y * precision - taken_off, 0)
        variance = 2 * signal**2 / (m - k) + 4 * y @ H @ H @ H @ y * precision + 2 * np.sum(H**2)
        moments = (signal + np.trace(H), variance) if h or k else (0.0, 0.0)
        yield evidence, *moments, np.trace(H), np.sum(H**2), *(H @ y)


def _posterior(X, y, K):
    """The values of h; and by h and number of leads, the weights and what `_models` gives."""
    m, unit = len(y), _unit(X)
    leads = _forward_selection(unit, y)
    counts = LEADS * ONE_MORE ** np.arange(1, len(leads) + 1)
    for refinement in (1, 4):
        steps = refinement * max(24, int(np.ceil(1.4 * np.sqrt(m))))
        angles = (np.arange(steps) + 0.5) / steps * np.pi / 2
        density = np.sin(angles) ** (-2 * DECAY) * np.sin(2 * angles)
        prior = np.vstack(
            [
                [_prior_at_zero(K), *(ONLY_LEADS * counts)],
                np.outer(density / density.sum(), [POLYGENIC, *((1 - ONLY_LEADS) * counts)]),
            ]
        )
        found = np.array([list(_models(K, unit, y, leads, h)) for h in [0, *np.sin(angles) ** 2]])
        weights = special.softmax(found[..., 0] + np.log(prior))
        by_h = weights[2:].sum(axis=1)
        if (by_h[1:] + by_h[:-1]).max() <= 0.85:
            break
    return np.array([0, *np.sin(angles) ** 2]), weights, found


def missed_by_moments(X, y, K):
    """What `r2_for_mean` gains if there is a clear lead: the posterior mean of g'(I − A)g / y'y.

    y'Ay / y'y is the formula of moments. The spread of g is that of its polygenic term.
    """
    m, unit = len(y), _unit(X)
    if _forward_selection(unit, y)[0][3] <= np.log(20):
        return 0.0
    hs, weights, found = _posterior(X, y, K)
    W = np.linalg.inv(np.eye(m) + _kernel(X) / min(m / 200, 1))
    w = np.trace(W) / m
    unseen = np.eye(m) - (w * np.eye(m) - W) / (w - np.vdot(W, _kernel(X)) / m)
    mean = np.tensordot(weights, found[..., 5:])
    noises = (weights * ((y - found[..., 5:]) @ y)).sum(axis=1) / m
    spread = sum(
        noise * h * K @ np.linalg.inv((1 - h) * np.eye(m) + h * K)
        for h, noise in zip(hs, noises, strict=True)
    )
    return (mean @ unseen @ mean + np.vdot(unseen, spread)) / (y @ y)


def closed_form(X, y, basis=None, probabilities=(0.025, 0.5, 0.975)):
    """Given the n × m basis that X and y are in, it allows for noise that is not Gaussian."""
    m, (_, weights, found) = len(y), _posterior(X, y, _kernel(X))
    averages = np.tensordot(weights, found[..., 3:])
    weights, means, variances = (array.ravel() for array in (weights, found[..., 1], found[..., 2]))
    # Each model is the square of a normal variable with its mean and its raised variance.
    centres = np.sqrt(np.sqrt(np.maximum(means**2 - INFLATION * variances / 2, 0)))[1:]
    spreads = np.sqrt(means[1:] - centres**2)

    def below(root):
        return weights[0] + weights[1:] @ stats.foldnorm.cdf(root, centres / spreads, scale=spreads)

    roots = [
        0 if p <= weights[0] else optimize.brentq(lambda x, p=p: below(x) - p, 0, 1e4) for p in probabilities
    ]
    s = np.array(roots) / np.sqrt(m)
    if basis is not None:
        margin = stats.norm.ppf(probabilities[2]) * np.sqrt(_added_variance(basis, y, s[1], averages))
        s = np.maximum(s[1] + np.array([-1, 0, 1]) * np.hypot(s - s[1], margin), 0)
    return s**2 / (1 + s**2)


def _added_variance(basis, y, s, averages):
    (n, m), (trace_h, trace_h2), genetic = basis.shape, averages[:2], averages[2:]
    e = stats.zscore(basis @ (y - genetic))
    f = stats.zscore(basis @ (genetic - (y - genetic) * trace_h / (m - trace_h)))
    excess = s**2 * (stats.kurtosis(e) + 3 * stats.skew(e) ** 2) / 4 - s * np.mean(f * (e**3 - 3 * e))
    return 1.5 * max(excess, 0) / n * (n * (m - 2 * trace_h + trace_h2) / (m - trace_h) ** 2) ** 2


def sampled(X, y, rng, probabilities=(0.025, 0.5, 0.975), draws=20_000):
    """Draw models from the prior, weight each by its exact likelihood, and then draw σ² and β."""
    m, p = X.shape
    kinds = np.array([_prior_at_zero(_kernel(X)), POLYGENIC, LEADS * ONLY_LEADS, LEADS * (1 - ONLY_LEADS)])
    kind = rng.choice(4, draws, p=kinds / kinds.sum())
    h = np.where(kind % 2, rng.random(draws) ** (1 / (1 - DECAY)), 0)
    n_leads = np.where(kind >= 2, rng.geometric(1 - ONE_MORE, draws), 0)
    is_lead = rng.random((draws, p)).argsort(axis=1) < n_leads[:, None]
    # A Cauchy effect is a normal one whose precision is χ² on one degree of freedom.
    lead_variances = is_lead * EFFECT**2 / rng.chisquare(1, (draws, p)) / np.mean(X**2, axis=0)
    scales = np.sqrt((h / (1 - h) / np.mean(X**2) / p)[:, None] + lead_variances)

    precisions = np.eye(p) + scales[:, :, None] * (X.T @ X) * scales[:, None, :]
    factors, products = np.linalg.cholesky(precisions), scales * (y @ X)
    half_solved = np.linalg.solve(factors, products[..., None])[..., 0]
    residuals = y @ y - (half_solved**2).sum(axis=1)
    log_weights = -np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1) - m / 2 * np.log(residuals)

    kept = rng.choice(draws, draws, p=special.softmax(log_weights))
    sigmas = np.sqrt(residuals[kept] / rng.chisquare(m, draws))
    standardized = half_solved[kept] / sigmas[:, None] + rng.normal(size=(draws, p))
    effects = (
        scales[kept] * np.linalg.solve(factors[kept].transpose(0, 2, 1), standardized[..., None])[..., 0]
    )
    signals = ((effects @ (X.T @ X)) * effects).sum(axis=1)
    return np.quantile(signals / (signals + m), probabilities)
