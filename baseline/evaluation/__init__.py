"""Scoring extractors."""
