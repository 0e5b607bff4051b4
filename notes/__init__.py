"""From dialogue to a draft clinical note."""
