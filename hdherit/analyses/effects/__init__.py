"""The SNPs of one gene: their effects, sets of models, logistic tests and the locus plot."""
