"""Simulated studies with a known truth, and how hdherit does on them. README.md explains the table."""
