"""Constructor arguments that DeepEval's metrics take and ours do not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from adjudge.errors import InputError

# For each: the value that describes what we do anyway, and why no other value is supported.
_DEEPEVAL_ONLY = {
    "penalize_ambiguous_claims": (True, "an unsupported sentence always counts against"),
    "truths_extraction_limit": (None, "the judge reads the whole context"),
    "eval_mode": (None, "`model` alone chooses the judge"),
    "system_one_model": (None, "`model` alone chooses the judge"),
    "evaluation_template": (None, "use `instructions` or `extra_instructions`"),
    "template_class": (None, "use `instructions` or `extra_instructions`"),
}


def our_options(metric: str, extra: Mapping[str, Any]) -> dict[str, Any]:
    """Translate these arguments, accept those that ask for what we do anyway, refuse the rest."""
    for name, value in extra.items():
        if name == "flaky":
            continue
        if name not in _DEEPEVAL_ONLY:
            raise InputError(f"{metric} has no option {name!r}.")
        harmless, why = _DEEPEVAL_ONLY[name]
        if value != harmless:
            raise InputError(f"{metric} does not support this `{name}`: {why}.")
    return {"report_only": True} if extra.get("flaky") else {}
