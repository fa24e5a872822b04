"""Pure functions from arrays to frozen dataclasses. No input or output."""
