"""Which of a case's fields some criteria talk about."""

from __future__ import annotations

import re

_ANSWER = r"(?:out ?put|answer|response|repl(?:y|ie)|result|text|summar(?:y|ie)|value|label)s?"
_CONTEXT = r"(?:context|source|document|passage|chunk|evidence|snippet|excerpt|article)s?"

# A field, wording that can only mean it, and wording that may.
_WORDING = (
    (
        "expected_output",
        rf"(?:expected|reference|gold(?:en)?|ideal) {_ANSWER}|ground ?truth(?! {_CONTEXT})",
        rf"expected|reference|gold|(?:correct|right|true|model|target) {_ANSWER}|answer key",
    ),
    ("retrieval_context", r"retrieval context", ""),
    (
        "context|retrieval_context",
        rf"(?:the|provided|given|supplied) contexts?(?! of\b)|retrieved {_CONTEXT}",
        rf"{_CONTEXT}|docs|retriev\w+|grounded|knowledge base|reference (?:text|material)s?",
    ),
    ("tools_called", r"tools called", r"tools?|function calls?"),
    ("expected_tools", r"expected tools", r"expected (?:tool|function)s?"),
    ("expected_outcome", "", r"outcome|goal"),
    ("scenario", "", r"scenario"),
    ("chatbot_role", "", r"(?:its|chatbot|assigned) role|persona|in character"),
)


def mentioned_fields(wording: str) -> tuple[list[str], list[str]]:
    """The fields that a case needs for these criteria, and all that they may mean.

    A needed field may be `a|b`, for either.
    """
    text = " ".join(re.split(r"[\W_]+", wording.casefold()))

    def says(pattern: str) -> bool:
        return bool(pattern and re.search(rf"\b(?:{pattern})\b", text))

    needed = [field for field, sure, _ in _WORDING if says(sure)]
    text = text.replace("retrieval context", "")  # It names one field, and not `context` too.
    meant = needed + [field for field, _, maybe in _WORDING if says(maybe)]
    return needed, list(dict.fromkeys(name for field in meant for name in field.split("|")))
