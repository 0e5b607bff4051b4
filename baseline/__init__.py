"""Extractors: training, prediction, scoring and explanation."""
