"""Metrics on the images in an output. They need a judge that can see."""
