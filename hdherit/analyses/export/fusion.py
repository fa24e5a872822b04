"""FUSION's files: weights.pos, and an R file for each gene with every SNP of its window."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from hdherit.analyses.export.models import GeneModel, as_one_word
from hdherit.analyses.export.r_data import Vector, data_frame, matrix, save
from hdherit.analyses.export.variants import NAMING
from hdherit.arrays import Floats
from hdherit.inputs.chromosomes import plain_chromosome
from hdherit.results.text import tsv_lines

log = logging.getLogger(__name__)

# FUSION reads chromosomes as whole numbers.
_NUMBERS = {"X": "23", "Y": "24", "XY": "25", "MT": "26"}


def write_fusion(
    models: Sequence[GeneModel], folder: Path, window_of: Callable[[GeneModel], pa.Table], for_coloc: bool
) -> list[str]:
    """Returns each model's file. Unless `for_coloc`, FUSION gets nothing from which it could colocalize."""
    files = {model.name: f"{number:06}.wgt.RDat" for number, model in enumerate(models, 1)}
    sizes = {model.name: model.gene["n_samples"] if for_coloc else None for model in models}
    rows = [
        [
            files[each.name],
            each.name,
            _number(each),
            each.gene["gene_start"],
            each.gene["gene_end"],
            sizes[each.name],
        ]
        for each in models
    ]
    (folder / "weights.pos").write_text(tsv_lines([["WGT", "ID", "CHR", "P0", "P1", "N"], *rows]), "utf-8")
    for model in sorted(models, key=lambda each: (each.chrom, each.gene["window_start"])):
        save(_objects(model, window_of(model), sizes[model.name]), folder / files[model.name])
    if any(plain_chromosome(model.chrom) == "X" for model in models):
        log.info("FUSION needs X as 23: in --chr, and in its reference's file name and .bim")
    return list(files.values())


def _number(model: GeneModel) -> str:
    plain = plain_chromosome(model.chrom)
    return _NUMBERS.get(plain, as_one_word(plain))


def _objects(model: GeneModel, window: pa.Table, n_samples: int | None) -> dict[str, Vector]:
    gene, count, chrom = model.gene, len(window), _number(model)
    ids, positions, effect, other = (window[name].to_pylist() for name in NAMING)
    weights, place = np.zeros(count), {name: row for row, name in enumerate(ids)}
    for snp in model.snps:
        weights[place[snp.snp]] = snp.twas_weight * snp.sd  # FUSION standardizes genotypes
    # FUSION takes each SNP's z from top1, and cannot read a matrix of one column. It tests the model with
    # the smallest p-value and warns of a missing one, so that of the second is infinite.
    second, z = ("top1", window["z"].to_numpy()) if n_samples else ("none", np.zeros(count))
    columns = ["hdherit", second]
    bim = [np.full(count, int(chrom)) if chrom.isdecimal() else [chrom] * count, ids, np.zeros(count)]
    bim += [np.array(positions), effect, other]
    accuracy = [_numbers(model.r2, None), [model.p_value, np.inf]]
    # Summary statistics with a reference's LD give no REML estimate.
    hsq = (gene["r2_realized"], None) if gene["r2_mle"] is None else (gene["r2_mle"], gene["se_re"])
    return {
        "wgt.matrix": matrix(np.column_stack([weights, z]), ids, columns),
        "snps": data_frame({f"V{number}": values for number, values in enumerate(bim, 1)}),
        "cv.performance": matrix(accuracy, ["rsq", "pval"], columns),
        "hsq": Vector(_numbers(*hsq)),
        "hsq.pv": Vector(_numbers(gene["p_value"])),
        "N.tot": Vector(_numbers(n_samples)),
    }


def _numbers(*values: float | None) -> Floats:
    return np.array(values, dtype=np.float64)
