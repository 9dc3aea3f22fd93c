"""Take in a case from wherever it comes."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from adjudge._internal.foreign import is_from_deepeval
from adjudge._internal.lazy import load
from adjudge._internal.values import as_record
from adjudge.errors import InputError
from adjudge.test_case import Case, ConversationalTestCase, LLMTestCase


def as_case(value: object) -> Case:
    """A checked copy of one of our cases, of a dict, or of another library's case."""
    if isinstance(value, Case):
        return dataclasses.replace(value)
    if is_from_deepeval(value) and (hasattr(value, "input") or hasattr(value, "turns")):
        case: Case = load("adjudge.compat.cases:our_case")(value)
        return case
    has = value.__contains__ if isinstance(value, Mapping) else lambda name: hasattr(value, name)
    if has("turns"):
        return as_record("test case", value, ConversationalTestCase)
    if has("input"):
        return as_record("test case", value, LLMTestCase)
    raise InputError(f"Expected a test case, with `input` or `turns`, not {type(value).__name__}.")
