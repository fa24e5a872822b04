$schema: https://json-schema.org/draft/2020-12/schema
description: Configuration of the HapMap analysis
type: object
additionalProperties: false
required: [data, bfile, expression, annotation, samples, selection_samples, n_genes, genes, seeds, out]
properties:
  data:
    description: Folder of the input files
    type: string
  bfile:
    description: Prefix of the PLINK 1 fileset with both populations
    type: string
  expression:
    description: Probes × samples matrix
    type: string
  annotation:
    description: Tab-separated table with gene_id (the probe), chrom, start, end and symbol (its gene)
    type: string
  samples:
    description: Samples to analyse
    type: string
  selection_samples:
    description: Samples on which the probes are chosen
    type: string
  n_genes:
    description: Number of genes to choose
    type: integer
    minimum: 2
  genes:
    description: A list of probes to analyse, in place of choosing them
    type: [string, "null"]
  seeds:
    description: Seeds of the LD pruning, one analysis each
    type: array
    # Snakemake reads the items of a list in --config as strings.
    items: { type: [integer, string], minimum: 0, pattern: "^[0-9]+$" }
    minItems: 1
    uniqueItems: true
  out:
    description: Folder for the results and logs
    type: string
