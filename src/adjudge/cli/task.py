"""`--task` and the options that describe an application at a URL."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from string import Template
from typing import Annotated, Any

from typer import Option

from adjudge.cli.options import users_object
from adjudge.dataset import read_text
from adjudge.errors import InputError
from adjudge.runner.chatbot import is_url

Task = Annotated[
    str | None, Option(metavar="APP", help="Your application: MODULE:FUNCTION, or a URL.")
]
Body = Annotated[
    str | None, Option(metavar="JSON", help="The URL's request, with {{input}} in it, or @FILE.")
]
Answer = Annotated[str | None, Option(metavar="PATH", help="Where its reply has the answer.")]
Context = Annotated[str | None, Option(metavar="PATH", help="Where it has retrieved documents.")]
Tools = Annotated[str | None, Option(metavar="PATH", help="Where it has tool calls.")]
Headers = Annotated[
    list[str] | None, Option(metavar="'NAME: VALUE'", help="A header for it. $VARIABLE is read.")
]
Model = Annotated[str | None, Option(metavar="NAME", help="For an OpenAI-compatible URL.")]


def task_from(
    task: str | None,
    body: str | None,
    answer: str | None,
    context: str | None,
    tools: str | None,
    headers: Sequence[str] | None,
    model: str | None,
) -> Any:
    """The application that the options name, if they name one."""
    if not (task and is_url(task)):
        if body or answer or context or tools or headers or model:
            raise InputError("The --task-* options need --task with an http:// or https:// URL.")
        if task and re.match(r"[\w.-]+:\d", task):
            raise InputError(f"A URL needs its scheme, as in --task http://{task}.")
        return users_object(task) if task else None
    from adjudge.runner.http_task import HttpTask

    return HttpTask(
        task,
        body=read_text(body[1:]) if body and body.startswith("@") else body,
        answer_path=answer,
        context_path=context,
        tools_path=tools,
        headers=dict(map(_header, headers or ())),
        model=model,
    )


def _header(line: str) -> tuple[str, str]:
    """No error repeats the line, which may hold a key."""
    name, colon, value = line.partition(":")
    if not (colon and name.strip()):
        raise InputError("--task-header takes NAME: VALUE, as in 'Authorization: Bearer $KEY'.")
    try:
        return name.strip(), Template(value).substitute(os.environ).strip()
    except (KeyError, ValueError):
        raise InputError(
            f"The header {name.strip()} names a variable that is not set. Write $$ for a $."
        ) from None
