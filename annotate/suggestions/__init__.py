"""Live suggestions for annotators."""
