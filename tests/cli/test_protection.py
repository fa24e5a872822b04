"""No command writes over what it reads or over a finished folder, and {chrom} stands only for chromosomes."""

import errno
import fcntl
import shutil

import pytest

from hdherit import InputError, scan
from hdherit.analyses.export.target_file import target_files
from hdherit.inputs.chromosomes import chromosome_paths
from tests.finemap.test_export import strong_cohort
from tests.support import ROOT, as_arguments, refusal, succeed

STUDY = "--bfile g --expression e.tsv --annotation a.tsv --window 200 --threads 1"
SUMSTATS = "--bfile g --sumstats gwas.{chrom}.parquet --annotation a.tsv --ld in-sample --window 200"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protected")
    files = strong_cohort(["first", "second"]).write(folder)
    files["expression"].rename(folder / "e.tsv")
    files["annotation"].rename(folder / "a.tsv")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        succeed("finemap", *STUDY.split(), "--associations", "gwas.1.parquet", "--out", "fit")
        succeed("run", *STUDY.split(), "--chunk", "1/1", "--out", "part.tsv")
        succeed("export", "fit", "--format", "plink", "--out", "scores")
    shutil.copytree(folder / "fit", folder / "copy", ignore=shutil.ignore_patterns(".*"))
    shutil.copy(ROOT / "tests/cli/format_3/partition/prior.json", folder / "learned.tsv.json")
    for name in ("k.grm.bin", "k.grm.id", "c1.bgen", "c1.sample", "out.tsv.groups.tsv"):
        (folder / name).write_text("first\n")
    for link, name in (("ids", "k.grm.id"), ("link", "fit/genes.tsv"), ("people", "c1.sample")):
        (folder / f"{link}.tsv").symlink_to(name)
    return folder


@pytest.fixture
def folder(written, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(written, tmp_path / "here", symlinks=True))
    return tmp_path / "here"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"run {SUMSTATS} --out gwas.1.parquet", "input"),
        (f"run {SUMSTATS} --associations gwas.1.parquet --out h2.tsv", "input"),
        (f"finemap {SUMSTATS} --associations gwas.1.parquet --out other", "input"),
        (f"run {STUDY} --prior learned.tsv.json --out learned.tsv", "input"),
        (f"effects {STUDY} --gene first --prior learned.tsv.json --out learned.tsv", "input"),
        (f"run {STUDY} --kinship k --out ids.tsv", "input"),
        (f"run {STUDY} --genes out.tsv.groups.tsv --out out.tsv", "input"),
        ("run --bgen c{chrom}.bgen --expression e.tsv --out people.tsv", "input"),
        ("kinship --bfile g --if-possible --out g.fam", "input"),
        (f"run {STUDY} --out fit/genes.tsv", "finished results"),
        (f"run {STUDY} --out link.tsv", "finished results"),
        (f"run {STUDY} --out copy/snps.parquet", "finished results"),
        (f"run {STUDY} --out fit.private/windows.parquet", "finished results"),
        (f"effects {STUDY} --gene first --out fit/snps.parquet", "finished results"),
        ("merge part.tsv --out scores/models.tsv", "finished results"),
        ("kinship --bfile g --if-possible --out fit/genes.tsv.json", "finished results"),
        ("export fit --format predictdb --bfile g --remove scores/models.tsv --out scores", "input"),
    ],
)
def test_nothing_that_must_stay_is_replaced(folder, command, cause):
    before = contents(folder)
    assert cause in refusal(*command.split())
    assert contents(folder) == before


def test_python_protects_its_inputs_too(folder):
    with pytest.raises(InputError, match="one of the input files"):
        scan(bfile="g", sumstats="gwas.{chrom}.parquet", associations="gwas.1.parquet")


def test_a_run_may_be_repeated_among_its_inputs_and_inside_a_finished_folder(folder):
    for out in ("gwas.h2.parquet", "fit/h2.tsv") * 2:
        log = succeed("run", *SUMSTATS.split(), "--threads", 1, "--out", out).stderr
    assert log.count("stands only for chromosomes: 'gwas.h2.parquet'") == 1
    assert [path.name for path in target_files(folder / "gwas.{chrom}.parquet")] == ["gwas.1.parquet"]


def test_a_folder_whose_name_ends_in_private_keeps_its_own_results(folder):
    succeed("finemap", *STUDY.split(), "--out", "mine.private")
    before = contents(folder / "mine.private")
    succeed("finemap", *STUDY.split(), "--out", "mine")
    assert before.items() < contents(folder / "mine.private").items()


@pytest.mark.parametrize(
    "names",
    [
        "1 02 chr10 X chrY MT chrM PAR1 X_nonPAR chrUn chr1_KI270706v1_random",
        "2L 3R 4 1A IV XVI LG7 scaffold_12 NC_035161.2",
        "Gm01 Gm02 Pt",
        "chrA1 chrB4 chrX",
    ],
)
def test_chrom_stands_for_chromosomes_alone(tmp_path, names):
    others = ["all", "EUR", "1.pruned", *["h2", "v2", "22_results"] * ("1 " in names[:2])]
    for name in (*names.split(), *others):
        (tmp_path / f"gwas.{name}.tsv").touch()
    assert set(chromosome_paths(str(tmp_path / "gwas.{chrom}.tsv"))) == set(names.split())


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_serves(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "no locks")

    monkeypatch.setattr(fcntl, "lockf", refuse)
    files = as_arguments(strong_cohort(["gene"]).write(tmp_path))
    succeed("finemap", *files, "--associations", tmp_path / "a.parquet", "--out", tmp_path / "fit")
    succeed("export", tmp_path / "fit", "--format", "susie", "--out", tmp_path / "signals")
    assert not list(tmp_path.rglob("*.lock"))
