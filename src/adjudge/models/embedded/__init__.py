"""The embedded judge: a small model on this machine's CPU."""

from adjudge.models.embedded.model import EmbeddedModel

__all__ = ["EmbeddedModel"]
