"""Simulated traits on the user's own windows, fitted by the code that `run` uses."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan

import numpy as np

from hdherit.analyses.calibration.traits import Noise, Scenario, TraitSimulator
from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.estimators.fitting import GeneFit, fit_gene
from hdherit.estimators.learned.prior import prior_of_genes
from hdherit.estimators.prior import GeneContext
from hdherit.estimators.registry import DEFAULT, chosen_estimators
from hdherit.model.adjustment import Adjustment, adjust_for
from hdherit.model.families import nbytes
from hdherit.model.nuisances import Nuisances
from hdherit.model.trait import prepare_trait
from hdherit.pipeline.fitting import Work
from hdherit.pipeline.job import Job
from hdherit.pipeline.options import ScanOptions
from hdherit.pipeline.resources import allowed_memory
from hdherit.relatedness.cohort import Cohort, kinship_to_simulate
from hdherit.seeding import labelled_rng
from hdherit.windows.locus import read_locus
from hdherit.windows.plan import GeneRange, Plan, plan_windows, require_some_variants
from hdherit.windows.source import Held, Neighbours

log = logging.getLogger(__name__)

# By column of the result table, plus `truth` and `simulated`: one value a draw.
Draws = dict[str, Floats]
_WINDOW_COPIES = 2  # centred, and standardized


@dataclass(frozen=True)
class Calibration:
    windows: list[str]  # the genes whose windows were used
    draws: dict[Scenario, Draws]


@dataclass(frozen=True, kw_only=True)
class _Simulation(Work):
    """A gene has a table of draws for each scenario, under its number."""

    counts: Mapping[int, int]  # of the draws, by gene
    scenarios: Sequence[Scenario]
    noise: Noise
    kinship: Adjustment | None
    simulated_kinship_bytes: int  # of one that is not fitted

    @property
    def is_streamed(self) -> bool:
        return False

    @property
    def reads_genotypes(self) -> bool:
        return True

    @property
    def held(self) -> Held:
        held = super().held
        return replace(held, window_copies=held.window_copies + _WINDOW_COPIES)

    def shared_bytes(self) -> int:
        return super().shared_bytes() + 3 * self.simulated_kinship_bytes

    def costs(self, ranges: Sequence[GeneRange]) -> Floats:
        return np.array([self.counts[each.gene] for each in ranges], dtype=np.float64)

    def fitter(self) -> Callable[[Neighbours], Iterator[GeneFit]]:
        return lambda neighbours: (self._draws(neighbours, each) for each in neighbours.genes)

    def _draws(self, neighbours: Neighbours, wanted: GeneRange) -> GeneFit:
        context, tables = self.context(wanted), {}
        simulator = TraitSimulator(neighbours.window(wanted, label=context.label), self.noise, self.kinship)
        nuisances = Nuisances(
            self.cohort.nuisances(wanted.gene, self.study.genes.present(wanted.gene)).groups
        )
        for number, scenario in enumerate(self.scenarios):
            label = f"{context.label} {scenario.r2} {scenario.causal}"
            label += f" {scenario.background}" if scenario.background else ""
            contexts = (replace(context, label=f"{label} {draw}") for draw in range(self.counts[wanted.gene]))
            rows = [self._one_draw(simulator, scenario, nuisances, each) for each in contexts]
            tables[str(number)] = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        return GeneFit({}, tables)

    def _one_draw(
        self, simulator: TraitSimulator, scenario: Scenario, nuisances: Nuisances, context: GeneContext
    ) -> dict[str, float]:
        options, rng = self.options, labelled_rng(self.options.seed, context.label)
        simulated = simulator.draw(scenario, rng)
        trait = prepare_trait(simulated.values, simulator.window.adjustment, options.normalize, nuisances)
        fit = fit_gene(simulator.window, trait, self.estimators, context)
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
    kinship, simulated = cohort.adjustment() if cohort.kinship is not None else None, None
    if kinship is None and any(scenario.background for scenario in scenarios):
        simulated = kinship_to_simulate(cohort, options, allowed_memory())
        kinship = adjust_for(cohort.study.covariates, kinship=simulated)
    estimators = [DEFAULT["test"]] if tests_only else chosen_estimators(options.also)
    prior = prior_of_genes(options.prior, study)
    plan = plan_windows(study, options)
    require_some_variants(study, plan)
    genes = _choose_windows(cohort, options, plan, min(n_windows, n_draws))
    log.info(f"Simulating {n_draws:,} traits for each of {len(scenarios)} scenarios on {len(genes)} windows")
    counts = {gene: len(range(place, n_draws, len(genes))) for place, gene in enumerate(genes)}
    work = _Simulation(
        cohort,
        options,
        estimators,
        plan,
        prior,
        counts=counts,
        scenarios=scenarios,
        noise=noise,
        kinship=kinship,
        simulated_kinship_bytes=nbytes(simulated),
    )
    job = Job.of(
        [work.of_genes(each for each in plan.ranges if each.gene in counts)], threads, allowed_memory()
    )
    with job.fitted(None, {}, quiet) as (fitted,):
        by_scenario = zip(*(fitted[gene].fit.tables.values() for gene in genes), strict=True)
    joined = {
        scenario: {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}
        for scenario, tables in zip(scenarios, by_scenario, strict=True)
    }
    return Calibration([study.genes.ids[gene] for gene in genes], joined)


def _choose_windows(cohort: Cohort, options: ScanOptions, plan: Plan, count: int) -> list[int]:
    """Genes at random, among those whose window allows an estimate."""
    study = cohort.study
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
