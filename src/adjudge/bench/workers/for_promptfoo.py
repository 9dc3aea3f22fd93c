"""Writes a configuration, runs `promptfoo eval`, and reads its output file."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def literal(text: str) -> str:
    """promptfoo runs templates and files that text names. A space keeps them text."""
    return re.sub(r"(?<=\{)(?=[{%#])|^(?=file:|package:|\Z)", " ", text)


def test(job: dict[str, Any], row: dict[str, Any], url: str) -> dict[str, Any]:
    assertion = {"type": job["metric"]}
    if "expected_output" in row:
        assertion["value"] = literal(row["expected_output"])
    variables = {"query": literal(row["input"])}
    if "retrieval_context" in row:
        variables["context"] = literal("\n\n".join(row["retrieval_context"]))
    config = {"apiBaseUrl": url}
    graders = {
        "text": {"id": f"openai:chat:{job['model']}", "config": config},
        "embedding": {"id": "openai:embedding:text-embedding-3-small", "config": config},
    }
    return {
        "vars": variables,
        "providerOutput": literal(row.get("actual_output", "")),
        "assert": [assertion],
        "options": {"provider": graders},
    }


def score_all(job: dict[str, Any]) -> Iterator[tuple[int, dict[str, Any]]]:
    tests = [test(job, row, url) for row, url in zip(job["rows"], job["urls"], strict=True)]
    config = {"prompts": ["{{query}}"], "providers": ["echo"], "tests": tests}
    Path("config.json").write_text(json.dumps(config))
    flags = "eval -c config.json -o output.json --no-cache --no-table --no-progress-bar -j"
    subprocess.run([*job["program"], *flags.split(), str(job["width"])], check=False)
    for result in json.loads(Path("output.json").read_bytes())["results"]["results"]:
        [graded] = (result.get("gradingResult") or {}).get("componentResults") or [None]
        if graded is None:
            yield result["testIdx"], {"error": str(result.get("error"))}
        elif failed(graded):
            yield result["testIdx"], {"error": graded["reason"]}
        else:  # Only in this one do `pass` and `score` differ, for an empty reply.
            refusal = job["metric"] == "is-refusal"
            yield result["testIdx"], {"score": float(graded["pass" if refusal else "score"])}


def failed(graded: dict[str, Any]) -> bool:
    """A grader's failure has a score of 0. Faithfulness loses the flag, but not its reason."""
    if graded["assertion"]["type"] == "context-faithfulness":
        return not re.match(r"Faithfulness \d", graded["reason"])
    return bool((graded.get("metadata") or {}).get("graderError"))


def packages(job: dict[str, Any]) -> dict[str, str]:
    root = Path(job["program"][-1].rpartition("node_modules")[0])
    lock = json.loads((root / "package-lock.json").read_bytes())
    node = subprocess.check_output([job["program"][0], "--version"], text=True).strip()
    found = {path.rpartition("node_modules/")[2]: p for path, p in lock["packages"].items()}
    return {"node": node} | {name: p["version"] for name, p in found.items() if "version" in p}
