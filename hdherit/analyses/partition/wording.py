"""The sentences that the log and the page share."""

from collections.abc import Iterator

from hdherit.analyses.partition.pooling import RowStatus
from hdherit.analyses.partition.result import Partition, fewest_heritable
from hdherit.inputs.tables.text import counted, examples

_MEANINGS = {
    RowStatus.EMPTY: "No SNP of any window lies in {}",
    RowStatus.EVERYWHERE: "Every SNP lies in {}, so there is no enrichment",
    RowStatus.REPEATED: "Another set has nearly the same SNPs as {}, and carries the enrichment of both",
    RowStatus.BASELINE: "Smaller sets add up to {}, or to what lies outside it, so their enrichments are "
    "measured against it or include it",
}


def too_few_genes(found: Partition) -> str:
    return (
        f"There are no estimates: {found.n_heritable:,} of {counted(found.n_genes, 'gene')} are heritable "
        f"at FDR 5%, and it takes {fewest_heritable(found.provenance)} that are spread along the genome. "
        "Give more genes. With this prior.json, SNPs are weighted as by default."
    )


def remarks(found: Partition) -> Iterator[str]:
    for status, meaning in _MEANINGS.items():
        if names := [row.name for row in found.rows if row.status is status]:
            yield f"{meaning.format(examples(names))} (status {status})."
