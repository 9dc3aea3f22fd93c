"""Choose the metrics of `adjudge run`."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import filterfalse
from typing import Any

from adjudge._internal.literals import name_key
from adjudge.cli.options import users_object
from adjudge.dataset import CaseFile
from adjudge.dataset.columns import field_of
from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.exchange import as_exchange
from adjudge.metrics._core.mentions import mentioned_fields
from adjudge.metrics._core.registry import configure, create_metric
from adjudge.metrics._core.resolve import as_metric
from adjudge.metrics.rag.answer_relevancy import AnswerRelevancyMetric
from adjudge.questions import Judge
from adjudge.report.terminal import say
from adjudge.runner.preflight import first_judge, might_be_context, unused_columns
from adjudge.test_case import Case, ConversationalTestCase, why_unreadable

# Refusal is left out: for most files a refusal is no success.
RAG_METRICS = (
    "faithfulness",
    "hallucination",
    "answer-relevancy",
    "contextual-precision",
    "contextual-recall",
    "contextual-relevancy",
    "correctness",
)
ANSWER_METRICS = {"hallucination", "answer-relevancy", "correctness"}
_FIELDS = ("input", "actual_output", "expected_output", "context", "retrieval_context")
_CONTEXTS = {"context", "retrieval_context"}
_IGNORE = "If there is no context, add --column retrieval_context= to ignore it."


def metric_defaults(model: Judge, threshold: float | None) -> dict[str, Any]:
    """What the flags set for every metric."""
    return {"model": model} | ({} if threshold is None else {"threshold": threshold})


def as_spec(given: str | Mapping[str, Any]) -> dict[str, Any]:
    return {"metric": given} if isinstance(given, str) else dict(given)


def named_metric(spec: str | Mapping[str, Any], defaults: Mapping[str, Any]) -> BaseMetric:
    """As the registry finds it; here, `module:name` may also name the user's own."""
    options = as_spec(spec)
    if ":" not in str(options.get("metric")):
        return create_metric(spec, **defaults)
    found = users_object(options.pop("metric"))
    return as_metric(
        configure(found if isinstance(found, type) else as_metric(found), options, defaults)
    )


class Survey:
    """What a file holds.

    Args:
        file: The cases.
        has_task: Whether an application may add a context to each.
        answered: Whether an application or a model will answer each.
    """

    def __init__(self, file: CaseFile, has_task: bool, answered: bool) -> None:
        self.file, self.has_task = file, has_task
        self.checked = set[bool]()
        """Whether some cases have their own checks, and whether some don't."""
        self.others: dict[str, bool] = {}
        """The columns that are no field, and whether each might be the context."""
        missing = set(_FIELDS) - ({"actual_output"} if answered else set())
        self.has_answers = False
        has_calls, expects_tools = has_task, False
        self.played = False
        """Whether there are conversations to play."""
        self.has_goals = False
        """Whether some conversation has a scenario or an expected outcome."""
        for case in map(as_exchange, filterfalse(why_unreadable, file)):
            if isinstance(case, ConversationalTestCase):
                self.played |= answered or not case.turns
                self.has_goals |= bool(case.scenario or case.expected_outcome)
            missing = {name for name in missing if getattr(case, name, None) is None}
            self.has_answers |= bool(getattr(case, "actual_output", None))
            self.checked.add(bool(case.checks))
            has_calls |= getattr(case, "tools_called", None) is not None
            expects_tools |= _expects_tools(case)
            for name, cell in (case.metadata or {}).items():
                self.others[name] = self.others.get(name) or might_be_context(name, cell)
        self.has_tools = has_calls and expects_tools
        """Whether there are expected tools, and calls to hold against them."""
        self.filled = [name for name in _FIELDS if name not in missing]
        """The text fields that at least one case has."""
        settled = _CONTEXTS & {*self.filled, *(file.columns or ())}
        self.possible_contexts = [name for name, may in self.others.items() if may and not settled]

    def refuse_empty_answers(self) -> None:
        """Or an application that answered nothing would be judged on its retrieval alone."""
        if "actual_output" not in self.filled and (column := self._column_for("actual_output")):
            raise InputError(
                f"The column {column!r} is empty in every row. "
                "To score the cases without answers, name the metrics with -m."
            )

    def refuse_empty_context(self) -> None:
        """Or an application whose retrieval is dead would pass on what it invents."""
        ignored = any(not (self.file.columns or {}).get(field, field) for field in _CONTEXTS)
        if ignored or self.has_task or _CONTEXTS.intersection(self.filled):
            return
        columns = [column for field in _CONTEXTS if (column := self._column_for(field))]
        if len(columns) == 1:  # A file with both was written with a column for every field.
            raise InputError(
                f"The column {columns[0]!r} is empty in every row, so answers would not be checked "
                f"against it. {_IGNORE}"
            )

    def _column_for(self, field: str) -> str | None:
        if not (given := (self.file.columns or {}).get(field, field)):
            return None
        _, first = next(iter(self.file.rows()))
        found = (n for n in first if name_key(n) == name_key(given) or field_of(n) == field)
        return next(found, None)

    def refuse_unused_answers(self) -> None:
        """In a file of only questions and answers, those are likely the right answers."""
        if self.filled != ["input", "actual_output"] or any(map(self._column_for, _CONTEXTS)):
            return
        column = self._column_for("actual_output") or ""
        chosen = "actual_output" in (self.file.columns or ())
        if self.has_answers and not chosen and name_key(column) in ("answer", "answers"):
            mapping = shlex.quote(f"expected_output={column}")
            raise InputError(
                f"Your application's answers would replace the column {column!r}. If it holds the "
                f"right answers, add --column {mapping}. To ignore it, add --column actual_output=."
            )

    def refuse_unmapped_context(self) -> None:
        if names := self.possible_contexts:
            mapping = shlex.quote(f"retrieval_context={names[0]}")
            raise InputError(
                f"The column {' or '.join(map(repr, names)):.300} might be the context, and "
                f"answers would not be checked against it. If it is, add --column {mapping}. "
                + _IGNORE
            )


