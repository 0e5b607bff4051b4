"""The default writer, which says only what it can point to in the dialogue."""
