"""The extractors that need torch."""
