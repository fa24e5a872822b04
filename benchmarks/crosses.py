"""Credible sets in mice, whose LD runs past the window: the figures in docs/methods-crosses.md.

    python benchmarks/crosses.py BFILE

BFILE is mouse_hs1940 from Debian's gemma-doc, unpacked. 400 of the mice get traits with one QTL.
"""

import argparse
from pathlib import Path

import numpy as np
from measure import verdict

from hdherit.estimators.finemap.gene import FineMapper
from hdherit.estimators.gene import Gene
from hdherit.estimators.modelling import model_gene
from hdherit.estimators.prior import GeneContext
from hdherit.inputs.genotypes.aligned import load_genotypes
from hdherit.inputs.genotypes.genome import GenotypeFiles
from hdherit.inputs.study import Sources
from hdherit.model.adjustment import adjust_for
from hdherit.model.filters import filter_variants
from hdherit.model.trait import prepare_trait
from hdherit.windows.plan import WindowOptions
from hdherit.windows.prepare import Dosages
from hdherit.windows.window import build_window

N_MICE, FLANK, QTL_SHARE = 400, 1_000_000, 0.3
DISTANCES = (0, 3_000_000, 10_000_000)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bfile", type=Path)
    parser.add_argument("--traits", type=int, default=200, help="for each distance")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    sources, chromosomes = Sources(bfile=arguments.bfile), [str(number) for number in range(1, 20)]
    genome = GenotypeFiles(sources)
    mice = sorted(rng.choice(len(genome.reference.samples), N_MICE, replace=False).tolist())
    genotypes = load_genotypes(sources, genome, mice, set(chromosomes), {})[0]
    markers = filter_variants(np.vstack(list(genotypes.markers(20_000).blocks())), 0.05, 0.1)
    standardized = markers.centred / markers.sd[:, None]
    adjustment = adjust_for(np.empty((N_MICE, 0)), kinship=standardized.T @ standardized / len(standardized))
    reader, met = genotypes.open(), []

    for distance in DISTANCES:
        counts = []  # of sets and right sets, without the SNPs beyond the window and with them
        while len(counts) < arguments.traits:
            chrom = str(rng.choice(chromosomes))
            positions = genotypes.positions[chrom]
            at = int(rng.choice(positions))
            first, stop = positions.searchsorted([at - FLANK, at + FLANK + 1])
            causal = int(positions.searchsorted(at + distance))
            if causal == len(positions) or (qtl := reader.read(chrom, causal, causal + 1)[0]).std() < 0.3:
                continue
            values = np.sqrt(QTL_SHARE / (1 - QTL_SHARE)) * qtl / qtl.std() + rng.normal(size=N_MICE)
            dosages = Dosages(reader.read(chrom, first, stop), first, positions[first:stop])
            window = build_window(dosages, adjustment, WindowOptions())
            context = GeneContext(chrom=chrom, span=(at, at))
            if isinstance(
                gene := model_gene(window, prepare_trait(values, adjustment, "rank"), context), Gene
            ):
                numbers = [FineMapper(gene, genotypes=each).credible_set for each in (None, genotypes)]
                is_causal = window.variants.indices == causal
                counts.append(
                    [(np.nanmax([0, *each]), np.isfinite(each[is_causal]).sum()) for each in numbers]
                )
        (alone, right_alone), (sets, right) = np.sum(counts, axis=0)
        print(
            f"QTL {distance:,} bp away: {sets:.0f} sets, {right:.0f} right; from the window alone, ", end=""
        )
        print(f"{alone:.0f} and {right_alone:.0f}")
        if distance:
            met.append(verdict("  Sets for each trait", sets / len(counts), 0.05))
    return all(met)


if __name__ == "__main__":
    raise SystemExit(not main())
