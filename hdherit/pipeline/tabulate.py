"""From fitted genes to the result tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.arrays import Integers
from hdherit.columns import GENE_ID, VARIANT_COLUMNS, Column, FurtherTable, as_array, build_table
from hdherit.estimators.associations import ASSOCIATIONS
from hdherit.estimators.finemap.columns import WINDOWS
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.model.filters import OUTCOMES
from hdherit.pipeline.fitting import GeneResult
from hdherit.pipeline.scan import Scan
from hdherit.results.files import Results
from hdherit.results.folder import OutputFolder, locked
from hdherit.results.provenance import STREAMED, count_statuses
from hdherit.results.rows import with_q_values
from hdherit.results.schema import CONTROL_CHROM, GROUP_ID, join_ids
from hdherit.results.streamed import entry_for, streamed_path, writing_genes

_GENES_AT_A_TIME = 4096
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


def tabulate(scan: Scan, results: Iterable[GeneResult], provenance: dict[str, Any]) -> Results:
    """The results come in the expression file's order, and are read once. It completes the provenance."""
    columns = (*scan.work.columns, *[CONTROL_CHROM] * scan.work.options.negative_control)
    columns += (GROUP_ID,) * (scan.genes.groups is not None)
    further = [
        table for estimator in scan.work.estimators for table in estimator.tables if not table.streamed
    ]
    found = _Gathered.of(scan, results, columns, further)
    by_variant = (found.tables[table.name] for table in further if table.by_variant)
    mentioned = [(gene, arrays["variant"]) for each in by_variant for gene, arrays in each.items()]
    variants = _NamedVariants(scan, chain(mentioned, *(each.items() for each in found.listed.values())))

    genes = found.plain
    for place, column in enumerate(columns):
        if (listed := found.listed.get(column.name)) is not None:
            ids = [join_ids(variants.ids(gene, listed.get(gene, ()))) for gene in found.genes]
            genes = genes.add_column(place, column.name, as_array(ids, column.arrow_type))
    tables = {
        table.name: _further_table(scan, table, found.tables[table.name], variants) for table in further
    }

    provenance = provenance | {
        "variants_in_windows": dict(zip(OUTCOMES, found.filter_counts.tolist(), strict=True)),
        "statuses": count_statuses(genes),
    }
    if scan.chunk is None:
        return Results(with_q_values(genes), provenance, tables=tables)
    chunk = vars(scan.chunk) | {"genes_in_all": len(scan.study.genes.ids)}
    provenance["chunk"] = chunk | {"rows": found.genes}
    return Results(genes, provenance, tables=tables)


@dataclass(frozen=True)
class _Gathered:
    """The results, before their variants are named. As dictionaries, a million rows would take 5 GB."""

    genes: list[int]
    plain: pa.Table  # the columns that list no variants
    listed: dict[str, dict[int, Sequence[int]]]  # the others, for the genes that list any
    tables: dict[str, dict[int, Mapping[str, Any]]]
    filter_counts: Integers

    @classmethod
    def of(
        cls,
        scan: Scan,
        results: Iterable[GeneResult],
        columns: Sequence[Column],
        further: Sequence[FurtherTable],
    ) -> "_Gathered":
        plain, results = [column for column in columns if not column.lists_variants], iter(results)
        listed: dict[str, dict[int, Any]] = {column.name: {} for column in columns if column.lists_variants}
        tables: dict[str, dict[int, Any]] = {table.name: {} for table in further}
        genes: list[int] = []
        parts: list[pa.Table] = []
        counts = np.zeros(len(OUTCOMES), dtype=np.int64)
        while (block := list(islice(results, _GENES_AT_A_TIME))) or not parts:
            rows = [_about_the_gene(scan, each.gene) | each.fit.row for each in block]
            parts.append(
                build_table(plain, {each.name: [row.get(each.name) for row in rows] for each in plain})
            )
            for name, own in listed.items():
                own |= {each.gene: each.fit.row[name] for each in block if len(each.fit.row.get(name, ()))}
            for name, own in tables.items():
                own |= {each.gene: each.fit.tables[name] for each in block if name in each.fit.tables}
            genes += [each.gene for each in block]
            counts += np.sum([(0,) * len(OUTCOMES), *(each.filter_counts for each in block)], axis=0)
        return cls(genes, pa.concat_tables(parts), listed, tables, counts)


def _about_the_gene(scan: Scan, gene: int) -> dict[str, Any]:
    genes, plan = scan.genes, scan.work.plan
    row: dict[str, Any] = {
        "gene_id": genes.ids[gene],
        "gene_name": genes.names[gene],
        "chrom": genes.chrom[gene],
        GROUP_ID.name: genes.groups and genes.groups[gene],
    }
    if genes.chrom[gene] is not None:
        row |= {"window_start": int(plan.starts[gene]), "window_end": int(plan.ends[gene])}
        row |= {"gene_start": int(genes.start[gene]), "gene_end": int(genes.end[gene])}
    return row | {CONTROL_CHROM.name: scan.study.genes.genotyped_chrom[gene]}


