"""Statistics: pure functions over results."""
