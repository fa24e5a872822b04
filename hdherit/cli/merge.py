"""hdherit merge"""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import click

from hdherit.cli import options as shared
from hdherit.cli.help import PATH, command_with_example
from hdherit.cli.imports import keep_pandas_out
from hdherit.errors import InputError
from hdherit.estimators.associations import ASSOCIATIONS
from hdherit.pipeline.runner import FACTORS_FILE, check_side_files, copy_factors, factors_path
from hdherit.results.atomic import STDOUT
from hdherit.results.files import Results, folder_files, genes_file, write_results
from hdherit.results.final_log import log_final_summary
from hdherit.results.folder import OutputFolder, locked, output_folder
from hdherit.results.groups import has_groups, write_groups
from hdherit.results.merge import merge_parts, streamed_parts
from hdherit.results.protection import check_output
from hdherit.results.provenance import STREAMED
from hdherit.results.streamed import associations_file, entry_for, join_files, streamed_path


@command_with_example("merge", "hdherit merge part1.parquet part2.parquet --out h2.tsv")
@click.argument("parts", nargs=-1, required=True, type=PATH)
@shared.quiet_option
@click.option(
    "--out",
    type=PATH,
    metavar="FILE",
    required=True,
    help="Results, in any format of `run`; a folder if the parts are.",
)
@click.option(
    "--associations",
    type=PATH,
    metavar="FILE",
    help="Where any associations of the parts go. The file is private.  [default: beside the results]",
)
def command(parts: tuple[Path, ...], out: Path, associations: Path | None, quiet: bool) -> None:
    """Join the parts from `run --chunk`, and compute the q-values.

    PARTS are files or folders, in any order. Missing, repeated or mismatched parts are refused.
    """
    keep_pandas_out()
    results = merge_parts(parts)
    streamed = {name: streamed_parts(parts, name) for name in results.provenance.get(STREAMED, ())}
    if associations and ASSOCIATIONS.name not in streamed:
        raise InputError("The parts have no associations. Run the chunks with --associations.")
    inputs = [*map(genes_file, parts), *(file for files in streamed.values() for file in files)]
    has_factors = bool(results.provenance.get("preparation", {}).get("expression_pcs"))
    if results.tables:
        names = folder_files(results.tables)
        own = [f"{name}.parquet" for name in streamed if name != ASSOCIATIONS.name or not associations]
        with output_folder(out, results.provenance["command"], names, inputs) as folder:
            private = folder.private(own + [FACTORS_FILE] * has_factors)
            associations = associations_file(associations, inputs, folder=folder)
            if has_factors:
                copy_factors(parts, private.new / FACTORS_FILE)
            _write(results, streamed, associations, folder.new, folder)
            folder.publish()
    else:
        check_output(out, inputs)
        if streamed and not associations:
            if out == STDOUT:
                raise InputError("The parts have associations. Name a file for them with --associations.")
            associations = out.with_name(f"{out.name}.{ASSOCIATIONS.name}.parquet")
        associations = associations_file(associations, inputs, [out])
        if out != STDOUT:
            check_side_files(out, inputs, has_factors, has_groups(results.table))
            if has_factors:
                copy_factors(parts, factors_path(out))
        _write(results, streamed, associations, out)
    log_final_summary(results)


def _write(
    results: Results,
    streamed: Mapping[str, Sequence[Path]],
    associations: Path | None,
    out: Path,
    folder: OutputFolder | None = None,
) -> None:
    genes, entries = genes_file(out), {}
    with locked(associations) if associations else nullcontext():
        for name, files in streamed.items():
            path = streamed_path(name, associations, genes, folder)
            join_files(files, path, name, results.provenance)
            entries[name] = entry_for(path, genes)
    provenance = {**results.provenance, STREAMED: entries} if entries else results.provenance
    write_groups(results, out)
    write_results(replace(results, provenance=provenance), out)
