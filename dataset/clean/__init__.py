"""Removing boilerplate, and masking personal details."""
