"""The HTTP service. Nothing is imported here, so `guard` needs no extra."""
