"""Reading clinical text: finding terms, and saying how each is meant."""
