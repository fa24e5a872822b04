"""Who has one X, from the genotypes: they, and not the recorded sex, decide a SNP's variance."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from hdherit.arrays import Booleans, Floats
from hdherit.inputs.chromosomes import Kind
from hdherit.inputs.gene_map import HEMIZYGOUS
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.study import Genes, Study

_VARIANTS = 2000
_FEWEST_VARIANTS = 100
_MALE = 1
# Shares of a sex that have its commonest value, in a gene that is off in one sex and on in the other.
_OFF, _ON = 0.95, 0.5


def males_of(genotypes: Genotypes) -> Booleans | None:
    """None without X. The recorded sex counts if every sample has one."""
    on_x = {chrom: at for chrom, at in genotypes.positions.items() if genotypes.kinds[chrom] is Kind.X}
    if not on_x:
        return None
    if genotypes.sex.all():
        return np.asarray(genotypes.sex == _MALE)
    chrom = max(on_x, key=lambda name: len(on_x[name]))
    indices = np.unique(np.linspace(0, len(on_x[chrom]) - 1, _VARIANTS).astype(np.int64))
    if len(indices) < _FEWEST_VARIANTS:
        return np.asarray(genotypes.sex == _MALE)
    found, expected = np.zeros((2, len(genotypes.sex)))
    with closing(genotypes.open()) as reader:
        for index in indices.tolist():
            dosages = reader.read(chrom, index, index + 1)[0]
            if (called := ~np.isnan(dosages)).any():
                mean = dosages[called].mean()
                found += np.abs(dosages - 1) < 0.5
                expected += called * mean * (1 - mean / 2)
    return np.asarray(found < HEMIZYGOUS * expected)


def in_the_expressing_sex(study: Study, males: Booleans) -> Genes:
    """The genes, where one on X that is off in one sex, as XIST is, has no values for that sex.

    Giving that sex the other's variance would only add noise.
    """
    genes, values = study.genes, study.genes.values
    for gene, chrom in enumerate(genes.genotyped_chrom if values.size else ()):
        if chrom and study.genotypes.kinds[chrom] is Kind.X:
            for sex in (males, ~males):
                if _tied_share(values[gene, sex]) >= _OFF and 0 < _tied_share(values[gene, ~sex]) < _ON:
                    values = values.copy() if values is genes.values else values
                    values[gene, sex] = np.nan
    return replace(genes, values=values)


def _tied_share(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.unique(known, return_counts=True)[1].max() / len(known)) if len(known) else 0.0
