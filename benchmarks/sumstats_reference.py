"""Intervals, tests and credible sets from a reference panel: the figures in docs/summary-statistics.md.

    python benchmarks/sumstats_reference.py DATA CACHE

DATA holds geuvadis_chr22/, and CACHE keeps the simulated loci. Needs msprime. The model was tuned with
--tuning, on other loci and on GEUVADIS windows below 34 Mb.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sumstats_studies import (
    ARCHITECTURES,
    PANELS,
    Locus,
    Study,
    Trait,
    coalescent_locus,
    is_common,
    real_loci,
)
from threadpoolctl import threadpool_limits

from hdherit.estimators.prior import SnpWeights
from hdherit.estimators.reference.absent import Absent
from hdherit.estimators.reference.analysis import ReferenceAnalysis, estimate_independence, estimate_overlap
from hdherit.estimators.reference.finemap import PanelEffects
from hdherit.estimators.reference.gene import ReferenceGene
from hdherit.estimators.reference.moments import p_values
from hdherit.estimators.reference.panel import Panel, unit_rows
from hdherit.model.marginal import Statistic

SHARES = (0.02, 0.1, 0.3, 0.5)
HESS_EIGENVECTORS = 50


class Matched:
    """A study's SNPs that a panel has."""

    def __init__(self, study: Study, panel: str = "same") -> None:
        self.study, calls = study, study.panels[panel]
        self.kept = study.typed & is_common(calls)
        centred = calls[self.kept] - calls[self.kept].mean(axis=1, keepdims=True)
        # As the scan does, turn the centred people into one fewer that are independent.
        rotated = centred[:, 1:] - centred[:, :1] / (1 + calls.shape[1] ** 0.5)
        self.panel = Panel.of(unit_rows(rotated, np.arange(len(rotated)), np.ones(len(rotated))))
        self.indices = np.flatnonzero(self.kept)
        self.overlap, self.independence, self.usual_mismatch = 0.0, 0.5, 1.0

    def analysis(self, trait: Trait) -> ReferenceAnalysis:
        kept, prior = self.kept, self.study.prior / self.study.prior[self.kept].sum()
        z = np.sqrt(trait.dimensions) * Statistic.WALD.correlations(trait.t, trait.dimensions)
        strong = ~kept & (np.abs(z) > 3)
        places = self.indices.searchsorted(np.flatnonzero(strong))
        absent = Absent(z[strong], prior[strong], places, np.ones(len(places)))
        return ReferenceAnalysis(
            ReferenceGene.of(
                self.panel,
                trait.t[kept],
                trait.dimensions[kept],
                SnpWeights(prior[kept], prior[kept]),
                self.overlap,
                absent,
                independence=self.independence,
            ),
            self.usual_mismatch,
        )

    def sets(self, analysis: ReferenceAnalysis) -> list[np.ndarray]:
        model = PanelEffects(analysis).model(np.ones(self.panel.n_snps, dtype=bool))
        return [self.indices[members] for members in model.sets]

    def stand_ins(self, trait: Trait) -> np.ndarray:
        """Each causal SNP or, if the panel lacks it, the panel's SNP that tags it best in the study."""
        snps = self.study.snps[:, :2000]
        tags = self.indices[np.abs(snps[trait.causal] @ snps.T)[:, self.kept].argmax(axis=1)]
        return np.where(self.kept[trait.causal], trait.causal, tags)

    def hess(self, analysis: ReferenceAnalysis) -> tuple[float, float]:
        """The estimate and standard error of Shi, Kichaev and Pasaniuc (2016)."""
        n, k = analysis.gene.dimensions, HESS_EIGENVECTORS
        scores = self.panel.scores(analysis.gene.given)[:k]
        r2 = (scores**2 @ (1 / self.panel.eigenvalues[:k]) - k) / (n - k)
        variance = (n / (n - k)) ** 2 * (2 * k * (1 - r2) / n + 4 * r2) * (1 - r2) / n
        return r2, np.sqrt(max(variance, 0))


