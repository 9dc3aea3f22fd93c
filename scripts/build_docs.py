"""Build the manual as a site in `build/docs/site`. A broken link fails the build.

The pages keep their places in the repository, so each link works both there and on the site. The
menu is the README's table of pages, and the API reference is written from the docstrings.
"""

import inspect
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "docs"
PUBLISHED = ["*.md", "training/*.md", "LICENSE", "action.yml", "docs/**/*.*", "examples/**/*.*"]

# Each public module, with its public names unless it has an `__all__`.
API = {
    "adjudge": "",
    "adjudge.test_case": "",
    "adjudge.dataset": "",
    "adjudge.metrics": "",
    "adjudge.metrics.dag": "",
    "adjudge.questions": "Check Rate Write",
    "adjudge.text": "sentences",
    "adjudge.models": "",
    "adjudge.models.custom": "as_judge",
    "adjudge.run_record": "EvaluationResult",
    "adjudge.results": "TestResult MetricResult Evidence",
    "adjudge.store": "",
    "adjudge.runner.estimate": "estimate",
    "adjudge.analysis.compare": "compare",
    "adjudge.analysis.calibrate": "calibrate",
    "adjudge.align": "",
    "adjudge.experiment": "",
    "adjudge.generate": "",
    "adjudge.probe": "",
    "adjudge.refine": "",
    "adjudge.simulator": "",
    "adjudge.synthesizer": "",
    "adjudge.tracing": "",
    "adjudge.transcript": "",
    "adjudge.integrations.dspy": "create_metrics_function create_gepa_metrics_function",
    "adjudge.integrations.deepeval": "DeepEvalLLMWrapper",
}


def public_objects(module_name: str) -> dict[str, Any]:
    """A module's public functions and classes, by name."""
    module = import_module(module_name)
    found = {name: getattr(module, name) for name in API[module_name].split() or module.__all__}
    return {name: it for name, it in found.items() if inspect.isclass(it) or inspect.isfunction(it)}


def api_pages() -> dict[str, str]:
    """A page for each module. Each object is described once, under all its names there."""
    pages = {}
    described = set()
    public = {it for module in API for it in public_objects(module).values()}
    for module in API:
        names: dict[Any, list[str]] = {}
        for name, it in sorted(public_objects(module).items()):
            names.setdefault(it, []).append(name)
        for it in filter(inspect.isclass, list(names)):
            for base in it.__mro__:  # A base class lists the arguments that it adds.
                if base.__module__.startswith("adjudge.") and base not in public:
                    names[base] = [f"{base.__name__} (base class)"]
        pages[module] = f"# {module}\n"
        for it in (it for it in names if it not in described):
            label = ", ".join(names[it])
            pages[module] += f"\n::: {it.__module__}.{it.__qualname__}\n    options:\n"
            pages[module] += f"      heading: {label}\n      toc_label: {label}\n"
        described.update(names)
    return pages


def menu() -> list[Any]:
    table = (ROOT / "README.md").read_text("utf-8").partition("\n## Manual\n")[2]
    sections: list[Any] = [{"adjudge": "README.md"}]
    for title, links in re.findall(r"^\| ([^|]+) \| (\[.*) \|$", table, re.MULTILINE):
        sections.append({title: re.findall(r"\]\(([^)#]+\.md)\)", links)})
    return [*sections, {"API reference": [f"api/{name}.md" for name in API]}]


def main() -> int:
    os.environ["DEEPEVAL_TELEMETRY_OPT_OUT"] = "1"  # Its integration imports it.
    shutil.rmtree(BUILD, ignore_errors=True)
    pages = BUILD / "pages"
    (pages / "api").mkdir(parents=True)
    for path in (path for pattern in PUBLISHED for path in ROOT.glob(pattern)):
        copy = pages / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    for name, text in api_pages().items():
        (pages / "api" / f"{name}.md").write_text(text, "utf-8")
    config = yaml.safe_load((ROOT / "scripts" / "site.yml").read_text("utf-8")) | {"nav": menu()}
    (BUILD / "mkdocs.yml").write_text(yaml.safe_dump(config), "utf-8")
    return subprocess.call([sys.executable, "-m", "zensical", "build", "--strict"], cwd=BUILD)


if __name__ == "__main__":
    sys.exit(main())
