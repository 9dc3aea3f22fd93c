"""Metrics on the tools that an agent calls and the steps that it takes."""
