"""Metrics on a whole conversation."""
