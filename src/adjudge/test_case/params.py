"""The names of a case's fields, as a metric's `evaluation_params` takes them."""

from enum import StrEnum


class SingleTurnParams(StrEnum):
    """The fields of an `LLMTestCase` that a metric's `evaluation_params` can name."""

    INPUT = "input"
    ACTUAL_OUTPUT = "actual_output"
    EXPECTED_OUTPUT = "expected_output"
    CONTEXT = "context"
    RETRIEVAL_CONTEXT = "retrieval_context"
    TOOLS_CALLED = "tools_called"
    EXPECTED_TOOLS = "expected_tools"
    METADATA = "metadata"
    TAGS = "tags"


class MultiTurnParams(StrEnum):
    """The fields of a conversation and its turns that `evaluation_params` can name."""

    ROLE = "role"
    CONTENT = "content"
    RETRIEVAL_CONTEXT = "retrieval_context"
    TOOLS_CALLED = "tools_called"
    SCENARIO = "scenario"
    EXPECTED_OUTCOME = "expected_outcome"
    USER_DESCRIPTION = "user_description"
    CHATBOT_ROLE = "chatbot_role"
    CONTEXT = "context"
    METADATA = "metadata"
    TAGS = "tags"


class ToolCallParams(StrEnum):
    """The parts of a tool call, beside its name, that tool correctness can compare."""

    INPUT_PARAMETERS = "input_parameters"
    OUTPUT = "output"


class ToolCallType(StrEnum):
    """Whether a tool is a plain function or comes from an MCP server."""

    FUNCTION = "FUNCTION"
    MCP = "MCP"


LLMTestCaseParams = SingleTurnParams
TurnParams = MultiTurnParams
