"""The results of `finemap`, as the programs that run a TWAS or a colocalization read them."""
