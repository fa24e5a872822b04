"""The bundled sample data, with its summary statistics and a simulated complex trait."""

import logging
import shutil
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from scipy.special import stdtr

from hdherit.arrays import Floats
from hdherit.errors import require_extra
from hdherit.inputs.load import load_study
from hdherit.inputs.study import Sources, Study
from hdherit.model.adjustment import Adjustment, adjust_for
from hdherit.model.filters import filter_variants
from hdherit.model.ranks import rank_normalize
from hdherit.results.folder import output_folder
from hdherit.results.text import tsv_lines

_FLANK, _CAUSAL_SNPS, _HERITABILITY = 1_000_000, 40, 0.3
_REGION_ENDS = (40_000_000, 41_300_000, 42_700_000, 44_000_000)
# A wheel carries the sample inside the package; a checkout keeps it in data/.
_PLACES = (Path(__file__).parents[1] / "sample", Path(__file__).parents[2] / "data" / "sample")
_DATA = ("genotypes.bed", "genotypes.bim", "genotypes.fam", "expression.bed.gz", "covariates.tsv")
# Under names that will not meet the folder's own README and licence.
_NOTES = {"SAMPLE.md": "README.md", "SAMPLE.COPYING": "SAMPLE.COPYING"}


def write_sumstats(sample: Path, out: Path) -> None:
    study = _load_quietly(sample)
    genes, ((chrom, positions),) = study.genes, study.genotypes.positions.items()
    with closing(study.genotypes.open()) as reader:
        filtered = filter_variants(reader.read(chrom, 0, len(positions)), 0.01, 0.1)
    variants = study.genotypes.table({chrom: np.flatnonzero(filtered.kept)})[chrom]
    snps, positions, n = filtered.centred, positions[filtered.kept], len(study.samples)

    values = np.array([rank_normalize(each) for each in genes.values])
    beta, se, freedom = _regress(values, snps, adjust_for(study.covariates))
    gene, snp = np.nonzero(
        (positions >= genes.start[:, None] - _FLANK) & (positions <= genes.end[:, None] + _FLANK)
    )
    beta, se = beta[gene, snp].astype(np.float32), se[gene, snp].astype(np.float32)
    catalogue = {
        "molecular_trait_id": pa.DictionaryArray.from_arrays(gene, genes.ids),
        "chromosome": pa.repeat(chrom, len(snp)),
        "position": positions[snp],
        "ref": variants["other_allele"].take(snp),
        "alt": variants["effect_allele"].take(snp),
        "pvalue": (2 * stdtr(freedom, -np.abs(beta / se, dtype=np.float64))).astype(np.float32),
        "beta": beta,
        "se": se,
        "an": np.full(len(snp), 2 * n),
    }
    pyarrow.parquet.write_table(pa.table(catalogue), out / "sumstats.parquet")
    spans = zip(genes.ids, genes.chrom, genes.start.tolist(), genes.end.tolist(), strict=True)
    (out / "annotation.tsv").write_text(tsv_lines([("gene_id", "chrom", "start", "end"), *spans]))

    rng = np.random.default_rng(0)
    genetic = rng.normal(size=_CAUSAL_SNPS) @ snps[rng.choice(len(snps), _CAUSAL_SNPS)]
    trait = genetic * _HERITABILITY**0.5 / genetic.std() + rng.normal(size=n) * (1 - _HERITABILITY) ** 0.5
    (out / "trait.tsv").write_text(
        tsv_lines([("IID", "simulated"), *zip(study.samples, trait.tolist(), strict=True)])
    )
    beta, se, _ = _regress(trait[None], snps, adjust_for(study.covariates[:, :0]))
    header = (
        "chromosome",
        "base_pair_location",
        "effect_allele",
        "other_allele",
        "beta",
        "standard_error",
        "n",
    )
    alleles = (variants[name].to_pylist() for name in ("effect_allele", "other_allele"))
    rows = zip(positions.tolist(), *alleles, beta[0].tolist(), se[0].tolist(), strict=True)
    (out / "gwas.tsv").write_text(tsv_lines([header, *((chrom, *row, n) for row in rows)]))
    (out / "regions.bed").write_text(tsv_lines((chrom, *ends) for ends in pairwise(_REGION_ENDS)))


def _load_quietly(sample: Path) -> Study:
    sources = Sources(
        bfile=sample / "genotypes",
        expression=sample / "expression.bed.gz",
        covariates=(sample / "covariates.tsv",),
        overall_level="no",
        mismatched="keep",
    )
    logging.disable(logging.INFO)
    try:
        return load_study(sources)
    finally:
        logging.disable(logging.NOTSET)


def _regress(traits: Floats, snps: Floats, adjustment: Adjustment) -> tuple[Floats, Floats, int]:
    """Traits × SNPs: slopes and standard errors; and their degrees of freedom."""
    traits, snps, freedom = adjustment.apply(traits), adjustment.apply(snps), adjustment.dimensions - 1
    squares = np.square(snps).sum(axis=1)
    slopes = traits @ snps.T / squares
    return slopes, np.sqrt((np.square(traits).sum(axis=1)[:, None] / squares - slopes**2) / freedom), freedom


def write_example(folder: Path, splicing: bool = False, cells: bool = False) -> None:
    """Copy the sample to `folder`, never over a user's file of the same name."""
    source = next(place for place in _PLACES if place.is_dir())
    names = {name: name for name in _DATA} | _NOTES
    with output_folder(folder, "example") as output:
        for name, original in names.items():
            shutil.copyfile(source / original, output.new / name)
        write_sumstats(source, output.new)
        if splicing or cells:
            from hdherit.example.simulated import write_cells, write_splicing

            if splicing:
                write_splicing(source, output.new / "simulated_perind.counts")
            if cells:
                require_extra("anndata", "anndata", "Writing an .h5ad file")
                write_cells(source, output.new / "simulated_cells.h5ad")
        output.publish()
