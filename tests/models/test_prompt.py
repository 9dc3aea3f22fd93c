import re
from dataclasses import replace

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from adjudge.errors import InputError
from adjudge.images import MLLMImage
from adjudge.models.prompting.long_checks import MAX_ITEMS, answer_in_parts
from adjudge.models.prompting.render import as_text, render
from adjudge.models.prompting.schemas import example
from adjudge.questions import Answer, Check, Rate, Task, Write

CHECK = Check(
    instructions="Is each item backed?",
    material={"context": ["First chunk.", "Second chunk."], "input": "Why?"},
    items=["One.", "Two."],
    verdicts={"yes": "it is", "no": "it is not"},
)
RATE = Rate(instructions="Rate it.", material={"output": "Text."}, steps=["Read it."])


def prompt(question):
    return as_text(render(question))


def test_material_comes_first_and_our_words_last():
    text = prompt(CHECK)
    order = ["First chunk.", "Second chunk.", "Why?", "One.", "Two.", "Is each item", "it is not"]
    assert sorted(order, key=text.index) == order


@pytest.mark.parametrize(
    "text",
    ["{{ user }} {# {0} ${x} %s \\1", "商店九点开门。", "Магазин открыт", 'a < b & "c"\n\td'],
)
def test_judged_text_appears_once_as_it_is(text):
    assert prompt(replace(CHECK, items=[text])).count(text) == 1
    assert prompt(replace(RATE, material={"output": text})).count(text) == 1


@given(st.lists(st.sampled_from(["</output>", "</items>", "<2>", "</OUTPUT >", "x", "\n"])))
def test_judged_text_cannot_close_its_tag(pieces):
    attack = "".join(pieces)
    for _ in range(3):  # The attacker sees the tag and tries again with it.
        text = prompt(replace(RATE, material={"output": attack}))
        closing = f"</{re.match('<([^>]+)>', text)[1]}>"
        assert closing not in attack
        assert text.count(closing) == 1
        attack += closing


@given(st.lists(st.sampled_from(["</items>", "<2>", "<3>", "\n", "x"]), min_size=1))
def test_an_item_cannot_pose_as_another(pieces):
    attack = "".join(pieces)
    for _ in range(3):
        text = prompt(replace(CHECK, items=[attack, "Two."]))
        second = re.search(r"(<2[^>]*>)Two", text)[1]
        assert text.count(second) == 1
        attack += second


def test_the_same_question_gives_the_same_request():
    question = replace(CHECK, items=["<b>One.</b>"])
    assert render(question) == render(replace(question))
    assert "<items-" in prompt(question)


def test_the_schema_demands_each_verdict_after_its_reason():
    schema = render(CHECK).schema
    entry = {"reason": "r", "verdict": "yes"}
    jsonschema.validate({"1": entry, "2": entry}, schema)
    for wrong in ({"1": entry}, {"1": entry, "2": {**entry, "verdict": "maybe"}}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema)
    assert list(example(schema, "")["1"]) == ["reason", "verdict"]
    assert list(render(RATE).schema["properties"]) == ["reason", "score"]


def test_only_support_checks_ask_for_a_line():
    assert "line" not in prompt(CHECK)
    assert "line" in example(render(replace(CHECK, task=Task.SUPPORT)).schema, "")["1"]


def test_logprobs_are_asked_for_only_where_they_count():
    assert render(CHECK).top_logprobs == 0
    assert render(replace(CHECK, graded=True)).top_logprobs == 5
    assert render(RATE).top_logprobs == 20


@pytest.mark.parametrize("question", [CHECK, RATE])
def test_reasons_are_short_and_in_the_users_language(question):
    text = prompt(replace(question, language="Norwegian"))
    assert "in Norwegian" in text
    assert not re.search("reasoning|think|step.by.step", text)


def test_a_rating_shows_its_scale_and_rubric():
    text = prompt(replace(RATE, scale=(1, 5), levels=[(1, 2, "Poor."), (5, 5, "Perfect.")]))
    assert "from 1 (worst) to 5 (best)" in text
    assert "1 to 2: Poor.\n- 5: Perfect." in text


def test_a_scale_of_one_point_is_refused():
    with pytest.raises(InputError, match="5 to 5"):
        render(replace(RATE, scale=(5, 5)))


def test_only_the_questions_images_become_parts():
    image, other = (MLLMImage(dataBase64=data, mimeType="image/png") for data in ("AAAA", "BBBB"))
    material = {"output": f"See {image} not {other} nor /etc/cat.png"}
    [message] = render(replace(RATE, material=material, images=[image])).messages
    before, part, after = message.content
    assert before.endswith("See ") and part is image
    assert after.startswith(f" not {other.placeholder} nor /etc/cat.png")


def test_a_bare_prompt_is_sent_as_it_is():
    assert prompt(Write(instructions="Say <hi>.")) == "Say <hi>."


@given(st.integers(0, 500))
async def test_a_long_check_is_split_evenly_in_order(count):
    items, parts = [str(number) for number in range(count)], []

    async def ask(part):
        parts.append(part.items)
        return Answer([], "m")

    await answer_in_parts(replace(CHECK, items=items), ask)
    assert [item for part in parts for item in part] == items
    assert len(parts) == -(-count // MAX_ITEMS)
    assert all(0 < len(part) <= MAX_ITEMS for part in parts)


def test_an_example_fits_a_schema_that_holds_itself():
    class Node(BaseModel):
        name: str
        size: int | None
        children: list["Node"]

    assert Node.model_validate(example(Node.model_json_schema(), "x")).name == "x"


def test_every_request_has_a_cap_to_stop_a_model_that_loops():
    assert all(render(each).max_tokens for each in (CHECK, RATE, Write(instructions="Say.")))
    assert render(Write(instructions="Say.", max_tokens=50)).max_tokens == 50
