"""The ontology, labels, windows and the Parquet tables that hold them."""
