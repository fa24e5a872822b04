"""hdherit run"""

from typing import Any

import click

from hdherit.api.scans import scan
from hdherit.cli import options as shared
from hdherit.cli.help import DEMO, PATH, command_with_example


@command_with_example("run", f"hdherit run {DEMO} --out h2.tsv")
@shared.input_options
@shared.option("phenotype_groups", metavar="auto|none|FILE")
@shared.sumstats_options
@shared.gene_options
@shared.path_option("regions", "BED")
@shared.analysis_options
@shared.prior_option
@shared.option("also", metavar="NAMES", multiple=True)
@shared.option("negative_control", is_flag=True)
@shared.threads_option
@shared.memory_option
@shared.option("chunk", metavar="J/K")
@shared.option("dry_run", is_flag=True)
@shared.quiet_option
@shared.path_option("associations")
@click.option("--out", type=PATH, metavar="FILE", help="Results: .tsv, .tsv.gz, .parquet, or - for stdout.")
def command(**arguments: Any) -> None:
    """Estimate the cis-heritability of every gene.

    If a run is killed, the same command goes on from where it stopped.
    """
    shared.call(scan, **arguments)
