"""Whether the overall level is fitted, and how."""

from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from hdherit.arrays import Floats
from hdherit.errors import InputError
from hdherit.inputs.gene_map import Scanner, centre
from hdherit.inputs.preparation.hotspots import Guard, Hotspot
from hdherit.inputs.preparation.level import ENOUGH_PLACES, Level
from hdherit.inputs.preparation.scores import evenly, reproducible, residuals, unit_residuals
from hdherit.inputs.study import OtherLoci, Sources
from hdherit.model.adjustment import covariate_basis
from hdherit.seeding import labelled_rng

# Left in the traits, a smaller share lowers r² by less than the interval of a mean allows.
_TOLERABLE_SHARE = 0.05
_LOCUS_FLANK, _LOCUS_VARIANTS, _MOST_LOCUS_DIMENSIONS = 500_000, 2000, 0.5
_VARIANTS_SCANNED, _SHUFFLES, _SLIGHT_HERITABILITY = 20_000, 50, 0.1
# Loading passes the first by chance in one small table of a thousand, so only the second stops a run.
_CLEAR_Z, _CERTAIN_Z = 4, 5
_NOTICEABLE_DOUBT = 0.5  # of the variance of a gene's slope
# Fewer phenotypes may all be of one pathway.
_FEW_PLACES = 10


@dataclass(frozen=True)
class FittedLevel:
    columns: Floats  # samples × the level, if it is a covariate
    other_loci: OtherLoci | None = None  # if each gene has its own
    account: dict[str, Any] | None = None  # None if there is nothing to say


def fit_level(
    level: Level | None, covariates: Floats, sources: Sources, guard: Guard, tells_depth: bool
) -> FittedLevel:
    """`tells_depth` is for read counts that have no other measure of it."""
    unfitted, fit_anyway = FittedLevel(covariates[:, :0]), sources.overall_level == "yes"
    if level is None:
        return unfitted
    if level.n_places < 2:
        if fit_anyway:
            raise InputError(
                "--overall-level yes needs genes that vary in 2 places of the genome, and "
                f"{sources.expression} has fewer. Give the whole table, and choose genes with --genes."
            )
        return unfitted
    share, dimensions = level.share(covariates), len(covariates) - 1 - covariates.shape[1]
    account = {"adjusted": False, "share": round(share, 3) + 0.0, "genes": len(guard.panel), "hotspots": []}
    if not fit_anyway:
        if share <= level.least_clear_share(dimensions):
            return replace(unfitted, account=account if level.n_places >= ENOUGH_PLACES else None)
        if sources.regions and not tells_depth and _may_be_heritable(level, covariates, guard):
            return replace(unfitted, account=account | {"kept_in_traits": True})
        if level.is_of_one_locus:
            _require_snps_to_explain(level, covariates, guard, sources)
            return replace(unfitted, account=account)

    as_measured, (level, left_out) = level, _without_targets(level, covariates, guard)
    column, hotspots = guard.protect(level.by_sample()[:, None], covariates)
    # Beside hidden factors, which would hold the level too, nothing but noise is left of a gene's own.
    if level.suits_every_gene or level.is_of_one_locus or share <= 0 or sources.expression_pcs:
        column = reproducible(column)
        fitted = FittedLevel(column - column.mean(axis=0))
    else:
        locations = guard.gene_map.locations(range(len(guard.gene_map.spans)))
        found = level.from_other_loci(locations, covariates)
        hotspots, snps = _moving_other_loci(found, covariates, guard, hotspots, _CLEAR_Z)
        if hotspots and level.n_places < _FEW_PLACES and not fit_anyway:
            if level.share(np.column_stack([covariates, snps])) <= level.least_clear_share(dimensions):
                return replace(unfitted, account=account)
            measured = as_measured.from_other_loci(locations, covariates)
            if certain := _moving_other_loci(measured, covariates, guard, hotspots, _CERTAIN_Z)[0]:
                raise _may_be_their_nature(
                    sources, f"are few, and all follow the SNP at {certain[0].chrom}:{certain[0].position}"
                )
        found = replace(found, sums=residuals(found.sums, covariate_basis(snps)[:, 1:]))
        is_a_gene = any(each.factor_dropped for each in hotspots)
        fitted, account["from_other_loci"] = replace(unfitted, other_loci=None if is_a_gene else found), True
    adjusted = bool(fitted.columns.size or fitted.other_loci)
    named = list({(each.chrom, each.position): asdict(each) for each in (*left_out, *hotspots)}.values())
    return replace(fitted, account=account | {"adjusted": adjusted, "hotspots": named})


def _without_targets(level: Level, covariates: Floats, guard: Guard) -> tuple[Level, list[Hotspot]]:
    """Without what any SNP does to its targets alone. Returns the SNPs for which that was clear, too."""
    if level.is_of_one_locus or not (others := level.other_factors(covariates)).size:
        return level, []
    if (ancestry := guard.following_ancestry(others)).size:
        # It moves each gene by its own amount, which would blur a SNP's targets.
        covariates = np.column_stack([covariates, ancestry])
        if not (others := level.other_factors(covariates)).size:
            return level, []
    snps, places = guard.candidates(np.column_stack([level.by_sample(), others]), covariates)
    mended, doubts = level.of_the_majority(snps, others, covariates)
    before, after = residuals(np.array([level.by_sample(), mended.by_sample()]), covariate_basis(covariates))
    follows_one = (np.abs(snps @ before) > _CLEAR_Z * before.std()).any()
    if follows_one and not guard.protect(before[:, None], covariates)[0].size:  # it is one gene's expression
        return level, []
    # A SNP that the level still follows clearly is taken out of it altogether, which leaves no doubt.
    in_doubt = (doubts > _NOTICEABLE_DOUBT) & (np.abs(snps @ after) < _CLEAR_Z * after.std())
    for number in np.flatnonzero(in_doubt)[::-1]:
        guard.note_doubt(places[number], float(doubts[number]))
    return mended, list(compress(places, np.abs(snps @ (before - after)) > _CLEAR_Z * after.std()))


