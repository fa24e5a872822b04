"""A whole run: inputs, scan, checkpoints and the result file."""

import csv
import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hdherit.inputs.sources import input_files
from hdherit.inputs.study import Sources, Study
from hdherit.pipeline.provenance import describe_run
from hdherit.pipeline.scan import Scan
from hdherit.pipeline.tabulate import holding_associations, tabulate, write_streamed
from hdherit.results.atomic import STDOUT, as_published, replacing
from hdherit.results.files import GENES_FILE, Results, write_results
from hdherit.results.final_log import log_final_summary
from hdherit.results.folder import OutputFolder
from hdherit.results.groups import check_groups_path, groups_path, write_groups
from hdherit.results.protection import check_writable, is_among
from hdherit.results.provenance import private_folder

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


def scan_in_memory(scan: Scan, sources: Sources, quiet: bool) -> Results:
    """Associations are too large for memory, so with them there is a checkpoint."""
    with _fitted(scan, sources, scan.associations, quiet) as results:
        return results


def scan_to_file(scan: Scan, sources: Sources, out: Path | OutputFolder, quiet: bool) -> Results:
    """Write the results to `out`, going on from its checkpoint if the same run left one."""
    started = time.monotonic()
    if isinstance(out, OutputFolder):
        private = out.private([FACTORS_FILE] if scan.study.factors.names else [])
        out.reserve([groups_path(out.new).name] if scan.genes.groups else [])
        with _fitted(scan, sources, out, quiet) as results:
            write_factors(scan.study, private.new / FACTORS_FILE)
            write_groups(results, out.new)
            write_results(results, out.new)
            out.publish()
        out = out.path
    elif out == STDOUT:
        results = scan_in_memory(scan, sources, quiet)
        write_groups(results, out)
        write_results(results, out)
    else:
        inputs = input_files(sources, scan.work.options)
        check_side_files(out, inputs, bool(scan.study.factors.names), bool(scan.genes.groups))
        with _fitted(scan, sources, out, quiet) as results:
            write_factors(scan.study, factors_path(out))
            write_groups(results, out)
            write_results(results, out)
    log.info(f"Wrote {'standard output' if out == STDOUT else out} in {time.monotonic() - started:.1f} s")
    log_final_summary(results)
    return results


@contextmanager
def _fitted(scan: Scan, sources: Sources, out: Path | OutputFolder | None, quiet: bool) -> Iterator[Results]:
    """Any streamed table is written by then. `out` is where the block will write the table of genes."""
    provenance = describe_scan(scan, sources)
    checkpoint_of: Path | None
    if isinstance(out, OutputFolder):  # the checkpoint holds every SNP too
        checkpoint_of, genes, folder = out.private().path / GENES_FILE, out.new / GENES_FILE, out
    else:
        checkpoint_of, genes, folder = out, out or STDOUT, None
    with holding_associations(scan), scan.job.fitted(checkpoint_of, provenance, quiet) as (fitted,):
        yield tabulate(scan, *write_streamed(scan, fitted, provenance, genes, folder))


def check_side_files(out: Path, inputs: Sequence[Path], has_factors: bool, has_groups: bool) -> None:
    """Those beside a table of genes. An earlier table of groups is deleted even by a run without groups."""
    if has_factors:
        check_writable(factors_path(out), inputs)
    if has_groups or is_among(groups_path(out), inputs):
        check_groups_path(out, inputs)


def describe_scan(scan: Scan, sources: Sources) -> dict[str, Any]:
    provenance = describe_run(scan.command, sources, scan.work.cohort, scan.work.options)
    provenance["options"] |= scan.work.settings
    return provenance
