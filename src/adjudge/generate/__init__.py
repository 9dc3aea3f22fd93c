"""Starter goldens from documents."""

from adjudge.generate.goldens import Generated, generate_goldens
from adjudge.generate.passages import Source, read_passages

__all__ = ["Generated", "Source", "generate_goldens", "read_passages"]
