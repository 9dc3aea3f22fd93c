"""DeepEval's import path."""

from adjudge.compat.prompt import (
    ModelProvider,
    ModelSettings,
    OutputType,
    Prompt,
    PromptInterpolationType,
    PromptMessage,
    ReasoningEffort,
    Verbosity,
)

__all__ = [
    "ModelProvider",
    "ModelSettings",
    "OutputType",
    "Prompt",
    "PromptInterpolationType",
    "PromptMessage",
    "ReasoningEffort",
    "Verbosity",
]
