"""DeepEval's import path."""

from adjudge.compat.synthesizer import (
    ContextConstructionConfig,
    ConversationalStylingConfig,
    EvolutionConfig,
    FiltrationConfig,
    StylingConfig,
)

__all__ = [
    "ContextConstructionConfig",
    "ConversationalStylingConfig",
    "EvolutionConfig",
    "FiltrationConfig",
    "StylingConfig",
]
