"""Each model, expressed in the SNPs of a target and under its IDs."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.analyses.export.models import GeneModel, LeftOut, Snp
from hdherit.analyses.export.panel import ExportPanel, ModelCalls, centred
from hdherit.analyses.export.target import Target
from hdherit.analyses.export.variants import NAMING, full_name, keys_of, shows_its_strand, signs
from hdherit.arrays import Floats, Integers
from hdherit.inputs.tables.text import examples
from hdherit.model.stepwise import Stepwise, ridge_weights
from hdherit.results.streamed import RowsByGene

log = logging.getLogger(__name__)

MOST_PROXIES = 30
LEAST_GAIN = 0.001  # share of the whole prediction's variance that a further proxy must add
RIDGE = 0.01  # keeps two proxies in tight LD from taking large opposite weights
FOLDS = 5
_MOST_SAMPLES = 2000  # enough for LD between common SNPs


def replace_lost(snps: Floats, staying: Floats, lost: Floats) -> tuple[Floats, float]:
    """Weights on `snps` that predict `lost`, and the share of the prediction's variance that is then kept.

    `snps` is candidates × samples, standardized. The prediction is `staying + lost`. The share is its squared
    correlation with the new one in samples that had no part in choosing the proxies: with more candidates
    than samples, any share could be reached in the others.
    """
    whole = staying + lost
    least_gain = LEAST_GAIN * float(whole @ whole) / len(whole)
    folds, new = np.arange(len(whole)) % FOLDS, staying.copy()
    for fold in range(FOLDS):
        held = folds == fold
        new[held] += _forward_ridge(snps[:, ~held], lost[~held], least_gain) @ snps[:, held]
    product = max(float(new @ whole), 0)
    kept = product**2 / float((new @ new) * (whole @ whole)) if product else 0.0
    return _forward_ridge(snps, lost, least_gain), min(kept, 1.0)


def _forward_ridge(snps: Floats, target: Floats, least_gain: float) -> Floats:
    """A SNP must also add more than the best of so many would add by chance."""
    n_snps, n_samples = snps.shape
    weights = np.zeros(n_snps)
    if not n_snps:
        return weights
    squares, ridge, left = np.einsum("ij,ij->i", snps, snps), RIDGE * n_samples, float(target @ target)
    selection = Stepwise(
        snps, (snps @ target.astype(snps.dtype)).astype(np.float64), squares, MOST_PROXIES, ridge
    )
    for _ in range(MOST_PROXIES):
        gains = selection.gains()
        best = int(gains.argmax())
        if gains[best] <= max(least_gain * n_samples, left * 2 * np.log(n_snps) / n_samples):
            break
        left -= selection.choose(best) ** 2
        selection.take_out()
    weights[selection.chosen] = ridge_weights(snps[selection.chosen], target, ridge)
    return weights


@dataclass(frozen=True)
class Matcher:
    panel: ExportPanel
    target: Target
    windows: RowsByGene | None
    options: Mapping[str, Any]  # of the fit

    def match(self, models: Sequence[GeneModel], min_kept: float) -> list[GeneModel | LeftOut]:
        """In the same order."""
        wanted = {chrom: self._usable(chrom, keys) for chrom, keys in self.panel.keys.items()}
        for model in models:
            wanted[model.chrom][self.panel.find(model)[0]] = True
        rows = {chrom: np.flatnonzero(flags) for chrom, flags in wanted.items()}
        with self.panel.reading(rows, _MOST_SAMPLES) as calls:
            found = {
                model.name: self._matched(model, calls, min_kept)
                for model in self.panel.in_reading_order(models)
            }
        return [found[model.name] for model in models]

    def window(self, model: GeneModel) -> pa.Table:
        """The SNPs of the window that the target has, as it lists them, with `z` if the fit has it."""
        if self.windows is None:
            ours = self.panel.variants[model.chrom].take(self.panel.window(model))
        else:
            ours = self.windows[model.gene["gene_id"]]
        keys = keys_of(ours)
        once = np.unique(keys, return_index=True)[1]
        once = np.sort(once[self._usable(model.chrom, keys[once])])
        ours = ours.take(once)
        theirs = self.target.variants(model.chrom, self.target.rows(model.chrom, keys[once])).select(NAMING)
        if self.windows is None:
            return theirs
        return theirs.append_column("z", pa.array(ours["z"].to_numpy() * signs(ours, theirs)))

    def _usable(self, chrom: str, keys: Integers) -> np.ndarray[Any, Any]:
        return (self.target.rows(chrom, keys) >= 0) & shows_its_strand(keys)

    def _matched(self, model: GeneModel, calls: ModelCalls, min_kept: float) -> GeneModel | LeftOut:
        gene_id, keys = model.gene["gene_id"], self.panel.keys[model.chrom]
        if not self.target.has(model.chrom):
            return LeftOut(gene_id, "chromosome_not_in_target", 0.0)
        rows, turned = self.panel.find(model)
        # From here on, weights are for the allele that the panel counts.
        weights = turned * np.array([snp.twas_weight for snp in model.snps])
        sds, stays = np.array([snp.sd for snp in model.snps]), self._usable(model.chrom, keys[rows])
        if stays.all():
            return replace(model, snps=self._in_target(model.chrom, rows, weights, sds))
        own = centred(calls.of(model, rows).astype(np.float64))
        if not own[~stays].any(axis=1).all():
            return LeftOut(gene_id, "snp_does_not_vary")
        candidates, snps, candidate_sds = self._candidates(model, calls)
        added, kept = replace_lost(snps, weights[stays] @ own[stays], weights[~stays] @ own[~stays])
        proxies = np.flatnonzero(added)
        if kept < min_kept or not (len(proxies) or stays.any()):
            return LeftOut(gene_id, "too_little_kept", kept)
        together = (
            np.concatenate([rows[stays], candidates[proxies]]),
            np.concatenate([weights[stays], (added / candidate_sds)[proxies]]),
            np.concatenate([sds[stays], candidate_sds[proxies]]),
        )
        return replace(model, snps=self._in_target(model.chrom, *together), kept=kept)

    def _candidates(self, model: GeneModel, calls: ModelCalls) -> tuple[Integers, Floats, Floats]:
        """The target's SNPs that pass the fit's filters: their rows, standardized genotypes and SDs."""
        rows = self.panel.window(model)
        keys = self.panel.keys[model.chrom][rows]
        allowed = self._usable(model.chrom, keys)
        if self.windows is not None:
            allowed &= np.isin(keys, keys_of(self.windows[model.gene["gene_id"]]))
        if not allowed.any():
            return rows[allowed], calls.of(model, self.panel.find(model)[0])[:0], np.empty(0)
        counts = calls.of(model, rows := rows[allowed])
        called = (~np.isnan(counts)).mean(axis=1)
        frequencies = np.nansum(counts, axis=1) / np.maximum(2 * called * counts.shape[1], 1)
        snps = centred(counts)
        sds = snps.std(axis=1, ddof=1)
        common = np.minimum(frequencies, 1 - frequencies) >= self.options["maf"]
        passes = common & (1 - called <= self.options["geno"]) & (sds > 0)
        return rows[passes], snps[passes] / sds[passes, None], sds[passes].astype(np.float64)

    def _in_target(self, chrom: str, rows: Integers, weights: Floats, sds: Floats) -> list[Snp]:
        """From weights on rows of the panel, which may repeat."""
        places = self.target.rows(chrom, self.panel.keys[chrom][rows])
        turned = signs(self.panel.variants[chrom].take(rows), self.target.variants(chrom, places))
        distinct, firsts, repeats = np.unique(places, return_index=True, return_inverse=True)
        totals, listed = np.bincount(repeats, weights * turned), self.target.variants(chrom, distinct)
        snps = [
            Snp(**(row | {"chrom": chrom}), twas_weight=weight, sd=sd)
            for row, weight, sd in zip(listed.to_pylist(), totals.tolist(), sds[firsts].tolist(), strict=True)
        ]
        return sorted(snps, key=lambda snp: snp.position)


# Without --match, clients find the study's variants by the study's IDs, which may name more than one.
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
