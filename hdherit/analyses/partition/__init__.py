"""Where the heritability sits: shares and enrichments across genes, and a prior over SNPs."""
