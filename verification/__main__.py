"""python -m verification"""

import os

# Studies run side by side, so BLAS threads would only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import re
import sys
from pathlib import Path

import click
from tqdm import tqdm

from verification import table
from verification.runner import Runner
from verification.studies import FULL, QUICK


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--quick", is_flag=True, help="Only the studies that CI runs.")
@click.option("--list", "only_list", is_flag=True, help="Name the studies, and run none.")
@click.option("--misses", is_flag=True, help="Print only the cells that miss a limit.")
@click.option("--digest", is_flag=True, help="Print the manual's tables in place of the cells.")
@click.option(
    "--rerun/--no-rerun", default=True, help="Repeat a cell that misses, with four times the traits."
)
@click.option("--seed", default=0, show_default=True, help="Of the genotypes and the traits.")
@click.option("--jobs", default=os.cpu_count(), show_default=True, help="Studies at a time.")
@click.option("--out", default=".verification", type=Path, show_default=True, help="Where the work is kept.")
def main(
    patterns: tuple[str, ...],
    quick: bool,
    only_list: bool,
    misses: bool,
    digest: bool,
    rerun: bool,
    seed: int,
    jobs: int,
    out: Path,
) -> None:
    """Simulate studies, run hdherit on them, and judge the results. It exits with 1 if a cell misses.

    Only the studies whose names match all the PATTERNS are run, as in: python -m verification run: admixed
    """
    studies = [
        study
        for study in (QUICK if quick else FULL)
        if all(re.search(pattern, study.name, re.IGNORECASE) for pattern in patterns)
    ]
    if not studies:
        raise click.UsageError("No study has such a name. --list names them all.")
    if only_list:
        click.echo("\n".join(study.name for study in studies))
        return
    finished = []
    for outcome in tqdm(Runner(out, seed, rerun).outcomes(studies, jobs), total=len(studies), disable=None):
        finished.append(outcome)
        if missed := [cell.effect for cell in outcome.cells if outcome.misses(cell)]:
            tqdm.write(f"{outcome.study.name} misses in: {', '.join(missed)}", sys.stderr)
    outcomes = sorted(finished, key=lambda outcome: studies.index(outcome.study))
    table.write_tsv(outcomes, out / "table.tsv")
    click.echo("\n".join(table.digest(outcomes) if digest else table.lines_of(outcomes, misses)) + "\n")
    pooled = table.pooled_coverage(outcomes)
    for name, measure in pooled.items():
        verdict = "  MISSES" if measure.misses else ""
        click.echo(f"Pooled intervals that hold the truth, {name}: {measure.value:.3f}{verdict}")
    cells = [bool(outcome.misses(cell)) for outcome in outcomes for cell in outcome.cells]
    minutes = sum(outcome.seconds for outcome in outcomes) / 60
    click.echo(
        f"{sum(cells)} of {len(cells)} cells miss. {len(studies)} studies took {minutes:.1f} core minutes."
    )
    sys.exit(any(cells) or any(measure.misses for measure in pooled.values()))


if __name__ == "__main__":
    main()
