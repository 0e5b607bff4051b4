"""Finding what is wrong with a labelled corpus."""
