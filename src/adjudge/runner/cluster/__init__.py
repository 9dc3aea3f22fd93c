"""A run on Ray. The driver keeps the cases, the limits and the results; workers only score."""
