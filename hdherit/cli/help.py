"""The kinds of option, and the layout of --help: options by topic, and an example at the end."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]

PATH = click.Path(path_type=Path, readable=False)
# The files that `hdherit example demo` writes.
DEMO = "--bfile demo/genotypes --expression demo/expression.bed.gz \\\n  --covariates demo/covariates.tsv"

# With the first sentence of each one's own help, so that listing them imports none.
COMMAND_SECTIONS = {
    "Prepare": {
        "example": "Write a small real data set to DIR, and print a command to try.",
        "pseudobulk": "Sum single cells' counts by donor and cell type.",
        "kinship": "Compute the genome-wide kinship once, for many jobs.",
    },
    "Estimate heritability": {
        "run": "Estimate the cis-heritability of every gene.",
        "merge": "Join the parts from `run --chunk`, and compute the q-values.",
        "summary": "Print the mean r² over genes, counts and the top genes.",
        "report": "Write one HTML page with figures and a gene table.",
    },
    "Find the SNPs": {
        "finemap": "Find credible sets and TWAS weights for every gene.",
        "effects": "Fine-map one gene, and estimate the effect of each of its SNPs.",
        "export": "Write the results of `hdherit finemap` for a TWAS or for colocalization.",
    },
    "Learn across genes and tissues": {
        "partition": "Learn where the heritability sits, and a prior for --prior.",
        "compare": "Measure how much cis regulation tissues share.",
    },
    "Check the methods": {
        "calibrate": "Measure each method on traits simulated from your genotypes.",
        "reproduce": "Repeat a published simulation, and set our numbers beside its own.",
    },
}
# An option that is not named here belongs to its command, and is listed first.
OPTION_SECTIONS = {
    "Genotypes": "--bfile --pfile --vcf --bgen --sample",
    "Expression and covariates": "--expression --annotation --covariates --id-map --counts --missing "
    "--categorical --numeric --phenotype-groups",
    "Summary statistics, in place of expression": "--sumstats --sumstats-columns --ld --n --trait --cases "
    "--prevalence --trait-sd --statistic",
    "Which samples, variants and genes": "--keep --remove --extract --exclude --genes --chr",
    "Windows": "--window --anchor --regions --maf --geno --scale --prune",
    "Corrections": "--normalize --overall-level --expression-pcs --sample-weights --mismatched --kinship "
    "--genotype-pcs --equalize-sexes --equalize-ancestries",
    "Estimates": "--prior --also --level --preset --seed",
    "The job": "--threads --memory --chunk --dry-run",
    "Output": "--out --associations --quiet --help",
}


def together(*decorators: Decorator[Any]) -> Decorator[Any]:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def file_option(flag: str, text: str, metavar: str = "FILE", multiple: bool = False) -> Decorator[Any]:
    return click.option(flag, type=PATH, metavar=metavar, multiple=multiple, help=text)


groups_option = file_option("--groups", "Gene sets, by ID or name: two columns (gene, set), or a .gmt file.")


def refuse_repeats(command: click.Command, arguments: list[str], parent: click.Context) -> None:
    """click would keep the last of several values and drop the others without a word."""
    context = command.context_class(command, parent, command.name, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(list(arguments))
    for option, times in Counter(given).items():
        repeatable = not isinstance(option, click.Option) or option.multiple or option.is_flag or option.count
        if times > 1 and not repeatable:
            what, remedy = (
                ("file", "Join them into one")
                if option.type is PATH and option.name != "out"
                else ("value", "Give it once")
            )
            raise click.UsageError(
                f"{option.opts[0]} takes one {what}, and was given {times}. {remedy}.", context
            )
    if isinstance(command, click.Group) and rest and (below := command.get_command(context, rest[0])):
        refuse_repeats(below, rest[1:], context)


def choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        section_of = {flag: title for title, flags in OPTION_SECTIONS.items() for flag in flags.split()}
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *OPTION_SECTIONS)}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                sections[section_of.get(max(option.opts, key=len), "Options")].append(record)
        for title, records in sections.items():
            write_section(formatter, title, records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            # Not wrapped, so that it can be pasted.
            formatter.write("".join(f"  {line}\n" for line in (self.epilog or "").splitlines()))


def command_with_example(
    name: str, example: str, **details: Any
) -> Callable[[Callable[..., Any]], click.Command]:
    """`click.command`, with options in sections. The example is a shell command."""
    return click.command(name, cls=_Command, epilog=example, **details)


def write_section(formatter: click.HelpFormatter, title: str, records: list[tuple[str, str]]) -> None:
    if records:
        with formatter.section(title):
            formatter.write_dl(records)