def _moving_other_loci(
    found: OtherLoci, covariates: Floats, guard: Guard, suspects: list[Hotspot], least_z: float
) -> tuple[list[Hotspot], Floats]:
    """With samples × their adjusted calls. A gene's own SNP moves a small table's level too."""
    gene_map, basis = guard.gene_map, covariate_basis(covariates)
    hotspots, snps, everyone = [], [covariates[:, :0]], np.ones(len(basis), dtype=bool)
    for suspect in suspects:
        chrom, variant = guard.find(suspect)
        centre(calls := gene_map.calls(chrom, np.array([variant]), guard.samples))
        near = gene_map.near(chrom, suspect.position, _LOCUS_FLANK)
        if len(near):
            elsewhere = found.for_gene(int(near[len(near) // 2]), everyone).values
            snp, level_there = unit_residuals(np.array([calls[0], elsewhere]), basis)
            if abs(snp @ level_there) * np.sqrt(len(basis)) > least_z:
                hotspots.append(suspect)
                snps.append(residuals(calls, basis).T)
    return hotspots, np.column_stack(snps)


def _require_snps_to_explain(level: Level, covariates: Floats, guard: Guard, sources: Sources) -> None:
    """What the locus's SNPs leave of the level is loading, or the phenotypes' nature. The user must say."""
    gene_map, scanner = guard.gene_map, Scanner(guard.gene_map.genome, guard.samples)
    snps = [np.empty((0, len(scanner.places)))]
    on_x = [(chrom, gene_map.genes_on(chrom)) for chrom in gene_map.genome.x_chromosomes()]
    probed = gene_map.genotyped_genes(len(guard.panel), _LOCUS_FLANK) + on_x  # the first may be X too
    for chrom, genes in {chrom.name: (chrom, genes) for chrom, genes in probed}.values():
        if not (ends := gene_map.ends(genes)).size:
            continue
        first, stop = chrom.positions.searchsorted([ends.min() - _LOCUS_FLANK, ends.max() + _LOCUS_FLANK])
        snps += [block for _, block in scanner.snps(chrom, first + evenly(stop - first, _LOCUS_VARIANTS))]
    dimensions = len(scanner.places) - 1 - covariates.shape[1]
    _, sizes, components = np.linalg.svd(scanned := np.concatenate(snps), full_matrices=False)
    count = min(int(np.sum(sizes > 1e-3)), int(_MOST_LOCUS_DIMENSIONS * dimensions))
    # Ranks bend a strong SNP's effect alike in every phenotype, so the best one gets its square too.
    mean = scanner.unit_rows(residuals(level.by_sample()[None], covariate_basis(covariates)))[0]
    lead = scanned[np.abs(scanned @ mean).argsort()[-1:]]
    genetic = np.zeros((len(covariates), count + 2 * len(lead)))
    genetic[scanner.places] = np.concatenate([components[:count], lead, lead**2]).T
    share = level.share(np.column_stack([covariates, genetic]))
    if share > max(_TOLERABLE_SHARE, 2 * level.least_clear_share(dimensions - count)):
        raise _may_be_their_nature(sources, "lie at one locus")


def _may_be_their_nature(sources: Sources, why: str) -> InputError:
    return InputError(
        f"The phenotypes of {sources.expression} {why}, and they share more than their SNPs explain. If that "
        "is depth or loading, it would lower every r²: give the whole table and choose genes with --genes, "
        "or give --overall-level yes. If it is in their nature, as with neighbouring CpGs or a protein that "
        "regulates another, give --overall-level no."
    )


def _may_be_heritable(level: Level, covariates: Floats, guard: Guard) -> bool:
    """For traits that are fitted all over the genome. A heritable level would give them its own genetics.

    Complex traits are taken to share their nature, unless they are many and the genome shows otherwise.
    """
    gene_map = guard.gene_map
    if level.suits_every_gene and all(gene_map.spans[gene] for gene in guard.panel):
        return False
    if level.n_places < _FEW_PLACES:
        return True
    scanner, chromosomes = Scanner(gene_map.genome, guard.samples), gene_map.genome.autosomes()
    own = scanner.unit_rows(residuals(level.by_sample()[None], covariate_basis(covariates)))
    rows = np.concatenate([own, labelled_rng(0, "level").permuted(own.repeat(_SHUFFLES, axis=0), axis=1)])
    total, squares = sum(len(chrom.positions) for chrom in chromosomes), [np.empty((0, len(rows)))]
    for chrom in chromosomes:
        variants = evenly(len(chrom.positions), len(chrom.positions) * _VARIANTS_SCANNED // max(total, 1))
        squares += [(snps @ rows.T) ** 2 for _, snps in scanner.snps(chrom, variants)]
    if not len(r2 := np.concatenate(squares)):
        return True
    # The mean χ² has the variance 2/M by chance, for M independent SNPs, and a heritability h adds h·n/M.
    mean_chi2 = own.size * r2.mean(axis=0)
    excess, error = mean_chi2[0] - 1, mean_chi2[1:].std()
    return bool(excess > 2 * error or 2 * (excess + 2 * error) / (error**2 * own.size) > _SLIGHT_HERITABILITY)
