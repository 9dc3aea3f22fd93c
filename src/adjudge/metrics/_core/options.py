"""A metric's options are its dataclass fields.

The constructor, `adjudge metrics NAME`, config files and stored runs all read them from here.
"""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from inspect import Parameter, Signature
from typing import Any, ClassVar, NamedTuple, TypeVar, dataclass_transform

from adjudge._internal.lazy import load

T = TypeVar("T", bound="type[Configurable]")

REQUIRED = Parameter.empty


class Option(NamedTuple):
    default: Any
    """`REQUIRED` if there is none."""
    owner: Any
    """The class, or the hand-written constructor, whose annotation gives the option's type."""


class _SignatureOfFields:
    """Lets `help` and `inspect.signature` show the options."""

    def __get__(self, metric: object, kind: type[Configurable]) -> Signature | None:
        return _signature(kind) if kind.__init__ is Configurable.__init__ else None


class Configurable:
    """Gives a class one constructor for its own fields and those that it inherits.

    Unlike the constructor that `@dataclass` writes, this one takes a plain class attribute, such
    as `threshold = 1.0`, as a new default, and can take inherited options by position.
    """

    positional: ClassVar[Sequence[str]] = ()
    """The positional arguments, if they are not the fields and then `threshold` and `model`."""
    _shared: ClassVar[Mapping[str, type]] = {}
    __signature__ = _SignatureOfFields()

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        # `@dataclass` keeps the methods that a class already has. Its `repr` could show a key.
        for name in ("__init__", "__repr__", "__eq__", "__hash__"):
            if getattr(cls, name) is getattr(Configurable, name):
                setattr(cls, name, getattr(cls, name))

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        kind = type(self)
        signature = _signature(kind)
        if extra := {key: keywords.pop(key) for key in keywords.keys() - signature.parameters}:
            keywords |= load("adjudge.compat.arguments:our_options")(kind.__name__, extra)
        try:
            given = without_unset(signature.bind(*arguments, **keywords).arguments)
        except TypeError as error:
            raise TypeError(f"{kind.__name__}() {error}") from None
        for field in _fields(kind):
            if field.default_factory is not dataclasses.MISSING and field.name not in given:
                given[field.name] = field.default_factory()
        for name, value in given.items():
            object.__setattr__(self, name, value)
        self.__post_init__()
        self._finish()

    def __post_init__(self) -> None:
        """Normalize the options, and work out whatever follows from them."""

    def _finish(self) -> None:
        """Runs last, even if a subclass's `__post_init__` does not call its parent's."""


@dataclass_transform(kw_only_default=True, eq_default=False)
def shared_options(kind: T) -> T:
    """Declare options that a family of metrics shares, as annotated attributes.

    Type checkers see dataclass fields. `@dataclass` does not, so a subclass can declare one of
    them again, anywhere among its own fields.
    """
    kind._shared = {**kind._shared, **dict.fromkeys(inspect.get_annotations(kind), kind)}
    return kind


def without_unset(options: Mapping[str, Any]) -> dict[str, Any]:
    """Drop a `threshold` or `instructions` that is empty, so that the metric's own applies."""
    unset = [key for key in ("threshold", "instructions") if options.get(key) in (None, "")]
    return {key: value for key, value in options.items() if key not in unset}


def _fields(kind: type) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()


def _declared(kind: type[Configurable]) -> dict[str, Option]:
    """The class's fields, then the shared options."""

    def default(name: str) -> Any:
        value = getattr(kind, name, None)
        return None if isinstance(value, property) else value

    found = {}
    for field in _fields(kind):
        required = field.default is field.default_factory is dataclasses.MISSING
        if field.init:
            found[field.name] = Option(REQUIRED if required else default(field.name), kind)
    for name, owner in kind._shared.items():
        found.setdefault(name, Option(default(name), owner))
    return found


def _make_signature(kind: type[Configurable]) -> Signature:
    declared = _declared(kind)
    own = [field.name for field in _fields(kind) if not field.kw_only]
    order = [name for name in kind.positional or (*own, "threshold", "model") if name in declared]
    return Signature(
        [
            Parameter(
                name,
                Parameter.POSITIONAL_OR_KEYWORD if name in order else Parameter.KEYWORD_ONLY,
                default=declared[name].default,
            )
            for name in dict.fromkeys([*order, *declared])
        ]
    )


def _find_options(kind: type) -> Mapping[str, Option]:
    """Every option that a class takes. A hand-written constructor adds its arguments."""
    found: dict[str, Option] = {}
    for base in kind.__mro__[:-1]:
        if not (constructor := vars(base).get("__init__")):
            continue
        if constructor is Configurable.__init__:
            taken, passes_on = _declared(kind), False
        else:
            _, *parameters = inspect.signature(constructor).parameters.values()
            named = (p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
            taken = {p.name: Option(p.default, constructor) for p in named}
            passes_on = any(p.kind is p.VAR_KEYWORD for p in parameters)
        if found:  # What a parent requires, its child supplies.
            taken = {name: one for name, one in taken.items() if one.default is not REQUIRED}
        found |= {name: one for name, one in taken.items() if name not in found}
        if not passes_on:
            break
    return found


_signature: Callable[[type], Signature] = cache(_make_signature)
options_of: Callable[[type], Mapping[str, Option]] = cache(_find_options)


def option_help(kind: type) -> dict[str, str]:
    """What the `Args:` sections of a class and of its parents say about each option."""
    found = {}
    for base in reversed(kind.__mro__):
        section = inspect.cleandoc(base.__doc__ or "").partition("\nArgs:\n")[2].split("\n\n")[0]
        for name, text in re.findall(r"^ {4}(\w+): (.+(?:\n {5,}.+)*)", section, re.MULTILINE):
            found[name] = " ".join(text.split())
    return found
