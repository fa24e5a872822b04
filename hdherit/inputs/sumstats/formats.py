"""The formats of summary statistics that are known by their headings, and what each one's numbers are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf

from hdherit.inputs.study import TraitKind
from hdherit.model.marginal import Statistic


@dataclass(frozen=True)
class Format:
    """`columns` are role=heading, with | between alternatives and ? after one that may be absent."""

    name: str
    columns: str
    source: str = ""  # where this entry was checked
    statistic: Statistic = Statistic.WALD
    binary_statistic: Statistic | None = None  # if a binary trait gets another test
    trait: TraitKind | None = None  # if it is always the same
    quantitative_if: str = ""  # headings; those of a binary trait are in OF_BINARY_TRAITS
    one_cohort: bool = True  # or else a SNP may lack many of the people
    mixed: bool = False  # whether SNPs are tested against what a genome-wide background leaves
    window_in_kinship: bool = False  # unless the user of its program has left it out
    trait_sd: float | None = None  # if the format fixes the unit of beta
    scale_holds_below: float = inf  # the r² of a SNP from which its program shrinks both beta and se
    chromosomes: Mapping[str, str] = field(default_factory=dict)  # codes that are not PLINK's


OWN_FORMAT = Format(
    "hdherit's --associations",
    "gene=phenotype_id chrom=chrom position=position effect_allele=effect_allele other_allele=other_allele "
    "beta=slope se=slope_se n=n p=pval_nominal",
    trait="quantitative",
)
NAMED_COLUMNS = Format("the named columns", "", one_cohort=False)

# The first that fits a file is taken.
FORMATS = (
    OWN_FORMAT,
    Format(
        "the eQTL Catalogue",
        "gene=molecular_trait_id group=gene_id? chrom=chromosome position=position effect_allele=alt "
        "other_allele=ref beta=beta se=se alleles_called=an? alt_count=ac? p=pvalue?",
        "eQTL-Catalogue-resources, tabix/Columns.md; qtlmap, modules/extract_variant_info.nf",
        trait="quantitative",
    ),
    Format(
        "tensorQTL or GTEx",
        "gene=phenotype_id|gene_id variant=variant_id beta=slope se=slope_se p=pval_nominal?",
        "broadinstitute/tensorqtl, docs/outputs.md; francois-a/fastqtl, src/analysisNominal.cpp",
        trait="quantitative",
    ),
    Format(
        "eQTLGen",
        "gene=Gene chrom=SNPChr position=SNPPos effect_allele=AssessedAllele other_allele=OtherAllele "
        "z=Zscore n=NrSamples?",
        "molgenis/systemsgenetics, Correlation.java and ZScores.java; the headings from others' copies",
        Statistic.FROM_P,
        trait="quantitative",
        one_cohort=False,
    ),
    Format(
        "SMR",
        "gene=Probe chrom=Chr position=BP effect_allele=A1 other_allele=A2 beta=b se=SE frequency=Freq? p=p?",
        "jianyanglab/SMR, src/SMR_data_p1.cpp and SMR_data_p2.cpp",
        Statistic.FROM_P,
        trait="quantitative",
    ),
    Format(
        "GWAS-SSF",
        "chrom=chromosome position=base_pair_location effect_allele=effect_allele other_allele=other_allele "
        "beta=beta? odds_ratio=odds_ratio? z=z-score? se=standard_error? n=n? p=p_value? "
        "log_p=neg_log_10_p_value? frequency=effect_allele_frequency?",
        "EBISPOT/gwas-summary-statistics-standard, gwas-ssf_v1.1.0.tex",
        one_cohort=False,
        chromosomes={"25": "MT"},
    ),
    Format(
        "GWAS-VCF",
        "chrom=CHROM position=POS effect_allele=ALT other_allele=REF beta=FORMAT/ES se=FORMAT/SE "
        "log_p=FORMAT/LP frequency=FORMAT/AF n=FORMAT/SS cases=FORMAT/NC",
        "MRCIEU/gwas-vcf-specification, README.md; MRCIEU/gwas2vcf, vcf.py",
        one_cohort=False,
    ),
    Format(
        "regenie",
        "chrom=CHROM position=GENPOS effect_allele=ALLELE1 other_allele=ALLELE0 beta=BETA se=SE n=N? "
        "cases=N_CASES? test=TEST? log_p=LOG10P? frequency=A1FREQ?",
        "rgcgithub/regenie 4.1.2, src/Step2_Models.cpp",
        Statistic.SCORE,
        mixed=True,
    ),
    Format(
        "plink2 --glm",
        "chrom=CHROM position=POS effect_allele=A1 ref=REF alt=ALT beta=BETA? odds_ratio=OR? "
        "se=SE|LOG(OR)_SE n=OBS_CT? test=TEST? p=P? log_p=NEG_LOG10_P|LOG10_P? frequency=A1_FREQ? "
        "error=ERRCODE?",
        "chrchang/plink-ng, 2.0/plink2_glm_linear.cc and plink2_glm_logistic.cc",
        quantitative_if="T_STAT T_OR_F_STAT",
    ),
    Format(
        "BOLT-LMM",
        "chrom=CHR position=BP effect_allele=ALLELE1 other_allele=ALLELE0 beta=BETA se=SE p=P_BOLT_LMM_INF "
        "frequency=A1FREQ?",
        "BOLT-LMM 2.5, src/Bolt.cpp",
        Statistic.SCORE,
        scale_holds_below=0.05,
        mixed=True,
    ),
    Format(
        "BOLT-LMM's linear regression",
        "chrom=CHR position=BP effect_allele=ALLELE1 other_allele=ALLELE0 beta=BETA se=SE p=P_LINREG "
        "frequency=A1FREQ?",
        "BOLT-LMM 2.5, src/Bolt.cpp",
        Statistic.SCORE,
    ),
    Format(
        "fastGWA",
        "chrom=CHR position=POS effect_allele=A1 other_allele=A2 beta=BETA se=SE n=N p=P frequency=AF1",
        "jianyangqt/gcta, src/FastFAM.cpp",
        Statistic.SCORE,
        binary_statistic=Statistic.FROM_P,
        mixed=True,
    ),
    Format(
        "SAIGE",
        "chrom=CHR position=POS effect_allele=Allele2 other_allele=Allele1 beta=BETA se=SE n=N? "
        "cases=N_case|N.Cases? controls=N_ctrl|N.Controls? p=p.value frequency=AF_Allele2",
        "saigegit/SAIGE 1.5.2, src/Main.cpp; weizhouUMICH/SAIGE 0.45.1, R/SAIGE_SPATest.R",
        Statistic.SCORE,
        binary_statistic=Statistic.FROM_P,
        trait="quantitative",  # unless it has p.value.NA
        mixed=True,
    ),
    Format(
        "GEMMA -lm",
        "chrom=chr position=ps effect_allele=allele1 other_allele=allele0 beta=beta se=se n=n_obs "
        "p=p_wald|p_score frequency=af?",
        "genetics-statistics/GEMMA, src/lm.cpp",
    ),
    Format(
        "GEMMA -lmm",
        "chrom=chr position=ps effect_allele=allele1 other_allele=allele0 beta=beta se=se p=p_wald|p_score "
        "frequency=af?",
        "genetics-statistics/GEMMA, src/lmm.cpp",
        window_in_kinship=True,
        mixed=True,
    ),
    Format(
        "FinnGen",
        "chrom=chrom position=pos effect_allele=alt other_allele=ref beta=beta se=sebeta p=pval? "
        "log_p=mlogp? frequency=af_alt|maf?",
        "FINNGEN/regenie-pipelines, wdl/gwas; FINNGEN/finngen-documentation, data-description.md",
        Statistic.SCORE,
        binary_statistic=Statistic.FROM_P,
        mixed=True,
    ),
    Format(
        "FinnGen's meta-analyses",
        "chrom=CHR position=POS effect_allele=ALT other_allele=REF beta=all_inv_var_meta_beta "
        "se=all_inv_var_meta_sebeta p=all_inv_var_meta_p? log_p=all_inv_var_meta_mlogp?",
        "FINNGEN/META_ANALYSIS, scripts/meta_analysis.py",
        one_cohort=False,
    ),
    Format(
        "deCODE",
        "chrom=Chrom position=Pos effect_allele=effectAllele other_allele=otherAllele beta=Beta se=SE n=N "
        "p=Pval? log_p=minus_log10_pval|min_log10_pval? frequency=ImpMAF",
        "others' copies of the readme of its proteins' files; they do not name the test",
        Statistic.SCORE,
        trait="quantitative",
        mixed=True,
        trait_sd=1.0,
    ),
    Format(
        "Pan-UKB, for EUR",
        "chrom=chr position=pos effect_allele=alt other_allele=ref beta=beta_EUR se=se_EUR "
        "log_p=neglog10_pval_EUR? frequency=af_EUR|af_controls_EUR?",
        "atgu/ukbb_pan_ancestry, website/docs/per-phenotype-files.md",
        Statistic.SCORE,
        binary_statistic=Statistic.FROM_P,
        quantitative_if="af_EUR",
        mixed=True,
    ),
    Format(
        "METAL",
        "variant=MarkerName chrom=Chromosome? position=Position? effect_allele=Allele1 other_allele=Allele2 "
        "beta=Effect se=StdErr p=P-value? log_p=log(P)? frequency=Freq1? n=TotalSampleSize|N?",
        "statgen/METAL, metal/Main.cpp",
        one_cohort=False,
    ),
    Format(
        "METAL, weighted by sample size",
        "variant=MarkerName chrom=Chromosome? position=Position? effect_allele=Allele1 other_allele=Allele2 "
        "z=Zscore n=N|Weight",
        "statgen/METAL, metal/Main.cpp",
        Statistic.FROM_P,
        one_cohort=False,
    ),
    Format(
        "GCTA's .ma",
        "variant=SNP effect_allele=A1 other_allele=A2 beta=b se=se n=N p=p frequency=freq",
        "jianyangqt/gcta, main/joint_meta.cpp",
        one_cohort=False,
    ),
    Format(
        "LDSC's .sumstats",
        "variant=SNP effect_allele=A1 other_allele=A2 z=Z n=N",
        "bulik/ldsc, munge_sumstats.py",
        Statistic.FROM_P,
        one_cohort=False,
    ),
)

# In any format, the trait is binary if one of these columns is filled.
OF_BINARY_TRAITS = (
    "odds_ratio hazard_ratio OR LOG(OR)_SE Z_STAT Z_OR_F_STAT FIRTH? A1FREQ_CASES N_CASES N_CASE N_CAS "
    "num_cases af_alt_cases maf_cases FINNGEN_af_alt_cases af_cases_EUR P_noSPA p.value.NA "
    "expected_case_minor_AC FORMAT/NC"
)
