"""The genotypes of the chosen samples and chromosomes."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from hdherit.inputs.chromosomes import ChromosomeNames
from hdherit.inputs.genotypes.aligned import FileGenotypes
from hdherit.inputs.genotypes.call_rates import called_samples
from hdherit.inputs.genotypes.catalogue import Chromosome, joined
from hdherit.inputs.genotypes.filesets import sample_places
from hdherit.inputs.genotypes.genome import GenotypeFiles
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.samples import GenotypedSamples
from hdherit.inputs.study import Sources
from hdherit.inputs.tables.text import counted, examples, remarks_on

logger = logging.getLogger(__name__)


def load_genotypes_alone(sources: Sources) -> Genotypes:
    """For a command without expression: every sample that has calls, sorted by ID as in a study."""
    genome = GenotypeFiles(sources)
    genotyped = GenotypedSamples(genome.reference.samples, genome.reference.name)
    genotyped.restrict(sources.keep, sources.remove)
    samples = sorted(called_samples(genome, genotyped.allowed), key=genotyped.names.__getitem__)
    uncalled = [genotyped.names[sample] for sample in sorted(genotyped.allowed.difference(samples))]
    logger.info(
        "Samples: %s, of %s genotyped.%s",
        f"{len(samples):,}",
        f"{len(genotyped.ids):,}",
        f" Dropped {len(uncalled):,} with nearly no genotype calls ({examples(uncalled)})."
        if uncalled
        else "",
    )
    return load_genotypes(sources, genome, samples, set(), {})[0]


def load_genotypes(
    sources: Sources,
    genome: GenotypeFiles,
    samples: Sequence[int],
    gene_chromosomes: set[str],
    counts: dict[str, int],
) -> tuple[FileGenotypes, dict[str, str | None]]:
    """The genotypes, and their name for each gene chromosome that --chr allows."""
    for file in genome.requested:
        sample_places(genome.reference, file, samples)
    genome.read_requested()
    names = ChromosomeNames(gene_chromosomes, [*genome.catalogue.lengths, *filter(None, genome.files)])
    allowed = {names.requested(name) for name in sources.chromosomes}
    if None in allowed:
        unknown = [name for name in sources.chromosomes if names.requested(name) is None]
        logger.warning("--chr: no gene or variant is on %s.", examples(unknown))
    parts: dict[str, list[Chromosome]] = defaultdict(list)
    for name, chrom in genome.catalogue.chromosomes.items():
        if not allowed or names.key(name) in allowed:
            parts[names.key(name)].append(chrom)
    chosen = {key: joined(own) if len(own) > 1 else own[0] for key, own in parts.items()}
    counts.update(genome.counts, variants_usable=sum(len(chrom.positions) for chrom in chosen.values()))
    _log_variants(counts, len(chosen))
    keys = {
        name: chosen[key].name if key in chosen else None
        for name in gene_chromosomes
        if (key := names.key(name)) in allowed or not allowed
    }
    karyotype = genome.karyotype(gene_chromosomes)
    genotypes = FileGenotypes(
        positions={chrom.name: chrom.positions for chrom in chosen.values()},
        records={chrom.name: chrom.records for chrom in chosen.values()},
        kinds={chrom.name: karyotype.kind(key) for key, chrom in chosen.items()},
        genome=genome,
        samples=samples,
    )
    return genotypes, keys


def _log_variants(counts: dict[str, int], n_chromosomes: int) -> None:
    logger.info(
        "Variants: %s on %s, of %s read.%s",
        f"{counts['variants_usable']:,}",
        counted(n_chromosomes, "chromosome"),
        f"{counts['variants_read']:,}",
        remarks_on(
            counts,
            variants_excluded="left out by --extract or --exclude",
            variants_without_position="without a position",
        ),
    )
