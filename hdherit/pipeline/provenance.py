"""Writes the record of a run: its options, its inputs and their checksums."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

import hdherit
from hdherit.estimators.learned.prior import LearnedPrior
from hdherit.inputs.genotypes.interface import Genotypes
from hdherit.inputs.in_memory import as_given
from hdherit.inputs.study import Sources, Study
from hdherit.inputs.tables.on_disk import in_blocks
from hdherit.model.priors import PRIORS
from hdherit.pipeline.options import ScanOptions
from hdherit.relatedness.cohort import Cohort
from hdherit.results.provenance import FORMAT_VERSION, without_names

_HASHED_WHOLE = 2**28
_SAMPLED_BLOCKS, _BLOCK_BYTES = 64, 2**18


def describe_run(command: str, sources: Sources, cohort: Cohort, options: ScanOptions) -> dict[str, Any]:
    """The provenance that is known before any gene is fitted."""
    study = cohort.as_read
    files = {name: each for name, each in vars(options).items() if isinstance(each, Path)}
    record: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "version": hdherit.__version__,
        "command": command,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "options": asdict(options) | dict.fromkeys(files, "file"),
        "priors": asdict(PRIORS),
        "inputs": _named_inputs(sources) | files,
        "digests": {
            "code": _code_digest(),
            **table_digests(study),
            **_genotype_digests(study.genotypes),
            **_list_digests(sources),
            "kinship": _kinship_digest(cohort),
            **({"prior": _file_digest(options.prior)} if options.prior else {}),
        },
        "counts": dict(study.counts),
        "cohort": cohort.record,
        "preparation": without_names(dict(study.preparation)),
    }
    if options.prior and LearnedPrior.read(options.prior).is_default:
        record["options"] = record["options"] | {"prior": None}  # the methods must not call it learned
    # Through JSON, so that it compares equal to one read from a file.
    return dict(json.loads(json.dumps(record, default=as_given)))


def _named_inputs(sources: Sources) -> dict[str, Any]:
    named = {name: value for name, value in vars(sources).items() if name != "genotypes" and value}
    return named if sources.genotypes is None else {"genotypes": "pandas-plink array", **named}


@cache
def _code_digest() -> str:
    """Tells apart two checkouts that state the same version."""
    return _digest(*(path.read_bytes() for path in sorted(Path(hdherit.__file__).parent.rglob("*.py"))))


def table_digests(study: Study) -> dict[str, str]:
    genes = study.genes
    return {
        "samples": _digest(list(study.samples)),
        "genes": _digest(list(genes.ids), list(genes.chrom), genes.start, genes.end, genes.strand),
        **({"groups": _digest(list(genes.groups))} if genes.groups else {}),
        "expression": _digest(genes.values),
        "covariates": _digest(study.covariates),
        **({} if study.weights is None else {"sample weights": _digest(study.weights)}),
        **({} if study.level is None else {"overall level": _digest(study.level.sums[-1].round(4) + 0.0)}),
    }


def _genotype_digests(genotypes: Genotypes) -> dict[str, str]:
    return {
        "variants": _digest(list(genotypes.positions), *genotypes.positions.values()),
        "genotypes": _digest([_file_digest(path) for path in genotypes.files]),
    }


def _list_digests(sources: Sources) -> dict[str, str]:
    """Two lists can leave the same positions and yet other variants."""
    lists = {"--extract list": sources.extract, "--exclude list": sources.exclude}
    return {name: _file_digest(path) for name, path in lists.items() if path and path.is_file()}


def _kinship_digest(cohort: Cohort) -> str:
    """Of the decision and any file; the matrix itself differs between machines in its last digits."""
    decision = [value for name, value in cohort.record.items() if name not in ("shift", "sexes_equalized")]
    return _digest(decision, [_file_digest(path) for path in cohort.files])


def _file_digest(path: Path) -> str:
    """Of the content; of a large file, which no chunk should read whole, its size, time and a sample."""
    digest, status = sha256(), path.stat()
    with path.open("rb") as file:
        if status.st_size <= _HASHED_WHOLE:
            while block := file.read(_BLOCK_BYTES):
                digest.update(block)
        else:
            digest.update(f"{status.st_size} {int(status.st_mtime)}".encode())
            for offset in np.linspace(0, status.st_size - _BLOCK_BYTES, _SAMPLED_BLOCKS):
                file.seek(int(offset))
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()


def _digest(*parts: bytes | list[Any] | np.ndarray[Any, Any]) -> str:
    digest = sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            for rows in in_blocks(part) if part.ndim == 2 else [slice(None)]:
                digest.update(np.ascontiguousarray(part[rows]).ravel().data)
        else:
            digest.update(part if isinstance(part, bytes) else json.dumps(part).encode())
        digest.update(b"\0")
    return digest.hexdigest()[:32]
