"""Files for `plink2 --score`: one a chromosome, with a row for each SNP and a column for each gene."""

import gzip
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from hdherit.analyses.export.models import GeneModel
from hdherit.inputs.chromosomes import plain_chromosome

log = logging.getLogger(__name__)


def write_plink(models: Sequence[GeneModel], folder: Path) -> list[str]:
    """Returns each model's file."""
    files = [_file_name(model.chrom) for model in models]
    by_file = defaultdict(list)
    for file, model in zip(files, models, strict=True):
        by_file[file].append(model)
    for file, own in by_file.items():
        _write_scores(own, folder / file)
        log.info(
            f"{file}: --score-col-nums 3{f'-{len(own) + 2}' if len(own) > 1 else ''}{_naming_options(own)}"
        )
    return files


def _naming_options(models: list[GeneModel]) -> str:
    """What makes plink2 call a variant without an ID what hdherit calls it."""
    for snp in (snp for model in models for snp in model.snps):
        chrom, _, position = snp.snp.rpartition(":")
        if position == str(snp.position):
            style = "chrM" if chrom.startswith("chr") else "26" if chrom.isdecimal() else "MT"
            return f" --set-missing-var-ids @:# --output-chr {style}"
    return ""


def _file_name(chrom: str) -> str:
    plain = plain_chromosome(chrom)
    return f"chr{plain}.score.gz" if re.fullmatch(r"[0-9]{1,3}|[XYZW]|MT", plain) else "other.score.gz"


def _write_scores(models: list[GeneModel], path: Path) -> None:
    rows: dict[tuple[str, int, str, str], dict[int, float]] = defaultdict(dict)
    for column, model in enumerate(models):
        for snp in model.snps:
            rows[snp.chrom, snp.position, snp.snp, snp.effect_allele][column] = snp.twas_weight
    with gzip.open(path, "wt", 6, encoding="utf-8") as file:
        print("ID", "A1", *(model.name for model in models), sep="\t", file=file)
        for (_, _, name, allele), weights in sorted(rows.items()):
            cells = ["0"] * len(models)
            for column, weight in weights.items():
                cells[column] = f"{weight:.7g}"
            file.write("\t".join([name, allele, *cells]) + "\n")
