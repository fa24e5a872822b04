"""From the genotype option to its files, one or one for each chromosome."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from shlex import quote

import numpy as np

from hdherit.arrays import Integers
from hdherit.errors import InputError, require_extra
from hdherit.inputs.chromosomes import PLACEHOLDER, chromosome_paths
from hdherit.inputs.genotypes.plink import BFILE, PFILE, PlinkFile, fileset_prefix
from hdherit.inputs.genotypes.sites import GenotypeFile
from hdherit.inputs.study import Sources
from hdherit.inputs.tables.text import examples, open_bytes, read_lines

_COUNT = re.compile(r"[01](\.\d+)?|2(\.0+)?|NA|nan|-[19]")
_ENDINGS = (".bgen", ".ped", ".tped", ".traw", ".raw", ".vcf", ".vcf.gz", ".bcf")


def refuse_other_format(given: Path, option: str) -> None:
    """Raises if `given`, a file or a prefix, is in a format that can be named."""
    candidates = (given, *(Path(f"{given}{ending}") for ending in _ENDINGS))
    if (path := next(filter(Path.is_file, candidates), None)) and (advice := _advice(path, option)):
        raise InputError(f"{path} is {advice}")


def _advice(path: Path, option: str) -> str | None:
    with open_bytes(path) as content:
        start = content.read(20)
    prefix = quote(str(path.with_suffix("")))
    if start.removeprefix(BOM_UTF8).startswith((b"##", b"#CHROM", b"BCF\x02")):
        return None if option == "--vcf" else "a VCF or BCF file. Use --vcf."
    if start.startswith(b"\x6c\x1b"):
        return f"a PLINK file. Use {'--pfile' if path.suffix == '.pgen' else '--bfile'}."
    if start[16:] == b"bgen" or path.suffix == ".bgen":
        return None if option == "--bgen" else "a BGEN file. Use --bgen."
    if path.suffix == ".ped":
        return _convert("a PLINK text fileset", f"--pedmap {prefix}")
    if path.suffix == ".tped":
        return _convert("a PLINK text fileset", f"--tfile {prefix}")
    if b"\0" not in start and _is_matrix_of_counts(path):
        return (
            "a text matrix of allele counts (0, 1 and 2), which hdherit does not read. Give the PLINK or "
            "VCF files that it was made from. Or write a line for each variant (chromosome, position, ID, "
            "two alleles, counts) without a header, list the samples in a .fam, run `plink2 --import-dosage "
            "FILE noheader skip0=2 chr-col-num=1 pos-col-num=2 format=1 --fam FAM --make-pgen --out "
            "converted`, and give --pfile converted."
        )
    return None


def _convert(what: str, source: str) -> str:
    return (
        f"{what}, which hdherit does not read. Run `plink2 {source} --make-pgen --out converted`, "
        "and give --pfile converted."
    )


def _is_matrix_of_counts(path: Path) -> bool:
    """Judged by the later half of some lines below any header."""
    rows = [re.split(r"[\s,;]+", line.text.strip()) for line in islice(read_lines(path), 1, 4)]
    return bool(rows) and all(
        len(row) > 6 and all(map(_COUNT.fullmatch, row[max(len(row) // 2, 6) :])) for row in rows
    )


def genotype_files(sources: Sources) -> dict[str, GenotypeFile]:
    """By the text that stands for {chrom}, which is empty for a single file."""
    given = [
        name for name in ("bfile", "pfile", "vcf", "bgen", "genotypes") if getattr(sources, name) is not None
    ]
    if len(given) != 1:
        got = f", not {' and '.join(given)}" if given else ""
        raise InputError(f"Give the genotypes with exactly one of --bfile, --pfile, --vcf and --bgen{got}.")
    if sources.bgen is not None:
        return _bgen_files(sources.bgen, sources.sample)
    if sources.sample is not None:
        raise InputError("--sample names the samples of --bgen. To choose samples, give --keep.")
    if sources.vcf is not None:
        paths = _whole_files(sources.vcf, "--vcf")
        require_extra("cyvcf2", "vcf", "Reading VCF and BCF")
        from hdherit.inputs.genotypes.vcf import VcfFile

        return {label: VcfFile(path) for label, path in paths.items()}
    for option, path, suffixes in (("--bfile", sources.bfile, BFILE), ("--pfile", sources.pfile, PFILE)):
        if path is not None:
            prefixes = _expand(fileset_prefix(path, suffixes), suffixes[0], option)
            if not any(Path(prefixes.get("", "") + calls[0]).exists() for calls in (BFILE, PFILE)):
                refuse_other_format(path, option)
            return {label: PlinkFile(prefix, suffixes) for label, prefix in prefixes.items()}
    from hdherit.inputs.genotypes.pandas_plink import PandasPlinkArray

    return {"": PandasPlinkArray(sources.genotypes)}


def _bgen_files(pattern: Path, sample: Path | None) -> dict[str, GenotypeFile]:
    paths = _whole_files(pattern, "--bgen")
    require_extra("bgen", "bgen", "Reading BGEN")
    from hdherit.inputs.genotypes.bgen import BgenFile

    return {
        label: BgenFile(path, sample and Path(str(sample).replace(PLACEHOLDER, label)), label)
        for label, path in paths.items()
    }


def _whole_files(pattern: Path, option: str) -> dict[str, Path]:
    paths = {label: Path(path) for label, path in _expand(str(pattern), "", option).items()}
    if (first := next(iter(paths.values()))).is_file():
        refuse_other_format(first, option)
    return paths


def _expand(pattern: str, suffix: str, option: str) -> dict[str, str]:
    if not (paths := chromosome_paths(pattern, suffix)):
        refuse_other_format(Path(pattern.replace(PLACEHOLDER, "1")), option)
        raise InputError(f"No file matches {pattern}{suffix}. Check the path.")
    return paths


def sample_places(reference: GenotypeFile, file: GenotypeFile, samples: Sequence[int]) -> Integers:
    """Where `file` keeps these samples of `reference`."""
    if file.samples == reference.samples:
        return np.array(samples, dtype=np.int64)
    copies = Counter(file.samples)
    places = {sample: place for place, sample in enumerate(file.samples) if copies[sample] == 1}
    wanted = [reference.samples[sample] for sample in samples]
    if absent := [sample[1] for sample in wanted if sample not in places]:
        raise InputError(
            f"{file.name} lacks or repeats samples of {reference.name}: {examples(absent)}. "
            "Leave them out with --remove, or analyse that chromosome in a run of its own."
        )
    return np.array([places[sample] for sample in wanted], dtype=np.int64)
