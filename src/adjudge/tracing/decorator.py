"""`observe`, and the calls with which an observed function says more about itself."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Mapping, Sequence
from typing import Any, TypeVar, overload

from adjudge import spans
from adjudge._internal.cases import as_case
from adjudge.compat.stateful import as_metrics
from adjudge.errors import AdjudgeError, InputError, describe
from adjudge.test_case import Case, LLMTestCase
from adjudge.tracing import export
from adjudge.tracing.capture import MAX_TEXT, is_secret
from adjudge.tracing.step import Step, configure, current_step
from adjudge.tracing.threads import report_stray

F = TypeVar("F", bound=Callable[..., Any])

_CASE_FIELDS = (
    *("input", "actual_output", "expected_output", "context", "retrieval_context"),
    *("tools_called", "expected_tools", "retrieved_ids", "expected_ids"),
)


@overload
def observe(function: F, /) -> F: ...
@overload
def observe(
    *, name: str | None = None, type: str | None = None, metrics: Sequence[Any] = (), **notes: Any
) -> Callable[[F], F]: ...
def observe(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    type: str | None = None,
    metrics: Sequence[Any] = (),
    **notes: Any,
) -> Any:
    """Trace a function or generator, sync or async. In a run, `metrics` score each call of it.

    `type` is such as `agent`, `llm`, `retriever` or `tool`. `notes` become attributes.
    """
    if export.destination is None:
        configure()
    scorers = as_metrics(metrics or ())

    def decorate(function: Any) -> Any:
        if isinstance(function, staticmethod | classmethod):
            return function.__class__(decorate(function.__func__))
        if not callable(function):
            raise InputError("`observe` goes on a function. Give a name as observe(name=...).")
        signature = inspect.signature(function)
        label = name or getattr(function, "__name__", function.__class__.__name__)

        def start(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
            call = _Call(label, type or "function", scorers)
            call.metadata.update(notes)
            if call.watched:
                call.take(signature, args, kwargs)
            return call

        return functools.wraps(function)(_wrapper(function, start))

    return decorate if function is None else decorate(function)


class _Call(Step):
    """One call of an observed function."""

    _pieces: list[Any] | None = None
    _value: Any = None

    @property
    def watched(self) -> bool:
        return self.recording is not None or self.exports_text

    def take(self, signature: inspect.Signature, args: Any, kwargs: Any) -> None:
        """As text at once, since the function may change its arguments."""
        try:
            given = dict(signature.bind(*args, **kwargs).arguments)
        except TypeError:  # The call itself will say so.
            return
        given = {name: value for name, value in given.items() if name not in ("self", "cls")}
        self.fields["input"] = self.capture.text(given) if given else ""
        texts = [one for name, one in given.items() if isinstance(one, str) and not is_secret(name)]
        if len(texts) == 1 and (len(given) == 1 or self.kind == "retriever"):
            self.fields["input"] = texts[0]

    def returned(self, value: Any) -> Any:
        self._value = value
        return value

    def yielded(self, piece: Any) -> Any:
        if self.watched:
            self._pieces = self._pieces or []
            if len(self._pieces) < MAX_TEXT or (self.metrics and self.recording):
                self._pieces.append(piece)
        return piece

    def end(self, error: BaseException | None) -> None:
        value = self._pieces or self._value
        if self.kind == "retriever":
            self.fields.setdefault("retrieval_context", value)
        elif self._pieces and all(isinstance(piece, str) for piece in self._pieces):
            value = "".join(self._pieces)
        self.fields.setdefault("actual_output", value)
        super().end(error)
        if self.metrics and not self.recording:
            report_stray(self.name)
        elif self.metrics and self.recording and len(self.recording.parts) <= spans.MAX_SPANS:
            self.recording.parts.append(spans.Part(self.name, self.metrics, self._case(error)))

    def _case(self, error: BaseException | None) -> Case | Exception:
        if self.recording and len(self.recording.parts) == spans.MAX_SPANS:
            return InputError(f"At most {spans.MAX_SPANS:,} spans of a case can be scored.")
        if error:
            return AdjudgeError(f"{self.name} failed: {self.capture.text(describe(error))}")
        try:
            if not isinstance(output := self.fields["actual_output"], str | None):
                self.fields["actual_output"] = self.capture.text(output, limit=None)
            return LLMTestCase(**self.fields, trace=self._trace())
        except Exception as problem:
            return problem

    def _trace(self) -> list[spans.Span] | None:
        """This span and those within it, which ended before it."""
        ids, found = {self.id}, []
        for span in reversed(self.recording.spans if self.recording else ()):
            if span.id == self.id or span.parent_id in ids:
                ids.add(span.id)
                found.append(span)
        return found[::-1] or None


def _wrapper(function: Any, start: Callable[[Any, Any], _Call]) -> Any:
    """A generator is the current step only while it runs, never while its consumer does."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        with (call := start(args, kwargs)).lasting(), call:
            return call.returned(function(*args, **kwargs))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with (call := start(args, kwargs)).lasting(), call:
            return call.returned(await function(*args, **kwargs))

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with (call := start(args, kwargs)).lasting():
            inner = function(*args, **kwargs)
            resume, sent = inner.send, None
            while True:
                try:
                    with call:
                        piece = call.yielded(resume(sent))
                except StopIteration as end:
                    return end.value
                try:
                    resume, sent = inner.send, (yield piece)
                except BaseException as thrown:
                    resume, sent = inner.throw, thrown

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with (call := start(args, kwargs)).lasting():
            inner = function(*args, **kwargs)
            resume, sent = inner.asend, None
            while True:
                try:
                    with call:
                        piece = call.yielded(await resume(sent))
                except StopAsyncIteration:
                    return
                try:
                    resume, sent = inner.asend, (yield piece)
                except BaseException as thrown:
                    resume, sent = inner.athrow, thrown

    if inspect.isasyncgenfunction(function):
        return async_generator
    if inspect.isgeneratorfunction(function):
        return generator
    return coroutine if inspect.iscoroutinefunction(function) else plain


