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
    docs = "\n".join(written(owner) for owner in owners)
    listed = re.findall(r"^ +\*{0,2}(\w+): \S", docs, re.MULTILINE)
    return [name for name in inspect.signature(it).parameters if name not in listed]


@pytest.mark.parametrize("module", SITE["API"])
def test_public_functions_and_classes_are_documented(module):
    objects = SITE["public_objects"](module)
    assert objects
    assert {name: missing for name, it in objects.items() if (missing := gaps(it))} == {}


def test_a_missing_docstring_or_argument_is_noticed():
    def bare():
        pass

    def partial(first, second):
        """Do it.

        Args:
            first: One.
        """

    assert (gaps(bare), gaps(partial)) == (["a docstring"], ["second"])
