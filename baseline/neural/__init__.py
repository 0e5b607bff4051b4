"""What the neural extractors and note writers share."""
