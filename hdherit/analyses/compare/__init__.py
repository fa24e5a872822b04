"""How much cis regulation tissues share."""
