"""The hidden factors of a run, written beside its results in a form that --covariates reads."""

import csv
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

from hdherit.inputs.study import Study
from hdherit.results.atomic import as_published, replacing
from hdherit.results.privacy import private_folder

log = logging.getLogger(__name__)

FACTORS_FILE = "factors.tsv"


def factors_path(out: Path) -> Path:
    return private_folder(out) / FACTORS_FILE if out.is_dir() else out.with_name(f"{out.name}.{FACTORS_FILE}")


def write_factors(study: Study, path: Path) -> None:
    if not study.factors.names:
        if path.exists():
            log.warning(f"{path} is from an earlier run. These results have no hidden factors of their own.")
        return
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(["IID", *study.factors.names])
        writer.writerows(
            [name, *row] for name, row in zip(study.samples, study.factors.values.tolist(), strict=True)
        )
    log.info(f"Wrote the hidden factors to {as_published(path)}. Keep it private: it lists each sample.")


def copy_factors(parts: Sequence[Path], path: Path) -> None:
    """For the merged results. Every part has the same; up to format 3, a folder had them inside it."""
    places = [*map(factors_path, parts), *(part / FACTORS_FILE for part in parts)]
    if found := next(filter(Path.is_file, places), None):
        with replacing(path) as temporary:
            shutil.copyfile(found, temporary)
