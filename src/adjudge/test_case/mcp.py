"""Records of an application's use of Model Context Protocol servers. A case keeps them as given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass
class MCPServer:
    """What a server offers, as its `list_tools` and the like return it, or as dicts."""

    server_name: str
    transport: str | None = None
    available_tools: Sequence[Any] | None = None
    available_resources: Sequence[Any] | None = None
    available_prompts: Sequence[Any] | None = None


@dataclass
class MCPToolCall:
    name: str
    args: Mapping[str, Any]
    result: Any


@dataclass
class MCPResourceCall:
    uri: Any
    result: Any


@dataclass
class MCPPromptCall:
    name: str
    result: Any
