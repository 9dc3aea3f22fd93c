"""Safety metrics. 1 is safe, and one offending sentence fails at the default threshold."""
