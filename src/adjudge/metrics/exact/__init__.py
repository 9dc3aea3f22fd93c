"""Checks with one right answer, and no judge."""
