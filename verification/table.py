"""The table of all the cells, and its digest for the manual."""

from collections.abc import Callable, Iterable, Sequence
from math import isnan, nan
from pathlib import Path

from verification.measures import LEAST_COVERAGE, Cell, Measure, share
from verification.runner import Outcome
from verification.studies import Study, Summarized

_SHOWN = {
    "estimates": ("truth", "size", "coverage", "bias", "length", "z"),
    "costs": ("truth", "move", "longer", "power lost"),
    "sets": ("sets", "right sets"),
    "totals": ("truth", "coverage", "bias", "length", "intercept"),
    "pooled": ("truth", "size", "bias", "z"),
}
_POOLED = {"run": "summary", "regions": "summary", "compare": "compare", "partition": "partition"}


def lines_of(outcomes: Sequence[Outcome], only_misses: bool = False) -> Iterable[str]:
    """A heading stands wherever the measures change."""
    columns: tuple[str, ...] = ()
    width = max(len(outcome.study.name) for outcome in outcomes)
    for outcome in outcomes:
        for cell in outcome.cells:
            if (missed := outcome.misses(cell)) or not only_misses:
                if columns != (columns := _SHOWN[_section(outcome.study)]):
                    yield f"\n{'study':{width}}  {'effect':15} traits" + "".join(f"{c:>16}" for c in columns)
                values = "".join(f"{_text(cell.measures.get(name)):>16}" for name in columns)
                verdict = f"  MISSES {', '.join(missed)}" if missed else ""
                shown = f"  stops: {cell.stop[:90]}" if cell.stop else values
                yield f"{outcome.study.name:{width}}  {cell.effect:15} {cell.traits:6}{shown}{verdict}"


def pooled_coverage(outcomes: Sequence[Outcome]) -> dict[str, Measure]:
    """The intervals of each command that pools genes, and of all three."""
    held: dict[str, list[float]] = {}
    for outcome in outcomes:
        for cell in outcome.cells:
            if "holds" in cell.measures:
                for name in ("all", _POOLED[outcome.study.command]):
                    held.setdefault(name, []).append(cell.measures["holds"].value)
    return {f"{name} ({len(own)})": share(own, at_least=LEAST_COVERAGE) for name, own in held.items()}


def digest(outcomes: Sequence[Outcome]) -> Iterable[str]:
    """A Markdown row for each kind, over the cells of `run` and `finemap` that have it."""
    statistics = [outcome for outcome in outcomes if isinstance(outcome.study, Summarized)]
    outcomes = [outcome for outcome in outcomes if outcome not in statistics]
    kinds: dict[str, Callable[[Study, Cell], object]] = {
        "Genotypes": lambda study, _: study.cohort,
        "Effects": lambda _, cell: cell.effect,
        "Values": lambda study, _: study.values,
        "Traits in a table": lambda study, _: "2 to 20" if study.table_size else "hundreds or thousands",
        "Nuisances": lambda study, _: study.nuisance,
    }
    yield "| | Cells | Size | Coverage | Lowest | Worst bias | FE | RE | MM | Right sets |"
    yield "|---" * 10 + "|"
    for title, kind_of in kinds.items():
        yield f"| **{title}** |" + " |" * 9
        groups: dict[object, list[Cell]] = {}
        for outcome in outcomes:
            for cell in outcome.cells:
                if _section(outcome.study) in ("estimates", "sets") and not cell.stop:
                    groups.setdefault(kind_of(outcome.study, cell), []).append(cell)
        for kind, cells in groups.items():
            judged = [cell.measures for cell in cells if "coverage" in cell.measures]
            figures = [
                *(_over(cells, name) for name in ("size", "coverage")),
                min((each["coverage"].value for each in judged), default=nan),
                max((each["bias"].value for each in judged), key=abs, default=nan),
                *(_over(cells, name) for name in ("coverage fe", "coverage re", "coverage mm", "right sets")),
            ]
            yield f"| {kind} | {len(judged)} | " + " | ".join(_number(each) for each in figures) + " |"
    yield from _digest_of_costs([outcome for outcome in outcomes if outcome.study.without])
    yield from _digest_of_statistics(statistics)


def _digest_of_statistics(outcomes: Sequence[Outcome]) -> Iterable[str]:
    """A row for each kind of study. The bias is relative, over the cells with an effect."""
    if outcomes:
        yield "\n| Statistics | Size | Coverage | Lowest | Worst bias | Right sets |\n" + "|---" * 6 + "|"
    groups: dict[str, list[Cell]] = {}
    for outcome in outcomes:
        name = outcome.study.name.partition(": ")[2] + ", totals" * (outcome.study.command == "regions")
        groups.setdefault(name, []).extend(outcome.cells)
    for name, cells in groups.items():
        judged = [cell.measures for cell in cells if "coverage" in cell.measures]
        biases = [each["bias"].value / each["truth"].value for each in judged if each["truth"].value]
        lowest = min((each["coverage"].value for each in judged), default=nan)
        figures = [*map(_number, (_over(cells, "size"), _over(cells, "coverage"), lowest))]
        figures += [f"{max(biases, key=abs):.0%}" if biases else "", _number(_over(cells, "right sets"))]
        yield f"| {name} | " + " | ".join(figures) + " |"


def _digest_of_costs(outcomes: Sequence[Outcome]) -> Iterable[str]:
    if outcomes:
        yield "\n| Correction | Cells | Largest move | Longer | Power lost |\n" + "|---" * 5 + "|"
    for correction in dict.fromkeys(outcome.study.without for outcome in outcomes):
        cells = [cell for each in outcomes if each.study.without == correction for cell in each.cells]
        largest = max((cell.measures["move"].value for cell in cells if cell.measures), key=abs, default=nan)
        figures = (largest, _over(cells, "longer"), _over(cells, "power lost"))
        yield f"| {correction} | {len(cells)} | " + " | ".join(map(_number, figures)) + " |"


def write_tsv(outcomes: Sequence[Outcome], path: Path) -> None:
    """Every measure of every cell."""
    rows = [
        (outcome.study.name, cell.effect, cell.traits, name, measure.value, measure.error, measure.misses)
        for outcome in outcomes
        for cell in outcome.cells
        for name, measure in cell.measures.items()
    ]
    heading = ("study", "effect", "traits", "measure", "value", "error", "misses")
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in [heading, *rows]))


def _section(study: Study) -> str:
    if study.command == "run":
        return "costs" if study.without else "estimates"
    if study.command == "regions" and isinstance(study, Summarized):
        return "totals"
    return "sets" if study.command == "finemap" else "pooled"


def _over(cells: Sequence[Cell], name: str) -> float:
    """Over all their traits, or all their sets."""
    known = [cell for cell in cells if name in cell.measures and not isnan(cell.measures[name].value)]
    weights = [cell.measures["sets"].value if "sets" in cell.measures else cell.traits for cell in known]
    total = sum(weight * cell.measures[name].value for weight, cell in zip(weights, known, strict=True))
    return total / sum(weights) if known else nan


def _text(measure: Measure | None) -> str:
    if measure is None or isnan(measure.error):
        return _number(nan if measure is None else measure.value)
    return f"{_number(measure.value)} ± {_number(measure.error)}"


def _number(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    text = f"{round(value, 3) + 0.0:.3f}"
    return "" if isnan(value) else text.replace("0.", ".", abs(round(value, 3)) < 1)
