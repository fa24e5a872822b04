# The defaults. Put what differs in a file of your own, and pass it with --configfile.
# Relative paths start from the working directory.

# Your data: a table of tissues, and one of bfile, pfile and vcf. With none of them, the sample is analysed.
# tissues: tissues.tsv
# bfile: genotypes/chr{chrom}

# Any other input or analysis option of `hdherit run`, for all tissues:
# annotation: gencode.gtf.gz
# covariates: [genotype_pcs.tsv]
# window: 500kb
# also: [rstar]

out: results
format: tsv

# Scan jobs for each tissue, and CPUs for each of them.
chunks: 2
threads: 1

# Megabytes and minutes at the first attempt; the nth attempt asks for n times as much.
resources:
  scan: {mem_mb: 4000, runtime: 60}
  merge: {mem_mb: 2000, runtime: 10}
  report: {mem_mb: 2000, runtime: 10}