def update_current_span(
    *,
    test_case: Any = None,
    name: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    metrics: Sequence[Any] | None = None,
    **fields: Any,
) -> None:
    """Give the current span its test case, whole or by fields: `input`, `output` and the rest."""
    fields = _case_fields(test_case, fields)
    if step := current_step():
        step.fields |= fields
        step.metadata |= metadata or {}
        step.name = name or step.name
        step.metrics = as_metrics(metrics) if metrics else step.metrics


def update_llm_span(**notes: Any) -> None:
    """Add attributes, such as `model` or `top_k`. DeepEval has a name for each type of span."""
    update_current_span(metadata=notes)


def update_current_trace(
    *, test_case: Any = None, metadata: Mapping[str, Any] | None = None, **fields: Any
) -> None:
    """Give fields to the case that a run is asking the application about."""
    names: Sequence[str] = ("name", "thread_id", "user_id")
    notes = {key: fields.pop(key) for key in names if key in fields}
    tags = {"tags": fields.pop("tags")} if "tags" in fields else {}
    fields = _case_fields(test_case, fields) | tags
    if recording := spans.current_recording():
        if notes := {**recording.fields.get("metadata", {}), **notes, **(metadata or {})}:
            fields["metadata"] = notes
        recording.fields |= fields
    elif fields.keys() & _CASE_FIELDS:
        report_stray("update_current_trace")


def _case_fields(test_case: Any, fields: dict[str, Any]) -> dict[str, Any]:
    if "output" in fields:
        fields["actual_output"] = fields.pop("output")
    if unknown := [name for name in fields if name not in _CASE_FIELDS]:
        raise InputError(f"`{unknown[0]}` is no field of a case. Use: {', '.join(_CASE_FIELDS)}.")
    whole = vars(as_case(test_case)) if test_case is not None else {}
    given = [*((name, whole.get(name)) for name in _CASE_FIELDS), *fields.items()]
    return {name: value for name, value in given if value is not None}
