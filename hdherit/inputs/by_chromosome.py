"""Paths in which {chrom} stands for each chromosome."""

import glob
import logging
import re

from hdherit.inputs.chromosomes import chromosome_order, is_chromosome, plain_chromosome
from hdherit.inputs.tables.text import examples

logger = logging.getLogger(__name__)

PLACEHOLDER = "{chrom}"
# A dot only as in NC_035161.2, so that chr{chrom} does not take in chr1.pruned.
_LABEL = r"[\w-]+(?:\.\d+)?"


def chromosome_paths(pattern: str, suffix: str = "", quiet: bool = False) -> dict[str, str]:
    """By chromosome, the paths that are files once `suffix` is added. Without {chrom}, the path by ""."""
    if PLACEHOLDER not in pattern:
        return {"": pattern}
    first, *rest = (pattern + suffix).split(PLACEHOLDER)
    expression = f"{re.escape(first)}(?P<label>{_LABEL}){'(?P=label)'.join(map(re.escape, rest))}"
    paths = glob.glob("*".join(map(glob.escape, (first, *rest))))
    found = {match["label"]: path for path in paths if (match := re.fullmatch(expression, path))}
    labels = _chromosomes(list(found))
    if not quiet and (others := sorted(found[label] for label in found.keys() - labels)):
        logger.warning(f"Not read, because {PLACEHOLDER} stands only for chromosomes: {examples(others)}.")
    return {label: pattern.replace(PLACEHOLDER, label) for label in sorted(labels, key=chromosome_order)}


def _chromosomes(labels: list[str]) -> set[str]:
    """A species without plain numbers has its own series, such as Gm01 to Gm20, or A1 to F2 in cats."""
    known = set(filter(is_chromosome, labels))
    series = {label for label in labels if re.search(r"\d", label)}
    has_numbers = any(plain_chromosome(label).isdecimal() for label in labels)
    return known if has_numbers or len(series - known) < 2 else known | series
