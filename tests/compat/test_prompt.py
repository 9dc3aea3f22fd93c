import json
from importlib import import_module

import pytest
from pydantic import BaseModel

from adjudge import DisplayConfig, evaluate
from adjudge.prompt import ModelProvider, ModelSettings, OutputType, Prompt, PromptMessage
from adjudge.test_case import LLMTestCase


@pytest.mark.parametrize("package", ["deepeval", "adjudge"])
@pytest.mark.parametrize(
    ("kind", "mark"),
    [
        ("FSTRING", "{a}"),
        ("MUSTACHE", "{{a}}"),
        ("MUSTACHE_WITH_SPACE", "{{ a }}"),
        ("DOLLAR_BRACKETS", "${a}"),
        ("JINJA", "{{ a }}"),
    ],
)
def test_a_value_is_put_in_once_and_json_is_left_alone(package, kind, mark):
    library = import_module(f"{package}.prompt")
    style = {"interpolation_type": library.PromptInterpolationType[kind]}
    template, value = f'Say {mark} as {{"x": 1}}.', f"\\1 {mark}"
    filled = f'Say {value} as {{"x": 1}}.'
    assert library.Prompt("p", template, **style).interpolate(a=value) == filled
    messages = [library.PromptMessage(role="user", content=template)]
    assert library.Prompt("p", None, messages, **style).interpolate(a=value) == [
        {"role": "user", "content": filled}
    ]


def test_a_prompt_is_loaded_from_text_or_messages(tmp_path):
    (tmp_path / "brief.txt").write_text("Sé breve.", "utf-8-sig")
    (tmp_path / "chat.json").write_text('{"messages": [{"role": "system", "content": "Hi."}]}')
    prompt = Prompt()
    assert (prompt.load(tmp_path / "brief.txt"), prompt.alias) == ("Sé breve.", "brief")
    assert prompt.load(tmp_path / "chat.json") == [PromptMessage("system", "Hi.")]


def test_each_run_in_a_results_folder_has_its_own_file_with_the_prompt(tmp_path):
    class Answer(BaseModel):
        city: str

    settings = ModelSettings(provider=ModelProvider.OPEN_AI, max_tokens=9)
    prompt = Prompt("v3", "Be brief.", None, settings, OutputType.SCHEMA, Answer)
    config = DisplayConfig(False, False, results_folder=tmp_path / "runs", results_subfolder="a")
    options = {"hyperparameters": {"prompt": prompt}, "display_config": config, "save": True}
    for _ in range(2):
        evaluate([LLMTestCase("q", "a", "a")], ["exact-match"], **options)
    first, _ = (tmp_path / "runs" / "a").glob("test_run_*.json")
    stored = json.loads(first.read_text())["hyperparameters"]["prompt"]
    assert (stored["text_template"], stored["model_settings"]["max_tokens"]) == ("Be brief.", 9)
