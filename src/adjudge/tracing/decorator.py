"""`observe`: trace each call of a function."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from contextlib import suppress
from typing import Any, TypeVar, overload

from adjudge import spans
from adjudge._internal.secrets import holds_secret
from adjudge.errors import AdjudgeError, InputError, describe
from adjudge.metrics._core.resolve import as_metrics
from adjudge.test_case import Case, LLMTestCase
from adjudge.tracing import export
from adjudge.tracing.capture import MAX_TEXT
from adjudge.tracing.live_span import LiveSpan, configure
from adjudge.tracing.updates import apply_span_defaults
from adjudge.transcript.results import result_fields
from adjudge.transcript.tool_calls import as_arguments

F = TypeVar("F", bound=Callable[..., Any])

_observed_tools: set[str] = set()


@overload
def observe(function: F, /) -> F: ...
@overload
def observe(
    *,
    name: str | None = None,
    type: str | None = None,
    metrics: Sequence[Any] = (),
    sample_rate: float = 1,
    **notes: Any,
) -> Callable[[F], F]: ...
def observe(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    type: str | None = None,
    metrics: Sequence[Any] = (),
    sample_rate: float = 1,
    **notes: Any,
) -> Any:
    """Trace a function or generator, sync or async. In a run, `metrics` score each call of it.

    Args:
        function: Given when the decorator is used without arguments.
        name: The span's. By default, the function's.
        type: Such as `agent`, `llm`, `retriever` or `tool`.
        metrics: What to score each call with.
        sample_rate: The share of calls to export, with the spans within them. A run keeps all.
        **notes: The span's attributes. With an agent's `available_tools`, a run can tell that it
            called none of them.
    """
    if not isinstance(sample_rate, int | float) or not 0 <= sample_rate <= 1:
        raise InputError(f"`sample_rate` is a number from 0 to 1, not {sample_rate!r:.40}.")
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

        if type == "tool":
            _observed_tools.add(label)

        def start(args: tuple[Any, ...], kwargs: dict[str, Any]) -> ObservedCall:
            call = ObservedCall(label, type or "function", scorers, sample_rate)
            call.metadata.update(notes)
            if call.recording and _are_observed(notes.get("available_tools")):
                call.recording.traces_tools = True
            if call.watched:
                call.take(signature, args, kwargs)
            apply_span_defaults(call)
            return call

        return functools.wraps(function)(_wrapper(function, start))

    return decorate if function is None else decorate(function)


def _are_observed(tools: Any) -> bool:
    """Whether these name only observed tools, so that a trace with no call shows there was none."""
    return isinstance(tools, list | tuple) and _observed_tools.issuperset(map(str, tools))


class ObservedCall(LiveSpan):
    """One call of an observed function."""

    _pieces: list[Any] | None = None
    _value: Any = None

    @property
    def watched(self) -> bool:
        """Whether anything will read its input and output."""
        return self.recording is not None or self.exports_text

    def take(self, signature: inspect.Signature, args: Any, kwargs: Any) -> None:
        """Record the arguments as text at once, since the function may change them."""
        try:
            given = dict(signature.bind(*args, **kwargs).arguments)
        except TypeError:  # The call itself will say so.
            return
        given = {name: value for name, value in given.items() if name not in ("self", "cls")}
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD and self.kind == "tool":
                given |= given.pop(name, {})
        self.fields["input"] = self.capture.text(given) if given else ""
        if self.kind == "tool":
            self.arguments = self.fields["input"] or "{}"
            parameters = signature.parameters.values()
            defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
            if defaults and self.recording:
                as_json = self.capture.text(defaults)
                self.recording.tool_defaults[self.name] = as_arguments(as_json)
        shown = (one for name, one in given.items() if not holds_secret(name, one))
        texts = [one for one in shown if isinstance(one, str)]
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
        elif self.watched and self.kind in ("agent", "function"):
            with suppress(Exception):  # Tracing must not fail the application.
                self.fields = (result_fields(value) or {}) | self.fields
        self.fields.setdefault("actual_output", value)
        super().end(error)
        said = self.fields["actual_output"] if self.fields.get("tools_called") else None
        if self.recording and self.kind == "llm" and said and isinstance(said, str):
            self.recording.fields.setdefault("interim_outputs", []).append(said)
        if self.recording and self._parent is None:
            self.recording.answer = None if error else self._output()
        if self.metrics and not self.recording:
            spans.report_stray(self.name)
        elif self.metrics and self.recording and len(self.recording.parts) <= spans.MAX_SPANS:
            part = spans.ScoredSpan(self.name, self.metrics, self._case(error), self.id)
            self.recording.parts.append(part)

    def _case(self, error: BaseException | None) -> Case | Exception:
        if self.recording and len(self.recording.parts) == spans.MAX_SPANS:
            return InputError(f"At most {spans.MAX_SPANS:,} spans of a case can be scored.")
        if error:
            return AdjudgeError(f"{self.name} failed: {self.capture.text(describe(error))}")
        try:
            self.fields["actual_output"] = self._output()
            return LLMTestCase(**self.fields)
        except Exception as problem:
            return problem

    def _output(self) -> str | None:
        output = self.fields["actual_output"]
        return output if isinstance(output, str | None) else self.capture.text(output, whole=True)


def _wrapper(function: Any, start: Callable[[Any, Any], ObservedCall]) -> Any:
    """A generator is the current span only while it runs, never while its consumer does."""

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
