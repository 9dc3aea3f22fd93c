"""Teach a judge your standard from labelled cases, and measure whether that helped."""

from adjudge.align.validation import Alignment, a_align, align

__all__ = ["Alignment", "a_align", "align"]
