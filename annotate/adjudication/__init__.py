"""Settling annotators' differences."""
