"""The process behind `TimedCheck`: a line of JSON in, a line out. It imports nothing of ours."""

import faulthandler
import importlib
import json
import re
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NoReturn

_SHOWN = 300


def pattern(expression: str, ignore_case: bool, output: str, anywhere: bool = False) -> str | None:
    match = re.search if anywhere else re.fullmatch
    found = match(expression, output, re.IGNORECASE if ignore_case else 0)
    return None if found else "The output does not match the pattern."


def schema(source: str, output: str) -> str | None:
    from jsonschema.exceptions import best_match

    validator = _validator(source)
    try:
        value = json.loads(output, parse_constant=_not_json)
    except ValueError as error:
        return f"The output is not JSON: {error}."
    problem = best_match(validator.iter_errors(value))
    return problem and f"At {problem.json_path[:_SHOWN]}: {_brief(problem.message)}"


@lru_cache(maxsize=16)
def _validator(source: str) -> Any:
    """An empty registry has no way to fetch, so a reference must lie within the schema."""
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    contents = json.loads(source)
    kind = validator_for(contents, Draft202012Validator)
    kind.check_schema(contents)
    if contents.keys() - {"$schema"} and kind.VALIDATORS.keys().isdisjoint(contents):
        raise ValueError("it has no keyword such as `type` or `properties`, so any JSON would fit.")
    root = Resource.from_contents(contents, DRAFT202012)
    registry = Registry[Any]().with_resource(root.id() or "", root).crawl()
    pending = [(root, registry.resolver(root.id() or ""))]
    for resource, resolver in pending:
        if isinstance(resource.contents, dict) and "$ref" in resource.contents:
            try:
                resolver.lookup(target := resource.contents["$ref"])
            except Exception:
                raise ValueError(f"the $ref {target!r} is not within it.") from None
        pending += [(part, resolver.in_subresource(part)) for part in resource.subresources()]
    return kind(contents, registry=registry)


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"it holds {word}")


def _brief(message: str) -> str:
    """A message begins with the offending value, which may be long, and ends with the fault."""
    return message if len(message) <= 2 * _SHOWN else f"{message[:_SHOWN]}…{message[-_SHOWN:]}"


def main() -> None:
    jobs: dict[str, Callable[..., str | None]] = {"pattern": pattern, "schema": schema}
    reply: tuple[str | None, str | None]
    for line in sys.stdin.buffer:
        job, seconds, arguments = json.loads(line)
        try:
            if job == "schema":
                importlib.import_module("jsonschema")  # Before the clock starts.
            faulthandler.dump_traceback_later(seconds, exit=True)
            reply = jobs[job](*arguments), None
        except RecursionError:
            reply = None, "it refers to itself without end, or it or the output nests too deeply."
        except Exception as error:
            reply = None, _brief(getattr(error, "message", None) or str(error) or repr(error))
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
