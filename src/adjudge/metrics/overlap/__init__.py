"""Word overlap with the expected output. No judge; they need the `text` extra."""
