"""Runs every page's Python and the guides' commands, with the stand-in in OpenAI's place."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = [page for page in PAGES if page.parent.name == "guides"]
BLOCK = re.compile(r"(<!-- not run.*\n)?```python\n((?:.*\n)*?)```")
FILE = re.compile(r'```\w+ title="(.+)"\n((?:.*\n)*?)```')
COMMAND = re.compile(r"^(adjudge|pytest) (.*?)(?: +# exits with (\d))?$", re.MULTILINE)
# What each guide tells its reader to look for in the commands' output.
SHOWN = {
    "rag.md": [">> We also pay for the postage. <<", "1 of 3"],
    "ci.md": ["3 of 4", "delivery", "3 passed, 1 xfailed"],
    "agent.md": ["Agent Loop Detection", "Task Completion"],
    "chatbot.md": ["LLM01 Prompt Injection", "Task Completion"],
}


def examples(page):
    return [code for skipped, code in BLOCK.findall(page.read_text("utf-8")) if not skipped]


@pytest.fixture
def folder(page, standin, tmp_path, monkeypatch):
    """A reader's folder, with the examples and each file that the page says to save."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name, text in FILE.findall(page.read_text("utf-8")):
        (tmp_path / name).write_text(text, "utf-8")
        monkeypatch.delitem(sys.modules, Path(name).stem, raising=False)  # A test helper's name.
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", standin.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "stand-in")
    yield tmp_path
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_a_guides_commands_end_as_it_says(page, folder, cli, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "--disable-plugin-autoload -p adjudge")
    output = ""
    for program, arguments, expected in COMMAND.findall(page.read_text("utf-8")):
        if program == "adjudge":
            code, printed = cli(*shlex.split(arguments))
        else:
            command = [sys.executable, "-m", program, *shlex.split(arguments)]
            done = subprocess.run(command, capture_output=True, encoding="utf-8")
            code, printed = done.returncode, done.stdout
        assert code == int(expected or 0), printed
        output += printed
    assert [text for text in SHOWN[page.name] if text not in output] == [], output


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, folder, monkeypatch):
    module = ModuleType("docs_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for code in examples(page):
        exec(compile(code, page.name, "exec"), vars(module))
    for name, value in vars(module).items():
        if name.startswith("test_") and callable(value):
            value()


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name
)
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
