$schema: https://json-schema.org/draft/2020-12/schema
description: Settings of the cis workflow. hdherit itself checks the values of its analysis options.
type: object
additionalProperties: false
required: [out, format, prior, associations, compare, chunks, threads, resources]

properties:
  tissues: &path {type: [string, "null"], minLength: 1}
  bfile: *path
  pfile: *path
  vcf: *path
  bgen: *path
  sample: *path
  regions: *path
  annotation: *path
  keep: *path
  remove: *path
  extract: *path
  exclude: *path
  id_map: *path
  genes: *path
  covariates: &paths {type: [string, array, "null"], minLength: 1, items: {type: string, minLength: 1}}
  chr: {type: [string, integer, array, "null"], items: {type: [string, integer]}}
  counts: &switch {type: [string, boolean, "null"]}
  expression_pcs: &number_or_auto {type: [string, integer, "null"]}
  categorical: &names {type: [string, number, array, "null"], items: {type: [string, number]}}
  numeric: *names
  missing: *names
  overall_level: *switch
  mismatched: &word {type: [string, "null"]}
  sample_weights: *path
  phenotype_groups: *path

  sumstats_columns: *names
  ld: *word
  n: *number_or_auto
  trait: *word
  cases: *number_or_auto
  prevalence: &number {type: [string, number, "null"]}
  trait_sd: *number
  statistic: *word

  kinship: *path
  genotype_pcs: *number_or_auto
  equalize_sexes: *switch
  equalize_ancestries: *switch
  window: {type: [string, number, "null"]}
  anchor: *word
  scale: *word
  normalize: *word
  preset: *word
  # YAML reads 1e-2 as text, and off as false.
  maf: &fraction {type: [number, string, "null"], pattern: '^\d*\.?\d+([eE]-?\d+)?$'}
  geno: *fraction
  level: *fraction
  prune: {type: [string, number, boolean, "null"]}
  negative_control: {type: [boolean, "null"]}
  seed: {type: [integer, "null"]}
  also: {type: [string, array, "null"], items: {type: string}}

  prior: {type: [string, boolean], minLength: 1}
  snp_sets: *paths
  associations: {type: boolean}
  compare: {type: boolean}
  groups: *path
  weights:
    type: [string, array, "null"]
    pattern: ^(fusion|predictdb|plink|susie)$
    items: {enum: [fusion, predictdb, plink, susie]}
  match: {type: [string, array, "null"], items: {type: string}}

  out: {type: string, minLength: 1}
  format: {enum: [tsv, tsv.gz, parquet]}
  chunks: {type: integer, minimum: 1, maximum: 10000}
  threads: {type: integer, minimum: 1}
  resources:
    type: object
    additionalProperties: false
    required: [kinship, scan, partition, compare, finemap, merge, report]
    properties:
      scan: &request
        type: object
        additionalProperties: false
        required: [mem_mb, runtime]
        properties:
          mem_mb: {type: integer, minimum: 500}
          runtime: {type: integer, minimum: 1}
      kinship: *request
      partition: *request
      compare: *request
      finemap: *request
      merge: *request
      report: *request