def default_metrics(survey: Survey, defaults: Mapping[str, Any]) -> list[BaseMetric]:
    """The metrics that the file's columns allow."""
    if survey.played:
        checks_suffice = not survey.has_goals
    else:
        survey.refuse_empty_answers()
        checks_suffice = set(survey.filled) <= {"input", "actual_output"}
    if checks_suffice and survey.checked == {True}:
        metrics = []
    elif survey.played:
        metrics = [create_metric("task-completion", **defaults)]
    else:
        metrics = _rag_metrics(survey, defaults)
    if checks_suffice and survey.checked == {True, False}:
        say("Some rows have no checks, so a judge scores those.", "yellow")
    for metric in metrics:
        # Relevancy would fail an agent's "Hello!" or "Done."
        tools_suffice = survey.has_tools and isinstance(metric, AnswerRelevancyMetric)
        metric.runs_on = partial(_unchecked, checks_suffice, tools_suffice)
        if tools_suffice:
            say("Answer relevancy is not run on rows that have expected tools.", "yellow")
    if survey.has_tools:
        metrics.append(create_metric("tool-correctness", **defaults))
        metrics[-1].runs_on = _expects_tools
    return metrics


def _expects_tools(case: Case) -> bool:
    return case.expected_tools is not None


def _unchecked(by_checks: bool, by_tools: bool, case: Case) -> bool:
    """Whether the case lacks its own checks or expected tools, where those would do."""
    return not ((by_checks and case.checks) or (by_tools and _expects_tools(case)))


def _rag_metrics(survey: Survey, defaults: Mapping[str, Any]) -> list[BaseMetric]:
    """Those of the answer decide whether a case passes, and the others explain it."""
    metrics, left_out, hint = {}, [], unused_columns(survey.others)
    for name in RAG_METRICS:
        metric = create_metric(name, **defaults)
        if _allows(survey.filled, metric):
            metrics[name], metric.optional = metric, True in survey.checked
        elif survey.has_task and _allows([*survey.filled, "retrieval_context"], metric):
            metrics[name], metric.optional = metric, True
        else:
            left_out.append(name)
    found = f"The cases have only {', '.join(survey.filled)}"
    if not metrics or (hint and "actual_output" not in survey.filled):  # Answers may go unjudged.
        raise InputError(f"{found}, so name the metrics with -m. {hint}".strip())
    survey.refuse_unmapped_context()
    survey.refuse_empty_context()
    if survey.has_task:
        survey.refuse_unused_answers()
    if left_out:
        say(f"{found}, so these are not run: {', '.join(left_out)}. {hint}".strip(), "yellow")
    if metrics.keys() & ANSWER_METRICS:
        for name in metrics.keys() - ANSWER_METRICS:
            metrics[name].report_only = True
    return list(metrics.values())


def with_checks(metrics: list[BaseMetric], cases: CaseFile, judge: Judge) -> list[BaseMetric]:
    """Name `Checks` where a run, which adds it unasked, would give it another judge."""
    if first_judge(metrics) is judge or any("checks" in metric.fields for metric in metrics):
        return metrics
    needed = any(case.checks for case in cases)
    return [*metrics, create_metric("checks", model=judge)] if needed else metrics


def _allows(filled: Sequence[str], metric: BaseMetric) -> bool:
    return all(set(field.split("|")) & set(filled) for field in metric.fields)


def criteria_metric(criteria: str, survey: Survey, defaults: Mapping[str, Any]) -> BaseMetric:
    """A G-Eval that sees every text field that the file has, and needs any that it names."""
    if survey.played:
        whole = {"metric": "conversational-g-eval", "name": "Criteria", "criteria": criteria}
        return create_metric(whole, **defaults)
    needed, meant = mentioned_fields(criteria)
    survey.refuse_unmapped_context()
    if survey.has_task and "retrieval_context" in meant and not _CONTEXTS & set(survey.filled):
        needed.append("retrieval_context")
    lacking = [field for field in needed if not set(field.split("|")) & set(survey.filled)]
    fields = dict.fromkeys([*survey.filled, *(field.split("|")[-1] for field in lacking)])
    spec = {"name": "Criteria", "criteria": criteria, "evaluation_params": list(fields)}
    return create_metric(spec, **defaults)
