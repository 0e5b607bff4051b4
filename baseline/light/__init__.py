"""The extractors that need no torch."""
