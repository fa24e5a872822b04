"""Each format under its own headings and by its own test, and the real output of some programs."""

import gzip
import subprocess

import numpy as np
import pyarrow.parquet
import pytest

import hdherit
from hdherit.inputs.sumstats import blocks, store
from hdherit.inputs.sumstats.formats import FORMATS
from hdherit.results.files import read_results
from tests.sumstats.gwas import CAUSAL, PLAIN, Gwas, N, P, people, regression_of
from tests.sumstats.studies import position, scan, write_genotypes, write_table
from tests.support import ROOT, as_arguments, program, refusal, succeed

SIZE, KIND = {"n": N}, {"trait": "quantitative"}
HEADINGS = {
    "eQTLGen": (
        "SNP=id SNPChr=chrom SNPPos=at AssessedAllele=effect OtherAllele=other Zscore=z Gene=:G NrSamples=n",
        {},
    ),
    "SMR": (
        "SNP=id Chr=chrom BP=at A1=effect A2=other Freq=f Probe=:G Probe_Chr=:7 Gene=:g b=beta SE=z_se",
        SIZE,
    ),
    "regenie": (
        "CHROM=chrom GENPOS=at ALLELE0=other ALLELE1=effect A1FREQ=f N=n TEST=:ADD-CONDTL BETA=beta "
        "SE=score_se",
        {},
    ),
    "BOLT-LMM": (
        "SNP=id CHR=chrom BP=at GENPOS=:0 ALLELE1=effect ALLELE0=other A1FREQ=f BETA=beta SE=score_se "
        "P_BOLT_LMM_INF=p",
        SIZE,
    ),
    "fastGWA": ("CHR=chrom SNP=id POS=at A1=effect A2=other N=n AF1=f BETA=beta SE=score_se P=p", {}),
    "SAIGE": (
        "CHR=chrom POS=at Allele1=other Allele2=effect AF_Allele2=f BETA=beta SE=score_se p.value=p N=n",
        {},
    ),
    "FinnGen": (
        "#chrom=chrom pos=at ref=other alt=effect pval=p mlogp=log_p beta=beta sebeta=score_se af_alt=f",
        SIZE,
    ),
    "FinnGen's meta-analyses": (
        "#CHR=chrom POS=at REF=other ALT=effect all_meta_N=:2 all_inv_var_meta_beta=beta "
        "all_inv_var_meta_sebeta=se",
        SIZE,
    ),
    "deCODE": (
        "Chrom=chrom Pos=at Name=place effectAllele=effect otherAllele=other Beta=beta SE=score_se N=n "
        "ImpMAF=f",
        {},
    ),
    "Pan-UKB, for EUR": (
        "chr=chrom pos=at ref=other alt=effect beta_meta=:0 af_EUR=f beta_EUR=beta se_EUR=score_se",
        SIZE,
    ),
    "METAL": (
        "MarkerName=place Allele1=effect Allele2=other Effect=beta StdErr=se P-value=p Direction=:++",
        SIZE,
    ),
    "METAL, weighted by sample size": ("MarkerName=id Allele1=effect Allele2=other Weight=n Zscore=z", KIND),
    "GCTA's .ma": ("SNP=id A1=effect A2=other freq=f b=beta se=se p=p N=n", {}),
    "LDSC's .sumstats": ("SNP=id N=n Z=z A1=effect A2=other", KIND),
}


@pytest.fixture(scope="module")
def gwas(tmp_path_factory):
    return Gwas.write(tmp_path_factory.mktemp("gwas"), 0.3)


@pytest.fixture(scope="module")
def expected(gwas):
    """From the samples."""
    return np.corrcoef(people()[:, CAUSAL], gwas.y)[0, 1] ** 2


def weight_and_record(gwas, out, rows, **options):
    succeed("finemap", *as_arguments(gwas.inputs(rows, out=out, **options)))
    snps = pyarrow.parquet.read_table(out / "snps.parquet").to_pylist()
    return next(row["weight"] for row in snps if row["snp"] == f"rs{CAUSAL}"), read_results(out)


@pytest.mark.parametrize("name", HEADINGS)
def test_each_format_gives_the_r2_and_the_sign_of_the_samples(gwas, expected, tmp_path, name):
    headings, options = HEADINGS[name]
    weight, results = weight_and_record(gwas, tmp_path / "out", gwas.rows(headings), **options)
    assert results.provenance["preparation"]["sumstats"]["format"] == name
    assert results.table["r2_realized"][0].as_py() == pytest.approx(expected, rel=0.025)
    assert weight * regression_of(people(), gwas.y)["beta"][CAUSAL] > 0


