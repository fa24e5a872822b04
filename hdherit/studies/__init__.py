"""Simulations: the published figures, and calibration on real genotypes."""
