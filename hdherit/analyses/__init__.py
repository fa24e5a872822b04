"""The analyses that build on a scan, or on its results."""
