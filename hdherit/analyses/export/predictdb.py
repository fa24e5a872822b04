"""PredictDB's files, which S-PrediXcan and PrediXcan read: a database, and the LD under each kind of ID."""

import gzip
import re
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from itertools import combinations_with_replacement
from pathlib import Path

from hdherit.analyses.export.models import GeneModel, Snp, as_one_word
from hdherit.arrays import Floats

_SCHEMA = """
CREATE TABLE weights (gene TEXT, rsid TEXT, varID TEXT, ref_allele TEXT, eff_allele TEXT, weight REAL);
CREATE TABLE extra (
    gene TEXT, genename TEXT, "n.snps.in.model" INTEGER,
    "pred.perf.R2" REAL, "pred.perf.pval" REAL, "pred.perf.qval" REAL, gene_type TEXT
);
CREATE INDEX weights_gene ON weights (gene);
CREATE INDEX weights_rsid ON weights (rsid);
"""
_GTEX_STYLE = re.compile(r"[^_]+_\d+_[ACGT]+_[ACGT]+(_b\d+)?")


def write_predictdb(
    models: Sequence[GeneModel], folder: Path, covariances: Mapping[str, Floats]
) -> list[str]:
    """Returns each model's file."""
    _write_covariances(models, covariances, lambda snp: snp.snp, folder / "covariances.txt.gz")
    # cTWAS looks for this name beside the database.
    _write_covariances(models, covariances, _variant_id, folder / "weights.txt.gz")
    # Nobody else has the file yet, and some clusters' file systems have no locks.
    address = f"{(folder / 'weights.db').resolve().as_uri()}?nolock=1"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database, database:
            database.executescript(_SCHEMA)
            for model in models:
                _insert(database, model)
    except sqlite3.OperationalError as error:  # a full disk, above all
        raise OSError(str(error)) from error
    return ["weights.db"] * len(models)


def _write_covariances(
    models: Sequence[GeneModel], covariances: Mapping[str, Floats], name_of: Callable[[Snp], str], path: Path
) -> None:
    with gzip.open(path, "wt", 6, encoding="utf-8") as file:
        file.write("GENE RSID1 RSID2 VALUE\n")
        # With --stream_covariance, S-PrediXcan asks for the genes in the order of their names.
        for model in sorted(models, key=lambda each: each.name):
            values, names = covariances[model.name].tolist(), enumerate(map(name_of, model.snps))
            file.writelines(
                f"{model.name} {first} {second} {values[i][j]:.8g}\n"
                for (i, first), (j, second) in combinations_with_replacement(names, 2)
            )


def _variant_id(snp: Snp) -> str:
    """An ID of that form knows which allele is the reference, and perhaps the build."""
    if _GTEX_STYLE.fullmatch(snp.snp):
        return snp.snp
    return as_one_word("_".join([snp.chrom, str(snp.position), *_alleles(snp)]))


def _alleles(snp: Snp) -> tuple[str, str]:
    # S-PrediXcan puts the GWAS's alleles in upper case, and drops each SNP whose alleles then differ.
    return snp.other_allele.upper(), snp.effect_allele.upper()


def _insert(database: sqlite3.Connection, model: GeneModel) -> None:
    symbol = model.gene["gene_name"] or model.name
    database.execute(
        "INSERT INTO extra VALUES (?, ?, ?, ?, ?, ?, 'unknown')",
        (model.name, symbol, len(model.snps), model.r2, model.p_value, model.q_value),
    )
    database.executemany(
        "INSERT INTO weights VALUES (?, ?, ?, ?, ?, ?)",
        [(model.name, snp.snp, _variant_id(snp), *_alleles(snp), snp.twas_weight) for snp in model.snps],
    )
