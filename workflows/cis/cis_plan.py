"""From the workflow's config to the arguments of each hdherit command. Mistakes stop it before any job."""

import logging
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from hashlib import sha256
from pathlib import Path
from typing import Any

from cis_schemas import check

import hdherit
from hdherit import InputError
from hdherit.analyses.export.target_file import target_files
from hdherit.inputs.gene_sets import read_gene_sets
from hdherit.inputs.genotypes.filesets import genotype_files
from hdherit.inputs.kinship import kinship_files
from hdherit.inputs.sources import OF_SUMSTATS, gather_sources
from hdherit.inputs.tables.text import require_file
from hdherit.inputs.tissue_sheet import Tissue, read_tissues
from hdherit.pipeline.options import ScanOptions, resolve_options
from hdherit.results.files import folder_files
from hdherit.results.provenance import private_folder

_HERE = Path(__file__).parent
_SAMPLE = {"tissues": _HERE / "sample_tissues.tsv", "bfile": _HERE.parents[1] / "data/sample/genotypes"}
_FORMATS = ("bfile", "pfile", "vcf", "bgen")
_GENOTYPES = (*_FORMATS, "sample")
_SHARED_FILES = ("sample", "regions", "annotation", "keep", "remove", "extract", "exclude", "id_map", "genes")
_WORDS = ("counts", "overall_level", "mismatched")
_LISTS = ("expression_pcs", "categorical", "numeric", "missing", *OF_SUMSTATS)
_WORD_OR_FILE = ("sample_weights", "phenotype_groups")
_OF_RUN_ALONE = ("also", "prior", "phenotype_groups")
# Snakemake reads braces in its inputs and outputs as wildcards, and its job scripts do not protect the rest.
_UNSAFE_FOR_SNAKEMAKE = re.compile(r"""[{}'"$`\\\x00-\x1f]|^-""")


@dataclass(frozen=True)
class Setting:
    key: str
    value: object
    files: tuple[Path, ...] = ()

    @property
    def argument(self) -> str:
        return f"--{self.key.replace('_', '-')}" + ("" if self.value is True else f"={self.value}")


@dataclass(frozen=True)
class Command:
    settings: list[Setting]
    # What it also depends on, in files that its own files name.
    others: tuple[str, ...] = ()

    def only(self, keys: Iterable[str]) -> "Command":
        return Command([setting for setting in self.settings if setting.key in keys])

    def without(self, keys: Iterable[str]) -> "Command":
        return Command([setting for setting in self.settings if setting.key not in keys])

    @property
    def arguments(self) -> list[str]:
        return [setting.argument for setting in self.settings]

    @property
    def files(self) -> list[Path]:
        return [path for setting in self.settings for path in setting.files]

    @property
    def inputs(self) -> list[str]:
        """The files that Snakemake may be told of. The fingerprint covers the others too."""
        return [name for name in map(str, self.files) if not _UNSAFE_FOR_SNAKEMAKE.search(name)]

    @property
    def fingerprint(self) -> str:
        """Changes with the version, an option or a file, even one replaced by an older file."""
        stamps = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, self.files)]
        return sha256(repr((hdherit.__version__, self.arguments, stamps, *self.others)).encode()).hexdigest()


@dataclass(frozen=True)
class Plan:
    runs: dict[str, Command]  # by the name of the tissue's results
    partitions: dict[str, Command]  # the same; empty unless each tissue learns its prior
    kinship: Command | None  # None if the config names a file, or turns it off
    comparison: Command | None
    pooling: Command
    weights: list[str]  # the formats to export
    match: list[Setting]

    def export(self, tissue: str, client: str) -> Command:
        """S-PrediXcan's files hold the LD among each gene's SNPs, and matching weights needs it."""
        needs_ld = client == "predictdb" or (self.match and client != "susie")
        genotypes = self.runs[tissue].only((*_GENOTYPES, "keep", "remove") if needs_ld else ())
        return Command([*genotypes.settings, *self.match])


def plan_commands(config: dict[str, Any]) -> Plan:
    check(config, "config", "Config")
    given = {key: value for key, value in config.items() if value is not None}
    _check_out(given["out"])
    if not given.keys() & {"tissues", *_FORMATS}:
        logging.getLogger(__name__).warning("The config names no data, so the sample is analysed.")
        given |= _SAMPLE
    if "tissues" not in given or len(given.keys() & _FORMATS) != 1:
        raise InputError("Config: give tissues, and exactly one of bfile, pfile, vcf and bgen.")

    prior = given.pop("prior")
    options, resolved = _analysis_options(given)
    if resolved.negative_control and given.get("weights"):
        raise InputError("Config: weights from a negative control would be of no use. Leave out one of them.")
    if _word(prior) not in ("auto", "yes", "none", "no"):
        options.append(_file("prior", _path(prior)))
    genotypes = _genotypes(given)
    shared = {key: _path(given[key]) for key in _SHARED_FILES if key in given}
    covariates = [_file("covariates", _path(name)) for name in _as_list(given.get("covariates", []))]

    def command(files: dict[str, Path], n: str | None = None) -> Command:
        # A tissue's own file replaces the shared one, but covariates add up.
        own = [*(_file(*item) for item in sorted((shared | files).items())), *[Setting("n", n)] * bool(n)]
        return Command(
            [genotypes, *covariates, *own, *Command(options).without([s.key for s in own]).settings]
        )

    sheet = _path(given["tissues"])
    tissues = read_tissues(sheet, allow_sumstats=True)
    runs = {tissue.label: command(tissue.files, tissue.n) for tissue in tissues}
    of_samples = "expression" in tissues[0].files
    if of_samples and (misplaced := [key for key in OF_SUMSTATS if key in given]):
        raise InputError(f"Config: {misplaced[0]} describes summary statistics, and the sheet names none.")
    if given["associations"] and (resolved.negative_control or not of_samples):
        raise InputError("Config: associations needs each sample's expression, and no negative_control.")
    has_cis_windows = "regions" not in given and not resolved.negative_control
    # Pruning drops most causal SNPs, so there would be nothing to learn.
    learns = _word(prior) in ("auto", "yes") and has_cis_windows and resolved.prune is None
    partitions = _partitions(given, runs if learns else {})
    runs |= {label: Command(runs[label].settings, (own.fingerprint,)) for label, own in partitions.items()}
    kinship = _kinship(command({}), tissues) if resolved.kinship == "auto" and of_samples else None
    comparison = None
    if len(tissues) > 1 and given["compare"] and has_cis_windows and of_samples:
        others = tuple(f"{tissue.name} {command(tissue.files).fingerprint}" for tissue in tissues)
        comparison = Command(
            [Setting("tissues", sheet), *command({}).without(_OF_RUN_ALONE).settings], others
        )
    weights, targets = _as_list(given.get("weights", [])), map(_path, _as_list(given.get("match", [])))
    match = [Setting("match", path, tuple(target_files(path))) for path in targets]
    if "fusion" in weights and not match:
        raise InputError("Config: weights for fusion need match, the .bim of FUSION's LD reference.")
    return Plan(runs, partitions, kinship, comparison, _pooling(given, comparison), weights, match)


