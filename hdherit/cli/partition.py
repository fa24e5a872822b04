"""hdherit partition"""

from typing import Any

import click

from hdherit.api.pooled import partition
from hdherit.cli import options as shared
from hdherit.cli import run
from hdherit.cli.help import DEMO, PATH, command_with_example

_NOT_HERE = ("out", "negative_control", "also", "prior", "associations", "phenotype_groups", "regions")
_OF_RUN = [option for option in run.command.params if option.name not in _NOT_HERE]


@command_with_example("partition", f"hdherit partition {DEMO} --out partition", params=_OF_RUN)
@click.option(
    "--snp-sets",
    type=PATH,
    metavar="BED",
    multiple=True,
    help="Sets of SNPs: one for each name in column 4, or else the whole file. May be repeated.",
)
@click.option(
    "--pool",
    type=PATH,
    metavar="PART",
    multiple=True,
    help="In place of any input, pool what --chunk wrote: a part, or a folder of them. May be repeated.",
)
@click.option(
    "--out", type=PATH, metavar="DIR", help="Folder for the tables, the prior, the page and the figure."
)
def command(**arguments: Any) -> None:
    """Learn where the heritability sits, and a prior for --prior.

    It gives shares of cis r² and enrichments by distance from the gene, by allele frequency and for each set
    of SNPs. If it is killed, the same command goes on from where it stopped.
    """
    shared.call(partition, **arguments)
