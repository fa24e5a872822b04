"""Without --match, clients find the study's variants by the study's IDs, which may name more than one."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from hdherit.analyses.export.models import GeneModel, LeftOut, Snp
from hdherit.analyses.export.variants import full_name
from hdherit.inputs.tables.text import examples

log = logging.getLogger(__name__)


def with_distinct_ids(models: Sequence[GeneModel], by_allele: bool) -> list[GeneModel | LeftOut]:
    """`by_allele` is for a client that tells the alleles of one site apart by the effect allele."""
    variants: dict[str, set[Snp]] = defaultdict(set)
    for snp in (snp for model in models for snp in model.snps):
        variants[snp.snp].add(snp._replace(twas_weight=0, sd=0))
    shared = {name: own for name, own in variants.items() if len(own) > 1}
    scattered = {name for name, own in shared.items() if len({(snp.chrom, snp.position) for snp in own}) > 1}
    renamed = {
        name
        for name, own in shared.items()
        if name not in scattered and not (by_allele and len({snp.effect_allele for snp in own}) == len(own))
    }
    if renamed:
        log.warning(
            f"The alleles of a site share an ID ({examples(sorted(renamed))}), so they are written as "
            "chrom:pos:other:effect. The client will drop them unless it has those IDs; --match avoids that."
        )

    def distinct(model: GeneModel) -> GeneModel | LeftOut:
        # A record that the genotypes repeat is one variant with two weights.
        repeats = len({snp[:5] for snp in model.snps}) < len(model.snps)
        if repeats or not scattered.isdisjoint(snp.snp for snp in model.snps):
            return LeftOut(model.gene["gene_id"], "id_names_several_variants")
        snps = [snp._replace(snp=full_name(*snp[1:5])) if snp.snp in renamed else snp for snp in model.snps]
        return replace(model, snps=snps)

    return [distinct(model) for model in models]
