"""Constructor arguments that DeepEval's metrics take and ours do not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from adjudge.errors import InputError

# For each: the value that describes what we do anyway, and why no other value is supported.
_DEEPEVAL_ONLY = {
    "penalize_ambiguous_claims": (True, "an unsupported sentence always counts against"),
    "truths_extraction_limit": (None, "the judge reads the whole context"),
    "flaky": (False, "use `repeats` to steady a score"),
    "eval_mode": (None, "`model` alone chooses the judge"),
    "system_one_model": (None, "`model` alone chooses the judge"),
    "evaluation_template": (None, "use `instructions` or `extra_instructions`"),
    "template_class": (None, "use `instructions` or `extra_instructions`"),
}


def check_extra_arguments(metric: str, extra: Mapping[str, Any]) -> None:
    """Accept an argument that asks for what the metric does anyway, and refuse any other."""
    for name, value in extra.items():
        if name not in _DEEPEVAL_ONLY:
            raise InputError(f"{metric} has no option {name!r}.")
        harmless, why = _DEEPEVAL_ONLY[name]
        if value != harmless:
            raise InputError(f"{metric} does not support this `{name}`: {why}.")
