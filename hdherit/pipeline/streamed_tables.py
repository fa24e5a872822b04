"""From fitted genes to the tables that list every SNP of every window, one gene at a time."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.columns import GENE_ID, VARIANT_COLUMNS
from hdherit.estimators.associations import ASSOCIATIONS
from hdherit.estimators.finemap.columns import WINDOWS
from hdherit.pipeline.fitting import GeneResult
from hdherit.pipeline.scan import Scan
from hdherit.results.folder import OutputFolder, locked
from hdherit.results.provenance import STREAMED
from hdherit.results.streamed import entry_for, streamed_path, writing_genes

_TEXT, _WHOLE, _SINGLE = pa.string(), pa.int32(), pa.float32()
_SCHEMAS = {
    # tensorQTL's columns and types, and then what other programs need.
    ASSOCIATIONS.name: pa.schema(
        {"phenotype_id": _TEXT, "variant_id": _TEXT, "start_distance": _WHOLE, "af": _SINGLE}
        | {"pval_nominal": pa.float64(), "slope": _SINGLE, "slope_se": _SINGLE}
        | {"chrom": _TEXT, "position": pa.int64(), "effect_allele": _TEXT, "other_allele": _TEXT, "n": _WHOLE}
    ),
    WINDOWS.name: pa.schema(
        [(column.name, column.arrow_type) for column in (GENE_ID, *VARIANT_COLUMNS)]
        + [(column.name, _SINGLE) for column in WINDOWS.columns]
    ),
}


@contextmanager
def holding_associations(scan: Scan) -> Iterator[None]:
    """Two runs with different --out may still name one file of associations."""
    with locked(scan.associations) if scan.associations else nullcontext():
        yield


def write_streamed(
    scan: Scan,
    fitted: Mapping[int, GeneResult],
    provenance: dict[str, Any],
    genes_file: Path,
    folder: OutputFolder | None,
) -> tuple[list[GeneResult], dict[str, Any]]:
    """Returns the results without those tables, and the provenance with their files."""
    files = {
        table.name: streamed_path(table.name, scan.associations, genes_file, folder)
        for estimator in scan.work.estimators
        for table in estimator.tables
        if table.streamed
    }
    if not files:
        return list(fitted.values()), provenance
    named, results = _variant_names(scan), []
    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(writing_genes(path, name, _SCHEMAS[name], provenance))
            for name, path in files.items()
        }
        for each in scan.ranges:
            result = fitted[each.gene]
            tables = dict(result.fit.tables)
            for name, writer in writers.items():
                if (arrays := tables.pop(name, None)) is not None:
                    assert each.chrom is not None
                    variants = named(each.chrom, arrays["variant"])
                    writer.add(_rows(scan, result, each.chrom, variants, arrays, _SCHEMAS[name]))
            results.append(replace(result, fit=replace(result.fit, tables=tables)))
    return results, provenance | {
        STREAMED: {name: entry_for(path, genes_file) for name, path in files.items()}
    }


def _variant_names(scan: Scan) -> Callable[[str, Any], pa.Table]:
    """Looks up variants by their indices. Those in any window are read in one pass."""
    genotypes = scan.study.genotypes
    covered = {
        chrom: np.zeros(len(positions), dtype=bool) for chrom, positions in genotypes.positions.items()
    }
    for each in scan.ranges:
        if each.chrom is not None:
            covered[each.chrom][each.first : each.stop] = True
    indices = {chrom: np.flatnonzero(flags) for chrom, flags in covered.items()}
    tables = genotypes.table(indices)

    def named(chrom: str, wanted: Any) -> pa.Table:
        # A window is an unbroken run of the covered variants.
        return tables[chrom].take(wanted + (indices[chrom].searchsorted(wanted[0]) - wanted[0]))

    return named


def _rows(
    scan: Scan,
    result: GeneResult,
    chrom: str,
    variants: pa.Table,
    arrays: Mapping[str, Any],
    schema: pa.Schema,
) -> pa.Table:
    count, positions = len(variants), scan.study.genotypes.positions[chrom][arrays["variant"]]
    gene_id = pa.repeat(pa.scalar(scan.genes.ids[result.gene], _TEXT), count)
    values = {
        **arrays,
        **dict(zip(variants.column_names, variants.columns, strict=True)),
        "gene_id": gene_id,
        "phenotype_id": gene_id,
        "variant_id": variants["snp"],
        "chrom": pa.repeat(pa.scalar(chrom, _TEXT), count),
        "position": positions,
        "start_distance": positions - scan.genes.start[result.gene],
        "n": np.full(count, result.fit.row["n_samples"], dtype=np.int32),
    }

    def column(field: pa.Field) -> Any:
        found = values.get(field.name)
        if found is None:
            return pa.nulls(count, field.type)
        return (pa.array(found, from_pandas=True) if isinstance(found, np.ndarray) else found).cast(
            field.type
        )

    return pa.Table.from_arrays([column(field) for field in schema], schema=schema)
