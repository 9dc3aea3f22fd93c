"""Everything in the API reference says what it does, and lists its arguments."""

import enum
import inspect
import re
import runpy
from pathlib import Path

import pytest

SITE = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "build_docs.py"))


def written(it):
    """Its own docstring: not an inherited one, nor the signature that a dataclass gets."""
    doc = it.__doc__ or ""
    return "" if doc.startswith(f"{it.__name__}(") else doc


def gaps(it):
    if not written(it):
        return ["a docstring"]
    if inspect.isclass(it) and issubclass(it, enum.Enum | Exception):
        return []
    if twin := re.match(r"`(\w+)`, on the caller's event loop", written(it)):
        return gaps(it.__globals__[twin[1]])
    owners = it.__mro__ if inspect.isclass(it) else [it]
    return unlisted(inspect.signature(it).parameters, "\n".join(map(written, owners)))


def unlisted(arguments, doc):
    listed = re.findall(r"^ +\*{0,2}(\w+): \S", doc, re.MULTILINE)
    return [name for name in arguments if name not in listed]


def method_gaps(kind):
    """Of the methods and properties that this class introduces. An override inherits its text.

    One line may describe a lone argument. One that opens with another's name takes its arguments.
    """
    found = {}
    for name, member in vars(kind).items():
        method = getattr(member, "fget", None) or getattr(member, "__func__", member)
        overrides = any(hasattr(base, name) for base in kind.__bases__)
        if name[0] == "_" or overrides or not inspect.isfunction(method) or method.__name__ != name:
            continue
        arguments = [a for a in inspect.signature(method).parameters if a not in ("self", "cls")]
        doc = method.__doc__ or ""
        if (twin := re.match(r"(?:Like )?`(\w+)`, ", doc)) and hasattr(kind, twin[1]):
            doc = getattr(kind, twin[1]).__doc__
        if set(arguments) == {"args", "kwargs"} or len(arguments) == 1:
            arguments = []
        if missing := unlisted(arguments, doc) if doc else ["a docstring"]:
            found[f"{kind.__name__}.{name}"] = missing
    return found


@pytest.mark.parametrize("module", SITE["API"])
def test_public_functions_and_classes_are_documented(module):
    objects = SITE["public_objects"](module)
    assert objects
    assert {name: missing for name, it in objects.items() if (missing := gaps(it))} == {}


@pytest.mark.parametrize("module", SITE["API"])
def test_public_methods_are_documented(module):
    classes = filter(inspect.isclass, SITE["public_objects"](module).values())
    ours = {b for kind in classes for b in kind.__mro__ if b.__module__.startswith("adjudge.")}
    assert {name: gap for kind in ours for name, gap in method_gaps(kind).items()} == {}


def test_a_missing_docstring_or_argument_is_noticed():
    def bare():
        pass

    def partial(first, second):
        """Do it.

        Args:
            first: One.
        """

    assert (gaps(bare), gaps(partial)) == (["a docstring"], ["second"])
    kind = type("Kind", (), {"bare": property(bare), "partial": partial})
    assert method_gaps(kind) == {"Kind.bare": ["a docstring"], "Kind.partial": ["second"]}
