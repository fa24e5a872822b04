"""Simulated traits on the user's own windows, fitted by the code that `run` uses."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from math import nan

import numpy as np

from hdherit.analyses.calibration.traits import Noise, Scenario, TraitSimulator
from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.fitting import fit_gene
from hdherit.estimators.learned.prior import PriorOfGene, prior_of_genes
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.registry import DEFAULT, chosen_estimators
from hdherit.model.adjustment import Adjustment, adjust_for
from hdherit.model.nuisances import Nuisances
from hdherit.model.trait import prepare_trait
from hdherit.pipeline.options import ScanOptions
from hdherit.pipeline.resources import allowed_memory
from hdherit.pipeline.workers import stream_results
from hdherit.progress import progress_bar
from hdherit.relatedness.cohort import Cohort, kinship_to_simulate
from hdherit.seeding import labelled_rng
from hdherit.windows.locus import Locus, read_locus
from hdherit.windows.plan import plan_windows, require_some_variants

log = logging.getLogger(__name__)

# By column of the result table, plus `truth` and `simulated`: one value a draw.
Draws = dict[str, Floats]


@dataclass(frozen=True)
class Calibration:
    windows: list[str]  # the genes whose windows were used
    draws: dict[Scenario, Draws]


@dataclass(frozen=True)
class _Simulation:
    cohort: Cohort
    options: ScanOptions
    scenarios: Sequence[Scenario]
    noise: Noise
    kinship: Adjustment | None
    estimators: Sequence[Estimator]
    prior: PriorOfGene

    def __call__(self, tasks: Iterable[tuple[int, int]]) -> Iterator[tuple[int, Scenario, Draws]]:
        for gene, count in tasks:
            locus = read_locus(self.cohort, gene, self.options)
            simulator = TraitSimulator(locus.window, self.noise, self.kinship)
            for scenario in self.scenarios:
                label = f"{locus.gene_id} {scenario.r2} {scenario.causal}"
                label += f" {scenario.background}" if scenario.background else ""
                rows = [
                    self._one_draw(locus, simulator, scenario, f"{label} {draw}") for draw in range(count)
                ]
                yield gene, scenario, {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def _one_draw(
        self, locus: Locus, simulator: TraitSimulator, scenario: Scenario, label: str
    ) -> dict[str, float]:
        options = self.options
        rng = labelled_rng(options.seed, label)
        simulated = simulator.draw(scenario, rng)
        trait = prepare_trait(
            simulated.values, locus.adjustment, options.normalize, Nuisances(locus.nuisances.groups)
        )
        context = GeneContext(
            options.level, options.seed, label, locus.chrom, locus.span, prior=self.prior(locus.gene_id)
        )
        fit = fit_gene(locus.window, trait, self.estimators, context)
        # Fitted ranks aim at the scale on which the noise is Gaussian.
        as_drawn = options.normalize == "none" or (options.normalize, self.noise) == ("fitted", "gaussian")
        truth = (
            simulated.realized_r2
            if as_drawn
            else simulator.r2_after_ranking(simulated, rng, options.normalize)
        )
        columns = (column for estimator in self.estimators for column in estimator.columns)
        numbers = {
            column.name: fit.row.get(column.name, nan) for column in columns if column.kind == "number"
        }
        return numbers | {"truth": truth, "simulated": simulated.realized_r2}


def simulate(
    cohort: Cohort,
    options: ScanOptions,
    scenarios: Sequence[Scenario],
    n_windows: int,
    n_draws: int,
    noise: Noise = "gaussian",
    threads: int = 1,
    quiet: bool = True,
    tests_only: bool = False,
) -> Calibration:
    """Spread `n_draws` traits of each scenario over windows chosen at random."""
    # The measured expression plays no part, so every sample is used for every gene.
    study = cohort.as_read
    values = np.broadcast_to(0.0, (len(study.genes.ids), len(study.samples)))
    cohort = replace(cohort, as_read=replace(study, genes=replace(study.genes, values=values)))
    kinship = cohort.adjustment() if cohort.kinship is not None else None
    if kinship is None and any(scenario.background for scenario in scenarios):
        kinship = adjust_for(
            cohort.study.covariates, kinship=kinship_to_simulate(cohort, options, allowed_memory())
        )
    estimators = [DEFAULT["test"]] if tests_only else chosen_estimators(options.also)
    prior = prior_of_genes(options.prior, study)
    simulation = _Simulation(cohort, options, scenarios, noise, kinship, estimators, prior)
    genes = _choose_windows(cohort, options, min(n_windows, n_draws))
    log.info(f"Simulating {n_draws:,} traits for each of {len(scenarios)} scenarios on {len(genes)} windows")
    tasks = [(gene, len(range(place, n_draws, len(genes)))) for place, gene in enumerate(genes)]
    found: dict[tuple[int, Scenario], Draws] = {}
    with (
        progress_bar(n_draws * len(scenarios), "trait", quiet) as bar,
        closing(stream_results(simulation, tasks, threads)) as results,
    ):
        for gene, scenario, draws in results:
            found[gene, scenario] = draws
            bar.update(len(draws["truth"]))
    joined = {
        scenario: {
            name: np.concatenate([found[gene, scenario][name] for gene in genes])
            for name in found[genes[0], scenario]
        }
        for scenario in scenarios
    }
    return Calibration([study.genes.ids[gene] for gene in genes], joined)


def _choose_windows(cohort: Cohort, options: ScanOptions, count: int) -> list[int]:
    """Genes at random, among those whose window allows an estimate."""
    study = cohort.study
    plan = plan_windows(study, options)
    require_some_variants(study, plan)
    candidates = sorted((t.gene for t in plan.ranges if t.n_variants), key=study.genes.ids.__getitem__)
    chosen: list[int] = []
    for gene in labelled_rng(options.seed, "windows").permutation(candidates).tolist():
        locus = read_locus(cohort, gene, options)
        if len(locus.window.variants) and locus.window.covariance is not None:
            chosen.append(gene)
        if len(chosen) == count:
            break
    if not chosen:
        raise InputError(
            "No window has a variant that passes --maf and --geno, so there is nothing to simulate."
        )
    return chosen
