"""`quick`, the trained extractor that needs no torch."""
