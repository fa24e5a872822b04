"""Each model, expressed in the SNPs of a target and under its IDs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from hdherit.analyses.export.models import GeneModel, LeftOut, Snp
from hdherit.analyses.export.panel import ExportPanel, ModelCalls, centred
from hdherit.analyses.export.proxies import replace_lost
from hdherit.analyses.export.target import Target
from hdherit.analyses.export.variants import NAMING, keys_of, shows_its_strand, signs
from hdherit.arrays import Floats, Integers
from hdherit.results.streamed import RowsByGene

_MOST_SAMPLES = 2000  # enough for LD between common SNPs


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
