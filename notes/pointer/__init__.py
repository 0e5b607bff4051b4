"""The pointer-generator of Nakano, "Generating Clinical Text from Dialogue"."""
