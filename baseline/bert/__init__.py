"""`bert`, the extractor on a pretrained encoder."""
