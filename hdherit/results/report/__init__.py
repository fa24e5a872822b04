"""One self-contained HTML page, and one figure, for a result table."""
