"""DeepEval's import path."""

from adjudge.test_case import (
    LLMTestCase,
    LLMTestCaseParams,
    MLLMImage,
    SingleTurnParams,
    ToolCall,
    ToolCallParams,
    ToolCallType,
)

__all__ = [
    "LLMTestCase",
    "LLMTestCaseParams",
    "MLLMImage",
    "SingleTurnParams",
    "ToolCall",
    "ToolCallParams",
    "ToolCallType",
]
