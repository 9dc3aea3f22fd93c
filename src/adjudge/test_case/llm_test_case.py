"""DeepEval's import path."""

from adjudge.test_case import *  # noqa: F403
