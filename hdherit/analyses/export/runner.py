"""A whole run of `export`: checks, the models and their folder."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import hdherit
from hdherit.analyses.export.fusion import write_fusion
from hdherit.analyses.export.matching import Matcher, with_distinct_ids
from hdherit.analyses.export.models import (
    Filters,
    FinemapFolder,
    GeneModel,
    LeftOut,
    filtered_columns,
    read_fit,
    read_models,
)
from hdherit.analyses.export.panel import ExportPanel, check_population
from hdherit.analyses.export.plink import write_plink
from hdherit.analyses.export.predictdb import write_predictdb
from hdherit.analyses.export.susie import SIGNALS, study_variants, write_susie
from hdherit.analyses.export.target import Target
from hdherit.analyses.export.target_file import target_files
from hdherit.errors import InputError
from hdherit.inputs.genotypes.aligned import load_genotypes_alone
from hdherit.inputs.in_memory import as_given
from hdherit.inputs.sources import input_files
from hdherit.inputs.study import Sources
from hdherit.inputs.tables.text import counted
from hdherit.results.atomic import explaining_write_errors
from hdherit.results.folder import output_folder
from hdherit.results.provenance import WHY_PRIVATE
from hdherit.results.text import tsv_lines

log = logging.getLogger(__name__)

_RECORD, _MODELS, _LEFT_OUT = "export.json", "models.tsv", "left_out.tsv"
# The first is what the client opens first.
_FILES = {
    "fusion": ["weights.pos", _MODELS, _LEFT_OUT],
    "predictdb": ["weights.db", "covariances.txt.gz", "weights.txt.gz", _MODELS, _LEFT_OUT],
    "plink": [_MODELS, _LEFT_OUT],
    "susie": [SIGNALS],
}
CLIENTS = tuple(_FILES)
_REASONS = {
    "too_little_kept": "the SNPs of --match keep too little of the model (see --min-kept)",
    "chromosome_not_in_target": "--match has no variant on the chromosome",
    "snp_does_not_vary": "a SNP of the model does not vary in the genotypes given, so it has no LD",
    "id_names_several_variants": "an ID names several of the variants (--match finds them by position)",
    "one_snp_in_window": "FUSION cannot work with a window of one SNP",
}


@dataclass(frozen=True)
class ExportRequest:
    client: str
    filters: Filters = field(default_factory=Filters)
    genotypes: Sources | None = None
    match: Sequence[Path] = ()
    genes: Path | tuple[str, ...] | None = None
    allow_empty: bool = False
    window_statistics: bool = False


def export(folder: Path, request: ExportRequest, out: Path) -> None:
    inputs = [
        *(file for path in request.match for file in target_files(path, quiet=True)),
        *(input_files(request.genotypes) if request.genotypes else ()),
        *([request.genes] if isinstance(request.genes, Path) else ()),
    ]
    with output_folder(out, "export", [*_FILES[request.client], _RECORD], inputs) as output:
        fit = read_fit(folder)
        write = _export_signals if request.client == "susie" else _export_models
        record, summary = write(fit, request, output.new)
        record = {
            "version": hdherit.__version__,
            "format": request.client,
            **record,
            "finemap": fit.provenance,
        }
        record["window_statistics"] = request.window_statistics
        record |= {"match": request.match, "files": sorted(path.name for path in output.new.iterdir())}
        with explaining_write_errors(out):
            (output.new / _RECORD).write_text(json.dumps(record, indent=2, default=as_given) + "\n")
        replaced = _earlier_format(out)
        output.publish()
    if replaced not in (None, request.client):
        log.warning(f"This replaced the {replaced} export in {out}. To keep both, give each its own --out.")
    log.info(f"Wrote {summary} to {out}")
    if request.client == "susie" or request.window_statistics:
        log.info(f"Keep {out} private: {WHY_PRIVATE}.")


def _earlier_format(out: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads((out / _RECORD).read_bytes())["format"])
    return None


def _export_signals(fit: FinemapFolder, request: ExportRequest, folder: Path) -> tuple[dict[str, Any], str]:
    if (windows := fit.windows()) is None:
        raise InputError(
            f"{fit.folder} is from an earlier hdherit, which kept no Bayes factors. Run finemap again."
        )
    genes = [gene for gene in fit.chosen(request.genes) if gene["n_credible_sets"]]
    if not genes:
        _nothing_to_export(f"No gene in {fit.folder} has a credible set.", request)
    target = (
        Target(request.match, study_variants(windows, genes), "susie") if request.match and genes else None
    )
    with explaining_write_errors(folder.parent):
        shares = write_susie(genes, windows, target, folder)
    if uncovered := sum(share < 0.5 for share in shares):
        log.warning(f"{counted(uncovered, 'signal')} lie mostly on SNPs that --match lacks; see {SIGNALS}")
    return {}, f"{counted(len(shares), 'signal')} of {counted(len(genes), 'gene')}"


def _export_models(fit: FinemapFolder, request: ExportRequest, folder: Path) -> tuple[dict[str, Any], str]:
    genes, filters, left_out = fit.chosen(request.genes), request.filters, list[LeftOut]()
    record: dict[str, Any] = asdict(filters)
    models = read_models(fit, genes, filters)
    write: Callable[[Sequence[GeneModel], Path], list[str]] = write_plink
    if not models:
        r2, p_value = filtered_columns(fit)
        _nothing_to_export(
            f"None of the {counted(len(genes), 'gene')} in {fit.folder} has {r2} of at least "
            f"{filters.min_r2:g} and {p_value} of at most {filters.max_p:g}. See --min-r2 and --max-p.",
            request,
        )
    else:
        log.info(f"Genes: {len(models):,} of {len(genes):,} pass the filters")
        if sources := request.genotypes:
            panel = ExportPanel(load_genotypes_alone(sources), models, whole_windows=bool(request.match))
            record["genotypes"] = panel.record | {"keep": sources.keep, "remove": sources.remove}
            if not (sources.keep or sources.remove):
                check_population(panel, models, fit)
        if request.match:
            target = Target(request.match, panel.variants, request.client)
            windows = fit.windows(needed=request.window_statistics)
            matcher = Matcher(panel, target, windows, fit.provenance["options"])
            models = _sifted(matcher.match(models, filters.min_kept), left_out)
        else:
            models = _sifted(with_distinct_ids(models, by_allele=request.client == "plink"), left_out)
        if request.client == "fusion":
            models, write = _for_fusion(fit, models, matcher, request.window_statistics, left_out)
        elif request.client == "predictdb":
            covariances = panel.covariances(models)
            varying = [covariances[model.name].diagonal().all() for model in models]
            models = _sifted(_unless(models, varying, "snp_does_not_vary"), left_out)
            write = partial(write_predictdb, covariances=covariances)
        _account_for(left_out, models, request)
    with explaining_write_errors(folder.parent):
        _write_index(models, write(models, folder) if models else [], folder / _MODELS)
        if left_out:
            (folder / _LEFT_OUT).write_text(tsv_lines([LeftOut._fields, *left_out]), encoding="utf-8")
    sizes = [len(model.snps) for model in models] or [0]
    return record, f"{counted(len(models), 'model')} with a median of {median(sizes):g} SNPs"


def _for_fusion(
    fit: FinemapFolder, models: list[GeneModel], matcher: Matcher, with_z: bool, left_out: list[LeftOut]
) -> tuple[list[GeneModel], Callable[[Sequence[GeneModel], Path], list[str]]]:
    # On part of a window, coloc takes two signals in LD for one.
    whole = matcher.windows is not None and fit.provenance["options"]["prune"] is None
    if not with_z:
        log.info("FUSION will give NA for colocalization and the top eQTL, which need --window-statistics.")
    elif not whole:
        log.warning(
            f"{fit.folder} is pruned, or from an earlier hdherit, and so lacks the z of every SNP. FUSION "
            "will give NA for colocalization and the top eQTL; for those, run `hdherit finemap` again."
        )
    several = [len(model.snps) > 1 or len(matcher.window(model)) > 1 for model in models]
    models = _sifted(_unless(models, several, "one_snp_in_window"), left_out)
    return models, partial(write_fusion, window_of=matcher.window, for_coloc=with_z and whole)


def _unless(models: Sequence[GeneModel], fine: Sequence[Any], reason: str) -> list[GeneModel | LeftOut]:
    return [
        model if passes else LeftOut(model.gene["gene_id"], reason, model.kept)
        for model, passes in zip(models, fine, strict=True)
    ]


def _sifted(found: Iterable[GeneModel | LeftOut], left_out: list[LeftOut]) -> list[GeneModel]:
    """The models; the others are added to `left_out`."""
    found = list(found)
    left_out.extend(each for each in found if isinstance(each, LeftOut))
    return [each for each in found if isinstance(each, GeneModel)]


def _account_for(left_out: Sequence[LeftOut], models: Sequence[GeneModel], request: ExportRequest) -> None:
    reasons = Counter(each.reason for each in left_out).most_common()
    account = "; ".join(f"{counted(count, 'gene')} because {_REASONS[reason]}" for reason, count in reasons)
    if not models:
        _nothing_to_export(f"Every gene is left out: {account}.", request)
        return
    if left_out:
        log.warning(f"Left out {account}. {_LEFT_OUT} lists them.")
    if request.match:
        kept = [model.kept for model in models]
        log.info(f"The models keep {median(kept):.1%} of their variance at the median; least {min(kept):.1%}")


def _nothing_to_export(message: str, request: ExportRequest) -> None:
    if not request.allow_empty:
        raise InputError(message)
    log.warning(message)


def _write_index(models: Sequence[GeneModel], files: list[str], path: Path) -> None:
    header = "gene_id model_id file n_snps twas_cv_r2 twas_cv_p_value twas_cv_q_value variance_kept".split()  # noqa: SIM905
    rows = []
    for model, file in zip(models, files, strict=True):
        r2, p_value = model.gene["twas_cv_r2"], model.gene["twas_cv_p_value"]
        q_value = None if p_value is None else model.q_value
        rows.append(
            (model.gene["gene_id"], model.name, file, len(model.snps), r2, p_value, q_value, model.kept)
        )
    path.write_text(tsv_lines([header, *rows]), encoding="utf-8")
