"""People who are in both the study and the panel are found, and chance at one locus is not taken for them."""

import json

import numpy as np
import pytest

import hdherit
from hdherit.estimators.reference.gene import Expected, Leftover, ReferenceGene
from tests.sumstats.studies import alleles, genotypes, position, regress, trait, write_genotypes, write_table


def overlap_in(table):
    return json.loads(table.schema.metadata[b"hdherit"])["options"]["ld_overlap"]


@pytest.mark.parametrize("r2", [0, 0.4])
@pytest.mark.parametrize("shared", [0, 80])
def test_a_small_panel_with_rare_variants_shows_only_the_people_who_are_shared(tmp_path, r2, shared):
    rng = np.random.default_rng(0)
    X = genotypes(rng, 280, 16 * 400, rarity=1.5)
    panel, people = X[:80], X[80 - shared :][:200]
    rows, genes = [], []
    for gene, snps in enumerate(np.split(np.arange(X.shape[1]), 16)):
        snps = snps[people[:, snps].std(axis=0) > 0]
        y = trait(rng, people, r2, [rng.choice(snps)])
        rows += [
            {"gene": gene, "chrom": 7, "position": position(snp), "effect_allele": alleles(snp)[0]}
            | {"other_allele": alleles(snp)[1], "beta": beta, "se": se, "n": 200, "p": p}
            for snp, beta, se, p in zip(snps, *regress(people[:, snps], y), strict=True)
        ]
        genes.append({"gene_id": gene, "chrom": 7, "start": position(snps[0]), "end": position(snps[0])})
        genes[-1]["end"] = position(snps[-1])
    table = hdherit.scan(
        bfile=write_genotypes(tmp_path / "panel", panel),
        sumstats=write_table(tmp_path / "statistics", rows),
        annotation=write_table(tmp_path / "genes", genes),
        window=0,
    )
    assert overlap_in(table) == pytest.approx(shared / 200, abs=0.05)


@pytest.mark.parametrize(
    ("seen", "apart", "overlap"), [(0.75, 0, 0.0), (0.75, 18, 0.25), (0.5, 0, 0.5), (0.9, 18, 0.0)]
)
def test_genes_at_one_locus_are_weaker_evidence(study, tmp_path, monkeypatch, seen, apart, overlap):
    leftover = Leftover(seen, Expected(1.0, 0.0), otherwise=0, tolerated=0, spread=0.3, most_overlap=1)
    monkeypatch.setattr(ReferenceGene, "leftover", lambda *_: leftover)
    rows = [{name: value for name, value in row.items() if name != "gene"} for row in study.rows[300:]]
    places = [position(10 + apart * at) for at in range(16)]
    genes = [{"gene_id": f"g{at}", "chrom": 7, "start": bp, "end": bp} for at, bp in enumerate(places)]
    files = {"sumstats": write_table(tmp_path / "a", rows), "annotation": write_table(tmp_path / "g", genes)}
    table = hdherit.scan(**study.inputs(**files, window=8000))
    assert overlap_in(table) == overlap
