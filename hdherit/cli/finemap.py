"""hdherit finemap"""

from typing import Any

import click

from hdherit.api.scans import finemap_scan
from hdherit.cli import options as shared
from hdherit.cli import run
from hdherit.cli.help import DEMO, PATH, command_with_example
from hdherit.estimators.finemap.estimator import CV_MAX_P

# Weights on the SNPs of a negative control would be of no use.
_OF_RUN = [option for option in run.command.params if option.name not in ("out", "negative_control")]


@command_with_example("finemap", f"hdherit finemap {DEMO} --out finemap", params=_OF_RUN)
@click.option(
    "--cv-max-p",
    default=CV_MAX_P,
    show_default=True,
    metavar="P",
    help="Cross-validate the genes whose p_value is at most this.",
)
@click.option("--out", type=PATH, metavar="DIR", help="Folder for the tables of genes and SNPs.")
def command(**arguments: Any) -> None:
    """Find credible sets and TWAS weights for every gene.

    It takes the options of `hdherit run` and writes its columns too. If it is killed, the same command
    goes on from where it stopped. What would give back people's values goes to DIR.private, beside the
    folder, which is not for sharing.
    """
    shared.call(finemap_scan, **arguments)
