"""hdherit effects"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from hdherit.analyses.effects.runner import Binary, Linear, Outputs, effects_to_files
from hdherit.api.keywords import options_of, sources_of
from hdherit.cli import options as shared
from hdherit.cli.help import DEMO, PATH, command_with_example
from hdherit.cli.imports import keep_pandas_out


@command_with_example("effects", f"hdherit effects {DEMO} --gene ENSG00000172250 --out snps.tsv")
@shared.input_options
@click.option("--gene", required=True, metavar="ID", help="The gene, as named in the expression file.")
@shared.analysis_options
@shared.prior_option
@click.option(
    "--sigma2", type=float, help="Residual variance of the analysed values.  [default: the gene's fit]"
)
@click.option(
    "--delta", type=float, help="Ridge; a larger one gives shorter intervals and more bias.  [default: 1]"
)
@click.option("--binary", is_flag=True, help="Logistic tests of a phenotype that is on or off.")
@click.option(
    "--on-above",
    type=float,
    metavar="VALUE",
    help="With --binary, values above this are on.  "
    "[default: the lower of two values, or 0 if that is the lowest]",
)
@shared.threads_option
@shared.quiet_option
@click.option("--model-set", type=PATH, metavar="FILE", help="Write the confidence set of SNP models.")
@click.option("--plot", type=PATH, metavar="FILE", help="Draw the locus: .png, .pdf or .svg.")
@click.option(
    "--out",
    required=True,
    type=PATH,
    metavar="FILE",
    help="SNPs: .tsv, .tsv.gz, .parquet, or - for stdout.",
)
def command(
    gene: str,
    sigma2: float | None,
    delta: float | None,
    binary: bool,
    on_above: float | None,
    threads: int,
    quiet: bool,
    model_set: Path | None,
    plot: Path | None,
    out: Path,
    **arguments: Any,
) -> None:
    """Fine-map one gene, and estimate the effect of each of its SNPs.

    Every SNP gets its probability and credible set. Estimates are per copy of the effect allele, and
    have no interval where LD with another SNP's effect would break it. Keep the table private: with the
    genotypes, it gives back each person's values.
    """
    if arguments["expression"] is None:
        raise click.UsageError("Missing option '--expression'.")
    linear_only = {
        "--sigma2": sigma2 is not None,
        "--prior": arguments["prior"] is not None,
        "--delta": delta is not None,
        "--model-set": model_set is not None,
        f"--normalize {arguments['normalize']}": arguments["normalize"] not in (None, "none"),
    }
    if binary and any(linear_only.values()):
        given = " or ".join(flag for flag, present in linear_only.items() if present)
        raise click.UsageError(f"--binary fits a logistic model, and cannot be used with {given}.")
    if on_above is not None and not binary:
        raise click.UsageError("--on-above needs --binary.")
    sources, options = sources_of(arguments), options_of(arguments)
    if binary:
        options = replace(options, normalize="none")
    method = Binary(on_above) if binary else Linear(1.0 if delta is None else delta, sigma2)
    keep_pandas_out()
    effects_to_files(sources, options, gene, method, Outputs(out, model_set, plot), threads, quiet)
