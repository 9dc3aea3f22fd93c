"""Pairwise comparison of outputs."""
