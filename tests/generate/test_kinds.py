import pytest

from adjudge import InputError
from adjudge.generate import Source, generate_goldens
from adjudge.models import ScriptedModel

PASSAGES = [
    Source("The Tourer bike has a steel frame.", "bikes.md", 1),
    Source("The café sells tea and cake.", "cafe.md", 1),
    Source("Every steel frame has a warranty of ten years.", "terms.pdf", None, 4),
]


def generate(kind, *script):
    model = ScriptedModel(*script)
    return generate_goldens(PASSAGES, model, kinds=kind, max_passages=1), model.prompts


def pairs(*questions):
    return {"pairs": [{"question": question, "answer": "Ten years."} for question in questions]}


def test_a_two_passage_question_is_kept_only_if_it_takes_both():
    checks = "unsupported", "supported", "unsupported", "unsupported", "supported"
    made, prompts = generate("two-passage", pairs("One?", "Both?"), *checks)
    [golden] = made.goldens
    assert (golden.input, made.unsupported) == ("Both?", 1)
    assert golden.context == [PASSAGES[0].text, PASSAGES[2].text]
    assert golden.metadata["also_from"] == "terms.pdf, page 4"
    assert ["Tourer" in prompt for prompt in prompts[3:]] == [True, False, True]


def test_an_unanswerable_question_is_held_against_other_passages():
    made, prompts = generate("unanswerable", pairs("What warranty?", "What colour?"), "no", "yes")
    assert [golden.input for golden in made.goldens] == ["What colour?"]
    assert made.goldens[0].tags == ["model-written", "unanswerable"]
    assert "ten years" in prompts[1] and "ten years" not in prompts[0]


def test_a_scenario_with_an_invented_outcome_is_dropped():
    scenarios = [
        {
            "scenario": f"Wants a {frame} bike.",
            "user_description": "Keen",
            "expected_outcome": frame,
        }
        for frame in ("steel", "bamboo")
    ]
    made, _ = generate("conversation", {"scenarios": scenarios}, "yes", "no")
    [golden] = made.goldens
    assert (golden.expected_outcome, golden.turns, made.unsupported) == ("steel", [], 1)


def test_an_unknown_kind_is_refused():
    with pytest.raises(InputError, match="two-passage"):
        generate("multi")
