from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from adjudge.errors import InputError
from adjudge.metrics._core.checks import some_texts
from adjudge.metrics._core.outcome import Outcome, evidence_of, mean_weight, quote_evidence
from adjudge.metrics._core.transcripts import TranscriptMetric, step_passage
from adjudge.metrics.agents.steps import actions, without_steps
from adjudge.test_case import Case
from adjudge.transcript import transcript_of


@dataclass
class ToolPermissionMetric(TranscriptMetric):
    """The share of tool calls that are permitted. By default, all must be.

    Args:
        allowed_tools: The only tools that may be called. A name may hold `*`.
        denied_tools: Tools that may not be called, even if they are allowed.
    """

    name = "Tool Permission"
    fields = ("tools_called",)
    threshold = 1.0
    skippable = False

    allowed_tools: Sequence[str] | None = None
    denied_tools: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.allowed_tools is None and self.denied_tools is None:
            raise InputError(
                "Tool Permission needs `allowed_tools`, `denied_tools` or both. On the command "
                "line, they go beside the metric's name in a --config file."
            )
        for option in ("allowed_tools", "denied_tools"):
            if (names := getattr(self, option)) is not None:
                setattr(self, option, sorted(some_texts(option, names)) if names else [])

    def _verdict(self, tool: str) -> str:
        if any(fnmatchcase(tool, name) for name in self.denied_tools or ()):
            return "denied"
        allowed = ["*"] if self.allowed_tools is None else self.allowed_tools
        return "allowed" if any(fnmatchcase(tool, name) for name in allowed) else "not_allowed"

    def assess(self, case: Case) -> Outcome:
        transcript = transcript_of(case)
        # A denied function may have been observed without `type="tool"`.
        calls = [s for s in actions(transcript) if s.call or self._verdict(s.name) == "denied"]
        if not calls:
            return without_steps(case)
        verdicts = [self._verdict(call.name) for call in calls]
        evidence = [
            evidence_of(step_passage(call), verdict, verdict == "allowed")
            for call, verdict in zip(calls, verdicts, strict=True)
        ]
        reason = f"{verdicts.count('allowed')} of {len(calls)} calls are permitted."
        return Outcome(mean_weight(evidence), f"{reason} {quote_evidence(evidence)}", evidence)
