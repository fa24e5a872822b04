# Every file is looked for in `data`, unless its path is absolute. docs/hapmap.md describes them.
data: .
bfile: genotypes
expression: expression.tsv.gz
annotation: genes.tsv
samples: CHB.keep

# The probes are chosen on other samples than those analysed, unless `genes` names a list of them.
selection_samples: JPT.keep
n_genes: 100
genes: null

seeds: [0, 1, 2, 3, 4]
out: hapmap_results
