"""Which modules exist, and which import which."""

import ast
import graphlib
import re
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import grimp
import pytest

from adjudge.models.calling.pipeline import WRAPPERS

ROOT = Path(__file__).parents[1]
LINES = Path(__file__).with_name("public_imports.txt").read_text("utf-8").splitlines()
IMPORTS = [line for line in LINES if line and not line.startswith("#")]


def run(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


@pytest.mark.parametrize("line", IMPORTS)
def test_a_public_import_works_and_names_a_real_file(line):
    [statement] = ast.parse(line).body
    assert Path(import_module(statement.module).__file__).is_file()
    exec(line, {})


def test_no_modules_import_each_other_even_within_functions():
    graph = grimp.build_graph("adjudge", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 100


def test_a_run_with_nothing_of_deepevals_loads_nothing_of_compat():
    loaded = run(
        "import sys; from adjudge import assert_test, evaluate\n"
        "from adjudge.dataset import load_cases; from adjudge.tracing import observe\n"
        "case = {'input': 'q', 'actual_output': 'a', 'expected_output': 'a'}\n"
        "assert evaluate([case], ['exact-match'], task=observe(lambda text: 'a')).success\n"
        "assert_test(case, ['exact-match']); print(*sys.modules)"
    )
    assert "adjudge.runner" in loaded
    assert not [module for module in loaded if module.startswith("adjudge.compat")]


def test_the_evaluate_package_never_hides_the_function():
    code = "import adjudge.evaluate.configs, adjudge.evaluate.types; from adjudge import evaluate\n"
    assert run(code + "print(callable(evaluate))") == ["True"]


def test_the_architecture_page_names_real_files_every_wrapper_and_the_layers_in_order():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    paths = re.findall(r"`([\w/]+\.py)`", page)
    assert paths and not [path for path in paths if not (ROOT / "src/adjudge" / path).is_file()]
    assert not [one.__name__ for one in WRAPPERS if f"`{one.__name__}`" not in page]
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    rows = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    for row, layer in zip(rows, layers, strict=True):
        assert set(re.findall(r"`(\w+)`", row)) <= set(re.findall(r"\w+", layer))


def test_no_pattern_repeats_a_group_possessively():
    """Early releases of Python 3.11, such as Debian 12's, match that wrongly. Use `(?>...)`."""
    sources = {path.name: path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py")}
    assert not [name for name, text in sources.items() if re.search(r"(?<!\\)\)[*+?]\+", text)]