def finemap_files(folder: Path) -> list[Path]:
    """Not the folders themselves, which Snakemake would empty of their checkpoints before a retry."""
    return [*(folder / name for name in folder_files(["snps"])), private_folder(folder) / "windows.parquet"]


def _check_out(out: str) -> None:
    if _UNSAFE_FOR_SNAKEMAKE.search(str(Path(out))) or out.startswith("~"):
        raise InputError(
            f"Config, out: Snakemake cannot write safely to {out!r}. Choose a path without braces, quotes, "
            "$ or backslashes, and not starting with - or ~."
        )


def _genotypes(given: dict[str, Any]) -> Setting:
    (key,) = given.keys() & _FORMATS
    paths = {name: _path(given[name]) for name in given.keys() & _GENOTYPES}
    filesets = genotype_files(gather_sources(**paths)).values()
    return Setting(key, _path(given[key]), tuple(path for fileset in filesets for path in fileset.paths))


def _kinship(shared: Command, tissues: list[Tissue]) -> Command:
    """It must hold every tissue's samples, so a list that any tissue replaces does not narrow it."""
    lists = [key for key in ("keep", "remove") if not any(key in tissue.files for tissue in tissues)]
    return shared.only((*_GENOTYPES, "extract", "exclude", *lists))


def _partitions(given: dict[str, Any], runs: dict[str, Command]) -> dict[str, Command]:
    sets = [_file("snp_sets", _path(name)) for name in _as_list(given.get("snp_sets", []))]
    if sets and not runs:
        raise InputError("Config: snp_sets is for learning a prior, which this config does not do.")
    return {label: Command([*run.without(_OF_RUN_ALONE).settings, *sets]) for label, run in runs.items()}


def _pooling(given: dict[str, Any], comparison: Command | None) -> Command:
    if "groups" not in given:
        return Command([])
    if comparison is None:
        raise InputError("Config: groups is for a comparison, which this config does not make.")
    read_gene_sets(_path(given["groups"]))
    return Command([_file("groups", _path(given["groups"]))])


def _analysis_options(given: dict[str, Any]) -> tuple[list[Setting], ScanOptions]:
    readers = {
        **dict.fromkeys(("preset", *(field.name for field in fields(ScanOptions))), _word),
        **dict.fromkeys(("maf", "geno", "level"), float),
        "seed": int,
        "negative_control": bool,
        "prune": lambda value: "off" if value is False else str(value),
        "also": _joined,
        "kinship": os.path.expanduser,
    }
    options = {key: read(given[key]) for key, read in readers.items() if key in given}
    resolved = resolve_options(**options)
    reading = {key: _word(given[key]) for key in _WORDS if key in given}
    reading |= {key: _joined(given[key]) for key in _LISTS if key in given}
    gather_sources(**reading)
    chromosomes = {"chr": _joined(given["chr"])} if "chr" in given else {}
    # With auto, the jobs get the kinship that the workflow computes.
    kinship = options.pop("kinship", "auto")
    settings = [Setting(*item) for item in (options | reading | chromosomes).items() if item[1] is not False]
    for key in (key for key in _WORD_OR_FILE if key in given):
        is_word = (word := _word(given[key])) in ("auto", "none")
        settings.append(Setting(key, word) if is_word else _file(key, _path(given[key])))
    if isinstance(resolved.kinship, Path):
        files = tuple(kinship_files(resolved.kinship))
        settings.append(Setting("kinship", resolved.kinship, files))
    elif kinship.lower() == "none":
        settings.append(Setting("kinship", "none"))
    return settings, resolved


def _file(key: str, path: Path) -> Setting:
    require_file(path)
    return Setting(key, path, (path,))


def _path(name: str | Path) -> Path:
    return Path(os.path.expanduser(name))


def _word(value: Any) -> str:
    """YAML reads yes and no as booleans."""
    return ("yes" if value else "no") if isinstance(value, bool) else str(value).lower()


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _joined(value: Any) -> str:
    return ",".join(map(str, _as_list(value)))
