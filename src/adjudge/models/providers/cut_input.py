"""Notices, from a reply's token count, that the server dropped part of the prompt in silence."""

from __future__ import annotations

import re

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese.
_WORD = re.compile(rf"[^\x00-@\[-`{{-\x7f{_UNSPACED}]{{1,12}}")
_CHARACTER = re.compile(f"[{_UNSPACED}]")
_FIGURE = re.compile(r"\d{1,3}")
_TOLERANCE = 0.95

_OLLAMA_OFFSETS = (-1, 0, 2, 3, 12, 13)
"""Ollama cuts a prompt to its whole context, or to half of it plus half of the 4, 5, 24 or 25
tokens that it keeps from the start. The context is a power of two unless the user chose another.
"""


def was_cut(text: str, tokens_read: int, *, known_to_cut: bool) -> bool:
    """Whether a prompt must be longer than the server says that it read.

    Args:
        text: The prompt.
        tokens_read: The reply's count of input tokens.
        known_to_cut: Whether the server is Ollama. Others' counts may be rough or leave out what
            they had cached, so they must fall shorter.
    """
    if known_to_cut:
        at_limit = any((tokens_read - offset).bit_count() == 1 for offset in _OLLAMA_OFFSETS)
        if at_limit and tokens_read >= 2047:
            return True
    elif tokens_read <= 1000 and tokens_read not in (511, 512):
        return False
    elif tokens_read >= _TOLERANCE * _rough_count(text):
        return False  # The usual case, settled without the slow count below.
    # No tokenizer makes fewer tokens than this.
    fewest = len(_WORD.findall(text)) + len(_CHARACTER.findall(text)) / (2.5 if known_to_cut else 4)
    if known_to_cut:
        fewest += len(_FIGURE.findall(text))
    return tokens_read < _TOLERANCE * fewest and (tokens_read >= 256 or fewest > 1000)


def _rough_count(text: str) -> int:
    """One for each space, and at least one for each character outside ASCII."""
    return text.count(" ") + text.count("\n") + len(text.encode(errors="replace")) - len(text)
