"""Improve a text until a judge accepts it, and turn posts into claims that way."""

from adjudge.refine.claims import a_normalize_claim, normalize_claim
from adjudge.refine.history import Refinement, Version
from adjudge.refine.loop import a_refine, refine

__all__ = ["Refinement", "Version", "a_normalize_claim", "a_refine", "normalize_claim", "refine"]
