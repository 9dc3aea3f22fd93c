"""Ranking metrics from document ids. No judge."""
