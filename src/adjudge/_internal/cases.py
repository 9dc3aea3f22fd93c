"""Take in a case from wherever it comes."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from adjudge._internal.values import as_record
from adjudge.compat.cases import is_theirs, our_case
from adjudge.errors import InputError
from adjudge.test_case import Case, ConversationalTestCase, LLMTestCase


def as_case(value: object) -> Case:
    """A checked copy of one of our cases, of a dict, or of another library's case."""
    if isinstance(value, Case):
        return dataclasses.replace(value)
    if is_theirs(value) and (hasattr(value, "input") or hasattr(value, "turns")):
        return our_case(value)
    has = value.__contains__ if isinstance(value, Mapping) else lambda name: hasattr(value, name)
    if has("turns"):
        return as_record("test case", value, ConversationalTestCase)
    if has("input"):
        return as_record("test case", value, LLMTestCase)
    raise InputError(f"Expected a test case, with `input` or `turns`, not {type(value).__name__}.")
