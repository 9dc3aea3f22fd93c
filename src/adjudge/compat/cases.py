"""DeepEval's test cases and images, to ours and back. Used only once DeepEval is imported."""

from __future__ import annotations

import dataclasses
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from adjudge._internal.foreign import escape_deepeval_tags, is_from_deepeval
from adjudge.errors import InputError
from adjudge.images import PLACEHOLDER, MLLMImage
from adjudge.spans import Span
from adjudge.test_case import (
    METADATA_FIELDS,
    Case,
    ConversationalTestCase,
    LLMTestCase,
    ToolCall,
    Turn,
)
from adjudge.test_case.turn import TURN_METADATA_FIELDS

OLDEST = (4, 3, 1)
_THEIR_PLACEHOLDER = re.compile(r"\[DEEPEVAL:(?:IMAGE|PDF):([^\]]{1,200})\]")
_RECORDS = {"turns": Turn, "tools_called": ToolCall, "expected_tools": ToolCall}


def is_theirs(value: object) -> bool:
    """Whether this is one of DeepEval's objects. Raises if that DeepEval is too old."""
    if not is_from_deepeval(value):
        return False
    check_version()
    return True


def check_version() -> None:
    version = sys.modules["deepeval"].__version__
    if tuple(map(int, re.findall(r"\d+", version)[:3])) < OLDEST:
        raise InputError(
            f"DeepEval {version} is too old: before 4.3, a low score was good in some of its "
            f"metrics. Run: pip install 'deepeval>={'.'.join(map(str, OLDEST))}'"
        )


def our_text(text: str) -> str:
    """Only an image that the program made is one. A path or URL in such a tag stays text."""
    from deepeval.test_case.llm_test_case import _MLLM_IMAGE_REGISTRY

    def ours(found: re.Match[str]) -> str:
        if (image := _MLLM_IMAGE_REGISTRY.get(found[1])) is None:
            return found[0]
        url = None if image.dataBase64 else image.url
        return str(MLLMImage(image.dataBase64, image.mimeType, url))

    return _THEIR_PLACEHOLDER.sub(ours, text)


def our_case(value: Any) -> Case:
    check_version()
    case: Case = _ours(value, ConversationalTestCase if hasattr(value, "turns") else LLMTestCase)
    if not hasattr(value, "source_file"):  # Not a golden. It may have fields that ours lack.
        vars(case)["_deepeval_case"] = value
    return case


def our_turn(value: Any) -> Turn:
    turn: Turn = _ours(value, Turn)
    return turn


def _ours(value: Any, kind: Any = None) -> Any:
    if isinstance(value, list):
        return [_ours(item, kind) for item in value]
    if value is None or kind is None:
        value = getattr(value, "context", value)  # A retrieved text may come with its source.
        return our_text(value) if isinstance(value, str) else value
    given = {"metadata": vars(value).get("additional_metadata"), **vars(value)}
    names = (field.name for field in dataclasses.fields(kind) if field.name in given)
    made = kind(**{name: _ours(given[name], _RECORDS.get(name)) for name in names})
    for name in _notes(made):
        if (noted := given.get(name)) is not None and noted is not False:
            setattr(made, name, noted)
    return made


def _notes(record: object) -> Sequence[str]:
    """DeepEval's fields that one of our records keeps in its metadata."""
    return (
        METADATA_FIELDS
        if isinstance(record, Case)
        else TURN_METADATA_FIELDS
        if isinstance(record, Turn)
        else ()
    )


def their_image(image: MLLMImage) -> str:
    """DeepEval's placeholder for it."""
    from deepeval.test_case import MLLMImage as Theirs

    data = image.data()
    url = None if data else image.url
    return str(Theirs(dataBase64=data, mimeType=image.mimeType, url=url, _id=image.id))


def their_case(case: Case) -> Any:
    if (original := vars(case).get("_deepeval_case")) is not None:
        return original
    made = _theirs(case, {image.id: their_image(image) for image in case.images})
    if isinstance(case, LLMTestCase) and case.trace:
        made._trace_dict = _nested(case.trace)
    return made


def _theirs(value: Any, images: dict[str, str]) -> Any:
    from deepeval import test_case

    if isinstance(value, str):
        return PLACEHOLDER.sub(
            lambda found: images.get(found[1], found[0]), escape_deepeval_tags(value)
        )
    if isinstance(value, list):
        return [_theirs(item, images) for item in value]
    for ours in (LLMTestCase, ConversationalTestCase, Turn, ToolCall):
        if isinstance(value, ours):
            kind = getattr(test_case, ours.__name__)
            given = ((name, item) for name, item in vars(value).items() if item is not None)
            made = kind(**{k: _theirs(v, images) for k, v in given if k in kind.model_fields})
            for name in kind.model_fields.keys() & _notes(value):
                if (noted := getattr(value, name)) is not None:
                    vars(made)[name] = noted
            return made
    return value


def _nested(trace: Sequence[Span]) -> dict[str, Any]:
    """The tree that DeepEval's agent metrics read."""
    known = {span.id for span in trace}
    children = defaultdict[str | None, list[dict[str, Any]]](list)
    for span in sorted(trace, key=lambda span: span.start):
        node = {"name": span.name, "type": span.kind, "input": span.input, "output": span.output}
        error = {"error": span.error} if span.error else {}
        parent = span.parent_id if span.parent_id in known else None
        children[parent].append({**node, **error, "children": children[span.id]})
    roots = children[None]
    return roots[0] if len(roots) == 1 else {"name": "trace", "type": "base", "children": roots}
