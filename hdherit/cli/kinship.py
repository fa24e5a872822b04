"""hdherit kinship"""

import logging
from pathlib import Path
from typing import Any

import click

from hdherit.api.keywords import sources_of
from hdherit.cli import options as shared
from hdherit.cli.help import PATH, command_with_example
from hdherit.errors import InputError
from hdherit.inputs.genotypes.aligned import load_genotypes_alone
from hdherit.inputs.sources import input_files
from hdherit.pipeline.resources import allowed_memory, parse_memory
from hdherit.relatedness import evidence
from hdherit.results.atomic import replacing
from hdherit.results.protection import check_writable

log = logging.getLogger(__name__)


@command_with_example("kinship", "hdherit kinship --bfile 'calls.chr{chrom}' --out calls.kinship")
@shared.genotype_options
@shared.selection_options
@shared.memory_option
@click.option(
    "--if-possible", is_flag=True, help="With too little genome or memory, write an empty file and succeed."
)
@shared.quiet_option
@click.option("--out", type=PATH, metavar="FILE", required=True, help="The kinship, for --kinship.")
def command(out: Path, memory: str | None, if_possible: bool, quiet: bool, **arguments: Any) -> None:
    """Compute the genome-wide kinship once, for many jobs.

    Give it the whole genome. A run with `--kinship FILE` then decides on a background and on genotype
    PCs as it would from those genotypes, even if it sees one chromosome. Of more than 4,000 samples, the
    file holds the pairs of relatives and the genotype PCs.
    """
    sources = sources_of(arguments)
    check_writable(out, input_files(sources))
    genotypes = load_genotypes_alone(sources)
    n_samples = len(genotypes.sample_ids)
    allowed = allowed_memory() if memory is None else parse_memory(memory)
    with replacing(out) as temporary:
        try:
            n_snps = evidence.save_kinship(genotypes, temporary, allowed)
        except evidence.TooLargeError:
            if not if_possible:
                raise
            n_snps = None
        if n_snps is None and not if_possible:
            raise InputError(
                f"These genotypes hold too little of the genome: a kinship needs {evidence.ENOUGH_GENOME}. "
                "Give all the chromosomes, with {chrom} in the name if each has its own file."
            )
        temporary.touch()
    if n_snps is None:
        log.info(f"There is too little of the genome, or of memory, for a kinship. Wrote {out} empty.")
    else:
        log.info(f"Wrote the kinship of {n_samples:,} samples, from {n_snps:,} SNPs, to {out}")