class _NamedVariants:
    """Every variant that the results mention, looked up in one pass since no IDs are kept in memory."""

    def __init__(self, scan: Scan, by_gene: Iterable[tuple[int, Any]]) -> None:
        self._chrom = {each.gene: each.chrom or "" for each in scan.work.ranges}
        mentioned: dict[str, list[Any]] = {}
        for gene, indices in by_gene:
            if len(indices):
                mentioned.setdefault(self._chrom[gene], []).append(indices)
        self._indices = {chrom: np.unique(np.concatenate(lists)) for chrom, lists in mentioned.items()}
        ends = np.cumsum([0, *map(len, self._indices.values())]).tolist()
        self._offsets = dict(zip(self._indices, ends, strict=False))
        self.table = _describe(scan.study.genotypes, self._indices)
        self._ids = self.table["snp"].chunk(0)

    def rows(self, gene: int, indices: Any) -> Integers:
        """Where these variants of the gene's window are in `table`."""
        if not len(indices):
            return np.empty(0, dtype=np.int64)
        chrom = self._chrom[gene]
        return np.asarray(self._offsets[chrom] + self._indices[chrom].searchsorted(indices))

    def ids(self, gene: int, indices: Sequence[int]) -> list[str]:
        return [self._ids[row].as_py() for row in self.rows(gene, indices).tolist()]


def _describe(genotypes: Genotypes, wanted: Mapping[str, Integers]) -> pa.Table:
    values: dict[str, list[Any]] = {column.name: [] for column in VARIANT_COLUMNS}
    for chrom, table in genotypes.table(wanted, few=True).items():
        places = {
            "chrom": [chrom] * len(table),
            "position": genotypes.positions[chrom][wanted[chrom]].tolist(),
        }
        for name, each in (table.to_pydict() | places).items():
            values[name] += each
    return build_table(VARIANT_COLUMNS, values)


def _further_table(
    scan: Scan, table: FurtherTable, given: Mapping[int, Mapping[str, Any]], variants: _NamedVariants
) -> pa.Table:
    lengths = [len(arrays[table.columns[0].name]) for arrays in given.values()]
    ids = build_table([GENE_ID], {GENE_ID.name: [scan.study.genes.ids[gene] for gene in given]})
    parts = [ids.take(np.repeat(np.arange(len(given)), lengths))]
    if table.by_variant:
        rows = [variants.rows(gene, arrays["variant"]) for gene, arrays in given.items()]
        parts.append(variants.table.take(np.concatenate([np.empty(0, dtype=np.int64), *rows])))
    values: dict[str, Any] = {
        column.name: np.concatenate([arrays[column.name] for arrays in given.values()])
        if sum(lengths)
        else []
        for column in table.columns
    }
    parts.append(build_table(table.columns, values))
    return pa.table({name: part[name] for part in parts for name in part.column_names})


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
) -> tuple[Iterable[GeneResult], dict[str, Any]]:
    """Returns the results in order and without those tables, and the provenance with their files."""
    files = {
        table.name: streamed_path(table.name, scan.associations, genes_file, folder)
        for estimator in scan.work.estimators
        for table in estimator.tables
        if table.streamed
    }
    if not files:
        return (fitted[gene] for gene in sorted(fitted)), provenance
    named, results = _variant_names(scan), []
    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(writing_genes(path, name, _SCHEMAS[name], provenance))
            for name, path in files.items()
        }
        for each in scan.work.ranges:
            result = fitted[each.gene]
            tables = dict(result.fit.tables)
            for name, writer in writers.items():
                if (arrays := tables.pop(name, None)) is not None:
                    assert each.chrom is not None
                    variants = named(each.chrom, arrays["variant"])
                    writer.add(_rows(scan, result, each.chrom, variants, arrays, _SCHEMAS[name]))
            results.append(replace(result, fit=replace(result.fit, tables=tables)))
    results.sort(key=lambda result: result.gene)
    return results, provenance | {
        STREAMED: {name: entry_for(path, genes_file) for name, path in files.items()}
    }


def _variant_names(scan: Scan) -> Callable[[str, Any], pa.Table]:
    """Looks up variants by their indices. Those in any window are read in one pass."""
    genotypes = scan.study.genotypes
    covered = {
        chrom: np.zeros(len(positions), dtype=bool) for chrom, positions in genotypes.positions.items()
    }
    for each in scan.work.ranges:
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