def measure(matched: Matched, trait: Trait, with_sets: bool) -> dict[str, float]:
    analysis = matched.analysis(trait)
    row = analysis.row(0.95)
    found = {"withheld": row["status"] != "ok", "mismatch": row["ld_mismatch"], "overlap": matched.overlap}
    if found["withheld"]:
        return found
    hess, se = matched.hess(analysis)
    found |= {
        "coverage": row["ci_realized_low"] <= trait.r2 <= row["ci_realized_high"],
        "below": row["ci_realized_high"] < trait.r2,
        "bias": row["r2_realized"] - trait.r2,
        "length": row["ci_realized_length"],
        "bias for mean": row["r2_for_mean"] - trait.r2,
        "HESS": abs(hess - trait.r2) <= 1.96 * se,
    }
    if with_sets and trait.architecture != "all":
        sets = matched.sets(analysis)
        found["sets"] = len(sets)
        for name, wanted in (("right", trait.causal), ("tagging", matched.stand_ins(trait))):
            found[name] = sum(np.isin(wanted, each).any() for each in sets)
    return found


def settings(given: argparse.Namespace, rng: np.random.Generator) -> Iterator[tuple[str, Locus, int]]:
    for seed in range(given.loci):
        locus = coalescent_locus(seed + (1 if given.tuning else 101), given.cache)
        yield from ((f"{n:,}", locus, n) for n in given.sizes if n)
    if 0 in given.sizes:
        centres = np.linspace(*((22e6, 33e6) if given.tuning else (36e6, 50e6)), given.loci)
        yield from (("Real halves", locus, 179) for locus in real_loci(given.data, centres.tolist(), rng))


def main(given: argparse.Namespace) -> None:
    rng, cells = np.random.default_rng(given.seed), defaultdict(lambda: defaultdict(list))
    for name, locus, n in settings(given, rng):
        study = Study(locus, n, not given.clean, rng)
        traits = [each for kind in ARCHITECTURES for each in study.traits(kind, np.tile(SHARES, given.draws))]
        nulls = study.traits("1", np.zeros(given.nulls))
        for panel in set(given.panels) & set(locus.panels):
            matched = Matched(study, panel)
            pilot = [*traits[:: len(traits) // 4], *nulls[:8]]
            leftovers = [matched.analysis(each).leftover for each in pilot]
            matched.overlap = estimate_overlap(leftovers)
            matched.independence = estimate_independence(leftovers, matched.overlap)
            mismatches = [each.ratio(matched.overlap, matched.independence) for each in leftovers]
            matched.usual_mismatch = float(np.median(mismatches))
            for trait in traits:
                cell = cells[panel, name, trait.architecture, trait.r2 if given.by_share else ""]
                for figure, value in measure(matched, trait, not given.no_sets).items():
                    cell[figure].append(value)
            for analysis in map(matched.analysis, nulls):
                cell = cells[panel, name, "none", ""]
                cell["withheld"].append(analysis.status != "ok")
                cell["mismatch"].append(analysis.mismatch)
                if analysis.status == "ok":
                    p_value, p_polygenic = p_values(analysis.gene, analysis.allowance**0.5)
                    cell["size"].append(p_value < 0.05)
                    cell["size at .01"].append(p_value < 0.01)
                    cell["polygenic size"].append(p_polygenic < 0.05)
    for (panel, name, causal, share), cell in sorted(cells.items()):
        sets, right, tagging = (sum(cell.pop(each, [])) for each in ("sets", "right", "tagging"))
        figures = ", ".join(f"{figure} {np.mean(values):.3f}" for figure, values in cell.items())
        print(f"{panel} panel, {name}, {causal} causal {share} ({len(cell['withheld'])}): {figures}", end="")
        print(f", of {sets} sets {right} hold a causal SNP and {tagging} it or its stand-in" if sets else "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--loci", type=int, default=16)
    parser.add_argument("--draws", type=int, default=5, help="for each locus, architecture and r²")
    parser.add_argument("--nulls", type=int, default=150, help="for each locus")
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 1000, 20_000, 0], help="0: real halves")
    parser.add_argument("--panels", nargs="+", default=["same"], choices=PANELS)
    parser.add_argument("--seed", type=int, default=1)
    for flag in ("--tuning", "--clean", "--by-share", "--no-sets"):
        parser.add_argument(flag, action="store_true")
    with threadpool_limits(1):
        main(parser.parse_args())
