"""Files to aligned arrays. The only package that knows input formats."""
