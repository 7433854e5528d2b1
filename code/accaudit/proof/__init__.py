"""Check every sum of a model on every target, and report."""