def test_every_format_names_its_source_and_is_in_the_manual():
    manual = (ROOT / "docs" / "summary-statistics.md").read_text()
    assert [each.name for each in FORMATS[1:] if not each.source] == []
    names = (
        each.name.removeprefix("the ").replace(",", " ").replace("'", " ").split()[0] for each in FORMATS[1:]
    )
    assert [name for name in names if f"| {name}" not in manual] == []


@pytest.mark.parametrize(
    "header", ["SAMPLE=<ID=a,TotalControls=8000,StudyType=Continuous>", 'trait=<TotalSamples="8000">']
)
def test_a_gwas_vcf_whose_rows_have_other_keys(gwas, expected, tmp_path, header):
    lines = [
        "##fileformat=VCFv4.2",
        f"##{header}",
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tstudy",
    ]
    for at, row in enumerate(gwas.rows("at=at other=other effect=effect ES=beta SE=se LP=log_p AF=f SS=n")):
        keys = [("ES", "SE", "LP", "AF", "SS"), ("ES", "SE", "SS"), ("SE", "ES", "LP")][at % 3]
        values = ":".join(str(row[key]) for key in keys)
        lines.append(
            f"7\t{row['at']}\t.\t{row['other']}\t{row['effect']}\t.\tPASS\t.\t{':'.join(keys)}:ID\t{values}:."
        )
    (path := tmp_path / "a.vcf.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    row = gwas.scan(path)
    assert (row["n_snps"], row["n_samples"]) == (P, N)
    assert row["r2_realized"] == pytest.approx(expected, rel=0.02)


def test_columns_of_alleles_overrule_the_id(gwas, tmp_path):
    rows = [
        row | {"Name": "chr{place}:{EA}:{OA}".format(**row)}
        for row in gwas.rows("place=place EA=effect OA=other beta=beta se=se n=n")
    ]
    right = weight_and_record(gwas, tmp_path / "a", gwas.rows(PLAIN))[0]
    for named in ("effect_allele=EA,other_allele=OA", "effect_allele=EA"):
        assert (
            weight_and_record(gwas, tmp_path / "b", rows, sumstats_columns=f"variant=Name,{named}")[0]
            == right
        )
    with pytest.raises(hdherit.InputError, match="add effect_allele=EA"):
        gwas.scan(rows, sumstats_columns="variant=Name")


def test_ids_that_the_genotypes_lack_are_named(gwas):
    rows = [row | {"SNP": f"{row['SNP']}x"} for row in gwas.rows(HEADINGS["LDSC's .sumstats"][0])]
    with pytest.raises(hdherit.InputError, match=r"'rs0x'.*but IDs such as 'rs0'"):
        gwas.scan(rows, **KIND)


def test_alleles_coded_1_to_4_and_rounded_effects_give_the_same(gwas):
    rows, code = gwas.rows(f"{PLAIN} log_p=log_p"), {"A": 1, "C": 2, "G": 3, "T": 4}
    exact = gwas.scan(rows)
    coded = [
        row | {name: code.get(row[name], row[name]) for name in ("effect_allele", "other_allele")}
        for row in rows
    ]
    assert gwas.scan(coded) == exact
    rounded = gwas.scan(
        [row | {name: round(row[name], 2) for name in ("beta", "se")} for row in rows], **KIND
    )
    assert rounded["r2_realized"] == pytest.approx(exact["r2_realized"], rel=0.005)


def test_strong_rows_whose_rounding_no_p_value_makes_up_for_are_refused(gwas):
    rows = [row | {name: round(row[name], 2) for name in ("beta", "se")} for row in gwas.rows(f"{PLAIN} p=p")]
    with pytest.raises(hdherit.InputError, match=r"among the strongest.*rounding"):
        gwas.scan(rows, **KIND)


def test_a_statistic_that_overflowed_is_recovered_or_its_gene_withheld(gwas):
    rows = gwas.rows(f"{PLAIN} p=p log_p=log_p")
    lost = [row | {"se": row["se"] * bool(row["p"])} for row in rows]
    assert lost[CAUSAL]["se"] == 0
    assert gwas.scan(lost)["r2_realized"] == pytest.approx(gwas.scan(rows)["r2_realized"], rel=0.005)
    assert gwas.scan(lost, sumstats_columns="log_p=none,p=p")["status"] == "impossible_statistic"


def test_n_beside_a_column_must_agree_with_it(gwas):
    with pytest.raises(hdherit.InputError, match="--n is 4,000, but the column 'n'"):
        gwas.scan(gwas.rows(PLAIN), n=4000)
    assert gwas.scan(gwas.rows(PLAIN), n=4000, sumstats_columns="n=none", **KIND)["n_samples"] == 4000


def test_a_whole_locus_without_a_weak_row_is_no_file_of_significant_pairs(gwas, expected):
    rows = gwas.rows(PLAIN)
    weak = np.flatnonzero([abs(row["beta"]) < 2 * row["se"] for row in rows])
    block = rows[weak[weak < CAUSAL].max() + 1 : weak[weak > CAUSAL].min()]
    assert gwas.scan([*block * 3, rows[weak[0]] | {"beta": 0.0}])["r2_realized"] == pytest.approx(
        expected, rel=0.03
    )


def renamed(prefix, folder, change):
    for suffix in ("bed", "fam"):
        (folder / f"g.{suffix}").write_bytes(prefix.with_suffix(f".{suffix}").read_bytes())
    lines = [line.split("\t") for line in prefix.with_suffix(".bim").read_text().splitlines()]
    (folder / "g.bim").write_text(
        "".join("\t".join(change(at, line)) + "\n" for at, line in enumerate(lines))
    )
    return folder / "g"


def test_on_x_the_catalogues_alleles_are_not_halved_and_gwas_ssf_has_25_for_mt(gwas, tmp_path):
    on_x = {
        "bfile": renamed(gwas.folder / "panel", tmp_path, lambda _, line: ["X", *line[1:]]),
        "regions": tmp_path / "x.bed",
    }
    on_x["regions"].write_text(f"X\t0\t{position(P)}\n")
    rows = gwas.rows(
        "molecular_trait_id=:G chromosome=:X position=at ref=other alt=effect beta=beta se=se an=:12000"
    )
    assert gwas.scan([*rows, rows[0] | {"chromosome": 1, "an": 2 * N}], **on_x)["n_samples"] == N
    with pytest.raises(hdherit.InputError, match="does not give the sample size"):
        gwas.scan(rows, **on_x)
    headings = "base_pair_location=at effect_allele=effect other_allele=other beta=beta standard_error=se n=n"
    assert gwas.scan(gwas.rows(f"chromosome=:23 {headings}"), **on_x)["n_snps"] == P
    with pytest.raises(hdherit.InputError, match=r"other chromosomes \('MT'\)"):
        gwas.scan(gwas.rows(f"chromosome=:25 {headings}"), **on_x)


@pytest.mark.parametrize("twin_in_panel", [True, False])
def test_an_insertion_and_a_deletion_at_one_place_are_two_variants(gwas, expected, tmp_path, twin_in_panel):
    indels = {CAUSAL: ["AT", "A"], 3: ["A", "AT"]}  # ALT and REF

    def moved(at, line):
        return (
            [*line[:3], str(position(CAUSAL)), *indels[at]]
            if at == CAUSAL or (at == 3 and twin_in_panel)
            else line
        )

    rows = gwas.rows("#CHROM=chrom POS=at REF=other ALT=effect A1=effect OBS_CT=n BETA=beta SE=se T_STAT=z")
    for at, (alt, ref) in indels.items():
        rows[at] |= {"POS": position(CAUSAL), "ALT": alt, "REF": ref, "A1": ref, "BETA": -rows[at]["BETA"]}
    panel, out = renamed(gwas.folder / "panel", tmp_path, moved), tmp_path / "out"
    weight, results = weight_and_record(gwas, out, rows, bfile=panel)
    row = results.table.to_pylist()[0]
    assert (row["lead_snps"], row["n_snps"], row["n_snps_mended"]) == (
        f"rs{CAUSAL}",
        P - (not twin_in_panel),
        0,
    )
    assert row["r2_realized"] == pytest.approx(expected, rel=0.02)
    assert weight * rows[CAUSAL]["BETA"] < 0
    if twin_in_panel:
        assert exported_lead(out, panel, tmp_path) == f"their_rs{CAUSAL}"


def exported_lead(folder, panel, scratch):
    """Its name in a target that has the panel's variants under other IDs."""
    lines = [line.split("\t") for line in panel.with_suffix(".bim").read_text().splitlines(keepends=True)]
    (target := scratch / "t.bim").write_text(
        "".join("\t".join([line[0], f"their_{line[1]}", *line[2:]]) for line in lines)
    )
    succeed("export", folder, "--format", "susie", "--match", target, "--out", scratch / "susie")
    return (scratch / "susie" / "signals.tsv").read_text().splitlines()[1].split("\t")[3]


def test_two_tissues_are_refused_however_far_apart_their_rows_are(study, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_AT_A_TIME", 100)
    monkeypatch.setattr(blocks, "_BLOCK_CHARACTERS", 3000)
    rows = study.rows + [row | {"beta": row["beta"] / 2} for row in study.rows]
    with pytest.raises(hdherit.InputError, match="600 variants several different statistics"):
        scan(study.inputs(sumstats=write_table(tmp_path / "a.tsv", rows)))


def test_neither_the_order_of_genes_nor_their_choice_changes_a_result(study, tmp_path):
    rng, panel = np.random.default_rng(0), write_genotypes(tmp_path / "g", study.X[:200])
    names = [f"T{at:02}" for at in range(40)]
    rows = [
        row | {"gene": name, "beta": beta, "se": se, "p": "NA"}
        for name in names
        for tests in [regression_of(study.X, rng.normal(size=400))]
        for row, beta, se in zip(study.rows, tests["beta"], tests["se"], strict=False)
    ]
    genes = [{"gene_id": name, "chrom": 7, "start": position(150), "end": position(150)} for name in names]
    inputs = study.inputs(bfile=panel, annotation=write_table(tmp_path / "genes.tsv", genes))
    whole = scan(inputs | {"sumstats": write_table(tmp_path / "a.tsv", rows)})[7]
    (alone,) = scan(inputs | {"sumstats": write_table(tmp_path / "b.tsv", rows[::-1]), "genes": ["T07"]})
    assert alone | {"q_value": 0} == whole | {"q_value": 0}


def test_a_file_that_expands_past_the_limit_is_refused(gwas, tmp_path):
    text = write_table(tmp_path / "a.tsv", gwas.rows(PLAIN)).read_text()
    (path := tmp_path / "a.gz").write_bytes(
        gzip.compress((text + (text.splitlines()[1] + "\n") * 400_000).encode())
    )
    with pytest.raises(hdherit.InputError, match="expands to more than the limit"):
        gwas.scan(path)


def test_a_region_that_needs_too_much_memory_is_refused_before_the_statistics_are_read(gwas, monkeypatch):
    monkeypatch.setattr("hdherit.inputs.sumstats.load.read_statistics", None)
    assert "may use 200 MB" in refusal(
        "run", *as_arguments(gwas.inputs(gwas.rows(PLAIN), memory="200M")), "--dry-run"
    )


def test_so_is_a_genes_window_in_a_file_of_one_trait(gwas, tmp_path, monkeypatch):
    monkeypatch.setattr("hdherit.inputs.sumstats.load.read_statistics", None)
    genes = write_table(tmp_path / "genes.tsv", [{"gene_id": "g", "chrom": 7, "start": 9000, "end": 9001}])
    inputs = gwas.inputs(gwas.rows(PLAIN), memory="200M", annotation=genes)
    del inputs["regions"]
    assert "may use 200 MB" in refusal("run", *as_arguments(inputs), "--dry-run")


def run(name, *arguments, folder):
    subprocess.run([program(name), *map(str, arguments)], check=True, capture_output=True, cwd=folder)


@pytest.fixture(scope="module")
def cohort(gwas):
    """1,500 people, with ten more chromosomes for the background. Their trait has an SD of 2."""
    X = np.hstack([people()[:1500], np.random.default_rng(3).binomial(2, 0.3, (1500, 2000))])
    prefix, y = write_genotypes(gwas.folder / "cohort", X), 2 * gwas.y[:1500] / gwas.y[:1500].std()
    lines = prefix.with_suffix(".bim").read_text().splitlines(keepends=True)
    prefix.with_suffix(".bim").write_text(
        "".join(lines[:P] + [f"{8 + at // 200}{line[1:]}" for at, line in enumerate(lines[P:])])
    )
    prefix.with_suffix(".fam").write_text("".join(f"0 S{at} 0 0 1 {value}\n" for at, value in enumerate(y)))
    return prefix, np.corrcoef(X[:, CAUSAL], y)[0, 1] ** 2


@pytest.mark.parametrize("model", ["plink2", "lm", "lmm", "lmm with the window", "bolt"])
def test_the_real_output_of_linear_and_mixed_models(gwas, cohort, tmp_path, model):
    (prefix, r2), options, with_window = cohort, {"n": 1500}, "window" in model
    if model == "plink2":
        run("plink2", "--bfile", prefix, "--glm", "allow-no-covars", "log10", "--out", "a", folder=tmp_path)
        path = tmp_path / "a.PHENO1.glm.linear"
    elif model == "bolt":
        flags = "--phenoUseFam", "--lmmInfOnly", "--LDscoresUseChip", "--statsFile=a"
        run("bolt", f"--bfile={prefix}", *flags, folder=tmp_path)
        path = tmp_path / "a"
    else:
        if model != "lm":
            chromosomes, model = ("--chr", "7,8") if with_window else ("--not-chr", 7), "lmm"
            run("plink2", "--bfile", prefix, *chromosomes, "--make-bed", "--out", "rest", folder=tmp_path)
            run("gemma", "-bfile", "rest", "-gk", 2, "-o", "k", folder=tmp_path)
        kinship = ("-k", "output/k.sXX.txt") * (model == "lmm")
        run("gemma", "-bfile", prefix, *kinship, f"-{model}", 1, "-o", "a", folder=tmp_path)
        path = tmp_path / "output" / "a.assoc.txt"
    if model in ("bolt", "lmm"):
        with pytest.raises(hdherit.InputError, match="with --trait-sd"):
            gwas.scan(path, **options, **KIND)
        options["trait_sd"] = 2
    if with_window:
        with pytest.raises(hdherit.InputError, match="leaves out the tested chromosome"):
            gwas.scan(path, **options)
        return
    if model == "bolt":
        with pytest.raises(hdherit.InputError, match=r"shrinks beta.*--trait-sd (\S+),") as stop:
            gwas.scan(path, **options)
        options["trait_sd"] = str(stop.value).rpartition("--trait-sd ")[2].partition(",")[0]
    succeed("run", *as_arguments(gwas.inputs(path, **options, out=(out := tmp_path / "h2.tsv"))))
    assert read_results(out).table["r2_realized"][0].as_py() == pytest.approx(r2, rel=0.06)
    assert ("have no total" in succeed("summary", out).stdout) == (model == "lmm")


def test_plink2s_conditional_tests_are_refused(gwas, cohort, tmp_path):
    run(
        "plink2",
        "--bfile",
        cohort[0],
        "--glm",
        "allow-no-covars",
        "--condition",
        "rs70",
        "--out",
        "a",
        folder=tmp_path,
    )
    with pytest.raises(hdherit.InputError, match="the variant 'rs70' among its covariates"):
        gwas.scan(tmp_path / "a.PHENO1.glm.linear")


def test_hazard_ratios_are_refused_by_name(gwas):
    rows = gwas.rows(PLAIN)
    with pytest.raises(hdherit.InputError, match="hazard ratios"):
        gwas.scan([{"hazard_ratio" if name == "beta" else name: row[name] for name in row} for row in rows])


def test_an_infinite_standard_error_is_a_missing_one(gwas):
    rows = gwas.rows(PLAIN)
    assert gwas.scan([rows[0] | {"se": "inf"}, *rows[1:]]) == gwas.scan(rows[1:])


def test_the_first_chromosome_of_a_long_panel_can_be_taken_alone(gwas, tmp_path, monkeypatch):
    monkeypatch.setattr("hdherit.inputs.genotypes.plink_text._BATCH_CHARACTERS", 1000)
    others = np.random.default_rng(0).binomial(2, 0.3, (400, 300))
    prefix = write_genotypes(tmp_path / "long", np.hstack([people()[:400], others]))
    lines = prefix.with_suffix(".bim").read_text().splitlines(keepends=True)
    prefix.with_suffix(".bim").write_text("".join(lines[:P] + ["8" + line[1:] for line in lines[P:]]))
    alone, with_all = (gwas.scan(gwas.rows(PLAIN), bfile=prefix, **chosen) for chosen in ({"chr": 7}, {}))
    assert alone["n_snps"] == P
    assert alone["r2_realized"] == with_all["r2_realized"]
