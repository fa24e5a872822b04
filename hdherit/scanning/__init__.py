"""Windows, the sliding kernel, workers and chunks."""
