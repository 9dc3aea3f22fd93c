"""DeepEval's import path."""

from adjudge.models import *  # noqa: F403
