"""The result table: its schema, files, provenance, summary and report."""
