"""What a scan settles first if its windows are the regions of a file."""

from dataclasses import replace

from hdherit.errors import InputError
from hdherit.estimators.estimator import Estimator
from hdherit.estimators.region_error import ESTIMATOR, INFLATION_COLUMNS
from hdherit.inputs.study import Sources, Study
from hdherit.pipeline.options import ScanOptions
from hdherit.windows.leakage import leakage
from hdherit.windows.plan import Plan


def region_options(sources: Sources, options: ScanOptions) -> ScanOptions:
    """A region is a window without flanks."""
    if sources.regions is None:
        return options
    refused = {
        "--annotation": sources.annotation is not None,
        "--window": options.window not in (0, ScanOptions().window),
        "--anchor": options.anchor != "gene",
        "--negative-control": options.negative_control,
        "--prior": options.prior is not None,
        "--phenotype-groups": sources.phenotype_groups not in ("auto", "none"),
    }
    if given := [flag for flag, applies in refused.items() if applies]:
        raise InputError(
            f"{given[0]} is about genes and their cis windows, which --regions replaces. Leave it out."
        )
    return replace(options, window=0)


def region_estimator(study: Study, plan: Plan, options: ScanOptions, has_panel: bool) -> Estimator:
    """It gives each region's standard error, and records what the total needs."""
    columns = ESTIMATOR.columns + INFLATION_COLUMNS * has_panel
    return replace(
        ESTIMATOR,
        columns=columns,
        settings={"region_leakage": round(leakage(study, plan.ranges, options.maf), 2)},
    )
