"""Measuring how well annotators agree."""
