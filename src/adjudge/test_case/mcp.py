"""Records of an application's use of Model Context Protocol servers. A case keeps them as given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass
class MCPServer:
    """What an MCP server offers, as its `list_tools` and the like return it, or as dicts.

    Args:
        server_name: Its name.
        transport: How it is reached, such as "stdio".
        available_tools: Its tools.
        available_resources: Its resources.
        available_prompts: Its prompts.
    """

    server_name: str
    transport: str | None = None
    available_tools: Sequence[Any] | None = None
    available_resources: Sequence[Any] | None = None
    available_prompts: Sequence[Any] | None = None


@dataclass
class MCPToolCall:
    """A call to one of an MCP server's tools.

    Args:
        name: The tool's name.
        args: The call's arguments.
        result: What the server returned.
    """

    name: str
    args: Mapping[str, Any]
    result: Any


@dataclass
class MCPResourceCall:
    """A read of one of an MCP server's resources.

    Args:
        uri: The resource's address.
        result: What the server returned.
    """

    uri: Any
    result: Any


@dataclass
class MCPPromptCall:
    """A request for one of an MCP server's prompts.

    Args:
        name: The prompt's name.
        result: What the server returned.
    """

    name: str
    result: Any
