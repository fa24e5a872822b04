"""The options for summary statistics, and for regions in place of cis windows."""

import click

from hdherit.cli.parameters import choice, file_option, together
from hdherit.inputs.sumstats.layout import ROLES

sumstats_options = together(
    file_option(
        "--sumstats",
        "Every SNP's statistic, as text or Parquet. The genotypes give the LD, and --annotation the genes.",
    ),
    click.option(
        "--sumstats-columns",
        metavar="ROLE=HEADING,...",
        multiple=True,
        help=f"For an unknown format: {', '.join(ROLES)}.",
    ),
    click.option(
        "--ld",
        type=choice("reference", "in-sample"),
        help="Whether the genotypes and --covariates are a reference panel's or the study's own.  [default: "
        "reference]",
    ),
    click.option("--n", metavar="N", help="The sample size, where the file has none."),
    click.option(
        "--trait",
        type=choice("quantitative", "binary"),
        help="The kind of trait, where the file does not show it.",
    ),
    click.option(
        "--cases", metavar="N", help="How many of the people are cases, where the file does not say."
    ),
    click.option(
        "--prevalence", metavar="K", help="The share of cases in the population, for r² of the liability."
    ),
    click.option(
        "--trait-sd",
        metavar="SD",
        help="The trait's SD after covariates, in the unit of beta. A mixed model's statistics need it.",
    ),
    click.option(
        "--statistic",
        type=choice("wald", "score", "from-p"),
        help="What z, or beta / se, is.  [default: that of the format, or else wald]",
    ),
)
regions_option = file_option(
    "--regions", "Fit each trait in each of these regions, in place of cis windows.", "BED"
)
