"""Runs inside Label Studio's own environment, where the rest of mieds is not installed."""
