"""Metrics for summaries and for following instructions."""
