"""Runs one study through one of hdherit's commands, and sets what comes out beside the truth."""

import io
import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.random import Generator
from numpy.typing import NDArray

import hdherit
from verification import measures
from verification.cohorts import Cohort
from verification.effects import OPEN_EVERY, TILE
from verification.measures import USUAL, Cell, Limits
from verification.nuisances import NUISANCES
from verification.studies import CORRECTIONS, Study
from verification.traits import UNSCORED, Floats, Traits, draw_sites, draw_traits
from verification.values import VALUES, write_covariates, write_values

Scanned = tuple[pa.Table, NDArray[np.object_], Floats]  # results, with each row's kind of effect and true r²


@dataclass(frozen=True)
class Trial:
    """A study that is about to be simulated in a folder of its own."""

    study: Study
    cohort: Cohort
    genotypes: Path
    folder: Path
    rng: Generator
    counts: Mapping[str, int]  # traits for each effect
    scored: tuple[str, ...] | None = None  # the effects that are fitted, if not all

    def draw(self, like: Traits | None = None) -> tuple[Traits, Floats]:
        """Traits and their values. Every other one has the genetic value that it has in `like`."""
        kinds = [kind for kind, count in self.counts.items() for _ in range(count)]
        kinds += [UNSCORED] * (len(kinds) // 2 if "hotspot" in self.study.nuisance else 0)
        if like is None:
            sites = draw_sites(self.rng, self.cohort, len(kinds))
        traits = draw_traits(self.rng, self.cohort, kinds, sites if like is None else like.sites)
        if like is not None:
            shared = (np.arange(len(kinds)) % 2 == 0) | (traits.sites != like.sites)
            shared &= like.kinds == traits.kinds
            traits.genetic[shared], traits.sites[shared] = like.genetic[shared], like.sites[shared]
        same_in_both_tissues = np.random.default_rng(self.rng.bit_generator.seed_seq)
        NUISANCES[self.study.nuisance](self.rng if self.study.draws > 1 else same_in_both_tissues, traits)
        return traits, VALUES[self.study.values](self.rng, traits)

    def options(self, traits: Traits) -> dict[str, Any]:
        covariates = write_covariates(traits, self.folder / "covariates.tsv")
        options = {
            "pfile": self.genotypes,
            "covariates": covariates,
            "window": self.cohort.flank,
            "threads": 1,
        }
        if self.cohort.donors is not None:
            options["id_map"] = self.genotypes.with_suffix(".map")
        return options | ({"expression_pcs": "auto"} if self.study.nuisance == "hidden factors" else {})

    def write(
        self, traits: Traits, values: Floats, name: str, rows: NDArray[np.int64] | None = None
    ) -> tuple[dict[str, Path], dict[str, int]]:
        """The files of a table, and each scored trait's row by its ID."""
        rows = np.arange(len(values)) if rows is None else rows
        path, ids = write_values(values, traits, rows, self.folder / name)
        scored = {
            label: row
            for label, row in zip(ids, rows.tolist(), strict=True)
            if traits.kinds[row] in (self.scored or set(traits.kinds) - {UNSCORED})
        }
        (genes := self.folder / f"{name}.genes").write_text("\n".join(scored))
        return {"expression": path, "genes": genes}, scored


def run(trial: Trial) -> list[Cell]:
    """`run`, and `summary` for each kind of effect."""
    draws = [trial.draw() for _ in range(trial.study.draws)]
    table, kinds, truth = _joined([_scan(trial, *draw) for draw in draws])
    if trial.study.without:
        other = _joined([_scan(trial, *draw, **CORRECTIONS[trial.study.without]) for draw in draws])[0]
        return [
            measures.cost(
                kind, table.filter(kinds == kind), other.filter(kinds == kind), truth[kinds == kind]
            )
            for kind in dict.fromkeys(kinds)
        ]
    return estimates(trial, table, kinds, truth)


def estimates(
    trial: Trial, table: pa.Table, kinds: NDArray[np.object_], truth: Floats, limits: Limits = USUAL
) -> list[Cell]:
    pq.write_table(table, results := trial.folder / "results.parquet")
    members = zip(table["gene_id"].to_pylist(), kinds, strict=True)
    (sets := trial.folder / "sets.tsv").write_text("".join(f"{gene}\t{kind}\n" for gene, kind in members))
    summary = command_line("summary", results, "--tsv", groups=sets)
    means = {row["set"]: row for row in rows_of(io.BytesIO(summary.encode()))}
    return [
        measures.of_estimates(kind, table.filter(kinds == kind), truth[kinds == kind], means[kind], limits)
        for kind in dict.fromkeys(kinds)
    ]


def _joined(scans: list[Scanned]) -> Scanned:
    tables, kinds, truths = zip(*scans, strict=True)
    table = pa.concat_tables(tables)
    ids = pa.array([f"t{row}" for row in range(len(table))]) if len(scans) > 1 else table["gene_id"]
    return table.set_column(0, "gene_id", ids), np.concatenate(kinds), np.concatenate(truths)


def _scan(trial: Trial, traits: Traits, values: Floats, **options: Any) -> Scanned:
    size, tables, row_of = trial.study.table_size or len(values), [], {}
    order = np.random.default_rng(0).permutation(len(values))
    for rows in np.array_split(order, len(values) // size):
        files, scored = trial.write(traits, values, "expression", np.sort(rows))
        try:
            tables += [hdherit.scan(**trial.options(traits) | files | options)] if scored else []
        except hdherit.InputError as error:
            if len(rows) == len(values) or not trial.study.allows(str(error)):
                raise
            stop = error
        row_of |= scored
    if not tables:
        raise stop
    table = pa.concat_tables(tables)
    rows = [row_of[gene] for gene in table["gene_id"].to_pylist()]
    return table, traits.kinds[rows], traits.true_r2(_is_weighted(table.schema.metadata[b"hdherit"]))[rows]


def finemap(trial: Trial) -> list[Cell]:
    traits, values = trial.draw()
    (files, row_of), out = trial.write(traits, values, "expression"), trial.folder / "out"
    command_line("finemap", **trial.options(traits), **files, cv_max_p=0, out=out)
    return credible_sets(out, traits, row_of)


def credible_sets(
    out: Path, traits: Traits, row_of: Mapping[str, int], at_least: float = -np.inf
) -> list[Cell]:
    members: dict[tuple[int, int], set[int]] = {}
    for snp in pq.read_table(out / "snps.parquet").to_pylist():
        if snp["credible_set"] is not None:
            members.setdefault((row_of[snp["gene_id"]], snp["credible_set"]), set()).add(snp["position"])
    return [
        measures.of_sets(
            kind,
            int(np.sum(traits.kinds == kind)),
            [
                not own.isdisjoint(traits.causal[row])
                for (row, _), own in members.items()
                if traits.kinds[row] == kind
            ],
            at_least,
        )
        for kind in dict.fromkeys(traits.kinds[list(row_of.values())])
    ]


def compare(trial: Trial) -> list[Cell]:
    """Two tissues of the same donors, which share the effects of half of their genes."""
    first = trial.draw()
    tissues, lines, out = {"A": first, "B": trial.draw(like=first[0])}, [], trial.folder / "out"
    for name, (traits, values) in tissues.items():
        files, row_of = trial.write(traits, values, name)
        lines.append(f"{name},{files['expression'].name},{files['genes'].name}\n")
    (sheet := trial.folder / "sheet.csv").write_text("".join(["tissue,expression,genes\n", *lines]))
    command_line("compare", **trial.options(traits), tissues=sheet, out=out)
    rows, weighted = list(row_of.values()), "counts" in trial.study.values
    a, b = (each.true_r2(weighted)[rows] for each, _ in tissues.values())
    one, other = (each.adjusted(each.genetic)[rows] for each, _ in tissues.values())
    cosines = (one * other).sum(axis=1) / np.maximum(
        np.sqrt((one**2).sum(axis=1) * (other**2).sum(axis=1)), 1e-30
    )
    (pair,), means = rows_of(out / "pairs.tsv"), rows_of(out / "means.tsv")
    return [
        measures.of_pooled("rg", pair, "rg", float(cosines @ np.sqrt(a * b) / np.sqrt(a.sum() * b.sum()))),
        measures.of_pooled("difference", pair, "r2_difference", float(np.mean(a - b))),
        measures.of_pooled("mean", means[0], "r2_mean", float(a.mean())),
    ]


def partition(trial: Trial) -> list[Cell]:
    traits, values = trial.draw()
    (files, row_of), out, cohort = (
        trial.write(traits, values, "expression"),
        trial.folder / "out",
        trial.cohort,
    )
    tiles = {
        (chrom, (at - 1) // TILE) for chrom, at in zip(cohort.chrom, cohort.position.tolist(), strict=True)
    }
    lines = [f"{c}\t{t * TILE}\t{(t + 1) * TILE}\topen\n" for c, t in sorted(tiles) if t % OPEN_EVERY == 0]
    (sets := trial.folder / "open.bed").write_text("".join(lines))
    command_line("partition", **trial.options(traits), **files, snp_sets=sets, out=out)
    rows = list(row_of.values())
    truth = traits.true_r2(_is_weighted((out / "shares.tsv.json").read_bytes()))[rows]
    (share,) = (row for row in rows_of(out / "shares.tsv") if row["name"] == "open")
    return [
        measures.of_pooled("mean", rows_of(out / "mean.tsv")[0], "r2_mean", float(truth.mean())),
        measures.of_pooled("share", share, "r2_share", float(truth @ traits.open_shares[rows] / truth.sum())),
    ]


def regions(trial: Trial) -> list[Cell]:
    """Complex traits that share their environment. Half of them share a polygenic part too, as lipids do."""
    cohort, rng, n_traits, r2 = trial.cohort, trial.rng, trial.study.traits, 0.25
    genetic = rng.normal(size=len(cohort.calls)).astype(np.float32) / cohort.calls.std(axis=1) @ cohort.calls
    heritable = np.arange(n_traits) % 2
    values = np.outer(heritable, np.sqrt(r2 / (1 - r2)) * (genetic - genetic.mean()) / genetic.std())
    values += np.sqrt(0.3) * rng.normal(size=cohort.n_samples) + np.sqrt(0.7) * rng.normal(size=values.shape)
    columns = {"IID": cohort.names} | {f"t{trait}": own for trait, own in enumerate(values)}
    pq.write_table(pa.table(columns), expression := trial.folder / "traits.parquet")
    pieces = sorted(set(zip(cohort.chrom, (cohort.position // 10**6 * 10**6).tolist(), strict=True)))
    (bed := trial.folder / "regions.bed").write_text(
        "".join(f"{c}\t{at}\t{at + 10**6}\n" for c, at in pieces)
    )
    results = trial.folder / "results.parquet"
    command_line("run", pfile=trial.genotypes, expression=expression, regions=bed, threads=1, out=results)
    table, totals = (
        pq.read_table(results),
        rows_of(io.BytesIO(command_line("summary", results, "--tsv").encode())),
    )
    is_null = [not heritable[int(trait[1:])] for trait in table["gene_name"].to_pylist()]
    (total,) = (row for row in totals if row["trait"] == "t1")
    ends = total["r2_total"] + np.array([-1.96, 1.96]) * total["r2_total_se"]
    total |= {"r2_total_low": ends[0], "r2_total_high": ends[1]}
    return [measures.of_null_tests(table.filter(is_null)), measures.of_pooled("total", total, "r2_total", r2)]


COMMANDS: dict[str, Callable[[Trial], list[Cell]]] = {
    each.__name__: each for each in (run, finemap, compare, partition, regions)
}


def command_line(*words: object, **options: object) -> str:
    flags = [each for name, value in options.items() if value is not None for each in (_flag(name), value)]
    command = [sys.executable, "-P", "-m", "hdherit", *map(str, (*words, *flags))]
    done = subprocess.run(command, capture_output=True, text=True)
    if "Traceback" in done.stderr:
        raise RuntimeError(done.stderr)
    if done.returncode:
        raise hdherit.InputError(done.stderr.rpartition("Error: ")[2].strip())
    return done.stdout


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def rows_of(source: Path | io.BytesIO) -> list[dict[str, Any]]:
    return list(
        pyarrow.csv.read_csv(source, parse_options=pyarrow.csv.ParseOptions(delimiter="\t")).to_pylist()
    )


def _is_weighted(provenance: bytes) -> bool:
    return bool(json.loads(provenance)["preparation"]["sample_weights"])
