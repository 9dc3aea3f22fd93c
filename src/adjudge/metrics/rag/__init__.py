"""Metrics for retrieval-augmented generation. The embedded judge can do all of them."""
