"""Runs a study of summary statistics through hdherit, and sets what comes out beside the truth."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hdherit
from verification import measures
from verification.cohorts import LOCUS
from verification.commands import Trial, command_line, credible_sets, estimates, rows_of
from verification.measures import Cell
from verification.statistics import STATISTICS, Locus
from verification.studies import Summarized
from verification.traits import Floats, Traits, draw_sites, draw_traits, window_at

_OF_A_DISEASE, _TOTAL = 0.1, 0.1


def run(trial: Trial) -> list[Cell]:
    traits, truth, options = _simulate(trial)
    table = hdherit.scan(**options)
    rows = [int(gene[1:]) for gene in table["gene_id"].to_pylist()]
    assert isinstance(trial.study, Summarized)
    limits = measures.USUAL if trial.study.panel == Summarized.panel else measures.OF_A_SMALL_PANEL
    limits = measures.OF_LIABILITY if "prevalence" in options else limits
    return estimates(trial, table, traits.kinds[rows], truth[rows], limits)


def finemap(trial: Trial) -> list[Cell]:
    (traits, _, options), out = _simulate(trial), trial.folder / "out"
    command_line("finemap", **options, out=out)
    return credible_sets(
        out, traits, {gene: row for row, gene in enumerate(traits.ids)}, measures.LEAST_RIGHT_SETS
    )


def regions(trial: Trial) -> list[Cell]:
    """Complex traits. Inflation adds to the noise alone, and genomic control scales every χ²."""
    study, cohort, rng = trial.study, trial.cohort, trial.rng
    assert isinstance(study, Summarized)
    shares = np.resize([0, _TOTAL], count := sum(trial.counts.values()))[:, None]
    effects = rng.normal(size=(count, len(cohort.calls))) * (rng.random((count, len(cohort.calls))) < 0.01)
    # In every other heritable trait, only common SNPs have effects.
    effects[1::4] *= np.abs(cohort.calls.mean(axis=1) - 1) < 0.88
    windows = [np.flatnonzero(cohort.chrom == chrom) for chrom in dict.fromkeys(cohort.chrom)]
    parts = np.array(
        [effects[:, near] / cohort.calls[near].std(axis=1) @ cohort.calls[near] for near in windows]
    )
    parts -= parts.mean(axis=2, keepdims=True)
    parts *= np.sqrt(shares / parts.var(axis=2, keepdims=True).sum(axis=0))
    (people, options), tables = _people(trial, study), []
    # To one chromosome the others are noise. In so small a population they would be in LD with it.
    for near, genetic in zip(windows, parts, strict=True):
        locus = Locus(rng, cohort.calls[near].astype(np.float32), genetic, people, inflation=study.inflation)
        tables.append(_table(trial, study, locus, range(count), near))
    pq.write_table(pa.concat_tables(tables), options["sumstats"])
    (bed := trial.folder / "regions.bed").write_text(
        "".join(f"{c}\t0\t{LOCUS}\n" for c in dict.fromkeys(cohort.chrom))
    )
    command_line("run", **options, regions=bed, out=(results := trial.folder / "results.parquet"))
    pq.write_table(pq.read_table(results).drop_columns("inflation"), plain := trial.folder / "plain.parquet")
    both = [rows_of(io.BytesIO(command_line("summary", each, "--tsv").encode())) for each in (results, plain)]
    return [
        measures.of_totals(
            f"total {share:g}",
            *([row for row in totals if shares[int(row["trait"][1:])] == share] for totals in both),
            share,
        )
        for share in (0, _TOTAL)
    ]


OF_STATISTICS: dict[str, Callable[[Trial], list[Cell]]] = {
    each.__name__: each for each in (run, finemap, regions)
}


def _simulate(trial: Trial) -> tuple[Traits, Floats, dict[str, Any]]:
    """The traits, their true r², and the options that name their files."""
    study, cohort, rng = trial.study, trial.cohort, trial.rng
    assert isinstance(study, Summarized)
    kinds = [kind for kind in trial.scored or trial.counts for _ in range(trial.counts[kind])]
    traits = draw_traits(rng, cohort, kinds, draw_sites(rng, cohort, len(kinds)))
    traits.genetic *= np.sqrt(
        _OF_A_DISEASE if study.prevalence or STATISTICS[study.statistics].is_complex else 1
    )
    people, options = _people(trial, study)
    share, truth, tables = study.case_share or study.prevalence, np.empty(len(kinds)), []
    for site in np.unique(traits.sites).tolist():
        rows, near = np.flatnonzero(traits.sites == site), window_at(cohort, site)
        locus = Locus(
            rng, cohort.calls[near].astype(np.float32), traits.genetic[rows], people, study.prevalence, share
        )
        truth[rows] = locus.true_r2()
        tables.append(_table(trial, study, locus, rows, near))
    pq.write_table(pa.concat_tables(tables), options["sumstats"])
    places = zip(traits.ids, cohort.chrom[traits.sites], cohort.position[traits.sites], strict=True)
    (genes := trial.folder / "genes.tsv").write_text(
        "gene_id\tchrom\tstart\tend\n"
        + "".join(f"{gene}\t{chrom}\t{at}\t{at}\n" for gene, chrom, at in places)
    )
    options |= {"cases": round(study.people * share), "prevalence": study.prevalence} if share else {}
    return traits, truth, options | {"annotation": genes, "window": cohort.flank}


def _people(trial: Trial, study: Summarized) -> tuple[Floats, dict[str, Any]]:
    """How often each of the population is in the study, and the options for its statistics and its LD."""
    cohort, rng, prefix = trial.cohort, trial.rng, trial.folder / "genotypes"
    drawn = rng.choice(cohort.n_samples, study.people, replace=not study.own_ld)
    typed = rng.random(len(cohort.calls)) >= study.untyped
    calls = cohort.calls[:, drawn if study.own_ld else rng.choice(cohort.n_samples, study.panel)][typed]
    replace(cohort, calls=calls, chrom=cohort.chrom[typed], position=cohort.position[typed]).write(prefix)
    options = {
        "pfile": prefix,
        "sumstats": trial.folder / "statistics.parquet",
        "n": study.people,
        "threads": 1,
    }
    options |= {"sumstats_columns": "gene=molecular_trait_id"} | ({"ld": "in-sample"} if study.own_ld else {})
    return np.bincount(drawn, minlength=cohort.n_samples) * 1.0, options | STATISTICS[
        study.statistics
    ].options


def _table(trial: Trial, study: Summarized, locus: Locus, traits: Any, variants: Any) -> pa.Table:
    """A row for each of these traits and variants."""
    kind, shape = STATISTICS[study.statistics], (len(variants), len(traits))
    with np.errstate(all="ignore"):
        numbers = {name: np.broadcast_to(each, shape).T.ravel() for name, each in kind.test(locus).items()}
    rows = np.tile(variants, len(traits))
    places = (
        trial.cohort.chrom[rows].astype(int),
        trial.cohort.position[rows],
        *(pa.repeat(base, len(rows)) for base in "AG"),
    )
    genes = pa.array([f"t{trait}" for trait in traits]).take(np.arange(len(traits)).repeat(len(variants)))
    names = {"molecular_trait_id": genes} | (
        {"MarkerName": pa.repeat(".", len(rows))} if "Effect" in numbers else {}
    )
    return pa.table(names | dict(zip(kind.places, places, strict=True)) | numbers)
