"""Simulated traits on the user's own genotypes."""
