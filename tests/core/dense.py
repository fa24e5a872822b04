"""Slow, plain versions of the formulas, which share no code with the package."""

import numpy as np
from scipy import integrate, linalg, optimize, stats

from tests.core.plain_realized import missed_by_moments

CAP = 1 - 1e-9


def standardize(dosages, maf=0.01, geno=0.1, scale="sample", carriers=0):
    """Samples × variants in, the kept columns standardized and their indices out."""
    columns, kept = [], []
    for index, column in enumerate(dosages.T):
        called = column[~np.isnan(column)]
        if len(set(called)) < 2 or len(column) - len(called) > round(geno * len(column), 9):
            continue
        if min(called.sum(), 2 * len(called) - called.sum()) < round(maf * 2 * len(called), 9):
            continue
        if np.count_nonzero(called if called.mean() <= 1 else 2 - called) < carriers:
            continue
        filled = np.where(np.isnan(column), called.mean(), column)
        frequency = called.mean() / 2
        sd = np.sqrt(2 * frequency * (1 - frequency)) if scale == "hwe" else filled.std(ddof=1)
        columns.append((filled - called.mean()) / sd)
        kept.append(index)
    return np.array(columns).reshape(len(kept), len(dosages)).T, kept


def residual_basis(n, covariates):
    return linalg.null_space(np.column_stack([np.ones(n), covariates]).T, rcond=1e-10)


def deviance(h, eigenvalues, z):
    d = 1 - np.asarray(h)[..., None] + np.multiply.outer(h, eigenvalues)
    return len(z) * np.log(np.mean(z**2 / d, axis=-1)) + np.log(d).sum(axis=-1)


def maximize(eigenvalues, z):
    grid = np.sin(np.linspace(0, np.pi / 2, 2001)) ** 2 * CAP
    best = int(np.argmin(deviance(grid, eigenvalues, z)))

    def slope(h):
        return deviance(h + 1e-30j, eigenvalues, z).imag * 1e30

    low, high = grid[max(best - 1, 0)], grid[min(best + 1, 2000)]
    return optimize.brentq(slope, low, high, xtol=1e-15) if slope(low) < 0 < slope(high) else grid[best]


def imhof(weights):
    """P(Σ w χ²₁ > 0), to about 1e-9 absolute."""
    weights = weights / np.linalg.norm(weights)

    def integrand(log_u):
        u = np.exp(log_u)
        return np.sin(np.arctan(weights * u).sum() / 2) * np.exp(-np.log1p((weights * u) ** 2).sum() / 4)

    return 0.5 + integrate.quad(integrand, -30, 60, limit=1000, epsabs=1e-11, points=[-3, 0, 3])[0] / np.pi


def theorem_2(eigenvalues, p, sigma2, eta2):
    """Both standard errors of r², from the paper's information matrix."""
    m = len(eigenvalues)
    ratio = eigenvalues / (eta2 * eigenvalues + 1)
    iota = [np.mean(ratio ** (k - 2)) / (2 * sigma2 ** (4 - k)) for k in (2, 3, 4)]
    random = iota[0] / (iota[0] * iota[2] - iota[1] ** 2)
    fixed = random - 2 * eta2**2 * m / p
    return [np.sqrt(max(variance, 0) / m) / (1 + eta2) ** 2 for variance in (fixed, random)]


def moments(eigenvalues, z, p):
    m = len(z)
    rho = p / m
    t1, t2, t3 = (rho**k * np.sum(eigenvalues**k) / p for k in (1, 2, 3))
    m1 = t1
    m2 = t2 - rho * m1**2
    m3 = t3 - 3 * rho * m1 * m2 - rho**2 * m1**3
    tau2 = p * m1 * (eigenvalues @ z**2 - m1 * (z @ z)) / (m * (m + 1) * m2)
    r2 = tau2 / np.mean(z**2)
    c = np.clip(r2, 0, 1)
    variance = 2 / m * (rho * m1**2 / m2 + 2 * m1 * m3 * c / m2**2 - c**2)
    return r2, np.sqrt(variance) if variance > 0 else np.nan


def ridge_moments(X, y):
    """Equates what a ridge regression explains with its mean under noise and under an average SNP."""
    m, kernel = len(X), X @ X.T
    hat = kernel @ np.linalg.inv(kernel + min(m / 200, 1) * np.trace(kernel) / m * np.eye(m))
    of_noise, of_snps = np.trace(hat) / m, np.trace(X.T @ hat @ X) / np.trace(kernel)
    explained = np.sum(y @ hat * y, axis=-1) / np.sum(y * y, axis=-1)
    return (m + 2) / m * (explained - of_noise) / (of_snps - of_noise)


