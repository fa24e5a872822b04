"""Every file that a command reads, against which its outputs are checked."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hdherit.errors import InputError
from hdherit.inputs.by_chromosome import chromosome_paths
from hdherit.inputs.genotypes.plink import BFILE, PFILE, fileset_prefix
from hdherit.inputs.kinship import kinship_files
from hdherit.inputs.study import Sources


def input_files(sources: Sources, options: object = None) -> list[Path]:
    """Of any option that holds a path. Some of the files may not exist."""
    given = vars(sources) | (vars(options) if options else {})
    paths = {option: value for option, value in given.items() if isinstance(value, Path)}
    return [*sources.covariates, *(file for each in paths.items() for file in _files(*each))]


def _files(option: str, path: Path) -> Iterator[Path]:
    yield path
    endings: tuple[str, ...] = {"bfile": BFILE, "pfile": PFILE}.get(option, ("",))
    pattern = fileset_prefix(path, endings) if any(endings) else str(path)
    for name in chromosome_paths(pattern, endings[0], quiet=True).values():
        yield from (Path(name + ending) for ending in endings)
        if any(endings):
            yield Path(f"{name}{endings[1]}.zst")
        if option == "bgen":
            yield Path(name.removesuffix(".bgen") + ".sample")
    if option == "kinship":
        with suppress(InputError):  # which its reader will explain
            yield from kinship_files(path)
