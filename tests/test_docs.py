"""Runs the Python examples of every page, with the stand-in in OpenAI's place."""

import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(<!-- not run.*\n)?```python\n((?:.*\n)*?)```")


def examples(page):
    return [code for skipped, code in BLOCK.findall(page.read_text("utf-8")) if not skipped]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, standin, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", standin.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "stand-in")
    module = ModuleType("docs_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for code in examples(page):
        exec(compile(code, page.name, "exec"), vars(module))
    for name, value in vars(module).items():
        if name.startswith("test_") and callable(value):
            value()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^):#\s]+)(?:#[^)]*)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []


def test_the_readmes_first_command_marks_the_swapped_figure(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    command = re.search(r"^uv run adjudge ([^#\n]*)", PAGES[0].read_text("utf-8"), re.MULTILINE)
    code, printed = cli(*command.group(1).split())
    assert code == 0
    assert ">> - It costs **$4.99** [1] <<" in printed
    assert "It gives $4.99, but the context says" in " ".join(printed.split())