def with_general_factor(r2, m):
    """With 1 + 2(1 − r²)²/m in place of (m + 2)/m."""
    cut = np.clip(r2, 0, 1)
    return r2 - cut + cut * (m + 2 * (1 - cut) ** 2) / (m + 2)


def gene(dosages, y, covariates, maf=None, geno=0.1, scale="sample", normalize="rank", level=0.95):
    """The columns of one row, the realized ones excepted."""
    complete = ~np.isnan(y)
    dosages, raw, covariates = dosages[complete], y[complete], covariates[complete]
    X, _ = standardize(dosages, 0.01 if maf is None else maf, geno, scale, carriers=4 if maf is None else 0)
    n, p = X.shape
    row = {"n_samples": n, "n_snps": p}
    basis = residual_basis(n, covariates) if n else np.empty((0, 0))
    m = basis.shape[1]
    if m < 10:
        return row | {"status": "too_few_samples"}
    y = stats.norm.ppf((stats.rankdata(raw) - 0.5) / n) if normalize == "rank" else raw
    if any(np.linalg.norm(basis.T @ v) <= 1e-8 * np.linalg.norm(v) for v in (raw, y)):
        return row | {"status": "constant_expression"}
    if p == 0:
        return row | {"status": "no_variants"}
    eigenvalues, vectors = np.linalg.eigh(basis.T @ X @ X.T @ basis / p)
    if eigenvalues.mean() < 1e-8 or eigenvalues.var() < 1e-8 * eigenvalues.mean() ** 2:
        return row | {"status": "not_identifiable"}
    eigenvalues = np.where(eigenvalues < 1e-12, 0, eigenvalues) / (
        1 if scale == "hwe" else eigenvalues.mean()
    )
    z = vectors.T @ basis.T @ y

    h = maximize(eigenvalues, z)
    sigma2, eta2 = (1 - h) * np.mean(z**2 / (1 - h + h * eigenvalues)), h / (1 - h)
    if h < 0.999:
        se_fe, se_re = theorem_2(eigenvalues, p, sigma2, eta2)
    else:
        se_re = np.sqrt(2 / (m * np.var((eigenvalues - 1) / (1 - h + h * eigenvalues))))
        se_fe = np.sqrt(max(se_re**2 - 2 * h**2 * (1 - h) ** 2 / p, 0))
    r2_mm, se_mm = moments(eigenvalues, z, p)
    w = eigenvalues / (1 + 5 * np.sqrt(2 / (m * eigenvalues.var())) * eigenvalues)
    tied = max(np.unique(raw, return_counts=True)[1]) > 0.8 * n
    row |= {
        "status": "mostly_tied" if tied else "ok",
        "r2_mle": h,
        "se_fe": se_fe,
        "se_re": se_re,
        "r2_mm": r2_mm,
        "se_mm": se_mm,
        "sigma2": sigma2,
        "eta2": eta2,
        "lrt": deviance(0.0, eigenvalues, z) - deviance(h, eigenvalues, z),
        "p_polygenic": np.nan if tied else imhof(w - w @ z**2 / (z @ z)),
        "r2_for_mean": ridge_moments(basis.T @ X, basis.T @ y),
        "variance_left": min(np.mean(z**2) / y.var(ddof=1), 1),
    }
    if p < m and h > 0.999:  # without noise, the plain posterior divides by 0
        del row["r2_for_mean"]
    elif missed := missed_by_moments(basis.T @ X, basis.T @ y, vectors * eigenvalues @ vectors.T):
        row["r2_for_mean_with_lead"] = with_general_factor(row.pop("r2_for_mean") + missed, m)
    for name, centre, se in (("fe", h, se_fe), ("re", h, se_re), ("mm", r2_mm, se_mm)):
        low, high = np.clip(centre + np.array([-1, 1]) * stats.norm.ppf((1 + level) / 2) * se, 0, 1)
        row |= {f"ci_{name}_low": low, f"ci_{name}_high": high, f"ci_{name}_length": high - low}
    return row | {name: np.nan for name in row if tied and name.startswith(("ci_", "se_"))}
